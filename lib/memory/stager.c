#include "memory/stager.h"

#include <stdlib.h>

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
    wf_imports_cleanup(&stager->imports);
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
    wf_imports_init(&stager->imports, stager->session);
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
    wf_list_for_each (stager, stagers, wf_stager_t, node)
        wf_imports_tick(&stager->imports, now);
}

bool wf_stagers_have_imports(const wf_list_t *stagers)
{
    wf_list_for_each (stager, stagers, wf_stager_t, node) {
        if (stager->imports.count)
            return true;
    }
    return false;
}
