/* Opening, connecting and closing the interface of a UCT test. */
#include "tools/common/domains.h"
#include "tools/ucx_perftest/tests.h"
#include "tools/ucx_perftest/uct.h"

static ucs_status_t on_error(void *argument, uct_ep_h endpoint, ucs_status_t status)
{
    const struct wf_perf_lane *lane = argument;

    (void)endpoint;
    if (!lane->finished)
        wf_cli_check(status, "reach the peer");
    return UCS_OK;
}

static void on_complete(uct_completion_t *completion)
{
    wf_cli_check(completion->status, "send");
    ((struct wf_perf_completion *)completion)->lane->sending--;
}

static bool open_if_named(const struct wf_resource *resource, void *argument)
{
    struct wf_perf_lane *lane = argument;

    if (!wf_cli_matches(lane->params->transport, resource->description->tl_name) ||
        !wf_cli_matches(lane->params->device, resource->description->dev_name))
        return false;
    lane->uct->component = resource->component;
    lane->uct->domain = resource->domain;
    lane->uct->iface = wf_resource_open(resource, lane->uct_worker, on_error, lane);
    return true;
}

static void check_limits(const struct wf_perf_lane *lane, const struct wf_perf_test *test)
{
    const struct wf_perf_params *params = lane->params;
    const typeof(lane->uct->attr.cap) *cap = &lane->uct->attr.cap;
    const typeof(cap->put) *rma = test->pattern == WF_PERF_FETCH ? &cap->get : &cap->put;
    bool is_am = test->features == UCP_FEATURE_AM;
    size_t limit = is_am ? cap->am.max_short : rma->max_short;
    size_t max_iov = is_am ? cap->am.max_iov : rma->max_iov;

    if (wf_perf_is_atomic(test))
        limit = cap->atomic64.fop_flags ? sizeof(uint64_t) : 0;
    else if (params->layout == WF_PERF_BCOPY)
        limit = is_am ? cap->am.max_bcopy : rma->max_bcopy;
    else if (params->layout == WF_PERF_ZCOPY)
        limit = is_am ? cap->am.max_zcopy : rma->max_zcopy;
    if (limit == 0)
        wf_cli_refuse("%s has no %s with -D %s; ucx_info -d shows what it has", params->transport,
                      test->name, wf_perf_layout_names[params->layout]);
    if (params->am_header > cap->am.max_hdr)
        wf_cli_refuse("-H takes at most %zu on %s", cap->am.max_hdr, params->transport);
    if (lane->message_size + params->am_header > limit)
        wf_cli_refuse("%s with -D %s takes at most %zu bytes on %s", test->name,
                      wf_perf_layout_names[params->layout], limit, params->transport);
    if ((params->layout == WF_PERF_ZCOPY || params->layout == WF_PERF_SHORT_IOV) &&
        params->piece_count > max_iov)
        wf_cli_refuse("-s takes at most %zu sizes on %s", max_iov, params->transport);
}

uct_iface_h wf_perf_uct_open(struct wf_perf_lane *lane)
{
    const struct wf_perf_params *params = lane->params;
    struct wf_perf_uct *uct = lane->uct = wf_cli_need(calloc(1, sizeof(*uct)));

    wf_cli_check(ucs_async_context_create(UCS_ASYNC_MODE_POLL, &uct->async),
                 "create an async context");
    wf_cli_check(uct_worker_create(uct->async, UCS_THREAD_MODE_SERIALIZED, &lane->uct_worker),
                 "create a worker");
    if (!wf_visit_resources(open_if_named, lane))
        wf_cli_refuse("UCT has no %s/%s on this host; ucx_info -d lists its resources",
                      params->transport, params->device);
    wf_cli_check(uct_iface_query(uct->iface, &uct->attr), "query the interface");
    check_limits(lane, &wf_perf_tests[params->test]);
    uct_iface_progress_enable(uct->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);

    uct->layout = params->layout;
    uct->next_completion = uct->completions =
        wf_cli_need(calloc(params->window, sizeof(*uct->completions)));
    uct->completions_end = uct->completions + params->window;
    for (uint32_t i = 0; i < params->window; i++)
        uct->completions[i] = (struct wf_perf_completion){{.func = on_complete}, lane};
    return uct->iface;
}

static void list_pieces(struct wf_perf_lane *lane)
{
    const struct wf_perf_params *params = lane->params;
    const struct wf_perf_buffer *buffer =
        wf_perf_tests[params->test].pattern == WF_PERF_FETCH ? &lane->sink : &lane->source;
    char *next = buffer->data;

    lane->uct->iov_count = params->piece_count;
    for (uint32_t i = 0; i < params->piece_count; next += params->pieces[i++])
        lane->uct->iov[i] = (uct_iov_t){next, params->pieces[i], buffer->uct_memory.memh, 0, 1};
}

void wf_perf_uct_connect(struct wf_perf_lane *lane, struct wf_perf_control *control)
{
    struct wf_perf_uct *uct = lane->uct;
    uct_iface_addr_t *ours = wf_cli_need(malloc(uct->attr.iface_addr_len));

    wf_cli_check(uct_iface_get_address(uct->iface, ours), "get the interface's address");
    uct_iface_addr_t *theirs = wf_perf_control_swap(control, ours, uct->attr.iface_addr_len);
    const uct_ep_params_t params = {
        .field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_IFACE_ADDR,
        .iface = uct->iface,
        .iface_addr = theirs,
    };
    wf_cli_check(uct_ep_create(&params, &uct->endpoint), "create an endpoint");
    free(ours);
    free(theirs);
    list_pieces(lane);
}

void wf_perf_uct_share_key(struct wf_perf_lane *lane, const struct wf_perf_buffer *buffer,
                           struct wf_perf_control *control)
{
    struct wf_perf_uct *uct = lane->uct;
    uct_md_attr_t attr;

    wf_cli_check(uct_md_query(uct->domain, &attr), "query the memory domain");
    void *ours = wf_cli_need(malloc(attr.rkey_packed_size));
    wf_cli_check(uct_md_mkey_pack(uct->domain, buffer->uct_memory.memh, ours), "pack a key");
    void *theirs = wf_perf_control_swap(control, ours, attr.rkey_packed_size);
    wf_cli_check(uct_rkey_unpack(uct->component, theirs, &uct->key), "unpack the peer's key");
    free(ours);
    free(theirs);
}

ucs_status_t wf_perf_uct_flush(struct wf_perf_lane *lane)
{
    ucs_status_t status;

    while ((status = uct_ep_flush(lane->uct->endpoint, 0, NULL)) == UCS_INPROGRESS)
        wf_perf_lane_progress(lane);
    return status;
}

void wf_perf_uct_close(struct wf_perf_lane *lane)
{
    struct wf_perf_uct *uct = lane->uct;

    if (uct->key.rkey)
        uct_rkey_release(uct->component, &uct->key);
    uct_ep_destroy(uct->endpoint);
    uct_iface_close(uct->iface);
    uct_md_close(uct->domain);
    uct_worker_destroy(lane->uct_worker);
    ucs_async_context_destroy(uct->async);
    free(uct->completions);
    free(uct);
}
