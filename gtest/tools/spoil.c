/* Preloaded, it changes byte 5000 of each tagged message that has one, as faulty hardware might. */
#include <ucp/api/ucp.h>

#include <dlfcn.h>

#define SPOILED_BYTE 5000

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h endpoint, const void *buffer, size_t count,
                                  ucp_tag_t tag, const ucp_request_param_t *param)
{
    __typeof__(ucp_tag_send_nbx) *send = dlsym(RTLD_NEXT, "ucp_tag_send_nbx");

    if (count > SPOILED_BYTE)
        ((char *)buffer)[SPOILED_BYTE] ^= 1;
    return send(endpoint, buffer, count, tag, param);
}
