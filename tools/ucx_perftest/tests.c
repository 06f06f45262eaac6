#include "tools/ucx_perftest/tests.h"

#include "tools/ucx_perftest/gpu.h"
#include "tools/ucx_perftest/uct.h"

#include <stdlib.h>

#define TAG UINT64_C(0x77656674)
#define AM_ID 1
#define ATOMICS (UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64)

enum {
    SHORT = 1 << WF_PERF_SHORT,
    COPIES = 1 << WF_PERF_BCOPY | 1 << WF_PERF_ZCOPY,
    ANY_LAYOUT = SHORT | 1 << WF_PERF_SHORT_IOV | COPIES,
};

static void on_received(void *request, ucs_status_t status, size_t length, void *argument)
{
    struct wf_perf_lane *lane = argument;

    (void)length;
    wf_cli_check(status, "receive");
    lane->receiving--;
    ucp_request_free(request);
}

static bool sink_is_filled(const struct wf_perf_lane *lane, uint64_t iterations)
{
    (void)iterations;
    return wf_perf_buffer_is_filled(&lane->sink, lane->message_size);
}

/* Tags */

static ucs_status_ptr_t send_tag(struct wf_perf_lane *lane)
{
    return ucp_tag_send_nbx(lane->endpoint, lane->source.data, lane->source.count, TAG,
                            &lane->send_param);
}

static ucs_status_ptr_t send_tag_sync(struct wf_perf_lane *lane)
{
    return ucp_tag_send_sync_nbx(lane->endpoint, lane->source.data, lane->source.count, TAG,
                                 &lane->send_param);
}

static void on_tag_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                            void *argument)
{
    (void)info;
    on_received(request, status, 0, argument);
}

static void prepare_tag(struct wf_perf_lane *lane)
{
    lane->tag_mask = lane->params->flags & WF_PERF_WILDCARD ? 0 : ~(ucp_tag_t)0;
    lane->receive_param.cb.recv = on_tag_received;
}

static ucs_status_ptr_t post_tag(struct wf_perf_lane *lane)
{
    return ucp_tag_recv_nbx(lane->worker, lane->sink.data, lane->sink.count, TAG, lane->tag_mask,
                            &lane->receive_param);
}

static void probe_tag(struct wf_perf_lane *lane)
{
    ucp_tag_recv_info_t info;
    ucp_tag_message_h message = ucp_tag_probe_nb(lane->worker, TAG, lane->tag_mask, 1, &info);

    if (message)
        wf_perf_lane_note_receive(lane, ucp_tag_msg_recv_nbx(lane->worker, lane->sink.data,
                                                             lane->sink.count, message,
                                                             &lane->receive_param));
}

static const struct wf_perf_receiver by_probe = {.poll = probe_tag};
static const struct wf_perf_receiver by_tag = {
    .prepare = prepare_tag,
    .post = post_tag,
    .variant_flag = WF_PERF_PROBE,
    .variant = &by_probe,
};

/* Active messages */

static ucs_status_ptr_t send_am(struct wf_perf_lane *lane)
{
    return ucp_am_send_nbx(lane->endpoint, AM_ID, lane->am_header, lane->params->am_header,
                           lane->source.data, lane->source.count, &lane->send_param);
}

static ucs_status_t on_am(void *argument, const void *header, size_t header_length, void *data,
                          size_t length, const ucp_am_recv_param_t *param)
{
    struct wf_perf_lane *lane = argument;

    (void)header;
    if (wf_unlikely(length != lane->message_size || header_length != lane->params->am_header))
        wf_cli_fail("an active message arrived with the wrong length");
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
        wf_perf_lane_note_receive(lane,
                                  ucp_am_recv_data_nbx(lane->worker, data, lane->sink.data,
                                                       lane->sink.count, &lane->receive_param));
        return UCS_INPROGRESS;
    }
    if ((lane->params->flags & WF_PERF_AM_COPY) && length > 0)
        wf_perf_buffer_store(&lane->sink, data);
    lane->receiving--;
    return UCS_OK;
}

