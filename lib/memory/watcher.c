/*
 * Mappings are registered with a userfaultfd in write-protect mode, and no page is ever protected.
 * So no fault waits or fails, and all that arrives is the news of munmap, mremap and madvise.
 */
#include "memory/watcher.h"

#include "base/log.h"
#include "base/maps.h"
#include "base/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOG_SIZE = 1024,
    PATIENCE = 16, /* times to yield to an unmap in flight, before doing without an answer */
};

/* The latest changes. Its one writer never waits: a reader that falls behind distrusts all. */
typedef struct {
    _Atomic uint64_t count;
    struct {
        _Atomic uintptr_t start, end;
    } ranges[LOG_SIZE];
} change_log_t;

static change_log_t reported;   /* by the kernel; written by the service thread */
static change_log_t suspected;  /* mappings that were not watched until now; written under `lock` */
static _Atomic unsigned rounds; /* odd while the service thread may hold an event not yet logged */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* the service thread never takes it */
static unsigned users;
static wf_service_watch_t events = {.watch.fd = -1};

/* ---- changes ---- */

static void log_change(change_log_t *log, uintptr_t start, uintptr_t end)
{
    size_t slot = log->count % LOG_SIZE;
    log->ranges[slot].start = start;
    log->ranges[slot].end = end;
    log->count++;
}

static void read_log(change_log_t *log, uint64_t *cursor, wf_on_change_t on_change, void *argument)
{
    for (uint64_t count = log->count; *cursor < count; ++*cursor) {
        size_t slot = *cursor % LOG_SIZE;
        uintptr_t start = log->ranges[slot].start, end = log->ranges[slot].end;
        if (log->count - *cursor >= LOG_SIZE) {
            *cursor = log->count;
            on_change(argument, 0, UINTPTR_MAX);
            return;
        }
        on_change(argument, start, end);
    }
}

void wf_watcher_read(wf_watcher_cursor_t *cursor, wf_on_change_t on_change, void *argument)
{
    read_log(&reported, &cursor->reported, on_change, argument);
    read_log(&suspected, &cursor->suspected, on_change, argument);
}

static void on_event(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    struct uffd_msg message;
    rounds++;
    if (read(watch->fd, &message, sizeof message) == sizeof message) {
        if (message.event == UFFD_EVENT_REMAP) {
            uintptr_t length = message.arg.remap.len;
            log_change(&reported, message.arg.remap.from, message.arg.remap.from + length);
            log_change(&reported, message.arg.remap.to, message.arg.remap.to + length);
        } else {
            log_change(&reported, message.arg.remove.start, message.arg.remove.end);
        }
    }
    rounds++;
}

/* The kernel lets the unmapping thread go at the read, which is just before the event is logged. */
static void await_logging(void)
{
    for (unsigned round = rounds; round % 2 && rounds == round;)
        sched_yield();
}

/* ---- what is watched ---- */

typedef struct uffdio_range pages_t;

typedef enum {
    WATCHED,   /* all in one watched, private, anonymous mapping */
    UNWATCHED, /* not in a watched mapping, or not in a single one */
    CHANGING,  /* some watched memory has gone, and its event is not read yet */
    UNSUITED,
} state_t;

static pages_t pages_of(uintptr_t start, uintptr_t end)
{
    size_t page = (size_t)getpagesize();
    start &= ~(page - 1);
    return (pages_t){start, wf_align_up(end, page) - start};
}

/* UFFDIO_CONTINUE has nothing to do on anonymous memory, but the way it refuses tells all. */
static state_t probe(int fd, pages_t pages)
{
    struct uffdio_continue request = {.range = pages};
    switch (ioctl(fd, UFFDIO_CONTINUE, &request) ? errno : 0) {
    case EINVAL:
        return WATCHED;
    case ENOENT:
        return UNWATCHED;
    case EAGAIN:
        return CHANGING;
    default:
        return UNSUITED;
    }
}

static state_t probe_patiently(pages_t pages)
{
    state_t state = probe(events.watch.fd, pages);
    for (unsigned tries = 0; state == CHANGING && tries < PATIENCE; tries++) {
        sched_yield();
        state = probe(events.watch.fd, pages);
    }
    return state;
}

/* A buffer may span mappings, as in a heap that has grown, so a refusal is tried in halves. */
static bool is_watched(pages_t pages)
{
    size_t page = (size_t)getpagesize();
    for (size_t step = pages.len; pages.len;) {
        state_t state = probe_patiently((pages_t){pages.start, step});
        if (state == WATCHED) {
            pages = (pages_t){pages.start + step, pages.len - step};
            step = pages.len;
        } else if (state == UNWATCHED && step > page) {
            step = wf_align_up(step / 2, page);
        } else {
            return false;
        }
    }
    return true;
}

