/*
 * Times one case between two pinned processes, through the public UCP API only,
 * so that one binary measures any libucp.so.0 that the loader finds.
 *
 *   ucp_cases CASE SIZE[,SIZE...] [SECONDS]      prints "CASE SIZE VALUE UNIT PLACEMENT" for each
 *
 * SIZE is bytes per message, or else the depth of a queue, or a number of threads or of peers.
 * Peers stay, so a case about them takes one size.
 * Every case checks the data that it moves, and exits with 1 if it is wrong. A size that hangs ends
 * by SIGALRM.
 */
#include "cases.h"

#include <sys/resource.h>
#include <unistd.h>

static const case_t *find_case(const char *name)
{
    const case_t *tables[] = {TAG_CASES,     MESSAGE_CASES, RMA_CASES,
                              WAITING_CASES, PEER_CASES,    LIMIT_CASES};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        for (const case_t *c = tables[i]; c->name; c++) {
            if (!strcmp(c->name, name))
                return c;
        }
    }
    return NULL;
}

static double figure_of(figure_t figure, double step)
{
    switch (figure) {
    case HALF_TRIP:
        return step / 2 * 1e9;
    case PER_STEP:
        return step * 1e9;
    case PER_ENTRY:
        return step / size * 1e9;
    case RATE:
        return slots / step / 1e6;
    case BANDWIDTH:
        return slots * size / step / 1e9;
    default:
        return 2 * slots * size / step / 1e9;
    }
}

static const char *unit_of(const case_t *c)
{
    return c->once ? c->unit : c->figure < RATE ? "ns" : c->figure == RATE ? "Mmsg/s" : "GB/s";
}

static void run_case(const case_t *c, size_t wanted, double seconds)
{
    serial = 0;
    allocate_buffers(wanted, c->figure >= RATE ? window_slots(wanted) : 1);
    if (c->prepare)
        c->prepare();
    if (!c->bare)
        acknowledge();

    const char *before = placement();
    double value = c->once ? c->once() : figure_of(c->figure, time_steps(c->step, seconds));
    const char *after = placement();
    if (c->end)
        c->end();
    if (rank == 0) {
        printf("%s %zu %.4g %s %s\n", c->name, wanted, value, unit_of(c),
               strcmp(before, after) ? "mixed" : after);
        fflush(stdout);
    }
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    MUST(!getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    MUST(!setrlimit(RLIMIT_NOFILE, &limit));
}

int main(int argc, char **argv)
{
    const case_t *c = argc < 3 ? NULL : find_case(argv[1]);
    if (!c || argv[2][strspn(argv[2], "0123456789,")]) {
        fprintf(stderr, "usage: %s CASE SIZE[,SIZE...] [SECONDS]\n", argv[0]);
        return 2;
    }
    double seconds = argc > 3 ? strtod(argv[3], NULL) : 0.3;

    allow_many_descriptors();
    fork_pair();
    if (!c->bare)
        open_library(c->features,
                     c->multi_threaded ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE);
    for (char *sizes = argv[2]; sizes;) {
        alarm(10 + (unsigned)(30 * seconds));
        run_case(c, strtoull(strsep(&sizes, ","), NULL, 10), seconds);
    }
    join_pair();
    _exit(0);
}
