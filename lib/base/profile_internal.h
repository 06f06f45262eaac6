/* What recording a profile and saving it share. */
#ifndef WF_BASE_PROFILE_INTERNAL_H
#define WF_BASE_PROFILE_INTERNAL_H

#include "base/clock.h"
#include "base/list.h"
#include "base/profile.h"

#include <pthread.h>
#include <ucs/profile/profile_defs.h>

/* What one thread has recorded in one profile. It outlasts the thread. */
typedef struct {
    wf_list_t node;
    pthread_mutex_t lock; /* against saving */
    uint32_t tid;
    wf_time_t first, last; /* 0 until it records */

    ucs_profile_thread_location_t *totals;
    size_t total_count;
    wf_time_t begun[UCS_PROFILE_STACK_MAX];
    size_t depth;
    bool has_just_begun;

    /* It grows to the profile's limit, and is a ring from then on. */
    ucs_profile_record_t *log;
    size_t capacity, next, kept;
} wf_profile_thread_t;

struct ucs_profile_context {
    WF_ATOMIC(unsigned) mode;
    wf_list_t node, threads;
    pthread_key_t own_thread;
    size_t most_records;
    wf_time_t epoch; /* turns wf_now() into the time since 1970, which hosts share */
    char *file;
};

/* profile_file.c. The caller has locked all of the profile's threads. Logs its own failure. */
void wf_profile_save(const ucs_profile_context_t *profile, const ucs_profile_location_t *locations,
                     size_t location_count);

#endif
