/* What the exported calls share: checking arguments, and turning parameters into a request. */
#ifndef WF_API_CALL_H
#define WF_API_CALL_H

#include "proto/engine.h"

/* Logs that `function` was given a null `what`. */
ucs_status_t wf_call_null(const char *function, const char *what) __attribute__((cold));
ucs_status_t wf_call_lacks_feature(const char *function, const char *feature) __attribute__((cold));

/* These return from the function that uses them. `as` makes a status into its return type. */
#define WF_AS_STATUS(status) (status)
#define WF_AS_NULL(status) ((status), NULL)
#define WF_REQUIRE_IN(function, pointer, as)             \
    do {                                                 \
        if (wf_unlikely(!(pointer)))                     \
            return as(wf_call_null(function, #pointer)); \
    } while (0)
#define WF_REQUIRE_FEATURE_IN(function, context, feature, name, as) \
    do {                                                            \
        if (wf_unlikely(!((context)->features & (feature))))        \
            return as(wf_call_lacks_feature(function, name));       \
    } while (0)
#define WF_REQUIRE_WORKER_CALL_IN(function, worker, param, feature) \
    WF_REQUIRE_IN(function, worker, UCS_STATUS_PTR);                \
    WF_REQUIRE_IN(function, param, UCS_STATUS_PTR);                 \
    WF_REQUIRE_FEATURE_IN(function, (worker)->context, feature, #feature, UCS_STATUS_PTR)
#define WF_REQUIRE_EP_CALL_IN(function, ep, param, feature) \
    WF_REQUIRE_IN(function, ep, UCS_STATUS_PTR);            \
    WF_REQUIRE_WORKER_CALL_IN(function, (ep)->worker, param, feature)

#define WF_REQUIRE(pointer, as) WF_REQUIRE_IN(__func__, pointer, as)
#define WF_REQUIRE_FEATURE(context, feature, as) \
    WF_REQUIRE_FEATURE_IN(__func__, context, feature, #feature, as)
#define WF_REQUIRE_WORKER_CALL(...) WF_REQUIRE_WORKER_CALL_IN(__func__, __VA_ARGS__)
#define WF_REQUIRE_EP_CALL(...) WF_REQUIRE_EP_CALL_IN(__func__, __VA_ARGS__)

/* Ours, for the old calls: the callback has the old signature. */
enum {
    WF_OP_ATTR_OLD_CALLBACK = 1 << 30
};

/* Whether a call has its handles and its feature, and needs no lock and no look for GPUs. */
WF_INLINE bool wf_call_is_plain(const wf_ep_t *ep, const ucp_request_param_t *param,
                                uint32_t feature)
{
    return wf_likely(ep && param && (ep->worker->plain_features & feature));
}

WF_INLINE bool wf_memory_type_is_host(ucs_memory_type_t type)
{
    return type == UCS_MEMORY_TYPE_HOST || type == UCS_MEMORY_TYPE_UNKNOWN;
}

/* Whether a call has none of `options`, and host memory. One test, unless it gives a type. */
WF_INLINE bool wf_call_is_host_without(const ucp_request_param_t *param, uint32_t options)
{
    return wf_likely(!(param->op_attr_mask & (options | UCP_OP_ATTR_FIELD_MEMORY_TYPE))) ||
           (!(param->op_attr_mask & options) && wf_memory_type_is_host(param->memory_type));
}

WF_INLINE bool wf_call_may_skip_request(const ucp_request_param_t *param)
{
    return wf_call_is_host_without(param, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
}

/* A caller who takes no request cannot wait for a message that the link holds back. */
WF_INLINE uint32_t wf_call_urgency(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL ? WF_OP_NOW : 0;
}

static inline ucs_memory_type_t wf_call_memory_type(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE ? param->memory_type
                                                               : UCS_MEMORY_TYPE_UNKNOWN;
}

const ucp_request_param_t *wf_call_name_memory(const void *buffer, const ucp_request_param_t *param,
                                               ucp_request_param_t *copy);

/*
 * For a call that is not plain. If its buffer may be a GPU's, `param` becomes a copy that says so,
 * which keeps the call off the paths that skip the request.
 */
#define WF_CALL_LOCATE(worker, buffer, param)                                           \
    ucp_request_param_t located_;                                                       \
    if (wf_unlikely((worker)->context->gpu) &&                                          \
        wf_call_memory_type(param) == UCS_MEMORY_TYPE_UNKNOWN && wf_gpu->has_started()) \
    (param) = wf_call_name_memory(buffer, param, &located_)

WF_INLINE ucp_datatype_t wf_call_datatype(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE ? param->datatype
                                                            : ucp_dt_make_contig(1);
}

WF_INLINE uint32_t wf_call_flags(const ucp_request_param_t *param)
{
    return param->op_attr_mask & UCP_OP_ATTR_FIELD_FLAGS ? param->flags : 0;
}

/* Finds the bytes of a sound contiguous buffer. False for anything that needs a closer look. */
WF_INLINE bool wf_call_is_contig(const void *buffer, size_t count, const ucp_request_param_t *param,
                                 size_t *length)
{
    *length = count;
    if ((param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) &&
        (!wf_datatype_is_contig(param->datatype) ||
         __builtin_mul_overflow(count, param->datatype >> UCP_DATATYPE_SHIFT, length)))
        return false;
    if (wf_unlikely(!buffer))
        return !*length;
    return true;
}

/* As that, with SIZE_MAX for false. */
WF_INLINE size_t wf_call_length(const void *buffer, size_t count, const ucp_request_param_t *param)
{
    size_t length;
    return wf_call_is_contig(buffer, count, param, &length) ? length : SIZE_MAX;
}

WF_INLINE void wf_call_set_callback(wf_request_t *request, const ucp_request_param_t *param,
                                    wf_callback_kind_t kind)
{
    uint32_t given = param->op_attr_mask;
    if (!(given & UCP_OP_ATTR_FIELD_CALLBACK) || !param->cb.send)
        return;
    request->callback_kind = (uint8_t)kind;
    if (wf_unlikely(given & WF_OP_ATTR_OLD_CALLBACK))
        request->callback_kind += WF_CALLBACK_OLD_SEND - WF_CALLBACK_SEND;
    request->callback.send = param->cb.send;
    request->user_data = given & UCP_OP_ATTR_FIELD_USER_DATA ? param->user_data : NULL;
}

/*
 * The caller's request or one from the pool, with no data or callback yet. NULL if the caller's is,
 * or if the pool has to grow.
 */
WF_INLINE wf_request_t *wf_call_ready_request(wf_worker_t *worker, const ucp_request_param_t *param,
                                              uint32_t flags)
{
    wf_request_t *request = NULL;
    if (!(param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST)) {
        if (wf_likely(worker->requests.free != NULL))
            wf_request_init(request = wf_pool_get(&worker->requests), flags);
    } else if (wf_likely(param->request != NULL)) {
        wf_request_init(request = wf_request_of(param->request), flags | WF_REQUEST_EXTERNAL);
        request->worker = worker;
    }
    return request;
}

/*
 * Starts a receive that wf_call_end_receive() finishes: makes its request, with the user's data
 * open. Returns an error pointer on failure.
 */
wf_request_t *wf_call_begin(wf_worker_t *worker, const void *buffer, size_t count,
                            const ucp_request_param_t *param, wf_callback_kind_t kind);

/* As that, for an operation on an endpoint that could not end at once, and wf_call_end(). */
wf_request_t *wf_call_begin_on(wf_ep_t *ep, const void *buffer, size_t count,
                               const ucp_request_param_t *param, bool sends_data);

static inline wf_request_t *wf_call_begin_send(wf_ep_t *ep, const void *buffer, size_t count,
                                               const ucp_request_param_t *param)
{
    return wf_call_begin_on(ep, buffer, count, param, true);
}

/* Undoes the beginning, and returns `status` as a pointer. */
ucs_status_ptr_t wf_call_abort(wf_request_t *request, ucs_status_t status);

/* As that, for an operation that has no data of the user's. */
wf_request_t *wf_call_begin_bare(wf_worker_t *worker, const ucp_request_param_t *param);

/* What a send returns: a request, or the status if it is over already. */
ucs_status_ptr_t wf_call_end(wf_request_t *request, const ucp_request_param_t *param);

/* As that for a receive, whose callback runs here if the caller asked for a request in any case. */
ucs_status_ptr_t wf_call_end_receive(wf_request_t *request, const ucp_request_param_t *param);

/* What a send returns once the link has taken its one message with UCS_INPROGRESS. */
ucs_status_ptr_t wf_call_await_link(wf_ep_t *ep, const ucp_request_param_t *param);

ucs_status_ptr_t wf_call_tell(wf_link_t *link);

/* What a send returns after wf_link_write_tiny(). */
WF_INLINE ucs_status_ptr_t wf_call_sent_tiny(wf_ep_t *ep)
{
    return wf_link_wants_telling(ep->link) ? wf_call_tell(ep->link) : NULL;
}

/* Progresses until an operation ends. The caller does not hold the worker's lock. */
ucs_status_t wf_call_wait(ucs_status_ptr_t operation);

/* The parameters that stand for an old call's arguments. */
static inline ucp_request_param_t wf_old_param(ucp_datatype_t datatype, wf_callback_t callback,
                                               uint32_t more)
{
    ucp_request_param_t param; /* to clear the rest would take as long as a short operation */
    param.op_attr_mask =
        UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_CALLBACK | WF_OP_ATTR_OLD_CALLBACK | more;
    param.datatype = datatype;
    param.cb.send = callback.send;
    return param;
}

#endif
