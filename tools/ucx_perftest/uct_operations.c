/* The UCT calls that the tests make. */
#include "tools/ucx_perftest/uct.h"

#include <stdlib.h>
#include <string.h>

#define AM_ID 1

typedef ucs_status_t try_t(struct wf_perf_lane *lane, uct_completion_t *completion);

/* As a UCP call would: NULL when done, or the completion that is to come, or an error. */
WF_INLINE ucs_status_ptr_t start(struct wf_perf_lane *lane, try_t *try)
{
    struct wf_perf_uct *uct = lane->uct;
    ucs_status_t status;

    /* The window leaves one free. */
    while (wf_unlikely(uct->next_completion->base.count)) {
        if (++uct->next_completion == uct->completions_end)
            uct->next_completion = uct->completions;
    }
    uct_completion_t *completion = &uct->next_completion->base;
    while (wf_unlikely((status = try(lane, completion)) == UCS_ERR_NO_RESOURCE))
        wf_perf_lane_progress(lane);
    if (status != UCS_INPROGRESS)
        return UCS_STATUS_PTR(status);
    completion->count = 1;
    return completion;
}

static size_t pack(void *to, void *argument)
{
    const struct wf_perf_lane *lane = argument;

    memcpy(to, lane->source.data, lane->message_size);
    return lane->message_size;
}

static void unpack(void *argument, const void *data, size_t length)
{
    memcpy(((struct wf_perf_lane *)argument)->sink.data, data, length);
}

WF_INLINE ucs_status_t status_of(ssize_t packed)
{
    return packed < 0 ? (ucs_status_t)packed : UCS_OK;
}

/* Active messages */

static ucs_status_t on_am(void *argument, void *data, size_t length, unsigned flags)
{
    struct wf_perf_lane *lane = argument;

    (void)flags;
    if (wf_unlikely(length != lane->message_size + lane->params->am_header))
        wf_cli_fail("an active message arrived with the wrong length");
    if (lane->params->flags & WF_PERF_AM_COPY)
        wf_perf_buffer_store(&lane->sink, (char *)data + lane->params->am_header);
    lane->receiving--;
    return UCS_OK;
}

void wf_perf_uct_prepare_am(struct wf_perf_lane *lane)
{
    lane->am_header = wf_cli_need(calloc(1, lane->params->am_header + 1));
    wf_cli_check(uct_iface_set_am_handler(lane->uct->iface, AM_ID, on_am, lane, 0),
                 "set the handler");
}

WF_INLINE ucs_status_t try_am(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;
    const uint64_t *words = lane->source.data;

    switch (uct->layout) {
    case WF_PERF_SHORT:
        return uct_ep_am_short(uct->endpoint, AM_ID, words[0], words + 1,
                               lane->message_size - sizeof(*words));
    case WF_PERF_SHORT_IOV:
        return uct_ep_am_short_iov(uct->endpoint, AM_ID, uct->iov, uct->iov_count);
    case WF_PERF_BCOPY:
        return status_of(uct_ep_am_bcopy(uct->endpoint, AM_ID, pack, lane, 0));
    default:
        return uct_ep_am_zcopy(uct->endpoint, AM_ID, lane->am_header, lane->params->am_header,
                               uct->iov, uct->iov_count, 0, completion);
    }
}

ucs_status_ptr_t wf_perf_uct_am(struct wf_perf_lane *lane)
{
    return start(lane, try_am);
}

/* Puts and gets */

WF_INLINE ucs_status_t try_put(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;

    if (uct->layout == WF_PERF_SHORT)
        return uct_ep_put_short(uct->endpoint, lane->source.data, lane->message_size, lane->remote,
                                uct->key.rkey);
    if (uct->layout == WF_PERF_BCOPY)
        return status_of(uct_ep_put_bcopy(uct->endpoint, pack, lane, lane->remote, uct->key.rkey));
    return uct_ep_put_zcopy(uct->endpoint, uct->iov, uct->iov_count, lane->remote, uct->key.rkey,
                            completion);
}

ucs_status_ptr_t wf_perf_uct_put(struct wf_perf_lane *lane)
{
    return start(lane, try_put);
}

WF_INLINE ucs_status_t try_get(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;

    if (uct->layout == WF_PERF_BCOPY)
        return uct_ep_get_bcopy(uct->endpoint, unpack, lane, lane->message_size, lane->remote,
                                uct->key.rkey, completion);
    return uct_ep_get_zcopy(uct->endpoint, uct->iov, uct->iov_count, lane->remote, uct->key.rkey,
                            completion);
}

ucs_status_ptr_t wf_perf_uct_get(struct wf_perf_lane *lane)
{
    return start(lane, try_get);
}

/* Atomics, all with the operand 1 */

WF_INLINE ucs_status_t try_add(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;

    (void)completion;
    if (lane->message_size == sizeof(uint32_t))
        return uct_ep_atomic32_post(uct->endpoint, UCT_ATOMIC_OP_ADD, 1, lane->remote,
                                    uct->key.rkey);
    return uct_ep_atomic64_post(uct->endpoint, UCT_ATOMIC_OP_ADD, 1, lane->remote, uct->key.rkey);
}

WF_INLINE ucs_status_t try_fetch(struct wf_perf_lane *lane, uct_atomic_op_t op,
                                 uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;

    if (lane->message_size == sizeof(uint32_t))
        return uct_ep_atomic32_fetch(uct->endpoint, op, 1, &lane->fetched.narrow, lane->remote,
                                     uct->key.rkey, completion);
    return uct_ep_atomic64_fetch(uct->endpoint, op, 1, &lane->fetched.wide, lane->remote,
                                 uct->key.rkey, completion);
}

WF_INLINE ucs_status_t try_fadd(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    return try_fetch(lane, UCT_ATOMIC_OP_ADD, completion);
}

WF_INLINE ucs_status_t try_swap(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    return try_fetch(lane, UCT_ATOMIC_OP_SWAP, completion);
}

WF_INLINE ucs_status_t try_cswap(struct wf_perf_lane *lane, uct_completion_t *completion)
{
    const struct wf_perf_uct *uct = lane->uct;

    if (lane->message_size == sizeof(uint32_t))
        return uct_ep_atomic_cswap32(uct->endpoint, 1, 0, lane->remote, uct->key.rkey,
                                     &lane->fetched.narrow, completion);
    return uct_ep_atomic_cswap64(uct->endpoint, 1, 0, lane->remote, uct->key.rkey,
                                 &lane->fetched.wide, completion);
}

ucs_status_ptr_t wf_perf_uct_add(struct wf_perf_lane *lane)
{
    return start(lane, try_add);
}

ucs_status_ptr_t wf_perf_uct_fadd(struct wf_perf_lane *lane)
{
    return start(lane, try_fadd);
}

ucs_status_ptr_t wf_perf_uct_swap(struct wf_perf_lane *lane)
{
    return start(lane, try_swap);
}

ucs_status_ptr_t wf_perf_uct_cswap(struct wf_perf_lane *lane)
{
    return start(lane, try_cswap);
}
