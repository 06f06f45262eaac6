/* Answers each request in the way that it came, for any number of clients. */
#include "tools/io_demo/roles.h"

#include <inttypes.h>
#include <stdlib.h>

struct server {
    struct wf_io_process *process;
    ucp_listener_h listener;
    struct wf_io_tally recent, all;
    bool saw_wrong_data;
};

/* The owner of a connection. */
struct client {
    struct server *server;
    wf_time_t accepted_at;
    struct wf_io_tally recent;
    char name[WF_IO_NAME_SIZE];
};

static void on_request(struct wf_io_connection *connection, struct wf_io_message *message)
{
    struct client *client = connection->owner;
    struct server *server = client->server;

    if (message->is_reply) {
        wf_io_connection_fail(connection, "it sent a reply");
        return;
    }
    if (message->right_bytes != message->size) {
        wf_io_log(server->process, stderr, "wrong data in write %" PRIu64 " from %s: byte %u of %u",
                  message->serial, client->name, message->right_bytes, message->size);
        server->saw_wrong_data = true;
    }
    if (server->process->options.is_verbose)
        wf_io_log(server->process, stdout, "%s %" PRIu64 " of %u bytes, for %s",
                  wf_io_operation_names[message->operation], message->serial, message->size,
                  client->name);
    wf_io_count(&client->recent, message->operation, message->size);
    wf_io_count(&server->recent, message->operation, message->size);
    wf_io_count(&server->all, message->operation, message->size);
    message->is_reply = true;
    wf_io_connection_send(connection, message);
}

static void on_connection_request(ucp_conn_request_h request, void *argument)
{
    struct server *server = argument;
    struct client *client = wf_cli_need(calloc(1, sizeof(*client)));
    ucp_conn_request_attr_t about = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR |
                                                   UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};

    wf_cli_check(ucp_conn_request_query(request, &about), "query a connection request");
    wf_io_name_address(&about.client_address, client->name);
    wf_io_log(server->process, stdout, "accepted %s, client_id %" PRIu64, client->name,
              about.client_id);
    client->server = server;
    client->accepted_at = server->process->now;
    wf_io_connection_open(
        server->process,
        (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request},
        on_request, client);
}

static void drop(struct wf_io_connection *connection)
{
    free(connection->owner);
    wf_io_connection_close(connection);
}

static void drop_failed_clients(struct wf_io_process *process)
{
    wf_list_for_each (connection, &process->connections, struct wf_io_connection, node) {
        const struct client *client = connection->owner;
        if (!client)
            continue;
        if (!connection->is_ready &&
            process->now - client->accepted_at > process->options.connect_timeout)
            wf_io_connection_fail(connection, "it did not greet within the time of -n");
        if (connection->failure) {
            wf_io_log(process, stdout, "%s left: %s", client->name, connection->failure);
            drop(connection);
        }
    }
}

/* A port that is in use may be free later. */
static void start_listening(struct server *server)
{
    struct wf_io_process *process = server->process;
    const struct wf_io_address *address = &process->options.bind;
    const ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(const struct sockaddr *)&address->storage, address->length},
        .conn_handler = {on_connection_request, server},
    };
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    char name[WF_IO_NAME_SIZE];
    ucs_status_t status;

    wf_io_name_address(&address->storage, name);
    for (uint64_t attempts = 1;
         (status = ucp_listener_create(process->worker, &params, &server->listener)) != UCS_OK;
         attempts++) {
        if (status != UCS_ERR_BUSY || attempts == process->options.attempts ||
            wf_io_is_interrupted())
            wf_cli_fail("cannot listen on %s: %s; see -p and --bind", name,
                        ucs_status_string(status));
        wf_io_log(process, stderr, "%s is in use; trying again", name);
        for (wf_time_t start = process->now;
             process->now - start < process->options.retry_interval && !wf_io_is_interrupted();)
            wf_io_process_advance(process);
    }
    wf_cli_check(ucp_listener_query(server->listener, &bound), "query the listener");
    wf_io_name_address(&bound.sockaddr, name);
    printf("Listening on %s\n", name);
    wf_cli_flush();
}

/* An idle server says nothing. */
static void report(struct server *server, wf_time_t time)
{
    size_t count = 0;
    char title[32];

    if (!server->recent.count[WF_IO_READ] && !server->recent.count[WF_IO_WRITE])
        return;
    wf_list_for_each (connection, &server->process->connections, struct wf_io_connection, node) {
        struct client *client = connection->owner;
        if (!client)
            continue;
        if (server->process->options.reports_each_connection)
            wf_io_report(server->process, client->name, &client->recent, time);
        client->recent = (struct wf_io_tally){0};
        count++;
    }
    snprintf(title, sizeof(title), "active:%zu", count);
    wf_io_report(server->process, title, &server->recent, time);
    server->recent = (struct wf_io_tally){0};
}

bool wf_io_run_server(struct wf_io_process *process)
{
    struct server server = {.process = process};

    start_listening(&server);
    wf_time_t started_at = process->now, reported_at = started_at;
    while (!wf_io_is_interrupted()) {
        wf_io_connections_advance(process);
        drop_failed_clients(process);
        if (process->now - reported_at >= process->options.report_interval) {
            report(&server, process->now - reported_at);
            reported_at = process->now;
        }
    }

    ucp_listener_destroy(server.listener);
    wf_list_for_each (connection, &process->connections, struct wf_io_connection, node) {
        if (connection->owner)
            drop(connection);
    }
    wf_io_report(process, "overall", &server.all, process->now - started_at);
    return !server.saw_wrong_data;
}
