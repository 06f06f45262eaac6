/* The subcommands of weft, one to a file. Each gets its own name as argv[0]. */
#ifndef WF_TOOLS_WEFT_COMMANDS_H
#define WF_TOOLS_WEFT_COMMANDS_H

int wf_command_run(int argc, char **argv);
int wf_command_explain(int argc, char **argv);
int wf_command_top(int argc, char **argv);

#endif
