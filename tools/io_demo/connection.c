#include "tools/io_demo/connection.h"

#include <stdlib.h>
#include <string.h>

#define PROGRAM "weft-io 1" /* the version of the messages */
#define AM_ID 0
#define WHOLE_TAG (~(ucp_tag_t)0)
#define CONNECTION_BITS (WHOLE_TAG << 32)

enum tag_kind {
    TAG_MESSAGE,
    TAG_CHUNK /* chunks are sent and received in the order of their messages */
};

/* A message on its way, with its data. */
struct transfer {
    wf_list_t node;
    bool is_inbound;
    struct wf_io_buffer *buffer;
    ucp_dt_iov_t *chunks;
    size_t chunk_count;
    ucs_status_ptr_t *requests;
    size_t request_count, done_count;
    struct wf_io_message message; /* last, as its padding follows */
};

static const ucp_request_param_t no_params = {0};

static ucp_tag_t tag_of(const struct wf_io_greeting *receiver, enum tag_kind kind)
{
    return (ucp_tag_t)receiver->connection_id << 32 | kind;
}

void wf_io_connection_fail(struct wf_io_connection *connection, const char *reason)
{
    if (!connection->failure)
        connection->failure = reason;
}

/* Whether what a UCP call returned is over, in which case it becomes NULL. */
static bool is_over(struct wf_io_connection *connection, ucs_status_ptr_t *request)
{
    ucs_status_t status = UCS_PTR_STATUS(*request);

    if (UCS_PTR_IS_PTR(*request)) {
        if ((status = ucp_request_check_status(*request)) == UCS_INPROGRESS)
            return false;
        ucp_request_free(*request);
    }
    if (status != UCS_OK)
        wf_io_connection_fail(connection, ucs_status_string(status));
    *request = NULL;
    return true;
}

/* ---- transfers ---- */

static size_t data_size(const struct wf_io_message *message)
{
    return (message->operation == WF_IO_WRITE) != message->is_reply ? message->size : 0;
}

static bool is_sound(const struct wf_io_message *message)
{
    return message->operation < WF_IO_OPERATIONS && message->is_reply <= 1 && message->size >= 1 &&
           message->size <= WF_IO_MAX_SIZE &&
           message->size <= (uint64_t)message->chunk_size * WF_IO_MAX_CHUNKS &&
           message->length >= sizeof(*message) && message->length <= WF_IO_MAX_REQUEST;
}

static struct transfer *start_transfer(struct wf_io_connection *connection,
                                       const struct wf_io_message *message, bool is_inbound)
{
    struct transfer *transfer = wf_cli_need(calloc(1, sizeof(*transfer) + message->length));
    size_t size = data_size(message), step = message->chunk_size;

    transfer->message = *message;
    transfer->is_inbound = is_inbound;
    transfer->chunk_count = (size + step - 1) / step;
    transfer->chunks = wf_cli_need(calloc(transfer->chunk_count + 1, sizeof(ucp_dt_iov_t)));
    transfer->requests = wf_cli_need(calloc(transfer->chunk_count + 1, sizeof(ucs_status_ptr_t)));
    if (size)
        transfer->buffer = wf_io_buffer_take(connection->process, size);
    for (size_t i = 0, offset = 0; offset < size; i++, offset += step)
        transfer->chunks[i] =
            (ucp_dt_iov_t){transfer->buffer->data + offset, wf_min(step, size - offset)};
    wf_list_append(&connection->transfers, &transfer->node);
    return transfer;
}

static void add_request(struct transfer *transfer, ucs_status_ptr_t request)
{
    transfer->requests[transfer->request_count++] = request;
}

static ucp_request_param_t data_params(const struct transfer *transfer)
{
    ucp_mem_h handle = transfer->buffer ? transfer->buffer->handle : NULL;

    return (ucp_request_param_t){.op_attr_mask = handle ? UCP_OP_ATTR_FIELD_MEMH : 0,
                                 .memh = handle};
}

static void finish_transfer(struct wf_io_connection *connection, struct transfer *transfer)
{
    struct wf_io_message message = transfer->message;
    bool is_delivered = transfer->is_inbound && !connection->failure;

    if (transfer->buffer) {
        if (is_delivered && message.is_checked)
            message.right_bytes = wf_io_buffer_check(transfer->buffer, message.size, message.key);
        wf_io_buffer_give_back(connection->process, transfer->buffer);
    }
    wf_list_remove(&transfer->node);
    free(transfer->chunks);
    free(transfer->requests);
    free(transfer);
    if (is_delivered)
        connection->on_message(connection, &message);
}

