#include "memory/cache.h"

#include "base/list.h"
#include "base/log.h"
#include "base/profile.h"
#include "memory/gpu.h"
#include "memory/ranges.h"
#include "memory/watcher.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    AUTO_REGIONS = 4096,
    AUTO_MEMORY_SHARE = 4, /* of the machine's memory, one part in this many */
    CHECKS_PER_COLLECTION = 8,
    REMOTE_ACCESS = WF_ACCESS_REMOTE_READ | WF_ACCESS_REMOTE_WRITE,
};

struct wf_registration {
    wf_extent_t extent; /* exactly the bytes that were asked for, so no peer reaches a neighbour */
    wf_cache_t *cache;
    struct wf_region *region;
    uint64_t identity; /* of GPU memory, which the watcher does not see; else 0 */
    unsigned access;
    unsigned users;
    bool kept;      /* it is in `ranges`; if not, its last user closes it */
    wf_list_t node; /* with no users: in `idle` if it is kept, else in `closing` */
};

typedef enum {
    CACHE_OFF,
    CACHE_UNUSED,
    CACHE_WATCHING,
} state_t;

struct wf_cache {
    wf_list_t node;
    wf_registrar_t registrar;
    size_t max_regions, max_bytes;
    unsigned generation;
    _Atomic state_t state;
    _Atomic bool has_met_gpu;
    _Atomic uint64_t refused; /* the identity of the GPU memory that last failed to register */

    pthread_mutex_t lock; /* guards the rest; the device is never called with it held */
    wf_watcher_cursor_t cursor;
    wf_ranges_t ranges;
    size_t bytes;
    size_t checked; /* the place in `ranges` up to which GPU memory was last found to stand */
    wf_list_t idle; /* the least recently used first */
    wf_list_t closing;
};

static pthread_mutex_t caches_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a cache's own */
static wf_list_t caches = {&caches, &caches};
static _Atomic size_t registration_count;
static unsigned generation; /* of forks */

/* A forked child leaves its parent's caches alone: their pages and regions are not its own. */
static bool is_inherited(const wf_cache_t *cache)
{
    return cache->generation != generation;
}

static void after_fork_in_child(void)
{
    generation++;
    registration_count = 0;
    wf_list_init(&caches);
    pthread_mutex_init(&caches_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* ---- dropping ---- */

static size_t length_of(const wf_registration_t *registration)
{
    return registration->extent.end - registration->extent.start;
}

static wf_registration_t *next_found(wf_ranges_search_t *search)
{
    wf_extent_t *extent = wf_ranges_next(search);
    return extent ? WF_CONTAINER(extent, wf_registration_t, extent) : NULL;
}

static void drop(wf_cache_t *cache, wf_registration_t *registration)
{
    wf_ranges_remove(&cache->ranges, &registration->extent);
    cache->bytes -= length_of(registration);
    registration->kept = false;
    if (!registration->users) {
        wf_list_remove(&registration->node);
        wf_list_append(&cache->closing, &registration->node);
    }
}

static void drop_range(void *argument, uintptr_t start, uintptr_t end)
{
    wf_cache_t *cache = argument;
    wf_ranges_search_t search = wf_ranges_search(&cache->ranges, end, start);
    for (wf_registration_t *found; (found = next_found(&search));)
        drop(cache, found);
}

/* Returns the bytes that it freed: 0 if nothing is idle. */
static size_t evict_oldest(wf_cache_t *cache)
{
    if (wf_list_is_empty(&cache->idle))
        return 0;
    wf_registration_t *oldest = wf_list_first(&cache->idle, wf_registration_t, node);
    drop(cache, oldest);
    return length_of(oldest);
}

static void lock_and_catch_up(wf_cache_t *cache)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->state == CACHE_WATCHING)
        wf_watcher_read(&cache->cursor, drop_range, cache);
}

/* Returns the bytes of the regions that it closed. */
static size_t unlock_and_close(wf_cache_t *cache)
{
    wf_list_t closing;
    wf_list_move_all(&closing, &cache->closing);
    pthread_mutex_unlock(&cache->lock);

    size_t bytes = 0;
    wf_list_for_each (registration, &closing, wf_registration_t, node) {
        cache->registrar.close(cache->registrar.device, registration->region);
        bytes += length_of(registration);
        free(registration);
        registration_count--;
    }
    return bytes;
}

/* A region keeps freed GPU memory from being used again. Only asking tells, so ask about a few. */
static void drop_freed_gpu_memory(wf_cache_t *cache)
{
    for (size_t left = wf_min(cache->ranges.count, CHECKS_PER_COLLECTION); left; left--) {
        cache->checked = (cache->checked + 1) % cache->ranges.count;
        wf_registration_t *kept =
            WF_CONTAINER(cache->ranges.slots[cache->checked].extent, wf_registration_t, extent);
        if (kept->identity &&
            kept->identity != wf_gpu->identify(wf_pointer(kept->extent.start), length_of(kept)))
            drop(cache, kept);
    }
}

