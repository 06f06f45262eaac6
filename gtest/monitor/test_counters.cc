// What a sample of a worker says after known traffic.
#include "gtest/api/operations.h"

extern "C" {
#include "monitor/sample.h"
}

#include <atomic>
#include <fcntl.h>
#include <malloc.h>
#include <random>
#include <thread>
#include <unistd.h>

namespace test
{
namespace
{

using Traffic = std::pair<uint64_t, uint64_t>; // messages and bytes

struct Look {
    explicit Look(ucp_worker_h worker)
    {
        const int memory = open("/proc/self/mem", O_RDONLY);
        wf_sample_t sample = {};
        wf_sample_worker(&sample, memory, reinterpret_cast<uintptr_t>(worker), WF_SAMPLE_TO_WATCH);
        close(memory);
        if (const wf_worker_sample_t *found = sample.workers) {
            counted.assign(found->counted, found->counted + found->count);
            waits.assign(found->waits, found->waits + found->wait_count);
            is_exact = found->is_exact;
        }
        wf_sample_free(&sample);
    }

    uint64_t sum(wf_counter_t counter, wf_subject_t subject = WF_OF_WORKER,
                 const std::string &id = "") const
    {
        uint64_t total = 0;
        for (const wf_counted_t &each : counted) {
            if (each.subject == subject && std::string(each.id).find(id) == 0)
                total += each.values[counter];
        }
        return total;
    }
    Traffic sent(wf_subject_t subject = WF_OF_WORKER, const std::string &id = "") const
    {
        return {sum(WF_TX_MESSAGES, subject, id), sum(WF_TX_BYTES, subject, id)};
    }
    Traffic received(wf_subject_t subject = WF_OF_WORKER) const
    {
        return {sum(WF_RX_MESSAGES, subject), sum(WF_RX_BYTES, subject)};
    }
    std::vector<uint64_t> tags(wf_wait_kind_t kind) const
    {
        std::vector<uint64_t> found;
        for (const wf_wait_t &wait : waits) {
            if (wait.kind == kind)
                found.push_back(wait.tag);
        }
        return found;
    }

    std::vector<wf_counted_t> counted;
    std::vector<wf_wait_t> waits;
    bool is_exact = false;
};

constexpr size_t sizes[] = {0, 8, 8, 3000, 40000, 3 * MiB};
constexpr size_t all_bytes = 3 * MiB + 43016;

class Counters : public PairTest
{
  protected:
    uint64_t features() const override
    {
        return all_features & ~UCP_FEATURE_WAKEUP;
    }

    // A journal's records are longer than their payloads.
    static void expect_carried(uint64_t carried, uint64_t bytes)
    {
        EXPECT_GE(carried, bytes);
        EXPECT_LE(carried, GetParam().fails_over ? bytes + bytes / 10 : bytes);
    }

    void expect_sent(Traffic traffic) const
    {
        const Look look(*sender);
        for (wf_subject_t subject : {WF_OF_WORKER, WF_OF_PROTOCOL, WF_OF_EP})
            EXPECT_EQ(look.sent(subject), traffic) << wf_subjects[subject].name;
        expect_carried(look.sent(WF_OF_DEVICE).second, traffic.second);
    }

