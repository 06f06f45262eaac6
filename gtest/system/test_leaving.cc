// What becomes of the sends that had completed when their process ends.
#include "gtest/system/peers.h"

#include <thread>
#include <unistd.h>

namespace test
{
namespace
{

using Leaving = VariantTest;

// Returns how many small messages left at once, before the link was full.
size_t fill(ucp_ep_h ep)
{
    const ucp_request_param_t at_once = with_attr(UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL);
    static const Bytes payload = pattern(KiB, 1);
    size_t sent = 0;

    for (size_t size : {KiB, size_t(0)}) {
        while (!ucp_am_send_nbx(ep, 0, nullptr, 0, payload.data(), size, &at_once))
            sent++;
    }
    return sent;
}

TEST_P(Leaving, WorkerStillSendsTheRepliesThatFoundNoRoom)
{
    const ucp_params_t params = context_params(polling_features);
    Process peer([&](const Channel &parent) {
        const Worker worker(make_context(params));
        ucp_ep_h ep = shake_hands(parent, worker);
        await_message(worker, 1);
        parent.receive();
        const size_t sent = fill(ep);
        receive_pattern(worker, 8, 1);
        parent.send(copy_of(&sent, sizeof sent));
    });
    const Worker worker(make_context(params));
    size_t arrived = 0;
    const AmHandler handler(worker, 0, [&](auto &&...) { return arrived++, UCS_OK; });
    const Bytes message = pattern(8, 1);

    const Request send = tag_send_sync(shake_hands(peer, worker), message, 1);
    settle();
    peer.send();
    const Bytes sent = peer.receive_asleep();
    usleep(50000);
    EXPECT_EQ(send.wait(), UCS_OK);
    // If both sides made a link, the reply came by the other one.
    wait_until([&] { return copy_of(&arrived, sizeof arrived) == sent; }, "all the messages");
    peer.join();
}

TEST_P(Leaving, ProcessWithALiveWorkerDeliversWhatItSentThoughThePeerWrites)
{
    const ucp_params_t params = context_params(polling_features);
    Process peer([&](const Channel &parent) {
        const Worker worker(make_context(params));
        ucp_ep_h ep = shake_hands(parent, worker);
        const Bytes payload = pattern(KiB, 1), no_header;
        size_t sent = 0;
        parent.receive_asleep();
        for (; sent < 1000; sent++) {
            const Request send = am_send(ep, 0, no_header, payload);
            progress();
            if (!send.done())
                break;
        }
        parent.send(copy_of(&sent, sizeof sent));
        exit(0);
    });
    const Worker worker(make_context(params));
    size_t arrived = 0, sent = 0;
    const AmHandler handler(worker, 0, [&](auto &&...) { return arrived++, UCS_OK; });
    ucp_ep_h ep = shake_hands(peer, worker);
    const Bytes message = pattern(8, 1);

    peer.send();
    memcpy(&sent, peer.receive_asleep().data(), sizeof sent);
    usleep(100000);
    const Request late = tag_send(ep, message, 1);
    wait_until([&] { return arrived >= sent; }, "every completed send");
    EXPECT_GT(sent, 10u);
    late.wait();
    peer.join();
}

RUN_OVER(Leaving, transports({"shm", "tcp4"}));

// A peer that sends active messages, says how many completed, and ends.
class Ending : public VariantTest
{
  protected:
    using Step = std::function<void(const Worker &, const Channel &parent)>;

    static void exit_on_cue(const Worker &, const Channel &parent)
    {
        parent.receive_asleep();
        exit(0);
    }

    void start(size_t most, const Step &end)
    {
        peer.emplace([&](const Channel &parent) {
            const Worker own(make_context(context_params(polling_features)));
            ucp_ep_h ep = own.connect(parent.receive());
            send_pattern(ep, 8, 1);
            parent.send(own.address());
            parent.receive_asleep();
            const Bytes payload = pattern(KiB, 1), no_header;
            size_t count = 0;
            for (; count < most; count++) {
                const Request send = am_send(ep, 0, no_header, payload);
                for (int round = 0; round < 100 && !send.done(); round++)
                    progress();
                if (!send.done())
                    break;
            }
            parent.send(copy_of(&count, sizeof count));
            end(own, parent);
        });
        worker.emplace(make_context(context_params(polling_features)));
        handler.emplace(*worker, 0, [this](auto &&...) { return arrived++, UCS_OK; });
        peer->send(worker->address());
        receive_pattern(*worker, 8, 1);
        address = peer->receive();
    }

