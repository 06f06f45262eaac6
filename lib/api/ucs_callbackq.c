/*
 * The list holds every callback. Only the thread that dispatches copies the first few into the
 * array that it reads with no lock. Another thread may add just the proxy there, which runs the
 * rest of the list and brings the array up to date.
 */
#include "api/ucs_internal.h"
#include "base/list.h"
#include "base/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    wf_list_t node;
    ucs_callbackq_elem_t elem;
    ucs_callbackq_key_t key;
    int id;
    unsigned round; /* of the proxy, in which it last ran or was added */
    bool is_once, is_in_array;
} entry_t;

struct ucs_callbackq_priv {
    pthread_mutex_t lock;
    wf_list_t entries;
    unsigned next_id, round;
};

static unsigned proxy(void *queue);

static void add_proxy(ucs_callbackq_t *queue)
{
    ucs_callbackq_elem_t *end = queue->fast_elems;
    while (end->cb && end->cb != proxy)
        end++;
    if (end->cb)
        return;
    end->arg = queue;
    __atomic_store_n(&end->cb, proxy, __ATOMIC_RELEASE);
}

static void fill_array(ucs_callbackq_t *queue)
{
    size_t count = 0;
    bool has_more = false;
    wf_list_for_each (entry, &queue->priv->entries, entry_t, node) {
        entry->is_in_array = !entry->is_once && count < UCS_CALLBACKQ_FAST_COUNT - 1;
        if (entry->is_in_array)
            queue->fast_elems[count++] = entry->elem;
        has_more |= !entry->is_in_array;
    }
    while (count < WF_COUNT(queue->fast_elems))
        queue->fast_elems[count++] = (ucs_callbackq_elem_t){0};
    if (has_more)
        add_proxy(queue);
}

static void drop(entry_t *entry)
{
    wf_list_remove(&entry->node);
    free(entry);
}

/* A callback may change the list, so each is looked for from the start. */
static bool take_turn(ucs_callbackq_priv_t *priv, ucs_callbackq_elem_t *elem)
{
    wf_list_for_each (entry, &priv->entries, entry_t, node) {
        if (entry->is_in_array || entry->round == priv->round)
            continue;
        *elem = entry->elem;
        entry->round = priv->round;
        if (entry->is_once)
            drop(entry);
        return true;
    }
    return false;
}

static unsigned proxy(void *queue)
{
    ucs_callbackq_priv_t *priv = ((ucs_callbackq_t *)queue)->priv;
    unsigned events = 0;
    pthread_mutex_lock(&priv->lock);
    priv->round++;
    for (ucs_callbackq_elem_t elem; take_turn(priv, &elem);) {
        pthread_mutex_unlock(&priv->lock);
        events += elem.cb(elem.arg);
        pthread_mutex_lock(&priv->lock);
    }
    fill_array(queue);
    pthread_mutex_unlock(&priv->lock);
    return events;
}

ucs_status_t ucs_callbackq_init(ucs_callbackq_t *cbq)
{
    *cbq = (ucs_callbackq_t){.priv = calloc(1, sizeof *cbq->priv)};
    if (!cbq->priv)
        return UCS_ERR_NO_MEMORY;
    pthread_mutex_init(&cbq->priv->lock, NULL);
    wf_list_init(&cbq->priv->entries);
    return UCS_OK;
}

void ucs_callbackq_cleanup(ucs_callbackq_t *cbq)
{
    wf_list_for_each (entry, &cbq->priv->entries, entry_t, node)
        free(entry);
    free(cbq->priv);
}

/* `publish` is fill_array() or add_proxy(). */
static int add_entry(ucs_callbackq_t *queue, entry_t model, void (*publish)(ucs_callbackq_t *))
{
    ucs_callbackq_priv_t *priv = queue->priv;
    entry_t *entry = malloc(sizeof *entry);
    if (!entry) {
        wf_error("no memory to add a callback to progress");
        return UCS_CALLBACKQ_ID_NULL;
    }
    pthread_mutex_lock(&priv->lock);
    model.id = (int)(priv->next_id++ & INT_MAX);
    model.round = priv->round;
    *entry = model;
    wf_list_append(&priv->entries, &entry->node);
    publish(queue);
    pthread_mutex_unlock(&priv->lock);
    return model.id;
}

static void *remove_entry(ucs_callbackq_t *queue, int id, void (*publish)(ucs_callbackq_t *))
{
    void *arg = NULL;
    pthread_mutex_lock(&queue->priv->lock);
    wf_list_for_each (entry, &queue->priv->entries, entry_t, node) {
        if (entry->id == id) {
            arg = entry->elem.arg;
            drop(entry);
            break;
        }
    }
    publish(queue);
    pthread_mutex_unlock(&queue->priv->lock);
    return arg;
}

int ucs_callbackq_add(ucs_callbackq_t *cbq, ucs_callback_t cb, void *arg)
{
    return add_entry(cbq, (entry_t){.elem = {cb, arg}}, fill_array);
}

int ucs_callbackq_add_safe(ucs_callbackq_t *cbq, ucs_callback_t cb, void *arg)
{
    return add_entry(cbq, (entry_t){.elem = {cb, arg}}, add_proxy);
}

void *ucs_callbackq_remove(ucs_callbackq_t *cbq, int id)
{
    return remove_entry(cbq, id, fill_array);
}

void *ucs_callbackq_remove_safe(ucs_callbackq_t *cbq, int id)
{
    return remove_entry(cbq, id, add_proxy);
}

int wf_callbackq_add_once(ucs_callbackq_t *cbq, ucs_callbackq_key_t key, ucs_callback_t cb,
                          void *arg)
{
    return add_entry(cbq, (entry_t){.elem = {cb, arg}, .key = key, .is_once = true}, add_proxy);
}

void ucs_callbackq_add_oneshot(ucs_callbackq_t *cbq, ucs_callbackq_key_t key, ucs_callback_t cb,
                               void *arg)
{
    wf_callbackq_add_once(cbq, key, cb, arg);
}

void ucs_callbackq_remove_oneshot(ucs_callbackq_t *cbq, ucs_callbackq_key_t key,
                                  ucs_callbackq_predicate_t pred, void *arg)
{
    pthread_mutex_lock(&cbq->priv->lock);
    wf_list_for_each (entry, &cbq->priv->entries, entry_t, node) {
        if (entry->is_once && entry->key == key && pred(&entry->elem, arg))
            drop(entry);
    }
    pthread_mutex_unlock(&cbq->priv->lock);
}
