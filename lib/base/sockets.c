#include "base/sockets.h"

#include "base/log.h"
#include "base/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

enum {
    MAX_TRACKED = 1 << 20, /* the kernel's usual ceiling for descriptors */
    DEFAULT_IDLE = 10,
    DEFAULT_COUNT = 10,
    MAX_SECONDS = 32767,
    MAX_COUNT = 127,
    MAX_RTO_SECONDS = 120,
    DISCARD_AT_ONCE = 16 << 10,
    DISCARD_ROUNDS = 1 << 14, /* more than a socket holds, but an end if the peer keeps sending */
};

/* By descriptor and without a lock, so that it can be read in a fork or an exit at any moment. */
static _Atomic uint8_t kinds[MAX_TRACKED];
static _Atomic int tracked_below;

void wf_socket_track(int fd, wf_socket_kind_t kind)
{
    if (fd < 0 || fd >= MAX_TRACKED)
        return;
    kinds[fd] = (uint8_t)kind;
    for (int below = tracked_below; kind != WF_SOCKET_NONE && below <= fd;)
        atomic_compare_exchange_weak(&tracked_below, &below, fd + 1);
}

/* The number stays taken, as a worker still has it, but by a socket that leads nowhere. */
static void disconnect(int fd)
{
    kinds[fd] = WF_SOCKET_NONE;
    int inert = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (inert >= 0) {
        dup3(inert, fd, O_CLOEXEC);
        close(inert);
    }
}

typedef struct {
    struct stat *files;
    size_t count;
} devices_t;

