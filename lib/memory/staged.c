#include "memory/staged.h"

#include "base/log.h"

#include <stdlib.h>

enum {
    READ_AHEAD = 3, /* slots of one payload */
    STALLED = 4096, /* a slot that was passed over for this many pieces is another payload's */
};

ucs_status_t wf_staged_open(wf_data_t *data, wf_stager_t *stager, const wf_location_t *location,
                            bool for_sending)
{
    wf_staged_t *staged = malloc(sizeof *staged);
    if (!staged)
        return UCS_ERR_NO_MEMORY;
    bool is_iov = data->kind == WF_DATA_IOV;
    *staged = (wf_staged_t){.stager = stager,
                            .location = *location,
                            .whole = data,
                            .users = 1,
                            .for_sending = for_sending,
                            .base = is_iov ? NULL : data->buffer,
                            .entry = is_iov ? data->buffer : NULL};
    stager->users++;
    data->kind = is_iov ? WF_DATA_GPU_IOV : WF_DATA_GPU;
    data->staged = staged;
    return UCS_OK;
}

/* ---- slots ---- */

static size_t origin_of(const wf_data_t *data)
{
    return data->kind == WF_DATA_GPU ? (size_t)((char *)data->buffer - data->staged->base) : 0;
}

static void note(wf_staged_t *staged, ucs_status_t status)
{
    if (staged->status == UCS_OK && status < UCS_OK)
        staged->status = status;
}

static bool has_context(wf_staged_t *staged)
{
    if (wf_stager_lives(staged->stager))
        return true;
    if (staged->status == UCS_OK)
        wf_error("a GPU's context was destroyed, or its device reset, while a request used it");
    note(staged, UCS_ERR_IO_ERROR);
    return false;
}

static bool may_copy(wf_staged_t *staged)
{
    if (staged->holder && *staged->holder != staged->held_as)
        note(staged, UCS_ERR_INVALID_PARAM);
    return staged->status == UCS_OK && has_context(staged);
}

/* The user's memory at `position` in the payload, lowering `*length` to what is contiguous. */
static char *memory_at(wf_staged_t *staged, size_t position, size_t *length)
{
    if (staged->base)
        return staged->base + position;
    while (position < staged->entry_start)
        staged->entry_start -= (--staged->entry)->length;
    while (position - staged->entry_start >= staged->entry->length)
        staged->entry_start += staged->entry++->length;
    size_t within = position - staged->entry_start;
    *length = wf_min(*length, staged->entry->length - within);
    return (char *)staged->entry->buffer + within;
}

static bool has_landed(wf_slot_t *slot, bool wait)
{
    if (slot->in_flight && has_context(slot->owner)) {
        ucs_status_t status = wf_gpu->test(slot->owner->stager->session, slot->event, wait);
        if (status == UCS_INPROGRESS)
            return false;
        note(slot->owner, status);
    }
    slot->in_flight = false;
    return true;
}

static void launch(wf_slot_t *slot)
{
    wf_staged_t *staged = slot->owner;
    wf_gpu_session_t *session = staged->stager->session;
    wf_gpu_stream_t stream = staged->for_sending ? WF_STREAM_OUT : WF_STREAM_IN;
    size_t done = 0;
    for (size_t part; done < slot->length && may_copy(staged); done += part) {
        part = slot->length - done;
        char *user = memory_at(staged, slot->start + done, &part), *pinned = slot->bytes + done;
        note(staged, staged->for_sending ? wf_gpu->copy(session, stream, pinned, user, part)
                                         : wf_gpu->copy(session, stream, user, pinned, part));
    }
    if (!done)
        return;
    ucs_status_t status = wf_gpu->mark(session, stream, &slot->event);
    note(staged, status);
    slot->in_flight = status == UCS_OK;
    if (staged->holder)
        has_landed(slot, true);
}

static void vacate(wf_slot_t *slot)
{
    if (!slot->owner)
        return;
    if (!slot->owner->for_sending && slot->length < WF_SLOT_SIZE)
        launch(slot);
    has_landed(slot, true);
    slot->owner = NULL;
}

static void occupy(wf_slot_t *slot, wf_staged_t *staged, size_t start, size_t length)
{
    vacate(slot);
    slot->owner = staged;
    slot->start = start;
    slot->length = length;
    slot->used_at = staged->stager->clock;
}

/* A free slot, or else the one that has been unused for longest. */
static wf_slot_t *least_needed(wf_slot_t *slots, size_t count)
{
    wf_slot_t *best = slots;
    for (wf_slot_t *slot = slots; slot < slots + count && best->owner; slot++) {
        if (!slot->owner || slot->used_at < best->used_at)
            best = slot;
    }
    return best;
}

/* ---- sending ---- */

static wf_slot_t *slot_holding(wf_staged_t *staged, size_t position)
{
    for (wf_slot_t *slot = staged->stager->out; slot < staged->stager->out + WF_SLOTS_OUT; slot++) {
        if (slot->owner == staged && position - slot->start < slot->length)
            return slot;
    }
    return NULL;
}

