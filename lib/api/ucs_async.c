/* Weft calls a program only from its progress, so an async context has nothing to hold back. */
#include "api/ucs_internal.h"
#include "base/log.h"

#include <stdlib.h>

/* UCX's ucx_perftest has its own room for one, which is larger. */
struct ucs_async_context {
    ucs_async_mode_t mode;
};

ucs_status_t ucs_async_context_init(ucs_async_context_t *async, ucs_async_mode_t mode)
{
    if ((unsigned)mode >= UCS_ASYNC_MODE_LAST) {
        wf_error("%d is no async mode: use UCS_ASYNC_MODE_THREAD", mode);
        return UCS_ERR_INVALID_PARAM;
    }
    async->mode = mode;
    return UCS_OK;
}

void ucs_async_context_cleanup(ucs_async_context_t *async)
{
    async->mode = UCS_ASYNC_MODE_LAST;
}

ucs_status_t ucs_async_context_create(ucs_async_mode_t mode, ucs_async_context_t **async_p)
{
    ucs_async_context_t *async = malloc(sizeof *async);
    ucs_status_t status = async ? ucs_async_context_init(async, mode) : UCS_ERR_NO_MEMORY;
    if (status == UCS_OK)
        *async_p = async;
    else
        free(async);
    return status;
}

void ucs_async_context_destroy(ucs_async_context_t *async)
{
    free(async);
}
