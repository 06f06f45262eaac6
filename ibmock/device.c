/* The HCAs, and what they say of themselves. */
#include "ibmock/mock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    struct ibv_device verbs;
    void *provider_data[16]; /* where libmlx5 and its kin look to see whether a device is theirs */
} mock_hca_t;

static mock_hca_t hcas[MAX_HOSTS * MAX_DEVICES];

/* Other threads may be reading it, so it is written only when the devices have been replaced. */
static struct ibv_device *describe(unsigned index)
{
    const device_t *device = &mock_fabric->devices[index];
    struct ibv_device *verbs = &hcas[index].verbs;
    if (strcmp(verbs->name, device->name) || strcmp(verbs->ibdev_path, device->sysfs)) {
        verbs->node_type = IBV_NODE_CA;
        verbs->transport_type = IBV_TRANSPORT_IB;
        memcpy(verbs->name, device->name, sizeof verbs->name);
        memcpy(verbs->ibdev_path, device->sysfs, sizeof verbs->ibdev_path);
        snprintf(verbs->dev_name, sizeof verbs->dev_name, "uverbs%u", index % MAX_DEVICES);
    }
    return verbs;
}

struct ibv_device **ibv_get_device_list(int *count)
{
    if (count)
        *count = 0;
    if (!mock_attach() || mock_inject("get_device_list"))
        return NULL;
    struct ibv_device **list = calloc(MAX_DEVICES + 1, sizeof(struct ibv_device *));
    if (!list)
        return NULL;
    int found = 0;
    mock_lock();
    mock_make_due_changes();
    int error = mock_check_host(&mock_fabric->model, mock_place.host);
    for (unsigned i = 0; !error && i < mock_fabric->model.hardware.device_count; i++) {
        unsigned id = mock_place.host * MAX_DEVICES + i;
        if (!mock_fabric->devices[id].is_removed)
            list[found++] = describe(id);
    }
    mock_unlock();
    if (error) {
        free(list);
        errno = error;
        return NULL;
    }
    if (count)
        *count = found;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

static device_id_t position_of(struct ibv_device *device)
{
    return (device_id_t)(MOCK(hca, device) - hcas);
}

/* The kernel's index, for netlink, which knows nothing of these devices. */
int ibv_get_device_index(struct ibv_device *device)
{
    (void)device;
    return -1;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    return mock_guid_of(mock_fabric->devices[position_of(device)].ports);
}

int mock_enter(struct ibv_context *context, const char *verb)
{
    const device_t *device = mock_device(context);
    if (__atomic_load_n(&device->is_removed, __ATOMIC_RELAXED))
        return REFUSE(EIO, "ibv_%s: %s has been removed", verb, device->name);
    return mock_inject(verb);
}

static void set_operations(struct verbs_context *verbs)
{
    verbs->sz = sizeof *verbs;
    verbs->query_port = mock_query_port;
    verbs->create_cq_ex = mock_create_cq_ex;
    verbs->create_qp_ex = mock_create_qp_ex;
    verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    verbs->context.ops.poll_cq = mock_poll_cq;
    verbs->context.ops.req_notify_cq = mock_req_notify_cq;
    verbs->context.ops.post_send = mock_post_send;
    verbs->context.ops.post_recv = mock_post_recv;
    verbs->context.ops.post_srq_recv = mock_post_srq_recv;
}

static int admit(mock_context_t *context)
{
    const device_t *device = &mock_fabric->devices[context->device];
    const char *name = context->verbs.context.device->name;
    if (!mock_device_with_id(context->device) || device->is_removed || strcmp(device->name, name))
        return REFUSE(ENODEV, "ibv_open_device: %s has been removed", name);
    mock_deliver_async_events(); /* what came earlier is not for this context */
    context->rank = (uint16_t)mock_place.rank;
    wf_list_append(&mock_contexts, &context->node);
    return 0;
}

/*
 * A provider holds the device's file by a descriptor and by a mapping, and a forked child inherits
 * both. Only that is modelled, and not in virtual time, which is for one process.
 */
static bool open_file(mock_context_t *context)
{
    if (mock_fabric->is_virtual)
        return true;
    int fd = context->verbs.context.cmd_fd = memfd_create("ibmock-uverbs", MFD_CLOEXEC);
    void *page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0);
    context->doorbells = page == MAP_FAILED ? NULL : page;
    return fd >= 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    mock_context_t *context = mock_inject("open_device") ? NULL : calloc(1, sizeof *context);
    if (!context)
        return NULL;
    struct ibv_context *verbs = &context->verbs.context;
    context->device = position_of(device);
    context->opener = getpid();
    wf_list_init(&context->node);
    wf_list_init(&context->qps);
    set_operations(&context->verbs);
    verbs->device = device;
    verbs->cmd_fd = -1;
    verbs->num_comp_vectors = 1;
    verbs->async_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    if (verbs->async_fd < 0 || !mock_join()) {
        if (verbs->async_fd >= 0)
            close(verbs->async_fd);
        free(context);
        return NULL;
    }
    mock_lock();
    int error = open_file(context) ? admit(context) : errno;
    mock_unlock();
    if (!error)
        return verbs;
    ibv_close_device(verbs);
    errno = error;
    return NULL;
}

