// Connections that are not a peer's, at a worker's two kinds of socket and at a listener's port.
#include "gtest/system/hosts.h"
#include "gtest/system/peers.h"

#include <sys/eventfd.h>
#include <unistd.h>

namespace test
{
namespace
{

constexpr size_t cap = 64;
constexpr double time_to_speak = 10;

// A worker with all three.
struct Target {
    explicit Target(const SocketAddress &at = SocketAddress::loopback(AF_INET))
    {
        std::vector<SocketAddress> ports;
        doors = listening_after(AF_UNIX, [&] {
            ports = listening_after(AF_INET, [&] { address = worker.address(); });
        });
        doors.push_back(ports.back());
        doors.push_back(server.emplace(worker, at).address);
    }

    const Worker worker{make_context(context_params(all_features))};
    std::optional<Server> server;
    Bytes address;
    std::vector<SocketAddress> doors; // of shared memory, TCP and the listener
};

size_t count_open(const std::vector<Descriptor> &sockets)
{
    return std::count_if(sockets.begin(), sockets.end(),
                         [](const Descriptor &socket) { return !readable(socket.get()); });
}

// Returns once the worker has turned away all but the youngest.
std::vector<Descriptor> flood(const SocketAddress &door)
{
    std::vector<Descriptor> silent;

    while (silent.size() < 2 * cap)
        silent.push_back(connect_to(door));
    wait_until([&] { return count_open(silent) == cap; }, "the oldest to be closed");
    return silent;
}

class Strangers : public LibraryTest
{
  protected:
    Strangers()
    {
        environment.set("UCX_TLS", "shm,tcp");
    }
};

TEST_F(Strangers, WhoStaySilentAreCappedAndTimeOutThoughTheWorkerSleeps)
{
    const Target target;
    const size_t descriptors = open_descriptors().size();
    const double start = seconds_now();
    std::vector<Descriptor> silent;

    for (const SocketAddress &door : target.doors) {
        for (Descriptor &socket : flood(door))
            silent.push_back(std::move(socket));
    }
    require_syscall(send(silent.back().get(), "WEFT", 4, MSG_NOSIGNAL), "send");
    EXPECT_EQ(open_descriptors().size(), descriptors + silent.size() + 3 * cap);

    for (const char *transport : {"shm", "tcp"}) {
        environment.set("UCX_TLS", transport);
        const Worker peer;
        Failures failures;
        transfer(peer.connect(target.address), target.worker);
        transfer(peer.connect(client_params(target.server->address, failures)), target.worker);
    }
    sleep_until(target.worker, [&] { return count_open(silent) == 0; });
    EXPECT_GT(seconds_now() - start, time_to_speak - 0.1);
    EXPECT_EQ(target.server->requests.size(), 2u);
}

TEST_F(Strangers, WhoSendJunkAreClosedWithOneWarning)
{
    const Target target;
    const LogCapture log;

    for (const SocketAddress &door : target.doors) {
        for (const Bytes &junk : stray_messages())
            send_until_closed(door, junk);
    }
    EXPECT_FALSE(peek(target.worker, 0, 0));
    EXPECT_TRUE(target.server->requests.empty());
    EXPECT_EQ(log.errors() + log.warnings(), 1u) << log.text();
}

// The name of a worker's Unix socket shows its id to everyone. In its address the secret follows.
TEST_F(Strangers, WhoKnowAllButTheSecretGetNoAnswer)
{
    const Target target;
    const uint64_t id = std::stoull(target.doors[0].get()->sa_data + sizeof "weft-", nullptr, 16);
    const void *identity = memmem(target.address.data(), target.address.size(), &id, sizeof id);
    ASSERT_NE(identity, nullptr);
    const auto is_answered = [&](uint8_t damage) {
        Bytes greeting = {'W', 'E', 'F', 'T', 't', 'c', 'p', 1};
        greeting.resize(40);
        memcpy(&greeting[8], identity, 16);
        greeting[16] ^= damage;
        const Descriptor socket = connect_to(target.doors[1]);
        require_syscall(send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL), "send");
        wait_until([&] { return readable(socket.get()); }, "an answer or the end");
        return recv(socket.get(), greeting.data(), 8, 0) > 0;
    };

