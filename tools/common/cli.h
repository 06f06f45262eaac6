/* What all of Weft's programs share on the command line: errors, values and output. */
#ifndef WF_TOOLS_COMMON_CLI_H
#define WF_TOOLS_COMMON_CLI_H

#include "base/compiler.h"

#define WF_EXIT_USAGE 2

/* What getopt_long() returns for --version. A program's own long options follow it. */
#define WF_OPTION_VERSION 256

/* Each prints one line on stderr and ends the process. Any thread may call them. */
_Noreturn void wf_cli_exit(int status, const char *format, ...) WF_PRINTF(2, 3);
#define wf_cli_fail(...) wf_cli_exit(1, __VA_ARGS__)
#define wf_cli_refuse(...) wf_cli_exit(WF_EXIT_USAGE, __VA_ARGS__)

/* Names the input that errors are about from now on, such as "file:3". NULL for none. */
void wf_cli_set_origin(const char *origin);

/* Refuses the option for which getopt_long() has just returned '?' or ':'. */
_Noreturn void wf_cli_refuse_option(int result, char *const *argv);

/* Writes out stdout. Ends the process if that fails, quietly if the reader has left. */
void wf_cli_flush(void);

/* Each prints on stdout and ends the process with success. */
_Noreturn void wf_cli_help(const char *text);
_Noreturn void wf_cli_version(void);

/* Ends the process on an option that is not the program's own: -h, --version, or a bad one. */
_Noreturn void wf_cli_end_on_option(int option, const char *usage, char *const *argv);

/* For a program with no options of its own. Leaves optind at the first other argument. */
void wf_cli_take_no_options(int argc, char **argv, const char *usage, bool stops_at_argument);

/* Returns `allocation`, or ends the process if it is NULL. */
void *wf_cli_need(void *allocation) __attribute__((returns_nonnull));

/* asprintf() that ends the process when memory runs out. */
char *wf_cli_format(const char *format, ...) WF_PRINTF(1, 2) __attribute__((returns_nonnull));

/* The value of `-option`: a whole number, which K, M or G multiplies by a power of 1024. */
uint64_t wf_cli_number(int option, const char *text, uint64_t least, uint64_t most);

/* The index of `text` in `names`, which ends with NULL. Case and outer spaces do not matter. */
unsigned wf_cli_choice(int option, const char *text, const char *const *names);

/* Whether `text` is `name`, but for case and outer spaces. */
bool wf_cli_matches(const char *text, const char *name);

#endif
