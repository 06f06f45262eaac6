/* The small services of the process that UCX's tools take from libucs. */
#include "api/ucs_internal.h"
#include "base/clock.h"
#include "base/log.h"

#include <stdlib.h>
#include <ucs/sys/stubs.h>
#include <unistd.h>

void *ucs_malloc(size_t size, const char *name)
{
    (void)name;
    return malloc(size);
}

void ucs_free(void *pointer)
{
    free(pointer);
}

uint64_t ucs_generate_uuid(uint64_t seed)
{
    return wf_random() ^ seed;
}

size_t ucs_get_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

long ucs_sys_get_num_cpus(void)
{
    return sysconf(_SC_NPROCESSORS_CONF);
}

int ucs_sys_getaffinity(cpu_set_t *cpus)
{
    return sched_getaffinity(getpid(), sizeof *cpus, cpus);
}

int ucs_sys_setaffinity(cpu_set_t *cpus)
{
    return sched_setaffinity(getpid(), sizeof *cpus, cpus);
}

/* Modules are optional to their callers, and UCX's are built against its internals. */
void ucs_load_modules(const char *framework, const char *modules, void *once, unsigned flags)
{
    (void)once;
    (void)flags;
    wf_debug("Weft has no modules, so %s runs without '%s'", framework, modules);
}

/* There is no tree of statistics, as in a release build of UCX. */
ucs_stats_node_t *ucs_stats_get_root(void)
{
    return NULL;
}

void ucs_empty_function(void)
{
}

ucs_status_t ucs_empty_function_return_success(void)
{
    return UCS_OK;
}

int ucs_empty_function_do_assert(void)
{
    wf_fatal("a callback ran that the program declared could not");
}
