/* Every setting's name, type, default and text. docs/update_settings copies it to the manual. */
#include "base/settings_internal.h"

#include <string.h>

#define FIELD(member) offsetof(wf_settings_t, member)

const wf_setting_t wf_setting_table[] = {
    {"TLS", &wf_type_transports, FIELD(transports_text), "all", "The transports to use."},
    {"NET_DEVICES", &wf_type_devices, FIELD(devices[WF_DEVICE_NET]), "all",
     "The network interfaces and InfiniBand ports to use."},
    {"SHM_DEVICES", &wf_type_devices, FIELD(devices[WF_DEVICE_SHM]), "all",
     "The shared memory devices to use. There is one, named memory."},
    {"SELF_DEVICES", &wf_type_devices, FIELD(devices[WF_DEVICE_SELF]), "all",
     "The devices through which a worker reaches itself. There is one, named memory."},
    {"ACC_DEVICES", &wf_type_devices, FIELD(devices[WF_DEVICE_ACC]), "all",
     "The accelerators to use."},
    {"RNDV_THRESH", &wf_type_rndv_thresh, FIELD(rndv_thresh), "intra:auto,inter:auto",
     "Messages of this size and above go by rendezvous. With auto, the cost model decides."},
    {"ZCOPY_THRESH", &wf_type_size, FIELD(zcopy_thresh), "auto",
     "Eager messages of this size and above are sent without a copy. With auto, the cost model "
     "decides."},
    {"RNDV_SCHEME", &wf_type_rndv_scheme, FIELD(rndv_scheme), "auto",
     "How a rendezvous moves its payload. With auto, the cost model decides."},
    {"UNEXPECTED_BUDGET", &wf_type_limit, FIELD(unexpected_budget), "64M",
     "The bytes of unexpected payload that a worker keeps before senders are held."},
    {"RCACHE_ENABLE", &wf_type_wish, FIELD(rcache_enable), "try",
     "Whether to keep registrations of memory for later transfers. With y, it is a warning if they "
     "cannot be kept."},
    {"RCACHE_MAX_REGIONS", &wf_type_count, FIELD(rcache_max_regions), "auto",
     "The registrations to keep for each device. With auto, 4096."},
    {"RCACHE_MAX_SIZE", &wf_type_size, FIELD(rcache_max_size), "auto",
     "The bytes to keep registered for each device. With auto, a quarter of the machine's memory."},
    {"TCP_AF_PRIO", &wf_type_families, FIELD(tcp_families), "inet,inet6",
     "The address families that TCP may use, in order of preference."},
    {"TCP_PORT_RANGE", &wf_type_ports, FIELD(tcp_ports), "0",
     "The ports on which a worker may listen for TCP peers."},
    {"SOCKADDR_TLS_PRIORITY", &wf_type_carriers, FIELD(carriers), "tcp,rdmacm",
     "The ways in which a listener can be reached, in the order that a client tries them."},
    {"NUM_EPS", &wf_type_count, FIELD(num_eps), "auto",
     "The endpoints that a worker will have, which decides between RC and UD. With auto, the "
     "program's estimate."},
    {"NUM_PPN", &wf_type_count, FIELD(num_ppn), "auto",
     "The processes on this host that share its devices. With auto, the program's estimate."},
    {"MAX_EAGER_RAILS", &wf_type_rails, FIELD(max_eager_rails), "auto",
     "The most devices that may carry one eager message. Weft uses one."},
    {"MAX_RNDV_RAILS", &wf_type_rails, FIELD(max_rndv_rails), "auto",
     "The most devices that may carry one rendezvous. With auto, the cost model decides."},
    {"MAX_RMA_RAILS", &wf_type_rails, FIELD(max_rma_rails), "auto",
     "The most devices that may carry one put or get. With auto, the cost model decides."},
    {"ATOMIC_MODE", &wf_type_atomic_mode, FIELD(device_atomics), "cpu",
     "What carries out 64-bit atomic operations on the memory that this process maps."},
    {"IB_GID_INDEX", &wf_type_byte, FIELD(ib_gid_index), "auto",
     "The entry of a port's GID table to use. With auto, RoCE takes the most routable."},
    {"IB_SL", &wf_type_service_level, FIELD(ib_sl), "auto",
     "The InfiniBand service level, or the Ethernet priority of RoCE. With auto, 0."},
    {"IB_TRAFFIC_CLASS", &wf_type_byte, FIELD(ib_traffic_class), "auto",
     "The traffic class of packets with a global header. With auto, 106 on RoCE v2 and else 0."},
    {"IB_PKEY", &wf_type_pkey, FIELD(ib_pkey), "auto",
     "The partition to use. With auto, the first of which the port is a full member."},
    {"UD_TIMEOUT", &wf_type_duration, FIELD(ud_timeout), "30s",
     "How long a peer may leave datagrams unanswered: those of UD, and the handshakes of RC."},
    {"KEEPALIVE_INTERVAL", &wf_type_auto_duration, FIELD(keepalive_interval), "auto",
     "How long a peer may be quiet before it is probed. With auto, 10 s on TCP and 1 s on "
     "InfiniBand."},
    {"TCP_KEEPIDLE", &wf_type_auto_duration, FIELD(tcp_keepidle), "auto",
     "The same for TCP alone. With auto, UCX_KEEPALIVE_INTERVAL decides."},
    {"TCP_KEEPINTVL", &wf_type_auto_duration, FIELD(tcp_keepintvl), "auto",
     "The time between TCP's probes. With auto, a fifth of the time before the first."},
    {"TCP_KEEPCNT", &wf_type_count, FIELD(tcp_keepcnt), "auto",
     "The unanswered probes after which TCP gives a host up. With auto, 10."},
    {"SYSROOT", &wf_type_folder, FIELD(sysroot), "/",
     "The folder whose sys and proc describe this machine."},
    {"PROTO_INFO", &wf_type_proto_info, FIELD(proto_info_text), "auto",
     "Whether to print the protocol chosen for each size range. With auto, it is printed at log "
     "level debug and beyond."},
    {"LOG_LEVEL", &wf_type_log_level, FIELD(log_level), "WARN",
     "The least severe messages to log, for the whole process."},
    {"LOG_FILE", &wf_type_log_file, FIELD(log_file), "",
     "Where the whole process appends its log. If empty, to stderr."},
    {"STATS_DEST", &wf_type_stats_dest, FIELD(stats_dest), "",
     "Where the whole process reports its counters. If empty, nowhere."},
    {"STATS_TRIGGER", &wf_type_stats_trigger, FIELD(stats_trigger), "exit",
     "When to report the counters."},
    {"STATS_FILTER", &wf_type_stats_filter, FIELD(stats_filter), "*", "The counters to report."},
    {"STATS_FORMAT", &wf_type_stats_format, FIELD(stats_format), "full",
     "Whether to report each counter on its own line, the sums of like ones, or those sums on one "
     "line."},
    {"VFS_ENABLE", &wf_type_bool, FIELD(is_watchable), "y",
     "Whether weft top and ucx_vfs show the context's workers."},
    {"PROFILE_MODE", &wf_type_profile_mode, FIELD(profile_mode), "",
     "What the profile of the process holds. If empty, there is none."},
    {"PROFILE_FILE", &wf_type_profile_file, FIELD(profile_file), "ucx_%h_%p.prof",
     "Where the profile is saved when the process exits."},
    {"PROFILE_LOG_SIZE", &wf_type_limit, FIELD(profile_log_size), "4M",
     "The bytes of each thread's log, at 24 for a record. Beyond that the oldest records go."},
    {"CALIBRATION_FILE", &wf_type_calibration_file, FIELD(calibration_file), "auto",
     "The costs that weft calibrate has measured. With auto, this user's file for this host."},
    {"WARN_UNUSED_ENV_VARS", &wf_type_bool, FIELD(warn_unknown_names), "y",
     "Whether to warn of a name that is no setting of Weft or of UCX."},
    {"WARN_INVALID_CONFIG", &wf_type_bool, FIELD(warn_unknown_devices), "y",
     "Whether to warn of a listed device that does not exist."},
    {"SEG_SIZE", &wf_type_size, FIELD(seg_size), "8K",
     "Without effect: it is checked and printed because UCXX reads it back."},
    {NULL, NULL, 0, NULL, NULL},
};

static const struct {
    const char *name, *meant;
} aliases[] = {{"MAX_EAGER_LANES", "MAX_EAGER_RAILS"},
               {"MAX_RNDV_LANES", "MAX_RNDV_RAILS"},
               {"MAX_RMA_LANES", "MAX_RMA_RAILS"}};

const wf_setting_t *wf_setting_find(const char *name)
{
    for (size_t i = 0; i < WF_COUNT(aliases); i++) {
        if (strcmp(aliases[i].name, name) == 0)
            name = aliases[i].meant;
    }
    for (const wf_setting_t *setting = wf_setting_table; setting->name; setting++) {
        if (strcmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}
