/* Workers, their addresses, and progress. */
#include "api/call.h"
#include "base/log.h"
#include "core/progress.h"
#include "monitor/roster.h"
#include "proto/am.h"
#include "proto/flush.h"
#include "proto/profiled.h"

#include <stdlib.h>

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *params,
                               ucp_worker_h *worker_p)
{
    WF_REQUIRE(context, WF_AS_STATUS);
    WF_REQUIRE(params, WF_AS_STATUS);
    WF_REQUIRE(worker_p, WF_AS_STATUS);
    if ((params->field_mask & UCP_WORKER_PARAM_FIELD_THREAD_MODE) &&
        (unsigned)params->thread_mode >= UCS_THREAD_MODE_LAST) {
        wf_error("%d is no thread mode: use UCS_THREAD_MODE_SINGLE, _SERIALIZED or _MULTI",
                 params->thread_mode);
        return UCS_ERR_INVALID_PARAM;
    }
    if ((params->field_mask & UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT) &&
        (params->am_alignment & (params->am_alignment - 1))) {
        wf_error("am_alignment is %zu: give a power of two", params->am_alignment);
        return UCS_ERR_INVALID_PARAM;
    }
    WF_PROFILE_SCOPE(__func__);
    bool is_profiled = wf_profile_is_on();
    ucs_status_t status = wf_worker_create(
        context, params, is_profiled ? wf_profiled_engine() : &wf_engine, worker_p);
    if (status != UCS_OK)
        return status;
    if (is_profiled)
        wf_worker_start_profiling(*worker_p);
    wf_roster_join(*worker_p);
    return UCS_OK;
}

void ucp_worker_destroy(ucp_worker_h worker)
{
    WF_PROFILE_SCOPE(__func__);
    if (!worker)
        return;
    wf_roster_leave(worker);
    wf_worker_destroy(worker);
}

unsigned ucp_worker_progress(ucp_worker_h worker)
{
    return wf_unlikely(worker->shared) ? wf_progress_shared(worker) : wf_progress(worker);
}

static ucs_status_t get_address(wf_worker_t *worker, bool network_only, ucp_address_t **address,
                                size_t *length)
{
    WF_WORKER_GUARD_IN("ucp_worker_get_address", worker);
    ucs_status_t status =
        wf_address_pack(worker, network_only ? ~(unsigned)(WF_TL_SELF | WF_TL_SHM) : ~0U, address);
    if (status == UCS_OK)
        *length = (*address)->length;
    return status;
}

ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address_p,
                                    size_t *address_length_p)
{
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_REQUIRE(address_p, WF_AS_STATUS);
    WF_REQUIRE(address_length_p, WF_AS_STATUS);
    return get_address(worker, false, address_p, address_length_p);
}

void ucp_worker_release_address(ucp_worker_h worker, ucp_address_t *address)
{
    (void)worker;
    free(address);
}

ucs_status_t ucp_worker_address_query(ucp_address_t *address, ucp_worker_address_attr_t *attr)
{
    WF_REQUIRE(address, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    ucs_status_t status = wf_address_check(address, SIZE_MAX);
    if (status == UCS_OK && (attr->field_mask & UCP_WORKER_ADDRESS_ATTR_FIELD_UID))
        attr->worker_uid = address->identity.uid;
    return status;
}

ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t *attr)
{
    WF_REQUIRE(worker, WF_AS_STATUS);
    WF_REQUIRE(attr, WF_AS_STATUS);
    uint64_t asked = attr->field_mask;
    if (asked & UCP_WORKER_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = worker->thread_mode;
    if (asked & UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER)
        attr->max_am_header = wf_max_am_header(worker);
    if (asked & UCP_WORKER_ATTR_FIELD_NAME)
        memcpy(attr->name, worker->name, sizeof attr->name);
    if (asked & UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING)
        attr->max_debug_string = 256;
    if (!(asked & UCP_WORKER_ATTR_FIELD_ADDRESS))
        return UCS_OK;
    bool network_only = (asked & UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS) &&
                        (attr->address_flags & UCP_WORKER_ADDRESS_FLAG_NET_ONLY);
    return get_address(worker, network_only, &attr->address, &attr->address_length);
}

void ucp_worker_print_info(ucp_worker_h worker, FILE *stream)
{
    ucp_address_t *address;
    size_t length;
    fprintf(stream, "#\n# UCP worker '%s'\n#\n", worker->name);
    if (get_address(worker, false, &address, &length) == UCS_OK) {
        fprintf(stream, "#                 address: %zu bytes\n", length);
        free(address);
    }
    fputs("#\n", stream);
}

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t *param)
{
    WF_REQUIRE(worker, UCS_STATUS_PTR);
    WF_REQUIRE(param, UCS_STATUS_PTR);
    WF_WORKER_GUARD(worker);
    wf_request_t *request = wf_call_begin_bare(worker, param);
    if (UCS_PTR_IS_ERR(request))
        return request;
    wf_flush_worker(request);
    return wf_call_end(request, param);
}

ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags, ucp_send_callback_t cb)
{
    (void)flags;
    ucp_request_param_t param = wf_old_param(0, (wf_callback_t){.old_send = cb}, 0);
    return ucp_worker_flush_nbx(worker, &param);
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker)
{
    return wf_call_wait(ucp_worker_flush_nb(worker, 0, NULL));
}
