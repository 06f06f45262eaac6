#include "core/address.h"

#include "base/checksum.h"
#include "base/log.h"

#include <stdlib.h>

enum {
    VERSION = 2,
    ENTRY_HEADER = 4,
    WITH_OFFER = 0x80, /* in an entry's length */
};

_Static_assert(WF_TL_CUDA_COPY <= UINT8_MAX + 1, "an entry names its transport in one byte");

static const char MAGIC[4] = {'W', 'E', 'F', 'T'};

static uint8_t length_check(uint16_t length)
{
    return (uint8_t)wf_checksum(&length, sizeof length);
}

static uint64_t checksum(const wf_address_t *address)
{
    size_t start = offsetof(wf_address_t, identity);
    return wf_checksum((const char *)address + start, address->length - start);
}

static void seal(wf_address_t *address, const uint8_t *end)
{
    address->length = (uint16_t)(end - (uint8_t *)address);
    address->length_check = length_check(address->length);
    address->checksum = checksum(address);
}

static ucs_status_t pack(wf_worker_t *worker, unsigned transports, const wf_offer_t *offers,
                         bool only_rails, wf_address_t **result)
{
    wf_address_t *address = calloc(1, WF_ADDRESS_BUFFER);
    if (!address)
        return UCS_ERR_NO_MEMORY;

    uint8_t *next = address->entries;
    for (unsigned i = 0; i < worker->lane_count; i++) {
        wf_lane_t *lane = &worker->lanes[i];
        const wf_transport_t *transport = lane->device->transport;
        const wf_offer_t *offer = offers ? &offers[i] : &lane->offer;
        if (!(transport->id & transports) || offer->rank >= WF_ADDRESS_PER_TRANSPORT ||
            (only_rails && offer->rail_rate <= 0))
            continue;
        const wf_iface_t *iface = wf_lane_open(worker, lane);
        if (!iface && !lane->broken) {
            free(address);
            return UCS_ERR_IO_ERROR;
        }
        bool with_offer = transport->device_kind == WF_DEVICE_NET;
        size_t room = (size_t)((uint8_t *)address + WF_ADDRESS_BUFFER - next);
        if (!iface || ENTRY_HEADER + iface->address_length + sizeof *offer > room)
            continue;
        *next++ = (uint8_t)transport->id;
        *next++ = (uint8_t)i;
        *next++ = (uint8_t)(i >> 8);
        *next++ = (uint8_t)(iface->address_length | (with_offer ? WITH_OFFER : 0));
        next = mempcpy(next, iface->address, iface->address_length);
        if (with_offer)
            next = mempcpy(next, offer, sizeof *offer);
    }
    memcpy(address->magic, MAGIC, sizeof MAGIC);
    memcpy(address->name, worker->name, sizeof address->name);
    address->version = VERSION;
    address->identity = worker->owner.identity;
    seal(address, next);
    *result = address;
    return UCS_OK;
}

ucs_status_t wf_address_pack(wf_worker_t *worker, unsigned transports, wf_address_t **address)
{
    return pack(worker, transports, NULL, false, address);
}

ucs_status_t wf_address_pack_rails(wf_worker_t *worker, const wf_offer_t *offers,
                                   wf_address_t **address)
{
    return pack(worker, WF_TL_RC, offers, true, address);
}

void wf_address_filter(const wf_address_t *address,
                       bool (*keeps)(const wf_address_entry_t *entry, void *argument),
                       void *argument, wf_address_t *narrow, size_t size)
{
    uint8_t *next = mempcpy(narrow, address, sizeof *address);
    wf_address_entry_t entry = {0};
    for (size_t start = 0; wf_address_next(address, &entry); start = entry.offset) {
        size_t length = ENTRY_HEADER + entry.remote.address_length;
        if ((size_t)(next - (uint8_t *)narrow) + length > size || !keeps(&entry, argument))
            continue;
        memcpy(next, address->entries + start, length);
        next[3] &= (uint8_t)~WITH_OFFER;
        next += length;
    }
    seal(narrow, next);
}

typedef struct {
    const wf_worker_t *worker;
    const char *name;
    bool is_found;
} port_t;

static bool is_port_or_shm(const wf_address_entry_t *entry, void *argument)
{
    port_t *port = argument;
    bool is_port = !strcmp(port->worker->lanes[entry->lane].device->name, port->name);
    port->is_found |= is_port;
    return is_port || entry->transport == WF_TL_SHM;
}

bool wf_address_narrow(const wf_worker_t *worker, const wf_address_t *address, const char *port,
                       wf_address_t *narrow, size_t size)
{
    port_t wanted = {worker, port, false};
    wf_address_filter(address, is_port_or_shm, &wanted, narrow, size);
    return wanted.is_found;
}

static bool has_magic(const wf_address_t *address, size_t available)
{
    /* Byte by byte: what is not ours may be shorter than the magic. */
    for (size_t i = 0; i < sizeof MAGIC; i++) {
        if (i == available || ((const char *)address)[i] != MAGIC[i])
            return false;
    }
    return true;
}

ucs_status_t wf_address_check(const wf_address_t *address, size_t available)
{
    if (!has_magic(address, available)) {
        wf_error("this is not the address of a Weft worker. If UCX made it: Weft does not speak "
                 "UCX's wire protocol, so every process of a job has to run on Weft");
        return UCS_ERR_INVALID_ADDR;
    }
    bool framed = available >= sizeof *address && address->length >= sizeof *address &&
                  address->length <= wf_min(available, WF_ADDRESS_BUFFER) &&
                  address->length_check == length_check(address->length);
    if (framed && address->version != VERSION) {
        wf_error("the worker address has version %u, not %u: run one release of Weft everywhere",
                 address->version, VERSION);
        return UCS_ERR_INVALID_ADDR;
    }
    if (!framed || address->checksum != checksum(address) ||
        address->name[sizeof address->name - 1]) {
        wf_error("the worker address is cut off or corrupt: pass all of its bytes, unchanged");
        return UCS_ERR_INVALID_ADDR;
    }
    return UCS_OK;
}

bool wf_address_next(const wf_address_t *address, wf_address_entry_t *entry)
{
    const uint8_t *bytes = address->entries + entry->offset;
    size_t left = address->length - sizeof *address - entry->offset;
    if (left < ENTRY_HEADER)
        return false;
    size_t length = bytes[3] & ~WITH_OFFER, offer = bytes[3] & WITH_OFFER ? sizeof entry->offer : 0;
    if (left - ENTRY_HEADER < length + offer)
        return false;
    entry->offset += ENTRY_HEADER + length + offer;
    memcpy(&entry->offer, bytes + ENTRY_HEADER + length, offer);
    entry->has_offer = offer && wf_offer_is_sound(&entry->offer);
    entry->transport = bytes[0];
    entry->lane = (uint16_t)(bytes[1] | bytes[2] << 8);
    entry->identity = address->identity;
    entry->remote = (wf_remote_t){&entry->identity, bytes + ENTRY_HEADER, length};
    return true;
}
