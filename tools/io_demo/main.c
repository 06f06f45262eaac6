/* io_demo: a storage-like client and server. */
#include "tools/io_demo/roles.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    struct wf_io_process process = {0};

    wf_io_parse_options(argc, argv, &process.options);
    wf_io_process_open(&process);
    wf_io_buffers_open(&process);
    wf_io_connections_open(&process);

    bool went_well =
        process.options.server_count ? wf_io_run_client(&process) : wf_io_run_server(&process);

    wf_io_connections_close(&process);
    wf_io_buffers_close(&process);
    wf_io_process_close(&process);
    free(process.options.servers);
    return went_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
