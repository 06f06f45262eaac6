/* Programs that do more than poll: they sleep, compute, or share a core or a worker. */
#include "cases.h"
#include "tag_steps.h"

#include <poll.h>
#include <pthread.h>

enum {
    MOST_THREADS = 64,
    FIRST_THREAD_TAG = 16,
    THREADED_MESSAGES = 16384
};
#define COMPUTE_SECONDS 50e-6

static bool is_open(void *request)
{
    return UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS;
}

static struct pollfd events = {.events = POLLIN};

static void find_descriptor(void)
{
    OK(ucp_worker_get_efd(worker, &events.fd));
}

static void finish_asleep(void *request)
{
    while (is_open(request)) {
        if (!ucp_worker_progress(worker) && is_open(request) && ucp_worker_arm(worker) == UCS_OK)
            poll(&events, 1, -1);
    }
    finish(request);
}

static void send_asleep(void)
{
    finish_asleep(ucp_tag_send_nbx(ep, tx, size, TAG_DATA, &PLAIN));
}

static void receive_asleep(void)
{
    finish_asleep(ucp_tag_recv_nbx(worker, rx, size, TAG_DATA, FULL_MASK, &PLAIN));
}

static void pingpong_asleep(void)
{
    round_trip(send_asleep, receive_asleep);
}

static int computing_rank;

static void receiver_computes(void)
{
    computing_rank = 1;
}

static void finish_computing(void *request)
{
    while (rank == computing_rank && is_open(request)) {
        for (double start = now(); now() - start < COMPUTE_SECONDS;) {
        }
        ucp_worker_progress(worker);
    }
    finish(request);
}

static void window_computing(void)
{
    one_window(start_tagged, finish_computing);
}

static size_t thread_count;

static void count_threads(void)
{
    MUST(size && size <= MOST_THREADS);
    thread_count = size;
    slots = THREADED_MESSAGES / WINDOW / thread_count * WINDOW * thread_count;
}

static void *stream_in_thread(void *number)
{
    ucp_tag_t tag = FIRST_THREAD_TAG + (uintptr_t)number;
    uint64_t values[WINDOW];
    void *requests[WINDOW];
    for (uint64_t first = serial; first < serial + slots / thread_count; first += WINDOW) {
        for (size_t i = 0; i < WINDOW; i++) {
            values[i] = rank ? 0 : (first + i) * tag;
            requests[i] = rank ? ucp_tag_recv_nbx(worker, &values[i], 8, tag, FULL_MASK, &PLAIN)
                               : ucp_tag_send_nbx(ep, &values[i], 8, tag, &PLAIN);
        }
        for (size_t i = 0; i < WINDOW; i++) {
            finish(requests[i]);
            MUST(values[i] == (first + i) * tag);
        }
    }
    return NULL;
}

/* `size` threads on each side move `slots` messages of 8 bytes in all. They share its core. */
static void stream_in_threads(void)
{
    pthread_t threads[MOST_THREADS];
    size_t count = thread_count;
    for (uintptr_t i = 0; i < count; i++)
        MUST(!pthread_create(&threads[i], NULL, stream_in_thread, (void *)i));
    for (size_t i = 0; i < count; i++)
        MUST(!pthread_join(threads[i], NULL));
    serial += slots;
    acknowledge();
}

const case_t WAITING_CASES[] = {
    {"tag_lat_wakeup", pingpong_asleep, HALF_TRIP, .features = UCP_FEATURE_WAKEUP,
     .prepare = find_descriptor},
    {"tag_lat_one_core", tag_pingpong, HALF_TRIP, .prepare = share_one_core},
    {"tag_bw_one_core", tag_window, BANDWIDTH, .prepare = share_one_core},
    {"tag_bw_busy_sender", window_computing, .figure = BANDWIDTH},
    {"tag_bw_busy_receiver", window_computing, BANDWIDTH, .prepare = receiver_computes},
    {"tag_rate_threads", stream_in_threads, RATE, .multi_threaded = true, .prepare = count_threads},
    {0},
};