static void advance_transfers(struct wf_io_connection *connection)
{
    wf_list_for_each (transfer, &connection->transfers, struct transfer, node) {
        while (transfer->done_count < transfer->request_count &&
               is_over(connection, &transfer->requests[transfer->done_count]))
            transfer->done_count++;
        if (transfer->done_count == transfer->request_count)
            finish_transfer(connection, transfer);
    }
}

/* ---- sending ---- */

static void send_by_am(struct wf_io_connection *connection, struct transfer *transfer)
{
    const ucp_request_param_t whole = data_params(transfer);
    const ucp_request_param_t in_chunks = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                           .datatype = ucp_dt_make_iov()};
    bool is_whole = transfer->chunk_count <= 1;

    add_request(transfer,
                ucp_am_send_nbx(connection->endpoint, AM_ID, &transfer->message,
                                transfer->message.length,
                                is_whole ? transfer->chunks->buffer : transfer->chunks,
                                is_whole ? transfer->chunks->length : transfer->chunk_count,
                                is_whole ? &whole : &in_chunks));
}

static void send_by_tags(struct wf_io_connection *connection, struct transfer *transfer)
{
    const ucp_request_param_t params = data_params(transfer);

    add_request(transfer,
                ucp_tag_send_nbx(connection->endpoint, &transfer->message, transfer->message.length,
                                 tag_of(&connection->theirs, TAG_MESSAGE), &no_params));
    for (size_t i = 0; i < transfer->chunk_count; i++)
        add_request(transfer, ucp_tag_send_nbx(connection->endpoint, transfer->chunks[i].buffer,
                                               transfer->chunks[i].length,
                                               tag_of(&connection->theirs, TAG_CHUNK), &params));
}

void wf_io_connection_send(struct wf_io_connection *connection, const struct wf_io_message *message)
{
    struct transfer *transfer = start_transfer(connection, message, false);

    transfer->message.connection_id = connection->theirs.connection_id;
    if (transfer->buffer && message->is_checked)
        wf_io_buffer_fill(transfer->buffer, message->size, message->key);
    (message->by_am ? send_by_am : send_by_tags)(connection, transfer);
    connection->process->idle_rounds = 0;
}

/* ---- receiving ---- */

static struct transfer *accept_message(struct wf_io_connection *connection,
                                       const struct wf_io_message *message)
{
    if (!is_sound(message))
        wf_io_connection_fail(connection, "it sent a malformed message");
    return connection->failure ? NULL : start_transfer(connection, message, true);
}

static ucs_status_t on_active_message(void *argument, const void *header, size_t header_size,
                                      void *data, size_t size, const ucp_am_recv_param_t *param)
{
    struct wf_io_process *process = argument;
    struct wf_io_message message = {0};

    memcpy(&message, header, wf_min(header_size, sizeof(message)));
    wf_list_for_each (connection, &process->connections, struct wf_io_connection, node) {
        if (connection->ours.connection_id != message.connection_id)
            continue;
        if (size != data_size(&message))
            wf_io_connection_fail(connection, "it sent data of the wrong size");
        struct transfer *transfer = accept_message(connection, &message);
        if (!transfer || !transfer->buffer)
            break;
        const ucp_request_param_t params = data_params(transfer);
        if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)
            add_request(transfer, ucp_am_recv_data_nbx(process->worker, data,
                                                       transfer->buffer->data, size, &params));
        else
            memcpy(transfer->buffer->data, data, size);
    }
    return UCS_OK;
}

static void expect_tagged_message(struct wf_io_connection *connection)
{
    memset(&connection->inbox.message, 0, sizeof(connection->inbox.message));
    connection->message_receive =
        ucp_tag_recv_nbx(connection->process->worker, &connection->inbox, sizeof(connection->inbox),
                         tag_of(&connection->ours, TAG_MESSAGE), WHOLE_TAG, &no_params);
}

static void receive_tagged_messages(struct wf_io_connection *connection)
{
    struct transfer *transfer;

    while (is_over(connection, &connection->message_receive) &&
           (transfer = accept_message(connection, &connection->inbox.message))) {
        const ucp_request_param_t params = data_params(transfer);
        for (size_t i = 0; i < transfer->chunk_count; i++)
            add_request(transfer,
                        ucp_tag_recv_nbx(connection->process->worker, transfer->chunks[i].buffer,
                                         transfer->chunks[i].length,
                                         tag_of(&connection->ours, TAG_CHUNK), WHOLE_TAG, &params));
        expect_tagged_message(connection);
    }
}

/* ---- opening and closing ---- */

static void on_endpoint_error(void *connection, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    wf_io_connection_fail(connection, ucs_status_string(status));
}

