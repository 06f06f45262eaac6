#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const units[] = {"", "K", "M", "G", "T", "P"};

static wf_span_t trim(const char *start, size_t length)
{
    while (length && isspace((unsigned char)start[0])) {
        start++;
        length--;
    }
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return (wf_span_t){start, length};
}

wf_span_t wf_span(const char *text)
{
    return trim(text, strlen(text));
}

bool wf_span_is(wf_span_t span, const char *word)
{
    return wf_span_take_prefix(&span, word) && span.length == 0;
}

bool wf_span_is_among(wf_span_t span, const char *words)
{
    for (wf_span_t list = wf_span(words), word; wf_span_next(&list, " ", &word);) {
        if (word.length == span.length && strncasecmp(word.start, span.start, span.length) == 0)
            return true;
    }
    return false;
}

bool wf_span_take_prefix(wf_span_t *span, const char *word)
{
    size_t length = strlen(word);
    if (length > span->length || strncasecmp(span->start, word, length) != 0)
        return false;
    *span = trim(span->start + length, span->length - length);
    return true;
}

bool wf_span_take_suffix(wf_span_t *span, const char *word)
{
    size_t length = strlen(word);
    if (length > span->length ||
        strncasecmp(span->start + span->length - length, word, length) != 0)
        return false;
    *span = trim(span->start, span->length - length);
    return true;
}

bool wf_span_take_number(wf_span_t *span, size_t *number)
{
    size_t digits = 0;
    *number = 0;
    for (; digits < span->length && isdigit((unsigned char)span->start[digits]); digits++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, span->start[digits] - '0', number))
            return false;
    }
    *span = trim(span->start + digits, span->length - digits);
    return digits > 0;
}

bool wf_span_next(wf_span_t *list, const char *separators, wf_span_t *item)
{
    while (list->length) {
        size_t length = 0;
        while (length < list->length && !strchr(separators, list->start[length]))
            length++;
        size_t taken = wf_min(length + 1, list->length);
        *item = trim(list->start, length);
        *list = (wf_span_t){list->start + taken, list->length - taken};
        if (item->length)
            return true;
    }
    return false;
}

bool wf_size_parse(wf_span_t span, size_t *bytes)
{
    if (wf_span_is(span, "inf") || wf_span_is(span, "auto")) {
        *bytes = wf_span_is(span, "inf") ? WF_SIZE_INF : WF_SIZE_AUTO;
        return true;
    }

    size_t number;
    if (!wf_span_take_number(&span, &number))
        return false;
    if (!(span.length == 3 && wf_span_take_suffix(&span, "iB")))
        wf_span_take_suffix(&span, "B");
    for (size_t i = 0; i < WF_COUNT(units); i++) {
        if (wf_span_is(span, units[i]) && number <= (WF_SIZE_AUTO - 1) >> (10 * i)) {
            *bytes = number << (10 * i);
            return true;
        }
    }
    return false;
}

void wf_size_append(char *text, size_t size, size_t bytes)
{
    if (bytes >= WF_SIZE_AUTO) {
        wf_text_append(text, size, "%s", bytes == WF_SIZE_INF ? "inf" : "auto");
        return;
    }
    size_t unit = 0;
    for (; bytes && bytes % WF_KIB == 0 && unit + 1 < WF_COUNT(units); unit++)
        bytes /= WF_KIB;
    wf_text_append(text, size, "%zu%s", bytes, units[unit]);
}

bool wf_text_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size - used;
}

static const struct {
    const char *name;
    wf_time_t length;
} time_units[] = {{"h", 3600 * WF_SECOND}, {"m", 60 * WF_SECOND},  {"s", WF_SECOND},
                  {"ms", WF_MILLISECOND},  {"us", WF_MICROSECOND}, {"ns", 1},
                  {"", WF_SECOND}};

/* Not strtod(), whose decimal point is the locale's. UCX prints "30000000.00us". */
static bool take_decimal(wf_span_t *span, double *number)
{
    size_t whole;
    if (!wf_span_take_number(span, &whole))
        return false;
    *number = (double)whole;
    if (!wf_span_take_prefix(span, "."))
        return true;
    for (double place = 1; span->length && isdigit((uint8_t)*span->start); span->length--) {
        place *= 10;
        *number += (*span->start++ - '0') / place;
    }
    wf_span_take_prefix(span, "");
    return true;
}

bool wf_duration_parse(wf_span_t span, wf_time_t *duration)
{
    *duration = WF_DURATION_INF;
    if (wf_span_is(span, "inf"))
        return true;

    double number;
    if (!take_decimal(&span, &number))
        return false;
    for (size_t i = 0; i < WF_COUNT(time_units); i++) {
        double length = number * (double)time_units[i].length + 0.5;
        if (wf_span_is(span, time_units[i].name) && length >= 1 && length < (double)INT64_MAX) {
            *duration = (wf_time_t)length;
            return true;
        }
    }
    return false;
}

void wf_duration_append(char *text, size_t size, wf_time_t duration)
{
    size_t i = 1; /* UCX's settings have no hours */
    while (duration % time_units[i].length)
        i++;
    if (duration == WF_DURATION_INF)
        wf_text_append(text, size, "inf");
    else
        wf_text_append(text, size, "%" PRIu64 "%s", duration / time_units[i].length,
                       time_units[i].name);
}
