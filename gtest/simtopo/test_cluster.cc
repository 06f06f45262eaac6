// What a machine becomes: a sysfs tree, roots for processes, and a fabric.
#include "gtest/simtopo/machine.h"
#include "gtest/support/fabric.h"
#include "gtest/support/machines.h"

#include <fstream>
#include <hwloc.h>
#include <infiniband/verbs.h>

using testing::HasSubstr;

namespace
{

class Cluster
{
  public:
    explicit Cluster(Machine machine, const char *name = nullptr) : machine_(std::move(machine))
    {
        simtopo_error_t error = {"mkdtemp failed"};
        if (!mkdtemp(folder.data()) ||
            !simtopo_write_cluster(machine_.get(), folder.c_str(), name, &error))
            throw std::runtime_error(error.text);
    }
    Cluster(const Cluster &) = delete;
    ~Cluster()
    {
        simtopo_remove(folder.c_str());
    }

    std::string root(unsigned host = 0, const char *cpus = nullptr) const
    {
        char path[PATH_MAX];
        simtopo_error_t error;
        if (!simtopo_write_root(machine_.get(), folder.c_str(), host, cpus, path, &error))
            throw std::runtime_error(error.text);
        return path;
    }

    Machine capture() const
    {
        simtopo_error_t error;
        return need(simtopo_capture(root().c_str(), &error), error);
    }

    std::string folder = testing::TempDir() + "simtopo_test.XXXXXX";

  private:
    Machine machine_;
};

std::string contents(const std::string &path)
{
    std::stringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

std::string boot_id(const std::string &root)
{
    return contents(root + "/proc/sys/kernel/random/boot_id");
}

std::string fabric_options(const Machine &machine, unsigned hosts = 2)
{
    std::unique_ptr<char, decltype(&free)> text(simtopo_fabric_options(machine.get(), hosts), free);
    return text.get();
}

// A capture lists the devices by address, and sysfs has no socket for a node without CPUs.
std::multiset<std::string> facts_of(const Machine &machine)
{
    std::multiset<std::string> facts;
    std::stringstream lines(saved(machine));
    for (std::string line; std::getline(lines, line);) {
        if (line.find(" socket=") != std::string::npos && line.find(" cpus=") == std::string::npos)
            line.erase(line.find(" socket="), line.find(" memory=") - line.find(" socket="));
        facts.insert(line);
    }
    for (auto *device = machine->devices; device < machine->devices + machine->device_count;
         device++)
        facts.insert(std::string(device->pci) + " on " + std::to_string(device->node) + " below " +
                     (device->depth ? machine->devices[device->parent].pci : ""));
    return facts;
}

void expect_round_trips(const Machine &machine)
{
    EXPECT_EQ(saved(parse(saved(machine))), saved(machine));
    Machine captured = Cluster(machine).capture();
    EXPECT_EQ(facts_of(captured), facts_of(machine));
    EXPECT_EQ(saved(parse(saved(captured))), saved(captured));
}

void expect_hwloc_finds_bridges(const Machine &machine)
{
    Cluster cluster(machine);
    test::Environment environment;
    environment.set("HWLOC_FSROOT", cluster.root());
    environment.set("HWLOC_COMPONENTS", "linux,stop"); // its pci plugin leaks
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    ASSERT_EQ(hwloc_topology_load(topology), 0);
    for (const simtopo_device_t &hca : all_of(machine, SIMTOPO_HCA)) {
        hwloc_obj_t found = hwloc_get_pcidev_by_busidstring(topology, hca.pci);
        ASSERT_TRUE(found) << hca.pci;
        EXPECT_EQ(found->parent->attr->bridge.depth, hca.depth) << hca.pci;
        EXPECT_STREQ(found->io_first_child->name, hca.name);
    }
    hwloc_topology_destroy(topology);
}

std::vector<std::string> mock_devices()
{
    int count = 0;
    ibv_device **list = ibv_get_device_list(&count);
    std::vector<std::string> names;
    std::transform(list, list + count, std::back_inserter(names), ibv_get_device_name);
    ibv_free_device_list(list);
    return names;
}

void expect_mock_has_hcas(const Machine &machine)
{
    test::Fabric fabric(fabric_options(machine));
    std::vector<std::string> names;
    for (const simtopo_device_t &hca : all_of(machine, SIMTOPO_HCA))
        names.emplace_back(hca.name);
    EXPECT_EQ(mock_devices(), names);
}

} // namespace

TEST(Presets, SurviveSavingAndCapture)
{
    for (unsigned i = 0; simtopo_preset(i); i++) {
        SCOPED_TRACE(simtopo_preset(i));
        Machine machine = load(simtopo_preset(i));
        EXPECT_STREQ(machine->warnings, "");
        expect_round_trips(machine);
        expect_mock_has_hcas(machine);
    }
}

TEST(RealMachines, SurviveSavingAndCapture)
{
    if (real_machines().empty())
        GTEST_SKIP() << "there is no ../shared/topologies";
    for (const std::string &file : real_machines()) {
        SCOPED_TRACE(file);
        expect_round_trips(load(file));
        expect_mock_has_hcas(load(file));
    }
}

TEST(RandomMachines, AreWhatTheirTextSaysInEveryForm)
{
    for (unsigned seed = 0; seed < 40 && !HasFailure(); seed++) {
        const test::RandomMachine random(seed);
        SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + random.text);
        Machine machine = parse(random.text);
        auto hcas = all_of(machine, SIMTOPO_HCA);
        ASSERT_EQ(hcas.size(), random.hcas.size());
        for (size_t i = 0; i < hcas.size(); i++) {
            EXPECT_EQ(hcas[i].node, random.hcas[i].node);
            EXPECT_EQ(hcas[i].rate, random.hcas[i].rate);
            EXPECT_EQ(hcas[i].depth, 2 * random.hcas[i].switches + 1);
        }
        EXPECT_EQ(all_of(machine, SIMTOPO_GPU).size(), random.gpu_count);
        EXPECT_EQ(all_of(parse(random.text_without(random.hcas[0])), SIMTOPO_HCA).size(),
                  hcas.size() - 1);
        expect_round_trips(machine);
        expect_hwloc_finds_bridges(machine);
        expect_mock_has_hcas(machine);
    }
}