/* Returns the slot of the next bytes, or NULL if other payloads have them all. */
static wf_slot_t *read_ahead(const wf_data_t *data)
{
    wf_staged_t *staged = data->staged;
    wf_stager_t *stager = staged->stager;
    size_t position = origin_of(data) + data->offset, end = origin_of(data) + data->length;
    wf_slot_t *first = NULL;
    for (int depth = 0; depth < READ_AHEAD && position < end && may_copy(staged); depth++) {
        wf_slot_t *slot = slot_holding(staged, position);
        if (!slot) {
            slot = least_needed(stager->out, WF_SLOTS_OUT);
            if (slot->owner && stager->clock - slot->used_at < STALLED)
                break;
            occupy(slot, staged, position, wf_min(end - position, WF_SLOT_SIZE));
            launch(slot);
        }
        slot->used_at = stager->clock;
        position = slot->start + slot->length;
        first = first ? first : slot;
    }
    return first;
}

bool wf_staged_is_at_hand(wf_data_t *data)
{
    wf_slot_t *slot = read_ahead(data);
    return !slot || has_landed(slot, false);
}

size_t wf_staged_pack(wf_data_t *data, void *to, size_t length)
{
    wf_staged_t *staged = data->staged;
    size_t position = origin_of(data) + data->offset;
    staged->stager->clock++;
    wf_slot_t *slot = read_ahead(data);
    if (!slot) {
        occupy(slot = &staged->stager->spare, staged, position, wf_min(length, WF_SLOT_SIZE));
        launch(slot);
    }
    has_landed(slot, true);
    size_t within = position - slot->start;
    length = staged->status == UCS_OK ? wf_min(length, slot->length - within) : 0;
    wf_copy_watched(to, slot->bytes + within, length);
    data->offset += length;
    if (within + length == slot->length || !length)
        vacate(slot);
    return length;
}

/* ---- receiving ---- */

/* The slot that the next bytes are added to. A full one has been launched. */
static wf_slot_t *open_slot(const wf_data_t *data)
{
    wf_staged_t *staged = data->staged;
    wf_slot_t *slots = staged->stager->in, *slot = slots;
    size_t position = origin_of(data) + data->offset;
    while (slot < slots + WF_SLOTS_IN && (slot->owner != staged || slot->length == WF_SLOT_SIZE ||
                                          slot->start + slot->length != position))
        slot++;
    if (slot == slots + WF_SLOTS_IN)
        occupy(slot = least_needed(slots, WF_SLOTS_IN), staged, position, 0);
    slot->used_at = ++staged->stager->clock;
    return slot;
}

void *wf_staged_span(wf_data_t *data, size_t *length)
{
    if (data->staged->for_sending || !may_copy(data->staged))
        return NULL;
    wf_slot_t *slot = open_slot(data);
    *length = wf_min(*length, WF_SLOT_SIZE - slot->length);
    return slot->bytes + slot->length;
}

ucs_status_t wf_staged_unpack(wf_data_t *data, const void *from, size_t length)
{
    size_t end = data->offset + length;
    for (const char *next = from; data->offset < end && may_copy(data->staged);) {
        wf_slot_t *slot = open_slot(data);
        size_t part = wf_min(end - data->offset, WF_SLOT_SIZE - slot->length);
        if (next != slot->bytes + slot->length)
            wf_copy(slot->bytes + slot->length, next, part);
        next += part;
        data->offset += part;
        if ((slot->length += part) == WF_SLOT_SIZE)
            launch(slot);
    }
    data->offset = end;
    return data->staged->status;
}

/* ---- direct copies ---- */

bool wf_staged_mark_copy(wf_data_t *data)
{
    wf_staged_t *staged = data->staged;
    if (!staged->awaits_mark)
        return false;
    staged->awaits_mark = false;
    if (has_context(staged))
        note(staged, wf_gpu->mark(staged->stager->session, WF_STREAM_DIRECT, &staged->event));
    return true;
}

ucs_status_t wf_staged_test_copy(wf_data_t *data, bool wait)
{
    wf_staged_mark_copy(data);
    wf_staged_t *staged = data->staged;
    wf_stager_t *stager = staged->stager;
    if (staged->event && has_context(staged)) {
        ucs_status_t status = wf_gpu->test(stager->session, staged->event, wait);
        if (status == UCS_INPROGRESS)
            return status;
        note(staged, status);
        wf_gpu->drop_event(stager->session, staged->event);
    }
    if (staged->import)
        staged->import->users--;
    staged->event = staged->import = NULL;
    return staged->status;
}

ucs_status_t wf_staged_copy_from(wf_data_t *data, const void *from, wf_import_t *import)
{
    wf_staged_t *staged = data->staged;
    wf_gpu_session_t *session = staged->stager->session;
    staged->import = import;
    if (may_copy(staged))
        note(staged, wf_gpu->copy(session, WF_STREAM_DIRECT, data->buffer, from, data->length));
    staged->awaits_mark = staged->status == UCS_OK;
    return staged->status;
}

/* ---- the end ---- */

static void vacate_all(wf_staged_t *staged, wf_slot_t *slots, size_t count)
{
    for (wf_slot_t *slot = slots; slot < slots + count; slot++) {
        if (slot->owner == staged)
            vacate(slot);
    }
}

ucs_status_t wf_staged_close(wf_data_t *data)
{
    wf_staged_t *staged = data->staged;
    wf_stager_t *stager = staged->stager;
    vacate_all(staged, stager->in, WF_SLOTS_IN);
    vacate_all(staged, stager->out, WF_SLOTS_OUT);
    vacate_all(staged, &stager->spare, 1);
    if (data == staged->whole)
        wf_staged_test_copy(data, true);

    ucs_status_t status = staged->status;
    if (data == staged->whole)
        note(staged, UCS_ERR_CANCELED); /* parts that outlive it must leave the memory alone */
    if (!--staged->users) {
        stager->users--;
        free(staged);
    }
    return status;
}
