/* One run: random calls under faults, then the wait for all that is due, then the end. */
#include "gtest/simulation/gpus.h"
#include "gtest/simulation/simulation.h"

#include <stdio.h>

#define SHORTEST_STEP WF_MICROSECOND
#define LONGEST_STEP (45 * WF_MILLISECOND)
/* Beyond the timeouts of all routes: an RC peer's death takes 10 s to find, and a pause 5 s. */
#define PATIENCE (40 * WF_SECOND)

enum {
    MOST_TIMEOUTS = 8,
    MOST_BUSY_ROUNDS = 200000,
};

world_t world;

/* ---- passing time ---- */

/* Gives every rank a turn. Time moves the faster, the longer nothing has happened. */
static void run_round(wf_time_t *step)
{
    unsigned events = 0;
    for_each_rank (rank)
        events += rank_progress(rank);
    *step = events ? wf_max(*step / 16, SHORTEST_STEP) : wf_min(3 * *step, LONGEST_STEP);
    virtual_time_advance(*step);
}

static void idle_for(wf_time_t duration)
{
    wf_time_t end = ibmock_now() + duration;
    for (wf_time_t step = SHORTEST_STEP; ibmock_now() < end;)
        run_round(&step);
}

/* Or at a quick pace all would be over before the first handshake. */
static void warm_up(void)
{
    for_each_rank (rank) {
        AS_RANK(rank);
        end_t *end = end_open(rank, &world.ranks[(rank->place.rank + 1) % world.rank_count]);
        tagged_send(end, world.stripes ? world.largest : 8);
    }
    idle_for(30 * WF_MILLISECOND);
}

static bool is_running(const rank_t *rank)
{
    return rank->worker && ibmock_now() >= rank->paused_until;
}

static wf_time_t random_lull(void)
{
    if (chance(3) && world.rank_count < 64)
        return below(3 * WF_SECOND);
    return below(chance(40) ? 15 * WF_MILLISECOND : 100 * WF_MICROSECOND);
}

static void act_at_random(void)
{
    while (world.actions) {
        rank_t *rank = &world.ranks[below(world.rank_count)];
        if (!is_running(rank)) {
            world.actions -= chance(20);
        } else if (chance(35)) {
            AS_RANK(rank);
            act(rank);
        } else {
            rank_progress(rank);
        }
        virtual_time_advance(scaled(world.pace) / world.rank_count);
        if (world.actions && below(4 * (uint64_t)world.actions) < world.faults_left)
            fault_inject();
        if (!below(100 * (uint64_t)world.rank_count))
            idle_for(random_lull());
    }
}

/* ---- waiting for what is due ---- */

static char awaited[128];

#define AWAIT(...) (snprintf(awaited, sizeof awaited, __VA_ARGS__), true)

static bool awaits_request(const rank_t *rank)
{
    wf_list_for_each (op, &rank->outstanding, op_t, node) {
        if (op->deadline || !op->kind->must_end || op->kind->must_end(op))
            return AWAIT("op %u, %s, never ends", op->id, op->kind->name);
    }
    return false;
}

static bool awaits_peer(const end_t *end)
{
    const op_t *missing = tagged_missing(end->peer);
    if (missing || (missing = active_missing(end->peer)))
        return AWAIT("op %u, %s, has succeeded, but never arrives", missing->id,
                     missing->kind->name);
    if (stream_is_missing(end->peer))
        return AWAIT("the stream of end %u never arrives", end->peer->id);
    return end_awaits_handler(end) && AWAIT("end %u never hears that its peer has gone", end->id);
}

static bool awaits_anything(rank_t *rank)
{
    if (awaits_request(rank))
        return true;
    for_each_end (end, rank) {
        if (awaits_peer(end))
            return true;
    }
    return false;
}

static void receive_all(rank_t *rank)
{
    while (tagged_probe(rank, true))
        continue;
    while (!wf_list_is_empty(&rank->held))
        take_held(rank);
    for_each_end (end, rank) {
        while (end->peer->stream_sent > end->stream_received && end->state != CLOSED &&
               !end->has_failed && wf_list_is_empty(&end->stream_receives)) {
            if (end->state == OPEN)
                stream_receive(end, false);
            else if (!end_open(rank, end->peer->rank))
                end->has_failed = true;
        }
    }
}

