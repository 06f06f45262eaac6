/* weft doctor: RDMA ports, and the PCIe links that feed them. */
#include "config.h"

#include "base/sysroot.h"
#include "tools/common/cli.h"
#include "tools/weft/doctor.h"

#ifdef HAVE_VERBS
#include "transport/ib/port.h"
#endif

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

/* Of a port's rate. A slot is often made to fit it closely. */
#define ENOUGH_SHARE 0.9

/* "" unless the link's `property` is below its best. */
static void compare(const struct wf_machine *machine, const wf_place_t *place, const char *property,
                    const char *unit, char *text, size_t size)
{
    char now[32], best[32];
    wf_sysroot_line(machine->settings.sysroot, now, sizeof now,
                    "sys/bus/pci/devices/%s/current_link_%s", wf_place_pci(place), property);
    wf_sysroot_line(machine->settings.sysroot, best, sizeof best,
                    "sys/bus/pci/devices/%s/max_link_%s", wf_place_pci(place), property);
    double has = strtod(now, NULL), could = strtod(best, NULL);
    const double unknown_width = 255;
    if (has > 0 && has < could && could != unknown_width)
        snprintf(text, size, "%g of its %g %s", has, could, unit);
}

struct wf_shortfall wf_doctor_link_shortfall(const struct wf_machine *machine,
                                             const wf_place_t *place)
{
    struct wf_shortfall shortfall = {"", ""};
    compare(machine, place, "width", "lanes", shortfall.width, sizeof shortfall.width);
    compare(machine, place, "speed", "GT/s", shortfall.speed, sizeof shortfall.speed);
    return shortfall;
}

/* A fault of a port that the settings exclude harms no job. */
static wf_finding_t fault_of(const struct wf_machine *machine, const wf_device_t *device)
{
    return wf_settings_device_filter(&machine->settings, WF_DEVICE_NET, device->name)
               ? WF_FINDING_NOTE
               : WF_FINDING_PROBLEM;
}

static bool has_hca_in_sysfs(const struct wf_machine *machine)
{
    DIR *folder = wf_sysroot_opendir(machine->settings.sysroot, "sys/class/infiniband");
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return found;
}

/* The library's reason has its remedy after a semicolon, if it knows one. */
static void report_rejection(const struct wf_machine *machine, const wf_device_t *device)
{
    const char *why = device->rejected, *remedy = strstr(why, "; ");
    int length = (int)(remedy ? (size_t)(remedy - why) : strlen(why));
    if (device->name[0]) {
        char *fix = wf_cli_format("%s; or, if it is not meant to be used, set UCX_NET_DEVICES=^%s",
                                  remedy ? remedy + 2 : "see dmesg", device->name);
        wf_doctor_report(fault_of(machine, device), device->name, fix, "%.*s", length, why);
        free(fix);
    } else if (remedy || (!machine->port_count && has_hca_in_sysfs(machine))) {
        wf_doctor_problem("RDMA",
                          remedy
                              ? remedy + 2
                              : "install rdma-core and its providers, load ib_uverbs, and give a "
                                "container /dev/infiniband",
                          "%.*s", length, why);
    } else {
        wf_doctor_note("RDMA", "%s", why);
    }
}

#ifdef HAVE_VERBS

static bool check_slot(const struct wf_machine *machine, const wf_device_t *device)
{
    char hca[sizeof device->name];
    snprintf(hca, sizeof hca, "%.*s", (int)strcspn(device->name, ":"), device->name);
    const wf_place_t *place = wf_topo_device(machine->topo, "infiniband", hca);
    wf_path_t path = wf_topo_path(machine->topo, NULL, place);
    double slot = wf_path_bandwidth(&path), port = 1 / device->costs.wire;
    if (slot == 0 || slot >= ENOUGH_SHARE * port)
        return true;

    struct wf_shortfall link = wf_doctor_link_shortfall(machine, place);
    const char *shortfall = link.width[0] ? link.width : link.speed;
    wf_doctor_report(
        fault_of(machine, device), device->name,
        shortfall[0] ? "reseat the card, and check the slot and its settings in the BIOS"
                     : "move the card to a wider or newer slot, not behind a narrow switch",
        "PCIe carries only %.0f Gb/s to %s, and the port %.0f Gb/s%s%s", 8 * slot,
        wf_place_pci(place), 8 * port, shortfall[0] ? "; its link has " : "", shortfall);
    return false;
}

static bool check_gid(const struct wf_machine *machine, const wf_ib_port_t *port)
{
    struct in6_addr gid;
    memcpy(&gid, port->address.gid, sizeof gid);
    const char *fault = port->address.gid_type == IBV_GID_TYPE_IB        ? NULL
                        : port->address.gid_type != IBV_GID_TYPE_ROCE_V2 ? "of RoCE v1"
                        : IN6_IS_ADDR_LINKLOCAL(&gid)                    ? "link-local"
                                                                         : NULL;
    if (fault)
        wf_doctor_report(fault_of(machine, &port->base), port->base.name,
                         machine->settings.ib_gid_index == WF_SIZE_AUTO
                             ? "give its network interface an IP address"
                             : "unset UCX_IB_GID_INDEX, so that the most routable is taken",
                         "GID %d is %s, and no router passes it", port->gid_index, fault);
    return !fault;
}

static bool check_mtu(const struct wf_machine *machine, const wf_ib_port_t *port)
{
    if (port->address.mtu >= IBV_MTU_4096)
        return true;
    wf_doctor_report(
        fault_of(machine, &port->base), port->base.name,
        port->address.gid_type == IBV_GID_TYPE_IB
            ? "set an MTU of 4096 in the subnet manager and on the switches"
            : "ip link set INTERFACE mtu 4200, on every host, and no less on the switches",
        "its MTU is %zu bytes and not 4096, which costs bandwidth",
        wf_ib_mtu_bytes(port->address.mtu));
    return false;
}

static void check_port(const struct wf_machine *machine, const wf_device_t *device)
{
    const wf_ib_port_t *port = wf_ib_port(device);
    bool is_sound = check_gid(machine, port);
    is_sound &= check_mtu(machine, port);
    is_sound &= check_slot(machine, device);
    if (is_sound)
        wf_doctor_ok(device->name, "%s, active, about %.0f Gb/s of payload",
                     port->address.gid_type == IBV_GID_TYPE_IB ? "InfiniBand" : "RoCE v2",
                     8 / device->costs.wire);
}

#endif

void wf_doctor_check_ports(const struct wf_machine *machine)
{
    wf_list_for_each (device, &machine->devices, wf_device_t, node) {
        if (device->transport->id == WF_TL_RC && !wf_device_is_usable(device))
            report_rejection(machine, device);
#ifdef HAVE_VERBS
        if (wf_doctor_is_port(device))
            check_port(machine, device);
#endif
    }
}
