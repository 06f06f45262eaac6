/* The messages of the protocols: what each one's word and payload hold. All of it is input. */
#ifndef WF_PROTO_WIRE_H
#define WF_PROTO_WIRE_H

#include "transport/transport.h"

#include <assert.h>

/*
 * There is room for WF_OP_KINDS, and engine.c has the handler of each. A comment gives the word,
 * and after a semicolon the payload. The *detail* is the rest of the op: see wf_op_with().
 */
typedef enum {
    WF_MSG_TAG,          /* the tag; a whole message */
    WF_MSG_TAG_ENVELOPE, /* the tag; a wf_envelope_t, then perhaps all of an eager payload */
    WF_MSG_MORE,         /* bulk: the next bytes of the eager payload that is under way */
    WF_MSG_DATA,    /* the receiver's id; bulk: the next bytes of a payload that it asked for */
    WF_MSG_SEND_IT, /* the sender's id; a wf_reply_t, and perhaps the address of the ports near the
                       buffer. Detail: whether it may come in parts */
    WF_MSG_TAKEN,   /* the sender's id; credit. The payload is no longer needed; detail: minus the
                       send's status */
    WF_MSG_WRITTEN, /* the receiver's id. The payload is in its buffer */
    WF_MSG_MATCHED, /* the sender's id. A synchronous send has met its receive */
    WF_MSG_CREDIT_WANTED,
    WF_MSG_CREDIT,      /* the credit */
    WF_MSG_RESTRAIN,    /* the budget is used up: renew no credit until some is given */
    WF_MSG_CLOSING,     /* the sender waits to close, so take what it has announced */
    WF_MSG_BYE,         /* the sender's user has closed the endpoint */
    WF_MSG_AM,          /* wf_am_word(); the header, then the data */
    WF_MSG_AM_ENVELOPE, /* wf_am_word(); a wf_envelope_t, then the header */
    WF_MSG_STREAM,      /* the next bytes, as bulk or not */
    WF_MSG_PUT,         /* the address; the key, then the data */
    WF_MSG_PUT_LONG,    /* the address; a wf_access_request_t. The data follows as MORE */
    WF_MSG_GET,         /* the address; a wf_access_request_t. DATA answers it */
    WF_MSG_ATOMIC,      /* the address; a wf_atomic_request_t. The op's detail has size and kind */
    WF_MSG_REFUSED,  /* the origin's id, or 0 for a write: the key is stale. Detail: a GPU failed */
    WF_MSG_SYNC,     /* the origin's id */
    WF_MSG_SYNCED,   /* that id. All writes before the SYNC are done */
    WF_MSG_PART,     /* the receiver's id for the whole; a wf_part_t. The op's detail numbers it */
    WF_MSG_RECALL,   /* the sender's id. Drop it, if unmatched. Detail: the sender has claimed it */
    WF_MSG_RECALLED, /* that id, unless it was claimed. Detail: whether it was dropped */
    WF_MSG_SPOILED,  /* as DATA, or with a detail as MORE: the sender's GPU has failed it */
    WF_MSG_SHARED,   /* the taker's id; where the payload is. With a detail: the copy is good */
    WF_MSG_COPIED,   /* the holder's id. Detail: whether it was, or else has to come as DATA */
    WF_MSG_WHERE,    /* a key's id. With a detail: its place; the address of the ports near that */
} wf_message_kind_t;

static inline uint32_t wf_envelope_kind(uint32_t whole_kind)
{
    static_assert(WF_MSG_TAG_ENVELOPE == WF_MSG_TAG + 1 && WF_MSG_AM_ENVELOPE == WF_MSG_AM + 1,
                  "an envelope's kind follows that of the whole message");
    return whole_kind + 1;
}

static inline uint32_t wf_op_with(wf_message_kind_t kind, uint32_t detail)
{
    return detail << WF_OP_OWNER_SHIFT | kind;
}

static inline uint32_t wf_op_detail(uint32_t op)
{
    return op >> WF_OP_OWNER_SHIFT;
}

enum {
    WF_ENVELOPE_SYNC = 1 << 0,
    WF_ENVELOPE_EXPOSED = 1 << 1,    /* the receiver may read the payload, and answers with TAKEN */
    WF_ENVELOPE_BUFFERABLE = 1 << 2, /* the sender would rather not wait for a match */
    WF_ENVELOPE_HELD = 1 << 3,       /* it would have been eager, had there been credit */
    WF_ENVELOPE_CLAIMABLE = 1 << 4,  /* it has a serial number: see recall.h */
    WF_ENVELOPE_NEAR = 1 << 5,       /* the sender wants to know the ports near the buffer */
};

/* Announces a payload that follows (eager), or that waits at the sender (rendezvous). */
typedef struct {
    uint64_t length;
    uint64_t id;
    uint64_t address;
    union {
        uint64_t key;
        uint64_t serial; /* a link with claim words needs no key */
    };
    uint32_t flags;
    uint32_t protocol; /* the sender's choice; a receiver that cannot follow it asks for messages */
} wf_envelope_t;

typedef struct {
    wf_envelope_t envelope;
    uint64_t offset;
} wf_part_t;

typedef struct {
    uint64_t id;
    uint64_t credit;
    uint64_t address; /* 0, or where the sender may write */
    uint64_t key;
} wf_reply_t;

typedef struct {
    uint64_t key;
    uint64_t id;
    uint64_t length; /* left out if the op's detail holds it, so that two fit a cache line */
} wf_access_request_t;

enum {
    WF_DETAIL_MAX = UINT32_MAX >> WF_OP_OWNER_SHIFT
};

enum {
    WF_ATOMIC_SIZE_SHIFT = 4
};

typedef struct {
    uint64_t key;
    uint64_t operand;
    uint64_t id; /* 0 if the old value is not wanted */
    uint64_t swap;
} wf_atomic_request_t;

#endif
