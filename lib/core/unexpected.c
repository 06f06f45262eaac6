#include "core/unexpected.h"

enum {
    SCANNED = 4
}; /* looking past this few is cheaper than indexing them */

typedef struct wf_view_entry {
    wf_keyed_t keyed;
    wf_arrival_t *arrival;
    wf_view_t *view;
    struct wf_view_entry *sibling; /* the same message in another view */
} entry_t;

void wf_unexpected_init(wf_unexpected_t *unexpected)
{
    wf_list_init(&unexpected->queue);
    unexpected->view_count = 0;
    wf_pool_init(&unexpected->entries, sizeof(entry_t), NULL);
}

void wf_unexpected_cleanup(wf_unexpected_t *unexpected)
{
    for (unsigned i = 0; i < unexpected->view_count; i++)
        wf_index_cleanup(&unexpected->views[i].index);
    wf_pool_cleanup(&unexpected->entries, NULL);
}

static wf_view_t *view_for(wf_unexpected_t *unexpected, ucp_tag_t mask)
{
    wf_view_t *unused = NULL;
    for (unsigned i = 0; i < unexpected->view_count; i++) {
        wf_view_t *view = &unexpected->views[i];
        if (view->mask == mask)
            return view;
        if (!view->index.key_count)
            unused = view;
    }
    if (!unused && unexpected->view_count < WF_COUNT(unexpected->views)) {
        unused = &unexpected->views[unexpected->view_count++];
        unused->covered = &unexpected->queue;
        wf_index_init(&unused->index);
    }
    if (unused)
        unused->mask = mask;
    return unused;
}

static bool cover(wf_unexpected_t *unexpected, wf_view_t *view, wf_arrival_t *arrival)
{
    entry_t *entry = wf_pool_get(&unexpected->entries);
    if (!entry)
        return false;
    entry->arrival = arrival;
    entry->view = view;
    entry->sibling = arrival->entries;
    arrival->entries = entry;
    wf_index_add(&view->index, &entry->keyed, arrival->tag & view->mask);
    view->covered = &arrival->node;
    return true;
}

static WF_NOINLINE wf_arrival_t *search(wf_unexpected_t *unexpected, ucp_tag_t tag, ucp_tag_t mask)
{
    wf_view_t *view = view_for(unexpected, mask);
    wf_keyed_t *found = view ? wf_index_oldest(&view->index, tag & mask) : NULL;
    if (found)
        return WF_CONTAINER(found, entry_t, keyed)->arrival;

    wf_list_t *node = view ? view->covered : &unexpected->queue;
    while ((node = node->next) != &unexpected->queue) {
        wf_arrival_t *arrival = WF_CONTAINER(node, wf_arrival_t, node);
        if (wf_tag_matches(arrival->tag, tag, mask))
            return arrival;
        if (view && !cover(unexpected, view, arrival))
            view = NULL;
    }
    return NULL;
}

wf_arrival_t *wf_unexpected_find(wf_unexpected_t *unexpected, ucp_tag_t tag, ucp_tag_t mask)
{
    unsigned passed = 0;
    wf_list_for_each (arrival, &unexpected->queue, wf_arrival_t, node) {
        if (wf_tag_matches(arrival->tag, tag, mask))
            return arrival;
        if (++passed == SCANNED)
            return search(unexpected, tag, mask);
    }
    return NULL;
}

void wf_unexpected_remove(wf_unexpected_t *unexpected, wf_arrival_t *arrival)
{
    for (entry_t *entry = arrival->entries, *sibling; entry; entry = sibling) {
        sibling = entry->sibling;
        if (entry->view->covered == &arrival->node)
            entry->view->covered = arrival->node.prev;
        wf_index_remove(&entry->view->index, &entry->keyed);
        wf_pool_put(&unexpected->entries, entry);
    }
    wf_list_remove(&arrival->node);
}
