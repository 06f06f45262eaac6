/* A lane's part in a UCT test. */
#ifndef WF_TOOLS_UCX_PERFTEST_UCT_H
#define WF_TOOLS_UCX_PERFTEST_UCT_H

#include "tools/ucx_perftest/lane.h"

struct wf_perf_uct {
    uct_ep_h endpoint;
    uct_rkey_bundle_t key;
    enum wf_perf_layout layout;
    struct wf_perf_completion {
        uct_completion_t base;
        struct wf_perf_lane *lane;
    } * completions, *next_completion, *completions_end; /* one for each place in the window */
    size_t iov_count;
    uct_iov_t iov[WF_PERF_MAX_PIECES]; /* of the sink in a get, and else of the source */

    ucs_async_context_t *async;
    uct_component_h component;
    uct_md_h domain;
    uct_iface_h iface;
    uct_iface_attr_t attr;
};

/* uct_lane.c. The buffers are allocated between the first two, and freed before the last. */
uct_iface_h wf_perf_uct_open(struct wf_perf_lane *lane);
void wf_perf_uct_connect(struct wf_perf_lane *lane, struct wf_perf_control *control);
void wf_perf_uct_share_key(struct wf_perf_lane *lane, const struct wf_perf_buffer *buffer,
                           struct wf_perf_control *control);
ucs_status_t wf_perf_uct_flush(struct wf_perf_lane *lane);
void wf_perf_uct_close(struct wf_perf_lane *lane);

/* uct_operations.c, for the table of tests. Each waits for room. */
void wf_perf_uct_prepare_am(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_am(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_put(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_get(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_add(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_fadd(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_swap(struct wf_perf_lane *lane);
ucs_status_ptr_t wf_perf_uct_cswap(struct wf_perf_lane *lane);

#endif
