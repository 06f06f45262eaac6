/* Finds the ports of the machine's HCAs, and what a transfer costs on each. */
#include "transport/ib/port.h"

#include "base/sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const wf_transport_t *transport;
    const wf_settings_t *settings;
    wf_list_t *devices;
    wf_ib_describe_t *describe;
} search_t;

static void close_hca(wf_ib_hca_t *hca)
{
    int error = errno;
    if (hca->pd)
        wf_verbs.dealloc_pd(hca->pd);
    if (hca->context) {
        wf_socket_track(hca->context->cmd_fd, WF_SOCKET_NONE);
        wf_verbs.close_device(hca->context);
    }
    free(hca);
    errno = error;
}

/* Opening one takes milliseconds, so the second transport uses the first one's. */
static wf_ib_hca_t *find_hca(const wf_list_t *devices, const struct ibv_device *wanted)
{
    wf_list_for_each (device, devices, wf_device_t, node) {
        if (device->transport->release != wf_ib_release || !wf_device_is_usable(device))
            continue;
        wf_ib_hca_t *hca = wf_ib_port(device)->hca;
        if (!strcmp(hca->context->device->name, wanted->name))
            return hca;
    }
    return NULL;
}

static wf_ib_hca_t *open_hca(struct ibv_device *device)
{
    wf_ib_hca_t *hca = calloc(1, sizeof *hca);
    if (!hca)
        return NULL;
    hca->context = wf_verbs.open_device(device);
    if (hca->context)
        wf_socket_track(hca->context->cmd_fd, WF_SOCKET_DEVICE);
    if (hca->context && !fcntl(hca->context->async_fd, F_SETFL, O_NONBLOCK) &&
        !(errno = wf_verbs.query_device(hca->context, &hca->limits)))
        hca->pd = wf_verbs.alloc_pd(hca->context);
    if (hca->pd)
        return hca;
    close_hca(hca);
    return NULL;
}

/* Net of line coding. Both fields of the port hold one bit, whose position names the value. */
static double gigabits_per_second(const struct ibv_port_attr *attributes)
{
    static const double lanes[] = {1, 4, 8, 12, 2};
    static const double lane_rates[] = {2, 4, 8, 10, 13.6, 25, 50, 100}; /* SDR to NDR */

    size_t width = (size_t)__builtin_ffs(attributes->active_width) - 1;
    size_t speed = (size_t)__builtin_ffs(attributes->active_speed) - 1;
    /* A value that these tables lack is newer, and so no slower, than their last. */
    return (width < WF_COUNT(lanes) ? lanes[width] : 4) *
           lane_rates[wf_min(speed, WF_COUNT(lane_rates) - 1)];
}

/* The rate is the port's own. The rest is typical of current HCAs behind one switch. */
static wf_costs_t estimate_costs(const struct ibv_port_attr *attributes)
{
    const double packet_headers = 64, overhead = 150,
                 mtu = (double)wf_ib_mtu_bytes(attributes->active_mtu);
    double latency = attributes->link_layer == IBV_LINK_LAYER_ETHERNET ? 1800 : 1100;
    double wire = 8 / gigabits_per_second(attributes) * (1 + packet_headers / mtu);
    return (wf_costs_t){
        .latency = latency,
        .overhead = overhead,
        .wire = wire,
        .copy = 0.08, /* one core, from memory that the HCA wrote and no near cache holds */
        .zcopy = 50,  /* a second piece to fetch; the acknowledgement overlaps the delivery */
        .rdma = 2 * (latency - overhead), /* the far CPU takes no part */
        .rdma_wire = wire,
        .region = 40000,     /* two system calls, each with a firmware command */
        .region_wire = 0.04, /* to pin, map and unpin each page */
    };
}

static void examine_port(const search_t *search, wf_ib_port_t *port)
{
    struct ibv_port_attr attributes = {0};
    errno = wf_verbs.query_port(port->hca->context, port->number,
                                (struct _compat_ibv_port_attr *)&attributes);
    if (errno) {
        wf_device_reject(&port->base, "cannot query the port: %m");
        return;
    }
    if (attributes.state != IBV_PORT_ACTIVE) {
        wf_device_reject(&port->base, "its state is %s; check the cable and the subnet manager",
                         wf_verbs.port_state_str(attributes.state));
        return;
    }
    wf_ib_choose_address(port, &attributes, search->settings);
    port->max_message = attributes.max_msg_sz;
    port->base.costs = estimate_costs(&attributes);
    search->describe(port, search->settings);
}

static ucs_status_t add_port(const search_t *search, wf_ib_hca_t *hca, uint8_t number)
{
    char name[IBV_SYSFS_NAME_MAX + sizeof ":255"];
    snprintf(name, sizeof name, "%s:%u", hca->context->device->name, number);
    wf_device_t *device = wf_device_add(search->devices, search->transport, search->settings, name,
                                        sizeof(wf_ib_port_t));
    if (!device)
        return UCS_ERR_NO_MEMORY;

    wf_ib_port_t *port = wf_ib_port(device);
    port->hca = hca;
    port->number = number;
    if (wf_device_is_usable(device))
        examine_port(search, port);
    if (wf_device_is_usable(device))
        hca->users++;
    else
        port->hca = NULL;
    return UCS_OK;
}

/* An entry that only says why there is nothing to use. */
static ucs_status_t add_reason(const search_t *search, const char *subject, const char *why)
{
    wf_device_t *device = wf_device_add(search->devices, search->transport, search->settings, "",
                                        sizeof(wf_ib_port_t));
    if (!device)
        return UCS_ERR_NO_MEMORY;
    wf_device_reject(device, "%s%s%s", subject, subject[0] ? ": " : "", why);
    return UCS_OK;
}

static ucs_status_t add_hca(const search_t *search, struct ibv_device *device)
{
    if (device->transport_type != IBV_TRANSPORT_IB)
        return add_reason(search, device->name, "neither InfiniBand nor RoCE");

    wf_ib_hca_t *known = find_hca(search->devices, device);
    wf_ib_hca_t *hca = known ? known : open_hca(device);
    if (!hca) {
        char why[128];
        snprintf(why, sizeof why, "cannot be opened (%m); check /dev/infiniband and `ulimit -l`");
        return add_reason(search, device->name, why);
    }
    ucs_status_t status = UCS_OK;
    for (unsigned number = 1; number <= hca->limits.phys_port_cnt && status == UCS_OK; number++)
        status = add_port(search, hca, (uint8_t)number);
    if (!known && !hca->users)
        close_hca(hca);
    return status;
}

ucs_status_t wf_ib_discover(const wf_transport_t *transport, const wf_settings_t *settings,
                            wf_list_t *devices, wf_ib_describe_t *describe)
{
    const search_t search = {transport, settings, devices, describe};
    const char *why = wf_verbs_bind(settings->sysroot);
    if (why)
        return add_reason(&search, "", why);

    int count = 0;
    struct ibv_device **list = wf_verbs.get_device_list(&count);
    ucs_status_t status = UCS_OK;
    if (!list || !count)
        status = add_reason(&search, "", "libibverbs finds no RDMA device");
    if (!list)
        return status;
    for (int i = 0; i < count && status == UCS_OK; i++)
        status = add_hca(&search, list[i]);
    wf_verbs.free_device_list(list);
    return status;
}

void wf_ib_release(wf_device_t *device)
{
    wf_ib_hca_t *hca = wf_ib_port(device)->hca;
    wf_ib_loopback_close(wf_ib_port(device));
    if (hca && !--hca->users)
        close_hca(hca);
}
