/*
 * Functions that exist only so that a program which imports them can load. They read no arguments,
 * so they are defined without any. docs/compatibility.md is tested against their tables.
 */
#ifndef WF_API_UNAVAILABLE_H
#define WF_API_UNAVAILABLE_H

#include "base/log.h"

#include <ucs/type/status.h>

#define WF_UNAVAILABLE_TEXT \
    "%s is not implemented in Weft. Switch off the part of the program that calls it, or use UCX"

/* By this `weft doctor` tells them from the functions that work. */
#define WF_UNAVAILABLE_SECTION "weft_unavailable"

/* For a function that returns a status. */
#define WF_REFUSES(name)                                                      \
    ucs_status_t name(void) __attribute__((section(WF_UNAVAILABLE_SECTION))); \
    ucs_status_t name(void)                                                   \
    {                                                                         \
        wf_error(WF_UNAVAILABLE_TEXT, #name);                                 \
        return UCS_ERR_UNSUPPORTED;                                           \
    }

/* For one that has no way to tell its caller. */
#define WF_ABORTS(name)                                               \
    void name(void) __attribute__((section(WF_UNAVAILABLE_SECTION))); \
    void name(void)                                                   \
    {                                                                 \
        wf_fatal(WF_UNAVAILABLE_TEXT, #name);                         \
    }

#endif
