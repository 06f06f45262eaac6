#include "core/offer.h"

#include "core/rail_set.h"
#include "core/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    MOST_SHARERS = 256 /* of one HCA that are told apart */
};

/* All of a worker's TCP passes through one thread, which copies no faster than this. */
static const wf_hop_t THREAD = {.id = UINT32_MAX, .bandwidth = 6};

typedef struct {
    wf_lane_t *lane;
    wf_path_t path;
    double cost;
} located_t;

const wf_place_t *wf_device_place(const wf_context_t *context, const wf_device_t *device)
{
    if (device->transport->device_kind != WF_DEVICE_NET || !device->name[0])
        return NULL;
    char name[sizeof device->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(device->name, ":"), device->name);
    return wf_topo_device(context->topo, wf_device_is_hca(device) ? "infiniband" : "net", name);
}

static located_t locate(wf_lane_t *lane, wf_path_t path)
{
    const wf_costs_t *costs = &lane->device->costs;
    float rate = (float)(1 / costs->wire), narrowest = (float)wf_path_bandwidth(&path);
    lane->offer = (wf_offer_t){.latency = (float)costs->latency,
                               .distance = path.latency,
                               .rate = narrowest > 0 ? fminf(rate, narrowest) : rate};
    return (located_t){lane, path,
                       costs->latency + path.latency + WF_TYPICAL_MESSAGE / lane->offer.rate};
}

static int compare_worth(const located_t *a, const located_t *b)
{
    unsigned doubt = a->lane->device->doubt, other = b->lane->device->doubt;
    if (doubt != other)
        return doubt < other ? -1 : 1;
    return (a->cost > b->cost) - (a->cost < b->cost);
}

static int compare(const void *left, const void *right)
{
    const located_t *a = left, *b = right;
    int order = compare_worth(a, b);
    return order ? order : (a->lane > b->lane) - (a->lane < b->lane);
}

static size_t count_equals(const located_t *first, const located_t *end)
{
    const located_t *other = first;
    while (other < end && !compare_worth(first, other))
        other++;
    return (size_t)(other - first);
}

static bool take_seat(int fd, uint64_t host, const char *device, unsigned seat)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "weft.%" PRIx64 ".%s.%u", host, device,
             seat);
    return !bind(fd, (struct sockaddr *)&name, sizeof name);
}

/*
 * Which of equally good HCAs this worker puts first: the one that the fewest others on the host do.
 * Each holds a numbered name in the kernel, which ends with its process. Where workers cannot see
 * each other's, as between containers, the position of their CPUs spreads them.
 */
static size_t take_turn(wf_worker_t *worker, const located_t *equals, size_t count, double position)
{
    size_t first = (size_t)(position * (double)count);
    if (worker->seat < 0)
        worker->seat = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (size_t tries = 0; tries < MOST_SHARERS * count; tries++) {
        size_t turn = (first + tries) % count;
        if (take_seat(worker->seat, worker->context->host, equals[turn].lane->device->name,
                      (unsigned)(tries / count)))
            return turn;
        if (errno != EADDRINUSE)
            break;
    }
    return first;
}

static void rank(located_t *lanes, size_t count, size_t turn)
{
    for (size_t first = 0, equals; first < count; first += equals) {
        equals = count_equals(lanes + first, lanes + count);
        for (size_t i = 0; i < equals; i++)
            lanes[first + (i + turn) % equals].lane->offer.rank =
                (uint8_t)wf_min(first + i, UINT8_MAX);
    }
}

/* Whether a device that is nearer, and no slower, stands for other processes than this one. */
static bool is_anothers(const located_t *lane, const located_t *lanes, size_t count, bool for_gpu)
{
    for (const located_t *other = lanes; other < lanes + count; other++) {
        if (other->path.latency < lane->path.latency && (for_gpu || lane->path.crosses_nodes) &&
            other->lane->offer.rate >= lane->lane->offer.rate)
            return true;
    }
    return false;
}

