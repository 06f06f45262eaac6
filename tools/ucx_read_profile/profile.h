/* ucx_read_profile: a profile in memory, and the ways to show it. */
#ifndef WF_TOOLS_UCX_READ_PROFILE_PROFILE_H
#define WF_TOOLS_UCX_READ_PROFILE_PROFILE_H

#include "base/compiler.h"

#include <stdio.h>
#include <ucs/profile/profile_defs.h>

/* What ties a record to others. */
struct wf_event {
    const ucs_profile_record_t *record;
    const ucs_profile_location_t *location;
    const struct wf_event *other_end; /* of its scope, or NULL if the log lacks that */
    size_t depth;                     /* of the scopes around it */
    size_t request;                   /* counted from 1 in its thread; 0 for none */
};

struct wf_thread {
    const ucs_profile_thread_header_t *header;
    const ucs_profile_thread_location_t *totals;
    size_t total_count;      /* fewer than the locations if the file ends there */
    struct wf_event *events; /* their times never fall */
    size_t event_count;
    bool is_hidden;
};

/* Its texts are printable UTF-8. It points into the bytes that it was read from. */
struct wf_profile {
    ucs_profile_header_t header;
    char *variables;
    long rank; /* or -1 */
    ucs_profile_location_t *locations;
    size_t location_count;
    struct wf_thread *threads;
    size_t thread_count;
    char damage[512]; /* what could not be read, or "" */
};

/* read.c: false if nothing can be read, and `damage` says why. Free it in either case. */
bool wf_profile_read(struct wf_profile *profile, const void *bytes, size_t size);
void wf_profile_free(struct wf_profile *profile);

/* events.c: fills in how a thread's events belong together. */
void wf_thread_tie_events(struct wf_thread *thread);

/* text.c */
struct wf_time_unit {
    const char *name;
    double in_second;
};

void wf_profile_print(const struct wf_profile *profile, const struct wf_time_unit *unit,
                      FILE *stream);

/* trace.c: Chrome's trace format, with all the profiles on one timeline. */
void wf_profiles_print_trace(const struct wf_profile *profiles, size_t count, FILE *stream);

static inline bool wf_profile_has(const struct wf_profile *profile, unsigned mode)
{
    return profile->header.mode & UCS_BIT(mode);
}

static inline double wf_profile_seconds(const struct wf_profile *profile, double ticks)
{
    return ticks / (double)profile->header.one_second;
}

#endif
