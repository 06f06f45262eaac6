/* Runs seeds one after the other, in a child process that is replaced when one fails. */
#include "gtest/simulation/simulation.h"

#include "simtopo/simtopo.h"
#include "tools/common/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
    "Usage: simulate [OPTION...]\n"
    "Runs ranks of the library in virtual time, under faults, and checks them against a model.\n"
    "\n"
    "  -s, --seed N      the first seed (1)\n"
    "  -n, --count N     the number of seeds (1, or no limit with --seconds)\n"
    "  -t, --seconds N   starts no seed after this time\n"
    "  -f, --failures N  stops after this many have failed (1)\n"
    "  -r, --ranks N     from 2 up (the seed decides)\n"
    "  -H, --hosts N     up to 256 (the seed decides)\n"
    "  -F, --fault NAME  many faults of one kind: loss, pause, port, removal, verb, memory,\n"
    "                    rail, kill or exit (the seed decides)\n"
    "  -v, --trace       prints every call, result and fault\n"
    "\n"
    "Example: simulate --seed 4711 --trace\n";

enum {
    CPU_SECONDS_PER_RANK = 2, /* after which a seed is taken to spin */
    SLOWEST_MACHINE = 5,      /* times that by the clock, after which it is taken to block */
    MOST_RANDOM_RANKS = 7,
};

static struct {
    uint64_t first, count, seconds, failures;
    shape_t shape;
} options = {.first = 1, .failures = 1};

/* Shared with the child. */
static struct {
    uint64_t done, hash, ops;
    volatile sig_atomic_t is_interrupted;
} * tally;

static time_t deadline;

static void read_options(int argc, char **argv)
{
    static const struct option names[] = {{"seed", 1, NULL, 's'},
                                          {"count", 1, NULL, 'n'},
                                          {"seconds", 1, NULL, 't'},
                                          {"failures", 1, NULL, 'f'},
                                          {"ranks", 1, NULL, 'r'},
                                          {"hosts", 1, NULL, 'H'},
                                          {"fault", 1, NULL, 'F'},
                                          {"trace", 0, NULL, 'v'},
                                          {"help", 0, NULL, 'h'},
                                          {"version", 0, NULL, WF_OPTION_VERSION},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, ":s:n:t:f:r:H:F:vh", names, NULL)) != -1;) {
        if (option == 's')
            options.first = wf_cli_number(option, optarg, 0, INT64_MAX);
        else if (option == 'n')
            options.count = wf_cli_number(option, optarg, 1, INT64_MAX);
        else if (option == 't')
            options.seconds = wf_cli_number(option, optarg, 1, INT32_MAX);
        else if (option == 'f')
            options.failures = wf_cli_number(option, optarg, 1, INT64_MAX);
        else if (option == 'r')
            options.shape.ranks = (unsigned)wf_cli_number(option, optarg, 2, 4096);
        else if (option == 'H')
            options.shape.hosts = (unsigned)wf_cli_number(option, optarg, 1, 256);
        else if (option == 'F')
            options.shape.fault = fault_names[wf_cli_choice(option, optarg, fault_names)];
        else if (option == 'v')
            trace_is_shown = true;
        else if (option == 'h')
            wf_cli_help(help);
        else if (option == WF_OPTION_VERSION)
            wf_cli_version();
        else
            wf_cli_refuse_option(option, argv);
    }
    if (optind < argc)
        wf_cli_refuse("'%s' is no option; see --help", argv[optind]);
    if (!options.count)
        options.count = options.seconds ? INT64_MAX : 1;
    deadline = time(NULL) + (time_t)(options.seconds ? options.seconds : INT32_MAX);
}

static void stop_after_this_seed(int signal)
{
    (void)signal;
    tally->is_interrupted = true;
}

static bool has_seeds_left(void)
{
    return tally->done < options.count && time(NULL) < deadline && !tally->is_interrupted;
}

static _Noreturn void run_seeds(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ibmock_reset();
    system_start();
    time_t patience = CPU_SECONDS_PER_RANK * (time_t)wf_max(options.shape.ranks, MOST_RANDOM_RANKS);
    for (; has_seeds_left(); tally->done++) {
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = patience}, NULL);
        alarm((unsigned)(SLOWEST_MACHINE * patience));
        tally->hash += run_seed(options.first + tally->done, options.shape);
        tally->ops += world.op_count;
    }
    exit(0);
}

static void report_failure(int status)
{
    uint64_t seed = options.first + tally->done++;
    if (WIFSIGNALED(status))
        printf("seed %" PRIu64 ": %s\n", seed,
               WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM
                   ? "a call never returns"
                   : strsignal(WTERMSIG(status)));
    printf("replay: %s --trace --seed %" PRIu64, program_invocation_name, seed);
    if (options.shape.ranks)
        printf(" --ranks %u", options.shape.ranks);
    if (options.shape.hosts)
        printf(" --hosts %u", options.shape.hosts);
    if (options.shape.fault)
        printf(" --fault %s", options.shape.fault);
    putchar('\n');
}

static uint64_t count_failures(void)
{
    uint64_t failures = 0;
    while (failures < options.failures && has_seeds_left()) {
        wf_cli_flush();
        pid_t child = fork();
        int status;
        if (!child)
            run_seeds();
        if (child < 0 || waitpid(child, &status, 0) < 0)
            wf_cli_fail("cannot run a child process: %m");
        if (status) {
            report_failure(status);
            failures++;
        }
    }
    return failures;
}

/* None but the seed's may count. */
static void forget_settings(void)
{
    for (size_t i = 0; environ[i];) {
        char *name = wf_cli_need(strndup(environ[i], strcspn(environ[i], "=")));
        if (strncmp(name, "UCX_", strlen("UCX_")) || unsetenv(name))
            i++;
        free(name);
    }
    unsetenv("IBMOCK_OPTIONS");
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    char folder[] = "/dev/shm/weft-simulate-XXXXXX"; /* on a disk the machines take seconds */
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED || !mkdtemp(folder))
        wf_cli_fail("cannot make %s: %m", folder);
    signal(SIGINT, stop_after_this_seed);
    signal(SIGTERM, stop_after_this_seed);
    forget_settings();
    machines_start(folder);

    uint64_t failures = count_failures();
    simtopo_remove(folder);
    printf("%" PRIu64 " seeds, %" PRIu64 " failed; %" PRIu64 " operations; trace hash %016" PRIx64
           "\n",
           tally->done, failures, tally->ops, tally->hash);
    wf_cli_flush();
    return failures || tally->is_interrupted;
}