static void prepare_am(struct wf_perf_lane *lane)
{
    ucp_worker_attr_t limits = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = AM_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_am,
        .arg = lane,
    };

    wf_cli_check(ucp_worker_query(lane->worker, &limits), "query the worker");
    if (lane->params->am_header > limits.max_am_header)
        wf_cli_refuse("-H takes at most %zu with these transports", limits.max_am_header);
    if (lane->params->am_header > 0)
        lane->am_header = wf_cli_need(calloc(1, lane->params->am_header));
    lane->receive_param.cb.recv_am = on_received;
    wf_cli_check(ucp_worker_set_am_recv_handler(lane->worker, &handler), "set the handler");
}

static bool verify_am(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return !(lane->params->flags & WF_PERF_AM_COPY) || sink_is_filled(lane, iterations);
}

static const struct wf_perf_receiver by_handler = {.prepare = prepare_am};

/* Streams */

static ucs_status_ptr_t send_stream(struct wf_perf_lane *lane)
{
    return ucp_stream_send_nbx(lane->endpoint, lane->source.data, lane->source.count,
                               &lane->send_param);
}

static void prepare_stream(struct wf_perf_lane *lane)
{
    lane->receive_param.cb.recv_stream = on_received;
    lane->receive_param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    lane->receive_param.flags = UCP_STREAM_RECV_FLAG_WAITALL;
}

static ucs_status_ptr_t post_stream(struct wf_perf_lane *lane)
{
    size_t length;

    return ucp_stream_recv_nbx(lane->endpoint, lane->sink.data, lane->sink.count, &length,
                               &lane->receive_param);
}

static void take_stream_data(struct wf_perf_lane *lane)
{
    size_t length;

    for (void *data; (data = ucp_stream_recv_data_nb(lane->endpoint, &length));) {
        if (UCS_PTR_IS_ERR(data))
            wf_cli_check(UCS_PTR_STATUS(data), "receive");
        ucp_stream_data_release(lane->endpoint, data);
        lane->stream_bytes += length;
    }
    for (; lane->stream_bytes >= lane->message_size; lane->stream_bytes -= lane->message_size)
        lane->receiving--;
}

static bool verify_stream(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return lane->params->flags & WF_PERF_STREAM_DATA ? lane->stream_bytes == 0
                                                     : sink_is_filled(lane, iterations);
}

static const struct wf_perf_receiver by_stream_data = {.poll = take_stream_data};
static const struct wf_perf_receiver by_stream = {
    .prepare = prepare_stream,
    .post = post_stream,
    .needs_bytes = true,
    .variant_flag = WF_PERF_STREAM_DATA,
    .variant = &by_stream_data,
};

/* Puts and gets */

static ucs_status_ptr_t put(struct wf_perf_lane *lane)
{
    return ucp_put_nbx(lane->endpoint, lane->source.data, lane->message_size, lane->remote,
                       lane->key, &lane->send_param);
}

/* The target of a put hears nothing, so it watches for a count in the message's last byte. */
static ucs_status_ptr_t put_counted(struct wf_perf_lane *lane)
{
    uint8_t *last = (uint8_t *)lane->source.data + lane->message_size - 1;

    lane->puts_sent++;
    if (lane->source.gpu_memory)
        wf_perf_gpu_copy(last, &lane->puts_sent, 1);
    else
        *last = lane->puts_sent;
    return lane->uct ? wf_perf_uct_put(lane) : put(lane);
}

static void note_count(struct wf_perf_lane *lane, uint8_t count)
{
    if (count == (uint8_t)(lane->puts_seen + 1)) {
        lane->puts_seen++;
        lane->receiving--;
    }
}

static void watch_count(struct wf_perf_lane *lane)
{
    const uint8_t *last = (uint8_t *)lane->sink.data + lane->message_size - 1;
    uint8_t count;

    if (lane->sink.gpu_memory)
        wf_perf_gpu_copy(&count, last, 1);
    else
        count = __atomic_load_n(last, __ATOMIC_ACQUIRE);
    note_count(lane, count);
}

