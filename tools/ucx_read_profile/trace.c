/* Chrome's trace format, which Perfetto reads. Events are written one by one, as there are many. */
#include "tools/common/cli.h"
#include "tools/ucx_read_profile/profile.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define MICROSECONDS 1e6

/* Times since 1970 in nanoseconds have more digits than a double. */
typedef struct {
    uint64_t seconds;
    double fraction;
} instant_t;

typedef struct {
    FILE *stream;
    const char *separator;
    instant_t origin;
    const struct wf_profile *profile;
    json_int_t process, thread; /* pids repeat among hosts, so processes are numbered anew */
} trace_t;

static instant_t instant_of(const struct wf_profile *profile, const struct wf_event *event)
{
    uint64_t time = event->record->timestamp, second = profile->header.one_second;
    return (instant_t){time / second, wf_profile_seconds(profile, (double)(time % second))};
}

static double seconds_between(instant_t from, instant_t to)
{
    return (double)(int64_t)(to.seconds - from.seconds) + (to.fraction - from.fraction);
}

static instant_t find_origin(const struct wf_profile *profiles, size_t count)
{
    instant_t origin = {INT64_MAX, 0};
    for (const struct wf_profile *profile = profiles; profile < profiles + count; profile++) {
        for (size_t i = 0; i < profile->thread_count; i++) {
            if (!profile->threads[i].event_count)
                continue;
            instant_t first = instant_of(profile, profile->threads[i].events);
            if (seconds_between(origin, first) < 0)
                origin = first;
        }
    }
    return origin;
}

/* To the nanosecond. */
static double in_microseconds(double seconds)
{
    return round(seconds * MICROSECONDS * 1000) / 1000;
}

static void put(trace_t *trace, json_t *event)
{
    json_object_set_new(wf_cli_need(event), "pid", json_integer(trace->process));
    json_object_set_new(event, "tid", json_integer(trace->thread));
    fputs(trace->separator, trace->stream);
    json_dumpf(event, trace->stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    trace->separator = ",\n";
}

static void put_metadata(trace_t *trace, const char *name, json_t *arguments)
{
    put(trace, json_pack("{ss ss so}", "ph", "M", "name", name, "args", arguments));
}

static void put_event(trace_t *trace, const struct wf_event *event)
{
    static const char *const phases[UCS_PROFILE_TYPE_LAST] = {
        [UCS_PROFILE_TYPE_SAMPLE] = "i",
        [UCS_PROFILE_TYPE_SCOPE_BEGIN] = "X",
        [UCS_PROFILE_TYPE_REQUEST_NEW] = "b",
        [UCS_PROFILE_TYPE_REQUEST_EVENT] = "n",
        [UCS_PROFILE_TYPE_REQUEST_FREE] = "e"};
    ucs_profile_type_t type = event->location->type;
    const struct wf_event *end = event->other_end;
    if (!phases[type] || (type == UCS_PROFILE_TYPE_SCOPE_BEGIN && !end))
        return;

    const ucs_profile_location_t *place = (end ?: event)->location;
    json_t *arguments = json_pack("{so ss}", "at", json_sprintf("%s:%d", place->file, place->line),
                                  "function", place->function);
    instant_t start = instant_of(trace->profile, event);
    json_t *json =
        json_pack("{ss ss sf so}", "ph", phases[type], "name", place->name, "ts",
                  in_microseconds(seconds_between(trace->origin, start)), "args", arguments);
    wf_cli_need(json);
    if (end) {
        double seconds = seconds_between(start, instant_of(trace->profile, end));
        json_object_set_new(json, "dur", json_real(in_microseconds(seconds)));
        if (end->record->param64)
            json_object_set_new(arguments, "bytes", json_integer((json_int_t)end->record->param64));
    }
    if (event->request) {
        /* The category and the id tie a request's events together, and its end needs no name. */
        json_object_set_new(json, "cat", json_string("request"));
        json_object_set_new(
            json, "id",
            json_sprintf("%lld.%lld.%zu", trace->process, trace->thread, event->request));
        json_object_set_new(arguments, "value", json_integer(event->record->param32));
    }
    put(trace, json);
}

static void put_process(trace_t *trace)
{
    const struct wf_profile *profile = trace->profile;
    const ucs_profile_header_t *header = &profile->header;
    trace->thread = 0;
    json_t *name = profile->rank < 0 ? json_sprintf("%s:%u", header->hostname, header->pid)
                                     : json_sprintf("rank %ld (%s:%u)", profile->rank,
                                                    header->hostname, header->pid);
    put_metadata(trace, "process_name", json_pack("{so}", "name", name));
    put_metadata(trace, "process_labels", json_pack("{ss}", "labels", header->cmdline));
    put_metadata(trace, "process_sort_index", json_pack("{sI}", "sort_index", trace->process));

    for (size_t i = 0; i < profile->thread_count; i++) {
        const struct wf_thread *thread = &profile->threads[i];
        if (thread->is_hidden)
            continue;
        trace->thread = thread->header->tid;
        put_metadata(trace, "thread_name",
                     json_pack("{so}", "name", json_sprintf("thread %zu", i + 1)));
        for (size_t k = 0; k < thread->event_count; k++)
            put_event(trace, &thread->events[k]);
    }
}

void wf_profiles_print_trace(const struct wf_profile *profiles, size_t count, FILE *stream)
{
    trace_t trace = {.stream = stream, .separator = "\n", .origin = find_origin(profiles, count)};
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", stream);
    for (trace.profile = profiles; trace.profile < profiles + count; trace.profile++) {
        trace.process++;
        put_process(&trace);
    }
    fputs("\n]}\n", stream);
}
