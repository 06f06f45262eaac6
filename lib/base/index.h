/* A hash table of queues: finds the oldest entry with a key, however many others there are. */
#ifndef WF_CORE_INDEX_H
#define WF_CORE_INDEX_H

#include "base/list.h"

typedef struct wf_keyed {
    uint64_t key;
    struct wf_keyed *chain; /* of the oldest entries of the other keys in the bucket */
    wf_list_t same;         /* the entries of this key, in a circle */
} wf_keyed_t;

typedef struct {
    wf_keyed_t **buckets;
    size_t bucket_mask;
    size_t key_count;
    wf_keyed_t *only_bucket; /* so that adding needs no memory to succeed */
} wf_index_t;

void wf_index_init(wf_index_t *index);
void wf_index_cleanup(wf_index_t *index);
void wf_index_add(wf_index_t *index, wf_keyed_t *entry, uint64_t key);
void wf_index_remove(wf_index_t *index, wf_keyed_t *entry);

/* Visits the oldest entry of each key, and counts those for which `test` holds. */
size_t wf_index_count_if(const wf_index_t *index, bool (*test)(wf_keyed_t *entry));

/* Where the pointer to the oldest entry with `key` is, or would be. */
static inline wf_keyed_t **wf_index_slot(const wf_index_t *index, uint64_t key)
{
    /* Tags differ in any few of their bits, so all have to reach the bucket's number. */
    uint64_t hash = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> 32;
    wf_keyed_t **slot = &index->buckets[hash & index->bucket_mask];
    while (*slot && (*slot)->key != key)
        slot = &(*slot)->chain;
    return slot;
}

static inline wf_keyed_t *wf_index_oldest(const wf_index_t *index, uint64_t key)
{
    return *wf_index_slot(index, key);
}

#endif
