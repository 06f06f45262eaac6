/* What goes wrong, and which errors that explains. Loss, delay and pauses explain none. */
#include "gtest/simulation/simulation.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The library looks at its ports' events five times a second. */
#define RECOVERY (500 * WF_MILLISECOND)

enum {
    MOST_PUT_OFF = 8 /* ibmock holds only so many */
};

void fabric_set(const char *format, ...)
{
    char *options;
    va_list arguments;
    va_start(arguments, format);
    require(vasprintf(&options, format, arguments) >= 0, "out of memory");
    va_end(arguments);
    require(!ibmock_configure(options), "the fabric refuses %s", options);
    note("fabric: %s", options);
    free(options);
}

static bool needs_fabric(const end_t *end)
{
    const rank_t *rank = end->rank, *peer = end->peer->rank;
    return world.has_device_atomics ||
           !((rank == peer && world.has_self) || (rank->host == peer->host && world.has_shm));
}

static bool is_troubled(const host_t *host)
{
    return host->ports_down || host->devices_removed || host->verbs_fail ||
           ibmock_now() < host->troubled_until;
}

/* An endpoint has two routes that share no HCA, so one of them outlives the loss of any one. */
static bool has_route_left(const host_t *near, const host_t *far)
{
    return world.fails_over && near != far && !near->verbs_fail && !far->verbs_fail &&
           !world.has_device_atomics &&
           __builtin_popcount(near->ever_hit) + __builtin_popcount(far->ever_hit) < 2;
}

void faults_consider(end_t *end)
{
    const host_t *near = end->rank->host, *far = end->peer->rank->host;
    if (needs_fabric(end) && !has_route_left(near, far) && (is_troubled(near) || is_troubled(far)))
        end_excuse(end);
}

static void consider_host(const host_t *host)
{
    world.has_excuses = true;
    for_each_rank (rank) {
        if (rank->host != host)
            continue;
        for_each_end (end, rank)
            faults_consider(end);
    }
}

/* ---- the faults, each at a rank or its host ---- */

static void change_weather(rank_t *rank)
{
    (void)rank;
    /* With more loss, the 16 tries before a timeout would now and then all fail. */
    unsigned loss = PICK(unsigned, 0, 1, 5, 10), reordering = PICK(unsigned, 0, 5, 30);
    world.loses_datagrams |= loss > 0;
    fabric_set("--ud-loss %u%% --ud-reorder %u%% --delay %uus", loss, reordering,
               PICK(unsigned, 0, 0, 5, 200, 3000));
}

static void pause_rank(rank_t *rank)
{
    wf_time_t duration = below(PICK(wf_time_t, 1, 30, 300, 5000) * WF_MILLISECOND);
    note("rank %u: pauses for %.6f s", rank->place.rank, (double)duration / WF_SECOND);
    rank->paused_until = ibmock_now() + duration;
}

static void toggle_port_of(rank_t *rank, unsigned device)
{
    host_t *host = rank->host;
    if (host->devices_removed >> device & 1)
        return;
    host->ports_down ^= 1U << device;
    host->ever_hit |= 1U << device;
    host->troubled_until = ibmock_now() + RECOVERY;
    fabric_set("--port-%s %u/%s", host->ports_down >> device & 1 ? "down" : "up", rank->place.host,
               machine_device(device));
    consider_host(host);
}

static void toggle_port(rank_t *rank)
{
    unsigned hit = rank->host->ever_hit;
    toggle_port_of(rank, hit && chance(70) ? (unsigned)__builtin_ctz(hit)
                                           : (unsigned)below(world.device_count));
}

/*
 * A long message meets one rail that has fallen silent, and another that breaks as the receiver
 * answers on it. So one part is late, while another comes twice.
 */
static void break_rails(rank_t *rank)
{
    end_t *end = end_pick(rank);
    if (!end)
        return;
    run_long_message(end); /* which opens the rails */
    host_t *host = end->peer->rank->host;
    unsigned silent = (unsigned)below(world.device_count);
    unsigned broken = (silent + 1 + (unsigned)below(world.device_count - 1)) % world.device_count;
    host->verbs_fail = true;
    host->cut_device = machine_device(broken);
    host->cut_in = PICK(unsigned, 1, 1, 1, 2);
    toggle_port_of(end->peer->rank, silent);
    consider_host(host);
    run_long_message(end);
    host->cut_in = 0;
    toggle_port_of(end->peer->rank, silent);
}

