/* Sending on a TCP link. A lone message is written at once; a burst shares one write. */
#include "transport/tcp/tcp.h"

#include "base/copy.h"

#include <errno.h>

/* A message that follows a write this closely, with no poll between, is part of a burst. */
#define BURST_GAP (5 * WF_MICROSECOND)

/* Past this a larger write saves little, and the peer could be reading already. */
enum {
    BURST_BYTES = 120 << 10
};

static void set_full(wf_tcp_link_t *link, bool full)
{
    if (link->full == full)
        return;
    link->full = full;
    wf_tcp_rewatch(link);
}

static void consume(wf_tcp_buffer_t *outbox, size_t length)
{
    struct iovec *iov = &outbox->iov[outbox->first_iov];
    for (; length >= iov->iov_len; iov++)
        length -= iov->iov_len;
    iov->iov_base = (char *)iov->iov_base + length;
    iov->iov_len -= length;
    outbox->first_iov = (size_t)(iov - outbox->iov);
}

static ssize_t write_outbox(const wf_tcp_link_t *link)
{
    wf_tcp_buffer_t *outbox = link->outbox;
    struct msghdr message = {.msg_iov = &outbox->iov[outbox->first_iov],
                             .msg_iovlen = outbox->iov_end - outbox->first_iov};
    if (message.msg_iovlen > 1)
        return sendmsg(link->socket.fd, &message, MSG_NOSIGNAL);
    return send(link->socket.fd, message.msg_iov->iov_base, message.msg_iov->iov_len, MSG_NOSIGNAL);
}

unsigned wf_tcp_write(wf_tcp_link_t *link)
{
    wf_tcp_iface_t *iface = wf_tcp_iface_of(link);
    wf_list_detach(&link->unsent);
    wf_tcp_note_activity(iface);
    ssize_t written = write_outbox(link);
    if (written < 0) {
        wf_tcp_note_failure(link);
        /* Reading reports the break, after what has arrived. Make sure that it finds one. */
        if (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM)
            shutdown(link->socket.fd, SHUT_RDWR);
        set_full(link, true);
        return 0;
    }

    link->base.done += (size_t)written;
    set_full(link, link->base.done != link->base.posted);
    if (link->full)
        consume(link->outbox, (size_t)written);
    else
        wf_tcp_give_back(iface, &link->outbox);
    link->written_round = iface->round;
    link->written_at = wf_now();
    return 1;
}

static bool fits(const wf_tcp_buffer_t *outbox, size_t length, size_t iov_count)
{
    return outbox->end + sizeof(wf_tcp_frame_t) + length <= sizeof outbox->bytes &&
           outbox->iov_end + 1 + iov_count <= WF_COUNT(outbox->iov);
}

/* Where the payload of the next frame goes, or NULL. */
static char *make_room(wf_tcp_link_t *link, size_t length, size_t iov_count)
{
    if (link->state != WF_TCP_OPEN || link->full)
        return NULL;
    if (link->outbox && !fits(link->outbox, length, iov_count)) {
        wf_tcp_write(link);
        if (link->full)
            return NULL;
    }
    if (!link->outbox && !(link->outbox = wf_tcp_borrow(wf_tcp_iface_of(link)))) {
        link->base.iface->owner->upcalls.wake(&link->base); /* no event says that there is memory */
        return NULL;
    }
    return link->outbox->bytes + link->outbox->end + sizeof(wf_tcp_frame_t);
}

/* Adds the frame's header, and the `copied` bytes of its payload that stand behind that. */
static void add_frame(wf_tcp_buffer_t *outbox, wf_tcp_frame_t frame, size_t copied)
{
    char *start = outbox->bytes + outbox->end;
    size_t length = sizeof frame + copied;
    memcpy(start, &frame, sizeof frame);
    outbox->end += length;

    struct iovec *next = &outbox->iov[outbox->iov_end];
    if (outbox->iov_end && (char *)next[-1].iov_base + next[-1].iov_len == start)
        next[-1].iov_len += length;
    else
        outbox->iov[outbox->iov_end++] = (struct iovec){start, length};
}

