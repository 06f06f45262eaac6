/*
 * Makes ucp_cases countable, when linked with --wrap for each function that is wrapped here. The
 * ranks take turns, one call of progress each, so what they do does not depend on the machine's
 * load. In place of seconds, it takes the number of steps to count.
 */
#include "pair.h"
#include "still_clock.h"

#include <stdbool.h>
#include <sys/socket.h>

unsigned __real_ucp_worker_progress(ucp_worker_h polled);

static bool takes_turns, is_done, peer_is_done;

static void await_turn(void)
{
    MUST(recv(control_fd, &peer_is_done, 1, 0) == 1);
}

static void give_turn(void)
{
    MUST(send(control_fd, &is_done, 1, 0) == 1);
}

unsigned __wrap_ucp_worker_progress(ucp_worker_h polled)
{
    if (takes_turns) {
        give_turn();
        await_turn();
    }
    return __real_ucp_worker_progress(polled);
}

/* Rank 0 has the first turn. Whichever is done first serves the other. */
static void take_steps(void (*step)(void), size_t steps)
{
    is_done = peer_is_done = false;
    if (rank == 1)
        await_turn();
    takes_turns = true;
    for (size_t i = 0; i < steps; i++)
        step();
    takes_turns = false;
    is_done = true;
    for (;;) {
        give_turn();
        if (peer_is_done)
            return;
        await_turn();
        if (peer_is_done)
            return;
        __real_ucp_worker_progress(worker);
    }
}

/* Callgrind counts from this function's entry to its return. */
__attribute__((noipa)) void measured(void (*step)(void), size_t steps)
{
    take_steps(step, steps);
}

double __wrap_time_steps(void (*step)(void), double steps)
{
    stop_clock();
    take_steps(step, (size_t)steps);
    measured(step, (size_t)steps);
    return 1;
}

const char *__wrap_placement(void)
{
    barrier();
    return "-";
}
