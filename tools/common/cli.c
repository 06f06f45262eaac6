#include "tools/common/cli.h"

#include "config.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPACES " \t\r\n"

static const char *error_origin;

void wf_cli_set_origin(const char *origin)
{
    error_origin = origin;
}

void wf_cli_exit(int status, const char *format, ...)
{
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    fflush(stdout);
    /* Never unlocked, so that of several failing threads only the first speaks. */
    flockfile(stderr);
    fprintf(stderr, "%s: %s%s%s\n", program_invocation_short_name, error_origin ? error_origin : "",
            error_origin ? ": " : "", message);
    /* Other threads may be inside the libraries, whose destructors exit() would run. */
    _exit(status);
}

void wf_cli_refuse_option(int result, char *const *argv)
{
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *name = optopt > 0 && optopt < WF_OPTION_VERSION ? letter : argv[optind - 1];

    if (result == ':')
        wf_cli_refuse("%s needs a value; see --help", name);
    wf_cli_refuse("unknown option %s; see --help", name);
}

void wf_cli_flush(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return;
    if (errno == EPIPE)
        _exit(128 + SIGPIPE);
    wf_cli_fail("cannot write the output: %m");
}

void wf_cli_help(const char *text)
{
    fputs(text, stdout);
    wf_cli_flush();
    exit(EXIT_SUCCESS);
}

void wf_cli_version(void)
{
    fputs(program_invocation_short_name, stdout);
    wf_cli_help(" (Weft) " PACKAGE_VERSION "\n");
}

void wf_cli_end_on_option(int option, const char *usage, char *const *argv)
{
    if (option == 'h')
        wf_cli_help(usage);
    if (option == WF_OPTION_VERSION)
        wf_cli_version();
    wf_cli_refuse_option(option, argv);
}

void wf_cli_take_no_options(int argc, char **argv, const char *usage, bool stops_at_argument)
{
    static const struct option names[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    int option = getopt_long(argc, argv, stops_at_argument ? "+:h" : ":h", names, NULL);
    if (option != -1)
        wf_cli_end_on_option(option, usage, argv);
}

void *wf_cli_need(void *allocation)
{
    if (!allocation)
        wf_cli_fail("out of memory");
    return allocation;
}

char *wf_cli_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return wf_cli_need(length < 0 ? NULL : text);
}

bool wf_cli_matches(const char *text, const char *name)
{
    size_t length = strlen(name);

    text += strspn(text, SPACES);
    return strncasecmp(text, name, length) == 0 &&
           text[length + strspn(text + length, SPACES)] == '\0';
}

static bool parse_number(const char *text, uint64_t *value)
{
    static const char *const suffixes[] = {"", "k", "m", "g"};
    char *end;

    errno = 0;
    uint64_t digits = strtoull(text, &end, 10);
    if (errno != 0 || end == text || strchr(text, '-'))
        return false;
    for (unsigned i = 0; i < WF_COUNT(suffixes); i++) {
        if (wf_cli_matches(end, suffixes[i]))
            return !__builtin_mul_overflow(digits, UINT64_C(1) << (10 * i), value);
    }
    return false;
}

uint64_t wf_cli_number(int option, const char *text, uint64_t least, uint64_t most)
{
    uint64_t value;

    if (!parse_number(text, &value) || value < least || value > most)
        wf_cli_refuse("-%c takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                      least, most, text);
    return value;
}

unsigned wf_cli_choice(int option, const char *text, const char *const *names)
{
    char valid[512] = "";

    for (unsigned i = 0; names[i]; i++) {
        if (wf_cli_matches(text, names[i]))
            return i;
        size_t used = strlen(valid);
        snprintf(valid + used, sizeof(valid) - used, "%s%s", i ? ", " : "", names[i]);
    }
    wf_cli_refuse("-%c takes one of %s; not '%s'", option, valid, text);
}
