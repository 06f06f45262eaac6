/* The ibmock program: runs a command on a fabric of its own. */
#include "config.h"

#include "ibmock/counters.h"
#include "ibmock/named.h"
#include "tools/common/child.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: ibmock run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "       ibmock set [--fabric NAME] OPTION...\n"
    "       ibmock counters [--fabric NAME]\n"
    "       ibmock --help | --version\n"
    "\n"
    "Gives programs a mock InfiniBand fabric.\n"
    "\n"
    "`run` runs COMMAND on a mock InfiniBand fabric, which it shares with its descendants. That\n"
    "needs no hardware and no root. `set` changes a fabric that is running, and `counters` prints\n"
    "its counters: of the one that they are run in, or of the one named.\n"
    "\n"
    "  --fabric NAME            share the fabric with other runs that give this name\n"
    "  --hosts N                like hosts, each with all the devices and links (default: 1)\n"
    "  --host N, --node N|none  where COMMAND is: its host, and the NUMA node of its memory\n"
    "  --device NAME[,PROP...]  an HCA; repeat it for more (default: mlx5_0). PROP is roce,\n"
    "                           ports=N, mtu=BYTES, rate=GBPS, pkeys=KEY:KEY, subnet=N, inline=N,\n"
    "                           first-gid=N, no-ip, no-srq, no-atomics, eager-arm, sysfs=PATH\n"
    "                           or latency=TIME. `--device none` is a fabric with no HCA\n"
    "  --link A,B,rate=GBPS[,latency=TIME]\n"
    "                           a link inside each host, between devices, node0, node1 and so on,\n"
    "                           or points of any other name\n"
    "  --time off|real|virtual  transfers take no time (default), or the time of their links: by\n"
    "                           the clock, or as the program calls ibmock_advance()\n"
    "  --slowdown N             make those times N times as long\n"
    "  --cpu COST=VALUE,...     post, request, poll, register and page take a TIME; copy, GBPS\n"
    "  --memlock LIMIT          a size, unlimited, or rlimit (default)\n"
    "  --read-buffers WHEN      late (default) or early\n"
    "  --page-check on|off      notice registered pages that were replaced (default: on)\n"
    "  --dmabuf on|off          register GPU memory by ibv_reg_dmabuf_mr (default: on)\n"
    "  --peer-memory on|off     register GPU memory by ibv_reg_mr (default: on)\n"
    "  --payloads copy|skip     in virtual time, between declared buffers (default: copy)\n"
    "  --seed N                 of all random faults (default: 1)\n"
    "  --ud-loss CHANCE         lose datagrams, such as 5%\n"
    "  --ud-reorder CHANCE      let later datagrams overtake\n"
    "  --delay TIME             delay each request by up to TIME, such as 200us\n"
    "  --port-down NAME[:PORT][@WHEN], --port-up NAME[:PORT][@WHEN], --remove NAME[@WHEN]\n"
    "                           WHEN is a time such as 50ms, or the device's Nth request.\n"
    "                           HOST/NAME is a device of another host\n"
    "  --fail VERB[@N[+]][=ERRNO]  fail every call of VERB, or the Nth, or all from the Nth on\n"
    "  --trace FILE             write a line for each work request; - is stderr\n"
    "  --counters FILE          write the counters when COMMAND ends; - is stderr\n"
    "\n"
    "Signals are passed on to COMMAND. The exit status is that of COMMAND, or 125 if ibmock\n"
    "itself fails, 126 if COMMAND cannot be executed, and 127 if it is not found.\n"
    "\n"
    "Example: ibmock run --device mlx5_0,ports=2 --device mlx5_1,roce -- ibv_devinfo\n";

typedef struct {
    const char *fabric, *counters, *host, *node;
    char **options, **command;
} request_t;

/* Beside an installed program, or beside one in the build tree. */
static bool find_library(const char *name, char library[PATH_MAX])
{
    static const char *const places[] = {IBMOCK_FOLDER, ".libs"};
    char program[PATH_MAX], candidate[2 * PATH_MAX];
    const char *folder = realpath("/proc/self/exe", program) ? dirname(program) : ".";
    for (size_t i = 0; i < WF_COUNT(places); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, places[i], name);
        if (realpath(candidate, library))
            return true;
    }
    mock_say("cannot find %s/%s/%s; install ibmock again", folder, places[0], name);
    return false;
}

/* A preloaded library answers to its soname before any RPATH is searched. */
static bool preload_library(const char *name)
{
    char library[PATH_MAX];
    if (!find_library(name, library))
        return false;
    if (strpbrk(library, " :")) { /* LD_PRELOAD has no way to quote its separators */
        int fd = open(library, O_RDONLY | O_CLOEXEC);
        snprintf(library, sizeof library, "/proc/%d/fd/%d", getpid(), fd);
    }

    const char *others = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s%s%s", others ? others : "", others && others[0] ? ":" : "", library) <
        0)
        return false;
    bool is_set = !setenv("LD_PRELOAD", list, 1);
    free(list);
    return is_set;
}

