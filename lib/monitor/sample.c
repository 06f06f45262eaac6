#include "monitor/sample.h"

#include "base/checksum.h"
#include "config.h"
#include "monitor/roster.h"
#include "proto/message.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_READS = 1 << 21, /* for one process: a few seconds */
    MOST_LANES = 1024,
    TRIES = 4,         /* to read a queue that changes meanwhile */
    WORKER_TRIES = 12, /* more, since a counter that falls passes for a restart */
    FIRST_PROTOCOL = 1,
    FIRST_DEVICE = FIRST_PROTOCOL + WF_PROTOCOLS,
};

#define ADDRESS(base, type, member) ((base) + offsetof(type, member))

typedef struct {
    wf_peek_t peek;
    wf_sample_purpose_t purpose;
    uint64_t address;
    wf_proto_worker_t worker; /* a copy */
    wf_worker_sample_t sample;
} reading_t;

uint64_t wf_layout(void)
{
    static const struct {
        char version[32];
        size_t facts[24];
    } layout = {PACKAGE_VERSION,
                {sizeof(wf_proto_worker_t),
                 offsetof(wf_worker_t, posted),
                 offsetof(wf_worker_t, eps),
                 offsetof(wf_worker_t, lanes),
                 offsetof(wf_proto_worker_t, ledger),
                 sizeof(wf_proto_ep_t),
                 offsetof(wf_ep_t, sent_short),
                 offsetof(wf_ep_t, flushed),
                 offsetof(wf_ep_t, peer_name),
                 offsetof(wf_proto_ep_t, traffic),
                 sizeof(wf_traffic_t),
                 sizeof(wf_lane_t),
                 sizeof(wf_request_t),
                 offsetof(wf_request_t, data),
                 offsetof(wf_request_t, transfer.standing),
                 sizeof(wf_message_t),
                 offsetof(wf_device_t, name),
                 offsetof(wf_link_t, ready),
                 WF_SEND_TAGGED,
                 WF_FLUSH}};
    return wf_checksum(&layout, sizeof layout);
}

/* Room for one more, in an array that doubles. NULL if memory is short. */
static void *grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : reallocarray(array, wf_max(2 * count, 1), size);
}

static wf_counted_t *add_counted(wf_worker_sample_t *sample, wf_subject_t subject)
{
    wf_counted_t *all = grow(sample->counted, sample->count, sizeof *all);
    if (!all)
        return NULL;
    sample->counted = all;
    all[sample->count] = (wf_counted_t){.subject = subject};
    return &all[sample->count++];
}

static void free_worker(wf_worker_sample_t *sample)
{
    free(sample->counted);
    free(sample->waits);
    *sample = (wf_worker_sample_t){0};
}

static void add_tallies(wf_counted_t *counted, wf_tally_t sent, wf_tally_t received)
{
    counted->values[WF_TX_MESSAGES] += sent.messages;
    counted->values[WF_TX_BYTES] += sent.bytes;
    counted->values[WF_RX_MESSAGES] += received.messages;
    counted->values[WF_RX_BYTES] += received.bytes;
}

static void add_traffic(wf_counted_t *counted, const wf_traffic_t *traffic)
{
    for (wf_protocol_t protocol = 0; protocol < WF_PROTOCOLS; protocol++)
        add_tallies(counted, traffic->sent[protocol], (wf_tally_t){0});
    add_tallies(counted, (wf_tally_t){0}, traffic->received);
    add_tallies(counted, (wf_tally_t){0}, traffic->received_striped);
}

/* ---- queues ---- */

typedef union {
    wf_request_t request;
    wf_message_t message;
} entry_t;

typedef wf_wait_t (*describe_t)(const reading_t *reading, const entry_t *entry);

static wf_wait_t describe_posted(const reading_t *reading, const entry_t *entry)
{
    (void)reading;
    const wf_request_t *request = &entry->request;
    return (wf_wait_t){WF_WAIT_RECEIVE, request->tag, request->mask, request->data.length, 0};
}

static wf_wait_t describe_unexpected(const reading_t *reading, const entry_t *entry)
{
    const wf_message_t *message = &entry->message;
    wf_wait_t wait = {WF_WAIT_UNEXPECTED, message->arrival.tag, UINT64_MAX, message->length, 0};
    for (size_t i = 0; i < reading->sample.count && !wait.ep; i++) {
        const wf_counted_t *counted = &reading->sample.counted[i];
        if (counted->subject == WF_OF_EP && counted->source == message->source)
            wait.ep = i;
    }
    return wait;
}