bool wf_watcher_covers(uintptr_t start, uintptr_t end)
{
    if (!is_watched(pages_of(start, end)))
        return false;
    await_logging();
    return true;
}

/* Fails on pages that another userfaultfd has, and does nothing to those that this one has. */
static bool claim(pages_t pages)
{
    struct uffdio_register request = {.range = pages, .mode = UFFDIO_REGISTER_MODE_WP};
    return !ioctl(events.watch.fd, UFFDIO_REGISTER, &request);
}

typedef struct {
    uintptr_t start, end;
    void (*visit)(pages_t mapping);
} walk_t;

static bool visit_if_anonymous(const wf_map_t *map, const void *context)
{
    const walk_t *walk = context;
    if (!map->device && !map->inode && map->start < walk->end && map->end > walk->start)
        walk->visit((pages_t){.start = map->start, .len = map->end - map->start});
    return map->end < walk->end;
}

static void for_each_anonymous(uintptr_t start, uintptr_t end, void (*visit)(pages_t mapping))
{
    wf_maps_walk(visit_if_anonymous, &(walk_t){start, end, visit});
}

/*
 * Watching a part would split the mapping, and the program's mremap() of it would then fail.
 * It is suspect because shmat(SHM_REMAP) may have taken a watched one from here, with no event.
 */
static void watch_whole(pages_t mapping)
{
    if (probe_patiently(mapping) != UNWATCHED)
        return;
    log_change(&suspected, mapping.start, mapping.start + mapping.len);
    claim(mapping);
}

static void unwatch(pages_t mapping)
{
    if (probe(events.watch.fd, mapping) != UNWATCHED && claim(mapping))
        ioctl(events.watch.fd, UFFDIO_UNREGISTER, &mapping);
}

bool wf_watcher_add(uintptr_t start, uintptr_t end)
{
    if (!wf_watcher_covers(start, end)) {
        pthread_mutex_lock(&lock);
        for_each_anonymous(start, end, watch_whole);
        pthread_mutex_unlock(&lock);
        if (!wf_watcher_covers(start, end))
            return false;
    }
    /* A probe does not say whose userfaultfd watches. */
    return claim(pages_of(start, end));
}

/* ---- starting and stopping ---- */

/* Valgrind runs one thread at a time, so munmap() would wait for ever for the service thread. */
static bool under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "/vgpreload_core");
}

static bool has_features(int fd)
{
    static const char never_watched = 1;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP};
    uintptr_t address = (uintptr_t)&never_watched;
    return !ioctl(fd, UFFDIO_API, &api) && (api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP) &&
           probe(fd, pages_of(address, address + 1)) == UNWATCHED;
}

static const char *open_userfaultfd(int *fd)
{
    *fd = -1;
    if (under_valgrind())
        return "Valgrind does not support userfaultfd";
    if (access("/proc/self/maps", R_OK))
        return "/proc is not mounted";
    *fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (*fd < 0 && errno != EINVAL)
        return "the userfaultfd system call is refused; allow it in the container's seccomp "
               "profile";
    return *fd >= 0 && has_features(*fd) ? NULL : "this kernel's userfaultfd is too old";
}

const char *wf_watcher_obstacle(void)
{
    int fd;
    const char *obstacle = open_userfaultfd(&fd);
    if (fd >= 0)
        close(fd);
    return obstacle;
}

static bool start(void)
{
    events.watch.on_ready = on_event;
    const char *obstacle = open_userfaultfd(&events.watch.fd);
    if (obstacle)
        wf_diag("registrations are not cached: %s", obstacle);
    else if (wf_service_add(&events, WF_SERVICE_URGENT) == UCS_OK)
        return true;
    wf_service_close(&events);
    return false;
}

bool wf_watcher_join(wf_watcher_cursor_t *cursor)
{
    pthread_mutex_lock(&lock);
    bool joined = users || start();
    users += joined;
    *cursor = (wf_watcher_cursor_t){reported.count, suspected.count};
    pthread_mutex_unlock(&lock);
    return joined;
}

void wf_watcher_leave(void)
{
    pthread_mutex_lock(&lock);
    if (!--users) {
        /* Closing is not enough while a child of clone() or _Fork() has the descriptor too. */
        for_each_anonymous(0, UINTPTR_MAX, unwatch);
        wf_service_close(&events);
    }
    pthread_mutex_unlock(&lock);
}

/* The kernel watches nothing in the child, whose descriptor would act on the parent's memory. */
static void after_fork_in_child(void)
{
    if (events.watch.fd >= 0)
        close(events.watch.fd);
    events = (wf_service_watch_t){.watch.fd = -1};
    users = 0;
    rounds = 0;
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