void wf_cache_collect(wf_cache_t *cache)
{
    if ((cache->state != CACHE_WATCHING && !cache->has_met_gpu) || is_inherited(cache))
        return;
    lock_and_catch_up(cache);
    if (cache->has_met_gpu)
        drop_freed_gpu_memory(cache);
    unlock_and_close(cache);
}

/* ---- the locked-memory limit ---- */

static size_t locked_memory_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) ? SIZE_MAX : limit.rlim_cur;
}

bool wf_caches_make_room(size_t length)
{
    if (length > locked_memory_limit())
        return false;

    int error = errno;
    size_t freed = 0;
    pthread_mutex_lock(&caches_lock);
    wf_list_for_each (cache, &caches, wf_cache_t, node) {
        lock_and_catch_up(cache);
        /* Regions of memory that has gone are the first to go, and may be enough. */
        for (size_t bytes = wf_list_is_empty(&cache->closing), sum = freed; bytes && sum < length;
             sum += bytes)
            bytes = evict_oldest(cache);
        freed += unlock_and_close(cache);
    }
    pthread_mutex_unlock(&caches_lock);
    errno = error;
    return freed > 0;
}

/* Says nothing if the room is only taken by other transfers, which will end. */
static void report_limit(size_t length)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    size_t limit = locked_memory_limit();
    if (limit == SIZE_MAX || (length <= limit && registration_count) ||
        atomic_flag_test_and_set(&reported))
        return;
    wf_warn("cannot register %zu bytes within the locked-memory limit of %zu KiB, so such buffers "
            "are copied, which is slower; set `ulimit -l unlimited`",
            length, limit / WF_KIB);
}

ucs_status_t wf_cache_open_region(wf_cache_t *cache, void *address, size_t length, unsigned access,
                                  struct wf_region **region)
{
    WF_PROFILE_SCOPE("register memory");
    ucs_status_t status;
    do
        status = cache->registrar.open(cache->registrar.device, address, length, access, region);
    while (status == UCS_ERR_NO_MEMORY && wf_caches_make_room(length));
    if (status == UCS_ERR_NO_MEMORY && !(access & WF_ACCESS_GPU))
        report_limit(length);
    return status;
}

/* ---- acquiring and releasing ---- */

