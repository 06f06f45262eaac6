/* weft doctor: settings that are misspelt, invalid or harmful. */
#include "base/settings_internal.h"
#include "core/calibration.h"
#include "tools/common/cli.h"
#include "tools/weft/doctor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below this, a rendezvous or a registration costs more than the copy that it saves. */
#define LEAST_THRESHOLD WF_KIB

/* ---- reading ---- */

struct reading {
    wf_settings_t *settings;
    const char *start; /* of the names that this pass looks at */
};

static void report_unknown(const char *subject, const char *name, const char *start)
{
    char nearest[WF_SETTING_NAME_SIZE];
    wf_setting_nearest(name, nearest);
    char *fix = wf_cli_format("the nearest name is %s%s", start, nearest);
    wf_doctor_problem(subject, fix, "there is no such setting, so it is ignored");
    free(fix);
}

static void take_value(wf_settings_t *settings, const wf_setting_t *setting, const char *subject,
                       wf_span_t value)
{
    wf_settings_t changed = *settings;
    if (value.length < WF_SETTING_TEXT_SIZE && wf_setting_parse(&changed, setting, &value)) {
        *settings = changed;
        return;
    }
    char fix[WF_SETTING_SYNTAX_SIZE] = "unset it, or give ";
    wf_setting_syntax(setting, fix, sizeof fix);
    wf_doctor_problem(subject, fix, "'%.*s' is not valid, so ucp_init fails", WF_SPAN_ARGS(value));
}

static bool visit(void *state, const wf_assignment_t *given)
{
    const struct reading *reading = state;
    wf_span_t name = wf_span(given->key);
    bool has_start = wf_span_take_prefix(&name, reading->start);
    /* A name in a file may lack UCX_. One with a program's prefix is for another pass. */
    bool is_bare = !strstr(given->key, "_UCX_") && strcmp(reading->start, "UCX_") == 0;
    if ((!has_start && !is_bare) || wf_span_is(name, "CONFIG_DIR"))
        return true;

    char *subject = wf_cli_format("%s%s", given->place, given->key);
    const wf_setting_t *setting = has_start ? wf_setting_find(name.start) : NULL;
    if (setting)
        take_value(reading->settings, setting, subject, given->value);
    else if (has_start && wf_setting_is_ignored(name.start))
        wf_doctor_note(subject, "it is UCX's, and has no effect in Weft");
    else
        report_unknown(subject, name.start, reading->start);
    free(subject);
    return true;
}

static void check_case(void)
{
    for (char **entry = environ; *entry; entry++) {
        if (strncasecmp(*entry, "UCX_", strlen("UCX_")) != 0 ||
            strncmp(*entry, "UCX_", strlen("UCX_")) == 0)
            continue;
        char *name = wf_cli_format("%.*s", (int)strcspn(*entry, "="), *entry);
        wf_doctor_problem(name, "write the name in capitals", "it is ignored");
        free(name);
    }
}

void wf_doctor_read_settings(wf_settings_t *settings)
{
    wf_settings_init(settings);
    check_case();
    if (!wf_settings_visit(NULL, NULL,
                           (wf_assignment_visitor_t){visit, &(struct reading){settings, "UCX_"}})) {
        wf_doctor_problem("ucx.conf", "correct it as the error above says",
                          "it cannot be read, so ucp_init fails");
        return;
    }
    /* Open MPI's own names are checked, but hold for no other program. */
    static const char *const prefixes[][2] = {{"MPI", "MPI_UCX_"}, {"OSHMEM", "OSHMEM_UCX_"}};
    for (size_t i = 0; i < WF_COUNT(prefixes); i++) {
        wf_settings_t copy = *settings;
        wf_settings_visit(
            prefixes[i][0], NULL,
            (wf_assignment_visitor_t){visit, &(struct reading){&copy, prefixes[i][1]}});
    }
}

/* ---- judging ---- */

static void report_harm(const wf_settings_t *settings, const char *name, const char *harm,
                        const char *fix)
{
    char value[WF_SETTING_TEXT_SIZE];
    char *subject =
        wf_cli_format("UCX_%s=%s", name, wf_settings_format(settings, name, value, sizeof value));
    wf_doctor_problem(subject, fix ?: "unset it", "%s", harm);
    free(subject);
}

static bool is_infinite(const wf_settings_t *settings, const char *name)
{
    char value[WF_SETTING_TEXT_SIZE];
    return strcmp(wf_settings_format(settings, name, value, sizeof value), "inf") == 0;
}

/* Of the usable network devices of these transports, by the settings' list. */
static bool allows_any(const struct wf_machine *machine, const wf_settings_t *settings,
                       unsigned transports)
{
    wf_list_for_each (device, &machine->devices, wf_device_t, node) {
        if ((device->transport->id & transports) && wf_device_is_usable(device) &&
            !wf_settings_device_filter(settings, WF_DEVICE_NET, device->name))
            return true;
    }
    return false;
}

