#include "memory/data.h"

#include "base/log.h"
#include "memory/staged.h"

#include <inttypes.h>
#include <stdlib.h>

void wf_generic_release(wf_generic_t *generic)
{
    if (--generic->users == 0)
        free(generic);
}

static ucs_status_t open_iov(wf_data_t *data, const ucp_dt_iov_t *iov, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        if ((iov[i].length && !iov[i].buffer) ||
            __builtin_add_overflow(length, iov[i].length, &length)) {
            wf_error("IOV entry %zu has buffer %p and length %zu, which cannot be", i,
                     iov[i].buffer, iov[i].length);
            return UCS_ERR_INVALID_PARAM;
        }
    }
    if (count == 1)
        wf_data_open_contig(data, iov->buffer, length);
    else if (length)
        *data = (wf_data_t){.buffer = (void *)iov, .length = length, .kind = WF_DATA_IOV};
    return UCS_OK;
}

static void open_generic(wf_data_t *data, const void *buffer, size_t count, wf_generic_t *generic,
                         bool for_sending)
{
    generic->users++;
    void *state = for_sending ? generic->ops.start_pack(generic->context, buffer, count)
                              : generic->ops.start_unpack(generic->context, (void *)buffer, count);
    *data = (wf_data_t){.buffer = state,
                        .length = generic->ops.packed_size(state),
                        .kind = WF_DATA_GENERIC,
                        .generic = generic};
}

ucs_status_t wf_data_open(wf_data_t *data, const void *buffer, size_t count,
                          ucp_datatype_t datatype, bool for_sending)
{
    wf_data_open_contig(data, buffer, 0);
    switch (datatype & UCP_DATATYPE_CLASS_MASK) {
    case UCP_DATATYPE_CONTIG:
        if (!__builtin_mul_overflow(count, datatype >> UCP_DATATYPE_SHIFT, &data->length) &&
            (buffer || !data->length))
            return UCS_OK;
        break;
    case UCP_DATATYPE_IOV:
        if (buffer || !count)
            return open_iov(data, buffer, count);
        break;
    case UCP_DATATYPE_GENERIC:
        if (!wf_generic_of(datatype))
            break;
        open_generic(data, buffer, count, wf_generic_of(datatype), for_sending);
        return UCS_OK;
    default:
        wf_error("datatype 0x%" PRIx64 " cannot be used here: use a contiguous, IOV or generic one",
                 datatype);
        return UCS_ERR_INVALID_PARAM;
    }
    wf_error("buffer %p cannot hold %zu elements of datatype 0x%" PRIx64, buffer, count, datatype);
    return UCS_ERR_INVALID_PARAM;
}

ucs_status_t wf_data_finish(wf_data_t *data, ucs_status_t status)
{
    if (data->kind == WF_DATA_GENERIC) {
        data->kind = WF_DATA_CONTIG;
        data->generic->ops.finish(data->buffer);
        wf_generic_release(data->generic);
        return status;
    }
    ucs_status_t copied = wf_staged_close(data);
    data->kind = WF_DATA_CONTIG;
    return status == UCS_OK ? copied : status;
}

void wf_data_open_part(wf_data_t *part, const wf_data_t *whole, size_t offset, size_t length)
{
    wf_data_open_contig(part, (char *)whole->buffer + offset, length);
    if (whole->kind == WF_DATA_GPU) {
        part->kind = WF_DATA_GPU;
        (part->staged = whole->staged)->users++;
    }
}

/* Of an IOV that has bytes left. */
WF_INLINE void *iov_span(wf_data_t *data, size_t *length)
{
    ucp_dt_iov_t *entry = data->buffer;
    for (; data->within == entry->length; entry++)
        data->within = 0;
    data->buffer = entry;
    *length = wf_min(*length, entry->length - data->within);
    return (char *)entry->buffer + data->within;
}

void *wf_data_span(wf_data_t *data, size_t *length)
{
    *length = wf_min(*length, wf_data_left(data));
    if (data->kind == WF_DATA_GENERIC || !*length)
        return NULL;
    if (data->kind == WF_DATA_CONTIG)
        return (char *)data->buffer + data->offset;
    return wf_data_is_on_gpu(data) ? wf_staged_span(data, length) : iov_span(data, length);
}

static void *take_span(wf_data_t *data, size_t *length)
{
    void *span = wf_data_span(data, length);
    data->offset += *length;
    if (data->kind == WF_DATA_IOV)
        data->within += *length;
    return span;
}

WF_INLINE void store(const wf_data_t *data, void *to, const void *from, size_t length)
{
    if (to == from)
        return;
    if (wf_unlikely(length >= WF_COPY_UNCACHED_MIN && data->length >= WF_COPY_LARGE &&
                    data->is_cold))
        wf_copy_uncached(to, from, length);
    else
        wf_copy(to, from, length);
}

/* The walk is on a copy, which can stay in registers: the bytes might alias the original. */
WF_INLINE void copy_iov(wf_data_t *data, char *packed, size_t length, bool packs)
{
    wf_data_t walk = *data;
    for (size_t left = length, part; left; left -= part, packed += part, walk.within += part) {
        part = left;
        void *span = iov_span(&walk, &part);
        if (packs)
            wf_copy_watched(packed, span, part);
        else
            store(data, span, packed, part);
    }
    data->buffer = walk.buffer;
    data->within = walk.within;
}

static WF_NOINLINE size_t pack_scattered(wf_data_t *data, void *to, size_t length)
{
    if (wf_data_is_on_gpu(data))
        return wf_staged_pack(data, to, length);
    if (data->kind == WF_DATA_IOV)
        copy_iov(data, to, length, true);
    else
        length = wf_min(length, data->generic->ops.pack(data->buffer, data->offset, to, length));
    data->offset += length;
    return length;
}

size_t wf_data_pack(wf_data_t *data, void *to, size_t length)
{
    length = wf_min(length, wf_data_left(data));
    if (!length)
        return 0;
    if (data->kind != WF_DATA_CONTIG)
        return pack_scattered(data, to, length);
    const char *from = (char *)data->buffer + data->offset;
    data->offset += length;
    wf_copy_watched(to, from, length);
    return length;
}

static WF_NOINLINE ucs_status_t unpack_iov(wf_data_t *data, const void *from, size_t length)
{
    copy_iov(data, (char *)from, length, false);
    return UCS_OK;
}

ucs_status_t wf_data_unpack(wf_data_t *data, const void *from, size_t length)
{
    if (!length)
        return UCS_OK;
    if (wf_data_is_on_gpu(data))
        return wf_staged_unpack(data, from, length);
    size_t offset = data->offset;
    data->offset += length;
    if (data->kind == WF_DATA_GENERIC)
        return data->generic->ops.unpack(data->buffer, offset, from, length);
    if (wf_unlikely(data->length >= WF_COPY_LARGE) && !offset)
        data->is_cold = wf_copy_goes_cold(data->buffer, data->length);
    if (data->kind == WF_DATA_IOV)
        return unpack_iov(data, from, length);
    store(data, (char *)data->buffer + offset, from, length);
    return UCS_OK;
}

size_t wf_data_gather(wf_data_t *data, struct iovec *iov, size_t count, size_t length)
{
    size_t used = 0;
    for (; used < count && length && wf_data_left(data); used++) {
        iov[used].iov_len = length;
        iov[used].iov_base = take_span(data, &iov[used].iov_len);
        length -= iov[used].iov_len;
    }
    return used;
}
