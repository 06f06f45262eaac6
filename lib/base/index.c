#include "base/index.h"

#include <stdlib.h>

void wf_index_init(wf_index_t *index)
{
    *index = (wf_index_t){.buckets = &index->only_bucket};
}

void wf_index_cleanup(wf_index_t *index)
{
    if (index->bucket_mask)
        free((void *)index->buckets);
}

static void grow(wf_index_t *index)
{
    size_t count = wf_max(64, 2 * (index->bucket_mask + 1));
    wf_index_t grown = {.buckets = (wf_keyed_t **)calloc(count, sizeof(wf_keyed_t *)),
                        .bucket_mask = count - 1,
                        .key_count = index->key_count};
    if (!grown.buckets)
        return;
    for (size_t i = 0; i <= index->bucket_mask; i++) {
        for (wf_keyed_t *entry = index->buckets[i], *next; entry; entry = next) {
            next = entry->chain;
            entry->chain = NULL;
            *wf_index_slot(&grown, entry->key) = entry;
        }
    }
    wf_index_cleanup(index);
    *index = grown;
}

void wf_index_add(wf_index_t *index, wf_keyed_t *entry, uint64_t key)
{
    if (2 * index->key_count > index->bucket_mask)
        grow(index);
    wf_keyed_t **slot = wf_index_slot(index, key);
    entry->key = key;
    entry->chain = NULL;
    if (*slot) {
        wf_list_append(&(*slot)->same, &entry->same);
    } else {
        wf_list_init(&entry->same);
        *slot = entry;
        index->key_count++;
    }
}

void wf_index_remove(wf_index_t *index, wf_keyed_t *entry)
{
    wf_keyed_t **slot = wf_index_slot(index, entry->key);
    if (wf_list_is_empty(&entry->same)) {
        *slot = entry->chain;
        index->key_count--;
        return;
    }
    if (*slot == entry) {
        *slot = wf_list_first(&entry->same, wf_keyed_t, same);
        (*slot)->chain = entry->chain;
    }
    wf_list_remove(&entry->same);
}

size_t wf_index_count_if(const wf_index_t *index, bool (*test)(wf_keyed_t *entry))
{
    size_t count = 0;
    for (size_t bucket = 0; bucket <= index->bucket_mask; bucket++) {
        for (wf_keyed_t *entry = index->buckets[bucket]; entry; entry = entry->chain)
            count += test(entry);
    }
    return count;
}
