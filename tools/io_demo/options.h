/* io_demo's command line. */
#ifndef WF_TOOLS_IO_DEMO_OPTIONS_H
#define WF_TOOLS_IO_DEMO_OPTIONS_H

#include "base/text.h"

#include <sys/socket.h>

#define WF_IO_MAX_SIZE ((uint64_t)1 << 30)
#define WF_IO_MAX_CHUNKS 65536
#define WF_IO_MAX_REQUEST 1024
#define WF_IO_ENDLESS UINT64_MAX

enum wf_io_operation {
    WF_IO_READ,
    WF_IO_WRITE,
    WF_IO_OPERATIONS
};

extern const char *const wf_io_operation_names[];

struct wf_io_address {
    struct sockaddr_storage storage;
    socklen_t length; /* 0 for none */
};

struct wf_io_options {
    struct wf_io_address *servers; /* one for each connection; with none, this is a server */
    size_t server_count;
    struct wf_io_address bind, source;

    bool operations[WF_IO_OPERATIONS];
    uint64_t least_size, most_size, chunk_size, request_size;
    uint64_t iterations, window, connection_window, attempts;
    uint64_t buffers, progress_calls, client_id;
    unsigned seed;
    wf_time_t connect_timeout, reply_timeout, retry_interval, time_limit, report_interval;

    bool checks_data, by_am, registers_buffers;
    bool is_verbose, lists_overdue, shows_clock_time, reports_each_connection;
};

/* Refuses what is wrong, and ends the process for --help and --version. */
void wf_io_parse_options(int argc, char **argv, struct wf_io_options *options);

#endif
