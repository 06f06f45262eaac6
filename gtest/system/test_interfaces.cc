// TCP finds the interfaces that reach a peer, among those that only seem to.
#include "gtest/system/hosts.h"
#include "gtest/system/peers.h"

namespace test
{
namespace
{

using Interfaces = NetworkTest;

struct Pair : HostPair {
    // Trades messages between the hosts. `device` is the first that the sender tries, if given.
    void expect_route(const std::string &device) const
    {
        Process peer([&](const Channel &parent) {
            b.enter();
            const Worker worker;
            ucp_ep_h ep = parent.connect(worker);
            receive_pattern(worker, MiB, 1);
            send_pattern(ep, MiB, 2);
            parent.receive();
        });
        a.enter();
        const LogCapture log;
        const Worker worker;
        ucp_ep_h ep = peer.connect(worker);

        if (!device.empty()) {
            EXPECT_EQ(transports_of(ep).front(), "tcp/" + device) << "as the first choice";
        }
        send_pattern(ep, MiB, 1);
        receive_pattern(worker, MiB, 2);
        EXPECT_EQ(log.text(), "");
        peer.send();
        peer.join();
    }

    const Host guests;
};

// As on a host that runs a container.
void add_docker(const Host &host, const std::string &address, const Host &guests,
                const std::string &guest_end)
{
    host.add_bridge("docker0", address);
    guests.plug(guest_end, "", host, "docker0", "veth0");
}

TEST_F(Interfaces, BridgeWithOneAddressOnEveryHostIsPassedOver)
{
    in_own_network([] {
        const Pair pair;
        add_docker(pair.a, "172.17.0.1/16", pair.guests, "one");
        add_docker(pair.b, "172.17.0.1/16", pair.guests, "two");
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        pair.expect_route("eth0");
    });
}

TEST_F(Interfaces, BridgeThatOnlySeemsToShareASubnetLosesEvenToARouter)
{
    in_own_network([] {
        const Pair pair;
        add_docker(pair.a, "172.17.0.1/16", pair.guests, "one");
        add_docker(pair.b, "172.17.0.2/16", pair.guests, "two");
        pair.a.cable("eth0", "192.0.2.1/24", pair.rack, "left", "192.0.2.254/24");
        pair.b.cable("eth0", "198.51.100.1/24", pair.rack, "right", "198.51.100.254/24");
        pair.a.ip("route add default via 192.0.2.254");
        pair.b.ip("route add 192.0.2.0/24 via 198.51.100.254");
        pair.rack.forward();
        pair.expect_route("eth0");
    });
}

TEST_F(Interfaces, HostReachesItsOwnContainerThroughTheBridge)
{
    in_own_network([] {
        const Pair pair;
        pair.a.plug("eth0", "192.0.2.1/24", pair.rack, "switch", "port");
        pair.a.ip("route add default via 192.0.2.254");
        pair.a.add_bridge("docker0", "172.17.0.1/16");
        pair.b.plug("eth0", "172.17.0.2/16", pair.a, "docker0", "veth0");
        pair.expect_route("docker0");
    });
}

TEST_F(Interfaces, LinkLocalAddressesAreALastResort)
{
    in_own_network([] {
        const Pair pair;
        pair.a.cable("usb0", "169.254.0.1/16", pair.guests, "one");
        pair.b.cable("usb0", "169.254.0.2/16", pair.guests, "two");
        pair.a.cable("cali0", "fe80::1/64", pair.guests, "three");
        pair.b.cable("cali0", "fe80::2/64", pair.guests, "four");
        pair.plug_both("eth0", "2001:db8::1/64", "2001:db8::2/64");
        pair.expect_route("eth0");
    });
}

TEST_F(Interfaces, LinkLocalAddressesServeWhereThereAreNoOthers)
{
    in_own_network([] {
        const Pair pair;
        pair.plug_both("eth0", "169.254.0.1/16", "169.254.0.2/16");
        pair.expect_route("eth0");
    });
}

TEST_F(Interfaces, TrafficLeavesByTheOneThatIsNamed)
{
    in_own_network([] {
        const Pair pair;
        pair.rack.add_bridge("second");
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        pair.plug_both("eth1", "198.51.100.1/24", "198.51.100.2/24", "second");
        pair.a.ip("route add default via 192.0.2.254");
        setenv("UCX_NET_DEVICES", "eth1", 1);
        pair.expect_route("eth1");
        EXPECT_GT(pair.a.bytes_sent("eth1"), MiB);
        EXPECT_LT(pair.a.bytes_sent("eth0"), 16 * KiB);
    });
}

TEST_F(Interfaces, TwoShareALargeMessage)
{
    in_own_network([] {
        const Pair pair;
        pair.a.cable("eth0", "192.0.2.1/24", pair.b, "eth0", "192.0.2.2/24");
        pair.a.cable("eth1", "198.51.100.1/24", pair.b, "eth1", "198.51.100.2/24");
        pair.a.ip("route add default via 192.0.2.254");
        add_docker(pair.a, "172.17.0.1/16", pair.guests, "one");
        add_docker(pair.b, "172.17.0.2/16", pair.guests, "two");
        constexpr size_t size = 16 * MiB, count = 4;
        Process peer([&](const Channel &parent) {
            pair.b.enter();
            const Worker worker;
            shake_hands(parent, worker);
            for (size_t i = 0; i < count; i++)
                receive_pattern(worker, size, i);
            parent.receive();
        });
        pair.a.enter();
        const Worker worker;
        ucp_ep_h ep = shake_hands(peer, worker);

        for (size_t i = 0; i < count; i++)
            send_pattern(ep, size, i);
        peer.send();
        peer.join();
        EXPECT_GT(pair.a.bytes_sent("eth0"), count * size / 4);
        EXPECT_GT(pair.a.bytes_sent("eth1"), count * size / 4);
    });
}

// As a cloud sets up a second interface.
TEST_F(Interfaces, RoutingBySourceSeparatesTwoInOneSubnet)
{
    in_own_network([] {
        const Pair pair;
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        pair.plug_both("eth1", "192.0.2.11/24", "192.0.2.12/24");
        pair.a.ip("route add 192.0.2.0/24 dev eth1 table 101\nrule add from 192.0.2.11 table 101");
        pair.b.ip("route add 192.0.2.0/24 dev eth1 table 101\nrule add from 192.0.2.12 table 101");
        setenv("UCX_NET_DEVICES", "eth1", 1);
        pair.expect_route("eth1");
        for (const Host *host : {&pair.a, &pair.b}) {
            EXPECT_GT(host->bytes_sent("eth1"), MiB);
            EXPECT_LT(host->bytes_sent("eth0"), 16 * KiB);
        }
    });
}

// Its neighbour is known, so not even the lack of an answer to ARP tells.
struct PairWithBlackHole : HostPair {
    PairWithBlackHole()
    {
        rack.add_bridge("hole");
        plug_both("hole", "198.51.100.1/24", "198.51.100.2/24", "hole");
        a.ip("neighbour add 198.51.100.2 lladdr 02:00:00:00:00:01 nud reachable dev hole");
        b.ip("neighbour add 198.51.100.1 lladdr 02:00:00:00:00:02 nud reachable dev hole");
        plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
    }