bool fault_refuses_message(const char *device)
{
    host_t *host = &world.hosts[virtual_place().host];
    if (!host->cut_in || strcmp(device, host->cut_device) != 0 || --host->cut_in)
        return false;
    note("rank %u: cannot post on %s", virtual_place().rank, device);
    return true;
}

static void remove_device(rank_t *rank)
{
    unsigned device = (unsigned)below(world.device_count);
    if (rank->host->devices_removed >> device & 1)
        return;
    rank->host->devices_removed |= 1U << device;
    rank->host->ever_hit |= 1U << device;
    /* At one of its next work requests, it strikes in the middle of a transfer. */
    char when[16] = "";
    if (chance(70) && world.faults_put_off++ < MOST_PUT_OFF)
        snprintf(when, sizeof when, "@%lu", 1 + scaled(30));
    fabric_set("--remove %u/%s%s", rank->place.host, machine_device(device), when);
    consider_host(rank->host);
}

static void fail_verb(rank_t *rank)
{
    const char *verb = PICK(const char *, "any", "ibv_reg_mr", "ibv_reg_mr", "ibv_create_qp",
                            "ibv_modify_qp", "ibv_create_ah", "ibv_post_send", "ibv_create_cq");
    unsigned nth = 1 + (unsigned)scaled(8);
    if (world.faults_put_off++ >= MOST_PUT_OFF)
        return;
    rank->host->verbs_fail = true;
    fabric_set("--fail %u/%s@%u%s", rank->place.host, verb, nth, chance(25) ? "+" : "");
    consider_host(rank->host);
}

static void run_out_of_memory(rank_t *rank)
{
    rank->allocations_left = (unsigned)scaled(10);
    rank->allocations_to_refuse = PICK(unsigned, 1, 1, 2, 10);
}

/* Only progress is refused: what a call does without memory is tested call by call. */
bool fault_refuses_allocation(void)
{
    rank_t *rank = world.callers ? &world.ranks[virtual_place().rank] : NULL;
    if (!rank || !rank->allocations_to_refuse || rank->calls != rank->progress_depth)
        return false;
    if (rank->allocations_left) {
        rank->allocations_left--;
        return false;
    }
    note("rank %u: is refused memory", rank->place.rank);
    rank->allocations_to_refuse--;
    for_each_end (end, rank)
        end_excuse(end);
    errno = ENOMEM;
    return true;
}

static void kill_rank(rank_t *rank)
{
    rank_exit(rank, true);
}

static void exit_rank(rank_t *rank)
{
    rank_exit(rank, false);
}

static const struct {
    void (*inject)(rank_t *rank);
    unsigned percent, with_failover; /* of the runs that have it */
} faults[] = {
    {change_weather, 30, 30}, {pause_rank, 50, 30}, {toggle_port, 25, 90},
    {remove_device, 20, 50},  {fail_verb, 25, 5},   {run_out_of_memory, 20, 5},
    {kill_rank, 25, 10},      {exit_rank, 25, 10},  {break_rails, 0, 0},
};

const char *const fault_names[WF_COUNT(faults) + 1] = {"loss",   "pause", "port", "removal", "verb",
                                                       "memory", "kill",  "exit", "rail"};

bool fault_needs_rails(const char *name)
{
    return name && !strcmp(name, "rail");
}

void faults_choose(const char *only)
{
    for (unsigned kind = 0; kind < WF_COUNT(faults); kind++) {
        unsigned percent = world.fails_over ? faults[kind].with_failover : faults[kind].percent;
        if (faults[kind].inject == break_rails)
            percent = world.has_like_rails ? 70 : 0;
        if (chance(percent))
            world.fault_kinds |= 1U << kind;
    }
    world.faults_left = world.fault_kinds ? 1 + (unsigned)scaled(4) + world.rank_count / 16 : 0;
    for (unsigned kind = 0; fault_names[kind]; kind++) {
        if (fault_names[kind] == only) {
            world.fault_kinds = 1U << kind;
            world.faults_left = (fault_needs_rails(only) ? 2 : 10) * world.rank_count;
        }
    }
    if (chance(50))
        change_weather(NULL);
}

void fault_inject(void)
{
    unsigned kind;
    do
        kind = (unsigned)below(WF_COUNT(faults));
    while (!(world.fault_kinds >> kind & 1));
    rank_t *rank = &world.ranks[below(world.rank_count)];
    world.faults_left--;
    if (rank->worker)
        faults[kind].inject(rank);
}
