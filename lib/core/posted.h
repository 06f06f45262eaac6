/*
 * Receives that wait for a message. They queue in order, and most match at the queue's head. Those
 * that a message has to look past move into a hash table per mask, so depth costs nothing.
 */
#ifndef WF_CORE_POSTED_H
#define WF_CORE_POSTED_H

#include "core/request.h"

typedef struct {
    wf_list_t queue;
    wf_list_t indexed; /* all older than any in the queue */
    wf_list_t classes;
    unsigned class_count;
    uint64_t sequence;
} wf_posted_t;

void wf_posted_init(wf_posted_t *posted);
void wf_posted_cleanup(wf_posted_t *posted);
void wf_posted_remove(wf_posted_t *posted, wf_request_t *request);

/* The oldest receive that `tag` matches, or NULL. The second also removes it. */
wf_request_t *wf_posted_find(wf_posted_t *posted, ucp_tag_t tag);
wf_request_t *wf_posted_take(wf_posted_t *posted, ucp_tag_t tag);

WF_INLINE bool wf_tag_matches(ucp_tag_t tag, ucp_tag_t wanted, ucp_tag_t mask)
{
    return !((tag ^ wanted) & mask);
}

/* The oldest receive of all, if `tag` matches it. It stays posted. */
WF_INLINE wf_request_t *wf_posted_head(const wf_posted_t *posted, ucp_tag_t tag)
{
    if (!wf_list_is_empty(&posted->indexed) || wf_list_is_empty(&posted->queue))
        return NULL;
    wf_request_t *head = wf_list_first(&posted->queue, wf_request_t, node);
    return wf_tag_matches(tag, head->tag, head->mask) ? head : NULL;
}

WF_INLINE void wf_posted_add(wf_posted_t *posted, wf_request_t *request, ucp_tag_t tag,
                             ucp_tag_t mask)
{
    request->tag = tag;
    request->mask = mask;
    request->flags |= WF_REQUEST_POSTED;
    wf_list_append(&posted->queue, &request->node);
}

WF_INLINE bool wf_posted_is_empty(const wf_posted_t *posted)
{
    return wf_list_is_empty(&posted->queue) && wf_list_is_empty(&posted->indexed);
}

#endif
