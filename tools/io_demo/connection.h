/*
 * Carries requests and replies, each with its data, by tags or by active messages. The two ends
 * first tell each other, by stream, the id by which each knows the connection.
 */
#ifndef WF_TOOLS_IO_DEMO_CONNECTION_H
#define WF_TOOLS_IO_DEMO_CONNECTION_H

#include "tools/io_demo/buffer.h"

/* A reply repeats its request. Data goes with the request to write, and with the reply to a read.
 */
struct wf_io_message {
    uint64_t serial;
    uint64_t key; /* of the data's pattern */
    uint32_t connection_id;
    uint32_t size, chunk_size;
    uint32_t right_bytes; /* how many were found right before a wrong one, or `size` */
    uint16_t length;      /* of this message, with its padding */
    uint8_t operation;
    uint8_t is_reply, is_checked, by_am;
};

struct wf_io_greeting {
    char program[12];
    uint32_t connection_id;
};

struct wf_io_connection;

/* Called once the data has arrived too, and has been checked. It may send. */
typedef void wf_io_handler_t(struct wf_io_connection *connection, struct wf_io_message *message);

struct wf_io_connection {
    wf_list_t node;
    struct wf_io_process *process;
    wf_io_handler_t *on_message;
    void *owner;         /* NULL once it is closing */
    const char *failure; /* NULL until it fails; its owner then closes it */
    bool is_ready;

    ucp_ep_h endpoint;
    struct wf_io_greeting ours, theirs;
    ucs_status_ptr_t greeting_send, greeting_receive, message_receive, close;
    wf_list_t transfers;
    union {
        struct wf_io_message message;
        char bytes[WF_IO_MAX_REQUEST];
    } inbox;
};

void wf_io_connections_open(struct wf_io_process *process);

/* Waits for those that are closing. */
void wf_io_connections_close(struct wf_io_process *process);

/* One round of progress, which calls the handlers. */
void wf_io_connections_advance(struct wf_io_process *process);

struct wf_io_connection *wf_io_connection_open(struct wf_io_process *process,
                                               ucp_ep_params_t params, wf_io_handler_t *on_message,
                                               void *owner);

/* Its owner hears no more of it. It is freed once the library has let go of its buffers. */
void wf_io_connection_close(struct wf_io_connection *connection);

/* Keeps the first reason. */
void wf_io_connection_fail(struct wf_io_connection *connection, const char *reason);

/* Makes up the data, if the message has any. */
void wf_io_connection_send(struct wf_io_connection *connection,
                           const struct wf_io_message *message);

#endif
