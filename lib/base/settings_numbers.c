/* The kinds of value that are counts, small fields of a packet, and times. */
#include "base/clock.h"
#include "base/settings_internal.h"

#include <ctype.h>
#include <string.h>

enum {
    SERVICE_LEVEL_MAX = 15,
    PKEY_NUMBER = 0x7fff, /* the bit above says that a port is a full member */
};

/* The functions of a type share one signature, and few need all of it. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool parse_up_to(wf_span_t value, size_t most, size_t *number)
{
    *number = WF_SIZE_AUTO;
    return wf_span_is(value, "auto") ||
           (wf_span_take_number(&value, number) && !value.length && *number <= most);
}

static void format_number(const wf_settings_t *settings, const void *field, char *text, size_t size)
{
    size_t number = *(const size_t *)field;
    if (number >= WF_SIZE_AUTO)
        wf_size_append(text, size, number);
    else
        wf_text_append(text, size, "%zu", number);
}

static bool parse_count(wf_settings_t *settings, void *field, wf_span_t *value)
{
    wf_span_t rest = *value;
    return wf_span_take_number(&rest, field) ? !rest.length : wf_size_parse(*value, field);
}

const wf_setting_type_t wf_type_count = {parse_count, format_number, "a whole number, inf or auto",
                                         NULL};

static bool parse_rails(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return parse_count(settings, field, value) && *(size_t *)field > 0;
}

const wf_setting_type_t wf_type_rails = {parse_rails, format_number,
                                         "a whole number from 1, inf or auto", NULL};

static bool parse_byte(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return parse_up_to(*value, UINT8_MAX, field);
}

const wf_setting_type_t wf_type_byte = {parse_byte, format_number, "0 to 255, or auto", NULL};

static bool parse_service_level(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return parse_up_to(*value, SERVICE_LEVEL_MAX, field);
}

const wf_setting_type_t wf_type_service_level = {parse_service_level, format_number,
                                                 "0 to 15, or auto", NULL};

static bool parse_pkey(wf_settings_t *settings, void *field, wf_span_t *value)
{
    static const char digits[] = "0123456789abcdef";
    size_t *pkey = field;
    *pkey = WF_SIZE_AUTO;
    if (wf_span_is(*value, "auto"))
        return true;

    wf_span_t rest = *value;
    wf_span_take_prefix(&rest, "0x");
    size_t key = 0;
    for (size_t i = 0; i < rest.length; i++) {
        const char *digit = memchr(digits, tolower((uint8_t)rest.start[i]), sizeof digits - 1);
        if (!digit || (key = 16 * key + (size_t)(digit - digits)) > UINT16_MAX)
            return false;
    }
    *pkey = key & PKEY_NUMBER;
    return *pkey != 0;
}

static void format_pkey(const wf_settings_t *settings, const void *field, char *text, size_t size)
{
    size_t pkey = *(const size_t *)field;
    if (pkey == WF_SIZE_AUTO)
        wf_size_append(text, size, pkey);
    else
        wf_text_append(text, size, "0x%zx", pkey);
}

const wf_setting_type_t wf_type_pkey = {parse_pkey, format_pkey,
                                        "a hexadecimal key from 0x1 to 0x7fff, or auto", NULL};

static bool parse_duration(wf_settings_t *settings, void *field, wf_span_t *value)
{
    return wf_duration_parse(*value, field);
}

static void format_duration(const wf_settings_t *settings, const void *field, char *text,
                            size_t size)
{
    wf_duration_append(text, size, *(const wf_time_t *)field);
}

const wf_setting_type_t wf_type_duration = {
    parse_duration, format_duration, "a time above 0 such as 500ms, 30s or 5m, or inf", NULL};

static bool parse_auto_duration(wf_settings_t *settings, void *field, wf_span_t *value)
{
    *(wf_time_t *)field = 0;
    return wf_span_is(*value, "auto") || parse_duration(settings, field, value);
}

static void format_auto_duration(const wf_settings_t *settings, const void *field, char *text,
                                 size_t size)
{
    if (*(const wf_time_t *)field)
        format_duration(settings, field, text, size);
    else
        wf_text_append(text, size, "auto");
}

const wf_setting_type_t wf_type_auto_duration = {
    parse_auto_duration, format_auto_duration,
    "a time above 0 such as 500ms, 30s or 5m, inf or auto", NULL};
