#include "tools/ucx_perftest/engine.h"

#include "tools/ucx_perftest/tests.h"

/* What the loops read in each iteration, as a local that no call can change. */
struct engine {
    struct wf_perf_lane *lane;
    ucs_status_ptr_t (*send)(struct wf_perf_lane *lane);
    ucs_status_ptr_t (*post)(struct wf_perf_lane *lane);
    void (*poll)(struct wf_perf_lane *lane);
    int64_t spare; /* how many may be in flight when one more starts */
    bool receives;
    bool sleeps;
};

WF_INLINE struct engine engine_for(struct wf_perf_lane *lane)
{
    const struct wf_perf_params *params = lane->params;
    const struct wf_perf_test *test = &wf_perf_tests[params->test];
    const struct wf_perf_receiver *receiver = test->receiver;

    if (receiver && (params->flags & receiver->variant_flag))
        receiver = receiver->variant;
    return (struct engine){
        .lane = lane,
        .send = test->send,
        .post = receiver ? receiver->post : NULL,
        .poll = receiver ? receiver->poll : NULL,
        .spare = (int64_t)params->window - 1,
        .receives = receiver != NULL,
        .sleeps = (params->flags & WF_PERF_SLEEP) && !(receiver && receiver->never_wakes),
    };
}

WF_INLINE bool is_within(const struct wf_perf_lane *lane, int64_t sending, int64_t receiving)
{
    return lane->sending <= sending && lane->receiving <= receiving;
}

/* Waits until no more than so many sends and receives are left. */
WF_INLINE void wait_for(const struct engine *engine, int64_t sending, int64_t receiving)
{
    struct wf_perf_lane *lane = engine->lane;

    for (unsigned idle = 0; !is_within(lane, sending, receiving);) {
        if (engine->poll) {
            engine->poll(lane);
            if (is_within(lane, sending, receiving))
                return;
        }
        if (wf_perf_lane_progress(lane) != 0 || is_within(lane, sending, receiving))
            idle = 0;
        else if (engine->sleeps)
            wf_cli_check(ucp_worker_wait(lane->worker), "wait for the peer");
        else if (++idle % WF_PERF_PATIENCE == 0)
            sched_yield();
    }
}

WF_INLINE void send_one(const struct engine *engine)
{
    ucs_status_ptr_t request = engine->send(engine->lane);

    if (wf_likely(!request))
        return;
    if (UCS_PTR_IS_ERR(request))
        wf_cli_check(UCS_PTR_STATUS(request), "send");
    engine->lane->sending++;
}

WF_INLINE void expect_one(const struct engine *engine)
{
    engine->lane->receiving++;
    if (engine->post)
        wf_perf_lane_note_receive(engine->lane, engine->post(engine->lane));
}

/* In the two steps of a ping-pong, the receive is posted while a message is on its way. */
WF_INLINE void ping(const struct engine *engine)
{
    send_one(engine);
    expect_one(engine);
    wait_for(engine, 0, 0);
}

WF_INLINE void pong(const struct engine *engine)
{
    expect_one(engine);
    wait_for(engine, 0, 0);
    send_one(engine);
}

WF_INLINE void produce(const struct engine *engine)
{
    send_one(engine);
    wait_for(engine, engine->spare, INT64_MAX);
}

WF_INLINE void consume(const struct engine *engine)
{
    expect_one(engine);
    wait_for(engine, INT64_MAX, engine->spare);
}

WF_INLINE void loop_back(const struct engine *engine)
{
    expect_one(engine);
    send_one(engine);
    wait_for(engine, engine->spare, engine->spare);
}

/* Inlined with a constant `step`, so that each use is a loop of its own. */
WF_INLINE uint64_t repeat(const struct engine *engine, void (*step)(const struct engine *),
                          uint64_t iterations, struct wf_perf_meter *meter)
{
    uint64_t done = 0;

    while (done < iterations) {
        step(engine);
        done++;
        if (meter && wf_unlikely(wf_perf_meter_tick(meter)))
            break;
    }
    return done;
}

uint64_t wf_perf_engine_run(struct wf_perf_lane *lane, enum wf_perf_role role, uint64_t iterations,
                            struct wf_perf_meter *meter)
{
    struct engine engine = engine_for(lane);
    bool ping_pong = wf_perf_tests[lane->params->test].pattern == WF_PERF_PING_PONG;

    if (ping_pong)
        engine.spare = 0;
    if (role == WF_PERF_SERVER && !engine.receives)
        return iterations;
    if (role == WF_PERF_SERVER)
        return ping_pong ? repeat(&engine, pong, iterations, NULL)
                         : repeat(&engine, consume, iterations, NULL);
    if (role == WF_PERF_BOTH && engine.receives)
        return repeat(&engine, loop_back, iterations, meter);
    return ping_pong ? repeat(&engine, ping, iterations, meter)
                     : repeat(&engine, produce, iterations, meter);
}

void wf_perf_engine_drain(struct wf_perf_lane *lane)
{
    const struct engine engine = engine_for(lane);

    wait_for(&engine, 0, 0);
    wf_perf_lane_flush(lane);
}
