#include "tools/ucx_perftest/buffer.h"

#include "tools/common/check.h"
#include "tools/ucx_perftest/gpu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Prime, so that a missing or misplaced block shows. */
#define PERIOD 251
#define CHUNK (PERIOD * 1024)

/* CHUNK bytes from that offset on, of which none is 0. */
static const uint8_t *pattern_at(size_t offset)
{
    static uint8_t pattern[CHUNK + PERIOD];

    if (!pattern[0]) { /* a buffer is filled before there are threads */
        for (size_t i = 0; i < sizeof(pattern); i++)
            pattern[i] = i % PERIOD + 1;
    }
    return pattern + offset % PERIOD;
}

static void copy(const struct wf_perf_buffer *buffer, void *to, const void *from, size_t length)
{
    if (buffer->gpu_memory)
        wf_perf_gpu_copy(to, from, length);
    else
        memcpy(to, from, length);
}

/* The kernel would grant too much, and then kill some process to find the pages. */
static void check_room(const struct wf_perf_params *params, size_t span)
{
    size_t total =
        span * params->threads *
        ((params->send_memory == WF_PERF_HOST) + (params->receive_memory == WF_PERF_HOST));

    if (total / sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
        wf_cli_fail("the buffers need %zu MiB, more than this host has; lower -s, -i or -T",
                    total / WF_MIB);
}

static char *allocate(struct wf_perf_buffer *buffer, ucp_context_h context, uct_iface_h iface,
                      const struct wf_perf_params *params, enum wf_perf_memory kind)
{
    size_t span =
        params->stride ? params->stride * params->piece_count : wf_perf_message_size(params);
    ucp_mem_map_params_t request = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .length = wf_align_up(wf_max(span, 1), sysconf(_SC_PAGESIZE)),
        .flags = params->flags & WF_PERF_MAP_NONBLOCK ? UCP_MEM_MAP_NONBLOCK : 0,
    };
    ucp_mem_attr_t memory = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};

    check_room(params, request.length);
    if (!context) {
        wf_cli_check(uct_iface_mem_alloc(iface, request.length, UCT_MD_MEM_ACCESS_ALL, "perftest",
                                         &buffer->uct_memory),
                     "allocate the buffers");
        return memset(buffer->uct_memory.address, 0, request.length);
    }
    if (kind == WF_PERF_HOST)
        request.flags |= UCP_MEM_MAP_ALLOCATE;
    else
        request.address = buffer->gpu_memory = wf_perf_gpu_allocate(kind, request.length);
    wf_cli_check(ucp_mem_map(context, &request, &buffer->handle), "allocate the buffers");
    if (buffer->gpu_memory)
        return buffer->gpu_memory;
    wf_cli_check(ucp_mem_query(buffer->handle, &memory), "locate the buffers");
    return memset(memory.address, 0, request.length);
}

void wf_perf_buffer_init(struct wf_perf_buffer *buffer, ucp_context_h context, uct_iface_h iface,
                         const struct wf_perf_params *params, enum wf_perf_memory kind,
                         bool in_pieces)
{
    size_t count = in_pieces ? params->piece_count : 1;
    ucp_dt_iov_t *pieces = wf_cli_need(calloc(count, sizeof(*pieces)));

    *buffer = (struct wf_perf_buffer){.data = pieces,
                                      .count = count,
                                      .datatype = ucp_dt_make_iov(),
                                      .pieces = pieces,
                                      .piece_count = count};
    char *memory = allocate(buffer, context, iface, params, kind);
    if (!in_pieces) {
        pieces[0] = (ucp_dt_iov_t){memory, wf_perf_message_size(params)};
        buffer->data = memory;
        buffer->count = pieces[0].length;
        buffer->datatype = ucp_dt_make_contig(1);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        pieces[i] = (ucp_dt_iov_t){memory, params->pieces[i]};
        memory += params->stride ?: params->pieces[i];
    }
}

void wf_perf_buffer_free(struct wf_perf_buffer *buffer, ucp_context_h context)
{
    wf_cli_check(context ? ucp_mem_unmap(context, buffer->handle)
                         : uct_mem_free(&buffer->uct_memory),
                 "release the buffers");
    if (buffer->gpu_memory)
        wf_perf_gpu_free(buffer->gpu_memory);
    free(buffer->pieces);
}

void wf_perf_buffer_fill(struct wf_perf_buffer *buffer)
{
    size_t offset = 0;

    for (const ucp_dt_iov_t *piece = buffer->pieces; piece < buffer->pieces + buffer->piece_count;
         offset += piece++->length) {
        for (size_t done = 0; done < piece->length; done += CHUNK)
            copy(buffer, (char *)piece->buffer + done, pattern_at(offset + done),
                 wf_min(CHUNK, piece->length - done));
    }
}

bool wf_perf_buffer_is_filled(const struct wf_perf_buffer *buffer, size_t length)
{
    char *chunk = wf_cli_need(malloc(CHUNK));
    size_t offset = 0;
    bool is_filled = true;

    for (const ucp_dt_iov_t *piece = buffer->pieces; offset < length; offset += piece++->length) {
        size_t used = wf_min(piece->length, length - offset);
        for (size_t done = 0; done < used; done += CHUNK) {
            size_t size = wf_min(CHUNK, used - done);
            copy(buffer, chunk, (char *)piece->buffer + done, size);
            is_filled &= !memcmp(chunk, pattern_at(offset + done), size);
        }
    }
    free(chunk);
    return is_filled;
}

void wf_perf_buffer_store(struct wf_perf_buffer *buffer, const char *message)
{
    for (size_t i = 0; i < buffer->piece_count; i++) {
        copy(buffer, buffer->pieces[i].buffer, message, buffer->pieces[i].length);
        message += buffer->pieces[i].length;
    }
}
