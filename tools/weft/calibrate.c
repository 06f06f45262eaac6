/* weft calibrate: turns measured times into the cost model's terms, and saves those. */
#include "tools/weft/calibrate.h"

#include "base/output.h"
#include "core/calibration.h"
#include "core/context.h"
#include "tools/common/check.h"
#include "tools/weft/commands.h"
#include "tools/weft/doctor.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: weft calibrate [--dry-run] [--force]\n"
    "\n"
    "Measures what messages cost on this machine, and saves that for the choice of protocols.\n"
    "It takes about 2 seconds on two idle cores, and uses only shared memory and loopback. The "
    "file\n"
    "is UCX_CALIBRATION_FILE, by default ~/.local/state/weft/HOST.calibration. Remove it to "
    "return\n"
    "to the built-in costs.\n"
    "\n"
    "  --dry-run    measure, and save nothing\n"
    "  --force      save the costs even if other work disturbed the measurements\n"
    "  -h, --help   this text\n"
    "  --version    Weft's version\n"
    "\n"
    "Example:\n"
    "  weft calibrate && weft explain --peer local\n";

enum {
    OPTION_DRY_RUN = WF_OPTION_VERSION + 1,
    OPTION_FORCE,
    STEPS = 4,
};

/* A cost that is found by subtraction is at least this share of the time that it is part of. */
#define LEAST_SHARE 0.05

struct options {
    bool dry_run, force;
};

struct session {
    wf_settings_t settings;
    unsigned step;
    bool was_disturbed;
};

static struct options parse_options(int argc, char **argv)
{
    static const struct option names[] = {
        {"dry-run", no_argument, NULL, OPTION_DRY_RUN},
        {"force", no_argument, NULL, OPTION_FORCE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    struct options options = {0};
    for (int option; (option = getopt_long(argc, argv, ":h", names, NULL)) != -1;) {
        if (option == OPTION_DRY_RUN)
            options.dry_run = true;
        else if (option == OPTION_FORCE)
            options.force = true;
        else
            wf_cli_end_on_option(option, usage, argv);
    }
    if (optind < argc)
        wf_cli_refuse("unexpected argument '%s'; see --help", argv[optind]);
    return options;
}

/* ---- measuring ---- */

static void announce(struct session *session, const char *subject)
{
    printf("[%u/%d] %-28s", ++session->step, STEPS, subject);
    wf_cli_flush();
}

static struct wf_calibrate_times measure(struct session *session, const char *transports,
                                         const char *scheme)
{
    struct wf_calibrate_times times = wf_calibrate_messages(&session->settings, transports, scheme);
    session->was_disturbed |= times.was_disturbed;
    printf("8 bytes in %.2f us, 1 MiB at %.1f GB/s%s\n", times.eager / WF_MICROSECOND,
           WF_CALIBRATE_LARGE / times.large, times.was_disturbed ? " (disturbed)" : "");
    return times;
}

static double remainder_of(double whole, double part)
{
    return fmax(whole - part, LEAST_SHARE * whole);
}

static double per_byte(const struct wf_calibrate_times *times)
{
    return remainder_of(times->large, times->small) / WF_CALIBRATE_LARGE;
}

/* These undo estimate() of proto/select.c: a pipelined rendezvous is three messages, a read two. */
static wf_costs_t fit_pipeline(struct wf_calibrate_times times, double copy)
{
    return (wf_costs_t){.latency = times.eager,
                        .overhead = remainder_of(times.small / 3, times.eager),
                        .wire = remainder_of(per_byte(&times), 2 * copy),
                        .copy = fmin(copy, per_byte(&times) * (1 - LEAST_SHARE) / 2)};
}

static void fit_read(struct wf_calibrate_times times, wf_costs_t *costs)
{
    costs->rdma = remainder_of(times.small, 2 * (costs->latency + costs->overhead));
    costs->rdma_wire = per_byte(&times);
}

static bool has_loopback(const wf_settings_t *settings)
{
    wf_settings_t only = *settings;
    wf_list_t devices;
    bool is_usable = false;
    wf_cli_check(wf_settings_modify(&only, "NET_DEVICES", "lo"), "change a setting");
    wf_list_init(&devices);
    wf_cli_check(wf_tcp_transport.discover(&only, &devices), "list the interfaces");
    wf_list_for_each (device, &devices, wf_device_t, node)
        is_usable |= wf_device_is_usable(device);
    wf_devices_release(&devices);
    return is_usable;
}

static wf_calibration_t measure_all(struct session *session)
{
    wf_calibration_t calibration = {0};
    wf_calibration_machine(&session->settings, calibration.machine);
    announce(session, "copying");
    double copy = wf_calibrate_copy();
    printf("%.1f GB/s\n", 1 / copy);

    announce(session, "shared memory, pipelined");
    calibration.shm = fit_pipeline(measure(session, "sm", "am"), copy);

    announce(session, "shared memory, read");
    if (wf_doctor_can_read_peers())
        fit_read(measure(session, "sm", "get_zcopy"), &calibration.shm);
    else
        puts("not allowed here; see weft doctor");

    /* A long payload goes from and to the user's buffer, so all of its time is the wire's. */
    announce(session, "TCP on loopback");
    if (has_loopback(&session->settings))
        calibration.loopback = fit_pipeline(measure(session, "tcp", "am"), 0);
    else
        puts("the interface lo is not usable");
    return calibration;
}

/* ---- saving ---- */

/* Fails now, before the measurements, if the file could not be saved after them. */
static void prepare_place(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            wf_cli_fail("cannot make the folder %s: %m; set UCX_CALIBRATION_FILE", path);
    }
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        wf_cli_fail("%s is no regular file; correct UCX_CALIBRATION_FILE", path);
    char *copy = wf_cli_format("%s", path);
    if (access(dirname(copy), W_OK) != 0)
        wf_cli_fail("cannot write %s: %m; set UCX_CALIBRATION_FILE", path);
    free(copy);
}

static void print_file(FILE *file, void *calibration)
{
    wf_calibration_print(calibration, file);
}

/* A job that starts meanwhile finds the old file or the new. */
static void save(wf_calibration_t *calibration, const char *path)
{
    char *draft = wf_cli_format("%s.%d", path, getpid());
    if (!wf_output_write(draft, "wxe", print_file, calibration) || rename(draft, path) != 0) {
        int error = errno;
        unlink(draft);
        wf_cli_fail("cannot write %s: %s", path, strerror(error));
    }
    free(draft);
}

int wf_command_calibrate(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct session session = {0};
    char path[PATH_MAX];
    wf_cli_check(wf_settings_read(&session.settings, NULL, NULL), "read the settings");
    if (!options.dry_run) {
        if (!wf_calibration_path(&session.settings, path))
            wf_cli_fail("there is no file to save to; set UCX_CALIBRATION_FILE, or use --dry-run");
        prepare_place(path);
    }

    wf_calibration_t calibration = measure_all(&session);
    if (!options.dry_run) {
        if (session.was_disturbed && !options.force)
            wf_cli_fail(
                "the measurements had to wait for a CPU, so nothing was saved; run it again "
                "on two idle cores, or with --force");
        save(&calibration, path);
        printf("Saved in %s\n", path);
    }
    wf_cli_flush();
    return EXIT_SUCCESS;
}