/* It belongs to the endpoint that was added last. */
static wf_wait_t describe_bound(const reading_t *reading, const entry_t *entry)
{
    const wf_request_t *request = &entry->request;
    wf_wait_kind_t kind = request->flags & WF_SEND_TAGGED                      ? WF_WAIT_SEND
                          : request->flags & WF_FLUSH                          ? WF_WAIT_FLUSH
                          : request->transfer.standing == WF_STANDS_FOR_STREAM ? WF_WAIT_STREAM
                                                                               : WF_WAIT_TRANSFER;
    return (wf_wait_t){kind, request->tag, UINT64_MAX, request->data.length,
                       reading->sample.count - 1};
}

static void add_wait(wf_worker_sample_t *sample, wf_wait_t wait)
{
    wf_wait_t *all = grow(sample->waits, sample->wait_count, sizeof *all);
    if (all) {
        sample->waits = all;
        all[sample->wait_count++] = wait;
    }
}

/* Returns the depth of a queue that goes on from one of `depth` entries. */
static size_t read_queue(reading_t *reading, wf_walk_t walk, describe_t describe, size_t depth)
{
    const size_t first_depth = depth, first_wait = reading->sample.wait_count;
    for (int tries = 1;; tries++) {
        for (entry_t entry; depth < WF_DEEPEST_COUNTED && wf_walk_next(&walk, &entry); depth++) {
            if (depth < WF_OLDEST_SHOWN && reading->purpose == WF_SAMPLE_TO_WATCH)
                add_wait(&reading->sample, describe(reading, &entry));
        }
        if (!walk.is_broken || tries == TRIES)
            return depth;
        walk = wf_walk_begin(walk.peek, walk.head, walk.offset, walk.size);
        depth = first_depth;
        reading->sample.wait_count = first_wait;
    }
}

static size_t read_posted(reading_t *reading, uint64_t head, size_t depth)
{
    return read_queue(reading, WF_WALK(&reading->peek, head, wf_request_t, node), describe_posted,
                      depth);
}

static size_t read_bound(reading_t *reading, uint64_t head, const wf_list_t *copy, size_t depth)
{
    if ((uintptr_t)copy->next == head)
        return depth;
    return read_queue(reading, WF_WALK(&reading->peek, head, wf_request_t, transfer.bound),
                      describe_bound, depth);
}

static void read_matching(reading_t *reading)
{
    uint64_t worker = reading->address, *values = reading->sample.counted->values;
    size_t indexed = read_posted(reading, ADDRESS(worker, wf_worker_t, posted.indexed), 0);
    values[WF_QUEUE_POSTED] =
        read_posted(reading, ADDRESS(worker, wf_worker_t, posted.queue), indexed);
    wf_walk_t walk = WF_WALK(&reading->peek, ADDRESS(worker, wf_worker_t, unexpected.queue),
                             wf_message_t, arrival.node);
    values[WF_QUEUE_UNEXPECTED] = read_queue(reading, walk, describe_unexpected, 0);
}

/* ---- devices and endpoints ---- */

static bool read_device(reading_t *reading, unsigned index)
{
    wf_peek_t *peek = &reading->peek;
    wf_lane_t lane;
    wf_device_t device;
    wf_transport_t transport;
    wf_counted_t *counted = add_counted(&reading->sample, WF_OF_DEVICE);
    if (!counted ||
        !wf_peek(peek, (uintptr_t)reading->worker.core.lanes + index * sizeof lane, &lane,
                 sizeof lane) ||
        !wf_peek(peek, (uintptr_t)lane.device, &device, sizeof device) ||
        !wf_peek(peek, (uintptr_t)device.transport, &transport, sizeof transport))
        return false;
    char kind[16];
    wf_peek_text(peek, (uintptr_t)transport.name, kind, sizeof kind);
    wf_text_tame(device.name, sizeof device.name);
    snprintf(counted->id, sizeof counted->id, "%s%s%s", kind, device.name[0] ? "/" : "",
             device.name);
    add_tallies(counted, lane.past_sent, lane.past_received);
    return true;
}

