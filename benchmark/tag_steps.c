#include "tag_steps.h"

#include "pair.h"

enum {
    IOV_PARTS = 16
};

void **match_requests;

void tag_pingpong(void)
{
    round_trip(send_tagged, receive_tagged);
}

void tag_pingpong_touched(void)
{
    serial++;
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            memset(tx, (int)serial, size);
            finish(ucp_tag_send_nbx(ep, tx, size, TAG_DATA, &PLAIN));
        } else {
            finish(ucp_tag_recv_nbx(worker, rx, size, TAG_DATA, FULL_MASK, &PLAIN));
            MUST(rx[0] == (char)serial && !memcmp(rx, rx + 1, size - 1));
        }
    }
}

void tag_pingpong_iov(void)
{
    ucp_dt_iov_t out[IOV_PARTS], in[IOV_PARTS];
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                  .datatype = ucp_dt_make_iov()};
    size_t part = size / IOV_PARTS;
    MUST(part * IOV_PARTS == size);
    for (int i = 0; i < IOV_PARTS; i++) {
        out[i] = (ucp_dt_iov_t){tx + (IOV_PARTS - 1 - i) * part, part};
        in[i] = (ucp_dt_iov_t){rx + (IOV_PARTS - 1 - i) * part, part};
    }
    stamp(tx, ++serial);
    if (rank == 0)
        finish(ucp_tag_send_nbx(ep, out, IOV_PARTS, TAG_DATA, &params));
    finish(ucp_tag_recv_nbx(worker, in, IOV_PARTS, TAG_DATA, FULL_MASK, &params));
    if (rank == 1)
        finish(ucp_tag_send_nbx(ep, out, IOV_PARTS, TAG_DATA, &params));
    check(rx, serial);
}

void tag_window(void)
{
    one_window(start_tagged, finish);
}

void match_posted(void)
{
    uint64_t *values = (uint64_t *)(rank ? rx : tx);
    for (size_t i = 0; i < size && rank == 1; i++) {
        match_requests[i] = ucp_tag_recv_nbx(worker, &values[i], 8, 16 + i, 0xffffffff, &PLAIN);
    }
    acknowledge();
    for (size_t i = size; i-- > 0;) {
        if (rank == 0)
            values[i] = serial + i;
        finish(rank ? match_requests[i]
                    : ucp_tag_send_nbx(ep, &values[i], 8, (5ull << 32) | (16 + i), &PLAIN));
        MUST(values[i] == serial + i);
    }
    serial += size;
    acknowledge();
}

void match_unexpected(void)
{
    uint64_t *values = (uint64_t *)(rank ? rx : tx), last = 0;
    for (size_t i = 0; i < size && rank == 0; i++) {
        values[i] = serial + i;
        match_requests[i] = ucp_tag_send_nbx(ep, &values[i], 8, (5ull << 32) | (16 + i), &PLAIN);
    }
    finish(rank ? ucp_tag_recv_nbx(worker, &last, 8, TAG_DATA, FULL_MASK, &PLAIN)
                : ucp_tag_send_nbx(ep, &last, 8, TAG_DATA, &PLAIN));
    for (size_t i = size; i-- > 0;) {
        finish(rank ? ucp_tag_recv_nbx(worker, &values[i], 8, 16 + i, 0xffffffff, &PLAIN)
                    : match_requests[i]);
        MUST(values[i] == serial + i);
    }
    serial += size;
    acknowledge();
}
