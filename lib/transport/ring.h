/*
 * A ring of messages with one writer and one reader, for memory that both can reach.
 *
 * Records are packed, and a record's first word is its flag, so a short message costs one cache
 * line. The writer clears the next flag before it sets this one, so old payload never passes for
 * a record. It may go back to the start at any point, and so chooses alone how much of the ring's
 * memory is ever touched.
 *
 * Two rings that run opposite ways may share a baton: one cache line, which the side that last
 * received it may fill with a tiny message and so hand back. A line that has just been read is
 * still close by, so an answer in it arrives a quarter sooner than one in a ring.
 */
#ifndef WF_TRANSPORT_RING_H
#define WF_TRANSPORT_RING_H

#include "base/copy.h"
#include "transport/transport.h"

#include <stdatomic.h>

enum {
    WF_RING_SMALL = 32 << 10, /* the least that a writer uses */
    WF_RING_MAX_SHORT = 8 << 10,
    WF_RING_ALIGN = 32,
    WF_RING_LOOKAHEAD =
        2 * WF_CACHE_LINE, /* further on, the other side's prefetcher takes lines back */
    WF_RING_BATCH = 64,    /* records per poll, so that one busy ring starves no other */
};

/* A flag holds the op in its high half, and in its low half the payload's length and these. */
enum {
    WF_RECORD_LENGTH_MASK = (1 << 24) - 1,
    WF_RECORD_PRESENT = 1 << 24,
    WF_RECORD_PADDED = 1 << 25, /* the payload starts on the next cache line */
    WF_RECORD_WRAP = 1 << 26,   /* no message: go on at the ring's start */
};

typedef struct {
    _Atomic uint64_t flag;
    uint64_t word;
} wf_record_t;

typedef struct {
    _Alignas(WF_CACHE_LINE) _Atomic uint32_t turn; /* rises by one with each message */
    uint32_t offset; /* the message stands before the record at this offset of its writer's ring */
    uint32_t op, length;
    uint64_t word;
    char payload[40];
} wf_baton_t;

/* A position is an offset in its low half, and counts laps in its high half. */
typedef _Atomic uint64_t wf_ring_position_t;

typedef struct wf_ring_writer {
    char *base;
    uint32_t offset;
    uint32_t end;   /* up to here this lap is known to be free */
    uint32_t limit; /* the part of the ring in use */
    uint32_t lap;
    wf_baton_t *baton; /* while this side holds it */
    uint32_t turn;
    const wf_ring_position_t *consumed;
    const _Atomic uint32_t *attention; /* for wf_link_t.ring: nonzero if the reader wants telling */
} wf_ring_writer_t;

typedef struct {
    const char *base;
    uint32_t offset;
    uint32_t lap;
    uint32_t size;
    uint32_t run; /* records since the last bulk one; the owner may reset it */
    bool corrupt;
    bool is_orphaned;
    uint16_t orphaned_lap; /* its low bits */
    wf_baton_t *baton;
    uint32_t turn;             /* the next at which the baton is ours */
    wf_ring_writer_t *answers; /* the opposite ring */
    wf_ring_position_t *consumed;
} wf_ring_reader_t;

/* `base` is zeroed and starts a cache line. */
void wf_ring_writer_init(wf_ring_writer_t *writer, void *base, const wf_ring_position_t *consumed);
void wf_ring_reader_init(wf_ring_reader_t *reader, const void *base, size_t size,
                         wf_ring_position_t *consumed);

/* Joins the two ends that one side has. The other side gives the opposite `holds`. */
void wf_ring_share_baton(wf_ring_reader_t *reader, wf_ring_writer_t *writer, wf_baton_t *baton,
                         bool holds);

/* Looks at how far the reader is, and wraps if that gives room for a payload of `length`. */
bool wf_ring_make_room(wf_ring_writer_t *writer, size_t length);

/* Bytes that are written and not yet read. */
size_t wf_ring_backlog(const wf_ring_writer_t *writer);

/* Bytes that could be written now, wrapping once at most. */
size_t wf_ring_room(const wf_ring_writer_t *writer);

/* Goes back to using WF_RING_SMALL bytes. The backlog is 0. */
void wf_ring_shrink(wf_ring_writer_t *writer);

/* Where to build a payload that fits, for wf_ring_commit() to send. */
void *wf_ring_payload(const wf_ring_writer_t *writer);
void wf_ring_commit(wf_ring_writer_t *writer, uint32_t op, uint64_t word, size_t length);

/* Delivers the records that have arrived, and returns their number. */
unsigned wf_ring_drain(wf_ring_reader_t *reader, wf_link_t *link);

/* Once the writer has gone: whether draining delivers more. That ends, whatever the ring holds. */
bool wf_ring_has_leftovers(wf_ring_reader_t *reader);

/* Room for header, padding and the next flag, whatever the alignment. */
enum {
    WF_RECORD_SLACK = 3 * WF_CACHE_LINE
};

