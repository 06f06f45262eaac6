#ifndef UCS_STATS_FWD_H
#define UCS_STATS_FWD_H

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

typedef struct ucs_stats_node ucs_stats_node_t;

/* NULL, which uct_iface_params_t takes. */
ucs_stats_node_t *ucs_stats_get_root(void);

END_C_DECLS

#endif