/* Blank memory takes its place, as the device's driver still has the address. */
static bool blank_if_of_device(const wf_map_t *map, const void *context)
{
    const devices_t *devices = context;
    for (size_t i = 0; i < devices->count; i++) {
        if (map->device == devices->files[i].st_dev && map->inode == devices->files[i].st_ino)
            (void)!mmap(wf_pointer(map->start), map->end - map->start, PROT_READ | PROT_WRITE,
                        MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return true;
}

/* Most drivers let a child inherit their doorbell pages, and each holds the device open. */
static void unmap_devices(void)
{
    devices_t devices = {0};
    for (int fd = 0; fd < tracked_below; fd++) {
        struct stat *more = kinds[fd] != WF_SOCKET_DEVICE
                                ? NULL
                                : reallocarray(devices.files, devices.count + 1, sizeof *more);
        if (more) {
            devices.files = more;
            devices.count += !fstat(fd, &more[devices.count]);
        }
    }
    if (devices.count)
        wf_maps_walk(blank_if_of_device, &devices);
    free(devices.files);
}

static void after_fork_in_child(void)
{
    unmap_devices();
    for (int fd = 0; fd < tracked_below; fd++) {
        if (kinds[fd] != WF_SOCKET_NONE)
            disconnect(fd);
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static bool has_output(int fd, bool loopback)
{
    int queued = 0;
    /* Loopback loses nothing, so there the wait for a delayed acknowledgement can be saved. */
    ioctl(fd, loopback ? SIOCOUTQNSD : SIOCOUTQ, &queued);
    return queued > 0 && poll(&(struct pollfd){.fd = fd}, 1, 0) == 0;
}

bool wf_socket_may_close(int fd, bool loopback)
{
    /* MSG_TRUNC copies nothing, but Valgrind and the sanitizers take the buffer as written. */
    char unread[DISCARD_AT_ONCE];
    ssize_t got = sizeof unread;
    for (int round = 0; got == sizeof unread && round < DISCARD_ROUNDS; round++)
        got = recv(fd, unread, sizeof unread, MSG_TRUNC);
    return (got < 0 && errno != EAGAIN) || !has_output(fd, loopback);
}

typedef struct {
    int fd;
    bool loopback;
} lingering_t;

/* Other threads may still read these, and must not see a stream from which bytes were discarded. */
static size_t take_sockets_with_output(lingering_t *taken, int below)
{
    size_t count = 0;
    for (int fd = 0; fd < below; fd++) {
        bool loopback = kinds[fd] == WF_SOCKET_TCP_LOOPBACK;
        if (kinds[fd] < WF_SOCKET_TCP || !has_output(fd, loopback))
            continue;
        taken[count] = (lingering_t){fcntl(fd, F_DUPFD_CLOEXEC, 0), loopback};
        if (taken[count].fd >= 0) {
            disconnect(fd);
            count++;
        }
    }
    return count;
}

/* For a program that exits without destroying its workers. */
__attribute__((destructor)) static void linger_at_exit(void)
{
    int below = tracked_below;
    lingering_t *sockets = below ? calloc((size_t)below, sizeof *sockets) : NULL;
    size_t count = sockets ? take_sockets_with_output(sockets, below) : 0;
    for (wf_time_t deadline = count ? wf_now() + WF_LINGER : 0; count && wf_now() < deadline;) {
        poll(NULL, 0, 1);
        for (size_t i = count; i-- > 0;) {
            if (wf_socket_may_close(sockets[i].fd, sockets[i].loopback)) {
                shutdown(sockets[i].fd, SHUT_WR);
                close(sockets[i].fd);
                sockets[i] = sockets[--count];
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        wf_socket_abandon(sockets[i].fd, i == 0);
        close(sockets[i].fd);
    }
    free(sockets);
    /* Unread input makes the kernel send a reset. After this the peer knows that it cut nothing. */
    for (int fd = 0; fd < below; fd++) {
        if (kinds[fd] >= WF_SOCKET_TCP)
            shutdown(fd, SHUT_WR);
    }
}

void wf_socket_abandon(int fd, bool warns)
{
    /* The kernel gives a closed socket up once its probes are as far apart as they may be. */
    setsockopt(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, &(int){1000 * MAX_RTO_SECONDS}, sizeof(int));
    if (warns)
        wf_warn("a TCP peer did not take what was sent within %d s of this side's end, and may "
                "lose it; end only once peers have received it",
                (int)(WF_LINGER / WF_SECOND));
}

static int to_seconds(wf_time_t time, int automatic)
{
    return time ? (int)wf_min((time - 1) / WF_SECOND + 1, MAX_SECONDS) : automatic;
}

wf_keepalive_t wf_keepalive_of(const wf_settings_t *settings)
{
    wf_time_t idle = settings->tcp_keepidle ? settings->tcp_keepidle : settings->keepalive_interval;
    size_t count = settings->tcp_keepcnt == WF_SIZE_AUTO ? DEFAULT_COUNT : settings->tcp_keepcnt;
    if (idle == UINT64_MAX || settings->tcp_keepintvl == UINT64_MAX || count == SIZE_MAX)
        return (wf_keepalive_t){0, 0, 0};

    int seconds = to_seconds(idle, DEFAULT_IDLE);
    return (wf_keepalive_t){seconds, to_seconds(settings->tcp_keepintvl, (seconds + 4) / 5),
                            (int)wf_min(wf_max(count, 1), MAX_COUNT)};
}

void wf_socket_keep_alive(int fd, const wf_settings_t *settings)
{
    wf_keepalive_t keepalive = wf_keepalive_of(settings);
    if (!keepalive.idle)
        return;
    /* Probes of a peer that is not reading grow minutes apart. Where the kernel can, cap that. */
    int longest_gap =
        (int)wf_min(wf_keepalive_time(keepalive) / (4 * WF_SECOND) + 1, MAX_RTO_SECONDS);
    const struct {
        int level, name, value;
    } options[] = {
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, keepalive.idle},
        {IPPROTO_TCP, TCP_KEEPINTVL, keepalive.interval},
        {IPPROTO_TCP, TCP_KEEPCNT, keepalive.count},
        {IPPROTO_TCP, TCP_RTO_MAX_MS, 1000 * longest_gap},
    };
    for (size_t i = 0; i < WF_COUNT(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}