    EXPECT_TRUE(is_answered(0));
    EXPECT_FALSE(is_answered(1));
}

TEST_F(Strangers, OfAnotherUserGetNoSharedMemoryEvenWithTheAddress)
{
    if (!is_possible([] { become(4242); }))
        GTEST_SKIP() << "this takes the right to become another user";
    const Target target;

    Process([&](const Channel &) {
        become(4242);
        const Descriptor socket = connect_to(target.doors[0]);
        char byte;
        require(readable(socket.get(), 5000) && recv(socket.get(), &byte, 1, 0) == 0,
                "the socket is closed at once, with nothing sent");

        setenv("UCX_TLS", "shm", 1);
        const LogCapture log;
        const Worker worker;
        const Bytes message = pattern(8, 1);
        require(tag_send(worker.connect(target.address), message, 1).wait() == UCS_ERR_UNREACHABLE,
                "the worker is unreachable");
    }).join();
    EXPECT_FALSE(peek(target.worker, 0, 0));
}

// They stay on their way until the socket that this returns is closed.
Descriptor send_descriptors_until_refused()
{
    int ends[2];
    require_syscall(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends), "socketpair");
    const Descriptor sender(ends[0]), passed(require_syscall(eventfd(0, 0), "eventfd"));
    constexpr size_t count = 200;
    alignas(cmsghdr) char control[CMSG_SPACE(count * sizeof(int))];
    auto *header = new (control) cmsghdr{sizeof control, SOL_SOCKET, SCM_RIGHTS};
    std::fill_n(reinterpret_cast<int *>(CMSG_DATA(header)), count, passed.get());
    const msghdr message = {nullptr, 0, nullptr, 0, &control, sizeof control, 0};

    while (sendmsg(sender.get(), &message, 0) >= 0)
        continue;
    require(errno == ETOOMANYREFS, "the limit is reached");
    return Descriptor(ends[1]);
}

// An ordinary user may have only so many descriptors on their way, and a segment is one.
TEST_F(Strangers, CrowdOutAPeerThatCannotPassItsSegmentYetAndItCallsAgain)
{
    if (geteuid() == 0 && !is_possible([] { become(4242); }))
        GTEST_SKIP() << "this takes an ordinary user";
    in_child([] {
        if (geteuid() == 0)
            become(4242);
        const Target target;
        const Worker peer;
        const Bytes message = pattern(8, 1);
        const LogCapture log;
        std::optional<Request> send;
        {
            const Limit limit(RLIMIT_NOFILE, 400);
            const Descriptor crowded = send_descriptors_until_refused();
            send = tag_send(peer.connect(target.address), message, 1);
            settle(0.02);
            flood(target.doors[0]);
            EXPECT_FALSE(send->done());
        }
        receive_pattern(target.worker, 8, 1);
        EXPECT_EQ(send->wait(), UCS_OK);
        EXPECT_EQ(log.text(), "");
    });
}

using BusyPeer = NetworkTest;

// Its connections are made, by the kernel's second try, while it makes no call.
TEST_F(BusyPeer, ThatWasTurnedAwayReconnectsUnnoticed)
{
    in_own_network([] {
        const HostPair pair;
        const SocketAddress door = ipv4("192.0.2.1", 7000);
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        pair.rack.ip("link set b-eth0 nomaster");
        Process peer([&](const Channel &parent) {
            pair.b.enter();
            const LogCapture log;
            const Worker worker;
            Failures failures;
            ucp_ep_h by_address = worker.connect(parent.receive(), &failures);
            ucp_ep_h by_listener = worker.connect(client_params(door, failures));
            parent.send();
            parent.receive_asleep();
            // Nothing answers these second calls yet, and they go on while it makes no call.
            double longest = 0;
            for (int round = 0; round < 10; round++, usleep(5000)) {
                const double start = seconds_now();
                ucp_worker_progress(worker);
                longest = std::max(longest, seconds_now() - start);
            }
            require(longest < 0.45 || is_under_checker(), "progress does not wait for them");
            parent.send();
            parent.receive_asleep();
            send_pattern(by_address, MiB, 1);
            send_pattern(by_listener, MiB, 2);
            require(failures.count == 0 && log.text().empty(), "nothing shows");
            parent.receive();
        });
        pair.a.enter();
        const Target target(door);

        peer.send(target.address);
        peer.receive();
        const size_t descriptors = open_descriptors().size();
        pair.rack.ip("link set b-eth0 master switch");
        sleep_until(target.worker, [&] { return open_descriptors().size() == descriptors + 2; });
        const auto strangers = {flood(target.doors[1]), flood(door)};
        pair.rack.ip("link set b-eth0 nomaster");
        peer.send();
        peer.receive();
        pair.rack.ip("link set b-eth0 master switch");
        sleep_until(target.worker, [&] { return target.server->requests.size() == 1; });
        peer.send();
        receive_pattern(target.worker, MiB, 1);
        receive_pattern(target.worker, MiB, 2);
        peer.send();
        peer.join();
    });
}

} // namespace
} // namespace test
