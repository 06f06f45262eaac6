/* Words, lists, sizes and times, as people type them: in any case, with any spacing. */
#ifndef WF_BASE_TEXT_H
#define WF_BASE_TEXT_H

#include "base/clock.h"
#include "base/compiler.h"

#define WF_SIZE_INF SIZE_MAX
#define WF_SIZE_AUTO (SIZE_MAX - 1)
#define WF_DURATION_INF UINT64_MAX

/* A piece of a string. Print it with "%.*s" and WF_SPAN_ARGS(). */
typedef struct {
    const char *start;
    size_t length;
} wf_span_t;

#define WF_SPAN_ARGS(span) (int)(span).length, (span).start

/* All of `text` but the white space around it. */
wf_span_t wf_span(const char *text);

/* Compares without regard to case. */
bool wf_span_is(wf_span_t span, const char *word);

/* Whether the span is one of `words`, which spaces separate. */
bool wf_span_is_among(wf_span_t span, const char *words);

/* If the span begins (or ends) with `word`, in any case, removes that and the space beside it. */
bool wf_span_take_prefix(wf_span_t *span, const char *word);
bool wf_span_take_suffix(wf_span_t *span, const char *word);

/* Removes a leading decimal number. False if there is none, or if it overflows. */
bool wf_span_take_number(wf_span_t *span, size_t *number);

/* Moves the next item of `list` that is not empty into `item`. False at the end. */
bool wf_span_next(wf_span_t *list, const char *separators, wf_span_t *item);

/* Reads "4096", "8K", "2 MB", "1GiB", "inf" or "auto". */
bool wf_size_parse(wf_span_t span, size_t *bytes);

/* Appends the shortest text that wf_size_parse() reads as exactly `bytes`. */
void wf_size_append(char *text, size_t size, size_t bytes);

/* Reads "30", "1.5s", "200 us", "2h" or "inf", but not 0. */
bool wf_duration_parse(wf_span_t span, wf_time_t *duration);
void wf_duration_append(char *text, size_t size, wf_time_t duration);

/* Appends to the string in a buffer of `size` bytes. False if it had to be cut short. */
bool wf_text_append(char *text, size_t size, const char *format, ...) WF_PRINTF(3, 4);

#endif
