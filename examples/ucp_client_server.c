/*
 * An echo server and its client, which connect by IP address and port, and talk by stream, tagged
 * or active messages.
 *
 *     cc ucp_client_server.c -o ucp_client_server -lucp -lucs
 *     ./ucp_client_server &
 *     ./ucp_client_server -a 127.0.0.1 -c tag
 *
 * The client first writes its plan to the stream. Then it sends each message, and checks the echo.
 * The server takes one client at a time, and outlives any that fails.
 */
#include <ucp/api/ucp.h>

#include <getopt.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MESSAGE_TAG 42
#define MESSAGE_AM_ID 1
#define MAX_SIZE (1L << 30)
#define MAX_WAITING 64

static const char usage[] =
    "Usage: ucp_client_server [-l ADDRESS] [-p PORT] [-n CLIENTS]                 the server\n"
    "       ucp_client_server -a ADDRESS [-p PORT] [-c API] [-i COUNT] [-s BYTES] the client\n"
    "\n"
    "  -a ADDRESS   the server to connect to\n"
    "  -l ADDRESS   the address to listen on (0.0.0.0)\n"
    "  -p PORT      the server's port; with 0 it picks one (13337)\n"
    "  -n CLIENTS   exit after so many clients (never)\n"
    "  -c API       stream, tag or am (stream)\n"
    "  -i COUNT     messages to send (1)\n"
    "  -s BYTES     the size of each (16)\n"
    "\n"
    "Example:\n"
    "  ./ucp_client_server -n 1 &\n"
    "  ./ucp_client_server -a 127.0.0.1 -c am -s 1000000\n";

enum api {
    STREAM,
    TAG,
    AM,
    API_COUNT
};
static const char *const api_names[API_COUNT] = {"stream", "tag", "am"};

struct plan {
    uint32_t api;
    uint32_t count;
    uint32_t size;
};

struct options {
    const char *server;
    const char *listen_address;
    const char *port;
    long clients;
    struct plan plan;
};

struct connection {
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    ucs_status_t status; /* the first failure, after which every step does nothing */
    struct plan plan;
    char *inbox;

    /* An active message that the handler has seen. A large one's data is still at the sender. */
    bool am_arrived;
    void *am_to_fetch;
};

struct waiting_clients {
    ucp_listener_h listener;
    ucp_conn_request_h requests[MAX_WAITING];
    size_t added;
    size_t taken;
};

static const ucp_request_param_t defaults = {0};

static _Noreturn void fail(const char *action, const char *reason)
{
    fprintf(stderr, "ucp_client_server: cannot %s: %s\n", action, reason);
    exit(EXIT_FAILURE);
}

static void check(ucs_status_t status, const char *action)
{
    if (status != UCS_OK)
        fail(action, ucs_status_string(status));
}

static void note(struct connection *connection, ucs_status_t status)
{
    if (connection->status == UCS_OK)
        connection->status = status;
}

/*
 * Progresses the worker. If the caller's last call found nothing to do, and what the caller waits
 * for has still not come, it sleeps first.
 */
static void advance(ucp_worker_h worker, bool *idle)
{
    if (*idle)
        check(ucp_worker_wait(worker), "wait");
    *idle = ucp_worker_progress(worker) == 0;
}

static ucs_status_t await(struct connection *connection, ucs_status_ptr_t request)
{
    ucs_status_t status;

    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_STATUS(request);
    for (bool idle = false; (status = ucp_request_check_status(request)) == UCS_INPROGRESS;) {
        /* A tag receive belongs to the worker, so a failed endpoint does not end it. */
        if (connection->status != UCS_OK) {
            ucp_request_cancel(connection->worker, request);
            idle = false;
        }
        advance(connection->worker, &idle);
    }
    ucp_request_free(request);
    return status;
}

/* Whether it was sent, even if the connection has failed since. */
static bool send_message(struct connection *connection, enum api api, const void *data, size_t size)
{
    ucp_ep_h endpoint = connection->endpoint;
    ucs_status_ptr_t request;

    if (connection->status != UCS_OK)
        return false;
    if (api == STREAM)
        request = ucp_stream_send_nbx(endpoint, data, size, &defaults);
    else if (api == TAG)
        request = ucp_tag_send_nbx(endpoint, data, size, MESSAGE_TAG, &defaults);
    else
        request = ucp_am_send_nbx(endpoint, MESSAGE_AM_ID, NULL, 0, data, size, &defaults);

    ucs_status_t status = await(connection, request);
    note(connection, status);
    return status == UCS_OK;
}

static ucs_status_t on_active_message(void *argument, const void *header, size_t header_size,
                                      void *data, size_t size, const ucp_am_recv_param_t *param)
{
    struct connection *connection = argument;

    (void)header;
    (void)header_size;
    if (!connection->inbox || size != connection->plan.size || connection->am_arrived) {
        note(connection, UCS_ERR_INVALID_PARAM);
        return UCS_OK;
    }
    connection->am_arrived = true;
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
        connection->am_to_fetch = data;
        return UCS_INPROGRESS; /* keeps `data` valid */
    }
    memcpy(connection->inbox, data, size);
    return UCS_OK;
}

