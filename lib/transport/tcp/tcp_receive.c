/* Receiving on a TCP link: many small frames in one read, large ones straight into their place. */
#include "transport/tcp/tcp.h"

#include <errno.h>
#include <string.h>

#define CUT_SHORT                                                                               \
    "the connection was reset, so its last messages may be lost; a process has to destroy its " \
    "worker, or end by exit()"

enum {
    /* A smaller piece is cheaper to copy than to read by itself. */
    PLACE_MIN = 8 << 10,
    /* Where a large frame is likely, read little, so that its payload can go to its place. */
    SHORT_READ = 4 << 10,
    READS_PER_POLL = 8,
};

static size_t find_room(wf_tcp_link_t *link, void **place)
{
    size_t length = link->bulk.length;
    *place = link->base.iface->owner->upcalls.find_room(&link->base, link->bulk.op, link->bulk.word,
                                                        &length);
    return *place ? length : 0;
}

static void deliver_bulk(wf_tcp_link_t *link, const void *data, size_t length)
{
    link->bulk.length -= (uint32_t)length;
    wf_link_deliver(&link->base, link->bulk.op, link->bulk.word, data, length);
}

/* How much of the bulk frame under way to deliver, out of `available` bytes. */
static size_t next_piece(wf_tcp_link_t *link, size_t available)
{
    /* Without a place, the bytes go to an unpack function, which needs whole elements. */
    size_t whole = wf_min(link->bulk.length, WF_TCP_MAX_COPY);
    void *place;
    if (available >= whole)
        return whole;
    return available && find_room(link, &place) ? available : 0;
}

/* Delivers what the inbox holds. False if that is not a frame. */
static bool deliver_inbox(wf_tcp_link_t *link)
{
    wf_tcp_buffer_t *inbox = link->inbox;
    for (;;) {
        const char *next = inbox->bytes + inbox->start;
        size_t available = inbox->end - inbox->start;
        if (link->bulk.length) {
            size_t piece = next_piece(link, available);
            if (!piece)
                return true;
            inbox->start += piece;
            deliver_bulk(link, next, piece);
            continue;
        }

        wf_tcp_frame_t frame;
        if (available < sizeof frame)
            return true;
        memcpy(&frame, next, sizeof frame);
        if (frame.length > (frame.op & WF_OP_BULK ? WF_TCP_MAX_ZCOPY : WF_TCP_MAX_COPY))
            return false;
        if (frame.op & WF_OP_BULK) {
            link->expect_bulk = frame.length >= 4 * PLACE_MIN;
            link->bulk = frame;
            inbox->start += sizeof frame;
        } else if (available - sizeof frame >= frame.length) {
            inbox->start += sizeof frame + frame.length;
            wf_link_deliver(&link->base, frame.op, frame.word, next + sizeof frame, frame.length);
        } else {
            return true;
        }
    }
}

/* Returns as recv() does, and tells whether more may be waiting. */
static ssize_t read_once(wf_tcp_link_t *link, bool *more)
{
    wf_tcp_buffer_t *inbox = link->inbox;
    size_t kept = inbox->end - inbox->start;
    if (inbox->start) {
        memmove(inbox->bytes, inbox->bytes + inbox->start, kept);
        inbox->start = 0;
        inbox->end = kept;
    }

    void *place = NULL;
    size_t room = !kept && link->bulk.length ? find_room(link, &place) : 0;
    if (room < PLACE_MIN)
        room = 0;
    bool read_little = room || (link->expect_bulk && !kept && !link->bulk.length);
    struct iovec iov[] = {{place, room},
                          {inbox->bytes + kept, read_little ? SHORT_READ : WF_TCP_BUFFER - kept}};
    ssize_t got =
        room ? recvmsg(link->socket.fd, &(struct msghdr){.msg_iov = iov, .msg_iovlen = 2}, 0)
             : recv(link->socket.fd, iov[1].iov_base, iov[1].iov_len, 0);
    if (got <= 0)
        return got;

    size_t placed = wf_min((size_t)got, room);
    *more = (size_t)got == room + iov[1].iov_len;
    if (*more && !room)
        link->expect_bulk = false; /* until the header of one says otherwise */
    inbox->end += (size_t)got - placed;
    if (placed)
        deliver_bulk(link, place, placed);
    return got;
}

/* A reset that follows the orderly end of the stream reads as that end, or as EPIPE. */
static void report_end(wf_tcp_link_t *link, bool failed)
{
    if (failed)
        wf_tcp_note_failure(link);
    if (failed && errno != ECONNRESET && errno != EPIPE)
        wf_tcp_report_closed(link, UCS_ERR_ENDPOINT_TIMEOUT,
                             errno == ETIMEDOUT ? WF_TCP_SILENT : strerror(errno));
    else
        wf_tcp_report_closed(link, UCS_ERR_CONNECTION_RESET,
                             link->base.was_reset ? CUT_SHORT : "it has gone");
}

unsigned wf_tcp_receive(wf_tcp_link_t *link)
{
    wf_tcp_iface_t *iface = wf_tcp_iface_of(link);
    if (!link->inbox && !(link->inbox = wf_tcp_borrow(iface)))
        return 0;

    unsigned count = 0;
    for (bool more = true; more && count < READS_PER_POLL; count++) {
        ssize_t got = read_once(link, &more);
        if (got < 0 && errno == EAGAIN)
            break;
        if (got <= 0) {
            report_end(link, got < 0);
            return count + 1;
        }
        wf_tcp_note_activity(iface);
        if (!deliver_inbox(link)) {
            wf_tcp_report_closed(link, UCS_ERR_IO_ERROR, "it sent a malformed frame");
            return count + 1;
        }
    }
    if (link->inbox->start == link->inbox->end)
        wf_tcp_give_back(iface, &link->inbox);
    return count;
}
