#include "tools/ucx_perftest/control.h"

#include "config.h"
#include "tools/common/cli.h"
#include "tools/ucx_perftest/ranks.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GREETING_SECONDS 5
#define MAX_SWAPPED WF_MIB

/* Equal only between programs that lay out and number things alike. */
struct greeting {
    char program[60];
    uint32_t params_size;
};

static _Noreturn void lose_peer(const struct wf_perf_control *control)
{
    wf_cli_fail("the %s went away before the run was over; its own output may say why",
                control->peer);
}

static void set_option(int socket, int level, int name, int value)
{
    if (setsockopt(socket, level, name, &value, sizeof(value)) != 0)
        wf_cli_fail("cannot set a socket option: %m");
}

/* 0 for none. */
static void set_timeout(int socket, int name, time_t seconds)
{
    const struct timeval timeout = {.tv_sec = seconds};

    if (setsockopt(socket, SOL_SOCKET, name, &timeout, sizeof(timeout)) != 0)
        wf_cli_fail("cannot set a socket's timeout: %m");
}

static struct addrinfo *resolve(const char *host, const struct wf_perf_options *options)
{
    const struct addrinfo hints = {
        .ai_family = options->ipv6 ? AF_INET6 : AF_INET,
        .ai_socktype = SOCK_STREAM,
        .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
    };
    struct addrinfo *addresses;
    char port[NI_MAXSERV];

    snprintf(port, sizeof(port), "%u", options->port);
    int error = getaddrinfo(host, port, &hints, &addresses);
    if (error != 0)
        wf_cli_fail("cannot find an %s address for '%s': %s",
                    options->ipv6 ? "IPv6" : "IPv4 (-6 selects IPv6)", host ?: "this host",
                    gai_strerror(error));
    return addresses;
}

static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        wf_cli_fail("cannot open a socket: %m");
    return fd;
}

static int connect_to_server(const struct wf_perf_options *options)
{
    struct addrinfo *addresses = resolve(options->server, options);
    int error = 0;

    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        int fd = open_socket(address);

        set_timeout(fd, SO_SNDTIMEO, GREETING_SECONDS);
        if (connect(fd, address->ai_addr, address->ai_addrlen) == 0) {
            set_timeout(fd, SO_SNDTIMEO, 0);
            freeaddrinfo(addresses);
            return fd;
        }
        error = errno == EINPROGRESS ? ETIMEDOUT : errno;
        close(fd);
    }
    wf_cli_fail("cannot connect to %s port %u: %s; start ucx_perftest there first", options->server,
                options->port, strerror(error));
}

/* `query` is getsockname or getpeername. */
static void announce(const char *what, int fd, typeof(getsockname) *query)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof(address);
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];

    if (query(fd, (struct sockaddr *)&address, &length) == 0 &&
        getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        printf("%s %s:%s\n", what, host, port);
}

static int accept_client(const struct wf_perf_options *options)
{
    struct addrinfo *address = resolve(options->bind_address, options);
    int listener = open_socket(address);

    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 1) != 0)
        wf_cli_fail("cannot listen on port %u: %m; check -p and --bind", options->port);
    freeaddrinfo(address);
    if (options->port == 0)
        announce("Listening on", listener, getsockname);
    puts("Waiting for connection...");
    wf_cli_flush();

    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        wf_cli_fail("cannot accept a client: %m");
    close(listener);
    announce("Accepted connection from", fd, getpeername);
    wf_cli_flush();
    return fd;
}

/* Each returns false if the connection ends or times out first. */
static bool send_all(int fd, const char *data, size_t length)
{
    for (ssize_t sent; length > 0; data += sent, length -= (size_t)sent) {
        if ((sent = TEMP_FAILURE_RETRY(send(fd, data, length, MSG_NOSIGNAL))) < 0)
            return false;
    }
    return true;
}

static bool receive_all(int fd, char *data, size_t length)
{
    for (ssize_t got; length > 0; data += got, length -= (size_t)got) {
        if ((got = TEMP_FAILURE_RETRY(recv(fd, data, length, 0))) <= 0)
            return false;
    }
    return true;
}