    void let_it_send()
    {
        peer->send();
        memcpy(&sent, peer->receive_asleep().data(), sizeof sent);
    }

    void expect_all_and_no_error()
    {
        wait_until([&] { return arrived >= sent; }, "every completed send");
        settle(0.02);
        EXPECT_GT(sent, 0u);
        EXPECT_EQ(log.text(), "");
    }

    const LogCapture log;
    std::optional<Process> peer;
    std::optional<Worker> worker;
    std::optional<AmHandler> handler;
    Bytes address;
    size_t sent = 0, arrived = 0;
};

using EndingOnTcp = Ending;

TEST_P(EndingOnTcp, AbruptlyDeliversAllIfThePeerOnlyReceivesAndCloses)
{
    start(1000, [](auto &&...) { _exit(0); });
    ucp_ep_h ep = worker->connect(address);
    let_it_send();
    peer->join_asleep();
    close_ep(ep).finish();
    expect_all_and_no_error();
}

TEST_P(EndingOnTcp, AbruptlyIsAnErrorAtAPeerWhoseWriteCutsTheStream)
{
    start(1000, [](auto &&...) { raise(SIGKILL); });
    ucp_ep_h ep = worker->connect(address);
    let_it_send();
    peer->kill();
    const Bytes message = pattern(8, 1);
    tag_send(ep, message, 1).wait();
    wait_until([&] { return log.errors(); }, "the report");
    EXPECT_LT(arrived, sent);
    EXPECT_TRUE(contains(log.text(), "its last messages may be lost")) << log.text();
    EXPECT_EQ(flush_ep(ep).wait(), UCS_ERR_CONNECTION_RESET);
}

TEST_P(EndingOnTcp, ByExitIsNoErrorThoughInputWasUnread)
{
    start(20, exit_on_cue);
    ucp_ep_h ep = worker->connect(address);
    let_it_send();
    send_pattern(ep, 8, 1);
    peer->send();
    peer->join_asleep();
    expect_all_and_no_error();
    EXPECT_EQ(flush_ep(ep).wait(), UCS_OK);
}

RUN_OVER(EndingOnTcp, transports({"tcp4"}));

class EndingOnAFabric : public Ending
{
  protected:
    void start_on_a_slow_one(const Step &end)
    {
        start(20, end);
        fabric->set("--delay 50ms --ud-loss 20%");
    }
};

TEST_P(EndingOnAFabric, ByExitDeliversAllAndTellsThePeer)
{
    SKIP_WITHOUT_IBMOCK();
    start_on_a_slow_one([](auto &&...) { exit(0); });
    Failures failures;
    worker->connect(address, &failures);
    let_it_send();
    peer->join_asleep();
    expect_all_and_no_error();
    if (over("rc")) { // on UD that news is one datagram, which may be lost
        EXPECT_EQ(failures.status, UCS_ERR_CONNECTION_RESET);
    }
}

TEST_P(EndingOnAFabric, ByExitDeliversAllWhileAnotherThreadMakesProgress)
{
    SKIP_WITHOUT_IBMOCK();
    if (is_under_checker())
        GTEST_SKIP() << "exit() under a thread that still runs is a race by nature";
    start_on_a_slow_one([](const Worker &own, const Channel &) {
        std::thread([&] {
            for (;; usleep(100))
                ucp_worker_progress(own);
        }).detach();
        exit(0);
    });
    let_it_send();
    peer->join_asleep();
    expect_all_and_no_error();
}

// A wait for the peer would end in a warning.
TEST_P(EndingOnAFabric, ByExitDoesNotWaitForAPeerThatHasLeft)
{
    start(20, exit_on_cue);
    let_it_send();
    expect_all_and_no_error();
    handler.reset();
    worker.reset();
    peer->send();
    peer->join_asleep();
    EXPECT_EQ(log.text(), "");
}

TEST_P(EndingOnAFabric, AbruptlyIsAnErrorEvenAtAPeerThatOnlyReceives)
{
    environment.set("UCX_UD_TIMEOUT", "500ms");
    environment.set("UCX_KEEPALIVE_INTERVAL", "100ms");
    start(20, [](auto &&...) { _exit(0); });
    let_it_send();
    wait_until([&] { return contains(log.text(), "lost peer"); }, "the report");
    EXPECT_EQ(log.errors(), 1u);
}

RUN_OVER(EndingOnAFabric, transports({"rc", "ud"}));

} // namespace
} // namespace test