/* NULL if it has none, or fails over between several. */
static wf_counted_t *device_of(const reading_t *reading, const wf_ep_t *ep)
{
    const wf_worker_t *worker = &reading->worker.core;
    size_t index = ((uintptr_t)ep->lane - (uintptr_t)worker->lanes) / sizeof(wf_lane_t);
    return index < worker->lane_count ? &reading->sample.counted[FIRST_DEVICE + index] : NULL;
}

static const char *state_of(reading_t *reading, const wf_ep_t *ep)
{
    uint8_t ready;
    if (ep->status != UCS_OK)
        return wf_ep_counts_as_failed(ep) ? "failed" : "closed";
    if (!ep->link || !wf_peek(&reading->peek, ADDRESS((uintptr_t)ep->link, wf_link_t, ready),
                              &ready, sizeof ready))
        return "unconnected";
    return ready ? "connected" : "connecting";
}

static wf_counted_t *add_ep(reading_t *reading, uint64_t address, const wf_ep_t *ep,
                            const wf_traffic_t *traffic)
{
    wf_counted_t *counted = add_counted(&reading->sample, WF_OF_EP);
    if (!counted)
        return NULL;
    const wf_counted_t *device = device_of(reading, ep);
    snprintf(counted->id, sizeof counted->id, "0x%" PRIx64, address);
    memcpy(counted->name, ep->peer_name, sizeof ep->peer_name);
    wf_text_tame(counted->name, sizeof ep->peer_name);
    memcpy(counted->device, device ? device->id : "", device ? sizeof device->id : 1);
    if (ep->failover)
        strcpy(counted->device, "failover");
    counted->uid = ep->peer_uid;
    counted->source = wf_message_source(address, ep);
    counted->state = state_of(reading, ep);
    add_traffic(counted, traffic);
    return counted;
}

static void read_ep(reading_t *reading, uint64_t address, const wf_proto_ep_t *copy,
                    wf_traffic_t *total)
{
    const wf_ep_t *ep = &copy->core;
    wf_traffic_t traffic;
    if (!copy->traffic ||
        !wf_peek(&reading->peek, (uintptr_t)copy->traffic, &traffic, sizeof traffic))
        traffic = (wf_traffic_t){0};
    wf_traffic_complete(&traffic, ep);

    wf_counted_t *device = device_of(reading, ep);
    wf_tally_t sent = {0}, received = {0};
    wf_traffic_add_carried(&traffic, &sent, &received);
    if (device)
        add_tallies(device, sent, received);

    wf_counted_t *counted = ep->role == WF_EP_MAIN ? add_ep(reading, address, ep, &traffic) : NULL;
    if (!counted)
        return;
    wf_traffic_add(total, &traffic);
    size_t pending = read_bound(reading, ADDRESS(address, wf_ep_t, unflushed), &ep->unflushed, 0);
    pending = read_bound(reading, ADDRESS(address, wf_ep_t, flushed), &ep->flushed, pending);
    counted->values[WF_QUEUE_PENDING] = pending;

    uint64_t *values = reading->sample.counted->values;
    values[WF_QUEUE_PENDING] += pending;
    values[WF_EPS_OPEN]++;
    values[WF_EPS_FAILED] += wf_ep_counts_as_failed(ep);
}

/* False if one went meanwhile, and so may have been counted twice or not at all. */
static bool read_eps(reading_t *reading, wf_traffic_t *total)
{
    uint64_t worker = reading->address, retired;
    wf_walk_t walk =
        WF_WALK(&reading->peek, ADDRESS(worker, wf_worker_t, eps), wf_proto_ep_t, core.node);
    for (wf_proto_ep_t ep; wf_walk_next(&walk, &ep);) {
        if (!ep.core.retired)
            read_ep(reading, walk.address, &ep, total);
    }
    return !walk.is_broken &&
           wf_peek(&reading->peek, ADDRESS(worker, wf_proto_worker_t, ledger.retired), &retired,
                   sizeof retired) &&
           retired == reading->worker.ledger.retired && retired % 2 == 0;
}

