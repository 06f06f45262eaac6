// Large payloads over several HCAs, and what becomes of an endpoint when one of them fails.
#include "gtest/api/operations.h"

#include <algorithm>
#include <gmock/gmock.h>
#include <random>

namespace test
{
namespace
{

constexpr size_t large = 7 * MiB + 13;

class Rails : public LibraryTest
{
  protected:
    void SetUp() override
    {
        SKIP_WITHOUT_IBMOCK();
        fabric.set("--device mlx5_0,rate=200 --device mlx5_1,rate=100 --device mlx5_2,rate=50");
        environment.set("UCX_TLS", "rc");
        environment.set("UCX_NET_DEVICES", "mlx5_[0-2]:1");
    }

    void open(ucp_err_handling_mode_t mode = UCP_ERR_HANDLING_MODE_PEER, long rails = 3)
    {
        sender.emplace(make_context(context_params(rma_features)));
        receiver.emplace(make_context(context_params(rma_features)));
        ep = connect(*sender, *receiver, failures, mode);
        back = connect(*receiver, *sender, far_failures, mode);
        await_rails(rails, [&] { transfer(ep, *receiver, large); });
    }

    // Rails open on first use, and carry nothing until they have connected.
    void await_rails(long count, const std::function<void()> &action) const
    {
        const auto are_used = [&] {
            const std::vector<double> moved = shares(action);
            return std::count_if(moved.begin(), moved.end(),
                                 [](double share) { return share > 0.01; }) >= count;
        };
        wait_until(are_used, "the rails to connect");
    }

    // Gives any rail that should not be used the time to show.
    void open_with_one_rail()
    {
        open(UCP_ERR_HANDLING_MODE_PEER, 1);
        settle(0.05);
    }

    static ucp_ep_h connect(const Worker &from, const Worker &to, Failures &failures,
                            ucp_err_handling_mode_t mode)
    {
        const Bytes address = to.address();
        ucp_ep_params_t params = ep_params(address);
        failures.watch(params);
        params.err_mode = mode;
        return from.connect(params);
    }

    // Each HCA's share of the bytes that `action` moves.
    std::vector<double> shares(const std::function<void()> &action) const
    {
        std::vector<double> moved;
        for (const char *name : names)
            moved.push_back(-static_cast<double>(fabric.counters(name).tx_bytes));
        action();
        for (size_t i = 0; i < moved.size(); i++)
            moved[i] = (moved[i] + static_cast<double>(fabric.counters(names[i]).tx_bytes)) / large;
        return moved;
    }

    static auto are(double first, double second, double third)
    {
        return testing::Pointwise(testing::DoubleNear(0.01), std::vector{first, second, third});
    }

    std::vector<double> shares_of_a_message() const
    {
        return shares([&] { transfer(ep, *receiver, large); });
    }

