/* The table of totals and the call tree, in UCX's layout. */
#include "base/text.h"
#include "tools/common/cli.h"
#include "tools/ucx_read_profile/profile.h"

#include <stdlib.h>

enum {
    INDENT = 4,
    TREE_WIDTH = 54
};

typedef struct {
    const struct wf_profile *profile;
    const struct wf_time_unit *unit;
    FILE *stream;
} page_t;

typedef struct {
    const ucs_profile_location_t *location;
    double time, lifetime; /* the latter of the threads that came here */
    size_t count;
    char threads[64];
} row_t;

static double in_unit(const page_t *page, double ticks)
{
    return wf_profile_seconds(page->profile, ticks) * page->unit->in_second;
}

static void print_header(const page_t *page)
{
    const struct wf_profile *profile = page->profile;
    const ucs_profile_header_t *header = &profile->header;
    fprintf(page->stream,
            "\n   ucs lib : %s\n   host    : %s\n   command : %s\n   pid     : %u\n"
            "   version : %u\n   env     : %s\n",
            header->ucs_path, header->hostname, header->cmdline, header->pid, header->version,
            profile->variables);

    char shown[256] = "";
    size_t count = 0;
    for (size_t i = 0; i < profile->thread_count; i++) {
        if (!profile->threads[i].is_hidden)
            wf_text_append(shown, sizeof shown, "%s%zu", count++ ? "," : "", i + 1);
    }
    fprintf(page->stream, "   threads : %-3zu(showing thread%s %s)\n\n", profile->thread_count,
            count == 1 ? "" : "s", count ? shown : "none");
}

static row_t sum_up(const struct wf_profile *profile, size_t location)
{
    row_t row = {.location = &profile->locations[location]};
    for (size_t i = 0; i < profile->thread_count; i++) {
        const struct wf_thread *thread = &profile->threads[i];
        if (thread->is_hidden || location >= thread->total_count || !thread->totals[location].count)
            continue;
        row.time += (double)thread->totals[location].total_time;
        row.count += thread->totals[location].count;
        row.lifetime += (double)(thread->header->end_time - thread->header->start_time);
        wf_text_append(row.threads, sizeof row.threads, "%s%zu", row.threads[0] ? "," : "", i + 1);
    }
    return row;
}

static int longest_first(const void *left, const void *right)
{
    const row_t *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? 1 : -1;
    return (a->location > b->location) - (a->location < b->location);
}

static void print_row(const page_t *page, const row_t *row)
{
    const ucs_profile_location_t *location = row->location;
    double time = in_unit(page, row->time);
    if (location->type == UCS_PROFILE_TYPE_SCOPE_END)
        fprintf(page->stream, "%35s %13.3f %13.2f %13.3f", location->name,
                time / (double)row->count, time,
                row->lifetime > 0 ? 100 * row->time / row->lifetime : 0);
    else if (location->type == UCS_PROFILE_TYPE_SAMPLE ||
             location->type == UCS_PROFILE_TYPE_REQUEST_EVENT)
        fprintf(page->stream, "%35s %13s %13s %13s", location->name, "n/a", "n/a", "n/a");
    else
        return;
    fprintf(page->stream, " %12zu %18s:%-6d %-35s %s\n", row->count, location->file, location->line,
            location->function, row->threads);
}

static void print_table(const page_t *page)
{
    const struct wf_profile *profile = page->profile;
    char average[16], total[16];
    snprintf(average, sizeof average, "AVG (%s)", page->unit->name);
    snprintf(total, sizeof total, "TOTAL (%s)", page->unit->name);
    fprintf(page->stream, "%35s %13s %13s %13s %12s %18s:%-6s %-35s %s\n", "NAME", average, total,
            "%OVERALL", "COUNT", "FILE", "LINE", "FUNCTION", "THREADS");

    row_t *rows = wf_cli_need(calloc(profile->location_count + 1, sizeof *rows));
    for (size_t i = 0; i < profile->location_count; i++)
        rows[i] = sum_up(profile, i);
    qsort(rows, profile->location_count, sizeof *rows, longest_first);
    for (size_t i = 0; i < profile->location_count; i++) {
        if (rows[i].count)
            print_row(page, &rows[i]);
    }
    free(rows);
    fputc('\n', page->stream);
}

static void describe(const page_t *page, const struct wf_event *event, char *text, size_t size)
{
    const struct wf_event *end = event->other_end;
    const char *name = event->location->name;
    switch (event->location->type) {
    case UCS_PROFILE_TYPE_SCOPE_BEGIN:
        if (end)
            wf_text_append(
                text, size, "%s %.3f {", end->location->name,
                in_unit(page, (double)(end->record->timestamp - event->record->timestamp)));
        else
            wf_text_append(text, size, "<unfinished> {");
        break;
    case UCS_PROFILE_TYPE_SCOPE_END:
        wf_text_append(text, size, "} %s, which began before the log", name);
        break;
    case UCS_PROFILE_TYPE_REQUEST_NEW:
        wf_text_append(text, size, "NEW %s {%zu}", name, event->request);
        break;
    case UCS_PROFILE_TYPE_REQUEST_EVENT:
        wf_text_append(text, size, "%s {%zu}", name, event->request);
        break;
    case UCS_PROFILE_TYPE_REQUEST_FREE:
        wf_text_append(text, size, "FREE {%zu}", event->request);
        break;
    default:
        wf_text_append(text, size, "%s", name);
    }
}

/* Each line starts with the time since the line before. */
static void print_tree(const page_t *page, const struct wf_thread *thread)
{
    const struct wf_profile *profile = page->profile;
    fprintf(page->stream, "\nThread %zu (tid %u%s)\n\n", (size_t)(thread - profile->threads) + 1,
            thread->header->tid, thread->header->tid == profile->header.pid ? ", main" : "");
    for (size_t i = 0; i < thread->event_count; i++) {
        const struct wf_event *event = &thread->events[i];
        uint64_t pause = i ? event->record->timestamp - event[-1].record->timestamp : 0;
        int indent = INDENT * (int)wf_min(event->depth, UCS_PROFILE_STACK_MAX);
        fprintf(page->stream, "%10.3f  %*s", in_unit(page, (double)pause), indent, "");
        if (event->location->type == UCS_PROFILE_TYPE_SCOPE_END && event->other_end) {
            fputs("}\n", page->stream);
            continue;
        }
        char text[128] = "";
        describe(page, event, text, sizeof text);
        const ucs_profile_location_t *place = (event->other_end ?: event)->location;
        fprintf(page->stream, "%-*s %9s:%-4d %s()\n", indent < TREE_WIDTH ? TREE_WIDTH - indent : 0,
                text, place->file, place->line, place->function);
    }
}

void wf_profile_print(const struct wf_profile *profile, const struct wf_time_unit *unit,
                      FILE *stream)
{
    const page_t page = {profile, unit, stream};
    print_header(&page);
    if (wf_profile_has(profile, UCS_PROFILE_MODE_ACCUM))
        print_table(&page);
    for (size_t i = 0; i < profile->thread_count; i++) {
        if (wf_profile_has(profile, UCS_PROFILE_MODE_LOG) && !profile->threads[i].is_hidden)
            print_tree(&page, &profile->threads[i]);
    }
    fputc('\n', stream);
}