void wf_perf_control_send(struct wf_perf_control *control, const void *data, size_t length)
{
    if (control->socket < 0)
        wf_perf_ranks->send(data, length);
    else if (!send_all(control->socket, data, length))
        lose_peer(control);
}

void wf_perf_control_receive(struct wf_perf_control *control, void *data, size_t length)
{
    if (control->socket < 0)
        wf_perf_ranks->receive(data, length);
    else if (!receive_all(control->socket, data, length))
        lose_peer(control);
}

bool wf_perf_control_has_input(const struct wf_perf_control *control)
{
    if (control->socket < 0)
        return wf_perf_ranks->has_input();
    return poll(&(struct pollfd){.fd = control->socket, .events = POLLIN}, 1, 0) > 0;
}

void *wf_perf_control_swap(struct wf_perf_control *control, const void *data, size_t length)
{
    uint64_t size = length;

    if (!control)
        return memcpy(wf_cli_need(malloc(length)), data, length);
    wf_perf_control_send(control, &size, sizeof(size));
    wf_perf_control_send(control, data, length);
    wf_perf_control_receive(control, &size, sizeof(size));
    if (size == 0 || size > MAX_SWAPPED)
        wf_cli_fail("the %s sent an address or key of an impossible length", control->peer);

    /* UCP takes addresses and keys with no length, so leave zeros behind one that is cut short. */
    void *theirs = wf_cli_need(calloc(1, MAX_SWAPPED));
    wf_perf_control_receive(control, theirs, size);
    return theirs;
}

static void greet(const struct wf_perf_control *control)
{
    static const struct greeting ours = {"ucx_perftest of Weft " PACKAGE_VERSION "\n",
                                         sizeof(struct wf_perf_params)};
    struct greeting theirs;

    set_timeout(control->socket, SO_RCVTIMEO, GREETING_SECONDS);
    if (!send_all(control->socket, (const char *)&ours, sizeof(ours)) ||
        !receive_all(control->socket, (char *)&theirs, sizeof(theirs)) ||
        memcmp(&ours, &theirs, sizeof(ours)) != 0)
        wf_cli_fail("the %s did not answer as the ucx_perftest of Weft " PACKAGE_VERSION
                    " does; run that program at both ends",
                    control->peer);
    set_timeout(control->socket, SO_RCVTIMEO, 0);
}

static void *watch(void *argument)
{
    const struct wf_perf_control *control = argument;
    struct pollfd hangup = {.fd = control->socket, .events = POLLRDHUP};

    TEMP_FAILURE_RETRY(poll(&hangup, 1, -1));
    lose_peer(control);
}

void wf_perf_control_open(struct wf_perf_control *control, const struct wf_perf_options *options)
{
    control->peer = options->server ? "server" : "client";
    control->socket = -1;
    if (options->uses_mpi)
        return;
    control->socket = options->server ? connect_to_server(options) : accept_client(options);
    set_option(control->socket, IPPROTO_TCP, TCP_NODELAY, 1);

    /* A host that dies sends no hang-up. These notice within 20 seconds. */
    set_option(control->socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(control->socket, IPPROTO_TCP, TCP_KEEPIDLE, 5);
    set_option(control->socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(control->socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 15000);

    greet(control);
    if ((errno = pthread_create(&control->watcher, NULL, watch, control)) != 0)
        wf_cli_fail("cannot start a thread: %m");
}

void wf_perf_control_close(struct wf_perf_control *control)
{
    char goodbye = 0;

    if (control->socket < 0) {
        wf_perf_ranks->leave();
        return;
    }
    /* Neither side hangs up until it hears that the other has stopped watching. */
    pthread_cancel(control->watcher);
    pthread_join(control->watcher, NULL);
    wf_perf_control_send(control, &goodbye, sizeof(goodbye));
    wf_perf_control_receive(control, &goodbye, sizeof(goodbye));
    close(control->socket);
}