static bool contains(const wf_extent_t *outer, const wf_extent_t *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

/*
 * A peer gets no right that the transfer does not need. A region that it may write serves one
 * transfer at a time, on just those bytes, so that a failure can always revoke it.
 */
static bool serves(const wf_registration_t *registration, const wf_extent_t *wanted,
                   unsigned access)
{
    if ((registration->access & access) != access || !contains(&registration->extent, wanted))
        return false;
    if ((registration->access | access) & WF_ACCESS_REMOTE_WRITE)
        return registration->access == access && !registration->users &&
               contains(wanted, &registration->extent);
    return true;
}

static wf_registration_t *find(wf_cache_t *cache, const wf_extent_t *wanted, unsigned access,
                               uint64_t identity)
{
    lock_and_catch_up(cache);
    wf_ranges_search_t search =
        wf_ranges_search(&cache->ranges, wanted->start + 1, wanted->end - 1);
    wf_registration_t *found = next_found(&search);
    while (found && (found->identity != identity || !serves(found, wanted, access)))
        found = next_found(&search);
    if (found && !found->users++)
        wf_list_remove(&found->node);
    unlock_and_close(cache);
    return found;
}

static void drop_superseded(wf_cache_t *cache, const wf_registration_t *added)
{
    wf_ranges_search_t search =
        wf_ranges_search(&cache->ranges, added->extent.end, added->extent.start);
    for (wf_registration_t *found; (found = next_found(&search));) {
        if (serves(added, &found->extent, found->access))
            drop(cache, found);
    }
}

static bool has_room(const wf_cache_t *cache, size_t length)
{
    return cache->ranges.count < cache->max_regions && length <= cache->max_bytes - cache->bytes;
}

static void keep(wf_cache_t *cache, wf_registration_t *registration)
{
    size_t length = length_of(registration);
    lock_and_catch_up(cache);
    drop_superseded(cache, registration);
    while (!has_room(cache, length) && evict_oldest(cache))
        continue;
    if (has_room(cache, length) && wf_ranges_add(&cache->ranges, &registration->extent)) {
        registration->kept = true;
        cache->bytes += length;
    }
    unlock_and_close(cache);
}

static bool start_watching(wf_cache_t *cache)
{
    if (wf_unlikely(cache->state == CACHE_UNUSED)) {
        pthread_mutex_lock(&cache->lock);
        if (cache->state == CACHE_UNUSED)
            cache->state = wf_watcher_join(&cache->cursor) ? CACHE_WATCHING : CACHE_OFF;
        pthread_mutex_unlock(&cache->lock);
    }
    return cache->state == CACHE_WATCHING;
}

static wf_registration_t *open_registration(wf_registration_t wanted, bool may_keep)
{
    wf_registration_t *registration = malloc(sizeof *registration);
    if (!registration)
        return NULL;
    *registration = wanted;
    registration->users = 1;
    if (wf_cache_open_region(wanted.cache, wf_pointer(wanted.extent.start), length_of(&wanted),
                             wanted.access, &registration->region) != UCS_OK) {
        free(registration);
        return NULL;
    }
    registration_count++;
    if (may_keep)
        keep(wanted.cache, registration);
    return registration;
}

static wf_registration_t *acquire_gpu(wf_cache_t *cache, wf_extent_t wanted, unsigned access)
{
    uint64_t identity = wf_gpu->identify(wf_pointer(wanted.start), wanted.end - wanted.start);
    if (!identity || identity == cache->refused)
        return NULL;
    cache->has_met_gpu = true;
    wf_registration_t *registration =
        find(cache, &wanted, access, identity)
            ?: open_registration(
                   (wf_registration_t){
                       .extent = wanted, .cache = cache, .identity = identity, .access = access},
                   cache->max_regions);
    if (!registration)
        cache->refused = identity;
    return registration;
}

wf_registration_t *wf_cache_acquire(wf_cache_t *cache, void *address, size_t length,
                                    unsigned access)
{
    wf_extent_t wanted = {(uintptr_t)address, (uintptr_t)address + length};
    if (wanted.end <= wanted.start || is_inherited(cache))
        return NULL;
    if (access & WF_ACCESS_GPU)
        return acquire_gpu(cache, wanted, access);

    bool may_keep = length <= cache->max_bytes && start_watching(cache);
    wf_registration_t *registration;
    if (may_keep && wf_watcher_covers(wanted.start, wanted.end) &&
        (registration = find(cache, &wanted, access, 0)))
        return registration;

    /* Watched first, so that no change falls between the pinning and the watching. */
    return open_registration(
        (wf_registration_t){.extent = wanted, .cache = cache, .access = access},
        may_keep && wf_watcher_add(wanted.start, wanted.end));
}

struct wf_region *wf_registration_region(const wf_registration_t *registration)
{
    return registration->region;
}

void wf_registration_release(wf_registration_t *registration, bool finished)
{
    wf_cache_t *cache = registration->cache;
    if (is_inherited(cache))
        return;
    pthread_mutex_lock(&cache->lock);
    if (registration->kept && !finished && (registration->access & REMOTE_ACCESS))
        drop(cache, registration);
    if (!--registration->users)
        wf_list_append(registration->kept ? &cache->idle : &cache->closing, &registration->node);
    unlock_and_close(cache);
}

/* ---- the cache itself ---- */

static bool can_work(const wf_cache_t *cache, wf_wish_t wish)
{
    if (!cache->max_regions || !cache->max_bytes)
        return false;
    const char *obstacle = wf_watcher_obstacle();
    if (obstacle)
        wf_log(wish == WF_WISH_YES ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_DIAG,
               "registrations are not cached: %s", obstacle);
    return !obstacle;
}

wf_cache_t *wf_cache_create(const wf_registrar_t *registrar, const wf_settings_t *settings)
{
    wf_cache_t *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    cache->registrar = *registrar;
    cache->generation = generation;
    cache->max_regions = settings->rcache_enable == WF_WISH_NO ? 0 : settings->rcache_max_regions;
    if (cache->max_regions == WF_SIZE_AUTO)
        cache->max_regions = AUTO_REGIONS;
    cache->max_bytes = settings->rcache_max_size;
    if (cache->max_bytes == WF_SIZE_AUTO)
        cache->max_bytes = (size_t)sysconf(_SC_PHYS_PAGES) / AUTO_MEMORY_SHARE * getpagesize();
    cache->state = can_work(cache, settings->rcache_enable) ? CACHE_UNUSED : CACHE_OFF;
    pthread_mutex_init(&cache->lock, NULL);
    wf_list_init(&cache->idle);
    wf_list_init(&cache->closing);

    pthread_mutex_lock(&caches_lock);
    wf_list_append(&caches, &cache->node);
    pthread_mutex_unlock(&caches_lock);
    return cache;
}

void wf_cache_destroy(wf_cache_t *cache)
{
    if (is_inherited(cache))
        return;
    pthread_mutex_lock(&caches_lock);
    wf_list_remove(&cache->node);
    pthread_mutex_unlock(&caches_lock);

    pthread_mutex_lock(&cache->lock);
    drop_range(cache, 0, UINTPTR_MAX);
    unlock_and_close(cache);
    if (cache->state == CACHE_WATCHING)
        wf_watcher_leave();
    wf_ranges_cleanup(&cache->ranges);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

bool wf_cache_is_enabled(const wf_cache_t *cache)
{
    return cache->state != CACHE_OFF;
}
