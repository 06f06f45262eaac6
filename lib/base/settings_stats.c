/* The values of UCX_STATS_*. */
#include "base/settings_internal.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool parse_dest(wf_settings_t *settings, void *field, wf_span_t *value)
{
    wf_span_t rest = *value;
    return !rest.length || wf_span_is_among(rest, "stdout stderr") ||
           ((wf_span_take_prefix(&rest, "file") || wf_span_take_prefix(&rest, "udp")) &&
            wf_span_take_prefix(&rest, ":") && rest.length);
}

const wf_setting_type_t wf_type_stats_dest = {
    parse_dest, NULL,
    "nothing, stdout, stderr, or file:PATH, in which %p is the process id and %h the host name",
    NULL};

static bool parse_trigger(wf_settings_t *settings, void *field, wf_span_t *value)
{
    wf_span_t rest = *value;
    settings->stats_interval = 0;
    if (wf_span_take_prefix(&rest, "signal"))
        return wf_span_take_prefix(&rest, ":") && rest.length;
    if (!wf_span_take_prefix(&rest, "timer"))
        return wf_span_is(rest, "exit");
    return wf_span_take_prefix(&rest, ":") &&
           wf_type_duration.parse(settings, &settings->stats_interval, &rest) &&
           settings->stats_interval >= 1000000 && settings->stats_interval != UINT64_MAX;
}

const wf_setting_type_t wf_type_stats_trigger = {
    parse_trigger, NULL, "exit, or timer:TIME with a time from 1ms up, such as timer:5s", NULL};

static bool parse_filter(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return true;
}

const wf_setting_type_t wf_type_stats_filter = {parse_filter, NULL,
                                                "a list of patterns such as tx_*,*bytes", NULL};

static const char *const formats[] = {
    [WF_STATS_FULL] = "full", [WF_STATS_AGGREGATED] = "agg", [WF_STATS_SUMMARY] = "summary"};

static bool parse_format(wf_settings_t *settings, void *field, wf_span_t *value)
{
    for (wf_stats_format_t format = 0; format < WF_COUNT(formats); format++) {
        if (wf_span_is(*value, formats[format])) {
            settings->stats_format = format;
            return true;
        }
    }
    return false;
}

static void format_format(const wf_settings_t *settings, const void *field, char *text, size_t size)
{
    wf_text_append(text, size, "%s", formats[settings->stats_format]);
}

const wf_setting_type_t wf_type_stats_format = {parse_format, format_format, "full, agg or summary",
                                                NULL};
