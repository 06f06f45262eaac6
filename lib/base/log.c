#include "base/log.h"

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#define ORIGIN "Weft"

const char *ucs_log_level_names[] = {
    "FATAL", "ERROR", "WARN",  "DIAG", "INFO", "DEBUG", "TRACE",
    "REQ",   "DATA",  "ASYNC", "FUNC", "POLL", NULL,    "PRINT",
};

/* The level is kept where the macros that programs have compiled in read it. */
ucs_global_opts_t ucs_global_opts = {.log_component = {UCS_LOG_LEVEL_WARN, ORIGIN, "*"}};

static atomic_int output = STDERR_FILENO;
/* Once open it is replaced in place, so that no thread can write to a closed descriptor. */
static atomic_int file = -1;

bool wf_log_enabled(ucs_log_level_t level)
{
    return level <= __atomic_load_n(&ucs_global_opts.log_component.log_level, __ATOMIC_RELAXED);
}

void wf_log_set_level(ucs_log_level_t level)
{
    __atomic_store_n(&ucs_global_opts.log_component.log_level, level, __ATOMIC_RELAXED);
}

static int format_prefix(char *prefix, size_t size, const char *origin, ucs_log_level_t level)
{
    struct timespec now;
    struct utsname host;
    clock_gettime(CLOCK_REALTIME, &now);
    uname(&host);
    return snprintf(prefix, size, "[%lld.%06ld] [%s:%d] %.96s %-5s ", (long long)now.tv_sec,
                    now.tv_nsec / 1000, host.nodename, getpid(), origin,
                    level < UCS_LOG_LEVEL_LAST ? ucs_log_level_names[level] : "PRINT");
}

void wf_log_write(const char *origin, ucs_log_level_t level, const char *format, va_list arguments)
{
    int saved_errno = errno;
    char prefix[256], *message;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;

    /* Out of memory, the bare format still says what went wrong. */
    const char *text = message ? message : format;
    size_t length = strlen(text);
    struct iovec parts[] = {
        {prefix, (size_t)format_prefix(prefix, sizeof prefix, origin, level)},
        {(char *)text, length},
        {"\n", length == 0 || text[length - 1] != '\n'},
    };
    /* One write, so that the messages of threads and ranks do not interleave. */
    while (writev(output, parts, WF_COUNT(parts)) < 0 && errno == EINTR)
        continue;
    free(message);
    errno = saved_errno;
}

void wf_log(ucs_log_level_t level, const char *format, ...)
{
    if (!wf_log_enabled(level))
        return;
    va_list arguments;
    va_start(arguments, format);
    wf_log_write(ORIGIN, level, format, arguments);
    va_end(arguments);
}

void wf_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    wf_log_write(ORIGIN, UCS_LOG_LEVEL_FATAL, format, arguments);
    va_end(arguments);
    abort();
}

static int open_file(const char *pattern)
{
    char path[PATH_MAX];
    wf_path_expand(pattern, path);
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

bool wf_log_set_file(const char *pattern)
{
    bool to_stdout = strcasecmp(pattern, "stdout") == 0;
    if (to_stdout || pattern[0] == '\0' || strcasecmp(pattern, "stderr") == 0) {
        output = to_stdout ? STDOUT_FILENO : STDERR_FILENO;
        return true;
    }

    int opened = open_file(pattern), earlier = -1;
    if (opened < 0)
        return false;
    if (!atomic_compare_exchange_strong(&file, &earlier, opened)) {
        dup3(opened, earlier, O_CLOEXEC);
        close(opened);
    }
    output = file;
    return true;
}