WF_INLINE bool wf_ring_fits(const wf_ring_writer_t *writer, size_t length)
{
    return writer->offset + length + WF_RECORD_SLACK <= writer->end;
}

WF_INLINE void wf_ring_publish(wf_ring_writer_t *writer, wf_record_t *record, uint64_t flag,
                               uint64_t word, size_t next_offset)
{
    wf_record_t *next = (wf_record_t *)(writer->base + next_offset);
    writer->offset = (uint32_t)next_offset;
    atomic_store_explicit(&next->flag, 0, memory_order_relaxed);
    record->word = word;
    atomic_store_explicit(&record->flag, flag, memory_order_release);
    wf_prefetch_write((char *)next + WF_RING_LOOKAHEAD);
}

/* For a payload that stands right behind the record's header. */
WF_INLINE void wf_ring_seal(wf_ring_writer_t *writer, char *payload, uint32_t op, uint64_t word,
                            size_t length)
{
    size_t end = (size_t)(payload - writer->base) + length;
    wf_ring_publish(writer, (wf_record_t *)payload - 1,
                    (uint64_t)op << 32 | WF_RECORD_PRESENT | length, word,
                    wf_align_up(end, WF_RING_ALIGN));
}

/* The payload fits. */
WF_INLINE void wf_ring_write(wf_ring_writer_t *writer, uint32_t op, uint64_t word, const void *data,
                             size_t length)
{
    char *payload = writer->base + writer->offset + sizeof(wf_record_t);
    wf_copy(payload, data, length);
    wf_ring_seal(writer, payload, op, word, length);
}

WF_INLINE void wf_baton_pass(wf_ring_writer_t *writer, uint32_t op, uint64_t word, size_t length)
{
    wf_baton_t *baton = writer->baton;
    writer->baton = NULL;
    baton->offset = writer->offset;
    baton->op = op;
    baton->length = (uint32_t)length;
    baton->word = word;
    atomic_store_explicit(&baton->turn, writer->turn, memory_order_release);
}

/*
 * A link's send(), with no call, for a tiny payload in two parts. False if send() has to do it.
 * After true, the link's tell() is due if wf_link_wants_telling().
 */
WF_INLINE bool wf_link_write_tiny(wf_link_t *link, uint32_t op, uint64_t word, const void *head,
                                  size_t head_length, const void *data, size_t length)
{
    wf_ring_writer_t *writer = link->ring;
    if (!writer || head_length > WF_COPY_INLINE_MAX || length > WF_COPY_INLINE_MAX ||
        wf_unlikely(!wf_ring_fits(writer, head_length + length)))
        return false;
    bool by_baton = writer->baton && head_length + length <= sizeof writer->baton->payload &&
                    !(op & WF_OP_MORE);
    char *payload =
        by_baton ? writer->baton->payload : writer->base + writer->offset + sizeof(wf_record_t);
    if (head_length)
        wf_copy(payload, head, head_length);
    wf_copy(payload + head_length, data, length);
    if (by_baton)
        wf_baton_pass(writer, op, word, head_length + length);
    else
        wf_ring_seal(writer, payload, op, word, head_length + length);
    return true;
}

WF_INLINE bool wf_link_wants_telling(const wf_link_t *link)
{
    atomic_signal_fence(memory_order_seq_cst);
    return wf_unlikely(atomic_load_explicit(link->ring->attention, memory_order_relaxed));
}

/* As that, for a caller that need not save the call to tell(). */
WF_INLINE bool wf_link_send_tiny(wf_link_t *link, uint32_t op, uint64_t word, const void *head,
                                 size_t head_length, const void *data, size_t length)
{
    if (!wf_link_write_tiny(link, op, word, head, head_length, data, length))
        return false;
    if (wf_link_wants_telling(link))
        link->ops->tell(link);
    return true;
}

/* As that for a few cache lines, which stand right behind their record. */
static inline bool wf_link_send_lines(wf_link_t *link, uint32_t op, uint64_t word, const void *head,
                                      size_t head_length, const void *data, size_t length)
{
    wf_ring_writer_t *writer = link->ring;
    if (!writer || !wf_ring_fits(writer, head_length + length))
        return false;
    char *payload = writer->base + writer->offset + sizeof(wf_record_t);
    wf_copy(payload, head, head_length);
    wf_copy(payload + head_length, data, length);
    wf_ring_seal(writer, payload, op, word, head_length + length);
    wf_prefetch_write(writer->base + writer->offset + WF_CACHE_LINE);
    if (wf_link_wants_telling(link))
        link->ops->tell(link);
    return true;
}

WF_INLINE bool wf_baton_is_back(const wf_ring_reader_t *reader)
{
    return atomic_load_explicit(&reader->baton->turn, memory_order_acquire) == reader->turn;
}

WF_INLINE bool wf_ring_has_record(const wf_ring_reader_t *reader)
{
    const wf_record_t *record = (const wf_record_t *)(reader->base + reader->offset);
    return atomic_load_explicit(&record->flag, memory_order_relaxed) || wf_baton_is_back(reader);
}

#endif
