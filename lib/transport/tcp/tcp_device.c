/* Network interfaces as TCP devices. */
#include "transport/tcp/tcp.h"

#include "base/sysroot.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

enum {
    DOUBT_HARDWARE = 0,
    DOUBT_VIRTUAL = 4,
    DOUBT_LOOPBACK = 8,
    DOUBT_INWARD = 12,
    DOUBT_NOWHERE = 16,
    CROWD = 8,
};

static const void *ip_of(const struct sockaddr *sockaddr, int family)
{
    const wf_tcp_sockaddr_t *typed = (const void *)sockaddr;
    return family == AF_INET ? (const void *)&typed->v4.sin_addr : &typed->v6.sin6_addr;
}

socklen_t wf_tcp_sockaddr(const wf_tcp_device_t *device, const wf_tcp_address_t *address,
                          wf_tcp_sockaddr_t *sockaddr)
{
    if (address->family == AF_INET) {
        sockaddr->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = address->port};
        memcpy(&sockaddr->v4.sin_addr, address->ip, sizeof sockaddr->v4.sin_addr);
        return sizeof sockaddr->v4;
    }
    sockaddr->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_port = address->port, .sin6_scope_id = device->scope};
    memcpy(&sockaddr->v6.sin6_addr, address->ip, sizeof sockaddr->v6.sin6_addr);
    return sizeof sockaddr->v6;
}

/* Speed is no guide here: a veth or a bridge claims 10 Gb/s, and a cloud's real interface none. */
static void judge(wf_tcp_device_t *device, wf_survey_t *survey)
{
    static const unsigned doubts[] = {[WF_NET_HARDWARE] = DOUBT_HARDWARE,
                                      [WF_NET_VIRTUAL] = DOUBT_VIRTUAL,
                                      [WF_NET_INWARD] = DOUBT_INWARD,
                                      [WF_NET_NOWHERE] = DOUBT_NOWHERE};
    device->survey = survey;
    survey->users++;
    const wf_net_interface_t *interface = wf_tcp_survey_find(survey, device->base.name);
    if (!(device->interface = interface))
        return;

    unsigned doubt = doubts[interface->kind];
    if (wf_ip_is_link_local(&device->address))
        doubt = interface->master ? DOUBT_NOWHERE : (unsigned)wf_max(doubt, DOUBT_INWARD);
    else if (interface->has_default_route)
        doubt = (unsigned)wf_min(doubt, DOUBT_VIRTUAL);
    device->address.inward = doubt >= DOUBT_INWARD;
    device->base.doubt = doubt;
}

/* From 0 to 3: how little there is to show that it is in use. */
static unsigned idleness(const wf_tcp_device_t *device)
{
    const wf_net_interface_t *interface = device->interface;
    return interface ? 2 * !interface->has_default_route + !interface->has_neighbour : 0;
}

/* Those of one doubt can share a transfer, so only a crowd of them is told apart. */
static void thin_crowds(wf_list_t *devices, const unsigned *counts)
{
    wf_list_for_each (device, devices, wf_device_t, node) {
        if (device->transport == &wf_tcp_transport && counts[device->doubt] > CROWD)
            device->doubt += idleness((wf_tcp_device_t *)device);
    }
}

static void set_costs(wf_tcp_device_t *device, const wf_settings_t *settings)
{
    device->base.caps = (wf_caps_t){.max_short = WF_TCP_MAX_SHORT,
                                    .max_copy = WF_TCP_MAX_COPY,
                                    .max_zcopy = WF_TCP_MAX_ZCOPY,
                                    .max_iov = WF_IOV_MAX,
                                    .places_bulk = true};
    wf_costs_t *costs = &device->base.costs;
    *costs = (wf_costs_t){.latency = 4700, .overhead = 1500, .wire = 0.17, .copy = 0.03};
    if (device->address.loopback)
        return;

    char text[32] = "";
    wf_sysroot_line(settings->sysroot, text, sizeof text, "sys/class/net/%s/speed",
                    device->base.name);
    double megabits = strtod(text, NULL);
    double wire = 8000 / (megabits > 0 ? megabits : 1000);
    /* The few nanoseconds decide between equals. */
    costs->latency = 15000 + device->base.doubt + idleness(device);
    costs->wire = wire > costs->wire ? wire : costs->wire;
}

static wf_tcp_device_t *find_device(wf_list_t *devices, const char *name)
{
    wf_list_for_each (device, devices, wf_device_t, node) {
        if (device->transport == &wf_tcp_transport && !strcmp(device->name, name))
            return (wf_tcp_device_t *)device;
    }
    return NULL;
}