void run_long_message(end_t *end)
{
    rank_t *sender = end->rank, *receiver = end->peer->rank;
    if (is_running(sender) && end->state == OPEN) {
        AS_RANK(sender);
        sender->is_asleep = false;
        tagged_send(end, world.largest);
    }
    idle_for(5 * WF_MILLISECOND);
    if (is_running(receiver)) {
        AS_RANK(receiver);
        receiver->is_asleep = false;
        receive_all(receiver);
    }
    idle_for(25 * WF_MILLISECOND);
}

/* True while the rank waits for something. */
static bool take_last_turn(rank_t *rank)
{
    if (!rank->worker)
        return false;
    if (ibmock_now() >= rank->paused_until) {
        AS_RANK(rank);
        receive_all(rank);
    }
    if (awaits_anything(rank))
        return true;
    if (world.is_ending)
        rank_exit(rank, false);
    return false;
}

static void settle(void)
{
    wf_time_t step = SHORTEST_STEP, changed_at = 0;
    for (uint64_t changes = UINT64_MAX, rounds = 0;; rounds++) {
        uint64_t before = world.changes;
        bool waits = false;
        for_each_rank (rank)
            waits |= take_last_turn(rank);
        if (!waits && before == world.changes)
            return;
        if (changes != world.changes) {
            changes = world.changes;
            changed_at = ibmock_now();
            rounds = 0;
        }
        require(ibmock_now() - changed_at < PATIENCE + MOST_TIMEOUTS * world.ud_timeout &&
                    rounds < MOST_BUSY_ROUNDS,
                "%s", awaited);
        run_round(&step);
    }
}

/* ---- the end ---- */

static void for_each_survivor(void (*visit)(rank_t *rank))
{
    for_each_rank (rank) {
        if (!rank->worker)
            continue;
        AS_RANK(rank);
        visit(rank);
    }
}

static void cancel_outstanding(rank_t *rank)
{
    wf_list_for_each (op, &rank->outstanding, op_t, node) {
        if (op->kind->callback == RECEIVES_TAGGED)
            op_cancel(op);
    }
}

static void close_all(rank_t *rank)
{
    rma_check_counter(rank);
    for_each_end (end, rank) {
        if (end->state == OPEN)
            end_close(end, false);
    }
}

static void finish(void)
{
    note("no more calls at random");
    settle();
    for_each_survivor(cancel_outstanding);
    for_each_survivor(rma_flush_worker);
    settle();
    for_each_rank (rank) {
        for_each_end (end, rank)
            tagged_check_order(end);
    }
    note("all ranks close and exit");
    world.is_ending = true;
    for_each_survivor(close_all);
    settle();
}

static void check_nothing_is_left(resources_t before)
{
    struct ibmock_status status;
    ibmock_query_status(&status);
    trace_mix(status.registrations);
    require(status.registrations == status.deregistrations, "memory is still registered");
    buffers_stop();
    gpus_stop();

    resources_t after = system_resources();
    require(after.heap == before.heap && after.descriptors == before.descriptors &&
                after.mapped == before.mapped,
            "left over: %zd allocations, %zd descriptors and %zd mapped bytes",
            after.heap - before.heap, after.descriptors - before.descriptors,
            after.mapped - before.mapped);
    require(!ibmock_reset(), "a device is still open");
}

uint64_t run_seed(uint64_t seed, shape_t shape)
{
    world = (world_t){0};
    trace_start(seed);
    scenario_choose(shape);
    resources_t before = system_resources();
    virtual_time_start(below(UINT64_MAX), ranks_serve_waiter);
    gpus_start();
    buffers_start();
    ranks_start();
    if (chance(60))
        warm_up();
    act_at_random();
    finish();
    check_nothing_is_left(before);
    return trace_hash();
}
