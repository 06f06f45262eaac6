// A network that falls silent, between hosts whose processes live on.
#include "gtest/system/hosts.h"
#include "gtest/system/peers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

namespace test
{
namespace
{

constexpr double keepalive_time = 2, grace = 3;

class Partition : public NetworkTest
{
  protected:
    Partition()
    {
        environment.set("UCX_KEEPALIVE_INTERVAL", "1s");
        environment.set("UCX_TCP_KEEPCNT", "1");
    }
};

struct Cluster : HostPair {
    Cluster()
    {
        plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
    }

    // Both ends keep their carrier, so only silence tells.
    void cut() const
    {
        rack.ip("link set b-eth0 nomaster");
    }

    void mend() const
    {
        rack.ip("link set b-eth0 master switch");
    }
};

// As the kernel has it for a new connection, or 0 for none.
int keepalive_seconds()
{
    const Descriptor door = reserve_port(AF_INET);
    const Worker worker;
    Failures failures;
    require_syscall(listen(door.get(), 1), "listen");
    const std::set<int> before = open_descriptors();

    worker.connect(client_params(SocketAddress::bound_to(door.get()), failures));
    for (int fd : open_descriptors()) {
        const auto option = [=](int level, int name) {
            int value = 0;
            socklen_t length = sizeof value;
            getsockopt(fd, level, name, &value, &length);
            return value;
        };
        if (!before.count(fd) && option(SOL_SOCKET, SO_KEEPALIVE))
            return option(IPPROTO_TCP, TCP_KEEPIDLE) +
                   option(IPPROTO_TCP, TCP_KEEPCNT) * option(IPPROTO_TCP, TCP_KEEPINTVL);
    }
    return 0;
}

using Keepalive = LibraryTest;

TEST_F(Keepalive, FollowsUcxsSettings)
{
    const std::tuple<const char *, const char *, int> steps[] = {
        {"UCX_TLS", "tcp", 30},
        {"UCX_KEEPALIVE_INTERVAL", "1m", 180},
        {"UCX_KEEPALIVE_INTERVAL", "inf", 0},
        {"UCX_TCP_KEEPIDLE", "2500000.00us", 13},
        {"UCX_TCP_KEEPINTVL", "4", 43},
        {"UCX_TCP_KEEPCNT", "1000", 3 + 127 * 4},
        {"UCX_TCP_KEEPCNT", "inf", 0}};

    for (const auto &[name, value, seconds] : steps) {
        environment.set(name, value);
        EXPECT_EQ(keepalive_seconds(), seconds) << "after " << name << "=" << value;
    }
}

// All of these meet one partition, so that they share its seconds.
TEST_F(Partition, FailsEveryKindOfEndpointWithinTheKeepaliveTime)
{
    in_own_network([] {
        enum {
            idle,
            sending,
            unconnected,
            unaccepted,
            kinds
        };
        const Cluster cluster;
        const SocketAddress door = ipv4("192.0.2.2", 7000);
        Process peer([&](const Channel &parent) {
            cluster.b.enter();
            const Worker worker;
            const Server server(worker, door, false);
            shake_hands(parent, worker);
            shake_hands(parent, worker);
            parent.send(worker.address());
            wait_until([&] { return !server.requests.empty(); }, "the client");
            parent.send();
            parent.receive_asleep();
        });
        cluster.a.enter();
        const LogCapture log;
        const Worker worker(make_context(context_params(all_features)));
        const Bytes message = pattern(MiB, 1);
        Failures failures[kinds];

        shake_hands(peer, worker, &failures[idle]);
        ucp_ep_h ep = shake_hands(peer, worker, &failures[sending]);
        const Bytes address = peer.receive();
        worker.connect(client_params(door, failures[unaccepted]));
        peer.receive();

        cluster.cut();
        const double start = seconds_now();
        const Request send = tag_send_sync(ep, message, 1);
        worker.connect(address, &failures[unconnected]);
        sleep_until(worker, [&] {
            return std::all_of(failures, failures + kinds, [](auto &one) { return one.count; });
        });
        EXPECT_LT(seconds_now() - start, keepalive_time + grace);
        EXPECT_EQ(send.status(), UCS_ERR_ENDPOINT_TIMEOUT);
        EXPECT_EQ(failures[idle].status, UCS_ERR_ENDPOINT_TIMEOUT);
        EXPECT_EQ(failures[unconnected].status, UCS_ERR_UNREACHABLE);
    });
}

TEST_F(Partition, IsToldFromAPeerThatIsStoppedWithItsSocketFull)
{
    in_own_network([] {
        const Cluster cluster;
        Process peer([&](const Channel &parent) {
            cluster.b.enter();
            const Worker worker;
            shake_hands(parent, worker);
            raise(SIGSTOP);
        });
        cluster.a.enter();
        const Worker worker(make_context(context_params(all_features)));
        const Bytes message = pattern(16 * KiB, 1), no_header;
        Failures failures;
        ucp_ep_h ep = shake_hands(peer, worker, &failures);
        Requests sends;

        await_stop(peer);
        while (sends.size() < 2000)
            sends.push_back(am_send(ep, 0, no_header, message));
        doze(worker, 2 * keepalive_time);
        EXPECT_EQ(failures.count, 0);
        EXPECT_FALSE(sends.back().done());

        // Only a kernel that can cap the gap between its probes finds the rest soon.
        if (access("/proc/sys/net/ipv4/tcp_rto_max_ms", F_OK) != 0)
            return;
        cluster.cut();
        sleep_until(worker, [&] { return failures.count; });
        EXPECT_EQ(count_done(sends), sends.size());
    });
}

// The one in use falls silent, or loses its carrier.
TEST_F(Partition, OfOneNetworkOfTwoIsSurvivedInFailoverMode)
{
    for (const char *damage : {"nomaster", "down"}) {
        in_own_network([&] {
            const Cluster cluster;
            cluster.rack.add_bridge("second");
            cluster.plug_both("eth1", "198.51.100.1/24", "198.51.100.2/24", "second");
            const auto converse = [&](const Channel &other, bool cuts) {
                const Worker worker(make_context(context_params(all_features)));
                Failures failures;
                other.send(worker.address());
                const Bytes address = other.receive();
                ucp_ep_params_t params = ep_params(address);
                failures.watch(params);
                params.err_mode = UCP_ERR_HANDLING_MODE_FAILOVER;
                ucp_ep_h ep = worker.connect(params);

                for (ucp_tag_t tag = 0; tag < 20; tag++) {
                    const Bytes message = pattern(tag % 2 ? MiB : 8, tag);
                    Bytes buffer = blank(message.size());
                    const Requests both = {tag_send(ep, message, tag),
                                           tag_recv(worker, buffer, 0, 0)};
                    if (cuts && tag == 5) {
                        const bool is_first =
                            cluster.a.bytes_sent("eth0") > cluster.a.bytes_sent("eth1");
                        cluster.rack.ip(std::string("link set b-eth") + (is_first ? "0 " : "1 ") +
                                        damage);
                    }
                    sleep_until(worker, [&] { return count_done(both) == both.size(); });
                    finish_all(both);
                    require(buffer == message, "each message intact and in order");
                }
                require(failures.count == 0, "no handler runs");
                other.send();
                other.receive();
            };
            Process peer([&](const Channel &parent) {
                cluster.b.enter();
                converse(parent, false);
            });
            cluster.a.enter();
            converse(peer, true);
            peer.join();
        });
    }
}

TEST_F(Partition, ThatSwallowsAPartWhichTheKernelHadTakenIsSurvivedInFailoverMode)
{
    in_own_network([] {
        constexpr int turns = 2; // the receiver asks for the whole, and then for the parts
        const Cluster cluster;
        cluster.rack.add_bridge("second");
        cluster.plug_both("eth1", "198.51.100.1/24", "198.51.100.2/24", "second");
        endpoints_fail_over = true;
        const Bytes message = pattern(MiB, 1);
        Process peer([&](const Channel &parent) {
            cluster.b.enter();
            const Worker worker;
            parent.send(worker.address());
            for (int i = 0; i < 3; i++)
                receive_pattern(worker, 8 * MiB, 0);
            Bytes buffer = blank(MiB);
            const Request receive = tag_recv(worker, buffer, 1);
            for (int turn = 0; turn < turns; turn++) {
                parent.receive_asleep();
                settle(0.1);
                parent.send();
            }
            require(received(receive, buffer, 1, message), "the message arrives");
            parent.receive();
        });
        cluster.a.enter();
        const Worker worker;
        ucp_ep_h ep = worker.connect(peer.receive());
        for (int i = 0; i < 3; i++) // which opens the rails, and widens their sockets
            send_pattern(ep, 8 * MiB, 0);

        const Request send = tag_send(ep, message, 1);
        for (int turn = 0; turn < turns; turn++) {
            settle(0.1);
            peer.send();
            peer.receive_asleep();
        }
        cluster.rack.ip("link set b-eth1 nomaster");
        send.finish();
        peer.send();
        peer.join();
    });
}

// Runs the traffic through a partition, which the side with `at_a_moment` makes.
void carry(const Channel &other, unsigned round, bool lasts,
           const std::function<void()> &at_a_moment)
{
    const Worker worker(make_context(context_params(all_features)));
    Failures failures;
    std::list<mixed::Traffic> all;
    mixed::Traffic &traffic =
        all.emplace_back(worker, other, round, !!at_a_moment, 1000, &failures);

    for (auto rounds = std::mt19937(round)() % 200; at_a_moment && rounds > 0; rounds--) {
        progress();
        traffic.advance();
    }
    if (at_a_moment)
        at_a_moment();
    if (lasts) {
        traffic.tolerate_loss();
        sleep_until(worker, [&] { return traffic.advance(), failures.count; });
        wait_until([&] { return traffic.wind_up(); }, "every request to end");
    } else {
        run(worker, all, true);
        flush_worker(worker).finish();
        require(failures.count == 0, "a short silence is no failure");
    }
    other.send();
    other.receive();
    traffic.close(UCP_EP_CLOSE_FLAG_FORCE).wait();
}

TEST_F(Partition, AtRandomMomentsOfMixedTrafficLeavesNoHangWrongByteOrLeak)
{
    alarm(0);
    in_own_network([] {
        const Cluster cluster;
        cluster.a.enter();
        mixed::source();
        const std::set<int> descriptors = open_descriptors();
        const size_t heap = heap_in_use();

        for (unsigned round = 0; round < scale("WEFT_PARTITIONS", 2); round++) {
            const bool lasts = round % 2 == 0;
            setenv("UCX_TCP_KEEPCNT", lasts ? "1" : "auto", 1);
            Process peer([&](const Channel &parent) {
                cluster.b.enter();
                carry(parent, round, lasts, nullptr);
            });
            carry(peer, round, lasts, [&] {
                cluster.cut();
                if (!lasts) {
                    usleep(300000);
                    cluster.mend();
                }
            });
            peer.join();
            cluster.mend();
        }
        EXPECT_EQ(open_descriptors(), descriptors);
        EXPECT_LT(heap_in_use(), heap + heap_slack);
    });
}

} // namespace
} // namespace test
