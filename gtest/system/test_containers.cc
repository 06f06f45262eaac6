// Under the restrictions of containers Weft takes the next best way by itself.
#include "gtest/system/hosts.h"
#include "gtest/system/peers.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace test
{
namespace
{

using Body = std::function<void()>;
using Confinement = std::function<void(const Body &)>;

constexpr size_t steps = 150;

void unconfined(const Body &body)
{
    body();
}

Confinement after(const Body &restriction)
{
    return [=](const Body &body) { restriction(), body(); };
}

// A new PID namespace holds only children.
Confinement within(int namespaces)
{
    return [=](const Body &body) {
        enter_new(geteuid() ? namespaces | CLONE_NEWUSER : namespaces);
        in_child(body);
    };
}

void expect_traffic(const Confinement &one, const Confinement &other, const std::string &transport,
                    const Body &once_under_way = nullptr)
{
    const auto side = [&](const Confinement &confined, const Channel &channel, bool first) {
        in_child([&] {
            const LogCapture log;
            confined([&] { EXPECT_EQ(trade(channel, first, steps, once_under_way), transport); });
            EXPECT_EQ(log.text(), "");
        });
    };
    Process peer([&](const Channel &parent) { side(other, parent, false); });

    side(one, peer, true);
    peer.join_asleep();
}

class Container : public LibraryTest
{
  protected:
    Container()
    {
        environment.set("UCX_TLS", "self,shm,tcp");
    }
};

#define SKIP_UNLESS_POSSIBLE(confinement)            \
    if (!is_possible([&] { (confinement)([] {}); })) \
    GTEST_SKIP() << "this process may not set up " #confinement

void deny_cross_process_copy()
{
    deny_system_call(SYS_process_vm_readv);
    deny_system_call(SYS_process_vm_writev);
    deny_system_call(SYS_userfaultfd);
}

TEST_F(Container, DeniesCrossProcessCopyFromTheStartOrLater)
{
    for (const char *scheme : {"auto", "get_zcopy", "put_zcopy"}) {
        environment.set("UCX_RNDV_SCHEME", scheme);
        expect_traffic(after(deny_cross_process_copy), unconfined, "shm/memory");
        expect_traffic(unconfined, unconfined, "shm/memory", deny_cross_process_copy);
    }
}

TEST_F(Container, DeniesSharedMemoryItself)
{
    const auto deny_segments = after([] { deny_system_call(SYS_memfd_create); });
    expect_traffic(deny_segments, deny_segments, "tcp/lo");
}

TEST_F(Container, DeniesRandomNumbersAndGetsNoGuessableSecret)
{
    in_child([] {
        const Context context = make_context(context_params(all_features));
        const ucp_worker_params_t worker_params = {};
        ucp_mem_map_params_t map_params = {};
        map_params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
        map_params.address = &map_params;
        map_params.length = sizeof map_params;
        const Worker worker(context);
        Failures failures;
        const Server server(worker, SocketAddress::loopback(AF_INET));
        const ucp_ep_params_t dialing = client_params(server.address, failures);
        const LogCapture log;
        ucp_worker_h second;
        ucp_mem_h memory;
        ucp_ep_h ep;

        deny_system_call(SYS_getrandom);
        EXPECT_EQ(ucp_worker_create(context.get(), &worker_params, &second), UCS_ERR_IO_ERROR);
        EXPECT_EQ(ucp_mem_map(context.get(), &map_params, &memory), UCS_ERR_IO_ERROR);
        EXPECT_EQ(ucp_ep_create(worker, &dialing, &ep), UCS_ERR_IO_ERROR);
        EXPECT_EQ(occurrences(log.text(), "getrandom: Operation not permitted"), 3u);
    });
}

// With one each, both processes are number 1, and each would find itself under the other's.
TEST_F(Container, HasItsOwnProcessNumbers)
{
    const Confinement own_numbers = [](const Body &body) {
        within(CLONE_NEWPID | CLONE_NEWNS)([&] {
            require_syscall(mount("proc", "/proc", "proc", 0, nullptr), "mounting /proc");
            body();
        });
    };
    SKIP_UNLESS_POSSIBLE(own_numbers);
    environment.set("UCX_RNDV_SCHEME", "get_zcopy");
    expect_traffic(own_numbers, own_numbers, "shm/memory");
    expect_traffic(own_numbers, unconfined, "shm/memory");
}

TEST_F(Container, HasItsOwnUsersAndIpc)
{
    const Confinement own_users = within(CLONE_NEWUSER | CLONE_NEWIPC);
    SKIP_UNLESS_POSSIBLE(own_users);
    in_child([&] {
        if (geteuid() == 0 && is_possible([&] { become(4242), own_users([] {}); }))
            become(4242);
        expect_traffic(own_users, own_users, "shm/memory");
        expect_traffic(own_users, unconfined, "shm/memory");
    });
}

TEST_F(Container, HasASmallDevShm)
{
    const Confinement small = [](const Body &body) {
        within(CLONE_NEWNS)([&] {
            require_syscall(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m"),
                            "mounting /dev/shm");
            const Worker worker(make_context(context_params(rma_features)));
            const Region larger(worker, 80 * MiB, Origin::library);
            body();
        });
    };
    SKIP_UNLESS_POSSIBLE(within(CLONE_NEWNS));
    expect_traffic(small, unconfined, "shm/memory");
}

TEST_F(Container, RunsAsAnOrdinaryUserOrAsAnother)
{
    const Confinement one_user = after([] { become(4242); }), another = after([] { become(4243); });
    SKIP_UNLESS_POSSIBLE(one_user);
    expect_traffic(one_user, one_user, "shm/memory");
    expect_traffic(one_user, another, "tcp/lo");
    expect_traffic(one_user, unconfined, "tcp/lo");
}

using NetworkContainer = NetworkTest;

TEST_F(NetworkContainer, IsReachedByTcp)
{
    in_own_network([] {
        const HostPair pair;
        pair.plug_both("eth0", "192.0.2.1/24", "192.0.2.2/24");
        expect_traffic(after([&] { pair.a.enter(); }), after([&] { pair.b.enter(); }), "tcp/eth0");
    });
}

// The limit that leaves so many descriptors free.
rlim_t leaving(size_t free)
{
    const std::set<int> taken = open_descriptors();
    int limit = 0;

    while (taken.count(limit) || free-- > 0)
        limit++;
    return limit;
}

class Shortage : public VariantTest
{
  protected:
    // Under ever milder limits two workers try to meet. Once the limit is gone, they can.
    static void expect_recovery(const std::function<Limit(size_t)> &limit)
    {
        const LogCapture log;
        const std::set<int> descriptors = open_descriptors();
        bool succeeded = false;
        size_t level = 0;

        for (; !succeeded; level++) {
            ASSERT_LT(level, 40u);
            const Context context = make_context(context_params(all_features));
            std::optional<Worker> one, other;
            std::optional<Request> send;
            const Bytes message = pattern(8, 1);
            try {
                const Limit in_force = limit(level);
                one.emplace(context);
                other.emplace(context);
                send = tag_send_sync(one->connect(other->address()), message, 1);
                settle(0.02);
                succeeded = peek(*other, 1).has_value();
            } catch (const std::exception &) {
                send.reset();
            }
            // A peer that could not be accepted has only waited.
            if (send && !send->done()) {
                receive_pattern(*other, 8, 1);
                send->finish();
            }
            if (other) {
                transfer(one->connect(other->address()), *other, MiB);
                transfer(other->connect(one->address()), *one, MiB);
            }
        }
        EXPECT_GT(level, 1u);
        EXPECT_EQ(open_descriptors(), descriptors);
    }
};

TEST_P(Shortage, OfDescriptorsIsAnErrorAndPasses)
{
    expect_recovery([](size_t level) { return Limit(RLIMIT_NOFILE, leaving(level)); });
}

RUN_OVER(Shortage, transports({"shm", "tcp4"}));

using MemoryShortage = Shortage;

// Sanitizers and Valgrind die when they cannot map memory of their own.
TEST_P(MemoryShortage, IsAnErrorAndPasses)
{
    if (is_under_checker())
        GTEST_SKIP() << "a checker manages this process's memory";
    in_child([] {
        expect_recovery([](size_t level) {
            return Limit(RLIMIT_AS, memory_status("VmSize") + (2 * level + 1) * MiB / 2);
        });
    });
}

RUN_OVER(MemoryShortage, transports({"shm"}));

} // namespace
} // namespace test
