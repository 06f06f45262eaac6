/* Keeps a window of operations in flight over its connections, and opens again those that fail. */
#include "tools/io_demo/roles.h"

#include <inttypes.h>
#include <stdlib.h>

struct operation {
    wf_list_t node;
    wf_time_t sent_at;
    struct wf_io_message request;
};

/* One place on the command line, through all of its connections. */
struct server {
    struct client *client;
    const struct wf_io_address *address;
    char name[WF_IO_NAME_SIZE];
    enum {
        WAITING,
        CONNECTING,
        CONNECTED,
        GIVEN_UP
    } state;
    wf_time_t since;
    uint64_t attempts; /* in a row, with no reply */
    bool was_tried;
    struct wf_io_connection *connection;
    wf_list_t in_flight;
    uint64_t in_flight_count;
    struct wf_io_tally recent;
};

struct client {
    struct wf_io_process *process;
    const struct wf_io_options *options;
    struct server *servers;
    size_t untried, connected, given_up, next_server;
    wf_list_t to_repeat;
    uint64_t created, in_flight, repeated;
    struct wf_io_tally recent, all;
    bool saw_wrong_data;
};

/* ---- operations ---- */

static struct operation *create_operation(struct client *client)
{
    const struct wf_io_options *options = client->options;
    struct operation *operation = wf_cli_need(calloc(1, sizeof(*operation)));
    struct wf_io_message *request = &operation->request;

    do
        request->operation = random() % WF_IO_OPERATIONS;
    while (!options->operations[request->operation]);
    request->serial = client->created++;
    request->key = (uint64_t)random() << 32 | random();
    request->size = options->least_size + random() % (options->most_size - options->least_size + 1);
    request->right_bytes = request->size;
    request->chunk_size = options->chunk_size;
    request->length = wf_max(options->request_size, sizeof(*request));
    request->is_checked = options->checks_data;
    request->by_am = options->by_am;
    return operation;
}

static void describe(const struct server *server, FILE *stream, const struct operation *operation,
                     const char *fate)
{
    const struct wf_io_message *request = &operation->request;

    wf_io_log(server->client->process, stream, "%s %" PRIu64 " of %u bytes, at %s: %s",
              wf_io_operation_names[request->operation], request->serial, request->size,
              server->name, fate);
}

static struct server *next_server_with_room(struct client *client)
{
    for (size_t i = 0; i < client->options->server_count; i++) {
        struct server *server = &client->servers[client->next_server];
        client->next_server = (client->next_server + 1) % client->options->server_count;
        if (server->state == CONNECTED &&
            server->in_flight_count < client->options->connection_window)
            return server;
    }
    return NULL;
}

static bool has_more_to_send(const struct client *client)
{
    return client->created < client->options->iterations || !wf_list_is_empty(&client->to_repeat);
}

static void fill_window(struct client *client)
{
    struct server *server;

    while (client->in_flight < client->options->window && has_more_to_send(client) &&
           (server = next_server_with_room(client))) {
        bool is_new = wf_list_is_empty(&client->to_repeat);
        struct operation *operation =
            is_new ? create_operation(client)
                   : WF_CONTAINER(wf_list_pop(&client->to_repeat), struct operation, node);
        operation->sent_at = client->process->now;
        wf_list_append(&server->in_flight, &operation->node);
        server->in_flight_count++;
        client->in_flight++;
        client->repeated += !is_new;
        wf_io_connection_send(server->connection, &operation->request);
    }
}

static void land(struct server *server, struct operation *operation)
{
    wf_list_remove(&operation->node);
    server->in_flight_count--;
    server->client->in_flight--;
}

static bool answers(const struct wf_io_message *reply, const struct wf_io_message *request)
{
    return reply->is_reply && reply->serial == request->serial && reply->key == request->key &&
           reply->operation == request->operation && reply->size == request->size;
}

static void on_reply(struct wf_io_connection *connection, struct wf_io_message *reply)
{
    struct server *server = connection->owner;
    struct client *client = server->client;

    wf_list_for_each (operation, &server->in_flight, struct operation, node) {
        if (!answers(reply, &operation->request))
            continue;
        if (reply->right_bytes != reply->size) {
            char *fate = wf_cli_format("wrong data at byte %u", reply->right_bytes);
            describe(server, stderr, operation, fate);
            free(fate);
            client->saw_wrong_data = true;
        } else if (client->options->is_verbose) {
            describe(server, stdout, operation, "done");
        }
        wf_io_count(&server->recent, reply->operation, reply->size);
        wf_io_count(&client->recent, reply->operation, reply->size);
        wf_io_count(&client->all, reply->operation, reply->size);
        server->attempts = 0;
        land(server, operation);
        free(operation);
        return;
    }
    wf_io_log(client->process, stderr, "%s sent a reply that matches no request", server->name);
    client->saw_wrong_data = true;
}

/* ---- connections ---- */

static void enter(struct server *server, unsigned state)
{
    struct client *client = server->client;

    client->connected += (state == CONNECTED) - (server->state == CONNECTED);
    client->given_up += state == GIVEN_UP;
    if (state != CONNECTING && !server->was_tried) {
        server->was_tried = true;
        client->untried--;
    }
    server->state = state;
    server->since = client->process->now;
}