static ucs_status_ptr_t receive_active_message(struct connection *connection)
{
    for (bool idle = false; !connection->am_arrived && connection->status == UCS_OK;)
        advance(connection->worker, &idle);

    void *to_fetch = connection->am_to_fetch;
    connection->am_arrived = false;
    connection->am_to_fetch = NULL;
    if (!to_fetch)
        return NULL;
    return ucp_am_recv_data_nbx(connection->worker, to_fetch, connection->inbox,
                                connection->plan.size, &defaults);
}

/* An active message goes to the connection's inbox, whatever `data` is. */
static void receive_message(struct connection *connection, enum api api, void *data, size_t size)
{
    const ucp_request_param_t all_of_it = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
        .flags = UCP_STREAM_RECV_FLAG_WAITALL,
    };
    ucs_status_ptr_t request;
    size_t received;

    if (connection->status != UCS_OK)
        return;
    if (api == STREAM)
        request = ucp_stream_recv_nbx(connection->endpoint, data, size, &received, &all_of_it);
    else if (api == TAG)
        request =
            ucp_tag_recv_nbx(connection->worker, data, size, MESSAGE_TAG, ~(ucp_tag_t)0, &defaults);
    else
        request = receive_active_message(connection);
    note(connection, await(connection, request));
}

static void on_endpoint_error(void *connection, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    note(connection, status);
}

static ucp_worker_h create_worker(ucp_context_h context)
{
    const ucp_worker_params_t params = {0};
    ucp_worker_h worker;

    check(ucp_worker_create(context, &params, &worker), "create a worker");
    return worker;
}

/* With a worker of its own, a connection cannot be handed what an earlier one left unread. */
static void open_connection(struct connection *connection, ucp_context_h context,
                            ucp_ep_params_t params)
{
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = MESSAGE_AM_ID,
        .cb = on_active_message,
        .arg = connection,
    };

    *connection = (struct connection){.worker = create_worker(context)};
    check(ucp_worker_set_am_recv_handler(connection->worker, &handler), "set the handler");
    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler = (ucp_err_handler_t){on_endpoint_error, connection};
    note(connection, ucp_ep_create(connection->worker, &params, &connection->endpoint));
}

static void close_connection(struct connection *connection)
{
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
        .flags = connection->status == UCS_OK ? 0 : UCP_EP_CLOSE_FLAG_FORCE,
    };

    if (connection->am_to_fetch)
        ucp_am_data_release(connection->worker, connection->am_to_fetch);
    if (connection->endpoint)
        await(connection, ucp_ep_close_nbx(connection->endpoint, &param));
    ucp_worker_destroy(connection->worker);
    free(connection->inbox);
}

static struct addrinfo *resolve(const char *host, const char *port)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    int error = getaddrinfo(host, port, &hints, &address);

    if (error != 0)
        fail("resolve the address", gai_strerror(error));
    return address;
}

static void run_client(ucp_context_h context, const struct options *options)
{
    const struct plan plan = options->plan;
    struct addrinfo *server = resolve(options->server, options->port);
    struct connection connection;
    char *message = malloc(plan.size);
    char ready;

    open_connection(&connection, context,
                    (ucp_ep_params_t){
                        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
                        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                        .sockaddr = {server->ai_addr, server->ai_addrlen},
                    });
    freeaddrinfo(server);
    connection.plan = plan;
    connection.inbox = malloc(plan.size);
    if (!message || !connection.inbox)
        fail("allocate the messages", "out of memory");

    send_message(&connection, STREAM, &plan, sizeof(plan));
    receive_message(&connection, STREAM, &ready, sizeof(ready));
    check(connection.status, "reach the server");

    for (uint32_t i = 0; i < plan.count; i++) {
        for (uint32_t j = 0; j < plan.size; j++)
            message[j] = (char)((i + j) % 127);
        send_message(&connection, plan.api, message, plan.size);
        receive_message(&connection, plan.api, connection.inbox, plan.size);
        check(connection.status, "exchange a message");
        if (memcmp(message, connection.inbox, plan.size) != 0)
            fail("exchange a message", "the echo differs from it");
    }
    printf("Sent %u messages of %u bytes by %s, and each came back intact\n", plan.count, plan.size,
           api_names[plan.api]);
    close_connection(&connection);
    free(message);
}

/* Whether every message went back. The client may close as soon as it has the last. */
static bool echo(struct connection *connection)
{
    const struct plan *plan = &connection->plan;

    receive_message(connection, STREAM, &connection->plan, sizeof(*plan));
    if (plan->api >= API_COUNT || plan->size < 1 || plan->size > MAX_SIZE)
        note(connection, UCS_ERR_INVALID_PARAM);
    else if (!(connection->inbox = malloc(plan->size)))
        note(connection, UCS_ERR_NO_MEMORY);
    bool all_sent = send_message(connection, STREAM, "", 1);
    if (all_sent)
        printf("Serving a client by %s\n", api_names[plan->api]);

    for (uint32_t i = 0; i < plan->count && all_sent; i++) {
        receive_message(connection, plan->api, connection->inbox, plan->size);
        all_sent = send_message(connection, plan->api, connection->inbox, plan->size);
    }
    return all_sent;
}

