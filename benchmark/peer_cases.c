/* Starting, connecting and ending, and what many peers cost. `size` counts the peers. */
#include "cases.h"
#include "tag_steps.h"

#include <arpa/inet.h>
#include <sys/socket.h>

/* As finish(), where a second worker has to progress too. */
static void finish_with(ucp_worker_h second, ucs_status_ptr_t request)
{
    while (UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucp_worker_progress(second);
        ucp_worker_progress(worker);
    }
    finish(request);
}

static double proportional_kib(void)
{
    char line[256];
    double kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    MUST(file);
    while (fgets(line, sizeof line, file) && sscanf(line, "Pss: %lf", &kib) != 1) {
    }
    fclose(file);
    return kib;
}

/* Memory that each further worker costs, once a peer has sent it a message. */
static double peer_memory(void)
{
    double before = proportional_kib();
    for (size_t i = 0; i < size; i++) {
        uint64_t value = i, got;
        ucp_worker_h added = new_worker(UCS_THREAD_MODE_SINGLE);
        char remote[BLOB];
        swap_addresses(added, remote);
        void *sent = ucp_tag_send_nbx(connect_to(worker, remote), &value, 8, TAG_DATA, &PLAIN);
        void *request = ucp_tag_recv_nbx(added, &got, 8, TAG_DATA, FULL_MASK, &PLAIN);
        finish_with(added, sent);
        finish_with(added, request);
        MUST(got == value);
        char in[BLOB];
        MUST(send(control_fd, "", 1, 0) == 1);
        while (recv(control_fd, in, BLOB, MSG_DONTWAIT) < 0) {
            ucp_worker_progress(added);
            ucp_worker_progress(worker);
        }
    }
    return (proportional_kib() - before) / size;
}

/* `size` further workers each talk to the other side's main worker, then fall silent. */
static void gather_crowd(void)
{
    char remote[BLOB];
    swap_addresses(worker, remote);
    for (size_t i = 0; i < size; i++) {
        ucp_worker_h added = new_worker(UCS_THREAD_MODE_SINGLE);
        ucp_ep_h from_added = connect_to(added, remote);
        for (uint64_t value = 0, got; value < WINDOW; value++) {
            void *sent = ucp_tag_send_nbx(from_added, &value, 8, TAG_DATA, &PLAIN);
            void *request = ucp_tag_recv_nbx(worker, &got, 8, TAG_DATA, FULL_MASK, &PLAIN);
            finish_with(added, sent);
            finish_with(added, request);
            MUST(got == value);
        }
    }
    allocate_buffers(8, 1);
}

static double startup(void)
{
    allocate_buffers(size, 1);
    barrier();
    double start = now();
    open_library(0, UCS_THREAD_MODE_SINGLE);
    tag_pingpong();
    return (now() - start) * 1e6;
}

/* ---- many endpoints, all to the one worker of the other rank ---- */

static ucp_ep_h *endpoints;
static size_t endpoint_count;

static void trip_through(ucp_ep_h other)
{
    ucp_ep_h usual = ep;
    ep = other;
    tag_pingpong();
    ep = usual;
}

/* Each carries a round trip, since a library may put off connecting. */
static void open_endpoints(void)
{
    char remote[BLOB];
    endpoint_count = size;
    MUST(endpoints = calloc(endpoint_count, sizeof *endpoints));
    allocate_buffers(8, 1);
    swap_addresses(worker, remote);
    for (size_t i = 0; i < endpoint_count; i++)
        endpoints[i] = connect_to(worker, remote);
    for (size_t i = 0; i < endpoint_count; i++)
        trip_through(endpoints[i]);
}

static double connect_time(void)
{
    double start = now();
    open_endpoints();
    return (now() - start) / endpoint_count * 1e6;
}

static double endpoint_memory(void)
{
    double before = proportional_kib();
    open_endpoints();
    return (proportional_kib() - before) / endpoint_count;
}

static void trip_through_next(void)
{
    trip_through(endpoints[serial % endpoint_count]);
}

static void progress_once(void)
{
    ucp_worker_progress(worker);
}

static double shutdown_time(void)
{
    double start = now();
    void **closing = calloc(endpoint_count, sizeof *closing);
    MUST(closing);
    for (size_t i = 0; i < endpoint_count; i++)
        closing[i] = ucp_ep_close_nbx(endpoints[i], &PLAIN);
    for (size_t i = 0; i < endpoint_count; i++)
        finish(closing[i]);
    free(closing);
    finish(ucp_ep_close_nbx(ep, &PLAIN));
    barrier();
    ucp_worker_destroy(worker);
    worker = NULL;
    ucp_cleanup(context);
    return (now() - start) / endpoint_count * 1e6;
}

/* ---- connection by listener: rank 1 is the server ---- */

static struct sockaddr_in server;
static ucp_conn_request_h knock;

static void on_knock(ucp_conn_request_h request, void *unused)
{
    (void)unused;
    knock = request;
}

static void listen_on_loopback(void)
{
    server = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    ucp_listener_params_t params = {.field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
                                                  UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
                                    .sockaddr = {(void *)&server, sizeof server},
                                    .conn_handler.cb = on_knock};
    ucp_listener_attr_t attr = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener;
    char in[BLOB];
    OK(ucp_listener_create(worker, &params, &listener));
    OK(ucp_listener_query(listener, &attr));
    swap(&attr.sockaddr, sizeof server, in);
    memcpy(&server, in, sizeof server);
}

static void ignore_departure(void *unused, ucp_ep_h left, ucs_status_t status)
{
    (void)unused, (void)left, (void)status;
}

/* From the client's first call to the end of a round trip, and both ends' closing. */
static void visit_listener(void)
{
    while (rank == 1 && !knock)
        ucp_worker_progress(worker);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      (rank ? UCP_EP_PARAM_FIELD_CONN_REQUEST
                            : UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler.cb = ignore_departure,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {(void *)&server, sizeof server},
        .conn_request = knock};
    ucp_ep_h visit;
    knock = NULL;
    OK(ucp_ep_create(worker, &params, &visit));
    trip_through(visit);

    /* The close that comes second may find the peer gone. */
    void *closing = ucp_ep_close_nbx(visit, &PLAIN);
    if (!UCS_PTR_IS_PTR(closing))
        return;
    while (ucp_request_check_status(closing) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    ucp_request_free(closing);
}

const case_t PEER_CASES[] = {
    {"startup", .once = startup, .unit = "us", .bare = true},
    {"peer_memory", .once = peer_memory, .unit = "KiB"},
    {"tag_lat_crowd", tag_pingpong, HALF_TRIP, .prepare = gather_crowd},
    {"eps_connect", .once = connect_time, .unit = "us"},
    {"eps_memory", .once = endpoint_memory, .unit = "KiB"},
    {"eps_idle", progress_once, PER_STEP, .prepare = open_endpoints},
    {"eps_lat", trip_through_next, HALF_TRIP, .prepare = open_endpoints},
    {"eps_shutdown", .once = shutdown_time, .unit = "us", .prepare = open_endpoints},
    {"listener", visit_listener, PER_STEP, .prepare = listen_on_loopback},
    {0},
};
