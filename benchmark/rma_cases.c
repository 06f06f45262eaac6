/* One-sided operations of rank 0. Rank 1 only progresses, inside time_steps()'s swap. */
#include "cases.h"

static uint64_t remote_base;
static ucp_rkey_h rkey;
static ucp_mem_h exposed;

static ucp_mem_h map(void *address)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .address = address,
                                   .length = size * slots,
                                   .flags = address ? 0 : UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h memh;
    OK(ucp_mem_map(context, &params, &memh));
    return memh;
}

static char *address_of(ucp_mem_h memh)
{
    ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    OK(ucp_mem_query(memh, &attr));
    return attr.address;
}

/* Each slot of the region starts with its own number. */
static void expose(void *address)
{
    char in[BLOB];
    void *packed;
    size_t length;
    exposed = map(address);
    rx = memset(address_of(exposed), 0, size * slots);
    for (size_t i = 0; i < slots; i++)
        stamp(rx + i * size, i);
    swap(&rx, sizeof rx, in);
    memcpy(&remote_base, in, 8);
    OK(ucp_rkey_pack(context, exposed, &packed, &length));
    swap(packed, length, in);
    OK(ucp_ep_rkey_unpack(ep, in, &rkey));
    ucp_rkey_buffer_release(packed);
}

static void expose_heap(void)
{
    expose(rx);
}

static void expose_allocated(void)
{
    expose(NULL);
}

static void conceal(void)
{
    ucp_rkey_destroy(rkey);
    barrier();
    OK(ucp_mem_unmap(context, exposed));
}

static void put_slots(void)
{
    static void *requests[WINDOW];
    for (size_t i = 0; i < slots; i++) {
        stamp(tx + i * size, serial + i);
        requests[i] = ucp_put_nbx(ep, tx + i * size, size, remote_base + i * size, rkey, &PLAIN);
    }
    for (size_t i = 0; i < slots; i++)
        finish(requests[i]);
    finish(ucp_ep_flush_nbx(ep, &PLAIN));
    serial += slots;
}

static void get_slots(uint64_t first)
{
    static void *requests[WINDOW];
    for (size_t i = 0; i < slots; i++) {
        stamp(rx + i * size, ~(first + i));
        requests[i] = ucp_get_nbx(ep, rx + i * size, size, remote_base + i * size, rkey, &PLAIN);
    }
    for (size_t i = 0; i < slots; i++) {
        finish(requests[i]);
        check(rx + i * size, first + i);
    }
}

static void put(void)
{
    if (rank == 0)
        put_slots();
}

static void put_old(void)
{
    if (rank)
        return;
    for (size_t i = 0; i < slots; i++) {
        stamp(tx + i * size, serial + i);
        MUST(
            !UCS_STATUS_IS_ERR(ucp_put_nbi(ep, tx + i * size, size, remote_base + i * size, rkey)));
    }
    finish(ucp_worker_flush_nb(worker, 0, ignore_send));
    serial += slots;
}

static void check_puts(void)
{
    if (rank == 0)
        get_slots(serial - slots);
    barrier();
    conceal();
}

static void get(void)
{
    if (rank == 0)
        get_slots(0);
}

static void put_then_get(void)
{
    if (rank)
        return;
    put_slots();
    get_slots(serial - slots);
}

static void fetch_add(void)
{
    uint64_t one = 1, old;
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
                                  .datatype = ucp_dt_make_contig(8),
                                  .reply_buffer = &old};
    if (rank)
        return;
    finish(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &one, 1, remote_base, rkey, &params));
    MUST(old == serial++);
}

static void flush_nothing(void)
{
    if (rank == 0)
        finish(ucp_worker_flush_nbx(worker, &PLAIN));
}

/* What a program does to offer a buffer once. */
static void map_and_unmap(void *address)
{
    if (rank)
        return;
    void *packed;
    ucp_mem_h memh = map(address);
    stamp(address_of(memh), ++serial);
    OK(ucp_rkey_pack(context, memh, &packed, &(size_t){0}));
    ucp_rkey_buffer_release(packed);
    check(address_of(memh), serial);
    OK(ucp_mem_unmap(context, memh));
}

static void map_heap(void)
{
    map_and_unmap(rx);
}

static void map_allocated(void)
{
    map_and_unmap(NULL);
}

/* A case for memory of the program's, and one for memory that ucp_mem_map allocates. */
#define ON_BOTH(name, step, figure, feature, after)                                          \
    {name "_heap", step, figure, .features = feature, .prepare = expose_heap, .end = after}, \
    {                                                                                        \
        name "_alloc", step, figure, .features = feature, .prepare = expose_allocated,       \
                                     .end = after                                            \
    }

const case_t RMA_CASES[] = {
    ON_BOTH("rma_bw", put_then_get, BOTH_WAYS, UCP_FEATURE_RMA, conceal),
    ON_BOTH("put_bw", put, BANDWIDTH, UCP_FEATURE_RMA, check_puts),
    ON_BOTH("put_rate_old", put_old, RATE, UCP_FEATURE_RMA, check_puts),
    ON_BOTH("put_flush", put, PER_STEP, UCP_FEATURE_RMA, check_puts),
    ON_BOTH("get_bw", get, BANDWIDTH, UCP_FEATURE_RMA, conceal),
    ON_BOTH("get_lat", get, PER_STEP, UCP_FEATURE_RMA, conceal),
    ON_BOTH("fadd_lat", fetch_add, PER_STEP, UCP_FEATURE_AMO64, conceal),
    {"flush_idle", flush_nothing, PER_STEP, .features = UCP_FEATURE_RMA},
    {"mem_map_heap", map_heap, PER_STEP, .features = UCP_FEATURE_RMA},
    {"mem_map_alloc", map_allocated, PER_STEP, .features = UCP_FEATURE_RMA},
    {0},
};
