#include "core/calibration.h"

#include "base/log.h"
#include "base/output.h"
#include "base/sysroot.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MOST_COST 1000000000

/* The file has whole numbers, which read alike in every locale. */
#define FIXED(name, member)                               \
    {                                                     \
        name "_ns", offsetof(wf_calibration_t, member), 1 \
    }
#define PER_BYTE(name, member)                                         \
    {                                                                  \
        name "_ns_per_mib", offsetof(wf_calibration_t, member), WF_MIB \
    }

typedef struct {
    const char *name;
    size_t offset;
    double scale;
} field_t;

static const field_t fields[] = {
    FIXED("shm_latency", shm.latency),
    FIXED("shm_overhead", shm.overhead),
    PER_BYTE("shm_wire", shm.wire),
    PER_BYTE("shm_copy", shm.copy),
    FIXED("shm_read", shm.rdma),
    PER_BYTE("shm_read", shm.rdma_wire),
    FIXED("loopback_latency", loopback.latency),
    FIXED("loopback_overhead", loopback.overhead),
    PER_BYTE("loopback_wire", loopback.wire),
};

static double *cost_in(const wf_calibration_t *calibration, const field_t *field)
{
    return (double *)((char *)calibration + field->offset);
}

void wf_calibration_machine(const wf_settings_t *settings, char name[WF_MACHINE_NAME_SIZE])
{
    char host[HOST_NAME_MAX + 1] = "", model[48], cpus[32];
    gethostname(host, sizeof host - 1);
    wf_sysroot_line(settings->sysroot, model, sizeof model, "sys/devices/system/cpu/modalias");
    wf_sysroot_line(settings->sysroot, cpus, sizeof cpus, "sys/devices/system/cpu/present");
    char *features = strstr(model, ":feature");
    if (features)
        *features = '\0';
    snprintf(name, WF_MACHINE_NAME_SIZE, "%s/%s/%s", host, model, cpus);
    for (char *next = name; *next; next++) {
        if (!isascii(*next) || (!isalnum(*next) && !strchr("/.-", *next)))
            *next = '_';
    }
}

bool wf_calibration_path(const wf_settings_t *settings, char path[PATH_MAX])
{
    wf_span_t given = wf_span(settings->calibration_file);
    path[0] = '\0';
    if (!wf_span_is(given, "auto")) {
        if (!wf_span_is(given, "none"))
            wf_path_expand(settings->calibration_file, path);
        return path[0];
    }
    /* A home folder is often shared, so each host has a file of its own. */
    char name[PATH_MAX];
    wf_path_expand("weft/%h.calibration", name);
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        wf_text_append(path, PATH_MAX, "%s/%s", state, name);
    else if (home && home[0])
        wf_text_append(path, PATH_MAX, "%s/.local/state/%s", home, name);
    return path[0];
}

/* ---- the text ---- */

static bool take_key(wf_span_t *line, const char *key)
{
    wf_span_t rest = *line;
    if (!wf_span_take_prefix(&rest, key) || !wf_span_take_prefix(&rest, "="))
        return false;
    *line = rest;
    if (wf_span_take_prefix(&rest, "\"") && wf_span_take_suffix(&rest, "\""))
        *line = rest;
    return true;
}

static bool is_number(wf_span_t text, size_t *number)
{
    return wf_span_take_number(&text, number) && !text.length;
}

/* What is wrong with the line, or NULL. */
static const char *parse_line(wf_span_t line, wf_calibration_t *calibration)
{
    if (take_key(&line, "machine")) {
        snprintf(calibration->machine, sizeof calibration->machine, "%.*s", WF_SPAN_ARGS(line));
        return NULL;
    }
    for (const field_t *field = fields; field < fields + WF_COUNT(fields); field++) {
        size_t number;
        if (!take_key(&line, field->name))
            continue;
        if (!is_number(line, &number) || !number || number > MOST_COST)
            return "a cost is a whole number from 1 to a billion";
        *cost_in(calibration, field) = (double)number / field->scale;
        return NULL;
    }
    return "it names no known cost";
}

/* Without its comment, and the space around it. */
static wf_span_t take_line(wf_span_t *text)
{
    size_t length = 0;
    while (length < text->length && text->start[length] != '\n' && text->start[length] != '\r')
        length++;
    const char *comment = memchr(text->start, '#', length);
    wf_span_t whole = {text->start, comment ? (size_t)(comment - text->start) : length}, line;
    bool is_crlf = length + 1 < text->length && !memcmp(text->start + length, "\r\n", 2);
    length = wf_min(length + 1 + is_crlf, text->length);
    *text = (wf_span_t){text->start + length, text->length - length};
    return wf_span_next(&whole, "\n", &line) ? line : (wf_span_t){"", 0};
}

