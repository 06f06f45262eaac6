/* Memory from cuMemAlloc, mapped by another process, which opens the exporter's file in /proc. */
#include "simtopo/cuda/driver.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TICKET_MAGIC 0x31637069 /* its last byte is the version */

_Static_assert(sizeof(ticket_t) <= sizeof(CUipcMemHandle), "a handle must hold a ticket");

static off_t slot_of(CUdeviceptr address)
{
    return (off_t)(offsetof(label_t, exported_ids) +
                   address % GRANULE / ALIGNMENT * sizeof(uint64_t));
}

static bool publish(const buffer_t *buffer, uint64_t id)
{
    return pwrite(buffer->area->physical->fd, &id, sizeof id, slot_of(buffer->base)) == sizeof id;
}

void cu_withdraw_export(const buffer_t *buffer)
{
    publish(buffer, 0);
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) ? 0 : status.st_ino;
}

static bool lives(const ticket_t *ticket, int fd)
{
    uint64_t id;
    return pread(fd, &id, sizeof id, slot_of(ticket->address)) == sizeof id && id == ticket->id;
}

bool cu_is_stale_import(const buffer_t *buffer)
{
    return buffer->kind == IMPORTED && !lives(&buffer->ticket, buffer->area->physical->fd);
}

/* An address within a buffer gives the handle of its start. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    buffer_t *buffer = cu_find_buffer(address);
    REQUIRE_RESULT(handle);
    REQUIRE(buffer && buffer->kind == PLAIN, "%#llx is %s, and not from cuMemAlloc", address,
            cu_kind_name(buffer));
    if (!cu.options.has_ipc)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!buffer->is_exported && !(buffer->is_exported = publish(buffer, buffer->id)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int fd = buffer->area->physical->fd;
    ticket_t ticket = {TICKET_MAGIC, cu.host,    getpid(),     fd,
                       inode_of(fd), buffer->id, buffer->base, buffer->size};
    *handle = (CUipcMemHandle){{0}};
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

/* NULL if the buffer or its process has gone, which the importer cannot always know. */
static physical_t *open_memory(const ticket_t *ticket)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->pid, ticket->fd);
    if (stat(path, &status) || status.st_ino != ticket->inode)
        return NULL;
    physical_t *physical = cu_import_physical(open(path, O_RDWR | O_CLOEXEC));
    if (physical && (inode_of(physical->fd) != ticket->inode || !lives(ticket, physical->fd) ||
                     ticket->size > physical->size - ticket->address % GRANULE)) {
        cu_collect_physical(physical);
        return NULL;
    }
    return physical;
}

static CUresult check_reach(const ticket_t *ticket, CUdevice home, unsigned flags)
{
    const context_t *context = cu_current();
    if (home != context->gpu && !cu.options.has_peer_access)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    REQUIRE(home == context->gpu || flags || (home >= 0 && context->peers & cu_bit(home)),
            "another GPU's memory needs CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS");
    wf_list_for_each (other, &cu.buffers, buffer_t, node) {
        if (other->kind != IMPORTED || other->ticket.pid != ticket->pid ||
            other->context->gpu != context->gpu)
            continue;
        if (other->context != context && other->area->physical->gpu == home)
            return BROKEN(INVALID_CONTEXT, "another context of this GPU has that process's memory");
        if (other->ticket.address - ticket->address < ticket->size ||
            ticket->address - other->ticket.address < other->size)
            return CUDA_ERROR_ALREADY_MAPPED;
    }
    return CUDA_SUCCESS;
}

static CUresult map(const ticket_t *ticket, physical_t *physical, CUdeviceptr *address)
{
    area_t *area = cu_reserve(IMPORTED, physical->size, 0, 0);
    if (!area || cu_map(area->base, area->size, physical)) {
        if (area)
            cu_free_area(area);
        return CUDA_ERROR_MAP_FAILED;
    }
    area->physical = physical;
    *address = area->base + ticket->address % GRANULE;
    cu_add_buffer((buffer_t){.kind = IMPORTED,
                             .base = *address,
                             .size = ticket->size,
                             .gpu = physical->gpu < 0 ? cu_current()->gpu : physical->gpu,
                             .context = cu_current(),
                             .area = area,
                             .ticket = *ticket,
                             .opens = 1});
    cu.status.ipc_opens++;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    ticket_t ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE_RESULT(address);
    REQUIRE(flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "the flags are unknown");
    REQUIRE(ticket.magic == TICKET_MAGIC, "the handle is not from cuIpcGetMemHandle");
    REQUIRE(ticket.host == cu.host, "the handle is from another host");
    if (ticket.pid == getpid())
        return BROKEN(INVALID_CONTEXT, "a process cannot open its own handle");
    if (!cu.options.has_ipc)
        return CUDA_ERROR_NOT_SUPPORTED;
    wf_list_for_each (buffer, &cu.buffers, buffer_t, node) {
        if (buffer->context == cu_current() && !memcmp(&buffer->ticket, &ticket, sizeof ticket)) {
            buffer->opens++;
            *address = buffer->base;
            return CUDA_SUCCESS;
        }
    }
    physical_t *physical = open_memory(&ticket);
    if (!physical)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult error = check_reach(&ticket, physical->gpu, flags);
    if (error || (error = map(&ticket, physical, address)))
        cu_collect_physical(physical);
    return error;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER(NEEDS_CONTEXT);
    buffer_t *buffer;
    cu_synchronize(cu_current());
    TRY(cu_find_freeable(address, 1 << IMPORTED, &buffer));
    if (!--buffer->opens)
        cu_free_buffer(buffer);
    return CUDA_SUCCESS;
}