/* As the kernel does, this stops the QPs that the program has left behind. */
int ibv_close_device(struct ibv_context *verbs)
{
    mock_context_t *context = mock_context(verbs);
    bool is_own = context->opener == getpid(); /* and not a parent's */
    mock_lock();
    if (is_own)
        mock_abandon_qps(context);
    mock_deliver_async_events();
    if (is_own)
        wf_list_remove(&context->node);
    mock_unlock();
    close(verbs->async_fd);
    if (context->doorbells)
        munmap(context->doorbells, 1);
    if (verbs->cmd_fd >= 0)
        close(verbs->cmd_fd);
    free(context);
    if (is_own)
        mock_leave();
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
    const device_t *device = mock_device(context);
    if (mock_enter(context, "query_device"))
        return errno;
    *attributes = (struct ibv_device_attr){
        .fw_ver = "ibmock",
        .node_guid = ibv_get_device_guid(context->device),
        .sys_image_guid = ibv_get_device_guid(context->device),
        .max_mr_size = UINT64_MAX,
        .page_size_cap = ~(uint64_t)0xfff,
        .max_qp = HCA_QPS,
        .max_qp_wr = MAX_WRS,
        .device_cap_flags =
            IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_PORT_ACTIVE_EVENT,
        .max_sge = MAX_SGES,
        .max_sge_rd = MAX_SGES,
        .max_cq = HCA_QPS,
        .max_cqe = MAX_CQES,
        .max_mr = MAX_MRS,
        .max_pd = INT_MAX,
        .max_qp_rd_atom = MAX_READS,
        .max_res_rd_atom = MAX_READS * HCA_QPS,
        .max_qp_init_rd_atom = MAX_READS,
        .atomic_cap = device->lacks_atomics ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA,
        .max_ah = INT_MAX,
        .max_srq = device->lacks_srq ? 0 : HCA_QPS,
        .max_srq_wr = device->lacks_srq ? 0 : MAX_WRS,
        .max_srq_sge = device->lacks_srq ? 0 : MAX_SGES,
        .max_pkeys = (uint16_t)device->pkey_count,
        .phys_port_cnt = (uint8_t)device->port_count,
    };
    return 0;
}

const char *ibv_get_sysfs_path(void)
{
    return "/sys";
}

/* An HCA that was given no folder in sysfs has an empty path. */
int ibv_read_sysfs_file(const char *folder, const char *file, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    int fd = open(folder[0] && size ? path : "", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length > 0 && text[length - 1] == '\n')
        length--;
    if (length >= 0)
        text[length] = '\0';
    return (int)length;
}