static bool verify_counted(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return lane->puts_seen == (uint8_t)iterations &&
           wf_perf_buffer_is_filled(&lane->sink, lane->message_size - 1);
}

static const struct wf_perf_receiver by_count = {
    .poll = watch_count,
    .needs_bytes = true,
    .never_wakes = true,
};

static ucs_status_ptr_t get(struct wf_perf_lane *lane)
{
    return ucp_get_nbx(lane->endpoint, lane->sink.data, lane->message_size, lane->remote, lane->key,
                       &lane->send_param);
}

/* Atomics, all with the operand 1 on a word that starts as 0 */

static ucs_status_ptr_t atomic(struct wf_perf_lane *lane, ucp_atomic_op_t operation)
{
    return ucp_atomic_op_nbx(lane->endpoint, operation, &lane->operand, 1, lane->remote, lane->key,
                             &lane->send_param);
}

static ucs_status_ptr_t add(struct wf_perf_lane *lane)
{
    return atomic(lane, UCP_ATOMIC_OP_ADD);
}

static ucs_status_ptr_t swap(struct wf_perf_lane *lane)
{
    return atomic(lane, UCP_ATOMIC_OP_SWAP);
}

static ucs_status_ptr_t compare_swap(struct wf_perf_lane *lane)
{
    return atomic(lane, UCP_ATOMIC_OP_CSWAP);
}

static bool word_is(const struct wf_perf_lane *lane, const void *word, uint64_t value)
{
    return lane->message_size == sizeof(uint32_t) ? *(const uint32_t *)word == (uint32_t)value
                                                  : *(const uint64_t *)word == value;
}

static void watch_sum(struct wf_perf_lane *lane)
{
    const void *word = lane->sink.data;

    note_count(lane, lane->message_size == sizeof(uint32_t)
                         ? __atomic_load_n((const uint32_t *)word, __ATOMIC_ACQUIRE)
                         : __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE));
}

static const struct wf_perf_receiver by_sum = {.poll = watch_sum, .never_wakes = true};
static const struct wf_perf_receiver by_uct_handler = {.prepare = wf_perf_uct_prepare_am};

static bool verify_sum(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return word_is(lane, lane->sink.data, iterations);
}

/* With several in flight, the last reply to land need not be the last one's. */
static bool verify_fetched_sum(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return lane->params->window > 1 || word_is(lane, &lane->fetched, iterations - 1);
}

static bool verify_swapped(const struct wf_perf_lane *lane, uint64_t iterations)
{
    return lane->params->window > 1 || word_is(lane, &lane->fetched, iterations > 1);
}

/* The word never equals the operand, so it is never replaced. */
static bool verify_unswapped(const struct wf_perf_lane *lane, uint64_t iterations)
{
    (void)iterations;
    return word_is(lane, &lane->fetched, 0);
}