static void read_former_eps(reading_t *reading)
{
    wf_walk_t walk =
        WF_WALK(&reading->peek, ADDRESS(reading->address, wf_proto_worker_t, ledger.former_eps),
                wf_former_ep_t, node);
    for (wf_former_ep_t former; wf_walk_next(&walk, &former);)
        add_ep(reading, former.address, &former.ep, &former.traffic);
}

/* ---- workers ---- */

static bool read_outline(reading_t *reading)
{
    const wf_proto_worker_t *worker = &reading->worker;
    wf_worker_sample_t *sample = &reading->sample;
    if (!wf_peek(&reading->peek, reading->address, &reading->worker, sizeof *worker) ||
        worker->core.lane_count > MOST_LANES ||
        (worker->roster.is_hidden && reading->purpose == WF_SAMPLE_TO_WATCH))
        return false;
    wf_counted_t *own = add_counted(sample, WF_OF_WORKER);
    if (!own)
        return false;
    snprintf(own->id, sizeof own->id, "%u", worker->roster.number);
    memcpy(own->name, worker->core.name, sizeof worker->core.name);
    wf_text_tame(own->name, sizeof worker->core.name);
    own->uid = worker->core.owner.identity.uid;
    own->values[WF_TX_HELD] = worker->ledger.held;
    own->values[WF_RX_UNEXPECTED] = worker->ledger.unexpected;
    own->values[WF_EPS_FAILED] = worker->ledger.failed;
    own->values[WF_QUEUE_UNEXPECTED_BYTES] = worker->budget.buffered;
    sample->progressed = worker->core.ticked;
    sample->is_armed = worker->core.armed_by;

    for (wf_protocol_t protocol = 0; protocol < WF_PROTOCOLS; protocol++) {
        wf_counted_t *counted = add_counted(sample, WF_OF_PROTOCOL);
        if (!counted)
            return false;
        snprintf(counted->id, sizeof counted->id, "%s", wf_protocol_name(protocol));
    }
    for (unsigned lane = 0; lane < worker->core.lane_count; lane++) {
        if (!read_device(reading, lane))
            return false;
    }
    return true;
}

static bool read_worker(reading_t *reading)
{
    wf_worker_sample_t *sample = &reading->sample;
    wf_traffic_t total;
    for (int tries = 0; tries < WORKER_TRIES && !sample->is_exact; tries++) {
        free_worker(sample);
        if (!read_outline(reading))
            return false;
        total = reading->worker.ledger.past;
        sample->is_exact = read_eps(reading, &total);
    }
    add_traffic(sample->counted, &total);
    for (wf_protocol_t protocol = 0; protocol < WF_PROTOCOLS; protocol++)
        add_tallies(&sample->counted[FIRST_PROTOCOL + protocol], total.sent[protocol],
                    (wf_tally_t){0});
    read_matching(reading);
    if (reading->purpose == WF_SAMPLE_TO_REPORT)
        read_former_eps(reading);
    return true;
}

/* Returns the reads that are left. */
static size_t add_worker(wf_sample_t *sample, wf_peek_t peek, uint64_t address,
                         wf_sample_purpose_t purpose)
{
    reading_t reading = {.peek = peek, .purpose = purpose, .address = address};
    wf_worker_sample_t *all =
        read_worker(&reading) ? grow(sample->workers, sample->count, sizeof *all) : NULL;
    if (all) {
        sample->workers = all;
        all[sample->count++] = reading.sample;
    } else {
        free_worker(&reading.sample);
    }
    return reading.peek.reads_left;
}

void wf_sample_worker(wf_sample_t *sample, int memory, uint64_t worker, wf_sample_purpose_t purpose)
{
    add_worker(sample, (wf_peek_t){memory, MOST_READS}, worker, purpose);
}

void wf_sample_roster(wf_sample_t *sample, int memory, uint64_t roster, wf_sample_purpose_t purpose)
{
    wf_peek_t peek = {memory, MOST_READS};
    wf_walk_t walk =
        WF_WALK(&peek, ADDRESS(roster, wf_roster_t, workers), wf_proto_worker_t, roster.node);
    for (wf_proto_worker_t worker; wf_walk_next(&walk, &worker);)
        peek.reads_left = add_worker(sample, peek, walk.address, purpose);
}

void wf_sample_free(wf_sample_t *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        free_worker(&sample->workers[i]);
    free(sample->workers);
    *sample = (wf_sample_t){0};
}