bool wf_calibration_parse(wf_span_t text, wf_calibration_t *calibration, char *damage, size_t size)
{
    *calibration = (wf_calibration_t){0};
    if (text.length > WF_CALIBRATION_SIZE || memchr(text.start, '\0', text.length)) {
        snprintf(damage, size, "it is no UTF-8 text of at most %d bytes", WF_CALIBRATION_SIZE);
        return false;
    }
    wf_span_take_prefix(&text, BYTE_ORDER_MARK);
    size_t version = 0;
    for (unsigned number = 1; text.length; number++) {
        wf_span_t line = take_line(&text);
        const char *problem = NULL;
        if (!line.length)
            continue;
        if (!version) {
            if (!take_key(&line, "version") || !is_number(line, &version) ||
                version != WF_CALIBRATION_VERSION)
                problem = "this Weft reads only a file that starts with version = 1";
        } else if (!wf_span_is(line, "end")) {
            problem = parse_line(line, calibration);
        } else if (calibration->machine[0]) {
            return true;
        } else {
            problem = "no line before it names the machine";
        }
        if (problem) {
            snprintf(damage, size, "line %u: %s", number, problem);
            return false;
        }
    }
    snprintf(damage, size, "it is cut short");
    return false;
}

void wf_calibration_print(const wf_calibration_t *calibration, FILE *stream)
{
    fprintf(stream, "# Costs that weft calibrate has measured.\nversion = %d\nmachine = %s\n",
            WF_CALIBRATION_VERSION, calibration->machine);
    for (const field_t *field = fields; field < fields + WF_COUNT(fields); field++) {
        double cost = *cost_in(calibration, field) * field->scale;
        if (cost > 0)
            fprintf(stream, "%s = %.0f\n", field->name, fmin(fmax(cost, 1), MOST_COST));
    }
    fputs("end\n", stream);
}

/* ---- using it ---- */

void wf_calibration_load(const wf_settings_t *settings, wf_calibration_file_t *file)
{
    file->state = WF_CALIBRATION_NONE;
    if (!wf_calibration_path(settings, file->path))
        return;
    int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    /* The home folder may be another user's, as in a container. */
    if (fd < 0 && (errno == ENOENT || wf_span_is(wf_span(settings->calibration_file), "auto")))
        return;

    char text[WF_CALIBRATION_SIZE + 1], machine[WF_MACHINE_NAME_SIZE];
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (length < 0)
        snprintf(file->damage, sizeof file->damage, "%m");
    if (fd >= 0)
        close(fd);
    file->state = WF_CALIBRATION_DAMAGED;
    if (length < 0 || !wf_calibration_parse((wf_span_t){text, (size_t)length}, &file->contents,
                                            file->damage, sizeof file->damage))
        return;
    wf_calibration_machine(settings, machine);
    file->state = strcasecmp(machine, file->contents.machine) == 0 ? WF_CALIBRATION_USABLE
                                                                   : WF_CALIBRATION_FOREIGN;
}

static void overlay(wf_calibration_t *calibration, wf_costs_t *measured, wf_costs_t *costs)
{
    for (const field_t *field = fields; field < fields + WF_COUNT(fields); field++) {
        const double *cost = cost_in(calibration, field);
        size_t offset = (size_t)((const char *)cost - (const char *)measured);
        if (*cost > 0 && offset < sizeof *costs)
            memcpy((char *)costs + offset, cost, sizeof *cost);
    }
}

void wf_calibration_apply(const wf_settings_t *settings, wf_list_t *devices)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    wf_calibration_file_t file;
    wf_calibration_load(settings, &file);
    if (file.state == WF_CALIBRATION_DAMAGED && !atomic_flag_test_and_set(&has_warned))
        wf_warn("%s is damaged (%s), so the built-in costs are used. Run `weft calibrate` again, "
                "or remove the file",
                file.path, file.damage);
    if (file.state != WF_CALIBRATION_USABLE)
        return;
    wf_list_for_each (device, devices, wf_device_t, node) {
        if (device->transport->id == WF_TL_SHM)
            overlay(&file.contents, &file.contents.shm, &device->costs);
        else if (device->transport->id == WF_TL_TCP && strcmp(device->name, "lo") == 0)
            overlay(&file.contents, &file.contents.loopback, &device->costs);
    }
}
