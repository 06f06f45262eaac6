/* For a build without verbs: RC and UD have no device, and say why. */
#include "transport/transport.h"

static ucs_status_t add_reason(const wf_transport_t *transport, const wf_settings_t *settings,
                               wf_list_t *devices)
{
    wf_device_t *none = wf_device_add(devices, transport, settings, "", sizeof *none);
    if (!none)
        return UCS_ERR_NO_MEMORY;
    wf_device_reject(none, "Weft was built without verbs; configure it with --with-verbs");
    return UCS_OK;
}

static ucs_status_t rc_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    return add_reason(&wf_rc_transport, settings, devices);
}

static ucs_status_t ud_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    return add_reason(&wf_ud_transport, settings, devices);
}

const wf_transport_t wf_rc_transport = {
    .name = "rc_verbs", .id = WF_TL_RC, .device_kind = WF_DEVICE_NET, .discover = rc_discover};

const wf_transport_t wf_ud_transport = {
    .name = "ud_verbs", .id = WF_TL_UD, .device_kind = WF_DEVICE_NET, .discover = ud_discover};
