/* Reads as much of a profile as is sound. Every size and offset in it is input. */
#include "base/profile.h"
#include "tools/common/cli.h"
#include "tools/common/printable.h"
#include "tools/ucx_read_profile/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAKE_PRINTABLE(array) ((array)[sizeof(array) - 1] = '\0', wf_make_printable(array))

#define NOTE(profile, format, ...)                                          \
    wf_text_append((profile)->damage, sizeof(profile)->damage, "%s" format, \
                   (profile)->damage[0] ? "; " : "", ##__VA_ARGS__)

static wf_span_t find_block(struct wf_profile *profile, wf_span_t file,
                            ucs_profile_block_header_t block, const char *name)
{
    size_t offset = wf_min(block.offset, file.length);
    wf_span_t found = {file.start + offset, wf_min(block.size, file.length - offset)};
    if (found.length < block.size)
        NOTE(profile, "the file ends after %zu of the %" PRIu64 " bytes of its %s", found.length,
             block.size, name);
    return found;
}

/* Takes as many of `*count` items as there are, and sets `*count` to that. */
static const void *take_items(wf_span_t *rest, size_t size, size_t *count)
{
    const char *items = rest->start;
    size_t wanted = *count;
    *count = wf_min(wanted, rest->length / size);
    size_t taken = *count < wanted ? rest->length : *count * size;
    *rest = (wf_span_t){items + taken, rest->length - taken};
    return items;
}

static long find_rank(const char *variables)
{
    wf_span_t names = wf_span(WF_PROFILE_RANK_VARIABLES), name, word;
    while (wf_span_next(&names, " ", &name)) {
        for (wf_span_t words = wf_span(variables); wf_span_next(&words, " ", &word);) {
            size_t rank;
            if (word.length <= name.length || memcmp(word.start, name.start, name.length) != 0)
                continue;
            word = (wf_span_t){word.start + name.length, word.length - name.length};
            if (wf_span_take_prefix(&word, "=") && wf_span_take_number(&word, &rank) &&
                rank <= INT_MAX)
                return (long)rank;
        }
    }
    return -1;
}

static void read_locations(struct wf_profile *profile, wf_span_t block)
{
    size_t count = block.length / sizeof *profile->locations, unknown = 0;
    profile->locations = wf_cli_need(calloc(count + 1, sizeof *profile->locations));
    profile->location_count = count;
    memcpy(profile->locations, block.start, count * sizeof *profile->locations);
    for (size_t i = 0; i < count; i++) {
        ucs_profile_location_t *location = &profile->locations[i];
        MAKE_PRINTABLE(location->file);
        MAKE_PRINTABLE(location->function);
        MAKE_PRINTABLE(location->name);
        unknown += location->type >= UCS_PROFILE_TYPE_LAST;
    }
    if (unknown)
        NOTE(profile, "%zu locations are of no known type", unknown);
}

static bool is_sound(const struct wf_profile *profile, const struct wf_thread *thread,
                     const ucs_profile_record_t *record, const ucs_profile_record_t *end)
{
    if (record->location >= profile->location_count ||
        profile->locations[record->location].type >= UCS_PROFILE_TYPE_LAST)
        return false;
    uint64_t before =
        thread->event_count ? thread->events[thread->event_count - 1].record->timestamp : 0;
    /* One time that is far too late must not make all after it look too early. */
    const ucs_profile_record_t *next = record + 1;
    return record->timestamp >= before &&
           (next == end || next->timestamp >= record->timestamp || next->timestamp < before);
}

static void read_records(struct wf_profile *profile, struct wf_thread *thread, wf_span_t *rest)
{
    size_t count = thread->header->num_records;
    const ucs_profile_record_t *records = take_items(rest, sizeof *records, &count);
    thread->events = wf_cli_need(calloc(count + 1, sizeof *thread->events));
    for (const ucs_profile_record_t *record = records; record < records + count; record++) {
        if (is_sound(profile, thread, record, records + count))
            thread->events[thread->event_count++] = (struct wf_event){
                .record = record, .location = &profile->locations[record->location]};
    }
    wf_thread_tie_events(thread);

    if (count < thread->header->num_records)
        NOTE(profile, "thread %zu lacks the last %" PRIu64 " of its %" PRIu64 " records",
             profile->thread_count, thread->header->num_records - count,
             thread->header->num_records);
    if (thread->event_count < count)
        NOTE(profile, "thread %zu has a bad location or time in %zu of its records",
             profile->thread_count, count - thread->event_count);
}

static void read_threads(struct wf_profile *profile, wf_span_t rest)
{
    size_t totals = profile->header.locations.size / sizeof *profile->locations;
    size_t least = sizeof(ucs_profile_thread_header_t) + totals * sizeof *profile->threads->totals;
    profile->threads = wf_cli_need(calloc(rest.length / least + 1, sizeof *profile->threads));
    while (rest.length) {
        size_t one = 1;
        const ucs_profile_thread_header_t *header = take_items(&rest, sizeof *header, &one);
        if (!one) {
            NOTE(profile, "thread %zu lacks part of its header", profile->thread_count + 1);
            return;
        }
        struct wf_thread *thread = &profile->threads[profile->thread_count++];
        *thread = (struct wf_thread){.header = header, .total_count = totals};
        thread->totals = take_items(&rest, sizeof *thread->totals, &thread->total_count);
        if (thread->total_count < totals)
            NOTE(profile, "thread %zu lacks %zu of its totals", profile->thread_count,
                 totals - thread->total_count);
        read_records(profile, thread, &rest);
    }
}

static bool read_header(struct wf_profile *profile, wf_span_t file)
{
    ucs_profile_header_t *header = &profile->header;
    if (file.length < sizeof *header) {
        NOTE(profile, "it has %zu bytes, and a profile's header takes %zu", file.length,
             sizeof *header);
        return false;
    }
    memcpy(header, file.start, sizeof *header);
    if (header->version != UCS_PROFILE_FILE_VERSION)
        NOTE(profile, "it is no profile, or one of version %u, and this program reads version %u",
             header->version, UCS_PROFILE_FILE_VERSION);
    else if (!header->one_second)
        NOTE(profile, "its header gives no unit of time");
    MAKE_PRINTABLE(header->ucs_path);
    MAKE_PRINTABLE(header->cmdline);
    MAKE_PRINTABLE(header->hostname);
    return !profile->damage[0];
}

bool wf_profile_read(struct wf_profile *profile, const void *bytes, size_t size)
{
    *profile = (struct wf_profile){.rank = -1};
    const wf_span_t file = {bytes, size};
    if (!read_header(profile, file))
        return false;

    ucs_profile_header_t *header = &profile->header;
    const unsigned modes = UCS_MASK(UCS_PROFILE_MODE_LAST);
    if (!header->mode || (header->mode & ~modes)) {
        NOTE(profile, "its header gives an unknown mode");
        header->mode = modes;
    }
    wf_span_t variables = find_block(profile, file, header->env_vars, "settings");
    profile->variables = wf_cli_need(strndup(variables.start, variables.length));
    wf_make_printable(profile->variables);
    profile->rank = find_rank(profile->variables);
    read_locations(profile, find_block(profile, file, header->locations, "locations"));
    read_threads(profile, find_block(profile, file, header->threads, "threads"));
    return true;
}

void wf_profile_free(struct wf_profile *profile)
{
    for (size_t i = 0; i < profile->thread_count; i++)
        free(profile->threads[i].events);
    free(profile->threads);
    free(profile->locations);
    free(profile->variables);
}
