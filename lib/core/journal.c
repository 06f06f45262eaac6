#include "core/journal.h"

#include <stdlib.h>

enum {
    PAYLOAD = 8192,
    WINDOW = 1 << 20, /* bytes kept */
    END = UINT32_MAX, /* as the op of a message with no number */
};

typedef struct {
    uint64_t acknowledged;
    uint64_t word;
    uint32_t op;
    uint32_t addressee; /* the id of the journal that the sender has met, or 0 */
} header_t;

typedef struct wf_record_kept {
    wf_list_t node;
    uint64_t number;
    size_t length;
    header_t header;
    char payload[];
} record_t;

const wf_caps_t wf_journal_caps = {.max_short = PAYLOAD, .max_copy = PAYLOAD};

static wf_journal_t *journal_of(wf_link_t *link)
{
    return WF_CONTAINER(link, wf_journal_t, link);
}

static bool carry(wf_journal_t *journal, uint64_t number, header_t *header, size_t length)
{
    header->acknowledged = journal->received;
    header->addressee = journal->peer_id;
    wf_link_t *link = journal->carrier->link;
    if (link->ops->send(link, WF_OP_JOURNAL, number, header, sizeof *header + length) < UCS_OK)
        return false;
    wf_tally_count(&journal->carrier->sent_short, sizeof *header + length);
    journal->acknowledged = journal->received;
    return true;
}

bool wf_journal_pump(wf_journal_t *journal)
{
    if (!journal->carrier || !wf_ep_is_ready(journal->carrier))
        return false;
    for (wf_list_t *at; (at = journal->last_sent->next) != &journal->records;
         journal->last_sent = at) {
        record_t *record = WF_CONTAINER(at, record_t, node);
        if (!carry(journal, record->number, &record->header, record->length))
            return true;
    }
    return journal->acknowledged != journal->received && !carry(journal, 0, &(header_t){0}, 0);
}

void wf_journal_switch(wf_journal_t *journal, wf_ep_t *carrier)
{
    journal->carrier = carrier;
    journal->last_sent = &journal->records;
    journal->acknowledged = 0;
    if (carrier) {
        journal->device.transport = carrier->lane->device->transport;
        memcpy(journal->device.name, carrier->lane->device->name, sizeof journal->device.name);
    }
}

static record_t *allocate(wf_journal_t *journal, size_t length)
{
    free(journal->reserved);
    journal->reserved = malloc(sizeof(record_t) + length);
    if (!journal->reserved)
        wf_ep_fail(journal->link.user, UCS_ERR_NO_MEMORY, "out of memory");
    return journal->reserved;
}

static void *journal_reserve(wf_link_t *link, uint32_t op, size_t *length)
{
    (void)op;
    wf_journal_t *journal = journal_of(link);
    *length = wf_min(*length, PAYLOAD);
    record_t *record = link->ready && journal->kept < WINDOW ? allocate(journal, *length) : NULL;
    return record ? record->payload : NULL;
}

static ucs_status_t journal_commit(wf_link_t *link, uint32_t op, uint64_t word, size_t length)
{
    wf_journal_t *journal = journal_of(link);
    record_t *record = journal->reserved;
    journal->reserved = NULL;
    record->number = ++link->posted;
    record->length = length;
    record->header = (header_t){.word = word, .op = op & ~(uint32_t)(WF_OP_MORE | WF_OP_NOW)};
    wf_list_append(&journal->records, &record->node);
    journal->kept += sizeof *record + length;
    if (wf_journal_pump(journal))
        wf_ep_schedule(link->user);
    return UCS_INPROGRESS;
}

static ucs_status_t journal_send(wf_link_t *link, uint32_t op, uint64_t word, const void *data,
                                 size_t length)
{
    void *to = journal_reserve(link, op, &length);
    if (!to)
        return UCS_ERR_NO_RESOURCE;
    wf_copy(to, data, length);
    return journal_commit(link, op, word, length);
}

bool wf_journal_begin(wf_journal_t *journal, const void *data, size_t length)
{
    if (!allocate(journal, length))
        return false;
    wf_copy(journal->reserved->payload, data, length);
    journal_commit(&journal->link, 0, journal->id, length);
    return true;
}

static void release_up_to(wf_journal_t *journal, uint64_t number)
{
    wf_list_for_each (record, &journal->records, record_t, node) {
        if (record->number > number)
            break;
        if (journal->last_sent == &record->node)
            journal->last_sent = &journal->records;
        journal->kept -= sizeof *record + record->length;
        journal->link.done = record->number;
        wf_list_remove(&record->node);
        free(record);
    }
}

static void journal_close(wf_link_t *link)
{
    wf_journal_t *journal = journal_of(link);
    if (journal->carrier && wf_ep_is_ready(journal->carrier))
        carry(journal, 0, &(header_t){.op = END}, 0);
    release_up_to(journal, UINT64_MAX);
    free(journal->reserved);
    journal->reserved = NULL;
    journal->carrier = NULL;
}

wf_journal_news_t wf_journal_take(wf_journal_t *journal, uint64_t number, const void **data,
                                  size_t *length)
{
    header_t header;
    if (*length < sizeof header)
        return WF_JOURNAL_MALFORMED;
    memcpy(&header, *data, sizeof header);
    *data = (const char *)*data + sizeof header;
    *length -= sizeof header;
    /* A pair can get a second journal at one end while the other end still has its first. */
    if (header.addressee && header.addressee != journal->id)
        return WF_JOURNAL_NOTHING;
    if (number == 1 && journal->received && header.word != journal->peer_id)
        return WF_JOURNAL_ENDED;
    if (header.acknowledged > journal->link.posted || number > journal->received + 1)
        return WF_JOURNAL_MALFORMED;

    release_up_to(journal, header.acknowledged);
    wf_ep_schedule(journal->link.user);
    if (!number)
        return header.op == END ? WF_JOURNAL_ENDED : WF_JOURNAL_NOTHING;
    if (number <= journal->received) {
        journal->acknowledged = 0; /* the peer has missed that */
        return WF_JOURNAL_NOTHING;
    }
    if (journal->received++ == 0) {
        journal->peer_id = (uint32_t)header.word;
        return WF_JOURNAL_BEGUN;
    }
    wf_link_deliver(&journal->link, header.op, header.word, *data, *length);
    return WF_JOURNAL_NOTHING;
}

void wf_journal_init(wf_journal_t *journal, wf_ep_t *ep, const wf_device_t *device)
{
    static const wf_link_ops_t ops = {.send = journal_send,
                                      .reserve = journal_reserve,
                                      .commit = journal_commit,
                                      .close = journal_close};
    journal->id = (uint32_t)wf_random() | 1;
    journal->device = *device;
    journal->device.caps = wf_journal_caps;
    wf_iface_init(&journal->iface, &journal->device, &ep->worker->owner, NULL);
    journal->lane = (wf_lane_t){.device = &journal->device, .iface = &journal->iface};
    journal->link = (wf_link_t){.ops = &ops, .iface = &journal->iface, .user = ep};
    wf_list_init(&journal->records);
    journal->last_sent = &journal->records;
}