static void connect_to(struct server *server)
{
    const struct wf_io_options *options = server->client->options;
    const ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR |
                      (options->source.length ? UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR : 0),
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER |
                 (options->client_id ? UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID : 0),
        .sockaddr = {(const struct sockaddr *)&server->address->storage, server->address->length},
        .local_sockaddr = {(const struct sockaddr *)&options->source.storage,
                           options->source.length},
    };

    server->connection = wf_io_connection_open(server->client->process, params, on_reply, server);
    server->attempts++;
    enter(server, CONNECTING);
}

static void disconnect(struct server *server)
{
    if (server->connection)
        wf_io_connection_close(server->connection);
    server->connection = NULL;
    wf_list_for_each (operation, &server->in_flight, struct operation, node) {
        land(server, operation);
        wf_list_append(&server->client->to_repeat, &operation->node);
    }
}

static void handle_failure(struct server *server)
{
    bool gives_up = server->attempts >= server->client->options->attempts;

    wf_io_log(server->client->process, stderr, "%s %s: %s; %s",
              server->state == CONNECTED ? "lost" : "cannot connect to", server->name,
              server->connection->failure, gives_up ? "giving up" : "trying again");
    disconnect(server);
    enter(server, gives_up ? GIVEN_UP : WAITING);
}

static void check_oldest_operation(struct server *server)
{
    const struct client *client = server->client;

    if (!server->in_flight_count ||
        client->process->now - wf_list_first(&server->in_flight, struct operation, node)->sent_at <
            client->options->reply_timeout)
        return;
    wf_io_connection_fail(server->connection, "no reply within the time of -t");
    if (client->options->lists_overdue) {
        wf_list_for_each (operation, &server->in_flight, struct operation, node)
            describe(server, stderr, operation, "in flight");
    }
}

static void tend(struct server *server)
{
    const struct client *client = server->client;
    wf_time_t elapsed = client->process->now - server->since;

    if (server->state == WAITING && elapsed >= client->options->retry_interval) {
        connect_to(server);
    } else if (server->state == CONNECTING && server->connection->is_ready) {
        wf_io_log(client->process, stdout, "Connected to server %s after %" PRIu64 " attempts",
                  server->name, server->attempts);
        enter(server, CONNECTED);
    } else if (server->state == CONNECTING && elapsed >= client->options->connect_timeout) {
        wf_io_connection_fail(server->connection, "no answer within the time of -n");
    } else if (server->state == CONNECTED) {
        check_oldest_operation(server);
    }
    if (server->connection && server->connection->failure)
        handle_failure(server);
}

/* ---- the run ---- */

static void report(struct client *client, wf_time_t time)
{
    char title[64];

    for (size_t i = 0; i < client->options->server_count; i++) {
        struct server *server = &client->servers[i];
        if (client->options->reports_each_connection)
            wf_io_report(client->process, server->name, &server->recent, time);
        server->recent = (struct wf_io_tally){0};
    }
    snprintf(title, sizeof(title), "active:%zu/%zu", client->connected,
             client->options->server_count);
    wf_io_report(client->process, title, &client->recent, time);
    client->recent = (struct wf_io_tally){0};
}

static void run(struct client *client)
{
    struct wf_io_process *process = client->process;
    const struct wf_io_options *options = client->options;
    wf_time_t started_at = process->now, reported_at = started_at;

    while (!wf_io_is_interrupted() && !client->saw_wrong_data &&
           client->given_up < options->server_count) {
        bool sends = has_more_to_send(client) && process->now - started_at < options->time_limit;
        if (!sends && !client->in_flight)
            break;
        /* Or a short run could end with some servers never tried. */
        if (sends && !client->untried)
            fill_window(client);
        wf_io_connections_advance(process);
        for (size_t i = 0; i < options->server_count; i++)
            tend(&client->servers[i]);
        if (process->now - reported_at >= options->report_interval) {
            report(client, process->now - reported_at);
            reported_at = process->now;
        }
    }
    if (options->reports_each_connection)
        report(client, process->now - reported_at);
    wf_io_report(process, "overall", &client->all, process->now - started_at);
}

/* NULL if all went well. */
static const char *complaint(const struct client *client)
{
    if (client->saw_wrong_data)
        return "wrong data";
    if (client->given_up)
        return "gave up on a server";
    if (!client->all.count[WF_IO_READ] && !client->all.count[WF_IO_WRITE])
        return "no operation completed";
    return NULL;
}

bool wf_io_run_client(struct wf_io_process *process)
{
    const struct wf_io_options *options = &process->options;
    struct client client = {
        .process = process,
        .options = options,
        .servers = wf_cli_need(calloc(options->server_count, sizeof(struct server))),
        .untried = options->server_count,
    };

    wf_list_init(&client.to_repeat);
    srandom(options->seed);
    wf_io_log(process, stdout, "random seed: %u", options->seed);
    for (size_t i = 0; i < options->server_count; i++) {
        struct server *server = &client.servers[i];
        *server = (struct server){.client = &client, .address = &options->servers[i]};
        wf_io_name_address(&server->address->storage, server->name);
        wf_list_init(&server->in_flight);
        connect_to(server);
    }

    run(&client);

    for (size_t i = 0; i < options->server_count; i++)
        disconnect(&client.servers[i]);
    wf_list_for_each (operation, &client.to_repeat, struct operation, node)
        free(operation);
    free(client.servers);

    const char *wrong = complaint(&client);
    if (client.repeated)
        wf_io_log(process, stdout, "repeated %" PRIu64 " operations", client.repeated);
    wf_io_log(process, wrong ? stderr : stdout, "Client exit with status '%s'", wrong ?: "OK");
    return !wrong;
}