TEST(Addresses, FitAroundTheGivenOnes)
{
    expect_hwloc_finds_bridges(
        parse("simtopo 1\nnode 0 cpus=0\nhca\nswitch {\nhca\nhca pci=3b:00.0\n"
              "switch {\nhca\n}\n}\nhca pci=ff:00.0\nhca\n"));
}

TEST(Addresses, GoOnInTheNextDomain)
{
    std::string text = "simtopo 1\nnode 0 cpus=0\n";
    for (int i = 0; i < 70; i++)
        text += "switch {\nhca\n}\n";
    Machine machine = parse(text);
    EXPECT_THAT(all_of(machine, SIMTOPO_HCA).back().pci, testing::StartsWith("0001:"));
    expect_hwloc_finds_bridges(machine);
}

TEST(Sysfs, SpellsValuesAsTheKernelDoes)
{
    const Cluster cluster(load("dual-socket"));
    const std::string sys = cluster.root() + "/sys/";
    const std::pair<const char *, const char *> files[] = {
        {"devices/pci0000:ae/0000:ae:00.0/0000:af:00.0/class", "0x020700\n"},
        {"bus/pci/devices/0000:af:00.0/local_cpus", "0000ffff,ff000000\n"},
        {"class/infiniband/mlx5_1/device/local_cpulist", "24-47\n"},
        {"class/infiniband/mlx5_1/device/current_link_speed", "8.0 GT/s PCIe\n"},
        {"class/infiniband_verbs/uverbs1/ibdev", "mlx5_1\n"},
        {"class/net/ib1/device/numa_node", "1\n"},
        {"class/net/eno1/speed", "10000\n"},
        {"devices/system/node/node1/distance", "21 10\n"},
        {"devices/system/node/has_memory", "0-1\n"},
        {"devices/system/cpu/online", "0-47\n"},
    };
    for (const auto &[path, value] : files)
        EXPECT_EQ(contents(sys + path), value) << path;
}

