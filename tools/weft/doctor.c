/* weft doctor: the command line, and the report. */
#include "tools/weft/doctor.h"

#include "base/log.h"
#include "tools/common/check.h"
#include "tools/common/printable.h"
#include "tools/weft/commands.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: weft doctor [PROGRAM]\n"
    "\n"
    "Checks this machine and the UCX_* settings, and gives the fix for each problem.\n"
    "It looks at locked memory, ptrace and seccomp, RDMA ports with their GIDs and MTU, PCIe "
    "links,\n"
    "GPUDirect, and settings that are misspelt or harmful. It sends nothing. Run it as a job "
    "would\n"
    "run, in the same container or batch script. The exit status is 1 if it finds a problem.\n"
    "\n"
    "With PROGRAM, which may be a shared library, it says instead whether Weft has every symbol "
    "of\n"
    "UCX that it and its libraries import. The program is not run.\n"
    "\n"
    "  -h, --help   this text\n"
    "  --version    Weft's version\n"
    "\n"
    "Examples:\n"
    "  weft doctor\n"
    "  weft doctor ./solver\n";

static unsigned problem_count;

void wf_doctor_report(wf_finding_t finding, const char *subject, const char *fix,
                      const char *format, ...)
{
    static const struct {
        const char *word, *colour;
    } marks[] = {[WF_FINDING_OK] = {"ok", "\033[32m"},
                 [WF_FINDING_NOTE] = {"note", "\033[33m"},
                 [WF_FINDING_PROBLEM] = {"PROBLEM", "\033[1;31m"}};
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    char *line = wf_cli_format("%s: %s", subject, (char *)wf_cli_need(length < 0 ? NULL : text));
    wf_make_printable(line);

    bool is_coloured = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");
    printf("%s%-8s%s %s\n", is_coloured ? marks[finding].colour : "", marks[finding].word,
           is_coloured ? "\033[0m" : "", line);
    if (fix)
        printf("%8s   fix: %s\n", "", fix);
    wf_cli_flush();
    problem_count += finding == WF_FINDING_PROBLEM;
    free(line);
    free(text);
}

static void find_devices(struct wf_machine *machine)
{
    wf_settings_t wide = machine->settings;
    wide.transports = ~0U;
    strcpy(wide.devices[WF_DEVICE_NET], "all");
    wf_cli_check(wf_devices_discover(&wide, &machine->devices), "list the devices");
    wf_list_for_each (device, &machine->devices, wf_device_t, node)
        machine->port_count += wf_doctor_is_port(device);
    machine->topo = wf_topo_open(machine->settings.sysroot);
}

static void check_machine(void)
{
    struct wf_machine machine = {0};
    wf_doctor_read_settings(&machine.settings);
    find_devices(&machine);
    wf_doctor_check_settings(&machine);
    wf_doctor_check_host(&machine);
    wf_doctor_check_ports(&machine);
    wf_doctor_check_gpus(&machine);
    wf_topo_close(machine.topo);
    wf_devices_release(&machine.devices);
}

int wf_command_doctor(int argc, char **argv)
{
    wf_cli_take_no_options(argc, argv, usage, false);
    if (optind + 1 < argc)
        wf_cli_refuse("unexpected argument '%s': name one program; see --help", argv[optind + 1]);

    wf_log_set_level(UCS_LOG_LEVEL_ERROR); /* the report says what the warnings would */
    if (optind < argc)
        wf_doctor_check_program(argv[optind]);
    else
        check_machine();
    if (problem_count)
        printf("\n%u problem%s\n", problem_count, problem_count == 1 ? "" : "s");
    else
        puts("\nNo problems");
    wf_cli_flush();
    return problem_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
