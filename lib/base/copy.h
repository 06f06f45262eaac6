/* memcpy() for the fast paths, where most payloads are too short to pay for a call. */
#ifndef WF_BASE_COPY_H
#define WF_BASE_COPY_H

#include "base/compiler.h"

#include <string.h>

enum {
    WF_COPY_INLINE_MAX = 32,
    WF_COPY_LINES_MIN = 512,
    WF_COPY_UNCACHED_MIN = 4096, /* a shorter copy does not repay its fence */
    WF_COPY_LARGE = 256 << 10,
};

/*
 * For memory that another core has read. Vector stores fetch each line before they overwrite it,
 * which between distant cores is four times slower than the string instruction, which does not.
 */
WF_INLINE void wf_copy_lines(void *to, const void *from, size_t length)
{
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    if (length >= WF_COPY_LINES_MIN) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(length) : : "memory");
        return;
    }
#endif
    memcpy(to, from, length);
}

/* Writes whole lines straight to memory, past every cache, where the processor can. */
void wf_copy_uncached(void *to, const void *from, size_t length);

/*
 * Notes that this thread is about to fill a buffer of WF_COPY_LARGE bytes or more. True if it has
 * filled so much since it last did that the buffer's lines would be fetched only to be overwritten.
 */
bool wf_copy_goes_cold(const void *to, size_t length);

/* Fills such a buffer in the quicker way. */
void wf_copy_large(void *to, const void *from, size_t length);

/* Two moves of `width` bytes, which may overlap, cover any length from `width` to twice that. */
WF_INLINE void wf_copy_ends(void *to, const void *from, size_t length, size_t width)
{
    memcpy(to, from, width);
    memcpy((char *)to + length - width, (const char *)from + length - width, width);
}

/* Copies up to WF_COPY_INLINE_MAX bytes, or returns false. */
WF_INLINE bool wf_copy_tiny(void *to, const void *from, size_t length)
{
    if (wf_likely(length - 8 <= 8)) {
        wf_copy_ends(to, from, length, 8);
    } else if (length > WF_COPY_INLINE_MAX) {
        return false;
    } else if (length > 16) {
        wf_copy_ends(to, from, length, 16);
    } else if (length >= 4) {
        wf_copy_ends(to, from, length, 4);
    } else if (length) {
        wf_copy_ends(to, from, length, 1);
        ((char *)to)[length / 2] = ((const char *)from)[length / 2];
    }
    return true;
}

/* Either pointer may be NULL if `length` is 0. */
WF_INLINE void wf_copy(void *to, const void *from, size_t length)
{
    if (!wf_copy_tiny(to, from, length))
        wf_copy_lines(to, from, length);
}

/*
 * For memory that its owner may be watching. A word is stored once: the second of two overlapping
 * moves would undo what the owner did on seeing the first, such as clearing a flag.
 */
WF_INLINE void wf_copy_watched(void *to, const void *from, size_t length)
{
    if (wf_likely(length == 8))
        memcpy(to, from, 8);
    else if (length == 4)
        memcpy(to, from, 4);
    else if (length == 2)
        memcpy(to, from, 2);
    else if (length == 1)
        memcpy(to, from, 1);
    else
        wf_copy(to, from, length);
}

#endif
