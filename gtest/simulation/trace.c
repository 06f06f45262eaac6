#include "gtest/simulation/simulation.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool trace_is_shown;

static uint64_t current_seed, random_state, hash;
static arena_t model;

static void on_fabric_message(const char *text)
{
    note("  ibmock: %s", text);
    /* Only a refusal tells of the limit of inline data, or that a queue pair has just failed. */
    require(world.has_excuses || strstr(text, "go inline") || strstr(text, "from ERR to RTS"),
            "ibmock says: %s", text);
}

void trace_start(uint64_t seed)
{
    ibmock_on_message(on_fabric_message);
    current_seed = seed;
    random_state = virtual_random(&seed); /* or neighbouring seeds would share a sequence */
    hash = model.used = 0;
}

void trace_mix(uint64_t event)
{
    hash ^= event;
    hash = virtual_random(&hash) + ibmock_now();
}

uint64_t trace_hash(void)
{
    return hash;
}

static void print_line(const char *format, va_list arguments)
{
    printf("%11.6f  ", (double)ibmock_now() / WF_SECOND);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

void trace_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 " at", current_seed);
    print_line(format, arguments);
    va_end(arguments);
    _exit(1);
}

/* The library's log goes into the trace, and is judged too. */
void __wrap_wf_log(ucs_log_level_t level, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    note("  log: %s", text);
    /* Nobody is left to repeat a rank's last word, so without it the rank has only fallen silent.
     */
    bool is_lost_farewell = world.loses_datagrams && world.is_ending && strstr(text, "UD_TIMEOUT");
    require(!strstr(text, "malformed") &&
                (level > UCS_LOG_LEVEL_ERROR || world.has_excuses || is_lost_farewell),
            "the library logged: %s", text);
}

uint64_t below(uint64_t limit)
{
    return virtual_random(&random_state) % limit;
}

bool chance(unsigned percent)
{
    return below(100) < percent;
}

uint64_t scaled(uint64_t most)
{
    unsigned bits = (unsigned)below(65 - (unsigned)__builtin_clzll(most | 1));
    return below(wf_min(most + 1, (uint64_t)2 << bits));
}

void *arena_take(arena_t *arena, size_t size)
{
    if (!arena->start)
        arena->start = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t offset = arena->used;
    arena->used += wf_align_up(size, WF_CACHE_LINE);
    require(arena->start != MAP_FAILED && arena->used <= ARENA_SIZE, "the model is out of memory");
    return arena->start + offset;
}

void *allocate(size_t size)
{
    return memset(arena_take(&model, size), 0, size);
}
