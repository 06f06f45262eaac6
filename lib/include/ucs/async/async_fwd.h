/* The context that a UCT worker is made with. Weft calls back only from progress, in any mode. */
#ifndef UCS_ASYNC_FWD_H
#define UCS_ASYNC_FWD_H

#include <ucs/config/types.h>
#include <ucs/time/time_def.h>
#include <ucs/type/status.h>

BEGIN_C_DECLS

typedef struct ucs_async_context ucs_async_context_t;

ucs_status_t ucs_async_context_create(ucs_async_mode_t mode, ucs_async_context_t **async_p);
void ucs_async_context_destroy(ucs_async_context_t *async);

END_C_DECLS

#endif
