/* Writes a profile in the layout of <ucs/profile/profile_defs.h>. */
#include "base/log.h"
#include "base/output.h"
#include "base/profile_internal.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>

typedef struct {
    const ucs_profile_context_t *profile;
    const ucs_profile_location_t *locations;
    size_t location_count;
} contents_t;

static size_t thread_size_without_records(size_t location_count)
{
    return sizeof(ucs_profile_thread_header_t) +
           location_count * sizeof(ucs_profile_thread_location_t);
}

unsigned ucs_profile_calc_num_threads(size_t total_num_records, const ucs_profile_header_t *header)
{
    return (unsigned)((header->threads.size - total_num_records * sizeof(ucs_profile_record_t)) /
                      thread_size_without_records(header->locations.size /
                                                  sizeof(ucs_profile_location_t)));
}

static void describe_process(ucs_profile_header_t *header)
{
    Dl_info library;
    if (dladdr((void *)wf_profile_save, &library))
        snprintf(header->ucs_path, sizeof header->ucs_path, "%s", library.dli_fname);
    gethostname(header->hostname, sizeof header->hostname - 1);
    header->pid = (uint32_t)getpid();

    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, header->cmdline, sizeof header->cmdline - 1);
    close(fd);
    for (ssize_t i = 0; i < length - 1; i++) {
        if (!header->cmdline[i])
            header->cmdline[i] = ' ';
    }
}

/* The settings, and what launchers call the rank. */
static void list_variables(char *text, size_t size)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "UCX_", strlen("UCX_")) == 0 ||
            wf_span_is_among((wf_span_t){*entry, strcspn(*entry, "=")}, WF_PROFILE_RANK_VARIABLES))
            wf_text_append(text, size, "%s ", *entry);
    }
}

static void write_array(const void *items, size_t size, size_t count, FILE *file)
{
    if (count)
        fwrite(items, size, count, file);
}

static void write_thread(const wf_profile_thread_t *thread, size_t location_count, FILE *file)
{
    ucs_profile_thread_header_t header = {thread->tid, thread->first, thread->last, thread->kept};
    fwrite(&header, sizeof header, 1, file);
    for (size_t i = 0; i < location_count; i++) {
        static const ucs_profile_thread_location_t never;
        fwrite(i < thread->total_count ? &thread->totals[i] : &never, sizeof never, 1, file);
    }
    if (!thread->kept)
        return;
    size_t newer = wf_min(thread->kept, thread->next), older = thread->kept - newer;
    write_array(thread->log + thread->capacity - older, sizeof *thread->log, older, file);
    write_array(thread->log + thread->next - newer, sizeof *thread->log, newer, file);
}

static void write_profile(FILE *file, void *state)
{
    const contents_t *contents = state;
    const ucs_profile_context_t *profile = contents->profile;
    char variables[4096] = "";
    list_variables(variables, sizeof variables);

    ucs_profile_header_t header = {
        .version = UCS_PROFILE_FILE_VERSION, .mode = profile->mode, .one_second = WF_SECOND};
    describe_process(&header);
    header.env_vars = (ucs_profile_block_header_t){sizeof header, strlen(variables)};
    header.locations.offset = header.env_vars.offset + header.env_vars.size;
    header.locations.size = contents->location_count * sizeof *contents->locations;
    header.threads.offset = header.locations.offset + header.locations.size;
    wf_list_for_each (thread, &profile->threads, wf_profile_thread_t, node) {
        if (thread->first)
            header.threads.size += thread_size_without_records(contents->location_count) +
                                   thread->kept * sizeof *thread->log;
    }

    fwrite(&header, sizeof header, 1, file);
    fputs(variables, file);
    fwrite(contents->locations, 1, header.locations.size, file);
    wf_list_for_each (thread, &profile->threads, wf_profile_thread_t, node) {
        if (thread->first)
            write_thread(thread, contents->location_count, file);
    }
}

void wf_profile_save(const ucs_profile_context_t *profile, const ucs_profile_location_t *locations,
                     size_t location_count)
{
    char path[PATH_MAX];
    wf_path_expand(profile->file, path);
    if (!wf_output_write(path, "we", write_profile,
                         &(contents_t){profile, locations, location_count}))
        wf_warn("cannot write the profile to '%s': %m. Set UCX_PROFILE_FILE to another place",
                path);
}
