/* The buffers that data moves between, and the pattern by which it is checked. */
#ifndef WF_TOOLS_IO_DEMO_BUFFER_H
#define WF_TOOLS_IO_DEMO_BUFFER_H

#include "tools/io_demo/process.h"

struct wf_io_buffer {
    wf_list_t node;
    uint8_t *data;
    size_t capacity;
    ucp_mem_h handle; /* with -z */
};

/* Makes the buffers of -b. Others are made as they are needed. */
void wf_io_buffers_open(struct wf_io_process *process);
void wf_io_buffers_close(struct wf_io_process *process);

/* The one that has been free longest. */
struct wf_io_buffer *wf_io_buffer_take(struct wf_io_process *process, size_t size);
void wf_io_buffer_give_back(struct wf_io_process *process, struct wf_io_buffer *buffer);

/* Each key has its own pattern, in which no word repeats. */
void wf_io_buffer_fill(struct wf_io_buffer *buffer, size_t size, uint64_t key);

/* The offset of the first byte that is not of the pattern, or `size`. */
size_t wf_io_buffer_check(const struct wf_io_buffer *buffer, size_t size, uint64_t key);

#endif
