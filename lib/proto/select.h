/*
 * Which protocol carries which sizes. Each protocol's time is a line, fixed + size * per_byte, over
 * the sizes that it can carry; a table is the lower envelope of the lines. All of this is pure.
 */
#ifndef WF_PROTO_SELECT_H
#define WF_PROTO_SELECT_H

#include "core/way.h"
#include "memory/data_kind.h"
#include "transport/transport.h"

/* Eager ones first, then rendezvous, then put and get. Envelopes carry these numbers. */
typedef enum {
    WF_PROTO_SHORT,
    WF_PROTO_EAGER_COPY,
    WF_PROTO_EAGER_ZCOPY,
    WF_PROTO_RNDV_READ,
    WF_PROTO_RNDV_WRITE,
    WF_PROTO_RNDV_COPY,
    WF_PROTO_RNDV_ZCOPY,
    WF_PROTO_RNDV_STRIPED,
    WF_PROTO_RNDV_SHARED,
    WF_MESSAGE_PROTOCOLS,
    WF_PROTO_RMA_MESSAGES = WF_MESSAGE_PROTOCOLS,
    WF_PROTO_RMA_DIRECT,
    WF_PROTO_RMA_STRIPED,
    WF_PROTOCOLS,
} wf_protocol_t;

/* The protocols that an operation may use. */
typedef enum {
    WF_CHOICE_ANY,
    WF_CHOICE_EAGER,
    WF_CHOICE_RNDV,
    WF_CHOICE_RMA,
    WF_CHOICES,
} wf_choice_t;

/* A larger tagged message is never sent unasked, whatever the settings say. */
#define WF_EAGER_MAX (4 * WF_MIB)

/* All that the choice depends on, but for the size. */
typedef struct {
    const wf_caps_t *caps;
    const wf_costs_t *costs;
    const wf_caps_t *rail_caps;
    const wf_route_t *rails; /* fastest first */
    unsigned rail_count;
    const wf_settings_t *settings;
    bool same_host;
    wf_choice_t choice;
    wf_data_kind_t datatype;
    unsigned memory; /* as in a way */
} wf_question_t;

typedef struct {
    wf_protocol_t protocol;
    unsigned rails;     /* how many it stripes over, or 0 */
    size_t first, last; /* the sizes that it may carry; none if first > last */
    double fixed, per_byte;
    const char *rejected; /* why it may carry none */
} wf_line_t;

typedef struct {
    size_t last;
    wf_protocol_t protocol;
    unsigned rails;
} wf_range_t;

enum {
    WF_MAX_LINES = WF_MESSAGE_PROTOCOLS + WF_MAX_RAILS
};

typedef struct {
    wf_range_t ranges[WF_MAX_LINES + 4]; /* in rising order; the last one ends at SIZE_MAX */
} wf_table_t;

/* A device's costs on a route of this latency and rate. */
wf_costs_t wf_costs_on(const wf_costs_t *device, double latency, double rate);

/* Whether it competes at all for the question's kind of memory. */
bool wf_protocol_suits_memory(const wf_question_t *question, wf_protocol_t protocol);

/* `rails` counts only for a protocol that stripes. */
wf_line_t wf_protocol_line(const wf_question_t *question, wf_protocol_t protocol, unsigned rails);

/* All that compete for the question's kind of operation, rejected or not. Returns their number. */
unsigned wf_lines(const wf_question_t *question, wf_line_t lines[WF_MAX_LINES]);

/* What moves one part of a striped rendezvous, on a link with these capabilities. */
wf_protocol_t wf_part_protocol(const wf_question_t *question, const wf_caps_t *caps);

void wf_select(const wf_question_t *question, wf_table_t *table);
const char *wf_protocol_name(wf_protocol_t protocol);

/* The same, but for what GPU memory makes of the protocol. */
const char *wf_protocol_name_for(const wf_question_t *question, wf_protocol_t protocol);

/* The size of the copied pieces with which `length` bytes pass the two sides' copies soonest. */
size_t wf_piece_size(const wf_device_t *device, size_t length);

static inline bool wf_protocol_is_eager(wf_protocol_t protocol)
{
    return protocol <= WF_PROTO_EAGER_ZCOPY;
}

static inline const wf_range_t *wf_table_lookup(const wf_table_t *table, size_t size)
{
    const wf_range_t *range = table->ranges;
    while (size > range->last)
        range++;
    return range;
}

#endif
