/* The values of the settings for profiling and calibration. */
#include "base/settings_internal.h"

#include <ucs/profile/profile_defs.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define PATTERN                                                                                \
    "a path in which %h is the host, %p the process id, %c the CPU, %t the time, %u the user " \
    "and %e the program"

static bool parse_mode(wf_settings_t *settings, void *field, wf_span_t *value)
{
    settings->profile_mode = 0;
    for (wf_span_t list = *value; wf_span_next(&list, WF_LIST_SEPARATORS, value);) {
        unsigned mode = 0;
        while (mode < UCS_PROFILE_MODE_LAST && !wf_span_is(*value, ucs_profile_mode_names[mode]))
            mode++;
        if (mode == UCS_PROFILE_MODE_LAST)
            return false;
        settings->profile_mode |= 1U << mode;
    }
    return true;
}

static void format_mode(const wf_settings_t *settings, const void *field, char *text, size_t size)
{
    const char *separator = "";
    for (unsigned mode = 0; mode < UCS_PROFILE_MODE_LAST; mode++) {
        if (settings->profile_mode & 1U << mode) {
            wf_text_append(text, size, "%s%s", separator, ucs_profile_mode_names[mode]);
            separator = ",";
        }
    }
}

const wf_setting_type_t wf_type_profile_mode = {parse_mode, format_mode,
                                                "a list of accum and log, or nothing", NULL};

static bool parse_path(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return true;
}

const wf_setting_type_t wf_type_profile_file = {parse_path, NULL, PATTERN, NULL};
const wf_setting_type_t wf_type_calibration_file = {parse_path, NULL, "auto, none, or " PATTERN,
                                                    NULL};
