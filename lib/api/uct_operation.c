/* From UCP's requests to UCT's completions. */
#include "api/uct_objects.h"

#include <stdlib.h>

wf_uct_operation_t *wf_uct_operation_begin(wf_uct_iface_t *iface, wf_uct_ep_t *ep,
                                           uct_completion_t *comp, size_t length)
{
    wf_uct_operation_t *operation = malloc(sizeof *operation + length);
    if (!operation)
        return NULL;
    *operation = (wf_uct_operation_t){.ep = ep, .comp = comp, .length = length};
    wf_list_append(&iface->operations, &operation->node);
    if (ep)
        ep->operation_count++;
    return operation;
}

static void complete(uct_completion_t *comp, ucs_status_t status)
{
    if (!comp)
        return;
    uct_completion_update_status(comp, status);
    if (--comp->count == 0 && comp->func)
        comp->func(comp);
}

static ucs_status_t finish(wf_uct_operation_t *operation)
{
    ucs_status_t status = operation->cancels ? UCS_OK : operation->status;
    wf_list_remove(&operation->node);
    if (operation->ep)
        operation->ep->operation_count--;
    if (status == UCS_OK && operation->unpack)
        operation->unpack(operation->arg, operation->data, operation->length);
    free(operation);
    return status;
}

static void note_status(wf_uct_operation_t *operation, ucs_status_t status)
{
    if (operation->status == UCS_OK)
        operation->status = status;
}

static void on_part_done(void *request, ucs_status_t status, void *user_data)
{
    wf_uct_operation_t *operation = user_data;
    uct_completion_t *comp = operation->comp;
    ucp_request_free(request);
    note_status(operation, status);
    if (--operation->parts == 0)
        complete(comp, finish(operation));
}

ucp_request_param_t wf_uct_part_param(wf_uct_operation_t *operation)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                 .cb.send = on_part_done,
                                 .user_data = operation,
                                 .memory_type = UCS_MEMORY_TYPE_HOST};
}

void wf_uct_add_part(wf_uct_operation_t *operation, ucs_status_ptr_t part)
{
    if (UCS_PTR_IS_PTR(part))
        operation->parts++;
    else
        note_status(operation, UCS_PTR_STATUS(part));
}

ucs_status_t wf_uct_operation_end(wf_uct_operation_t *operation)
{
    return operation->parts ? UCS_INPROGRESS : finish(operation);
}

/* They stay until their requests end, and touch nothing of the user's from here on. */
void wf_uct_operations_cancel(wf_uct_iface_t *iface, const wf_uct_ep_t *ep)
{
    wf_list_for_each (operation, &iface->operations, wf_uct_operation_t, node) {
        uct_completion_t *comp = operation->comp;
        if (operation->ep != ep)
            continue;
        operation->ep = NULL;
        operation->comp = NULL;
        operation->unpack = NULL;
        complete(comp, UCS_ERR_CANCELED);
    }
}

ucs_status_t wf_uct_iov_measure(const char *function, const uct_iov_t *iov, size_t count,
                                size_t *length)
{
    if (count > WF_UCT_MAX_IOV || (count && !iov)) {
        wf_error("%s: %zu iov entries at %p; give at most %d", function, count, (const void *)iov,
                 WF_UCT_MAX_IOV);
        return UCS_ERR_INVALID_PARAM;
    }
    *length = 0;
    for (size_t i = 0, own; i < count; i++) {
        if (__builtin_mul_overflow(iov[i].length, iov[i].count, &own) ||
            __builtin_add_overflow(*length, own, length) || (own && !iov[i].buffer) ||
            (iov[i].count > 1 && iov[i].stride && iov[i].stride != iov[i].length)) {
            wf_error("%s: iov entry %zu has no buffer, is too long, or has gaps between its blocks",
                     function, i);
            return UCS_ERR_INVALID_PARAM;
        }
    }
    return UCS_OK;
}

ucs_status_t wf_uct_too_long(const char *function, size_t length, size_t limit)
{
    wf_error("%s: %zu bytes are over the limit of %zu, which uct_iface_query gives", function,
             length, limit);
    return UCS_ERR_INVALID_PARAM;
}
