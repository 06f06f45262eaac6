/* The names of the settings that UCX 1.22 has and Weft has no need of. */
#include "base/settings_internal.h"

#include <string.h>

#define RC_MLX5 "RC_ RC_MLX5_ DC_ DC_MLX5_ GGA_ GGA_MLX5_"
#define RC RC_MLX5 " RC_VERBS_"
#define UD "UD_ UD_VERBS_ UD_MLX5_"
#define IB RC " " UD " IB_ SRD_"
#define MM "MM_ POSIX_ SYSV_"
#define SCOPY "SCOPY_ CMA_"

const wf_name_family_t wf_ignored_families[] = {
    {IB " " MM " " SCOPY " SM_ SELF_ TCP_", "ALLOC FAILURE MAX_BCOPY MAX_NUM_EPS MAX_SHORT"},
    {IB, "ADDR_TYPE COUNTER_SET_ID FLID_ROUTE HOP_LIMIT IS_GLOBAL LID_PATH_BITS NUM_PATHS PATH_MTU "
         "REVERSE_SL ROCE_LOCAL_SUBNET ROCE_PATH_FACTOR ROCE_REACHABILITY_MODE ROCE_SUBNETS "
         "ROCE_SUBNET_PREFIX_LEN RX_BUFS_GROW RX_GROW_FACTOR RX_INLINE RX_MAX_BATCH RX_MAX_BUFS "
         "RX_MAX_CHUNK_SIZE RX_MAX_POLL RX_QUEUE_LEN SEG_SIZE SEND_OVERHEAD "
         "TX_BUFS_GROW TX_GROW_FACTOR TX_INLINE_RESP TX_MAX_BATCH TX_MAX_BUFS TX_MAX_CHUNK_SIZE "
         "TX_MAX_POLL TX_MIN_INLINE TX_MIN_SGE TX_QUEUE_LEN"},
    {RC " " UD " SRD_", "PKEY SL TRAFFIC_CLASS"},
    {"UD_VERBS_ UD_MLX5_", "TIMEOUT"},
    {"GGA_", "GID_INDEX"},
    {RC, "ECE FC_ENABLE FC_HARD_THRESH FC_WND_SIZE FENCE MAX_GET_ZCOPY MAX_RD_ATOMIC RETRY_COUNT "
         "RNR_RETRY_COUNT RNR_TIMEOUT TIMEOUT TX_NUM_GET_BYTES TX_NUM_GET_OPS TX_POLL_ALWAYS"},
    {RC_MLX5 " IB_ UD_MLX5_",
     "AR_ENABLE DM_COUNT DM_SIZE MMIO_MODE RX_CQE_ZIP_ENABLE TX_CQE_ZIP_ENABLE"},
    {RC_MLX5,
     "DDP_ENABLE EXP_BACKOFF LOG_ACK_REQ_FREQ SRQ_TOPO TM_ENABLE TM_LIST_SIZE TM_MAX_BCOPY "
     "TM_MP_NUM_STRIDES TM_MP_SRQ_ENABLE TM_SEG_SIZE TX_MAX_BB"},
    {UD,
     "ASYNC_TIMER_TICK ETH_DGID_CHECK LINGER_TIMEOUT MAX_WINDOW MIN_POKE_TIME RX_ASYNC_MAX_POLL "
     "RX_QUEUE_LEN_INIT TIMER_BACKOFF TIMER_TICK"},
    {"IB_ GGA_",
     "ASYNC_EVENTS DEVICE_SPECS DIRECT_NIC ETH_PAUSE_ON FORK_INIT GDA_DMABUF_ENABLE "
     "GDA_MAX_HCA_PER_GPU GDA_RETAIN_INACTIVE_CTX GPU_DIRECT_RDMA INDIRECT_ATOMIC "
     "MAX_IDLE_RKEY_COUNT MEM_REG_GROWTH MEM_REG_OVERHEAD MLX5_DEVX MLX5_DEVX_OBJECTS MLX5_DV "
     "ODP_MEM_TYPES ODP_PREFETCH PCI_BW PCI_RELAXED_ORDERING PREFER_NEAREST_DEVICE REG_MT_BIND "
     "REG_MT_CHUNK REG_MT_THRESH REG_RETRY_CNT SMKEY_BLOCK_SIZE SUBNET_PREFIX XGVMI_UMR_ENABLE"},
    {"RC_ RC_VERBS_ RC_MLX5_ GGA_ GGA_MLX5_", "FC_SOFT_THRESH TX_CQ_LEN TX_CQ_MODERATION"},
    {UD " DC_ DC_MLX5_ SRD_", "RX_QUEUE_LEN_INIT"},
    {"UD_ UD_MLX5_ DC_MLX5_", "COMPACT_AV"},
    {"DC_ DC_MLX5_",
     "DCIS_INITIAL_CAPACITY DCI_FULL_HANDSHAKE DCT_FULL_HANDSHAKE DCT_PORT_AFFINITY "
     "FC_HARD_REQ_TIMEOUT LAG_PORT_AFFINITY NUM_DCI NUM_DCI_CHANNELS QUOTA RAND_DCI_SEED "
     "TX_POLICY"},
    {MM,
     "BW ERROR_HANDLING FIFO_ELEM_SIZE FIFO_HUGETLB FIFO_MAX_POLL FIFO_RELEASE_FACTOR FIFO_SIZE "
     "HUGETLB_MODE RECV_OVERHEAD RX_BUFS_GROW RX_GROW_FACTOR RX_MAX_BUFS RX_MAX_CHUNK_SIZE "
     "SEG_SIZE SEND_OVERHEAD"},
    {SCOPY,
     "BW MAX_IOV SEG_SIZE TX_BUFS_GROW TX_GROW_FACTOR TX_MAX_BUFS TX_MAX_CHUNK_SIZE TX_QUOTA"},
    {"CM_ TCP_CM_ RDMA_CM_", "FAILURE REUSEADDR"},
    {"TCP_ TCP_CM_", "RCVBUF SNDBUF SYN_CNT USER_TIMEOUT"},
    {"TCP_", "BRIDGE_ENABLE CM_PRIV_DATA_LEN CONN_NB EP_BIND_SRC_ADDR MAX_BW "
             "MAX_CONN_RETRIES MAX_IOV MAX_POLL NODELAY PREFER_DEFAULT PUT_ENABLE RX_BUFS_GROW "
             "RX_GROW_FACTOR RX_MAX_BUFS RX_MAX_CHUNK_SIZE RX_SEG_SIZE SENDV_THRESH TX_BUFS_GROW "
             "TX_GROW_FACTOR TX_MAX_BUFS TX_MAX_CHUNK_SIZE TX_SEG_SIZE"},
    {"CUDA_COPY_",
     "ASYNC_MEM_TYPE BW DMABUF ENABLE_FABRIC MAX_EVENTS MAX_POLL MAX_REG_RATIO PREF_LOC "
     "REG_WHOLE_ALLOC RETAIN_PRIMARY_CTX"},
    {"CUDA_IPC_",
     "BW CACHE CACHE_MAX_REGIONS CACHE_MAX_SIZE ENABLE_GET_ZCOPY ENABLE_MNNVL LAT MAX_EVENTS "
     "MAX_POLL MAX_STREAMS OVERHEAD"},
    {"GDR_COPY_", "BW LAT RCACHE RCACHE_OVERHEAD"},
    {NULL,
     "ADAPTIVE_PROGRESS ADDRESS_DEBUG_INFO ADDRESS_VERSION ALLOC ALLOC_PRIO ASYNC_MAX_EVENTS "
     "ASYNC_SIGNO BCOPY_BW BCOPY_THRESH BUILTIN_MEMCPY_MAX BUILTIN_MEMCPY_MIN "
     "CMA_MEMORY_INVALIDATE CM_USE_ALL_DEVICES CONNECT_ALL_TO_ALL DEBUG_SIGNO DISTANCE_BW "
     "DISTANCE_LAT DYNAMIC_TL_PROGRESS_FACTOR DYNAMIC_TL_SWITCH_INTERVAL ERROR_MAIL_FOOTER "
     "ERROR_MAIL_TO ERROR_SIGNALS EXTRA_OP_ATTR_FLAGS FAILURE FENCE_MODE FLUSH_WORKER_EPS "
     "GDB_COMMAND GVA_ENABLE GVA_MLOCK GVA_PREFETCH HANDLE_ERRORS IB_AR "
     "KEEPALIVE_NUM_EPS LISTENER_BACKLOG LOG_BUFFER LOG_DATA_SIZE LOG_FILE_FILTER "
     "LOG_FILE_ROTATE LOG_FILE_SIZE LOG_LEVEL_TRIGGER LOG_PRINT_ENABLE MAX_BCOPY "
     "MAX_COMPONENT_MDS MAX_HCA_PER_GPU MAX_NUM_EPS MAX_PRIORITY_EPS MAX_SHORT "
     "MAX_WORKER_ADDRESS_NAME MAX_WORKER_NAME MEMTRACK_DEST MEMTRACK_LIMIT MEMTYPE_CACHE "
     "MEMTYPE_COPY_ENABLE MEMTYPE_REG_WHOLE_ALLOC_TYPES MEM_ALLOC_ALIGN "
     "MEM_BISTRO_FORCE_FAR_JUMP MEM_BISTRO_GRACE_DURATION MEM_CUDA_HOOK_MODE MEM_CUDA_RELOC "
     "MEM_DLOPEN_PROCESS_RPATH MEM_DYNAMIC_MMAP_THRESH MEM_EVENTS MEM_LOG_LEVEL MEM_MALLOC_HOOKS "
     "MEM_MALLOC_RELOC MEM_MMAP_HOOK_MODE MEM_MODULE_UNLOAD_PREVENT_MODE MIN_RMA_CHUNK_SIZE "
     "MIN_RNDV_CHUNK_SIZE MODULES MODULE_DIR MODULE_LOG_LEVEL MULTI_LANE_MAX_RATIO "
     "MULTI_PATH_RATIO NODE_LOCAL_ID NT_BUFFER_TRANSFER_MIN PLUGIN_PATH "
     "POSIX_DIR POSIX_SHM_MIN_SIZE POSIX_USE_PROC_LINK PREFER_OFFLOAD PRINT_TRANSPORT_TABLES "
     "PROTOS PROTO_EMULATION_ENABLE PROTO_ENABLE "
     "PROTO_INDIRECT_ID PROTO_INFO_DIR PROTO_OVERHEAD PROTO_REQUEST_RESET RCACHE_CHECK_PFN "
     "RCACHE_MAX_UNRELEASED RCACHE_MEM_PRIO "
     "RCACHE_OVERHEAD RCACHE_PURGE_ON_FORK RCACHE_STAT_MAX RCACHE_STAT_MIN RC_VERBS_FLUSH_MODE "
     "RC_VERBS_MAX_AM_HDR RC_VERBS_TX_MAX_WR RDMA_CM_RESERVED_QPN RDMA_CM_SOURCE_ADDRESS "
     "RDMA_CM_TIMEOUT RECOVERY_RETRIES REG_NONBLOCK_FALLBACK REG_NONBLOCK_MEM_TYPES "
     "RESOLVE_REMOTE_EP_ID RKEY_MPOOL_MAX_MD RKEY_PTR_SEG_SIZE RMA_PPLN_ENABLE "
     "RMA_ZCOPY_MAX_SEG_SIZE RNDV_ALIGN_THRESH RNDV_FRAG_ALLOC_COUNT RNDV_FRAG_MEM_TYPE "
     "RNDV_FRAG_MEM_TYPES RNDV_FRAG_SIZE RNDV_MEMTYPE_DIRECT_SIZE RNDV_PERF_DIFF "
     "RNDV_PIPELINE_ERROR_HANDLING RNDV_PIPELINE_SEND_THRESH RNDV_PIPELINE_SHM_ENABLE "
     "RNDV_PUT_FORCE_FLUSH RNDV_SEND_NBR_THRESH RNDV_THRESH_FALLBACK RX_MPOOL_SIZES "
     "SA_DATA_VERSION SELECT_DISTANCE_MD SELF_NUM_DEVICES SELF_SEG_SIZE SINGLE_NET_DEVICE SM_BW "
     "SOCKADDR_AUX_TLS TM_FORCE_THRESH TM_MAX_BB_SIZE TM_SW_RNDV TM_THRESH "
     "TOPO_PRIO UNIFIED_MODE USE_MT_MUTEX VFS_SOCK_PATH VFS_THREAD_AFFINITY "
     "WIREUP_VIA_AM_LANE"},
    {NULL, NULL},
};

