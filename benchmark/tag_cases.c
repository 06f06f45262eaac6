/* Tagged messages, through each way that the API has to send and receive them. */
#include "cases.h"
#include "tag_steps.h"

/* ---- buffers ---- */

static void misalign(void)
{
    tx += 1;
    rx += 3;
}

static char *cold_tx, *cold_rx;

/* More than the caches hold, so that a buffer has left them when its turn comes again. */
static void allocate_cold(void)
{
    allocate_buffers(size, (48u << 20) / size + 1);
    cold_tx = tx;
    cold_rx = rx;
}

static void pingpong_cold(void)
{
    size_t offset = serial * 7919 % slots * size; /* a prime, to get past the prefetcher */
    tx = cold_tx + offset;
    rx = cold_rx + offset;
    tag_pingpong();
}

static void *start_generic(void *unused, const void *buffer, size_t count)
{
    (void)unused, (void)count;
    return (void *)buffer;
}

static void *start_generic_unpack(void *unused, void *buffer, size_t count)
{
    return start_generic(unused, buffer, count);
}

static size_t generic_size(void *buffer)
{
    (void)buffer;
    return size;
}

static size_t pack_generic(void *buffer, size_t offset, void *to, size_t room)
{
    size_t length = size - offset < room ? size - offset : room;
    memcpy(to, (char *)buffer + offset, length);
    return length;
}

static ucs_status_t unpack_generic(void *buffer, size_t offset, const void *from, size_t length)
{
    memcpy((char *)buffer + offset, from, length);
    return UCS_OK;
}

static void finish_generic(void *buffer)
{
    (void)buffer;
}

static ucp_request_param_t generic = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE};

static void create_generic(void)
{
    static const ucp_generic_dt_ops_t ops = {start_generic, start_generic_unpack, generic_size,
                                             pack_generic,  unpack_generic,       finish_generic};
    OK(ucp_dt_create_generic(&ops, NULL, &generic.datatype));
}

static void send_generic(void)
{
    finish(ucp_tag_send_nbx(ep, tx, 1, TAG_DATA, &generic));
}

static void receive_generic(void)
{
    finish(ucp_tag_recv_nbx(worker, rx, 1, TAG_DATA, FULL_MASK, &generic));
}

static void pingpong_generic(void)
{
    round_trip(send_generic, receive_generic);
}

/* ---- calls ---- */

static void send_sync(void)
{
    finish(ucp_tag_send_sync_nbx(ep, tx, size, TAG_DATA, &PLAIN));
}

static void pingpong_sync(void)
{
    round_trip(send_sync, receive_tagged);
}

static void probe_and_receive(void)
{
    ucp_tag_recv_info_t info;
    ucp_tag_message_h message;
    while (!(message = ucp_tag_probe_nb(worker, TAG_DATA, FULL_MASK, 1, &info)))
        ucp_worker_progress(worker);
    finish(ucp_tag_msg_recv_nbx(worker, rx, info.length, message, &PLAIN));
}

static void pingpong_probe(void)
{
    round_trip(send_tagged, probe_and_receive);
}

static void ignore_receive(void *request, ucs_status_t status, ucp_tag_recv_info_t *info)
{
    (void)request, (void)status, (void)info;
}

static void *start_old(char *data)
{
    ucp_datatype_t bytes = ucp_dt_make_contig(1);
    return rank == 0
               ? ucp_tag_send_nb(ep, data, size, bytes, TAG_DATA, ignore_send)
               : ucp_tag_recv_nb(worker, data, size, bytes, TAG_DATA, FULL_MASK, ignore_receive);
}

static void window_old(void)
{
    one_window(start_old, finish);
}

static void on_sent(void *request, ucs_status_t status, void *unused)
{
    (void)request, (void)unused;
    OK(status);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *unused)
{
    (void)request, (void)unused;
    MUST(status == UCS_OK && info->length == size);
}

/* With a datatype and a callback, as an MPI calls. */
static void *start_with_callback(char *data)
{
    ucp_request_param_t params;
    params.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_DATATYPE;
    params.datatype = ucp_dt_make_contig(1);
    if (rank == 0) {
        params.cb.send = on_sent;
        return ucp_tag_send_nbx(ep, data, size, TAG_DATA, &params);
    }
    params.cb.recv = on_received;
    return ucp_tag_recv_nbx(worker, data, size, TAG_DATA, FULL_MASK, &params);
}

