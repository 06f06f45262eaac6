/* In place of lib/base/clock.c, lib/base/service.c and the kernel's timers. */
#include "gtest/support/virtual_time.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/log.h"
#include "base/service.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define COARSE_TICK (4 * WF_MILLISECOND)
/* A reading takes longer the longer a call has spun, so that a second of that is a few hundred. */
#define SHORTEST_READING ((wf_time_t)20)
#define LONGEST_READING (10 * WF_MILLISECOND)
#define SPIN_OF_A_WAIT (10 * WF_MICROSECOND)

enum {
    MOST_DESCRIPTORS = 1 << 20
};

/* Its descriptor is an eventfd, which is written when the timer expires. */
typedef struct {
    wf_list_t node;
    int fd;
    bool has_expired;
    wf_time_t due;
    wf_watch_t *service;
    struct ibmock_place place;
} virtual_timer_t;

static wf_time_t spun, next_due = IBMOCK_NEVER;
static uint64_t random_state;
static void (*let_others_run)(void);
static struct ibmock_place current_place;
static bool runs_timers;
static wf_list_t timers = {&timers, &timers};
static virtual_timer_t *timer_of[MOST_DESCRIPTORS];

/* ---- time ---- */

void virtual_time_start(uint64_t seed, void (*on_wait)(void))
{
    next_due = IBMOCK_NEVER;
    random_state = seed;
    let_others_run = on_wait;
    virtual_enter((struct ibmock_place){.node = IBMOCK_NO_NODE});
}

struct ibmock_place virtual_enter(struct ibmock_place place)
{
    struct ibmock_place last = current_place;
    ibmock_set_place(current_place = place);
    if (!runs_timers)
        spun = 0;
    return last;
}

struct ibmock_place virtual_place(void)
{
    return current_place;
}

static void move_to(wf_time_t time)
{
    ibmock_advance_by(time - wf_min(time, ibmock_now()));
}

static void expire(virtual_timer_t *timer)
{
    timer->due = IBMOCK_NEVER;
    if (!timer->service) {
        timer->has_expired = !eventfd_write(timer->fd, 1);
        return;
    }
    struct ibmock_place last = virtual_enter(timer->place);
    timer->service->on_ready(timer->service, EPOLLIN);
    virtual_enter(last);
}

void virtual_time_advance(uint64_t nanoseconds)
{
    wf_time_t end = ibmock_now() + nanoseconds;
    spun = 0;
    runs_timers = true;
    while (next_due <= end) {
        wf_time_t due = next_due;
        move_to(due);
        next_due = IBMOCK_NEVER;
        wf_list_for_each (timer, &timers, virtual_timer_t, node) {
            if (timer->due <= due)
                expire(timer);
            next_due = wf_min(next_due, timer->due);
        }
    }
    runs_timers = false;
    move_to(end);
}

/* Service work may run here, as the library reads the clock with no lock that such work takes. */
wf_time_t wf_now(void)
{
    if (runs_timers)
        return ibmock_now();
    wf_time_t before = spun, reading = wf_min(SHORTEST_READING + before / 8, LONGEST_READING);
    virtual_time_advance(reading);
    if (before > SPIN_OF_A_WAIT && let_others_run)
        let_others_run();
    spun = before + reading;
    return ibmock_now();
}

wf_time_t wf_now_coarse(void)
{
    return ibmock_now() / COARSE_TICK * COARSE_TICK;
}

uint64_t wf_random(void)
{
    return virtual_random(&random_state);
}

bool wf_secret(uint64_t *value)
{
    *value = wf_random();
    return true;
}

/* ---- timers: the linker sends the library's calls here ---- */

int __real_close(int fd), __real_poll(struct pollfd *fds, nfds_t count, int timeout);

int __wrap_timerfd_create(int clock, int flags)
{
    (void)clock, (void)flags;
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fd < 0)
        return fd;
    virtual_timer_t *timer = fd < MOST_DESCRIPTORS ? malloc(sizeof *timer) : NULL;
    if (!timer)
        wf_fatal("no room for a virtual timer");
    *timer = (virtual_timer_t){.fd = fd, .due = IBMOCK_NEVER, .place = current_place};
    wf_list_append(&timers, &timer->node);
    timer_of[fd] = timer;
    return fd;
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *when, struct itimerspec *old)
{
    virtual_timer_t *timer = timer_of[fd];
    if (old || when->it_interval.tv_sec || when->it_interval.tv_nsec)
        wf_fatal("a virtual timer only expires once");
    if (timer->has_expired)
        eventfd_read(fd, &(eventfd_t){0});
    timer->has_expired = false;
    wf_time_t time = (wf_time_t)when->it_value.tv_sec * WF_SECOND + when->it_value.tv_nsec;
    wf_time_t due = time + (flags & TFD_TIMER_ABSTIME ? 0 : ibmock_now());
    timer->due = time ? (due + WF_MILLISECOND - 1) / WF_MILLISECOND * WF_MILLISECOND : IBMOCK_NEVER;
    next_due = wf_min(next_due, timer->due);
    return 0;
}

int __wrap_close(int fd)
{
    if (fd >= 0 && fd < MOST_DESCRIPTORS && timer_of[fd]) {
        wf_list_remove(&timer_of[fd]->node);
        free(timer_of[fd]);
        timer_of[fd] = NULL;
    }
    return __real_close(fd);
}

/* With no descriptor it is a sleep, in a loop that the readings of the clock move on. */
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
    return count ? __real_poll(fds, count, timeout) : 0;
}

/* ---- the service threads ---- */

ucs_status_t wf_service_add(wf_service_watch_t *watch, wf_service_kind_t kind)
{
    (void)kind;
    if (!timer_of[watch->watch.fd])
        return UCS_ERR_UNSUPPORTED;
    timer_of[watch->watch.fd]->service = &watch->watch;
    watch->generation = 1;
    return UCS_OK;
}

void wf_service_remove(wf_service_watch_t *watch)
{
    if (watch->generation)
        timer_of[watch->watch.fd]->service = NULL;
    watch->generation = 0;
}

void wf_service_close(wf_service_watch_t *watch)
{
    wf_service_remove(watch);
    if (watch->watch.fd >= 0)
        __wrap_close(watch->watch.fd);
    watch->watch.fd = -1;
}