    void expect_passed(Traffic traffic) const
    {
        expect_sent(traffic);
        const Look look(*receiver);
        EXPECT_EQ(look.received(), traffic);
        EXPECT_EQ(look.received(WF_OF_EP), traffic);
        expect_carried(look.received(WF_OF_DEVICE).second, traffic.second);
    }
};

TEST_P(Counters, CountTaggedMessagesAndOutliveTheirEndpoint)
{
    for (size_t size : sizes)
        transfer(ep, *receiver, size);
    expect_passed({std::size(sizes), all_bytes});
    const Look before(*sender);
    EXPECT_GT(before.sent(WF_OF_DEVICE, GetParam().transport.substr(0, 2)).second +
                  before.sent(WF_OF_DEVICE, "shm").second,
              0U);

    close_ep(take_ep(), UCP_EP_CLOSE_FLAG_FORCE).wait();
    wait_until([&] { return Look(*sender).sent(WF_OF_EP).first == 0; }, "the endpoint to go");
    const Look after(*sender);
    EXPECT_EQ(after.sent(), before.sent());
    EXPECT_EQ(after.sent(WF_OF_PROTOCOL), before.sent());
    expect_carried(after.sent(WF_OF_DEVICE).second, all_bytes);
    EXPECT_EQ(after.sum(WF_EPS_FAILED), 0U);
}

TEST_P(Counters, CountABurstThatFillsTheLinkOnce)
{
    constexpr size_t count = 3000;
    transfer(ep, *receiver, 0);
    const Bytes message = pattern(64, 1);
    Requests sends;
    for (size_t i = 0; i < count; i++)
        sends.push_back(tag_send(ep, message, 1));
    finish_all(sends);
    wait_until([&] { return Look(*receiver).sum(WF_QUEUE_UNEXPECTED) == count; }, "the burst");
    EXPECT_EQ(Look(*sender).sent(), Traffic(count + 1, count * 64));
    EXPECT_EQ(Look(*receiver).received(), Traffic(count + 1, count * 64));
    EXPECT_GE(Look(*receiver).sum(WF_RX_UNEXPECTED), count);
}

TEST_P(Counters, CountActiveMessages)
{
    size_t handled = 0;
    const AmHandler handler(*receiver, 1, [&](const Bytes &, void *, size_t, const auto &) {
        handled++;
        return UCS_OK;
    });
    for (size_t size : sizes)
        am_send(ep, 1, pattern(4, 1), pattern(size, 2), UCP_AM_SEND_FLAG_EAGER).finish();
    wait_until([&] { return handled == std::size(sizes); }, "the messages");
    expect_passed({std::size(sizes), all_bytes});
}

TEST_P(Counters, CountStreams)
{
    ucp_ep_h far = over("self") ? ep : receiver->connect(sender->address());
    Bytes buffer(all_bytes);
    const Request receive = stream_recv(far, buffer);
    for (size_t size : sizes) {
        if (size)
            stream_send(ep, pattern(size, 1)).finish();
    }
    receive.finish();
    expect_sent({std::size(sizes) - 1, all_bytes});
    EXPECT_EQ(Look(*receiver).received().second, all_bytes);
}

TEST_P(Counters, CountPutsGetsAndAtomics)
{
    if (over("self"))
        GTEST_SKIP() << "loads and stores are not counted";
    const Region region(*receiver, 3 * MiB);
    const RemoteKey key(ep, region.packed_key());
    transfer(ep, *receiver, 0);
    const uint64_t one = 1;
    Bytes data = pattern(3 * MiB, 1);
    put(ep, {data.data(), 8}, region.address(), key).finish();
    put(ep, data, region.address(), key).finish();
    atomic(ep, UCP_ATOMIC_OP_ADD, 8, &one, nullptr, region.address(), key).finish();
    flush_ep(ep).finish();
    get(ep, {data.data(), 2 * MiB}, region.address(), key).finish();
    expect_sent({5, 3 * MiB + 16});
    EXPECT_EQ(Look(*sender).received().second, 2 * MiB);
    expect_carried(Look(*sender).received(WF_OF_DEVICE).second, 2 * MiB);
}

TEST_P(Counters, ShowWhatWaitsOldestFirst)
{
    Bytes buffer(8), large(5 * MiB);
    Requests receives;
    for (ucp_tag_t tag = 100; tag < 120; tag++)
        receives.push_back(tag_recv(*receiver, buffer, tag));
    // This one passes the others, which moves them into the index.
    send_pattern(ep, 8, 7);
    await_message(*receiver, 7);
    receives.push_back(tag_recv(*receiver, buffer, 120));
    const Request send = tag_send(ep, large, 9);
    await_message(*receiver, 9);

    const Look look(*receiver);
    EXPECT_EQ(look.sum(WF_QUEUE_POSTED), 21U);
    EXPECT_EQ(look.tags(WF_WAIT_RECEIVE),
              (std::vector<uint64_t>{100, 101, 102, 103, 104, 105, 106, 107}));
    EXPECT_EQ(look.tags(WF_WAIT_UNEXPECTED), (std::vector<uint64_t>{7, 9}));
    for (const wf_wait_t &wait : look.waits) {
        if (wait.kind == WF_WAIT_UNEXPECTED && !over("self")) {
            EXPECT_EQ(look.counted[wait.ep].uid, Look(*sender).counted[0].uid);
        }
    }
    EXPECT_EQ(Look(*sender).tags(WF_WAIT_SEND), std::vector<uint64_t>{9});

    tag_recv(*receiver, large, 9).finish();
    send.finish();
    for (const Request &receive : receives)
        ucp_request_cancel(*receiver, receive.handle());
    wait_until([&] { return count_done(receives) == receives.size(); }, "the cancels");
    EXPECT_EQ(Look(*receiver).sum(WF_QUEUE_POSTED), 0U);
    wait_until([&] { return Look(*sender).sum(WF_QUEUE_PENDING) == 0; }, "the sender's requests");
}

RUN_OVER(Counters, transports({"self", "shm", "tcp4", "rc", "ud"}) + rail_variants());

using Reader = Counters;

TEST_P(Reader, NamesTheProtocol)
{
    environment.set("UCX_RNDV_THRESH", "1K");
    environment.set("UCX_RNDV_SCHEME", "get_zcopy");
    open(context_params());
    transfer(ep, *receiver, 8);
    transfer(ep, *receiver, 2000);
    EXPECT_EQ(Look(*sender).sent(WF_OF_PROTOCOL, "eager short"), Traffic(1, 8));
    EXPECT_EQ(Look(*sender).sent(WF_OF_PROTOCOL, "rendezvous read"), Traffic(1, 2000));
}

TEST_P(Reader, CountsHeldSendsAndFailures)
{
    environment.set("UCX_UNEXPECTED_BUDGET", "64K");
    open(context_params());
    Failures failures;
    ucp_ep_h doomed = sender->connect(receiver->address(), &failures);
    const Bytes message(4000);
    Requests sends;
    wait_until(
        [&] {
            sends.push_back(tag_send(doomed, message, 1));
            return Look(*sender).sum(WF_TX_HELD) > 3;
        },
        "sends to be held");
    EXPECT_GE(Look(*receiver).sum(WF_QUEUE_UNEXPECTED_BYTES), 60 * KiB);
    close_ep(take_ep()).finish();
    receiver.reset();
    wait_until([&] { return failures.count == 1; }, "the failure");
    EXPECT_EQ(Look(*sender).sum(WF_EPS_FAILED), 1U);
    close_ep(doomed, UCP_EP_CLOSE_FLAG_FORCE).wait();
    wait_until([&] { return Look(*sender).sum(WF_EPS_OPEN) == 0; }, "the endpoints to go");
    EXPECT_EQ(Look(*sender).sum(WF_EPS_FAILED), 1U);
}

// Whatever the memory holds, the reader ends, and its text is printable.
TEST_P(Reader, SurvivesDamagedMemory)
{
    Bytes buffer(8);
    transfer(ep, *receiver, MiB);
    const Request receive = tag_recv(*sender, buffer, 1);
    void *const objects[] = {static_cast<ucp_worker_h>(*sender), ep};
    std::mt19937_64 random(mix_seed());
    for (int round = 0; round < 1500; round++) {
        auto *words = static_cast<uint64_t *>(objects[round % 2]);
        const std::vector<uint64_t> saved(words, words + malloc_usable_size(words) / 8);
        for (size_t left = 1 + random() % (saved.size() / 8); left; left--) {
            const uint64_t choices[] = {random(), saved[random() % saved.size()],
                                        reinterpret_cast<uintptr_t>(words + random() % 64)};
            words[random() % saved.size()] = choices[random() % 3];
        }
        const Look look(*sender);
        std::copy(saved.begin(), saved.end(), words);
        for (const wf_counted_t &each : look.counted) {
            for (char letter : std::string(each.id) + each.name + each.device)
                ASSERT_TRUE(letter >= ' ' && letter <= '~');
        }
        for (const wf_wait_t &wait : look.waits)
            ASSERT_LT(wait.ep, look.counted.size());
    }
    ucp_request_cancel(*sender, receive.handle());
    receive.wait();
}

TEST_P(Reader, SeesNoCountFallWhileEndpointsComeAndGo)
{
    std::atomic<bool> is_done = false;
    std::atomic<size_t> looks = 0;
    std::thread watcher([&] {
        for (uint64_t last = 0; !is_done;) {
            const Look look(*sender);
            if (!look.is_exact)
                continue;
            looks++;
            EXPECT_GE(look.sent().second, last);
            last = look.sent().second;
        }
    });
    size_t rounds = 0;
    for (; rounds < 100 || looks < 100; rounds++) {
        ucp_ep_h passing = sender->connect(receiver->address());
        transfer(passing, *receiver, 100);
        ucp_ep_h far = receiver->connect(sender->address());
        finish_all({close_ep(passing), close_ep(far)});
    }
    is_done = true;
    watcher.join();
    EXPECT_EQ(Look(*sender).sent(), Traffic(rounds, 100 * rounds));
}

RUN_OVER(Reader, transports({"shm"}));

} // namespace
} // namespace test
