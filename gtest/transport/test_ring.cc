// The ring and its baton, against a pair of queues.
#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <string>
#include <thread>

extern "C" {
#include "gtest/transport/ring_pair.h"
}

namespace
{

class Ring : public testing::TestWithParam<unsigned>
{
  protected:
    void TearDown() override
    {
        ring_pair_destroy(pair);
    }

    // No byte is zero, so that stale payload would pass for a record's flag.
    bool send(int side, size_t length)
    {
        const std::string payload(length, static_cast<char>(1 + random() % 255));
        const auto way = static_cast<ring_way_t>(random() % RING_WAYS);
        if (!ring_pair_send(pair, side, way, sent[side], payload.data(), length))
            return false;
        expected[!side].push_back(payload);
        sent[side]++;
        return true;
    }

    static void receive(void *arg, int side, uint64_t word, const void *data, size_t length)
    {
        auto *test = static_cast<Ring *>(arg);
        std::deque<std::string> &expected = test->expected[side];
        if (test->random() % 4 == 0)
            test->send(side, test->random() % 32);
        ASSERT_FALSE(expected.empty());
        ASSERT_EQ(word, test->sent[!side] - expected.size());
        ASSERT_EQ(std::string(static_cast<const char *>(data), length), expected.front());
        expected.pop_front();
    }

    std::mt19937 random{GetParam()};
    ring_pair_t *pair = ring_pair_create(receive, this);
    std::deque<std::string> expected[2];
    uint64_t sent[2] = {};
};

TEST_P(Ring, KeepsOrderThroughWrapsResizesAndTheBaton)
{
    const unsigned sends_per_receive = 1 + GetParam() * GetParam();
    for (int step = 0; step < 100000 && !HasFailure(); step++) {
        const int side = static_cast<int>(random() % 2);
        if (random() % 500 == 0)
            ring_pair_resize(pair, side, random() % 2);
        else if (random() % (sends_per_receive + 1) == 0)
            ring_pair_receive(pair, side);
        else
            send(side, random() % (random() % 8 ? 40 : RING_PAIR_MAX_PAYLOAD + 1));
    }
    while (ring_pair_receive(pair, 0) + ring_pair_receive(pair, 1))
        continue;
    EXPECT_GT(sent[0], 5000U);
    EXPECT_TRUE(expected[0].empty() && expected[1].empty());

    const std::string longest(RING_PAIR_MAX_PAYLOAD, 'x');
    EXPECT_TRUE(ring_pair_send(pair, 0, RING_PADDED, 0, longest.data(), longest.size()));
}

TEST_P(Ring, ARecordThatRunsPastTheEndIsNotDelivered)
{
    ring_pair_damage(pair, static_cast<int>(GetParam() % 2));
    EXPECT_EQ(ring_pair_receive(pair, static_cast<int>(GetParam() % 2)), 0U);
    EXPECT_TRUE(ring_pair_is_corrupt(pair, static_cast<int>(GetParam() % 2)));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Ring, testing::Range(0U, 8U));

// The threads share nothing but the rings. So ThreadSanitizer reports any access that the rings'
// own orderings leave unordered, also on a processor that would never reorder it.
class RingBetweenThreads : public testing::Test
{
  protected:
    static constexpr uint64_t count = 4000;

    void TearDown() override
    {
        ring_pair_destroy(pair);
    }

    // Stretches of tiny messages, which the baton may carry, take turns with stretches of any.
    static bool is_tiny(uint64_t number)
    {
        return number / 100 % 2;
    }

    static std::string payload(uint64_t number)
    {
        const size_t limit = is_tiny(number) ? 32 : RING_PAIR_MAX_PAYLOAD;
        return std::string(number * 7919 % limit, static_cast<char>(1 + number % 255));
    }

    bool send(int side, uint64_t number)
    {
        const std::string bytes = payload(number);
        const auto by = [&](ring_way_t way) {
            return ring_pair_send(pair, side, way, number, bytes.data(), bytes.size());
        };
        if (number % 500 == 0)
            ring_pair_resize(pair, side, number % 1000);
        return by(RING_TINY) || by(number % 2 ? RING_PACKED : RING_PADDED);
    }

    // A side that only writes learns of its reader from nothing but the returned credit.
    void run(int side, uint64_t to_send, uint64_t to_receive)
    {
        for (uint64_t sent = 0; sent < to_send || received[side] < to_receive;) {
            const bool moved = sent < to_send && send(side, sent);
            sent += moved;
            if (!ring_pair_receive(pair, side) && !moved)
                std::this_thread::yield();
        }
    }

    void exchange(uint64_t there, uint64_t back)
    {
        std::thread other([=] { run(1, back, there); });
        run(0, there, back);
        other.join();
        EXPECT_EQ(damaged[0] + damaged[1], 0U);
    }

    static void receive(void *arg, int side, uint64_t word, const void *data, size_t length)
    {
        auto *test = static_cast<RingBetweenThreads *>(arg);
        const uint64_t number = test->received[side]++;
        test->damaged[side] += word != number || std::string(static_cast<const char *>(data),
                                                             length) != payload(number);
    }

    ring_pair_t *pair = ring_pair_create(receive, this);
    uint64_t received[2] = {}, damaged[2] = {};
};

TEST_F(RingBetweenThreads, CarriesAStreamOneWay)
{
    exchange(count, 0);
}

TEST_F(RingBetweenThreads, CarriesAStreamEachWay)
{
    exchange(count, count);
}

TEST_F(RingBetweenThreads, CarriesQuestionsAndAnswersInTheBaton)
{
    const auto converse = [this](int side) {
        for (uint64_t number = 0; number < count / 10; number++) {
            while (received[side] < number + side) {
                if (!ring_pair_receive(pair, side))
                    std::this_thread::yield();
            }
            while (!send(side, number))
                std::this_thread::yield();
        }
    };
    std::thread other(converse, 1);
    converse(0);
    other.join();
    EXPECT_EQ(damaged[0] + damaged[1], 0U);
}

} // namespace