/* Higher is better, and 0 is of no use: the family that the user prefers, and not link-local. */
static int rank_address(const wf_settings_t *settings, int family, uint32_t scope)
{
    if (family == AF_UNSPEC)
        return 0;
    if (family == settings->tcp_families[0])
        return scope ? 2 : 4;
    if (family == settings->tcp_families[1])
        return scope ? 1 : 3;
    return 0;
}

static void consider_address(wf_tcp_device_t *device, const wf_settings_t *settings,
                             const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || !entry->ifa_netmask)
        return;
    const wf_tcp_sockaddr_t *sockaddr = (const void *)entry->ifa_addr;
    int family = sockaddr->any.sa_family;
    uint32_t scope = family == AF_INET6 ? sockaddr->v6.sin6_scope_id : 0;
    if (rank_address(settings, family, scope) <=
        rank_address(settings, device->address.family, device->scope))
        return;

    device->scope = scope;
    device->address = (wf_tcp_address_t){.family = (uint8_t)family,
                                         .loopback = !!(entry->ifa_flags & IFF_LOOPBACK)};
    memcpy(device->address.ip, ip_of(entry->ifa_addr, family), wf_ip_length(family));
    const uint8_t *mask = ip_of(entry->ifa_netmask, family);
    device->prefix_length = 0;
    for (size_t i = 0; i < wf_ip_length(family); i++)
        device->prefix_length += (unsigned)__builtin_popcount(mask[i]);
}

static ucs_status_t add_interfaces(const wf_settings_t *settings, wf_list_t *devices,
                                   const struct ifaddrs *entries)
{
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        wf_tcp_device_t *device = find_device(devices, entry->ifa_name);
        if (!device)
            device = (wf_tcp_device_t *)wf_device_add(devices, &wf_tcp_transport, settings,
                                                      entry->ifa_name, sizeof *device);
        if (!device)
            return UCS_ERR_NO_MEMORY;
        if (!(entry->ifa_flags & IFF_UP) || !(entry->ifa_flags & IFF_RUNNING))
            wf_device_reject(&device->base, "the interface is down");
        consider_address(device, settings, entry);
    }
    return UCS_OK;
}

static ucs_status_t rate_devices(const wf_settings_t *settings, wf_list_t *devices)
{
    wf_survey_t *survey = NULL;
    unsigned counts[DOUBT_NOWHERE + 1] = {0};
    wf_list_for_each (base, devices, wf_device_t, node) {
        if (base->transport != &wf_tcp_transport)
            continue;
        wf_tcp_device_t *device = (wf_tcp_device_t *)base;
        if (device->address.family == AF_UNSPEC)
            wf_device_reject(base, "it has no address of a family in UCX_TCP_AF_PRIO");
        if (!wf_device_is_usable(base))
            continue;
        if (device->address.loopback) {
            base->doubt = DOUBT_LOOPBACK;
        } else {
            if (!survey && !(survey = wf_tcp_survey_take()))
                return UCS_ERR_NO_MEMORY;
            judge(device, survey);
        }
        set_costs(device, settings);
        counts[base->doubt]++;
    }
    thin_crowds(devices, counts);
    return UCS_OK;
}

ucs_status_t wf_tcp_discover(const wf_settings_t *settings, wf_list_t *devices)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries)) {
        wf_device_t *none = wf_device_add(devices, &wf_tcp_transport, settings, "", sizeof *none);
        if (none)
            wf_device_reject(none, "cannot list the network interfaces: %m");
        return none ? UCS_OK : UCS_ERR_NO_MEMORY;
    }
    ucs_status_t status = add_interfaces(settings, devices, entries);
    freeifaddrs(entries);

    return status == UCS_OK ? rate_devices(settings, devices) : status;
}

void wf_tcp_release(wf_device_t *device)
{
    wf_survey_t *survey = ((wf_tcp_device_t *)device)->survey;
    if (survey && --survey->users == 0)
        wf_tcp_survey_free(survey);
}

int wf_tcp_suits(const wf_device_t *device, int fd)
{
    const wf_tcp_address_t *address = &((const wf_tcp_device_t *)device)->address;
    wf_tcp_sockaddr_t local = {.v6 = {0}};
    getsockname(fd, &local.any, &(socklen_t){sizeof local});
    if (local.any.sa_family == address->family &&
        !memcmp(ip_of(&local.any, address->family), address->ip, wf_ip_length(address->family)))
        return WF_TCP_SAME_ADDRESS;
    return !address->loopback;
}
