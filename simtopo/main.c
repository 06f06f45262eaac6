/* The simtopo program. */
#include "simtopo/commands.h"

#include "ibmock/model.h"
#include "tools/common/cli.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: simtopo run [OPTION...] MACHINE -- COMMAND [ARGUMENT...]\n"
    "       simtopo show MACHINE [--svg FILE]\n"
    "       simtopo capture [FILE]\n"
    "       simtopo list\n"
    "       simtopo --help | --version\n"
    "\n"
    "Gives programs a synthetic machine, with its own NUMA nodes, HCAs and GPUs.\n"
    "\n"
    "`run` runs COMMAND on a synthetic machine, whose HCAs are in ibmock. `show` prints a "
    "machine,\n"
    "and can draw it. `capture` saves this machine. `list` names the presets.\n"
    "MACHINE is a preset, or a file: hwloc's XML, NCCL's XML, or text such as\n"
    "\n"
    "    simtopo 1\n"
    "    node 0 cpus=0-15 memory=128G\n"
    "      switch link=gen4x16 {\n"
    "        hca mlx5_0 rate=200\n"
    "        gpu\n"
    "      }\n"
    "\n"
    "Options of run:\n"
    "  --host N       place COMMAND on this host of a cluster of such machines (default: 0)\n"
    "  --cpus LIST    place it on these CPUs, such as 0-3,8 (default: all)\n"
    "  --hosts N      the size of the cluster (default: 2, or 16 with --fabric, or to fit --host)\n"
    "  --fabric NAME  share the cluster with other runs that give this name\n"
    "Those of `ibmock run`, such as --counters FILE and --time real, are passed on to it.\n"
    "\n"
    "A run inside another needs no MACHINE, and joins its cluster. Signals are passed on to\n"
    "COMMAND, and its exit status comes back.\n"
    "\n"
    "Examples:\n"
    "  simtopo run dgx --cpus 56-69 -- ucx_info -T\n"
    "  simtopo run dgx -- sh -c './server & simtopo run --host 1 -- ./client; wait'\n"
    "  simtopo show topo.xml --svg topo.svg\n";

simtopo_machine_t *st_need_machine(simtopo_machine_t *machine, const simtopo_error_t *error)
{
    if (!machine)
        wf_cli_refuse("%s", error->text);
    for (wf_span_t lines = wf_span(machine->warnings), line; wf_span_next(&lines, "\n", &line);)
        fprintf(stderr, "simtopo: warning: %.*s\n", WF_SPAN_ARGS(line));
    return machine;
}

void st_take_common_option(const char *word)
{
    if (!strcmp(word, "--help") || !strcmp(word, "-h"))
        wf_cli_help(usage);
    if (!strcmp(word, "--version"))
        wf_cli_version();
    if (word[0] == '-' && word[1])
        wf_cli_refuse("unknown option %s; see --help", word);
}

/* The one word that is no option, or NULL. `svg` is NULL for a command without that option. */
static const char *take_operand(char **words, const char **svg)
{
    const char *operand = NULL, *value;
    while (*words) {
        if (svg && (value = mock_take_option(&words, "--svg"))) {
            *svg = value;
            continue;
        }
        st_take_common_option(*words);
        if (operand)
            wf_cli_refuse("'%s' is one argument too many; see --help", *words);
        operand = *words++;
    }
    return operand;
}

static FILE *open_output(const char *path)
{
    FILE *stream = strcmp(path, "-") ? fopen(path, "we") : stdout;
    if (!stream)
        wf_cli_fail("cannot write %s: %m", path);
    return stream;
}

static void close_output(FILE *stream, const char *path)
{
    if (stream != stdout && (ferror(stream) || fclose(stream)))
        wf_cli_fail("cannot write %s: %m", path);
}

static void show(char **words)
{
    const char *svg = NULL, *name = take_operand(words, &svg);
    if (!name)
        wf_cli_refuse("show needs a machine; `simtopo list` shows the presets");
    if (svg && !svg[0])
        wf_cli_refuse("--svg needs a value; see --help");
    simtopo_error_t error;
    simtopo_machine_t *machine = st_need_machine(simtopo_load(name, &error), &error);
    FILE *picture = svg ? open_output(svg) : NULL;
    if (picture != stdout)
        simtopo_print_tree(machine, stdout);
    if (picture) {
        if (!machine->title[0])
            st_set_title(machine, wf_span(basename(name)));
        st_draw(machine, picture);
        close_output(picture, svg);
    }
    simtopo_free(machine);
}

static void capture(char **words)
{
    const char *path = take_operand(words, NULL), *root = getenv("UCX_SYSROOT");
    simtopo_error_t error;
    simtopo_machine_t *machine = st_need_machine(simtopo_capture(root ? root : "", &error), &error);
    FILE *stream = open_output(path ? path : "-");
    simtopo_save(machine, stream);
    close_output(stream, path);
    simtopo_free(machine);
}

static void list(char **words)
{
    if (take_operand(words, NULL))
        wf_cli_refuse("list takes no argument; see --help");
    for (unsigned i = 0; simtopo_preset(i); i++) {
        simtopo_error_t error;
        simtopo_machine_t *machine =
            st_need_machine(simtopo_load(simtopo_preset(i), &error), &error);
        printf("%-12s %s\n", simtopo_preset(i), machine->title);
        simtopo_free(machine);
    }
}

int main(int count, char **words)
{
    if (count < 2) {
        fputs(usage, stderr);
        return WF_EXIT_USAGE;
    }
    st_take_common_option(words[1]);
    if (!strcmp(words[1], "run"))
        return st_run(words + 2);
    if (!strcmp(words[1], "show"))
        show(words + 2);
    else if (!strcmp(words[1], "capture"))
        capture(words + 2);
    else if (!strcmp(words[1], "list"))
        list(words + 2);
    else
        wf_cli_refuse("unknown command %s; there are run, show, capture and list", words[1]);
    wf_cli_flush();
    return EXIT_SUCCESS;
}