/* This process stays, because the fabric is reached through its descriptor. */
static int run(const request_t *request)
{
    FILE *counters = NULL;
    if (request->counters) {
        counters = strcmp(request->counters, "-") ? fopen(request->counters, "we") : stderr;
        if (!counters) {
            mock_say("cannot write %s: %m", request->counters);
            return WF_EXIT_CANNOT_START;
        }
    }
    if (!preload_library("libibverbs.so.1") || !preload_library("librdmacm.so.1"))
        return WF_EXIT_CANNOT_START;

    int status = wf_child_run(request->command);
    if (counters) {
        mock_print_counters(counters);
        if (counters != stderr && fclose(counters))
            mock_say("cannot write %s: %m", request->counters);
    }
    return wf_child_imitate(status);
}

static int refuse(const char *problem, const char *word)
{
    mock_say("%s%s; see `ibmock --help`", problem, word);
    return EXIT_USAGE;
}

static int print(const char *text)
{
    if (fputs(text, stdout) >= 0 && !fflush(stdout))
        return EXIT_SUCCESS;
    if (errno != EPIPE)
        mock_say("cannot write the output: %m");
    return EXIT_FAILURE;
}

static bool is(const char *word, const char *expected)
{
    return word && !strcmp(word, expected);
}

static bool ends_options(const char *word)
{
    return !word || word[0] != '-' || is(word, "--");
}

/* Takes this program's own options, and leaves the model's, in order, as a list of their own. */
static int parse(char **words, request_t *request)
{
    char **kept = request->options;
    while (!ends_options(*words)) {
        const char *value;
        if ((value = mock_take_option(&words, "--fabric"))) {
            request->fabric = value;
        } else if ((value = mock_take_option(&words, "--counters"))) {
            request->counters = value;
        } else if ((value = mock_take_option(&words, "--host"))) {
            request->host = value;
        } else if ((value = mock_take_option(&words, "--node"))) {
            request->node = value;
        } else {
            if (!mock_is_option(*words))
                return refuse("unknown option ", *words);
            bool has_value = strchr(*words, '=') || !words[1] || is(words[1], "--");
            *kept++ = *words++;
            if (!has_value)
                *kept++ = *words++;
        }
        if (value && !value[0])
            return refuse("--fabric, --counters, --host and --node need a value", "");
    }
    request->command = words + is(*words, "--");
    return 0;
}

static int apply_options(model_t *model, char **options)
{
    edit_t edit = {0};
    int error = 0;
    while (!error && *options)
        error = mock_apply_option(model, &options, &edit);
    return error ? error : mock_check_host(model, mock_place.host);
}

/* Two runs that share a fabric may both describe it, so the second one's hardware is not news. */
static int change_fabric(char **options)
{
    static model_t model;
    mock_lock();
    model = mock_fabric->model;
    int error = apply_options(&model, options);
    if (!error)
        error = mock_adopt(&model, mock_has_other_hardware(&model));
    mock_unlock();
    return !error ? 0 : error == EINVAL ? EXIT_USAGE : WF_EXIT_CANNOT_START;
}

static int make_fabric(const request_t *request)
{
    static model_t model;
    if (mock_model_init(&model) || apply_options(&model, request->options))
        return EXIT_USAGE;
    return mock_fabric_create(&model, request->fabric) && (mock_fabric = mock_fabric_map())
               ? 0
               : WF_EXIT_CANNOT_START;
}

static int command_run(const request_t *request)
{
    if (!*request->command)
        return refuse("run needs a command", "");
    int guard = request->fabric ? mock_lock_names() : -1, status;
    if (request->fabric && mock_hold_named(request->fabric))
        status = (mock_fabric = mock_fabric_map()) ? change_fabric(request->options)
                                                   : WF_EXIT_CANNOT_START;
    else
        status = make_fabric(request);
    if (guard >= 0)
        close(guard);
    return status ? status : run(request);
}

/* `set` and `counters`. */
static int command_on_running(const request_t *request, bool sets)
{
    if (*request->command || request->counters || sets != !!*request->options)
        return refuse(
            sets ? "set takes just options, and needs one" : "counters takes only --fabric", "");
    if (request->fabric ? !mock_hold_named(request->fabric) : !getenv(FABRIC_VARIABLE)) {
        mock_say("no such fabric is running; use this inside `ibmock run`, or give both the same "
                 "--fabric");
        return WF_EXIT_CANNOT_START;
    }
    if (!(mock_fabric = mock_fabric_map()))
        return WF_EXIT_CANNOT_START;
    if (sets)
        return change_fabric(request->options);
    mock_print_counters(stdout);
    return print("");
}

int main(int count, char **words)
{
    if (count < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    bool runs = is(words[1], "run"), sets = is(words[1], "set");
    bool is_command = runs || sets || is(words[1], "counters");
    char **rest = words + 1 + is_command;
    if (is(*rest, "--help") || is(*rest, "-h"))
        return print(usage);
    if (is(*rest, "--version"))
        return print("ibmock (Weft) " PACKAGE_VERSION "\n");
    if (!is_command)
        return refuse(words[1][0] == '-' ? "unknown option " : "unknown command ", words[1]);

    char *options[count];
    memset(options, 0, sizeof options);
    request_t request = {.options = options};
    if (parse(rest, &request))
        return EXIT_USAGE;
    if (request.fabric && strlen(request.fabric) > MAX_FABRIC_NAME)
        return refuse("a fabric's name has at most 200 bytes", "");
    if ((request.host && setenv(HOST_VARIABLE, request.host, 1)) ||
        (request.node && setenv(NODE_VARIABLE, request.node, 1)) || mock_read_place())
        return EXIT_USAGE;
    return runs ? command_run(&request) : command_on_running(&request, sets);
}
