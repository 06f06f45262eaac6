/* The settings, as one plain value: copy it by assignment, and free nothing. */
#ifndef WF_BASE_SETTINGS_H
#define WF_BASE_SETTINGS_H

#include "base/text.h"

#include <stdio.h>
#include <ucs/config/types.h>
#include <ucs/type/status.h>

#define WF_SETTING_TEXT_SIZE 512 /* holds any setting's value as text */

/* What UCX_TLS can switch on and off. Transports, whose bits go into addresses, precede CUDA. */
typedef enum {
    WF_TL_SELF = 1 << 0,
    WF_TL_SHM = 1 << 1,
    WF_TL_CMA = 1 << 2,
    WF_TL_TCP = 1 << 3,
    WF_TL_RC = 1 << 4,
    WF_TL_UD = 1 << 5,
    WF_TL_CUDA_COPY = 1 << 6,
    WF_TL_CUDA_IPC = 1 << 7,
} wf_tl_t;

/* Those that reach other hosts, and so can take over from each other. */
#define WF_TL_NETWORKS (WF_TL_RC | WF_TL_UD | WF_TL_TCP)

typedef enum {
    WF_DEVICE_SELF,
    WF_DEVICE_SHM,
    WF_DEVICE_NET,
    WF_DEVICE_ACC,
} wf_device_kind_t;

typedef enum {
    WF_RNDV_AUTO,
    WF_RNDV_READ,      /* get_zcopy */
    WF_RNDV_WRITE,     /* put_zcopy */
    WF_RNDV_PIPELINED, /* am */
} wf_rndv_scheme_t;

typedef enum {
    WF_WISH_NO,
    WF_WISH_YES,
    WF_WISH_TRY,
} wf_wish_t;

/* What brings a client's introduction to a listener. */
typedef enum {
    WF_CARRIER_NONE,
    WF_CARRIER_TCP,
    WF_CARRIER_RDMACM,
} wf_carrier_t;

typedef enum {
    WF_STATS_FULL,
    WF_STATS_AGGREGATED,
    WF_STATS_SUMMARY,
} wf_stats_format_t;

