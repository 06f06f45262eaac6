#include "tools/ucx_perftest/lane.h"

#include "tools/ucx_perftest/tests.h"
#include "tools/ucx_perftest/uct.h"

#include <stdlib.h>
#include <string.h>

static const ucp_request_param_t plain_request;

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    struct wf_perf_lane *lane = argument;

    wf_cli_check(status, "send");
    lane->sending--;
    ucp_request_free(request);
}

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    const struct wf_perf_lane *lane = argument;

    (void)endpoint;
    if (!lane->finished)
        wf_cli_check(status, "reach the peer");
}

static void create_worker(struct wf_perf_lane *lane)
{
    ucp_worker_params_t params = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = lane->params->thread_mode,
    };

    /* One thread makes all the workers, and others then use them. */
    if (lane->params->threads > 1 && params.thread_mode == UCS_THREAD_MODE_SINGLE)
        params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    wf_cli_check(ucp_worker_create(lane->context, &params, &lane->worker), "create a worker");
}

static void allocate_buffers(struct wf_perf_lane *lane, uct_iface_h iface)
{
    const struct wf_perf_params *params = lane->params;

    wf_perf_buffer_init(&lane->source, lane->context, iface, params, params->send_memory,
                        params->flags & WF_PERF_SEND_IOV);
    wf_perf_buffer_init(&lane->sink, lane->context, iface, params, params->receive_memory,
                        params->flags & WF_PERF_RECEIVE_IOV);
    wf_perf_buffer_fill(&lane->source);
}

/* Names only what differs from UCP's defaults, as an application would. */
static ucp_request_param_t request_param_for(struct wf_perf_lane *lane,
                                             const struct wf_perf_buffer *buffer)
{
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .user_data = lane,
        .datatype = buffer->datatype,
        .memh = buffer->handle,
    };

    if (buffer->datatype != ucp_dt_make_contig(1))
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    else if (lane->params->flags & WF_PERF_PASS_HANDLE)
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    return param;
}

static bool is_get(const struct wf_perf_test *test)
{
    return test->pattern == WF_PERF_FETCH && !wf_perf_is_atomic(test);
}

static void prepare_requests(struct wf_perf_lane *lane, const struct wf_perf_test *test)
{
    lane->receive_param = request_param_for(lane, &lane->sink);
    lane->send_param = request_param_for(lane, is_get(test) ? &lane->sink : &lane->source);
    lane->send_param.cb.send = on_sent;
    if (test->pattern != WF_PERF_PING_PONG && lane->params->window > 1)
        lane->send_param.op_attr_mask |= UCP_OP_ATTR_FLAG_MULTI_SEND;
    if (!wf_perf_is_atomic(test))
        return;

    if (lane->message_size == sizeof(uint32_t))
        lane->operand.narrow = 1;
    else
        lane->operand.wide = 1;
    lane->send_param.datatype = ucp_dt_make_contig(lane->message_size);
    lane->send_param.reply_buffer = &lane->fetched;
    lane->send_param.op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMH; /* the operand lies outside it */
    lane->send_param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    if (test->pattern == WF_PERF_FETCH)
        lane->send_param.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
}

static void create_endpoint(struct wf_perf_lane *lane, struct wf_perf_control *control)
{
    ucp_worker_attr_t ours = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};

    wf_cli_check(ucp_worker_query(lane->worker, &ours), "get the worker's address");
    ucp_address_t *theirs = wf_perf_control_swap(control, ours.address, ours.address_length);
    ucp_worker_release_address(lane->worker, ours.address);

    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
        .address = theirs,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_endpoint_error, lane},
    };
    if (lane->params->flags & WF_PERF_HANDLE_ERRORS)
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    wf_cli_check(ucp_ep_create(lane->worker, &params, &lane->endpoint), "create an endpoint");
    free(theirs);
}

static void share_key(struct wf_perf_lane *lane, const struct wf_perf_buffer *buffer,
                      struct wf_perf_control *control)
{
    void *our_key;
    size_t length;

    wf_cli_check(ucp_rkey_pack(lane->context, buffer->handle, &our_key, &length), "pack a key");
    void *key = wf_perf_control_swap(control, our_key, length);
    ucp_rkey_buffer_release(our_key);
    wf_cli_check(ucp_ep_rkey_unpack(lane->endpoint, key, &lane->key), "unpack the peer's key");
    free(key);
}

static void share(struct wf_perf_lane *lane, const struct wf_perf_buffer *buffer,
                  struct wf_perf_control *control)
{
    const uint64_t our_address = (uintptr_t)buffer->data;
    uint64_t *address = wf_perf_control_swap(control, &our_address, sizeof(our_address));

    lane->remote = *address;
    free(address);
    (lane->uct ? wf_perf_uct_share_key : share_key)(lane, buffer, control);
}

void wf_perf_lane_open(struct wf_perf_lane *lane, ucp_context_h context,
                       const struct wf_perf_params *params, struct wf_perf_control *control)
{
    const struct wf_perf_test *test = &wf_perf_tests[params->test];

    *lane = (struct wf_perf_lane){
        .context = context,
        .params = params,
        .message_size = wf_perf_message_size(params),
    };
    if (context)
        create_worker(lane);
    allocate_buffers(lane, context ? NULL : wf_perf_uct_open(lane));
    prepare_requests(lane, test);
    if (test->receiver && test->receiver->prepare)
        test->receiver->prepare(lane);
    (context ? create_endpoint : wf_perf_uct_connect)(lane, control);
    if (wf_perf_is_one_sided(test))
        share(lane, is_get(test) ? &lane->source : &lane->sink, control);
}

void wf_perf_lane_flush(struct wf_perf_lane *lane)
{
    wf_cli_check(lane->uct ? wf_perf_uct_flush(lane)
                           : wf_cli_await(ucp_ep_flush_nbx(lane->endpoint, &plain_request),
                                          lane->worker, NULL),
                 "flush the endpoint");
}

void wf_perf_lane_disconnect(struct wf_perf_lane *lane)
{
    if (lane->uct)
        return; /* its interface takes the endpoint with it */
    if (lane->key)
        ucp_rkey_destroy(lane->key);
    /* All was flushed before, so a failure says only that the peer closed first. */
    wf_cli_await(ucp_ep_close_nbx(lane->endpoint, &plain_request), lane->worker, NULL);
}

void wf_perf_lane_close(struct wf_perf_lane *lane)
{
    if (lane->worker)
        ucp_worker_destroy(lane->worker);
    wf_perf_buffer_free(&lane->source, lane->context);
    wf_perf_buffer_free(&lane->sink, lane->context);
    if (lane->uct)
        wf_perf_uct_close(lane);
    free(lane->am_header);
}
