/* A sorted set of strings, with which UCX's ucx_perftest lists the transports and devices. */
#include "api/ucs_internal.h"

#include <stdlib.h>
#include <string.h>

void ucs_string_set_init(ucs_string_set_t *set)
{
    *set = (ucs_string_set_t){0};
}

void ucs_string_set_cleanup(ucs_string_set_t *set)
{
    while (set->count)
        free(set->strings[--set->count]);
    free((void *)set->strings);
    set->strings = NULL;
}

ucs_status_t ucs_string_set_add(ucs_string_set_t *set, const char *string)
{
    size_t at = 0;
    while (at < set->count && strcmp(set->strings[at], string) < 0)
        at++;
    if (at < set->count && !strcmp(set->strings[at], string))
        return UCS_OK;

    char **strings = (char **)reallocarray((void *)set->strings, set->count + 1, sizeof *strings);
    if (!strings)
        return UCS_ERR_NO_MEMORY;
    set->strings = strings;
    char *copy = strdup(string);
    if (!copy)
        return UCS_ERR_NO_MEMORY;
    memmove((void *)(strings + at + 1), (void *)(strings + at),
            (set->count++ - at) * sizeof *strings);
    strings[at] = copy;
    return UCS_OK;
}

ucs_status_t ucs_string_set_print_sorted(const ucs_string_set_t *set, ucs_string_buffer_t *text,
                                         const char *separator)
{
    for (size_t i = 0; i < set->count; i++)
        ucs_string_buffer_appendf(text, "%s%s", i ? separator : "", set->strings[i]);
    return UCS_OK;
}
