/* A count of messages and their bytes. Only the worker's thread writes one. */
#ifndef WF_CORE_TALLY_H
#define WF_CORE_TALLY_H

#include "base/compiler.h"

typedef struct {
    uint64_t messages, bytes;
} wf_tally_t;

WF_INLINE void wf_tally_count(wf_tally_t *tally, size_t length)
{
    tally->messages++;
    tally->bytes += length;
}

static inline void wf_tally_uncount(wf_tally_t *tally, size_t length)
{
    tally->messages--;
    tally->bytes -= length;
}

static inline void wf_tally_add(wf_tally_t *sum, wf_tally_t more)
{
    sum->messages += more.messages;
    sum->bytes += more.bytes;
}

#endif