static bool may_wait(const wf_tcp_link_t *link, uint32_t op)
{
    if (((op & WF_OP_NOW) && !wf_tcp_is_serving(wf_tcp_iface_of(link))) ||
        link->base.posted - link->base.done >= BURST_BYTES)
        return false;
    if (op & WF_OP_MORE)
        return true;
    if (link->written_round != wf_tcp_iface_of(link)->round)
        return false;
    return !wf_list_is_empty(&link->unsent) || wf_now() - link->written_at < BURST_GAP;
}

static ucs_status_t post(wf_tcp_link_t *link, uint32_t op, size_t length)
{
    link->base.posted += sizeof(wf_tcp_frame_t) + length;
    if (may_wait(link, op)) {
        wf_list_enlist(&wf_tcp_iface_of(link)->unsent, &link->unsent);
        wf_tcp_note_activity(wf_tcp_iface_of(link));
        return UCS_INPROGRESS;
    }
    wf_tcp_write(link);
    return link->full ? UCS_INPROGRESS : UCS_OK;
}

static void *tcp_reserve(wf_link_t *link, uint32_t op, size_t *length)
{
    (void)op;
    return make_room((wf_tcp_link_t *)link, *length, 0);
}

static ucs_status_t tcp_commit(wf_link_t *base, uint32_t op, uint64_t word, size_t length)
{
    wf_tcp_link_t *link = (wf_tcp_link_t *)base;
    add_frame(link->outbox, (wf_tcp_frame_t){(uint32_t)length, op, word}, length);
    return post(link, op, length);
}

static ucs_status_t tcp_send(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                             size_t length)
{
    char *payload = make_room((wf_tcp_link_t *)link, length, 0);
    if (!payload)
        return UCS_ERR_NO_RESOURCE;
    wf_copy(payload, data, length);
    return tcp_commit(link, op, word, length);
}

static ucs_status_t tcp_send_zcopy(wf_link_t *base, uint32_t op, uint64_t word,
                                   const struct iovec *iov, size_t count, wf_region_t *region)
{
    (void)region;
    wf_tcp_link_t *link = (wf_tcp_link_t *)base;
    if (!make_room(link, 0, count))
        return UCS_ERR_NO_RESOURCE;

    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += iov[i].iov_len;
    wf_tcp_buffer_t *outbox = link->outbox;
    add_frame(outbox, (wf_tcp_frame_t){(uint32_t)length, op, word}, 0);
    memcpy(&outbox->iov[outbox->iov_end], iov, count * sizeof *iov);
    outbox->iov_end += count;
    return post(link, op, length);
}

static ucs_status_t tcp_send_fleeting(wf_link_t *base, uint32_t op, uint64_t word, const void *data,
                                      size_t *length)
{
    wf_tcp_link_t *link = (wf_tcp_link_t *)base;
    *length = wf_min(*length, WF_TCP_BUFFER - WF_TCP_MAX_SHORT);
    char *refuge = make_room(link, *length, 1);
    if (!refuge)
        return UCS_ERR_NO_RESOURCE;

    wf_tcp_buffer_t *outbox = link->outbox;
    add_frame(outbox, (wf_tcp_frame_t){(uint32_t)*length, op, word}, 0);
    struct iovec *payload = &outbox->iov[outbox->iov_end++];
    *payload = (struct iovec){(void *)data, *length};
    link->base.posted += sizeof(wf_tcp_frame_t) + *length;
    wf_tcp_write(link);
    if (!link->full)
        return UCS_OK;
    payload->iov_base = memcpy(refuge, payload->iov_base, payload->iov_len);
    outbox->end += payload->iov_len;
    return UCS_INPROGRESS;
}

const wf_link_ops_t wf_tcp_link_ops = {
    .send = tcp_send,
    .reserve = tcp_reserve,
    .commit = tcp_commit,
    .send_zcopy = tcp_send_zcopy,
    .send_fleeting = tcp_send_fleeting,
    .close = wf_tcp_close_link,
};
