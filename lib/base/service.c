#include "base/service.h"

#include "base/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
    pthread_mutex_t lifecycle;   /* guards what follows; the thread never takes it */
    pthread_mutex_t dispatching; /* held around callbacks, and around changes to `events` */
    unsigned watches;
    bool running;
    bool has_ended; /* by exit(), after which other threads may still withdraw their watches */
    pthread_t thread;
    int stop_fd;
    wf_events_t events;
    wf_list_t finishers; /* changes under both locks */
} service_t;

#define IDLE                                                                             \
    {                                                                                    \
        .lifecycle = PTHREAD_MUTEX_INITIALIZER, .dispatching = PTHREAD_MUTEX_INITIALIZER \
    }

static service_t services[WF_SERVICE_KINDS] = {IDLE, IDLE, IDLE};
static unsigned generation = 1;

static bool finish_some(service_t *service)
{
    bool all_done = true;
    pthread_mutex_lock(&service->dispatching);
    wf_list_for_each (watch, &service->finishers, wf_service_watch_t, node)
        all_done &= watch->finish(watch);
    pthread_mutex_unlock(&service->dispatching);
    return all_done;
}

static void *serve(void *argument)
{
    service_t *service = argument;
    struct pollfd fds[] = {{.fd = service->stop_fd, .events = POLLIN},
                           {.fd = service->events.fd, .events = POLLIN}};
    while (poll(fds, WF_COUNT(fds), -1) < 0 || !fds[0].revents) {
        pthread_mutex_lock(&service->dispatching);
        wf_events_dispatch(&service->events);
        pthread_mutex_unlock(&service->dispatching);
    }
    /* Only exit() stops a thread that still has watches. */
    while (!finish_some(service))
        poll(NULL, 0, 1);
    return NULL;
}

/*
 * The thread does the work, and this one waits with a limit: exit() may come from a signal handler,
 * which has interrupted the holder of any lock.
 */
__attribute__((destructor)) static void finish_at_exit(void)
{
    service_t *service = &services[WF_SERVICE_GENERAL];
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (time_t)(WF_SERVICE_LINGER / WF_SECOND);
    if (pthread_mutex_timedlock(&service->lifecycle, &deadline))
        return;
    if (service->running && !wf_list_is_empty(&service->finishers)) {
        eventfd_write(service->stop_fd, 1);
        service->has_ended = !pthread_timedjoin_np(service->thread, NULL, &deadline);
        if (!service->has_ended)
            wf_warn("a peer did not take what was sent within %d s of this process's "
                    "end, and may lose it; end only once peers have received it",
                    (int)(WF_SERVICE_LINGER / WF_SECOND));
    }
    pthread_mutex_unlock(&service->lifecycle);
}

static void close_descriptors(service_t *service)
{
    service->running = service->has_ended = false;
    close(service->stop_fd);
    wf_events_cleanup(&service->events);
}

/* No lock is held across the fork, which itself waits for malloc's: the child starts afresh. */
static void after_fork_in_child(void)
{
    generation++;
    for (service_t *service = services; service < services + WF_SERVICE_KINDS; service++) {
        if (service->running)
            close_descriptors(service);
        *service = (service_t)IDLE;
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static int create_thread(service_t *service)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&service->thread, NULL, serve, service);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static ucs_status_t start(service_t *service, wf_service_kind_t kind)
{
    ucs_status_t status = wf_events_init(&service->events);
    if (status != UCS_OK)
        return status;
    wf_list_init(&service->finishers);
    service->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (service->stop_fd < 0 || (errno = create_thread(service))) {
        wf_error("cannot start a service thread: %m; see `ulimit -n` and `ulimit -u`");
        close_descriptors(service);
        return UCS_ERR_IO_ERROR;
    }
    static const char *const names[] = {"weft-service", "weft-urgent", "weft-slow"};
    pthread_setname_np(service->thread, names[kind]);
    service->running = true;
    return UCS_OK;
}

static void stop_if_idle(service_t *service)
{
    if (!service->running || service->watches)
        return;
    eventfd_write(service->stop_fd, 1);
    if (!service->has_ended)
        pthread_join(service->thread, NULL);
    close_descriptors(service);
}

ucs_status_t wf_service_add(wf_service_watch_t *watch, wf_service_kind_t kind)
{
    service_t *service = &services[kind];
    pthread_mutex_lock(&service->lifecycle);
    ucs_status_t status = service->running ? UCS_OK : start(service, kind);
    if (status == UCS_OK) {
        pthread_mutex_lock(&service->dispatching);
        status = wf_events_watch(&service->events, &watch->watch, watch->wanted ?: EPOLLIN);
        if (status == UCS_OK && watch->finish)
            wf_list_append(&service->finishers, &watch->node);
        pthread_mutex_unlock(&service->dispatching);
    }
    if (status == UCS_OK) {
        watch->kind = kind;
        watch->generation = generation;
        service->watches++;
    }
    stop_if_idle(service);
    pthread_mutex_unlock(&service->lifecycle);
    return status;
}

static void withdraw(wf_service_watch_t *watch, bool closing)
{
    service_t *service = &services[watch->kind];
    pthread_mutex_lock(&service->lifecycle);
    if (watch->generation == generation) {
        pthread_mutex_lock(&service->dispatching);
        wf_events_watch(&service->events, &watch->watch, 0);
        if (watch->finish)
            wf_list_remove(&watch->node);
        pthread_mutex_unlock(&service->dispatching);
        service->watches--;
    }
    watch->generation = watch->watch.interest = 0;
    if (closing)
        wf_events_close(&service->events, &watch->watch);
    stop_if_idle(service);
    pthread_mutex_unlock(&service->lifecycle);
}

void wf_service_remove(wf_service_watch_t *watch)
{
    withdraw(watch, false);
}

void wf_service_close(wf_service_watch_t *watch)
{
    withdraw(watch, true);
}
