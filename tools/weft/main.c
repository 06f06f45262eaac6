/* weft: picks the subcommand. */
#include "tools/common/cli.h"
#include "tools/weft/commands.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *summary;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"run", "run a program or an MPI launcher on Weft, in place of UCX", wf_command_run},
    {"explain", "show which protocol and devices carry a message, and why", wf_command_explain},
    {"top", "show the traffic of running jobs, and what they wait for", wf_command_top},
    {"doctor", "check this machine and its settings, or a program's imports", wf_command_doctor},
    {"calibrate", "measure this machine's costs, for the choice of protocols",
     wf_command_calibrate},
};

static _Noreturn void help(void)
{
    puts("Usage: weft SUBCOMMAND [ARGUMENT...]\n"
         "       weft --help | --version\n"
         "\n"
         "Runs programs on Weft in UCX's place, and shows what it does for them.\n"
         "\n"
         "Subcommands, each with its own --help:");
    for (size_t i = 0; i < WF_COUNT(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].summary);
    wf_cli_help("\n"
                "Example:\n"
                "  weft run -- mpirun -n 4 ./solver\n");
}

int main(int argc, char **argv)
{
    if (argc < 2)
        wf_cli_refuse("name a subcommand; see --help");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        help();
    if (strcmp(argv[1], "--version") == 0)
        wf_cli_version();

    for (size_t i = 0; i < WF_COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].main(argc - 1, argv + 1);
    }
    wf_cli_refuse("unknown %s '%s'; see --help", argv[1][0] == '-' ? "option" : "subcommand",
                  argv[1]);
}