struct wf_io_connection *wf_io_connection_open(struct wf_io_process *process,
                                               ucp_ep_params_t params, wf_io_handler_t *on_message,
                                               void *owner)
{
    const ucp_request_param_t all_of_it = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                           .flags = UCP_STREAM_RECV_FLAG_WAITALL};
    struct wf_io_connection *connection = wf_cli_need(malloc(sizeof(*connection)));
    size_t received;

    *connection = (struct wf_io_connection){.process = process,
                                            .on_message = on_message,
                                            .owner = owner,
                                            .ours = {PROGRAM, ++process->last_connection_id}};
    wf_list_init(&connection->transfers);
    wf_list_append(&process->connections, &connection->node);

    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler = (ucp_err_handler_t){on_endpoint_error, connection};
    ucs_status_t status = ucp_ep_create(process->worker, &params, &connection->endpoint);
    if (status != UCS_OK) {
        connection->endpoint = NULL;
        wf_io_connection_fail(connection, ucs_status_string(status));
        return connection;
    }
    connection->greeting_send = ucp_stream_send_nbx(connection->endpoint, &connection->ours,
                                                    sizeof(connection->ours), &no_params);
    connection->greeting_receive =
        ucp_stream_recv_nbx(connection->endpoint, &connection->theirs, sizeof(connection->theirs),
                            &received, &all_of_it);
    expect_tagged_message(connection);
    return connection;
}

static bool has_greeted(struct wf_io_connection *connection)
{
    return is_over(connection, &connection->greeting_send) &&
           is_over(connection, &connection->greeting_receive);
}

static void cancel(struct wf_io_connection *connection, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request))
        ucp_request_cancel(connection->process->worker, request);
}

void wf_io_connection_close(struct wf_io_connection *connection)
{
    const ucp_request_param_t by_force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                          .flags = UCP_EP_CLOSE_FLAG_FORCE};

    wf_io_connection_fail(connection, "closed");
    connection->owner = NULL;
    if (connection->endpoint)
        connection->close = ucp_ep_close_nbx(connection->endpoint, &by_force);

    /* Tag receives belong to the worker, so the endpoint's end does not end them. */
    cancel(connection, connection->message_receive);
    wf_list_for_each (transfer, &connection->transfers, struct transfer, node) {
        for (size_t i = 0; transfer->is_inbound && i < transfer->request_count; i++)
            cancel(connection, transfer->requests[i]);
    }
}

static void discard_unexpected(struct wf_io_connection *connection)
{
    ucp_worker_h worker = connection->process->worker;
    ucp_tag_t tag = tag_of(&connection->ours, TAG_MESSAGE);
    ucp_tag_recv_info_t info;

    for (ucp_tag_message_h left;
         (left = ucp_tag_probe_nb(worker, tag, CONNECTION_BITS, 1, &info));) {
        ucs_status_ptr_t request = ucp_tag_msg_recv_nbx(worker, NULL, 0, left, &no_params);
        if (UCS_PTR_IS_PTR(request))
            ucp_request_free(request);
    }
}

static void advance_closing(struct wf_io_connection *connection)
{
    advance_transfers(connection);
    if (wf_list_is_empty(&connection->transfers) && has_greeted(connection) &&
        is_over(connection, &connection->message_receive) &&
        is_over(connection, &connection->close)) {
        discard_unexpected(connection);
        wf_list_remove(&connection->node);
        free(connection);
    }
}

static void advance_open(struct wf_io_connection *connection)
{
    if (!connection->is_ready && has_greeted(connection)) {
        if (memcmp(connection->theirs.program, PROGRAM, sizeof(PROGRAM)) != 0)
            wf_io_connection_fail(connection, "it is not Weft's io_demo, of this version");
        connection->is_ready = !connection->failure;
    }
    if (connection->is_ready) {
        receive_tagged_messages(connection);
        advance_transfers(connection);
    }
}

void wf_io_connections_advance(struct wf_io_process *process)
{
    wf_io_process_advance(process);
    wf_list_for_each (connection, &process->connections, struct wf_io_connection, node) {
        if (connection->owner)
            advance_open(connection);
        else
            advance_closing(connection);
    }
}

void wf_io_connections_open(struct wf_io_process *process)
{
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = AM_ID,
        .cb = on_active_message,
        .arg = process,
    };

    wf_cli_check(ucp_worker_set_am_recv_handler(process->worker, &handler), "set a handler");
}

void wf_io_connections_close(struct wf_io_process *process)
{
    while (!wf_list_is_empty(&process->connections))
        wf_io_connections_advance(process);
}