static bool check_harm(const struct wf_machine *machine)
{
    const wf_settings_t *given = &machine->settings;
    const unsigned rdma = WF_TL_RC | WF_TL_UD, transports = given->transports;
    const bool has_ports = machine->port_count;
    const struct {
        bool holds;
        const char *name, *harm, *fix;
    } harms[] = {
        {!(transports & WF_TL_SHM), "TLS",
         "without shared memory, messages within this host are many times slower",
         "unset it, or let it include sm"},
        {wf_settings_device_filter(given, WF_DEVICE_SHM, "memory"), "SHM_DEVICES",
         "without shared memory, messages within this host are many times slower", NULL},
        {has_ports && !(transports & rdma), "TLS", "the RDMA ports go unused",
         "unset it, or let it include ib"},
        {!has_ports && !(transports & WF_TL_TCP), "TLS",
         "with no RDMA port and no TCP, no other host can be reached",
         "unset it, or let it include tcp"},
        {wf_topo_gpu_count(machine->topo) && !(transports & WF_TL_CUDA_COPY), "TLS",
         "GPU memory is refused", "unset it, or let it include cuda"},
        {has_ports && !allows_any(machine, given, rdma), "NET_DEVICES",
         "it allows no working RDMA port, so TCP carries all traffic",
         "unset it, or name a port such as mlx5_0:1"},
        {wf_min(given->rndv_thresh, given->rndv_thresh_intra) < LEAST_THRESHOLD, "RNDV_THRESH",
         "even short messages wait for a round trip", NULL},
        {given->rndv_thresh == WF_SIZE_INF || given->rndv_thresh_intra == WF_SIZE_INF,
         "RNDV_THRESH", "long messages that arrive early are stored and copied again", NULL},
        {has_ports && given->zcopy_thresh < LEAST_THRESHOLD, "ZCOPY_THRESH",
         "even short messages need registered memory", NULL},
        {has_ports && given->rcache_enable == WF_WISH_NO, "RCACHE_ENABLE",
         "every long message registers its memory anew", NULL},
        {given->unexpected_budget == WF_SIZE_INF, "UNEXPECTED_BUDGET",
         "a fast sender can use up the receiver's memory", NULL},
        {is_infinite(given, "KEEPALIVE_INTERVAL"), "KEEPALIVE_INTERVAL",
         "a host that dies goes unnoticed, and the job hangs", NULL},
        {given->log_level >= UCS_LOG_LEVEL_DEBUG, "LOG_LEVEL", "so much logging slows the job",
         NULL},
        {given->profile_mode, "PROFILE_MODE", "profiling slows every call",
         "unset it, unless you want a profile"},
    };
    bool found = false;
    for (size_t i = 0; i < WF_COUNT(harms); i++) {
        if (harms[i].holds)
            report_harm(given, harms[i].name, harms[i].harm, harms[i].fix);
        found |= harms[i].holds;
    }
    return found;
}

static bool is_a_device(const struct wf_machine *machine, wf_span_t pattern, char *known,
                        size_t size)
{
    wf_settings_t only = machine->settings;
    snprintf(only.devices[WF_DEVICE_NET], WF_SETTING_TEXT_SIZE, "%.*s", WF_SPAN_ARGS(pattern));
    wf_list_for_each (device, &machine->devices, wf_device_t, node) {
        if (!(device->transport->id & (WF_TL_RC | WF_TL_TCP)) || !device->name[0])
            continue;
        if (!wf_settings_device_filter(&only, WF_DEVICE_NET, device->name))
            return true;
        wf_text_append(known, size, " %s", device->name);
    }
    return false;
}

static bool check_device_names(const struct wf_machine *machine)
{
    bool found = false;
    wf_name_list_t list = wf_name_list(wf_span(machine->settings.devices[WF_DEVICE_NET]));
    for (wf_span_t pattern; !list.excludes && wf_name_list_next(&list, &pattern);) {
        char fix[1024] = "choose among";
        if (is_a_device(machine, pattern, fix, sizeof fix))
            continue;
        wf_doctor_problem("UCX_NET_DEVICES", fix, "this host has no device '%.*s'",
                          WF_SPAN_ARGS(pattern));
        found = true;
    }
    return found;
}

static void check_calibration(const wf_settings_t *settings)
{
    wf_calibration_file_t file;
    wf_calibration_load(settings, &file);
    if (file.state == WF_CALIBRATION_DAMAGED)
        wf_doctor_problem("calibration", "run weft calibrate again, or remove the file",
                          "%s is damaged (%s)", file.path, file.damage);
    else if (file.state == WF_CALIBRATION_FOREIGN)
        wf_doctor_note("calibration", "%s is from another machine, and is ignored", file.path);
    else if (file.state == WF_CALIBRATION_USABLE)
        wf_doctor_ok("calibration", "the costs are those in %s", file.path);
}

void wf_doctor_check_settings(const struct wf_machine *machine)
{
    bool is_harmful = check_harm(machine);
    if (!check_device_names(machine) && !is_harmful)
        wf_doctor_ok("settings", "none in force is known to do harm");
    check_calibration(&machine->settings);
}