static void window_with_callbacks(void)
{
    one_window(start_with_callback, finish);
}

/* ---- patterns ---- */

static void window_both_ways(void)
{
    static void *sends[WINDOW], *receives[WINDOW];
    for (size_t i = 0; i < slots; i++)
        receives[i] = ucp_tag_recv_nbx(worker, rx + i * size, size, TAG_DATA, FULL_MASK, &PLAIN);
    for (size_t i = 0; i < slots; i++) {
        stamp(tx + i * size, serial + i);
        sends[i] = ucp_tag_send_nbx(ep, tx + i * size, size, TAG_DATA, &PLAIN);
    }
    for (size_t i = 0; i < slots; i++) {
        finish(sends[i]);
        finish(receives[i]);
        check(rx + i * size, serial + i);
    }
    serial += slots;
}

/* No receive is posted until a mark that follows the window has come. */
static void *start_unexpected(char *data)
{
    if (rank == 1 && data == rx)
        finish(ucp_tag_recv_nbx(worker, NULL, 0, TAG_SYNC, FULL_MASK, &PLAIN));
    void *request = start_tagged(data);
    if (rank == 0 && data == tx + (slots - 1) * size)
        finish(ucp_tag_send_nbx(ep, NULL, 0, TAG_SYNC, &PLAIN));
    return request;
}

static void window_unexpected(void)
{
    one_window(start_unexpected, finish);
}

static ucp_ep_h to_self;

static void connect_to_self(void)
{
    ucp_address_t *address;
    OK(ucp_worker_get_address(worker, &address, &(size_t){0}));
    to_self = connect_to(worker, (const char *)address);
    ucp_worker_release_address(worker, address);
}

static void send_to_self(void)
{
    if (rank)
        return;
    stamp(tx, ++serial);
    void *receive = ucp_tag_recv_nbx(worker, rx, size, TAG_DATA, FULL_MASK, &PLAIN);
    finish(ucp_tag_send_nbx(to_self, tx, size, TAG_DATA, &PLAIN));
    finish(receive);
    check(rx, serial);
}

static void allocate_entries(void)
{
    allocate_buffers(size, sizeof(uint64_t));
    MUST(match_requests = reallocarray(match_requests, size, sizeof(void *)));
}

const case_t TAG_CASES[] = {
    {"tag_lat", tag_pingpong, .figure = HALF_TRIP},
    {"tag_lat_mt", tag_pingpong, HALF_TRIP, .multi_threaded = true},
    {"tag_lat_touched", tag_pingpong_touched, .figure = HALF_TRIP},
    {"tag_lat_unaligned", tag_pingpong, HALF_TRIP, .prepare = misalign},
    {"tag_lat_cold", pingpong_cold, HALF_TRIP, .prepare = allocate_cold},
    {"tag_lat_iov", tag_pingpong_iov, .figure = HALF_TRIP},
    {"tag_lat_generic", pingpong_generic, HALF_TRIP, .prepare = create_generic},
    {"tag_lat_sync", pingpong_sync, .figure = HALF_TRIP},
    {"tag_lat_probe", pingpong_probe, .figure = HALF_TRIP},
    {"tag_rate", tag_window, .figure = RATE},
    {"tag_rate_old", window_old, .figure = RATE},
    {"tag_rate_callback", window_with_callbacks, .figure = RATE},
    {"tag_bw", tag_window, .figure = BANDWIDTH},
    {"tag_bw_unaligned", tag_window, BANDWIDTH, .prepare = misalign},
    {"tag_bw_both_ways", window_both_ways, .figure = BOTH_WAYS},
    {"tag_bw_unexpected", window_unexpected, .figure = BANDWIDTH},
    {"tag_self", send_to_self, PER_STEP, .prepare = connect_to_self},
    {"match_posted", match_posted, PER_ENTRY, .prepare = allocate_entries},
    {"match_unexpected", match_unexpected, PER_ENTRY, .prepare = allocate_entries},
    {0},
};
