#include "monitor/report.h"

#include "base/log.h"
#include "base/output.h"
#include "base/service.h"
#include "monitor/roster.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

typedef struct {
    pthread_mutex_t mutex;
    WF_ATOMIC(bool) has_begun;
    bool is_on, has_failed;
    int fd;              /* of stdout or stderr, or else -1 */
    char path[PATH_MAX]; /* absolute, since the program may change its folder */
    wf_stats_format_t format;
    char filter[WF_SETTING_TEXT_SIZE];
    bool is_timed;
    wf_service_watch_t timer;
    wf_sample_t kept;
} reporter_t;

static reporter_t reporter = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* A pipe whose reader has left may be the log too. */
static void note_loss(void)
{
    if (!reporter.has_failed && errno != EPIPE)
        wf_warn("a report of counters for UCX_STATS_DEST (%s) is lost: %m", reporter.path);
    reporter.has_failed = true;
}

/* Workers are read as another process would read them, so that their threads need no lock. */
static int open_memory(void)
{
    int memory = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        note_loss();
    return memory;
}

typedef struct {
    char *bytes;
    size_t length;
} text_t;

static void put_text(FILE *file, void *state)
{
    const text_t *text = state;
    setvbuf(file, NULL, _IONBF, 0); /* one write, so that ranks do not interleave */
    fwrite(text->bytes, 1, text->length, file);
}

static bool deliver(text_t *text)
{
    if (reporter.fd < 0)
        return wf_output_write(reporter.path, "ae", put_text, text);
    int copy = fcntl(reporter.fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "w");
    if (!file && copy >= 0)
        close(copy);
    return file && wf_output_fill(file, put_text, text);
}

static void report(wf_sample_t *sample)
{
    int memory = open_memory();
    if (memory < 0)
        return;
    wf_sample_roster(sample, memory, (uintptr_t)&wf_roster, WF_SAMPLE_TO_REPORT);
    close(memory);

    text_t text = {0};
    FILE *stream = sample->count ? open_memstream(&text.bytes, &text.length) : NULL;
    if (stream)
        wf_report_print(sample, reporter.format, reporter.filter, stream);
    if (sample->count && (!stream || fclose(stream) != 0 || !deliver(&text)))
        note_loss();
    free(text.bytes);
    wf_sample_free(sample);
}

static void on_timer(wf_watch_t *watch, uint32_t ready)
{
    (void)ready;
    uint64_t expirations;
    if (read(watch->fd, &expirations, sizeof expirations) > 0)
        report(&(wf_sample_t){0});
}

static void start_timer(wf_time_t interval)
{
    struct timespec period = {(time_t)(interval / WF_SECOND), (long)(interval % WF_SECOND)};
    wf_watch_t *watch = &reporter.timer.watch;
    watch->on_ready = on_timer;
    watch->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    reporter.is_timed = true;
    if (watch->fd < 0 ||
        timerfd_settime(watch->fd, 0, &(struct itimerspec){period, period}, NULL) ||
        wf_service_add(&reporter.timer, WF_SERVICE_SLOW) != UCS_OK)
        note_loss();
}

static void name_file(wf_span_t name)
{
    if (wf_span_take_suffix(&name, ":bin"))
        wf_warn("UCX_STATS_DEST: Weft has no binary format, and writes text");
    char pattern[WF_SETTING_TEXT_SIZE], path[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%.*s", WF_SPAN_ARGS(name));
    wf_path_expand(pattern, path);
    if (path[0] == '/' || !getcwd(reporter.path, sizeof reporter.path))
        reporter.path[0] = '\0';
    wf_text_append(reporter.path, sizeof reporter.path, "%s%s", reporter.path[0] ? "/" : "", path);
}

static void begin(const wf_settings_t *settings)
{
    wf_span_t dest = wf_span(settings->stats_dest), trigger = wf_span(settings->stats_trigger);
    if (wf_span_take_prefix(&dest, "udp")) {
        wf_warn("UCX_STATS_DEST=%s: Weft sends no reports by UDP, so there are none; use "
                "file:PATH, or collect `weft top --prometheus`",
                settings->stats_dest);
        return;
    }
    if (wf_span_take_prefix(&trigger, "signal"))
        wf_warn("UCX_STATS_TRIGGER=%s: Weft handles no signals, so the report comes at exit; "
                "`weft top --json` gives one at any time",
                settings->stats_trigger);

    reporter.fd = -1;
    if (wf_span_take_prefix(&dest, "file") && wf_span_take_prefix(&dest, ":")) {
        name_file(dest);
    } else {
        reporter.fd = wf_span_is(dest, "stdout") ? STDOUT_FILENO : STDERR_FILENO;
        snprintf(reporter.path, sizeof reporter.path, "%s", settings->stats_dest);
    }
    reporter.format = settings->stats_format;
    memcpy(reporter.filter, settings->stats_filter, sizeof reporter.filter);
    reporter.is_on = true;
    if (settings->stats_interval)
        start_timer(settings->stats_interval);
}

void wf_report_begin(const wf_settings_t *settings)
{
    if (!settings->stats_dest[0])
        return;
    pthread_mutex_lock(&reporter.mutex);
    if (!reporter.has_begun)
        begin(settings);
    reporter.has_begun = true;
    pthread_mutex_unlock(&reporter.mutex);
}

void wf_report_keep(const wf_worker_t *worker)
{
    if (!reporter.has_begun)
        return;
    pthread_mutex_lock(&reporter.mutex);
    int memory = reporter.is_on && !reporter.is_timed ? open_memory() : -1;
    if (memory >= 0) {
        wf_sample_worker(&reporter.kept, memory, (uintptr_t)worker, WF_SAMPLE_TO_REPORT);
        close(memory);
    }
    pthread_mutex_unlock(&reporter.mutex);
}

void wf_report_forget(void)
{
    if (!reporter.has_begun)
        return;
    if (reporter.is_timed)
        close(reporter.timer.watch.fd);
    reporter = (reporter_t){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((destructor)) static void end(void)
{
    if (!reporter.has_begun)
        return;
    pthread_mutex_lock(&reporter.mutex);
    if (reporter.is_timed)
        wf_service_close(&reporter.timer);
    else if (reporter.is_on)
        report(&reporter.kept);
    reporter.is_on = reporter.is_timed = false;
    pthread_mutex_unlock(&reporter.mutex);
}
