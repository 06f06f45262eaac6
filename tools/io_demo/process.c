#include "tools/io_demo/process.h"

#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <time.h>

#define IDLE_ROUNDS_BEFORE_SLEEP 2000
#define LONGEST_SLEEP_MS 20 /* and so the precision of every timer */

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

bool wf_io_is_interrupted(void)
{
    return interrupted;
}

static wf_time_t read_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * WF_SECOND + now.tv_nsec;
}

void wf_io_process_open(struct wf_io_process *process)
{
    const ucp_params_t context_params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM | UCP_FEATURE_WAKEUP,
    };
    const ucp_worker_params_t worker_params = {
        .field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID,
        .client_id = process->options.client_id,
    };
    /* A second interrupt ends the process at once. */
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    wf_cli_check(ucp_init(&context_params, NULL, &process->context), "create a context");
    wf_cli_check(ucp_worker_create(process->context, &worker_params, &process->worker),
                 "create a worker");
    wf_cli_check(ucp_worker_get_efd(process->worker, &process->wakeup_fd), "get its descriptor");
    wf_list_init(&process->free_buffers);
    wf_list_init(&process->connections);
    process->now = read_clock();
}

void wf_io_process_close(struct wf_io_process *process)
{
    ucp_worker_destroy(process->worker);
    ucp_cleanup(process->context);
}

void wf_io_process_advance(struct wf_io_process *process)
{
    if (process->idle_rounds < IDLE_ROUNDS_BEFORE_SLEEP)
        process->idle_rounds++;
    else if (ucp_worker_arm(process->worker) == UCS_OK)
        poll(&(struct pollfd){.fd = process->wakeup_fd, .events = POLLIN}, 1, LONGEST_SLEEP_MS);

    for (uint64_t calls = process->options.progress_calls;
         calls && ucp_worker_progress(process->worker); calls--)
        process->idle_rounds = 0;
    process->now = read_clock();
}

void wf_io_log(const struct wf_io_process *process, FILE *stream, const char *format, ...)
{
    struct timespec now;
    char seconds[32], text[512];
    va_list arguments;

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), process->options.shows_clock_time ? "%F %T" : "%s",
             localtime_r(&now.tv_sec, &(struct tm){0}));
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stream, "[%s.%06ld] [DEMO] %s\n", seconds, now.tv_nsec / 1000, text);
    wf_cli_flush();
}

void wf_io_report(const struct wf_io_process *process, const char *title,
                  const struct wf_io_tally *tally, wf_time_t time)
{
    double per_second = (double)WF_SECOND / (double)wf_max(time, (wf_time_t)1);
    uint64_t total = tally->count[WF_IO_READ] + tally->count[WF_IO_WRITE];
    char parts[256] = "";

    for (unsigned i = 0; i < WF_IO_OPERATIONS; i++)
        wf_text_append(parts, sizeof(parts), " | %s %.2f MBs total:%" PRIu64,
                       wf_io_operation_names[i], (double)tally->bytes[i] / WF_MIB * per_second,
                       tally->count[i]);
    wf_io_log(process, stdout, "%s total:%" PRIu64 "%s | iops:%.0f", title, total, parts,
              (double)total * per_second);
}

void wf_io_name_address(const struct sockaddr_storage *address, char name[WF_IO_NAME_SIZE])
{
    char host[64] = "?", port[8] = "?";

    getnameinfo((const struct sockaddr *)address, sizeof(*address), host, sizeof(host), port,
                sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, WF_IO_NAME_SIZE, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
}
