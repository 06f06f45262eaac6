/* The subcommands of weft, one to a file. Each gets its own name as argv[0]. */
#ifndef WF_TOOLS_WEFT_COMMANDS_H
#define WF_TOOLS_WEFT_COMMANDS_H

#include <limits.h>

int wf_command_run(int argc, char **argv);
int wf_command_explain(int argc, char **argv);
int wf_command_top(int argc, char **argv);
int wf_command_doctor(int argc, char **argv);
int wf_command_calibrate(int argc, char **argv);

/* run.c: where this installation's libraries are, with a slash at the end. */
void wf_find_library_folder(char folder[PATH_MAX]);

#endif
