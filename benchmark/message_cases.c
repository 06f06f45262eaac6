/* Streams and active messages. */
#include "cases.h"

enum {
    AM_ID = 3
};

static void send_streamed(void)
{
    finish(ucp_stream_send_nbx(ep, tx, size, &PLAIN));
}

static void *start_stream_receive(char *data)
{
    static size_t got;
    ucp_request_param_t all = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                               .flags = UCP_STREAM_RECV_FLAG_WAITALL};
    return ucp_stream_recv_nbx(ep, data, size, &got, &all);
}

static void receive_streamed(void)
{
    finish(start_stream_receive(rx));
}

static void stream_pingpong(void)
{
    round_trip(send_streamed, receive_streamed);
}

static void *start_streamed(char *data)
{
    return rank ? start_stream_receive(data) : ucp_stream_send_nbx(ep, data, size, &PLAIN);
}

static void stream_window(void)
{
    one_window(start_streamed, finish);
}

static uint64_t am_announced, am_arrived;

static void on_payload(void *request, ucs_status_t status, size_t length, void *number)
{
    MUST(status == UCS_OK && length == size);
    check(rx + (uintptr_t)number % slots * size, (uintptr_t)number);
    am_arrived++;
    ucp_request_free(request);
}

static void fetch_payload(void *descriptor)
{
    uintptr_t number = am_announced++;
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                  UCP_OP_ATTR_FIELD_USER_DATA |
                                                  UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                  .cb.recv_am = on_payload,
                                  .user_data = (void *)number};
    MUST(UCS_PTR_IS_PTR(
        ucp_am_recv_data_nbx(worker, descriptor, rx + number % slots * size, size, &params)));
}

static ucs_status_t on_am(void *arg, const void *header, size_t header_length, void *data,
                          size_t length, const ucp_am_recv_param_t *param)
{
    (void)arg, (void)header, (void)header_length;
    MUST(length == size);
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
        fetch_payload(data);
        return UCS_INPROGRESS;
    }
    check(data, am_arrived++);
    return UCS_OK;
}

static void set_handler(void)
{
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .id = AM_ID,
                                      .cb = on_am};
    am_announced = am_arrived = 0;
    OK(ucp_worker_set_am_recv_handler(worker, &handler));
}

static void await_arrivals(void)
{
    while (am_arrived < serial)
        ucp_worker_progress(worker);
}

static inline void send_window(const ucp_request_param_t *params)
{
    static void *requests[WINDOW];
    for (size_t i = 0; i < slots && rank == 0; i++) {
        stamp(tx + i * size, serial + i);
        requests[i] = ucp_am_send_nbx(ep, AM_ID, NULL, 0, tx + i * size, size, params);
    }
    for (size_t i = 0; i < slots && rank == 0; i++)
        finish(requests[i]);
    serial += slots;
    if (rank == 1)
        await_arrivals();
    acknowledge();
}

static void am_window_eager(void)
{
    send_window(&(ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_AM_SEND_FLAG_EAGER});
}

static void am_window(void)
{
    send_window(&PLAIN);
}

static void am_pingpong(void)
{
    stamp(tx, serial++);
    if (rank == 1)
        await_arrivals();
    finish(ucp_am_send_nbx(ep, AM_ID, NULL, 0, tx, size, &PLAIN));
    await_arrivals();
}

const case_t MESSAGE_CASES[] = {
    {"stream_lat", stream_pingpong, HALF_TRIP, .features = UCP_FEATURE_STREAM},
    {"stream_bw", stream_window, BANDWIDTH, .features = UCP_FEATURE_STREAM},
    {"am_lat", am_pingpong, HALF_TRIP, .features = UCP_FEATURE_AM, .prepare = set_handler},
    {"am_rate", am_window_eager, RATE, .features = UCP_FEATURE_AM, .prepare = set_handler},
    {"am_bw", am_window, BANDWIDTH, .features = UCP_FEATURE_AM, .prepare = set_handler},
    {0},
};
