/* What UCX's own tools import from libucs, though no header that UCX installs declares it. */
#ifndef WF_API_UCS_INTERNAL_H
#define WF_API_UCS_INTERNAL_H

#include "api/ucs_string_buffer.h"
#include "base/compiler.h"

#include <sched.h>
#include <ucs/async/async_fwd.h>
#include <ucs/datastruct/callbackq.h>
#include <ucs/stats/stats_fwd.h>

void ucs_fatal_error_format(const char *file, unsigned line, const char *function,
                            const char *format, ...) WF_PRINTF(4, 5) __attribute__((noreturn));

void *ucs_malloc(size_t size, const char *name);
void ucs_free(void *pointer);

uint64_t ucs_generate_uuid(uint64_t seed);
size_t ucs_get_page_size(void);
long ucs_sys_get_num_cpus(void);
int ucs_sys_getaffinity(cpu_set_t *cpus);
int ucs_sys_setaffinity(cpu_set_t *cpus);

void ucs_load_modules(const char *framework, const char *modules, void *once, unsigned flags);

/* For a context in the caller's memory. */
ucs_status_t ucs_async_context_init(ucs_async_context_t *async, ucs_async_mode_t mode);
void ucs_async_context_cleanup(ucs_async_context_t *async);

/* It fits in UCX's, whose count is at the same place. */
typedef struct {
    uint32_t unused, count;
    char **strings;
} ucs_string_set_t;

void ucs_string_set_init(ucs_string_set_t *set);
void ucs_string_set_cleanup(ucs_string_set_t *set);
ucs_status_t ucs_string_set_add(ucs_string_set_t *set, const char *string);
ucs_status_t ucs_string_set_print_sorted(const ucs_string_set_t *set, ucs_string_buffer_t *text,
                                         const char *separator);

/* Ours, for libuct: ucs_callbackq_add_oneshot(), with an id to remove it by. */
int wf_callbackq_add_once(ucs_callbackq_t *cbq, ucs_callbackq_key_t key, ucs_callback_t cb,
                          void *arg);

/* The rate of the clock that the tools read with inlined code. */
double ucs_get_cpu_clocks_per_sec(void);

#if defined(__x86_64__)
/* That code reads the time stamp counter on UCS_YES, and gettimeofday()'s microseconds on UCS_NO.
 * On UCS_TRY it first calls ucs_x86_init_tsc_freq() to decide. */
extern ucs_ternary_auto_value_t ucs_arch_x86_enable_rdtsc;
void ucs_x86_init_tsc_freq(void);
#endif

#endif
