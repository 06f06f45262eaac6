/* What put, get and atomics share: loads and stores where the key's memory is mapped here. */
#ifndef WF_API_UCT_ACCESS_H
#define WF_API_UCT_ACCESS_H

#include "api/access.h"
#include "api/uct_objects.h"

/* Neither 0 nor UCT_INVALID_RKEY. */
WF_INLINE bool wf_uct_is_key(uct_rkey_t rkey)
{
    return (intptr_t)rkey > 0;
}

static inline wf_rkey_t *wf_uct_core_key(uct_rkey_t rkey)
{
    return wf_uct_is_key(rkey) ? ((const wf_uct_key_t *)wf_pointer(rkey))->core : NULL;
}

/* If not, UCP's calls decide, which may load and store too. */
WF_INLINE bool wf_uct_is_mapped(uct_ep_h ep, uint64_t address, size_t length, uct_rkey_t rkey,
                                unsigned way)
{
    const wf_uct_key_t *key = wf_pointer(rkey);
    if (wf_unlikely(!wf_uct_ep(ep)->is_plain) || wf_unlikely(!wf_uct_is_key(rkey)))
        return false;
    uint64_t offset = address - key->address;
    bool is_inside = __builtin_constant_p(length) && length == sizeof(uint64_t)
                         ? offset < key->word_starts[way]
                         : offset < key->mapped[way] && length <= key->mapped[way] - offset;
    return wf_likely(is_inside) &&
           wf_likely(atomic_load_explicit(key->holder, memory_order_relaxed) == key->id);
}

WF_INLINE char *wf_uct_mapped_at(uint64_t address, uct_rkey_t rkey)
{
    const wf_uct_key_t *key = wf_pointer(rkey);
    return key->local + (address - key->address);
}

/* Progress sees nothing of an exchange by stores, and would give away the core in the middle. */
WF_INLINE void wf_uct_note_store(uct_ep_h ep)
{
    *wf_uct_ep(ep)->idle_rounds = 0;
}

/* A checked operation with `length` bytes to copy through, or an error pointer. */
wf_uct_operation_t *wf_uct_begin_copy(const char *function, uct_ep_h ep, uint64_t address,
                                      size_t length, uct_rkey_t rkey, unsigned way);

/* For an operation that has copied its data, and that only a flush waits for. */
static inline ucs_status_t wf_uct_end_posted(wf_uct_operation_t *operation)
{
    ucs_status_t status = wf_uct_operation_end(operation);
    return status == UCS_INPROGRESS ? UCS_OK : status;
}

#endif
