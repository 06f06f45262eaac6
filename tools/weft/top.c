/* weft top: its options. */
#include "tools/weft/top.h"

#include "tools/common/cli.h"
#include "tools/weft/commands.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
    "Usage: weft top [--once | --json | --prometheus] [-d SECONDS] [PID...]\n"
    "\n"
    "Shows the traffic of your running Weft processes on this host, and what they wait for.\n"
    "A job needs no setting and no restart, and may be stuck, computing or stopped.\n"
    "\n"
    "Options:\n"
    "  -d, --delay SECONDS  the time over which rates are taken, 0.05 to 3600 (default 1)\n"
    "  --once               print every table once, as when the output is no terminal\n"
    "  --json               print the counters and the waiting requests once, as JSON\n"
    "  --prometheus         print the counters once, in Prometheus's text format\n"
    "  -h, --help           print this help\n"
    "  --version            print the version\n"
    "\n"
    "Keys:\n"
    "  1 to 5               only the workers, waiting, protocols, devices or endpoints\n"
    "  0                    the overview\n"
    "  j, k, space, b       scroll a table, as do the arrows and the page keys\n"
    "  q                    quit\n"
    "\n"
    "Examples:\n"
    "  weft top\n"
    "  weft top --json | jq '.processes[] | {rank, waiting: .workers[].waiting}'\n";

enum {
    ONCE = WF_OPTION_VERSION + 1,
    JSON,
    PROMETHEUS,
};

static wf_time_t parse_delay(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (!(seconds >= 0.05 && seconds <= 3600) ||
        !(wf_cli_matches(end, "") || wf_cli_matches(end, "s")))
        wf_cli_refuse("-d takes from 0.05 to 3600 seconds, not '%s'", text);
    return (wf_time_t)(seconds * WF_SECOND);
}

static int parse_pid(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (pid < 1 || pid > INT_MAX || !wf_cli_matches(end, ""))
        wf_cli_refuse("'%s' is not a process id; see --help", text);
    return (int)pid;
}

static bool is_interactive(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

static void print_json(const wf_survey_t *survey)
{
    json_t *whole = wf_survey_json(survey);
    json_dumpf(whole, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(whole);
}

static void run(wf_top_t *top, int mode, wf_time_t delay)
{
    top->survey = wf_survey_take(top->pids, top->pid_count);
    /* Of several, some may have ended since they were listed. */
    if (top->pid_count && !top->survey.count)
        wf_cli_fail("process %d%s has ended, is another user's, or has no worker of Weft's; "
                    "`weft top` with no id lists those that there are",
                    top->pids[0], top->pid_count > 1 ? ", like the others," : "");
    if (mode == JSON) {
        print_json(&top->survey);
    } else if (mode == PROMETHEUS) {
        wf_top_print_prometheus(&top->survey);
    } else if (mode != ONCE && is_interactive()) {
        wf_top_show(top, delay);
    } else {
        if (top->survey.count)
            nanosleep(&(struct timespec){(time_t)(delay / WF_SECOND), (long)(delay % WF_SECOND)},
                      NULL);
        wf_top_refresh(top);
        wf_top_print(top);
    }
    wf_cli_flush();
}

int wf_command_top(int argc, char **argv)
{
    static const struct option options[] = {{"delay", required_argument, NULL, 'd'},
                                            {"once", no_argument, NULL, ONCE},
                                            {"json", no_argument, NULL, JSON},
                                            {"prometheus", no_argument, NULL, PROMETHEUS},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, WF_OPTION_VERSION},
                                            {0}};
    int mode = 0;
    wf_time_t delay = WF_SECOND;
    for (int option; (option = getopt_long(argc, argv, ":d:h", options, NULL)) != -1;) {
        if (option == 'd')
            delay = parse_delay(optarg);
        else if (option < ONCE)
            wf_cli_end_on_option(option, help, argv);
        else if (mode && mode != option)
            wf_cli_refuse("give only one of --once, --json and --prometheus");
        else
            mode = option;
    }

    int *pids = wf_cli_need(calloc((size_t)argc, sizeof *pids));
    wf_top_t top = {.pids = pids};
    for (int i = optind; i < argc; i++)
        pids[top.pid_count++] = parse_pid(argv[i]);
    run(&top, mode, delay);
    wf_top_free(&top);
    free(pids);
    return EXIT_SUCCESS;
}
