/* Connection managers. No component says that it has one, so a program has no cause to call these.
 */
#include "api/unavailable.h"

/* clang-format off */
#define WITH_STATUS(X) \
    X(uct_cm_client_ep_conn_notify) X(uct_cm_config_read) X(uct_cm_open) X(uct_cm_query) \
    X(uct_ep_connect) X(uct_ep_disconnect) X(uct_iface_accept) X(uct_iface_reject) \
    X(uct_listener_create) X(uct_listener_query) X(uct_listener_reject)

#define WITHOUT_STATUS(X) X(uct_cm_close) X(uct_listener_destroy)
/* clang-format on */

WITH_STATUS(WF_REFUSES)
WITHOUT_STATUS(WF_ABORTS)
