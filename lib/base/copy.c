#include "base/copy.h"

/* A thread that has written this much since has pushed a buffer out of its caches. */
#define CACHE_TURNOVER (16 * WF_MIB)

enum {
    REMEMBERED = CACHE_TURNOVER / WF_COPY_LARGE,
    READ_AHEAD = 2048, /* the processor's own prefetching stops at each page's end */
};

bool wf_copy_goes_cold(const void *to, size_t length)
{
    static _Thread_local struct {
        struct {
            uintptr_t start;
            size_t length;
        } buffers[REMEMBERED];
        size_t count;
    } recent;

    size_t written_since = length;
    for (size_t age = 1; age <= recent.count && written_since < CACHE_TURNOVER; age++) {
        size_t slot = (recent.count - age) % REMEMBERED;
        if (recent.buffers[slot].start < (uintptr_t)to + length &&
            (uintptr_t)to < recent.buffers[slot].start + recent.buffers[slot].length)
            break;
        written_since += recent.buffers[slot].length;
    }
    recent.buffers[recent.count % REMEMBERED].start = (uintptr_t)to;
    recent.buffers[recent.count++ % REMEMBERED].length = length;
    return written_since >= CACHE_TURNOVER;
}

void wf_copy_large(void *to, const void *from, size_t length)
{
    if (wf_copy_goes_cold(to, length))
        wf_copy_uncached(to, from, length);
    else
        wf_copy_lines(to, from, length);
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>

void wf_copy_uncached(void *to, const void *from, size_t length)
{
    size_t at = wf_min(-(uintptr_t)to % WF_CACHE_LINE, length);
    memcpy(to, from, at);
    for (; length - at >= WF_CACHE_LINE; at += WF_CACHE_LINE) {
        const __m128i *source = (const __m128i *)((const char *)from + at);
        __m128i *line = (__m128i *)((char *)to + at);
        if (length - at > READ_AHEAD)
            __builtin_prefetch((const char *)source + READ_AHEAD);
#pragma GCC unroll 4
        for (size_t i = 0; i < WF_CACHE_LINE / sizeof *line; i++)
            _mm_stream_si128(line + i, _mm_loadu_si128(source + i));
    }
    memcpy((char *)to + at, (const char *)from + at, length - at);
    _mm_sfence(); /* such stores are otherwise not ordered before a release */
}
#else
void wf_copy_uncached(void *to, const void *from, size_t length)
{
    memcpy(to, from, length);
}
#endif
