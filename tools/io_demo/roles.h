#ifndef WF_TOOLS_IO_DEMO_ROLES_H
#define WF_TOOLS_IO_DEMO_ROLES_H

#include "tools/io_demo/connection.h"

/* Each runs to its end, starts to close its connections, and tells whether all went well. */
bool wf_io_run_client(struct wf_io_process *process);
bool wf_io_run_server(struct wf_io_process *process);

#endif