TEST(Roots, TellHostsAndClustersApart)
{
    Machine machine = load("laptop");
    const Cluster one(machine), other(machine), lab(machine, "lab"), same_lab(machine, "lab");
    EXPECT_THAT(boot_id(one.root()),
                testing::MatchesRegex("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\n"));
    EXPECT_EQ(boot_id(one.root(1, "0")), boot_id(one.root(1, "5")));
    EXPECT_NE(boot_id(one.root(0)), boot_id(one.root(1)));
    EXPECT_NE(boot_id(one.root(0)), boot_id(other.root(0)));
    EXPECT_EQ(boot_id(lab.root(3)), boot_id(same_lab.root(3)));
    EXPECT_TRUE(std::filesystem::equivalent(one.root() + "/proc/self/ns/net", "/proc/self/ns/net"));
}

TEST(Roots, GiveTheCpus)
{
    Machine machine = load("epyc");
    const Cluster cluster(machine);
    EXPECT_THAT(contents(cluster.root(0, " 20, 16 - 18") + "/proc/thread-self/status"),
                HasSubstr("\nCpus_allowed_list:\t16-18,20\n"));
    EXPECT_THAT(contents(cluster.root() + "/proc/thread-self/status"), HasSubstr("\t0-127\n"));
    EXPECT_THROW(cluster.root(0, "128"), std::runtime_error);
    EXPECT_EQ(simtopo_node_of(machine.get(), "15-17"), 1);
    EXPECT_EQ(simtopo_node_of(machine.get(), "15-16"), 0);
    EXPECT_EQ(simtopo_node_of(machine.get(), "some"), SIMTOPO_NONE);
}

// 8 GT/s on 8 lanes, less 2 bits in 130 and 15% for packets, is 53.56 Gb/s.
TEST(FabricOptions, PutWhatSharesALinkBehindIt)
{
    EXPECT_EQ(fabric_options(parse("simtopo 1\n"
                                   "node 0 cpus=0\n"
                                   "switch pci=11:00.0 link=gen3x8 {\n"
                                   "hca a link=gen3x8 rate=100\nhca b roce link=gen3x16\n"
                                   "gpu pci=15:00.0\n}\n"
                                   "node 2 cpus=1 socket=1\n"
                                   "hca c pci=81:00.0 link=gen3x8\nhca d pci=81:00.1 link=gen3x8\n"
                                   "node 3 cpus=2 socket=1\n"
                                   "node unknown\nhca e integrated link=gen3x8 ports=2\n"),
                             3),
              "--device a,ib,ports=1,rate=100 --device b,roce,ports=1,rate=100"
              " --device c,ib,ports=1,rate=56 --device d,ib,ports=1,rate=56"
              " --device e,ib,ports=2,rate=56 --hosts 3"
              " --link node0,interconnect,rate=256.00,latency=55ns"
              " --link node2,socket1,rate=400.00,latency=10ns"
              " --link socket1,interconnect,rate=256.00,latency=55ns"
              " --link node3,socket1,rate=400.00,latency=10ns"
              " --link 0000:10:00.0,node0,rate=53.56,latency=200ns"
              " --link a,0000:10:00.0,rate=53.56,latency=100ns"
              " --link b,0000:10:00.0,rate=107.13,latency=100ns"
              " --link 0000:15:00.0,0000:10:00.0,rate=214.25,latency=100ns"
              " --link 0000:80:00.0,node2,rate=53.56,latency=200ns"
              " --link c,0000:80:00.0,rate=4096.00,latency=0ns"
              " --link d,0000:80:00.0,rate=4096.00,latency=0ns"
              " --link e,interconnect,rate=53.56,latency=200ns");
}
