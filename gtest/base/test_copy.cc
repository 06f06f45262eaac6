// Large copies, and which of them go past the caches.
#include <gtest/gtest.h>
#include <numeric>
#include <thread>
#include <vector>

extern "C" {
#include "base/copy.h"
}

namespace
{

// In the third pass over `count` buffers, on a thread with no history.
size_t cold_buffers(size_t count, size_t length)
{
    size_t cold = 0;
    std::thread([&] {
        for (size_t i = 0; i < 3 * count; i++)
            cold += wf_copy_goes_cold(wf_pointer(i % count * length), length) && i >= 2 * count;
    }).join();
    return cold;
}

TEST(Copy, OnlyBuffersThatOutgrowTheCachesTogetherAreCold)
{
    EXPECT_EQ(cold_buffers(1, WF_MIB), 0U);
    EXPECT_EQ(cold_buffers(8, WF_MIB), 0U);
    EXPECT_EQ(cold_buffers(32, WF_COPY_LARGE), 0U);
    EXPECT_EQ(cold_buffers(1, 32 * WF_MIB), 1U);
    EXPECT_EQ(cold_buffers(32, WF_MIB), 32U);
    EXPECT_EQ(cold_buffers(500, WF_COPY_LARGE), 500U);
}

TEST(Copy, PastTheCachesItWritesExactlyItsBytes)
{
    std::vector<uint8_t> from(10'000);
    std::iota(from.begin(), from.end(), 1);
    for (size_t offset = 0; offset < 70; offset += 3) {
        for (size_t length : {0, 1, 63, 64, 65, 2049, 9000}) {
            std::vector<uint8_t> to(from.size()), expected = to;
            std::copy_n(&from[1], length, &expected[offset]);
            wf_copy_uncached(&to[offset], &from[1], length);
            ASSERT_EQ(to, expected) << offset << " " << length;
        }
    }
}

} // namespace
