/*
 * The machines that a run's hosts can be: some presets, and random ones. Writing one's files takes
 * longer than a run, so there is a fixed number, and each is kept.
 */
#include "gtest/simulation/simulation.h"

#include "base/text.h"
#include "simtopo/simtopo.h"
#include "tools/common/cli.h"

#include <stdlib.h>
#include <string.h>

enum {
    MACHINES = 24,
    WITH_LIKE_RAILS = MACHINES, /* one more */
    MOST_HOSTS = 256,
    MOST_NODES = 8,
    MOST_HCAS = 32,
};

typedef struct {
    simtopo_machine_t *machine;
    char *folder;
    unsigned hca_count;
    const char *hcas[MOST_HCAS];
    char *roots[MOST_HOSTS][MOST_NODES];
} cluster_t;

static const char *const presets[] = {"dual-socket", "cloud-roce", "mixed", "dgx"};
static const char *parent_folder;
static cluster_t clusters[MACHINES + 1], *cluster;
static simtopo_error_t error;
static arena_t kept;

void machines_start(const char *folder)
{
    parent_folder = folder;
}

static simtopo_machine_t *make_random(uint64_t state)
{
    static const char *const links[] = {"gen3x4", "gen3x16", "gen4x16", "gen5x16"};
    static const unsigned rates[] = {25, 100, 200, 400}, hca_counts[] = {1, 1, 1, 2, 2, 2, 2, 3};
    unsigned nodes = 1 + virtual_random(&state) % 2, hca = 0;
    unsigned hcas = hca_counts[virtual_random(&state) % WF_COUNT(hca_counts)];
    const char *layer = virtual_random(&state) % 4 ? "" : " roce";
    char text[1024] = "simtopo 1\n";
    for (unsigned node = 0; node < nodes; node++) {
        wf_text_append(text, sizeof text, "node %u cpus=%u-%u memory=16G\n", node, 8 * node,
                       8 * node + 7);
        for (; hca < hcas && (node + 1 == nodes || virtual_random(&state) % 2); hca++) {
            uint64_t choice = virtual_random(&state);
            wf_text_append(text, sizeof text, "hca mlx5_%u%s link=%s rate=%u\n", hca, layer,
                           links[choice % WF_COUNT(links)], rates[choice / 8 % WF_COUNT(rates)]);
        }
    }
    return simtopo_parse("a random machine", text, strlen(text), &error);
}

static simtopo_machine_t *make_machine(unsigned index)
{
    static const char like_rails[] = "simtopo 1\n"
                                     "node 0 cpus=0-7 memory=16G\n"
                                     "hca mlx5_0 link=gen4x16 rate=25\n"
                                     "hca mlx5_1 link=gen4x16 rate=25\n"
                                     "hca mlx5_2 link=gen4x16 rate=25\n"
                                     "hca mlx5_3 link=gen4x16 rate=25\n";
    if (index == WITH_LIKE_RAILS)
        return simtopo_parse("a machine with like rails", like_rails, strlen(like_rails), &error);
    return index < WF_COUNT(presets) ? simtopo_load(presets[index], &error) : make_random(index);
}

static void make_cluster(unsigned index)
{
    simtopo_machine_t *machine = cluster->machine = make_machine(index);
    cluster->folder = wf_cli_format("%s/XXXXXX", parent_folder);
    require(mkdtemp(cluster->folder), "cannot make %s: %m", cluster->folder);
    require(machine && simtopo_write_cluster(machine, cluster->folder, "simulation", &error), "%s",
            error.text);
    for (unsigned i = 0; i < machine->device_count; i++) {
        if (machine->devices[i].kind == SIMTOPO_HCA)
            cluster->hcas[cluster->hca_count++] = machine->devices[i].name;
    }
}

/* Adds what simtopo does not describe to each --device. */
static void configure_fabric(char *options)
{
    char *all;
    size_t length;
    FILE *stream = wf_cli_need(open_memstream(&all, &length));
    const char *quirk = PICK(const char *, "", "", "", "", ",no-srq", ",no-atomics", ",inline=0",
                             ",inline=60", ",mtu=1024");
    const char *last = "";
    for (char *word; (word = strsep(&options, " \n")); last = word)
        fprintf(stream, "%s%s ", word, strcmp(last, "--device") ? "" : quirk);
    fprintf(stream, "--time virtual --memlock unlimited --seed %lu", below(INT32_MAX));
    fclose(stream);
    fabric_set("%s", all);
    free(all);
}

/* Those with many HCAs are slow to start, so they are rare, and only for a few ranks. */
static bool suits_the_run(void)
{
    if (cluster->hca_count > 3)
        return world.rank_count < 16 && chance(15);
    return cluster->hca_count > 1 || !(world.fails_over || world.stripes);
}

void machine_choose(bool with_like_rails)
{
    do {
        unsigned index = with_like_rails ? WITH_LIKE_RAILS : (unsigned)below(MACHINES);
        cluster = &clusters[index];
        if (!cluster->machine)
            make_cluster(index);
    } while (!with_like_rails && !suits_the_run());
    world.has_like_rails = with_like_rails;
    world.device_count = cluster->hca_count;
    char *options = wf_cli_need(simtopo_fabric_options(cluster->machine, world.host_count));
    configure_fabric(options);
    free(options);
}

const char *machine_device(unsigned index)
{
    return cluster->hcas[index];
}

const char *machine_place(struct ibmock_place *place)
{
    unsigned index = (unsigned)below(cluster->machine->node_count);
    const simtopo_node_t *node = &cluster->machine->nodes[index];
    char **root = &cluster->roots[place->host][index];
    place->node = node->id;
    if (*root)
        return *root;
    int cpu = 0;
    while (!CPU_ISSET(cpu, &node->cpus))
        cpu++;
    char cpus[16];
    snprintf(cpus, sizeof cpus, "%d", cpu);
    *root = arena_take(&kept, PATH_MAX);
    require(simtopo_write_root(cluster->machine, cluster->folder, place->host, cpus, *root, &error),
            "%s", error.text);
    return *root;
}
