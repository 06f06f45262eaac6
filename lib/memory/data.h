/* A user's buffer of any datatype, read or written from front to back. */
#ifndef WF_MEMORY_DATA_H
#define WF_MEMORY_DATA_H

#include "base/copy.h"
#include "memory/data_kind.h"

#include <sys/uio.h>
#include <ucp/api/ucp.h>

typedef struct {
    ucp_generic_dt_ops_t ops;
    void *context;
    _Atomic unsigned users;  /* MPI lets a datatype be freed while operations use it */
    _Atomic bool knows_gpus; /* set once that is found out */
} wf_generic_t;

void wf_generic_release(wf_generic_t *generic);

typedef struct {
    void *buffer; /* the bytes, the current IOV entry, or the generic state */
    size_t length;
    size_t offset;
    wf_data_kind_t kind;
    bool is_cold; /* of a large one, from the first unpack on: it is stored past the caches */
    union {
        size_t within; /* the current IOV entry */
        wf_generic_t *generic;
        struct wf_staged *staged;
    };
} wf_data_t;

static inline wf_generic_t *wf_generic_of(ucp_datatype_t datatype)
{
    return wf_pointer(datatype & ~(uint64_t)UCP_DATATYPE_CLASS_MASK);
}

WF_INLINE bool wf_datatype_is_contig(ucp_datatype_t datatype)
{
    return (datatype & UCP_DATATYPE_CLASS_MASK) == UCP_DATATYPE_CONTIG;
}

WF_INLINE void wf_data_open_contig(wf_data_t *data, const void *buffer, size_t length)
{
    data->buffer = (void *)buffer;
    data->length = length;
    data->offset = 0;
    data->kind = WF_DATA_CONTIG;
}

/* Logs what is wrong with a datatype. After success, wf_data_close() is due. */
ucs_status_t wf_data_open(wf_data_t *data, const void *buffer, size_t count,
                          ucp_datatype_t datatype, bool for_sending);

WF_INLINE bool wf_data_needs_closing(const wf_data_t *data)
{
    return data->kind >= WF_DATA_GENERIC;
}

/* Returns `status`, the outcome so far, unless a GPU has failed to copy. */
ucs_status_t wf_data_finish(wf_data_t *data, ucs_status_t status);

WF_INLINE void wf_data_close(wf_data_t *data)
{
    if (wf_unlikely(wf_data_needs_closing(data)))
        wf_data_finish(data, UCS_OK);
}

WF_INLINE bool wf_data_is_on_gpu(const wf_data_t *data)
{
    return wf_unlikely(data->kind >= WF_DATA_GPU);
}

/* Whether it is one run of bytes, in any memory. */
WF_INLINE bool wf_data_is_flat(const wf_data_t *data)
{
    return data->kind == WF_DATA_CONTIG || data->kind == WF_DATA_GPU;
}

/* Opens some of the bytes of flat data. */
void wf_data_open_part(wf_data_t *part, const wf_data_t *whole, size_t offset, size_t length);

static inline size_t wf_data_left(const wf_data_t *data)
{
    return data->length - data->offset;
}

/* Returns the bytes packed, which may be below `length` for a generic datatype or a GPU. */
size_t wf_data_pack(wf_data_t *data, void *to, size_t length);

/* `length` is at most what is left. Bytes that already stand at wf_data_span() are not copied. */
ucs_status_t wf_data_unpack(wf_data_t *data, const void *from, size_t length);

/*
 * The memory of the next bytes, lowering `*length` to what is contiguous; NULL if generic. For a
 * GPU it is pinned memory to receive into, or NULL.
 */
void *wf_data_span(wf_data_t *data, size_t *length);

/* Describes up to `length` next bytes in up to `count` entries, moves on, and returns the count. */
size_t wf_data_gather(wf_data_t *data, struct iovec *iov, size_t count, size_t length);

#endif
