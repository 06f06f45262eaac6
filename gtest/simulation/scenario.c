/* The size of a run, and the settings of its ranks, which need not agree. */
#include "base/text.h"
#include "gtest/simulation/gpus.h"
#include "gtest/simulation/simulation.h"

#include <stdio.h>

static const char *fabric_transports;
static bool ranks_differ;

void scenario_choose(shape_t shape)
{
    world.rank_count = shape.ranks ? shape.ranks : PICK(unsigned, 2, 2, 2, 2, 2, 3, 3, 3, 4, 7);
    world.host_count = shape.hosts ? shape.hosts : 1 + (unsigned)below(wf_min(world.rank_count, 4));
    world.fails_over = chance(20);
    bool needs_rails = fault_needs_rails(shape.fault);
    world.stripes = (chance(world.fails_over ? 30 : 10) || needs_rails) && world.rank_count < 16;
    if ((world.fails_over || needs_rails) && !shape.hosts)
        world.host_count = world.rank_count < 4 ? world.rank_count : 4;
    world.reach = (unsigned)wf_min(world.rank_count - 1, 2 * (size_t)world.host_count);
    world.actions = world.rank_count * (10 + (unsigned)below(100));
    world.largest = PICK(size_t, 300, 20 * WF_KIB, 20 * WF_KIB, 100 * WF_KIB, 100 * WF_KIB, WF_MIB);
    world.bytes_left = world.rank_count * 300 * WF_KIB;
    if (world.stripes) {
        world.largest = PICK(size_t, 200 * WF_KIB, 200 * WF_KIB, 600 * WF_KIB);
        world.bytes_left = 40 * world.largest;
    } else if (chance(1)) {
        world.largest = 6 * WF_MIB;
        world.bytes_left += 12 * WF_MIB;
    }
    world.pace = PICK(wf_time_t, 2000, 100 * WF_MICROSECOND, 5 * WF_MILLISECOND);
    world.ud_timeout = PICK(wf_time_t, 1, 1, 1, 2, 5) * WF_SECOND;
    world.lockable = PICK(size_t, SIZE_MAX, 2 * WF_MIB, 64 * WF_KIB, 64 * WF_KIB);
    world.sleepers = PICK(unsigned, 0, 0, 0, 50);
    world.has_self = chance(70);
    world.has_shm = chance(40);
    world.has_streams = chance(75);
    world.has_device_atomics = chance(20);
    world.has_deadlines = chance(15);
    fabric_transports = PICK(const char *, "rc", "rc", "ud", "rc,ud");
    ranks_differ = chance(50);
    machine_choose(needs_rails || (world.stripes && chance(30)));
    actions_choose();
    faults_choose(shape.fault);
}

static void set(ucp_config_t *config, const char *name, const char *value)
{
    note("  %s=%s", name, value);
    require(ucp_config_modify(config, name, value) == UCS_OK, "cannot set %s=%s", name, value);
}

#define SET_ONE_OF(name, ...) set(config, name, PICK(const char *, __VA_ARGS__))

void scenario_configure_rank(rank_t *rank, ucp_config_t *config)
{
    require(ucp_config_modify(config, "SYSROOT", rank->root) == UCS_OK, "cannot set the root");
    if (rank != world.ranks && !ranks_differ)
        return;

    char text[64];
    snprintf(text, sizeof text, "%s%s%s", fabric_transports, world.has_self ? ",self" : "",
             world.has_shm ? PICK(const char *, ",sm", ",sm", ",mm") : "");
    if (gpus_are_there())
        wf_text_append(text, sizeof text, "%s", PICK(const char *, ",cuda", ",cuda_copy"));
    set(config, "TLS", text);
    snprintf(text, sizeof text, "%lus", world.ud_timeout / WF_SECOND);
    set(config, "UD_TIMEOUT", text);
    set(config, "ATOMIC_MODE", world.has_device_atomics && chance(80) ? "device" : "cpu");
    SET_ONE_OF("RNDV_THRESH", "auto", "auto", "auto", "inf", "1", "500", "10K");
    SET_ONE_OF("ZCOPY_THRESH", "auto", "auto", "inf", "1", "2K");
    SET_ONE_OF("RNDV_SCHEME", "auto", "auto", "get_zcopy", "put_zcopy", "am");
    SET_ONE_OF("UNEXPECTED_BUDGET", "64M", "64M", "300K", "16K", "1");
    SET_ONE_OF("RCACHE_ENABLE", "try", "try", "try", "n");
    SET_ONE_OF("RCACHE_MAX_REGIONS", "auto", "auto", "2");
    SET_ONE_OF("MAX_RNDV_RAILS", "auto", "auto", "1", "2");
    SET_ONE_OF("MAX_RMA_RAILS", "auto", "auto", "1", "2");
    SET_ONE_OF("NUM_EPS", "auto", "100000");
}