static void serve_client(ucp_context_h context, ucp_conn_request_h request)
{
    struct connection connection;

    open_connection(
        &connection, context,
        (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request});
    if (echo(&connection))
        printf("Echoed %u messages of %u bytes by %s\n", connection.plan.count,
               connection.plan.size, api_names[connection.plan.api]);
    else
        fprintf(stderr, "ucp_client_server: lost a client: %s\n",
                ucs_status_string(connection.status));

    /* Closing now could cut off the last echo. The client closes first, which fails this end. */
    for (bool idle = false; connection.status == UCS_OK;)
        advance(connection.worker, &idle);
    close_connection(&connection);
}

static void on_connection_request(ucp_conn_request_h request, void *argument)
{
    struct waiting_clients *waiting = argument;

    if (waiting->added - waiting->taken == MAX_WAITING)
        ucp_listener_reject(waiting->listener, request);
    else
        waiting->requests[waiting->added++ % MAX_WAITING] = request;
}

static void start_listening(ucp_worker_h worker, const struct options *options,
                            struct waiting_clients *waiting)
{
    struct addrinfo *address = resolve(options->listen_address, options->port);
    const ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {address->ai_addr, address->ai_addrlen},
        .conn_handler = {on_connection_request, waiting},
    };
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    char port[NI_MAXSERV] = "";

    check(ucp_listener_create(worker, &params, &waiting->listener), "listen");
    check(ucp_listener_query(waiting->listener, &bound), "query the listener");
    getnameinfo((struct sockaddr *)&bound.sockaddr, address->ai_addrlen, NULL, 0, port,
                sizeof(port), NI_NUMERICSERV);
    printf("Listening on %s:%s\n", options->listen_address, port);
    freeaddrinfo(address);
}

static void run_server(ucp_context_h context, const struct options *options)
{
    ucp_worker_h worker = create_worker(context);
    struct waiting_clients waiting = {0};

    start_listening(worker, options, &waiting);
    for (long served = 0; options->clients == 0 || served < options->clients; served++) {
        for (bool idle = false; waiting.taken == waiting.added;)
            advance(worker, &idle);
        serve_client(context, waiting.requests[waiting.taken++ % MAX_WAITING]);
    }
    while (waiting.taken < waiting.added)
        ucp_listener_reject(waiting.listener, waiting.requests[waiting.taken++ % MAX_WAITING]);
    ucp_listener_destroy(waiting.listener);
    ucp_worker_destroy(worker);
}

static _Noreturn void refuse(const char *problem, const char *text)
{
    fprintf(stderr, "ucp_client_server: %s '%s'; see --help\n", problem, text);
    exit(2);
}

static uint32_t parse_number(const char *text, long least, long most)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < least || value > most)
        refuse("bad or out-of-range number", text);
    return (uint32_t)value;
}

static enum api parse_api(const char *text)
{
    for (enum api api = STREAM; api < API_COUNT; api++) {
        if (strcasecmp(text, api_names[api]) == 0)
            return api;
    }
    refuse("-c takes stream, tag or am, not", text);
}

static void parse_options(int argc, char **argv, struct options *options)
{
    static const struct option long_options[] = {{"help", no_argument, NULL, 'h'}, {0}};

    for (int option;
         (option = getopt_long(argc, argv, ":a:l:p:n:c:i:s:h", long_options, NULL)) > 0;) {
        switch (option) {
        case 'a':
            options->server = optarg;
            break;
        case 'l':
            options->listen_address = optarg;
            break;
        case 'p':
            parse_number(optarg, 0, UINT16_MAX);
            options->port = optarg;
            break;
        case 'n':
            options->clients = parse_number(optarg, 1, INT32_MAX);
            break;
        case 'c':
            options->plan.api = parse_api(optarg);
            break;
        case 'i':
            options->plan.count = parse_number(optarg, 1, INT32_MAX);
            break;
        case 's':
            options->plan.size = parse_number(optarg, 1, MAX_SIZE);
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            refuse(option == ':' ? "no value after" : "unknown option", argv[optind - 1]);
        }
    }
    if (optind < argc)
        refuse("unexpected argument", argv[optind]);
}

int main(int argc, char **argv)
{
    struct options options = {
        .listen_address = "0.0.0.0",
        .port = "13337",
        .plan = {.api = STREAM, .count = 1, .size = 16},
    };
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_STREAM | UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
    };
    ucp_context_h context;

    parse_options(argc, argv, &options);
    setvbuf(stdout, NULL, _IOLBF, 0);
    check(ucp_init(&params, NULL, &context), "create a context");
    if (options.server)
        run_client(context, &options);
    else
        run_server(context, &options);
    ucp_cleanup(context);
    return EXIT_SUCCESS;
}