    const char *const names[3] = {"mlx5_0", "mlx5_1", "mlx5_2"};
    const Fabric fabric;
    Failures failures, far_failures;
    std::optional<Worker> sender, receiver;
    ucp_ep_h ep = nullptr, back = nullptr;
};

TEST_F(Rails, ShareAMessageByTheirRates)
{
    for (const char *scheme : {"get_zcopy", "put_zcopy"}) {
        environment.set("UCX_RNDV_SCHEME", scheme);
        open();
        EXPECT_THAT(shares_of_a_message(), are(4 / 7.0, 2 / 7.0, 1 / 7.0)) << scheme;
    }
    EXPECT_THAT(transports_of(ep), testing::ElementsAre("rc_verbs/mlx5_0:1", "rc_verbs/mlx5_1:1",
                                                        "rc_verbs/mlx5_2:1"));
}

TEST_F(Rails, AreNotUsedWhereTheReceiversCopyIsSlowerThanOne)
{
    environment.set("UCX_RNDV_SCHEME", "am");
    open_with_one_rail();
    EXPECT_THAT(shares_of_a_message(), are(1, 0, 0));
}

TEST_F(Rails, AreCappedForEachKindOfOperation)
{
    environment.set("UCX_MAX_RNDV_RAILS", "1");
    environment.set("UCX_MAX_RMA_RAILS", "2");
    open_with_one_rail();
    EXPECT_THAT(shares_of_a_message(), are(1, 0, 0));

    const Region region(*receiver, large);
    const RemoteKey key(ep, region.packed_key());
    const Bytes written = pattern(large, 5);
    Bytes read = blank(large);
    const auto write = [&] { put(ep, written, region.address(), key).finish(); };
    await_rails(2, write);
    EXPECT_THAT(shares(write), are(2 / 3.0, 1 / 3.0, 0));
    EXPECT_THAT(shares([&] { get(ep, read, region.address(), key).finish(); }),
                are(2 / 3.0, 1 / 3.0, 0));
    EXPECT_TRUE(same_bytes(read, written));
    EXPECT_TRUE(region.margins_intact());
}

TEST_F(Rails, KeepTheOrderOfAFence)
{
    open();
    fabric.set("--delay 300us");
    const Region region(*receiver, large);
    const RemoteKey key(ep, region.packed_key());
    for (unsigned round = 0; round < 6; round++) {
        const Bytes whole = pattern(large, round), tail = pattern(KiB, 100 + round);
        const bool tail_first = round % 2;
        const auto put_tail = [&] { return put(ep, tail, region.address(large - KiB), key); };
        const auto put_whole = [&] { return put(ep, whole, region.address(), key); };
        Requests puts = {tail_first ? put_tail() : put_whole()};
        ASSERT_EQ(ucp_worker_fence(*sender), UCS_OK);
        puts.push_back(tail_first ? put_whole() : put_tail());
        flush_ep(ep).finish();
        EXPECT_EQ(count_done(puts), 2U);
        EXPECT_TRUE(same_bytes(slice(region.content(), large - KiB, KiB),
                               tail_first ? slice(whole, large - KiB, KiB) : tail));
    }
}

TEST_F(Rails, CarryAPartBetweenThePiecesOfAnEagerMessage)
{
    environment.set("UCX_RNDV_THRESH", "4M");
    environment.set("UCX_ZCOPY_THRESH", "inf");
    open();
    const Bytes striped = pattern(large, 1), eager = pattern(3 * MiB, 2);
    Bytes first = blank(striped.size()), second = blank(eager.size());
    const Request receives[] = {tag_recv(*receiver, first, 1), tag_recv(*receiver, second, 2)};
    finish_all({tag_send(ep, striped, 1), tag_send(ep, eager, 2)});
    EXPECT_TRUE(received(receives[0], first, 1, striped));
    EXPECT_TRUE(received(receives[1], second, 2, eager));
}

TEST_F(Rails, ThatCannotConnectLeaveTheWorkToTheOthers)
{
    sender.emplace();
    receiver.emplace();
    ep = sender->connect(receiver->address(), &failures);
    fabric.set("--port-down mlx5_1");
    await_rails(2, [&] { transfer(ep, *receiver, large); });
    EXPECT_THAT(shares_of_a_message(), are(0.8, 0, 0.2));
    EXPECT_EQ(failures.count, 0);
}

TEST_F(Rails, ThatFailInMidTransferFailTheEndpoint)
{
    open();
    const Bytes message = pattern(large, 1);
    Bytes buffer = blank(large);
    fabric.set("--remove mlx5_2@1");
    const Request receive = tag_recv(*receiver, buffer, 1), send = tag_send(ep, message, 1);
    EXPECT_TRUE(is_error(send.wait()));
    EXPECT_TRUE(is_error(receive.wait()));
    wait_until([&] { return failures.count && far_failures.count; }, "both handlers");
}

TEST_F(Rails, AreOutOfReachOfABufferOnceAForcedCloseHasReturnedIt)
{
    open();
    fabric.set("--delay 20ms");
    const Bytes message = pattern(large, 1);
    Bytes buffer = blank(large);
    const uint64_t reads = fabric.counters("mlx5_2").reads;
    const Request receive = tag_recv(*receiver, buffer, 1), send = tag_send(ep, message, 1);
    wait_until([&] { return fabric.counters("mlx5_2").reads > reads; }, "a part to start");
    close_ep(back, UCP_EP_CLOSE_FLAG_FORCE).finish();
    EXPECT_EQ(receive.wait(), UCS_ERR_CANCELED);
    buffer = blank(large);
    send.wait();
    settle(0.06);
    EXPECT_TRUE(same_bytes(buffer, blank(large)));
}

class Failover : public Rails
{
  protected:
    // Messages of many sizes and additions to a counter, with `fault` in the middle of them.
    void expect_all_once_and_in_order(const std::string &fault)
    {
        constexpr size_t count = 120;
        const auto size_of = [](size_t i) { return i % 10 == 3 ? MiB + i : 1 + i * i; };
        const Region counter(*receiver, 8);
        counter.fill(Bytes(8, 0));
        const RemoteKey key(ep, counter.packed_key());
        const uint64_t one = 1;
        std::vector<Bytes> messages(count), buffers(count);
        Requests sends, receives;

        fabric.set(fault);
        for (size_t i = 0; i < count; i++) {
            messages[i] = pattern(size_of(i), i);
            buffers[i] = blank(size_of(i));
            receives.push_back(tag_recv(*receiver, buffers[i], 0, 0));
            sends.push_back(tag_send(ep, messages[i], i));
            sends.push_back(
                atomic(ep, UCP_ATOMIC_OP_ADD, 8, &one, nullptr, counter.address(), key));
            progress();
        }
        for (size_t i = 0; i < count; i++)
            ASSERT_TRUE(received(receives[i], buffers[i], i, messages[i])) << "message " << i;
        finish_all(sends);
        flush_ep(ep).finish();
        EXPECT_TRUE(same_bytes(counter.content(), copy_of(&count, 8)));
        EXPECT_FALSE(peek(*receiver, 0, 0));
        transfer(back, *sender, MiB);
        EXPECT_EQ(failures.count + far_failures.count, 0);
    }
};

TEST_F(Failover, StillMovesLargePayloadsByRdmaOnEveryRail)
{
    open(UCP_ERR_HANDLING_MODE_FAILOVER);
    const uint64_t reads = fabric.counters().reads;
    EXPECT_THAT(shares_of_a_message(), are(4 / 7.0, 2 / 7.0, 1 / 7.0));
    EXPECT_EQ(fabric.counters().reads, reads + 1);
}

TEST_F(Failover, SurvivesTheLossOfARail)
{
    open(UCP_ERR_HANDLING_MODE_FAILOVER);
    expect_all_once_and_in_order("--remove mlx5_1@4");
    EXPECT_THAT(shares_of_a_message(), are(0.8, 0, 0.2));
}

TEST_F(Failover, SurvivesTheLossOfTheMainLink)
{
    open(UCP_ERR_HANDLING_MODE_FAILOVER);
    expect_all_once_and_in_order("--port-down mlx5_0@60");
    EXPECT_EQ(transports_of(ep).front(), "rc_verbs/mlx5_1:1");
}

TEST_F(Failover, SurvivesTheLossOfALinkThatHasCarriedNothingYet)
{
    sender.emplace();
    receiver.emplace();
    const auto settle_receiver = [&] {
        for (const double end = seconds_now() + 0.3; seconds_now() < end;)
            ucp_worker_progress(*receiver);
    };
    ep = connect(*sender, *receiver, failures, UCP_ERR_HANDLING_MODE_FAILOVER);
    ucp_worker_progress(*sender);
    settle_receiver();
    back = connect(*receiver, *sender, far_failures, UCP_ERR_HANDLING_MODE_FAILOVER);
    fabric.set("--port-down mlx5_0");
    settle_receiver();
    transfer(back, *sender);
    transfer(ep, *receiver);
    EXPECT_EQ(failures.count + far_failures.count, 0);
}

TEST_F(Failover, EndsOnTcpWhenNoHcaIsLeft)
{
    environment.set("UCX_TLS", "ib,tcp");
    environment.set("UCX_NET_DEVICES", "mlx5_[0-1]:1,lo");
    open(UCP_ERR_HANDLING_MODE_FAILOVER, 2);
    expect_all_once_and_in_order("--remove mlx5_0@50 --port-down mlx5_1@90");
    EXPECT_EQ(transports_of(ep).front(), "tcp/lo");
    close_ep(ep).finish();
    close_ep(back).finish();
}

TEST_F(Failover, FailsOnceNoRouteIsLeft)
{
    open(UCP_ERR_HANDLING_MODE_FAILOVER);
    fabric.set("--remove mlx5_0 --remove mlx5_1 --remove mlx5_2");
    const Bytes message = pattern(8, 1);
    EXPECT_TRUE(is_error(tag_send(ep, message, 1).wait()));
    wait_until([&] { return failures.count && far_failures.count; }, "both handlers");
}

TEST_F(Failover, TellsAtOnceOfAPeerThatHasLeft)
{
    open(UCP_ERR_HANDLING_MODE_FAILOVER);
    receiver.reset();
    wait_until([&] { return failures.count; }, "the handler");
    EXPECT_EQ(failures.status, UCS_ERR_CONNECTION_RESET);
}

TEST_F(Failover, ConnectsAtAnyMomentOfThePeersClose)
{
    environment.set("UCX_NET_DEVICES", "mlx5_0:1,lo");
    for (const char *transport : {"rc", "tcp"}) {
        environment.set("UCX_TLS", transport);
        sender.emplace();
        receiver.emplace();
        std::mt19937 random(1);
        const auto take_turns = [&](unsigned turns) {
            while (turns--) {
                const Worker &worker = random() % 2 ? *sender : *receiver;
                for (unsigned rounds = 1U << random() % 9; rounds--;)
                    ucp_worker_progress(worker);
            }
        };
        for (unsigned round = 0; round < 80; round++) {
            back = connect(*receiver, *sender, far_failures, UCP_ERR_HANDLING_MODE_FAILOVER);
            const Request closing = close_ep(back);
            take_turns(round % 40);
            ep = connect(*sender, *receiver, failures, UCP_ERR_HANDLING_MODE_FAILOVER);
            take_turns(8);
            transfer(ep, *receiver);
            finish_all({closing, close_ep(ep)});
        }
        EXPECT_EQ(failures.count, 0) << transport;
    }
}

TEST_F(Failover, KeepsSharedMemoryAsItIs)
{
    environment.set("UCX_TLS", "shm,rc");
    open(UCP_ERR_HANDLING_MODE_FAILOVER, 0);
    EXPECT_THAT(transports_of(ep), testing::ElementsAre("shm/memory"));
    const Bytes message = pattern(8, 1);
    EXPECT_TRUE(tag_send(ep, message, 1).done());
}

} // namespace
} // namespace test
