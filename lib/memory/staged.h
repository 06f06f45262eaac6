/*
 * A payload in a GPU's memory, behind a wf_data_t. It passes through pinned slots: read ahead of
 * what is packed, and written behind what is unpacked, so that the GPU copies while the wire runs.
 */
#ifndef WF_MEMORY_STAGED_H
#define WF_MEMORY_STAGED_H

#include "memory/data.h"
#include "memory/stager.h"

typedef struct wf_staged {
    wf_stager_t *stager;
    wf_location_t location;
    const wf_data_t *whole; /* the other users are parts of it */
    unsigned users;
    bool for_sending;
    ucs_status_t status; /* after a failure nothing more is copied */

    char *base;                /* if it is contiguous */
    const ucp_dt_iov_t *entry; /* if not: the entry last copied, and where it starts */
    size_t entry_start;

    /* Of memory that may be unmapped between two calls: it stands while `*holder` is `held_as`. */
    const _Atomic uint64_t *holder;
    uint64_t held_as;

    void *event;      /* of a direct copy that is under way */
    bool awaits_mark; /* it has no event yet */
    wf_import_t *import;
} wf_staged_t;

/* Makes open, contiguous or IOV data pass through `stager`. */
ucs_status_t wf_staged_open(wf_data_t *data, wf_stager_t *stager, const wf_location_t *location,
                            bool for_sending);

/* These are wf_data_t's own, for its GPU kinds. A pack gives nothing after a failure. */
size_t wf_staged_pack(wf_data_t *data, void *to, size_t length);
ucs_status_t wf_staged_unpack(wf_data_t *data, const void *from, size_t length);
void *wf_staged_span(wf_data_t *data, size_t *length);
ucs_status_t wf_staged_close(wf_data_t *data);

/* Starts to fetch the next bytes. False if a pack would have to wait for those. */
bool wf_staged_is_at_hand(wf_data_t *data);

/* Starts one copy of all the contiguous data, from `from`. Takes over the use of `import`. */
ucs_status_t wf_staged_copy_from(wf_data_t *data, const void *from, wf_import_t *import);

/*
 * Gives that copy its event, or returns false if it needs none. An event between two copies keeps
 * them apart, so those that were started together are marked afterwards.
 */
bool wf_staged_mark_copy(wf_data_t *data);

/* UCS_INPROGRESS until that has ended. */
ucs_status_t wf_staged_test_copy(wf_data_t *data, bool wait);

#endif
