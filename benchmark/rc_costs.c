/*
 * Moves tagged messages between two workers of one thread, on ibmock, and prints the work requests
 * that each took. With no second process to wait for, and no timers, a count of its instructions
 * repeats.
 *
 *     rc_costs stream|pingpong SIZE MESSAGES
 */
#include "pair.h"
#include "still_clock.h"

#include <ibmock.h>

static const ucp_request_param_t NO_OPTIONS;
static ucp_worker_h workers[2];
static ucp_ep_h eps[2];
static char *buffers[2];
static size_t length;

static void open_workers(void)
{
    ucp_context_h shared;
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    OK(ucp_init(&params, NULL, &shared));
    for (int side = 0; side < 2; side++) {
        OK(ucp_worker_create(shared, &(ucp_worker_params_t){0}, &workers[side]));
        MUST((buffers[side] = aligned_alloc(4096, (length + 4095) & ~(size_t)4095)));
        memset(buffers[side], side, length);
    }
    for (int side = 0; side < 2; side++) {
        ucp_address_t *address;
        OK(ucp_worker_get_address(workers[!side], &address, &(size_t){0}));
        ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
        OK(ucp_ep_create(workers[side], &to, &eps[side]));
        ucp_worker_release_address(workers[!side], address);
    }
}

static void await(ucs_status_ptr_t request)
{
    if (!request)
        return;
    MUST(!UCS_PTR_IS_ERR(request));
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        ucp_worker_progress(workers[0]);
        ucp_worker_progress(workers[1]);
    }
    ucp_request_free(request);
    OK(status);
}

static void transfer(int from, size_t count)
{
    static uint64_t number;
    void *sends[WINDOW], *receives[WINDOW];
    number++;
    memcpy(buffers[from], &number, sizeof number);
    for (size_t i = 0; i < count; i++)
        receives[i] = ucp_tag_recv_nbx(workers[!from], buffers[!from], length, TAG_DATA, FULL_MASK,
                                       &NO_OPTIONS);
    for (size_t i = 0; i < count; i++)
        sends[i] = ucp_tag_send_nbx(eps[from], buffers[from], length, TAG_DATA, &NO_OPTIONS);
    for (size_t i = 0; i < count; i++) {
        await(receives[i]);
        await(sends[i]);
    }
    MUST(!memcmp(buffers[!from], &number, sizeof number));
}

static void move(int streams, size_t messages)
{
    for (size_t i = 0; i < messages; i += streams ? WINDOW : 1)
        transfer(streams ? 0 : (int)(i % 2), streams ? WINDOW : 1);
}

/* Callgrind counts from this function's entry to its return. */
__attribute__((noipa)) void measured(int streams, size_t messages)
{
    move(streams, messages);
}

static uint64_t requests_so_far(void)
{
    struct ibmock_port_counters counters;
    MUST(!ibmock_query_port("mlx5_0", 1, &counters));
    return counters.requests;
}

int main(int argc, char **argv)
{
    MUST(argc == 4);
    int streams = !strcmp(argv[1], "stream");
    size_t messages = strtoul(argv[3], NULL, 10);
    length = strtoul(argv[2], NULL, 10);
    MUST(length >= sizeof(uint64_t) && messages && messages % WINDOW == 0);

    open_workers();
    move(streams, WINDOW);
    stop_clock();
    move(streams, messages);
    uint64_t before = requests_so_far();
    measured(streams, messages);
    printf("%.6f\n", (double)(requests_so_far() - before) / (double)messages);
    return 0;
}
