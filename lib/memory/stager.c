#include "memory/stager.h"

#include <stdlib.h>

/* A mapping keeps the memory allocated after its owner has freed it, so none stays for long. */
#define IMPORT_LIFE (5 * WF_SECOND)

enum {
    MAX_IMPORTS = 128
};

static void drop_import(wf_stager_t *stager, wf_import_t *import)
{
    if (import->local && wf_stager_lives(stager))
        wf_gpu->unmap(stager->session, import->local);
    wf_list_remove(&import->node);
    stager->import_count--;
    free(import);
}

bool wf_stager_lives(wf_stager_t *stager)
{
    stager->is_dead = stager->is_dead || !wf_gpu->is_alive(stager->session);
    return !stager->is_dead;
}

static void drop_events(const wf_stager_t *stager, const wf_slot_t *slots, size_t count)
{
    for (const wf_slot_t *slot = slots; slot < slots + count; slot++) {
        if (slot->event)
            wf_gpu->drop_event(stager->session, slot->event);
    }
}

static void destroy(wf_stager_t *stager)
{
    if (wf_stager_lives(stager)) {
        drop_events(stager, stager->in, WF_SLOTS_IN);
        drop_events(stager, stager->out, WF_SLOTS_OUT);
        drop_events(stager, &stager->spare, 1);
    }
    wf_list_for_each (import, &stager->imports, wf_import_t, node)
        drop_import(stager, import);
    wf_gpu->close(stager->session);
    wf_list_remove(&stager->node);
    free(stager);
}

static ucs_status_t create(const wf_location_t *location, wf_stager_t **result)
{
    wf_stager_t *stager = calloc(1, sizeof *stager);
    if (!stager)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status =
        wf_gpu->open(location, (size_t)(WF_SLOTS_IN + WF_SLOTS_OUT + 1) * WF_SLOT_SIZE,
                     &stager->spare.bytes, &stager->session);
    if (status != UCS_OK) {
        free(stager);
        return status;
    }
    char *bytes = stager->spare.bytes;
    for (size_t i = 0; i < WF_SLOTS_IN; i++)
        stager->in[i].bytes = bytes += WF_SLOT_SIZE;
    for (size_t i = 0; i < WF_SLOTS_OUT; i++)
        stager->out[i].bytes = bytes += WF_SLOT_SIZE;
    stager->gpu = location->gpu;
    stager->context = location->context;
    wf_list_init(&stager->imports);
    *result = stager;
    return UCS_OK;
}

ucs_status_t wf_stager_for(wf_list_t *stagers, const wf_location_t *location, wf_stager_t **result)
{
    wf_list_for_each (stager, stagers, wf_stager_t, node) {
        if (stager->gpu != location->gpu || stager->context != location->context)
            continue;
        if (wf_stager_lives(stager)) {
            *result = stager;
            return UCS_OK;
        }
        if (!stager->users)
            destroy(stager);
    }
    ucs_status_t status = create(location, result);
    if (status == UCS_OK)
        wf_list_append(stagers, &(*result)->node);
    return status;
}

void wf_stagers_cleanup(wf_list_t *stagers)
{
    wf_list_for_each (stager, stagers, wf_stager_t, node)
        destroy(stager);
}

void wf_stagers_tick(wf_list_t *stagers, wf_time_t now)
{
    wf_list_for_each (stager, stagers, wf_stager_t, node) {
        wf_list_for_each (import, &stager->imports, wf_import_t, node) {
            if (now < import->used_at + IMPORT_LIFE)
                break;
            if (!import->users)
                drop_import(stager, import);
        }
    }
}

bool wf_stagers_have_imports(const wf_list_t *stagers)
{
    wf_list_for_each (stager, stagers, wf_stager_t, node) {
        if (stager->import_count)
            return true;
    }
    return false;
}

static bool overlap(const wf_shared_t *a, const wf_shared_t *b)
{
    return a->process == b->process && a->start < b->start + b->size &&
           b->start < a->start + a->size;
}

static wf_import_t *find_import(wf_stager_t *stager, const wf_shared_t *shared)
{
    wf_list_for_each (import, &stager->imports, wf_import_t, node) {
        const wf_shared_t *source = &import->source;
        if (source->process == shared->process && source->id == shared->id &&
            source->start == shared->start && source->size == shared->size)
            return import;
    }
    return NULL;
}

static wf_import_t *add_import(wf_stager_t *stager, const wf_shared_t *shared)
{
    /* What overlaps must have been freed by its owner, and the driver would map nothing over it. */
    wf_list_for_each (import, &stager->imports, wf_import_t, node) {
        if (!import->users &&
            (stager->import_count >= MAX_IMPORTS || overlap(&import->source, shared)))
            drop_import(stager, import);
    }
    wf_import_t *import = stager->import_count < MAX_IMPORTS ? malloc(sizeof *import) : NULL;
    if (!import)
        return NULL;
    *import = (wf_import_t){.source = *shared,
                            .local = wf_gpu->map(stager->session, shared->handle),
                            .used_at = wf_now_coarse()};
    wf_list_append(&stager->imports, &import->node);
    stager->import_count++;
    return import;
}

wf_import_t *wf_stager_import(wf_stager_t *stager, const wf_shared_t *shared)
{
    wf_import_t *import = find_import(stager, shared) ?: add_import(stager, shared);
    if (!import || !import->local)
        return NULL;
    wf_list_remove(&import->node);
    wf_list_append(&stager->imports, &import->node);
    import->used_at = wf_now_coarse();
    import->users++;
    return import;
}
