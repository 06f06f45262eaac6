// What only shared memory promises.
#include "gtest/support/checker.h"
#include "gtest/support/fixture.h"
#include "gtest/support/process.h"

namespace test
{
namespace
{

class SleepingSender : public VariantTest
{
  protected:
    // The peer starts these sends, and makes no other call until all of them have been received.
    static void check_arrival(const std::vector<size_t> &sizes, bool connected_before = true)
    {
        SKIP_UNDER("qemu-user has no process_vm_readv", "qemu");
        Process peer([&](const Channel &parent) {
            const Worker worker;
            ucp_ep_h ep = parent.connect(worker);
            std::vector<Bytes> messages;
            Requests sends;

            if (connected_before)
                transfer(ep, worker, MiB);
            for (size_t size : sizes) {
                messages.push_back(pattern(size, sends.size()));
                sends.push_back(tag_send(ep, messages.back(), sends.size()));
            }
            parent.receive_asleep();
            finish_all(sends);
        });
        const Worker worker;
        ucp_ep_h ep = peer.connect(worker);

        if (connected_before)
            transfer(ep, worker, MiB);
        for (size_t i = 0; i < sizes.size(); i++)
            receive_pattern(worker, sizes[i], i);
        peer.send();
        peer.join();
    }
};

TEST_P(SleepingSender, Delivers64KiB)
{
    check_arrival({64 * KiB});
}

TEST_P(SleepingSender, Delivers1MiB)
{
    check_arrival({MiB});
}

TEST_P(SleepingSender, Delivers8MiB)
{
    check_arrival({8 * MiB});
}

TEST_P(SleepingSender, DeliversSeveralAtOnce)
{
    check_arrival({8 * MiB, 8, 64 * KiB, MiB, 64 * KiB, 3 * MiB + 1, 100});
}

TEST_P(SleepingSender, DeliversItsVeryFirstMessage)
{
    check_arrival({8 * MiB}, false);
}

RUN_OVER(SleepingSender, transports({"shm"}));

using Crowd = VariantTest;

// Of so many busy links, the idle ones are parked within a few polls, and not at a tick.
TEST_P(Crowd, LosesNothingAtAnyMomentOfParking)
{
    const Worker sender, receiver;
    std::vector<ucp_ep_h> eps;
    for (size_t i = 0; i < 150; i++) {
        eps.push_back(sender.connect(receiver.address()));
        transfer(eps.back(), receiver);
    }
    for (size_t polls = 0; polls < 60; polls++) {
        const Bytes message = pattern(8, polls);
        Requests sends;
        for (size_t i = 0; i < eps.size(); i++)
            sends.push_back(tag_send(eps[i], message, i));
        for (size_t i = 0; i < eps.size(); i++) {
            Bytes buffer = blank(message.size());
            ASSERT_TRUE(received(tag_recv(receiver, buffer, i), buffer, i, message));
        }
        finish_all(sends);
        for (size_t poll = 0; poll < polls; poll++)
            ucp_worker_progress(receiver);
    }
}

RUN_OVER(Crowd, transports({"shm"}));

} // namespace
} // namespace test
