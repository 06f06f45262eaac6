/* One thread's end of a test: a worker, its endpoint to the peer, and two buffers. */
#ifndef WF_TOOLS_UCX_PERFTEST_LANE_H
#define WF_TOOLS_UCX_PERFTEST_LANE_H

#include "tools/common/check.h"
#include "tools/ucx_perftest/buffer.h"
#include "tools/ucx_perftest/control.h"

struct wf_perf_lane {
    _Alignas(2 * WF_CACHE_LINE) ucp_worker_h worker;
    ucp_ep_h endpoint;
    struct wf_perf_uct *uct; /* in a UCT test, which has none of UCP's objects */
    uct_worker_h uct_worker;

    int64_t sending;   /* operations started and not complete */
    int64_t receiving; /* messages awaited; negative when they came before they were */

    struct wf_perf_buffer source;
    struct wf_perf_buffer sink;
    size_t message_size;
    ucp_request_param_t send_param;
    ucp_request_param_t receive_param;

    ucp_rkey_h key;
    uint64_t remote; /* the peer's source for a get, or else its sink */

    /* What single tests keep. */
    ucp_tag_t tag_mask;
    void *am_header;
    size_t stream_bytes;
    uint8_t puts_sent;
    uint8_t puts_seen;
    union {
        uint32_t narrow;
        uint64_t wide;
    } operand, fetched;

    const struct wf_perf_params *params;
    ucp_context_h context;
    bool finished; /* from here on the peer may close its end */
};

/* `context` is NULL in a UCT test, and `control` for a lane to itself. Both ends open their lanes
 * in the same order. */
void wf_perf_lane_open(struct wf_perf_lane *lane, ucp_context_h context,
                       const struct wf_perf_params *params, struct wf_perf_control *control);

/* Waits until the peer has all that was sent. */
void wf_perf_lane_flush(struct wf_perf_lane *lane);

/* The peer's lane must go on making progress until this returns. */
void wf_perf_lane_disconnect(struct wf_perf_lane *lane);

void wf_perf_lane_close(struct wf_perf_lane *lane);

WF_INLINE unsigned wf_perf_lane_progress(const struct wf_perf_lane *lane)
{
    return lane->worker ? ucp_worker_progress(lane->worker) : uct_worker_progress(lane->uct_worker);
}

/* Accounts for what a receive call returned. A request does so itself, in its callback. */
WF_INLINE void wf_perf_lane_note_receive(struct wf_perf_lane *lane, ucs_status_ptr_t request)
{
    if (!request)
        lane->receiving--;
    else if (wf_unlikely(UCS_PTR_IS_ERR(request)))
        wf_cli_check(UCS_PTR_STATUS(request), "receive");
}

#endif
