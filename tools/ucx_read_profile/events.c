/* Pairs the two ends of each scope, and numbers the requests. */
#include "tools/common/cli.h"
#include "tools/ucx_read_profile/profile.h"

#include <search.h>
#include <stdlib.h>

/* A log that has lost its oldest records starts with ends that have no beginning. */
static void pair_scopes(struct wf_thread *thread)
{
    size_t *open = wf_cli_need(calloc(thread->event_count + 1, sizeof *open)), depth = 0;
    for (size_t i = 0; i < thread->event_count; i++) {
        struct wf_event *event = &thread->events[i];
        if (event->location->type == UCS_PROFILE_TYPE_SCOPE_END && depth) {
            struct wf_event *begin = &thread->events[open[--depth]];
            begin->other_end = event;
            event->other_end = begin;
        }
        event->depth = depth;
        if (event->location->type == UCS_PROFILE_TYPE_SCOPE_BEGIN)
            open[depth++] = i;
    }
    free(open);
}

static int compare_requests(const void *left, const void *right)
{
    const struct wf_event *a = left, *b = right;
    return (a->record->param64 > b->record->param64) - (a->record->param64 < b->record->param64);
}

static void keep(void *event)
{
    (void)event;
}

/* An address serves one request after another. */
static void number_requests(struct wf_thread *thread)
{
    void *live = NULL;
    size_t count = 0;
    for (struct wf_event *event = thread->events; event < thread->events + thread->event_count;
         event++) {
        ucs_profile_type_t type = event->location->type;
        if (type < UCS_PROFILE_TYPE_REQUEST_NEW)
            continue;
        if (type == UCS_PROFILE_TYPE_REQUEST_NEW)
            tdelete(event, &live, compare_requests);
        const struct wf_event *first =
            *(struct wf_event **)wf_cli_need(tsearch(event, &live, compare_requests));
        event->request = first == event ? ++count : first->request;
        if (type == UCS_PROFILE_TYPE_REQUEST_FREE)
            tdelete(event, &live, compare_requests);
    }
    tdestroy(live, keep);
}

void wf_thread_tie_events(struct wf_thread *thread)
{
    pair_scopes(thread);
    number_requests(thread);
}
