#include "memory/imports.h"

#include <stdlib.h>

/* A mapping keeps the memory allocated after its owner has freed it, so none stays for long. */
#define LIFE (5 * WF_SECOND)

enum {
    MOST = 128
};

void wf_imports_init(wf_imports_t *imports, wf_gpu_session_t *session)
{
    *imports = (wf_imports_t){.session = session};
    wf_list_init(&imports->list);
}

static bool is_mapped(const wf_imports_t *imports, const wf_import_t *import)
{
    return import->local && wf_gpu->is_alive(imports->session);
}

static void drop(wf_imports_t *imports, wf_import_t *import)
{
    if (is_mapped(imports, import))
        wf_gpu->unmap(imports->session, import->local);
    wf_list_remove(&import->node);
    imports->count--;
    free(import);
}

/*
 * Unmapping waits for the program's kernels, and one of those may wait for a message. A thread for
 * it would not help, as the driver holds up the other threads' copies meanwhile.
 */
static bool try_to_drop(wf_imports_t *imports, wf_import_t *import)
{
    if (import->users || (is_mapped(imports, import) && !wf_gpu->is_idle(imports->session)))
        return false;
    drop(imports, import);
    return true;
}

void wf_imports_tick(wf_imports_t *imports, wf_time_t now)
{
    wf_list_for_each (import, &imports->list, wf_import_t, node) {
        if (now < import->used_at + LIFE || (!import->users && !try_to_drop(imports, import)))
            return;
    }
}

void wf_imports_cleanup(wf_imports_t *imports)
{
    wf_list_for_each (import, &imports->list, wf_import_t, node)
        drop(imports, import);
}

static bool overlap(const wf_shared_t *a, const wf_shared_t *b)
{
    return a->process == b->process && a->start < b->start + b->size &&
           b->start < a->start + a->size;
}

/* What overlaps must have been freed by its owner, and a driver may map nothing over it. */
static bool make_room(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_list_for_each (import, &imports->list, wf_import_t, node) {
        bool must_go =
            overlap(&import->source, shared) || (imports->count == MOST && !import->users);
        if (must_go && !try_to_drop(imports, import))
            return false;
    }
    return imports->count < MOST;
}

static wf_import_t *find(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_list_for_each (import, &imports->list, wf_import_t, node) {
        const wf_shared_t *source = &import->source;
        if (source->process == shared->process && source->id == shared->id &&
            source->start == shared->start && source->size == shared->size)
            return import;
    }
    return NULL;
}

static wf_import_t *add(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_import_t *import = make_room(imports, shared) ? malloc(sizeof *import) : NULL;
    if (!import)
        return NULL;
    *import = (wf_import_t){.source = *shared,
                            .local = wf_gpu->map(imports->session, shared->handle),
                            .used_at = wf_now_coarse()};
    wf_list_append(&imports->list, &import->node);
    imports->count++;
    return import;
}

wf_import_t *wf_imports_use(wf_imports_t *imports, const wf_shared_t *shared)
{
    wf_import_t *import = find(imports, shared) ?: add(imports, shared);
    if (!import || !import->local)
        return NULL;
    wf_list_remove(&import->node);
    wf_list_append(&imports->list, &import->node);
    import->used_at = wf_now_coarse();
    import->users++;
    return import;
}
