// How soon a peer's end is known, and that nothing else passes for it.
#include "gtest/system/peers.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <unistd.h>

namespace test
{
namespace
{

class Death : public VariantTest
{
  protected:
    Death()
    {
        environment.set("UCX_UD_TIMEOUT", "500ms");
        environment.set("UCX_KEEPALIVE_INTERVAL", "100ms");
        environment.set("UCX_LOG_LEVEL", "fatal");
    }

    const Bytes message = pattern(MiB, 1);
};

TEST_P(Death, EndsRequestsPromptlyInEveryModeAndSparesOtherEndpoints)
{
    const Worker worker(make_context(context_params(all_features)));

    for (auto mode :
         {UCP_ERR_HANDLING_MODE_NONE, UCP_ERR_HANDLING_MODE_PEER, UCP_ERR_HANDLING_MODE_FAILOVER}) {
        Process peer([](const Channel &parent) {
            const Worker own;
            parent.send(own.address());
            receive_pattern(own, 8, 1);
            parent.receive();
        });
        Failures failures;
        const Bytes address = peer.receive();
        ucp_ep_params_t params = ep_params(address);
        failures.watch(params);
        params.err_mode = mode;
        ucp_ep_h ep = worker.connect(params);
        send_pattern(ep, 8, 1);
        const Request send = tag_send_sync(ep, message, 2);
        settle();
        EXPECT_EQ(transports_of(ep).at(0), GetParam().resource) << "in mode " << mode;

        peer.kill();
        const double start = seconds_now();
        sleep_until(worker, [&] { return send.done(); });
        EXPECT_LT(seconds_now() - start, over("rc") || over("ud") ? 5 : 1);
        EXPECT_TRUE(is_error(send.status()));
        settle();
        EXPECT_EQ(failures.count, mode != UCP_ERR_HANDLING_MODE_NONE);
        EXPECT_EQ(close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE).wait(), UCS_OK);
    }
    const Worker bystander;
    transfer(worker.connect(bystander.address()), bystander, MiB);
}

TEST_P(Death, IsNotDeclaredOfAStoppedPeer)
{
    environment.set("UCX_UD_TIMEOUT", "inf");
    constexpr size_t count = 300;
    Process peer([](const Channel &parent) {
        const Worker worker;
        shake_hands(parent, worker);
        raise(SIGSTOP);
        for (size_t i = 0; i < count; i++)
            receive_pattern(worker, 64 * KiB, 1);
        parent.receive();
    });
    const Worker worker(make_context(context_params(all_features)));
    Failures failures;
    ucp_ep_h ep = shake_hands(peer, worker, &failures);
    Requests sends;

    await_stop(peer);
    while (sends.size() < count)
        sends.push_back(tag_send(ep, {message.data(), 64 * KiB}, 1));
    doze(worker, 1);
    kill(peer.pid(), SIGCONT);
    finish_all(sends);
    EXPECT_EQ(failures.count, 0);
    peer.send();
    peer.join();
}

RUN_OVER(Death, transports({"shm", "tcp4", "rc", "ud"}));

using ForkedChild = VariantTest;

// As the workers of a data loader do.
TEST_P(ForkedChild, DoesNotHideItsParentsDeath)
{
    Process peer([](const Channel &parent) {
        const Worker worker;
        shake_hands(parent, worker);
        parent.send(worker.address());
        if (fork() == 0)
            parent.send();
        parent.receive_asleep();
        _exit(0);
    });
    const LogCapture log;
    const Worker worker;
    Failures linked, latecomer;

    shake_hands(peer, worker, &linked);
    const Bytes address = peer.receive();
    peer.receive();
    peer.kill();
    worker.connect(address, &latecomer);
    wait_until([&] { return linked.count && latecomer.count; }, "both error handlers");
    peer.send();
}

TEST_P(ForkedChild, LeavesItsParentsLinksAlone)
{
    std::optional<Worker> worker(std::in_place);
    const Worker other;
    ucp_ep_h ep = worker->connect(other.address());

    transfer(ep, other);
    Process([&](const Channel &) { worker.reset(); }).join_asleep();
    settle(0.02);
    transfer(ep, other, MiB);
}

RUN_OVER(ForkedChild, transports({"shm", "tcp4"}));

using ForkedChildOnAFabric = VariantTest;

// The kernel ends the queue pairs with the last use of the HCA's open file, as it does a lock on
// it.
TEST_P(ForkedChildOnAFabric, DoesNotHoldItsParentsHcaOpen)
{
    SKIP_WITHOUT_IBMOCK();
    Process peer([](const Channel &parent) {
        const Worker worker;
        shake_hands(parent, worker);
        for (int fd : open_descriptors()) {
            const std::string path =
                "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(fd);
            std::error_code error;
            if (contains(std::filesystem::read_symlink(path, error), "uverbs")) {
                require_syscall(flock(fd, LOCK_EX), "flock");
                parent.send(copy_of(path.c_str(), path.size() + 1));
                break;
            }
        }
        if (fork() == 0) {
            parent.send();
            parent.receive_asleep();
            _exit(0);
        }
        pause();
    });
    const LogCapture log;
    const Worker worker;
    shake_hands(peer, worker);
    const Bytes path = peer.receive();
    const Descriptor hca(open(reinterpret_cast<const char *>(path.data()), O_RDONLY | O_CLOEXEC));
    const auto is_released = [&] { return flock(hca.get(), LOCK_EX | LOCK_NB) == 0; };

    peer.receive();
    EXPECT_FALSE(is_released());
    peer.kill();
    EXPECT_NO_THROW(wait_until(is_released, "the HCA's file to be released"));
    peer.send();
}

RUN_OVER(ForkedChildOnAFabric, transports({"rc"}));

using Reset = VariantTest;

// As a firewall does that has lost its state. Returns how many it has reset.
size_t reset_connections(const std::set<int> &except)
{
    size_t count = 0;
    for (int fd : open_descriptors()) {
        sockaddr_storage far = {};
        socklen_t length = sizeof far;
        if (except.count(fd) || getpeername(fd, reinterpret_cast<sockaddr *>(&far), &length) ||
            far.ss_family != AF_INET)
            continue;
        const sockaddr nowhere = {AF_UNSPEC, {}};
        count += connect(fd, &nowhere, sizeof nowhere) == 0;
    }
    return count;
}

TEST_P(Reset, OfTheOnlyConnectionIsSurvivedInFailoverMode)
{
    endpoints_fail_over = true;
    const std::set<int> earlier = open_descriptors();
    const Worker sender, receiver;
    Failures failures;
    ucp_ep_h ep = sender.connect(receiver.address(), &failures);
    const Bytes message = pattern(MiB, 1);

    transfer(ep, receiver);
    for (int round = 0; round < 30; round++) {
        Bytes buffer = blank(message.size());
        const Request receive = tag_recv(receiver, buffer, 1), send = tag_send(ep, message, 1);
        for (int turn = 0; turn < round % 5; turn++)
            progress();
        ASSERT_GT(reset_connections(earlier), 0u);
        ASSERT_EQ(send.wait(), UCS_OK);
        ASSERT_TRUE(received(receive, buffer, 1, message));
        transfer(ep, receiver);
    }
    EXPECT_FALSE(peek(receiver, 0, 0));
    EXPECT_EQ(failures.count, 0);
}

RUN_OVER(Reset, transports({"tcp4"}));

using Closing = VariantTest;

// Both sides stop at random moments of their own. The first always closes by force.
void close_in_the_midst(const Channel &other, bool first)
{
    const Worker worker(make_context(context_params(polling_features)));
    std::mt19937 random(2 * mix_seed() + first);

    for (unsigned round = 0; round < scale("WEFT_CLOSES", 12); round++) {
        Failures failures;
        mixed::Traffic traffic(worker, other, round, first, 400, round % 2 ? &failures : nullptr);
        traffic.tolerate_loss();
        for (auto turns = random() % (1 << random() % 12); turns > 0; turns--) {
            progress();
            traffic.advance();
        }
        const Request closing = traffic.close(first || random() % 2 ? UCP_EP_CLOSE_FLAG_FORCE : 0);
        // A synchronous send outlasts a graceful close, until the other side has matched it.
        wait_until([&] { return traffic.advance(), closing.done() && !traffic.is_sending(); },
                   "the close");
        other.send();
        wait_until([&] { return traffic.advance(), other.has_spoken(); }, "the other's close");
        other.receive();
        wait_until([&] { return traffic.wind_up(); }, "every request to end");
    }
    other.send();
    other.receive();
}

TEST_P(Closing, AnUnusedEndpointLeavesNoLinkForStreamDataThatComesLater)
{
    const Context context = make_context(context_params(polling_features));
    const Worker one(context), other(context);
    const Bytes address = one.address(), message = pattern(8, 1);
    ucp_ep_h unused = one.connect(other.address());
    const size_t descriptors = open_descriptors().size();

    close_ep(unused).finish();
    settle();
    ucp_ep_h ep = other.connect(address);
    stream_send(ep, message).finish();
    close_ep(ep).finish();
    settle(0.02);
    wait_until([&] { return open_descriptors().size() <= descriptors; }, "the link to go");
}

TEST_P(Closing, AtAnyMomentFromBothSidesEndsEveryRequest)
{
    environment.set("UCX_LOG_LEVEL", "fatal");
    Process peer([](const Channel &parent) { close_in_the_midst(parent, false); });

    close_in_the_midst(peer, true);
    peer.join();
}

RUN_OVER(Closing, transports({"shm", "tcp4", "rc", "ud"}));

} // namespace
} // namespace test