    // Starts a peer on the far host, which sends its address and awaits a cue. Enters the near one.
    Process start_peer() const
    {
        a.enter();
        return Process([this](const Channel &parent) {
            b.enter();
            const Worker worker;
            parent.send(worker.address());
            parent.receive();
        });
    }
};

TEST_F(Interfaces, OneThatSilentlyDropsCostsASecondOnce)
{
    in_own_network([] {
        const PairWithBlackHole pair;
        Process peer = pair.start_peer();
        const LogCapture log;
        const Worker worker;
        const Bytes address = peer.receive();
        const double start = seconds_now();

        for (int i = 0; i < 10; i++) {
            ucp_ep_h ep = worker.connect(address);
            EXPECT_EQ(transports_of(ep).front(), "tcp/hole");
            send_pattern(ep, 8, 1);
            EXPECT_EQ(transports_of(ep).front(), "tcp/eth0");
        }
        EXPECT_LT(seconds_now() - start, 10);
        EXPECT_EQ(log.text(), "");
        peer.send();
        peer.join();
    });
}

TEST_F(Interfaces, OneThatSilentlyDropsGetsARivalInFailoverModeThoughTheWorkerSleeps)
{
    in_own_network([] {
        const PairWithBlackHole pair;
        setenv("UCX_KEEPALIVE_INTERVAL", "1m", 1);
        Process peer = pair.start_peer();
        endpoints_fail_over = true;
        const Worker worker(make_context(context_params(all_features)));
        ucp_ep_h ep = worker.connect(peer.receive());
        EXPECT_EQ(transports_of(ep).front(), "tcp/hole");

        const Bytes message = pattern(8, 1);
        const Request send = tag_send(ep, message, 1);
        sleep_until(worker, [&] { return send.done(); });
        EXPECT_EQ(send.status(), UCS_OK);
        peer.send();
        peer.join();
    });
}

TEST_F(Interfaces, OneThatWasSilentForAWhileGetsASecondChance)
{
    in_own_network([] {
        const PairWithBlackHole pair;
        pair.rack.ip("link set b-eth0 nomaster");
        pair.b.ip("link set eth0 address 02:00:00:00:00:03");
        pair.a.ip("neighbour add 192.0.2.2 lladdr 02:00:00:00:00:03 nud reachable dev eth0");
        Process peer = pair.start_peer();
        setenv("UCX_KEEPALIVE_INTERVAL", "1s", 1);
        setenv("UCX_TCP_KEEPCNT", "1", 1);
        const Worker worker(make_context(context_params(all_features)));
        const Bytes message = pattern(8, 1);

        const Request send = tag_send(worker.connect(peer.receive()), message, 1);
        doze(worker, 2.6);
        EXPECT_FALSE(send.done());
        pair.rack.ip("link set b-eth0 master switch");
        sleep_until(worker, [&] { return send.done(); });
        EXPECT_EQ(send.status(), UCS_OK);
        peer.send();
        peer.join();
    });
}

// Both hosts use these subnets. As bridges they would hold up the kernel for seconds when they go.
void add_decoys(const Host &host, const std::string &parent, int number)
{
    std::string commands;

    for (int i = 0; i < 299; i++) {
        const std::string name = "decoy" + std::to_string(i);
        commands += "link add " + name + " link " + parent + " up type macvlan\n";
        commands += "address add 10." + std::to_string(i / 256) + "." + std::to_string(i % 256) +
                    "." + std::to_string(number) + "/24 dev " + name + "\n";
    }
    host.ip(commands);
}

TEST_F(Interfaces, TheRealOneIsFoundBehind300Others)
{
    in_own_network([] {
        const Pair pair;
        // On one host only the default route tells them from the real one, on the other their base.
        pair.a.cable("trunk", "", pair.guests, "one");
        pair.b.add_bridge("island");
        add_decoys(pair.a, "trunk", 1);
        add_decoys(pair.b, "island", 2);
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        pair.a.ip("route add default via 192.0.2.254");
        pair.expect_route("eth0");

        const size_t descriptors = open_descriptors().size();
        const clock_t start = clock();
        const Worker worker;
        const size_t address_size = worker.address().size();
        const double milliseconds = 1e3 * double(clock() - start) / CLOCKS_PER_SEC;
        printf("start-up: %.1f ms of CPU, %zu descriptors, an address of %zu bytes\n", milliseconds,
               open_descriptors().size() - descriptors, address_size);
        EXPECT_LE(open_descriptors().size(), descriptors + 20);
        EXPECT_LE(address_size, 1024u);
    });
}

TEST_F(Interfaces, PeerWithNoRouteIsRefusedAtOnceWithTheReason)
{
    in_own_network([] {
        const Pair pair;
        pair.plug_both("eth0", "192.0.2.1/24", "198.51.100.2/24");
        add_decoys(pair.a, "eth0", 1);
        Process peer([&](const Channel &parent) {
            pair.b.enter();
            parent.send(Worker().address());
        });
        pair.a.enter();
        const LogCapture log;
        const Worker worker;
        const Bytes address = peer.receive_asleep();
        const ucp_ep_params_t params = ep_params(address);
        ucp_ep_h ep;

        EXPECT_EQ(ucp_ep_create(worker, &params, &ep), UCS_ERR_UNREACHABLE);
        EXPECT_TRUE(contains(log.text(), "tcp/eth0: no route leads through it to the peer"));
        EXPECT_TRUE(contains(log.text(), "more devices, for these same reasons"));
        EXPECT_LT(occurrences(log.text(), "\n"), 50u);
    });
}

} // namespace
} // namespace test
