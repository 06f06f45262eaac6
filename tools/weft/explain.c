/* weft explain: the command line. */
#include "tools/weft/explain.h"

#include "core/calibration.h"
#include "tools/common/check.h"
#include "tools/weft/commands.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: weft explain [--peer PEER] [--memory MEMORY] [--json] [--svg FILE]\n"
    "\n"
    "Shows which protocol and devices would carry each size of message, why the other devices\n"
    "would not, and which settings had an effect. It takes the UCX_* settings and the CPUs that\n"
    "it is run with, and sends nothing.\n"
    "\n"
    "  --peer PEER      self, local (another process on this host), or remote (the default: a\n"
    "                   process on another host like this one)\n"
    "  --memory MEMORY  host (the default), or cuda:N for the N-th GPU by PCI address, from 0\n"
    "  --json           print the ranges and the rejected devices as JSON\n"
    "  --svg FILE       also plot time against size\n"
    "  -h, --help       this text\n"
    "  --version        Weft's version\n"
    "\n"
    "Example: the way from a GPU to another host, on a machine with 8 GPUs and 8 HCAs\n"
    "  simtopo run dgx -- weft explain --memory cuda:3\n";

enum {
    OPTION_PEER = WF_OPTION_VERSION + 1,
    OPTION_MEMORY,
    OPTION_JSON,
    OPTION_SVG
};

struct options {
    struct wf_explain_question question;
    bool json;
    const char *svg;
};

static wf_peer_class_t parse_peer(const char *text)
{
    static const char *const names[] = {
        [WF_PEER_SELF] = "self", [WF_PEER_LOCAL] = "local", [WF_PEER_REMOTE] = "remote"};
    for (wf_peer_class_t peer = 0; peer < WF_COUNT(names); peer++) {
        if (wf_cli_matches(text, names[peer]))
            return peer;
    }
    wf_cli_refuse("--peer takes self, local or remote; not '%s'", text);
}

static int parse_memory(const char *text)
{
    wf_span_t rest = wf_span(text);
    size_t gpu = 0;
    if (wf_span_is(rest, "host"))
        return WF_EXPLAIN_HOST_MEMORY;
    if (!wf_span_take_prefix(&rest, "cuda") ||
        (wf_span_take_prefix(&rest, ":") && !wf_span_take_number(&rest, &gpu)) || rest.length ||
        gpu > INT_MAX)
        wf_cli_refuse("--memory takes host or cuda:N, such as cuda:0; not '%s'", text);
    return (int)gpu;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option names[] = {
        {"peer", required_argument, NULL, OPTION_PEER},
        {"memory", required_argument, NULL, OPTION_MEMORY},
        {"json", no_argument, NULL, OPTION_JSON},
        {"svg", required_argument, NULL, OPTION_SVG},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    struct options options = {.question = {WF_PEER_REMOTE, WF_EXPLAIN_HOST_MEMORY}};
    for (int option; (option = getopt_long(argc, argv, ":h", names, NULL)) != -1;) {
        switch (option) {
        case OPTION_PEER:
            options.question.peer = parse_peer(optarg);
            break;
        case OPTION_MEMORY:
            options.question.gpu = parse_memory(optarg);
            break;
        case OPTION_JSON:
            options.json = true;
            break;
        case OPTION_SVG:
            options.svg = optarg;
            break;
        default:
            wf_cli_end_on_option(option, usage, argv);
        }
    }
    if (optind < argc)
        wf_cli_refuse("unexpected argument '%s'; see --help", argv[optind]);
    return options;
}

static void write_picture(const struct wf_explanation *explanation, const char *path)
{
    FILE *file = fopen(path, "we");
    if (file)
        wf_explain_draw(explanation, file);
    if (!file || ferror(file) || fclose(file) != 0)
        wf_cli_fail("cannot write %s: %m", path);
}

static void print_calibration(const wf_settings_t *settings)
{
    wf_calibration_file_t file;
    wf_calibration_load(settings, &file);
    if (file.state == WF_CALIBRATION_USABLE)
        printf("\nThe costs of shared memory and loopback are those measured in %s.\n", file.path);
    else if (file.state != WF_CALIBRATION_NONE)
        printf("\nThe costs are built in, since %s is %s.\n", file.path,
               file.state == WF_CALIBRATION_FOREIGN ? "from another machine" : "damaged");
}

int wf_command_explain(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    wf_settings_t settings;
    wf_cli_check(wf_settings_read(&settings, NULL, NULL), "read the settings");
    wf_explain_check_devices(&settings);

    struct wf_explanation *explanation = wf_explain(&settings, &options.question);
    if (options.svg && explanation->operation_count)
        write_picture(explanation, options.svg);
    if (options.json) {
        wf_explain_print_json(explanation);
    } else {
        wf_explain_print(explanation);
        print_calibration(&settings);
        wf_explain_print_settings(&settings, &options.question, explanation);
    }
    wf_cli_flush();
    if (!explanation->operation_count)
        wf_cli_fail("no device reaches that peer; widen or unset UCX_TLS and the device lists, or "
                    "try another --peer");
    free(explanation);
    return EXIT_SUCCESS;
}
