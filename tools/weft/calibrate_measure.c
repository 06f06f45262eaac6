/* weft calibrate: the measurements. Each takes a fixed time, however slow the machine is. */
#include "core/context.h"
#include "tools/common/check.h"
#include "tools/weft/calibrate.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DURATION (200 * WF_MILLISECOND)
#define LEAST_CPU_SHARE 0.7

enum {
    MOST_SAMPLES = 1 << 16,
    SHORT_BATCH = 16, /* round trips between two looks at the clock */
    COPY_SIZE = 16 << 10,
    PATIENCE = 30, /* seconds for a peer to do its part */
    ADDRESS_SIZE = 4096,
};

struct end {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h ep;
    char *outgoing, *incoming;
    size_t size; /* of the messages being timed */
};

static const ucp_request_param_t plain;

static char *touched_buffer(void)
{
    return memset(wf_cli_need(aligned_alloc((size_t)getpagesize(), WF_CALIBRATE_LARGE)), 1,
                  WF_CALIBRATE_LARGE);
}

static int rising(const void *left, const void *right)
{
    wf_time_t a = *(const wf_time_t *)left, b = *(const wf_time_t *)right;
    return (a > b) - (a < b);
}

/* The median time of `step`, which interruptions and a cold start hardly move. */
static double time_step(void (*step)(struct end *), struct end *end, unsigned batch)
{
    static wf_time_t samples[MOST_SAMPLES];
    size_t count = 0;
    for (wf_time_t start = wf_now(), last = start; last - start < DURATION; count++) {
        for (unsigned i = 0; i < batch; i++)
            step(end);
        wf_time_t now = wf_now();
        samples[count % MOST_SAMPLES] = now - last;
        last = now;
    }
    count = wf_min(count, MOST_SAMPLES);
    qsort(samples, count, sizeof *samples, rising);
    wf_time_t median = samples[count / 2];
    return (double)median / batch;
}

static void copy(struct end *end)
{
    memcpy(end->incoming, end->outgoing, end->size);
    __asm__ volatile("" : : : "memory");
}

double wf_calibrate_copy(void)
{
    struct end end = {
        .outgoing = touched_buffer(), .incoming = touched_buffer(), .size = COPY_SIZE};
    double time = time_step(copy, &end, SHORT_BATCH);
    free(end.outgoing);
    free(end.incoming);
    return time / COPY_SIZE;
}

/* ---- the two ends ---- */

static struct end open_end(const wf_settings_t *settings, int socket)
{
    struct end end = {.outgoing = touched_buffer(), .incoming = touched_buffer()};
    wf_cli_check(
        wf_context_create(&(ucp_params_t){.features = UCP_FEATURE_TAG}, settings, &end.context),
        "create a context");
    wf_cli_check(ucp_worker_create(end.context, &(ucp_worker_params_t){0}, &end.worker),
                 "create a worker");
    ucp_address_t *own;
    size_t length;
    wf_cli_check(ucp_worker_get_address(end.worker, &own, &length), "get an address");
    uint64_t other[ADDRESS_SIZE / sizeof(uint64_t)];
    if (send(socket, own, length, MSG_NOSIGNAL) < 0 || recv(socket, other, sizeof other, 0) <= 0)
        wf_cli_fail("the other process has ended");
    ucp_worker_release_address(end.worker, own);
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = (const ucp_address_t *)other};
    wf_cli_check(ucp_ep_create(end.worker, &params, &end.ep), "connect");
    return end;
}

static void close_end(struct end *end)
{
    ucp_worker_destroy(end->worker);
    ucp_cleanup(end->context);
    free(end->outgoing);
    free(end->incoming);
}

/* The tag is the size. */
static void send_one(struct end *end)
{
    wf_cli_check(
        wf_cli_await(ucp_tag_send_nbx(end->ep, end->outgoing, end->size, end->size, &plain),
                     end->worker, NULL),
        "send");
}

static size_t receive_one(struct end *end)
{
    static const ucp_request_param_t with_request = {.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
    void *request =
        ucp_tag_recv_nbx(end->worker, end->incoming, WF_CALIBRATE_LARGE, 0, 0, &with_request);
    if (UCS_PTR_IS_ERR(request))
        wf_cli_check(UCS_PTR_STATUS(request), "receive");
    ucp_tag_recv_info_t info;
    while (ucp_tag_recv_request_test(request, &info) == UCS_INPROGRESS)
        ucp_worker_progress(end->worker);
    wf_cli_check(wf_cli_await(request, end->worker, NULL), "receive");
    return info.length;
}

static void round_trip(struct end *end)
{
    send_one(end);
    receive_one(end);
}

/* An empty message ends it. */
static _Noreturn void echo(const wf_settings_t *settings, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    struct end end = open_end(settings, socket);
    while ((end.size = receive_one(&end)))
        send_one(&end);
    close_end(&end);
    _exit(EXIT_SUCCESS);
}

static double time_one_way(struct end *end, size_t size)
{
    end->size = size;
    round_trip(end);
    return time_step(round_trip, end, size < WF_CALIBRATE_LARGE ? SHORT_BATCH : 1) / 2;
}

static void give_up(int signal)
{
    (void)signal;
    static const char text[] = "weft: the other process does not answer; try weft doctor\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(EXIT_FAILURE);
}

/* Nothing of the user's settings may lead off this host, or change what is timed. */
static wf_settings_t settings_for(const wf_settings_t *users, const char *transports,
                                  const char *scheme)
{
    const char *const changes[][2] = {{"TLS", transports},          {"RNDV_SCHEME", scheme},
                                      {"NET_DEVICES", "lo"},        {"SHM_DEVICES", "all"},
                                      {"ZCOPY_THRESH", "auto"},     {"PROTO_INFO", "n"},
                                      {"CALIBRATION_FILE", "none"}, {"WARN_INVALID_CONFIG", "n"}};
    wf_settings_t settings = *users;
    for (size_t i = 0; i < WF_COUNT(changes); i++)
        wf_cli_check(wf_settings_modify(&settings, changes[i][0], changes[i][1]),
                     "change a setting");
    settings.rndv_thresh = settings.rndv_thresh_intra = WF_CALIBRATE_SMALL;
    return settings;
}

struct wf_calibrate_times wf_calibrate_messages(const wf_settings_t *settings,
                                                const char *transports, const char *scheme)
{
    wf_settings_t own = settings_for(settings, transports, scheme);
    int sockets[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0 ? fork() : -1;
    if (child < 0)
        wf_cli_fail("cannot start a second process: %m");
    close(sockets[!child]);
    if (!child)
        echo(&own, sockets[0]);

    signal(SIGALRM, give_up);
    alarm(PATIENCE);
    struct end end = open_end(&own, sockets[1]);
    wf_time_t start = wf_now();
    clock_t cpu_start = clock();
    struct wf_calibrate_times times;
    times.eager = time_one_way(&end, sizeof(uint64_t));
    times.small = time_one_way(&end, WF_CALIBRATE_SMALL);
    times.large = time_one_way(&end, WF_CALIBRATE_LARGE);
    times.was_disturbed = (double)(clock() - cpu_start) / CLOCKS_PER_SEC <
                          LEAST_CPU_SHARE * (double)(wf_now() - start) / WF_SECOND;

    end.size = 0;
    send_one(&end);
    waitpid(child, NULL, 0);
    alarm(0);
    close_end(&end);
    close(sockets[1]);
    return times;
}