static void choose_rails(const located_t *lanes, size_t count, bool for_gpu, bool is_alone)
{
    const wf_device_t *best = lanes->lane->device;
    if (!best->caps.max_zcopy || best->transport->id == WF_TL_UD)
        return;

    wf_rail_candidate_t candidates[WF_RAIL_CANDIDATES];
    size_t found = 0;
    for (size_t rank = 0; rank < wf_min(count, WF_RAIL_CANDIDATES); rank++) {
        const located_t *lane = lanes;
        while (lane->lane->offer.rank != rank)
            lane++;
        if (lane->lane->device->doubt > best->doubt ||
            ((for_gpu || !is_alone) && is_anothers(lane, lanes, count, for_gpu)))
            continue;
        wf_rail_candidate_t *candidate = &candidates[found++];
        *candidate = (wf_rail_candidate_t){lane->lane, lane->path, lane->lane->offer.rate, 0};
        if (!wf_device_is_hca(best) && candidate->path.hop_count < WF_PATH_HOPS)
            candidate->path.hops[candidate->path.hop_count++] = THREAD;
    }
    wf_rail_set_choose(candidates, found, WF_MAX_RAILS);
    for (size_t i = 0; i < found; i++)
        ((wf_lane_t *)candidates[i].owner)->offer.rail_rate = candidates[i].share;
}

/* `turn` picks among equal HCAs. With SIZE_MAX the worker takes its own. */
static ucs_status_t locate_lanes(wf_worker_t *worker, wf_lane_t *own, const wf_place_t *gpu,
                                 size_t turn)
{
    const wf_context_t *context = worker->context;
    located_t *all = malloc(worker->lane_count * sizeof *all), *end = all + worker->lane_count;
    if (!all)
        return UCS_ERR_NO_MEMORY;
    const wf_place_t *memory = gpu;
    for (unsigned i = 0; i < worker->lane_count; i++) {
        const wf_place_t *place = wf_device_place(context, own[i].device);
        if (place && !memory)
            memory = wf_topo_own_memory(context->topo);
        all[i] =
            locate(&own[i], place ? wf_topo_path(context->topo, memory, place) : (wf_path_t){0});
    }

    size_t ppn = context->settings.num_ppn;
    for (located_t *lanes = all, *next = all; lanes < end; lanes = next) {
        const wf_device_t *device = lanes->lane->device;
        while (next < end && next->lane->device->transport == device->transport)
            next++;
        size_t count = (size_t)(next - lanes);
        qsort(lanes, count, sizeof *lanes, compare);
        size_t equals = count_equals(lanes, next);
        if (wf_device_is_hca(device) && equals > 1 && turn == SIZE_MAX)
            turn = take_turn(worker, lanes, equals, wf_place_position(memory));
        rank(lanes, count, wf_device_is_hca(device) && turn != SIZE_MAX ? turn : 0);
        choose_rails(lanes, count, gpu, ppn == WF_SIZE_AUTO || ppn <= 1);
    }
    free(all);
    return UCS_OK;
}

ucs_status_t wf_worker_locate(wf_worker_t *worker)
{
    return locate_lanes(worker, worker->lanes, NULL, SIZE_MAX);
}

ucs_status_t wf_worker_weigh(wf_worker_t *worker, const wf_place_t *gpu, unsigned index,
                             wf_offer_t *offers)
{
    size_t size = worker->lane_count * sizeof(wf_lane_t);
    wf_lane_t *lanes = malloc(size);
    if (!lanes)
        return UCS_ERR_NO_MEMORY;
    ucs_status_t status = locate_lanes(worker, memcpy(lanes, worker->lanes, size), gpu, index);
    for (unsigned i = 0; i < worker->lane_count; i++)
        offers[i] = lanes[i].offer;
    free(lanes);
    return status;
}

bool wf_offer_is_sound(const wf_offer_t *offer)
{
    const float least_rate = 1e-9F, most = 1e12F;
    return offer->latency >= 0 && offer->latency < most && offer->distance >= 0 &&
           offer->distance < most && offer->rate > least_rate && offer->rate < most &&
           offer->rail_rate >= 0;
}