typedef struct {
    unsigned transports;            /* UCX_TLS: wf_tl_t bits */
    size_t rndv_thresh;             /* UCX_RNDV_THRESH, for peers on other hosts */
    size_t rndv_thresh_intra;       /* UCX_RNDV_THRESH, for peers on this host */
    size_t zcopy_thresh;            /* UCX_ZCOPY_THRESH */
    wf_rndv_scheme_t rndv_scheme;   /* UCX_RNDV_SCHEME */
    size_t unexpected_budget;       /* UCX_UNEXPECTED_BUDGET */
    wf_wish_t rcache_enable;        /* UCX_RCACHE_ENABLE */
    size_t rcache_max_regions;      /* UCX_RCACHE_MAX_REGIONS */
    size_t rcache_max_size;         /* UCX_RCACHE_MAX_SIZE */
    bool proto_info;                /* UCX_PROTO_INFO */
    int tcp_families[2];            /* UCX_TCP_AF_PRIO: AF_* in order of preference, or AF_UNSPEC */
    int carriers[2];                /* UCX_SOCKADDR_TLS_PRIORITY: wf_carrier_t, in order */
    uint16_t tcp_ports[2];          /* UCX_TCP_PORT_RANGE: first and last, or 0 for any */
    ucs_log_level_t log_level;      /* UCX_LOG_LEVEL */
    bool warn_unknown_names;        /* UCX_WARN_UNUSED_ENV_VARS */
    bool warn_unknown_devices;      /* UCX_WARN_INVALID_CONFIG */
    size_t seg_size;                /* UCX_SEG_SIZE: only checked and printed */
    size_t num_eps;                 /* UCX_NUM_EPS, or WF_SIZE_AUTO, as the next eight may be */
    size_t num_ppn;                 /* UCX_NUM_PPN */
    size_t max_eager_rails;         /* UCX_MAX_EAGER_RAILS */
    size_t max_rndv_rails;          /* UCX_MAX_RNDV_RAILS */
    size_t max_rma_rails;           /* UCX_MAX_RMA_RAILS */
    size_t ib_gid_index;            /* UCX_IB_GID_INDEX */
    size_t ib_sl;                   /* UCX_IB_SL */
    size_t ib_traffic_class;        /* UCX_IB_TRAFFIC_CLASS */
    size_t ib_pkey;                 /* UCX_IB_PKEY, without its membership bit */
    uint64_t ud_timeout;            /* UCX_UD_TIMEOUT, in nanoseconds */
    uint64_t keepalive_interval;    /* UCX_KEEPALIVE_INTERVAL, likewise, or 0 for auto */
    uint64_t tcp_keepidle;          /* UCX_TCP_KEEPIDLE, likewise */
    uint64_t tcp_keepintvl;         /* UCX_TCP_KEEPINTVL, likewise */
    size_t tcp_keepcnt;             /* UCX_TCP_KEEPCNT */
    bool device_atomics;            /* UCX_ATOMIC_MODE */
    bool is_watchable;              /* UCX_VFS_ENABLE */
    wf_stats_format_t stats_format; /* UCX_STATS_FORMAT */
    uint64_t stats_interval;        /* UCX_STATS_TRIGGER, in nanoseconds, or 0 for exit */
    unsigned profile_mode;          /* UCX_PROFILE_MODE: bits numbered by UCS_PROFILE_MODE_* */
    size_t profile_log_size;        /* UCX_PROFILE_LOG_SIZE */

    /* The values that are kept as text. The functions below interpret them. */
    char transports_text[WF_SETTING_TEXT_SIZE];
    char devices[WF_DEVICE_ACC + 1][WF_SETTING_TEXT_SIZE];
    char proto_info_text[WF_SETTING_TEXT_SIZE];
    char log_file[WF_SETTING_TEXT_SIZE];
    char profile_file[WF_SETTING_TEXT_SIZE];
    char calibration_file[WF_SETTING_TEXT_SIZE];
    char stats_dest[WF_SETTING_TEXT_SIZE];
    char stats_trigger[WF_SETTING_TEXT_SIZE];
    char stats_filter[WF_SETTING_TEXT_SIZE];
    char sysroot[WF_SETTING_TEXT_SIZE]; /* UCX_SYSROOT: absolute, and through no link */
    char ignored[2048]; /* a line "NAME=value" for each setting without effect that was given */
} wf_settings_t;

/* Defaults, then ucx.conf and `file`, then UCX_* and PREFIX_UCX_*. Either argument may be NULL. */
ucs_status_t wf_settings_read(wf_settings_t *settings, const char *prefix, const char *file);

/* Changes one setting, or nothing on failure. `name` has no UCX_ prefix. */
ucs_status_t wf_settings_modify(wf_settings_t *settings, const char *name, const char *value);

void wf_settings_print(const wf_settings_t *settings, FILE *stream, const char *title,
                       ucs_config_print_flags_t flags);

/* Whether UCX_PROTO_INFO, which may be a pattern, asks for the table with this heading. With
 * NULL, whether it asks for any. */
bool wf_settings_shows_protocols(const wf_settings_t *settings, const char *heading);

/* The name of the setting that excludes this device, or NULL if it may be used. */
const char *wf_settings_device_filter(const wf_settings_t *settings, wf_device_kind_t kind,
                                      const char *device);

/* A setting's value as ucp_config_print() shows it. `name` has no UCX_ prefix. Returns `text`. */
const char *wf_settings_format(const wf_settings_t *settings, const char *name, char *text,
                               size_t size);

/* Warns of each name in a device list that matches none of the `count` devices that exist. */
void wf_settings_check_devices(const wf_settings_t *settings, wf_device_kind_t kind,
                               const char *const *devices, size_t count);

#endif
