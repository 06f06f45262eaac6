/* A profile, for ucx_read_profile. Its header is long, so an input gives only the numbers in it. */
#include "fuzz/fuzz.h"

#include "tools/ucx_read_profile/profile.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void check_trace(const struct wf_profile *profile)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    require(stream, "out of memory");
    wf_profiles_print_trace(profile, 1, stream);
    fclose(stream);
    json_error_t error;
    json_t *trace = json_loadb(text, size, 0, &error);
    require(trace, "the trace is no JSON: %s", error.text);
    json_decref(trace);
    free(text);
}

/* The input is the version and flags, the start of the host's name, and all from the pid on. */
static char *expand(input_t input, size_t *size)
{
    const size_t start = offsetof(ucs_profile_header_t, ucs_path), name_length = 8;
    const size_t numbers = offsetof(ucs_profile_header_t, pid);
    input_t version = take(&input, start), name = take(&input, name_length);
    *size = numbers + input.size;
    char *file = calloc(1, *size);
    require(file, "out of memory");
    if (input.size) {
        memcpy(file, version.bytes, version.size);
        memcpy(file + offsetof(ucs_profile_header_t, hostname), name.bytes, name.size);
        memcpy(file + numbers, input.bytes, input.size);
    }
    return file;
}

static void run(input_t input)
{
    size_t size;
    char *file = expand(input, &size);
    struct wf_profile profile;
    if (wf_profile_read(&profile, file, size)) {
        wf_profile_print(&profile, &(struct wf_time_unit){"usec", 1e6}, nowhere);
        check_trace(&profile);
    } else {
        require(profile.damage[0], "a file was refused without a reason");
    }
    wf_profile_free(&profile);
    free(file);
}

const target_t profiles_target = {"profiles", run};
