/* Messages for people. Whoever first sees an error logs it; callers only pass the status on. */
#ifndef WF_BASE_LOG_H
#define WF_BASE_LOG_H

#include "base/compiler.h"

#include <stdarg.h>
#include <ucs/config/types.h>

bool wf_log_enabled(ucs_log_level_t level);

/* Writes one message, of any length and any number of lines, to stderr. Keeps errno. */
void wf_log(ucs_log_level_t level, const char *format, ...) WF_PRINTF(2, 3) __attribute__((cold));

#define wf_error(...) wf_log(UCS_LOG_LEVEL_ERROR, __VA_ARGS__)
#define wf_warn(...) wf_log(UCS_LOG_LEVEL_WARN, __VA_ARGS__)
#define wf_diag(...) wf_log(UCS_LOG_LEVEL_DIAG, __VA_ARGS__)
#define wf_debug(...) wf_log(UCS_LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Logs, whatever the current level is, and aborts. */
void wf_fatal(const char *format, ...) WF_PRINTF(1, 2) __attribute__((cold, noreturn));

/* Writes a message of `origin`, whatever the current level is. */
void wf_log_write(const char *origin, ucs_log_level_t level, const char *format, va_list arguments)
    WF_PRINTF(3, 0);

void wf_log_set_level(ucs_log_level_t level);

/* Sends the log where a value of UCX_LOG_FILE says. False, with errno set, if it cannot. */
bool wf_log_set_file(const char *pattern);

#endif