const struct wf_perf_test wf_perf_tests[] = {
    {"tag_lat", "tag match latency", UCP_FEATURE_TAG, WF_PERF_PING_PONG, 1, send_tag, &by_tag,
     sink_is_filled, 0},
    {"tag_bw", "tag match bandwidth", UCP_FEATURE_TAG, WF_PERF_BURST, 32, send_tag, &by_tag,
     sink_is_filled, 0},
    {"tag_sync_lat", "tag sync match latency", UCP_FEATURE_TAG, WF_PERF_PING_PONG, 1, send_tag_sync,
     &by_tag, sink_is_filled, 0},
    {"tag_sync_bw", "tag sync match bandwidth", UCP_FEATURE_TAG, WF_PERF_BURST, 32, send_tag_sync,
     &by_tag, sink_is_filled, 0},
    {"ucp_put_lat", "put latency", UCP_FEATURE_RMA, WF_PERF_PING_PONG, 1, put_counted, &by_count,
     verify_counted, 0},
    {"ucp_put_bw", "put bandwidth", UCP_FEATURE_RMA, WF_PERF_BURST, 32, put, NULL, sink_is_filled,
     0},
    {"ucp_get", "get latency / bandwidth / message rate", UCP_FEATURE_RMA, WF_PERF_FETCH, 1, get,
     NULL, sink_is_filled, 0},
    {"ucp_add", "atomic add bandwidth / message rate", ATOMICS, WF_PERF_BURST, 1, add, NULL,
     verify_sum, 0},
    {"ucp_fadd", "atomic fetch-and-add latency / bandwidth / rate", ATOMICS, WF_PERF_FETCH, 1, add,
     NULL, verify_fetched_sum, 0},
    {"ucp_swap", "atomic swap latency / bandwidth / rate", ATOMICS, WF_PERF_FETCH, 1, swap, NULL,
     verify_swapped, 0},
    {"ucp_cswap", "atomic compare-and-swap latency / bandwidth / rate", ATOMICS, WF_PERF_FETCH, 1,
     compare_swap, NULL, verify_unswapped, 0},
    {"stream_bw", "stream bandwidth", UCP_FEATURE_STREAM, WF_PERF_BURST, 1, send_stream, &by_stream,
     verify_stream, 0},
    {"stream_lat", "stream latency", UCP_FEATURE_STREAM, WF_PERF_PING_PONG, 1, send_stream,
     &by_stream, verify_stream, 0},
    {"ucp_am_lat", "am latency", UCP_FEATURE_AM, WF_PERF_PING_PONG, 1, send_am, &by_handler,
     verify_am, 0},
    {"ucp_am_bw", "am bandwidth / message rate", UCP_FEATURE_AM, WF_PERF_BURST, 32, send_am,
     &by_handler, verify_am, 0},

    {"am_lat", "active message latency", UCP_FEATURE_AM, WF_PERF_PING_PONG, 1, wf_perf_uct_am,
     &by_uct_handler, verify_am, ANY_LAYOUT},
    {"am_bw", "active message bandwidth / message rate", UCP_FEATURE_AM, WF_PERF_BURST, 32,
     wf_perf_uct_am, &by_uct_handler, verify_am, ANY_LAYOUT},
    {"put_lat", "put latency", UCP_FEATURE_RMA, WF_PERF_PING_PONG, 1, put_counted, &by_count,
     verify_counted, SHORT | COPIES},
    {"put_bw", "put bandwidth / message rate", UCP_FEATURE_RMA, WF_PERF_BURST, 32, wf_perf_uct_put,
     NULL, sink_is_filled, SHORT | COPIES},
    {"get", "get latency / bandwidth / message rate", UCP_FEATURE_RMA, WF_PERF_FETCH, 1,
     wf_perf_uct_get, NULL, sink_is_filled, COPIES},
    {"get_bw", "get bandwidth / message rate", UCP_FEATURE_RMA, WF_PERF_FETCH, 32, wf_perf_uct_get,
     NULL, sink_is_filled, COPIES},
    {"add_lat", "atomic add latency", ATOMICS, WF_PERF_PING_PONG, 1, wf_perf_uct_add, &by_sum,
     verify_sum, SHORT},
    {"add_mr", "atomic add message rate", ATOMICS, WF_PERF_BURST, 1, wf_perf_uct_add, NULL,
     verify_sum, SHORT},
    {"fadd", "atomic fetch-and-add latency / rate", ATOMICS, WF_PERF_FETCH, 1, wf_perf_uct_fadd,
     NULL, verify_fetched_sum, SHORT},
    {"swap", "atomic swap latency / rate", ATOMICS, WF_PERF_FETCH, 1, wf_perf_uct_swap, NULL,
     verify_swapped, SHORT},
    {"cswap", "atomic compare-and-swap latency / rate", ATOMICS, WF_PERF_FETCH, 1,
     wf_perf_uct_cswap, NULL, verify_unswapped, SHORT},
};
