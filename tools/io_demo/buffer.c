#include "tools/io_demo/buffer.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_SIZE 4096

static struct wf_io_buffer *create(struct wf_io_process *process, size_t size)
{
    struct wf_io_buffer *buffer = wf_cli_need(calloc(1, sizeof(*buffer)));

    buffer->capacity = PAGE_SIZE;
    while (buffer->capacity < size)
        buffer->capacity *= 2;
    buffer->data = wf_cli_need(aligned_alloc(PAGE_SIZE, buffer->capacity));
    memset(buffer->data, 0, buffer->capacity);

    const ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = buffer->data,
        .length = buffer->capacity,
    };
    if (process->options.registers_buffers)
        wf_cli_check(ucp_mem_map(process->context, &params, &buffer->handle), "register a buffer");
    return buffer;
}

static void destroy(struct wf_io_process *process, struct wf_io_buffer *buffer)
{
    if (buffer->handle)
        ucp_mem_unmap(process->context, buffer->handle);
    free(buffer->data);
    free(buffer);
}

static struct wf_io_buffer *pop(struct wf_io_process *process)
{
    if (wf_list_is_empty(&process->free_buffers))
        return NULL;
    return WF_CONTAINER(wf_list_pop(&process->free_buffers), struct wf_io_buffer, node);
}

void wf_io_buffers_open(struct wf_io_process *process)
{
    /* They grow when they are used. */
    for (uint64_t i = 0; i < process->options.buffers; i++)
        wf_io_buffer_give_back(process, create(process, 0));
}

void wf_io_buffers_close(struct wf_io_process *process)
{
    for (struct wf_io_buffer *buffer; (buffer = pop(process));)
        destroy(process, buffer);
}

struct wf_io_buffer *wf_io_buffer_take(struct wf_io_process *process, size_t size)
{
    struct wf_io_buffer *buffer = pop(process);

    if (buffer && buffer->capacity >= size)
        return buffer;
    if (buffer)
        destroy(process, buffer);
    return create(process, size);
}

void wf_io_buffer_give_back(struct wf_io_process *process, struct wf_io_buffer *buffer)
{
    wf_list_append(&process->free_buffers, &buffer->node);
}

static uint64_t word_at(size_t offset, uint64_t key)
{
    return (key + offset) * UINT64_C(0x9e3779b97f4a7c15);
}

/* A capacity is whole words, so both of these may pass the end of the data. */
void wf_io_buffer_fill(struct wf_io_buffer *buffer, size_t size, uint64_t key)
{
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t))
        memcpy(buffer->data + offset, &(uint64_t){word_at(offset, key)}, sizeof(uint64_t));
}

size_t wf_io_buffer_check(const struct wf_io_buffer *buffer, size_t size, uint64_t key)
{
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        uint64_t word = word_at(offset, key);
        if (memcmp(buffer->data + offset, &word, sizeof(word)) == 0)
            continue;
        for (const uint8_t *byte = (const uint8_t *)&word; buffer->data[offset] == *byte; byte++)
            offset++;
        return wf_min(offset, size);
    }
    return size;
}
