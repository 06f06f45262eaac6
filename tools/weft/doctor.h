/* weft doctor: the checks, one kind to a file, and how they report. */
#ifndef WF_TOOLS_WEFT_DOCTOR_H
#define WF_TOOLS_WEFT_DOCTOR_H

#include "core/context.h"

typedef enum {
    WF_FINDING_OK,
    WF_FINDING_NOTE, /* worth knowing, and no fault */
    WF_FINDING_PROBLEM,
} wf_finding_t;

/* doctor.c. `fix` may be NULL, except for a problem. */
void wf_doctor_report(wf_finding_t finding, const char *subject, const char *fix,
                      const char *format, ...) WF_PRINTF(4, 5);
#define wf_doctor_ok(subject, ...) wf_doctor_report(WF_FINDING_OK, subject, NULL, __VA_ARGS__)
#define wf_doctor_note(subject, ...) wf_doctor_report(WF_FINDING_NOTE, subject, NULL, __VA_ARGS__)
#define wf_doctor_problem(...) wf_doctor_report(WF_FINDING_PROBLEM, __VA_ARGS__)

struct wf_machine {
    wf_settings_t settings; /* those of the user's that are valid */
    wf_list_t devices;      /* all, whatever the settings exclude */
    wf_topo_t *topo;
    unsigned port_count; /* of usable RDMA ports */
};

static inline bool wf_doctor_is_port(const wf_device_t *device)
{
    return device->transport->id == WF_TL_RC && wf_device_is_usable(device);
}

/* doctor_settings.c: reads them, reporting those that cannot be read; and judges the rest. */
void wf_doctor_read_settings(wf_settings_t *settings);
void wf_doctor_check_settings(const struct wf_machine *machine);

/* doctor_host.c */
void wf_doctor_check_host(const struct wf_machine *machine);
bool wf_doctor_can_read_peers(void);

/* doctor_devices.c, doctor_gpus.c */
void wf_doctor_check_ports(const struct wf_machine *machine);
void wf_doctor_check_gpus(const struct wf_machine *machine);

/* How a PCIe link falls short of what its device can do, as "x8 of x16"; or "". */
struct wf_shortfall {
    char width[48], speed[96];
};

struct wf_shortfall wf_doctor_link_shortfall(const struct wf_machine *machine,
                                             const wf_place_t *place);

/* doctor_program.c */
void wf_doctor_check_program(const char *name);

#endif
