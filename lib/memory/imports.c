#include "memory/imports.h"

#include "base/service.h"

#include <sched.h>
#include <stdlib.h>

/* A mapping keeps the memory allocated after its owner has freed it, so none stays for long. */
#define LIFE (5 * WF_SECOND)

/* A closer that takes longer than this is waiting for a kernel. */
#define PATIENCE (2 * WF_MILLISECOND)

enum {
    MOST = 128
};

void wf_imports_init(wf_imports_t *imports, wf_gpu_session_t *session)
{
    *imports = (wf_imports_t){.session = session};
    wf_list_init(&imports->usable);
    wf_list_init(&imports->retired);
    wf_list_init(&imports->closing);
}

/* ---- closing ---- */

static void retire(wf_imports_t *imports, wf_import_t *import)
{
    wf_list_remove(&import->node);
    wf_list_append(&imports->retired, &import->node);
}

static void *unmap_closing(void *argument)
{
    const wf_imports_t *imports = argument;
    wf_list_for_each (import, &imports->closing, wf_import_t, node) {
        if (import->local && wf_gpu->is_alive(imports->session))
            wf_gpu->unmap(imports->session, import->local);
    }
    return NULL;
}

static void free_closed(wf_imports_t *imports)
{
    for (; !wf_list_is_empty(&imports->closing); imports->count--)
        free(WF_CONTAINER(wf_list_pop(&imports->closing), wf_import_t, node));
}

/* True once nothing is left to close. */
static bool progress_closing(wf_imports_t *imports)
{
    if (!wf_list_is_empty(&imports->closing) && pthread_tryjoin_np(imports->closer, NULL))
        return false;
    free_closed(imports);
    if (wf_list_is_empty(&imports->retired))
        return true;
    wf_list_move_all(&imports->closing, &imports->retired);
    imports->closer_started = wf_now();
    if (wf_thread_start(&imports->closer, unmap_closing, imports))
        wf_list_move_all(&imports->retired, &imports->closing);
    return false;
}

static void await_closing(wf_imports_t *imports)
{
    for (wf_time_t asked = wf_now(); !progress_closing(imports) &&
                                     wf_now() < wf_min(asked, imports->closer_started) + PATIENCE;)
        sched_yield();
}

void wf_imports_tick(wf_imports_t *imports, wf_time_t now)
{
    wf_list_for_each (import, &imports->usable, wf_import_t, node) {
        if (now < import->used_at + LIFE)
            break;
        if (!import->users)
            retire(imports, import);
    }
    progress_closing(imports);
}

void wf_imports_cleanup(wf_imports_t *imports)
{
    if (!wf_list_is_empty(&imports->closing))
        pthread_join(imports->closer, NULL);
    free_closed(imports);
    wf_list_for_each (import, &imports->usable, wf_import_t, node)
        retire(imports, import);
    wf_list_move_all(&imports->closing, &imports->retired);
    unmap_closing(imports);
    free_closed(imports);
}

/* ---- opening ---- */

static bool overlap(const wf_shared_t *a, const wf_shared_t *b)
{
    return a->process == b->process && a->start < b->start + b->size &&
           b->start < a->start + a->size;
}

static bool any_overlaps(const wf_list_t *list, const wf_shared_t *shared)
{
    wf_list_for_each (import, list, wf_import_t, node) {
        if (overlap(&import->source, shared))
            return true;
    }
    return false;
}

/* What overlaps must have been freed by its owner, and the driver would map nothing over it. */
static bool has_room(const wf_imports_t *imports, const wf_shared_t *shared)
{
    return imports->count < MOST && !any_overlaps(&imports->usable, shared) &&
           !any_overlaps(&imports->retired, shared) && !any_overlaps(&imports->closing, shared);
}

static bool make_room(wf_imports_t *imports, const wf_shared_t *shared)
{
    bool needs_place = imports->count == MOST && wf_list_is_empty(&imports->closing);
    wf_list_for_each (import, &imports->usable, wf_import_t, node) {
        if (!import->users && (needs_place || overlap(&import->source, shared))) {
            retire(imports, import);
            needs_place = false;
        }
    }
    await_closing(imports);
    return has_room(imports, shared);
}

static wf_import_t *find(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_list_for_each (import, &imports->usable, wf_import_t, node) {
        const wf_shared_t *source = &import->source;
        if (source->process == shared->process && source->id == shared->id &&
            source->start == shared->start && source->size == shared->size)
            return import;
    }
    return NULL;
}

static wf_import_t *add(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_import_t *import =
        has_room(imports, shared) || make_room(imports, shared) ? malloc(sizeof *import) : NULL;
    if (!import)
        return NULL;
    *import = (wf_import_t){.source = *shared,
                            .local = wf_gpu->map(imports->session, shared->handle),
                            .used_at = wf_now_coarse()};
    wf_list_append(&imports->usable, &import->node);
    imports->count++;
    return import;
}

wf_import_t *wf_imports_use(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_import_t *import = find(imports, shared) ?: add(imports, shared);
    if (!import || !import->local)
        return NULL;
    wf_list_remove(&import->node);
    wf_list_append(&imports->usable, &import->node);
    import->used_at = wf_now_coarse();
    import->users++;
    return import;
}
