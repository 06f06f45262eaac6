#pragma once

#include <ucp/api/ucp.h>

BEGIN_C_DECLS

/* For sending only. A context has to be current. */
__attribute__((visibility("default"))) const ucp_generic_dt_ops_t *mpi_like_datatype(void);

END_C_DECLS