static bool is_in_family(const char *name, const wf_name_family_t *family)
{
    if (!family->prefixes)
        return wf_span_is_among(wf_span(name), family->suffixes);
    for (wf_span_t list = wf_span(family->prefixes), prefix; wf_span_next(&list, " ", &prefix);) {
        if (strncmp(name, prefix.start, prefix.length) == 0 &&
            wf_span_is_among(wf_span(name + prefix.length), family->suffixes))
            return true;
    }
    return false;
}

bool wf_setting_is_ignored(const char *name)
{
    for (const wf_name_family_t *family = wf_ignored_families; family->suffixes; family++) {
        if (is_in_family(name, family))
            return true;
    }
    return false;
}

/* Levenshtein's distance, between names shorter than WF_SETTING_NAME_SIZE. */
static size_t count_edits(const char *from, const char *to)
{
    size_t row[WF_SETTING_NAME_SIZE], length = strlen(to);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (*from != to[i - 1]);
            diagonal = row[i];
            row[i] = wf_min(replaced, wf_min(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

typedef struct {
    const char *name;
    char *nearest;
    size_t edits;
} search_t;

static void consider(search_t *search, wf_span_t prefix, const char *suffixes)
{
    for (wf_span_t list = wf_span(suffixes), suffix; wf_span_next(&list, " ", &suffix);) {
        char candidate[WF_SETTING_NAME_SIZE];
        snprintf(candidate, sizeof candidate, "%.*s%.*s", WF_SPAN_ARGS(prefix),
                 WF_SPAN_ARGS(suffix));
        size_t edits = count_edits(search->name, candidate);
        if (edits < search->edits) {
            search->edits = edits;
            memcpy(search->nearest, candidate, strlen(candidate) + 1);
        }
    }
}

void wf_setting_nearest(const char *name, char nearest[WF_SETTING_NAME_SIZE])
{
    search_t search = {name, nearest, SIZE_MAX};
    nearest[0] = '\0';
    /* Weft's own names come first, so that they win a tie. */
    for (const wf_setting_t *setting = wf_setting_table; setting->name; setting++)
        consider(&search, wf_span(""), setting->name);
    for (const wf_name_family_t *family = wf_ignored_families; family->suffixes; family++) {
        if (!family->prefixes) {
            consider(&search, wf_span(""), family->suffixes);
            continue;
        }
        for (wf_span_t list = wf_span(family->prefixes), prefix; wf_span_next(&list, " ", &prefix);)
            consider(&search, prefix, family->suffixes);
    }
}
