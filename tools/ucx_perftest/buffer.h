/* A message in memory, contiguous or in pieces, and the pattern of bytes that it carries. */
#ifndef WF_TOOLS_UCX_PERFTEST_BUFFER_H
#define WF_TOOLS_UCX_PERFTEST_BUFFER_H

#include "tools/ucx_perftest/params.h"

#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

struct wf_perf_buffer {
    /* As UCP takes them. */
    void *data;
    size_t count;
    ucp_datatype_t datatype;
    ucp_mem_h handle;

    ucp_dt_iov_t *pieces; /* a single one if contiguous */
    size_t piece_count;
    void *gpu_memory; /* NULL if it is on the host */
    uct_allocated_memory_t uct_memory;
};

/* Its bytes start as 0. It is the context's, or if that is NULL the interface's. */
void wf_perf_buffer_init(struct wf_perf_buffer *buffer, ucp_context_h context, uct_iface_h iface,
                         const struct wf_perf_params *params, enum wf_perf_memory kind,
                         bool in_pieces);
void wf_perf_buffer_free(struct wf_perf_buffer *buffer, ucp_context_h context);

void wf_perf_buffer_fill(struct wf_perf_buffer *buffer);

/* Whether the message's first `length` bytes are those that wf_perf_buffer_fill() writes. */
bool wf_perf_buffer_is_filled(const struct wf_perf_buffer *buffer, size_t length);

/* `message` is a whole one. */
void wf_perf_buffer_store(struct wf_perf_buffer *buffer, const char *message);

#endif
