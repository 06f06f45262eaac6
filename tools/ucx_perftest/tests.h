/* The table of tests: each names a pattern of traffic and the calls that carry it. */
#ifndef WF_TOOLS_UCX_PERFTEST_TESTS_H
#define WF_TOOLS_UCX_PERFTEST_TESTS_H

#include "tools/ucx_perftest/lane.h"

#define WF_PERF_TEST_COUNT 26

enum wf_perf_pattern {
    WF_PERF_PING_PONG, /* the server answers each message */
    WF_PERF_BURST,     /* the client keeps a window of operations in flight */
    WF_PERF_FETCH,     /* the same, with operations that bring data back */
};

/* A way to receive. Whichever part sees a whole message takes 1 from lane->receiving. */
struct wf_perf_receiver {
    ucs_status_ptr_t (*post)(struct wf_perf_lane *lane); /* once for each message; or NULL */
    void (*poll)(struct wf_perf_lane *lane);             /* over and over while waiting; or NULL */
    void (*prepare)(struct wf_perf_lane *lane);          /* once; or NULL */
    bool needs_bytes;                                    /* it cannot see an empty message */
    bool never_wakes;                                    /* so the lane may not sleep */

    /* What takes this one's place when the parameters have `variant_flag`. */
    uint32_t variant_flag;
    const struct wf_perf_receiver *variant;
};

struct wf_perf_test {
    const char *name;
    const char *title;
    uint64_t features; /* UCP's, which say what kind a UCT test is too */
    enum wf_perf_pattern pattern;
    unsigned window;
    ucs_status_ptr_t (*send)(struct wf_perf_lane *lane);
    const struct wf_perf_receiver *receiver; /* NULL if the target takes no part */
    /* Whether the data is right after `iterations`, at the end that it went to. */
    bool (*verify)(const struct wf_perf_lane *lane, uint64_t iterations);
    unsigned layouts; /* of a UCT test, a bit for each; the first is its default */
};

extern const struct wf_perf_test wf_perf_tests[WF_PERF_TEST_COUNT];

static inline bool wf_perf_is_atomic(const struct wf_perf_test *test)
{
    return test->features & UCP_FEATURE_AMO64;
}

static inline bool wf_perf_is_one_sided(const struct wf_perf_test *test)
{
    return wf_perf_is_atomic(test) || (test->features & UCP_FEATURE_RMA);
}

#endif
