/* The parameters of one test. The client sends them to the server, as they lie in memory. */
#ifndef WF_TOOLS_UCX_PERFTEST_PARAMS_H
#define WF_TOOLS_UCX_PERFTEST_PARAMS_H

#include "base/compiler.h"

#include <uct/api/uct_def.h>

#define WF_PERF_MAX_PIECES 1024
#define WF_PERF_MAX_THREADS 1024
#define WF_PERF_MAX_WINDOW (1u << 20)
#define WF_PERF_MAX_BYTES (UINT64_C(1) << 40)

#define WF_PERF_NO_TEST UINT32_MAX
#define WF_PERF_AUTO_WARMUP UINT64_MAX

/* The letters that wf_perf_parse_param() takes, for getopt(). */
#define WF_PERF_PARAM_LETTERS "t:s:i:n:w:O:T:M:D:H:r:E:m:BCUIeyzd:x:W:A:a:L:F:Y:o"

enum {
    WF_PERF_SEND_IOV = 1 << 0,
    WF_PERF_RECEIVE_IOV = 1 << 1,
    WF_PERF_MAP_NONBLOCK = 1 << 2,
    WF_PERF_WILDCARD = 1 << 3,
    WF_PERF_PROBE = 1 << 4,
    WF_PERF_STREAM_DATA = 1 << 5,
    WF_PERF_WAKEUP = 1 << 6,
    WF_PERF_SLEEP = 1 << 7,
    WF_PERF_HANDLE_ERRORS = 1 << 8,
    WF_PERF_AM_COPY = 1 << 9,
    WF_PERF_PASS_HANDLE = 1 << 10,
};

enum wf_perf_memory {
    WF_PERF_HOST,
    WF_PERF_CUDA,
    WF_PERF_CUDA_MANAGED,
    WF_PERF_CUDA_ASYNC,
};

extern const char *const wf_perf_memory_names[];

/* How a UCT test hands over its data. */
enum wf_perf_layout {
    WF_PERF_AUTOMATIC,
    WF_PERF_SHORT,
    WF_PERF_SHORT_IOV,
    WF_PERF_BCOPY,
    WF_PERF_ZCOPY,
};

extern const char *const wf_perf_layout_names[];

struct wf_perf_params {
    uint32_t test; /* index in wf_perf_tests */
    uint32_t flags;
    uint32_t threads;
    uint32_t thread_mode;                 /* ucs_thread_mode_t */
    uint32_t window;                      /* 0 for the test's own */
    uint32_t send_memory, receive_memory; /* enum wf_perf_memory */
    uint32_t piece_count;
    uint32_t layout;                                              /* enum wf_perf_layout */
    char transport[UCT_TL_NAME_MAX], device[UCT_DEVICE_NAME_MAX]; /* of a UCT test */
    uint64_t iterations;                                          /* 0 for no end */
    uint64_t warmup;
    uint64_t am_header;
    uint64_t stride; /* from one piece's start to the next one's; 0 to pack them */
    uint64_t pieces[WF_PERF_MAX_PIECES];
};

extern const struct wf_perf_params wf_perf_default_params;

/* Applies one of WF_PERF_PARAM_LETTERS, and returns false for any other. Refuses a bad value. */
bool wf_perf_parse_param(int option, const char *value, struct wf_perf_params *params);

/* Refuses parameters that are out of range or do not go together, and fills in the automatic. */
void wf_perf_settle_params(struct wf_perf_params *params);

uint64_t wf_perf_message_size(const struct wf_perf_params *params);

static inline bool wf_perf_uses_gpu(const struct wf_perf_params *params)
{
    return params->send_memory != WF_PERF_HOST || params->receive_memory != WF_PERF_HOST;
}

#endif
