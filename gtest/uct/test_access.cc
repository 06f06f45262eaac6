// Put, get and atomics, on memory that is allocated and on memory that is registered.
#include "gtest/uct/interface.h"

#include <cstring>

using namespace test;

namespace
{

class Access : public UctTest
{
  protected:
    static std::vector<bool> kinds()
    {
        return over(posix) ? std::vector{false} : std::vector{false, true};
    }

    template <typename Word, typename Post, typename Fetch, typename CompareSwap>
    void check_atomics(const Window &window, Post post, Fetch fetch, CompareSwap compare_swap)
    {
        const uct_rkey_t key = window.key.rkey;
        const uint64_t at = window.at(8);
        Word model, old = 0;
        memcpy(&model, window.bytes(8, sizeof model).data(), sizeof model);
        const auto operand = static_cast<Word>(0x9e3779b97f4a7c15);
        for (auto op : {UCT_ATOMIC_OP_ADD, UCT_ATOMIC_OP_XOR, UCT_ATOMIC_OP_AND, UCT_ATOMIC_OP_OR,
                        UCT_ATOMIC_OP_SWAP}) {
            auto apply = [&](Word value) {
                const Word results[] = {model + value, model & value, model | value, model ^ value,
                                        value};
                model = results[op];
            };
            if (op != UCT_ATOMIC_OP_SWAP) {
                EXPECT_EQ(retry([&] { return post(ep, op, operand >> op, at, key); }), UCS_OK);
                apply(operand >> op);
            }
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return fetch(ep, op, operand, &old, at, key, done);
                      }),
                      UCS_OK);
            EXPECT_EQ(old, model) << op;
            apply(operand);
        }
        for (Word compare : {model + 1, model}) {
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return compare_swap(ep, compare, 5, at, key, &old, done);
                      }),
                      UCS_OK);
            EXPECT_EQ(old, model);
        }
        model = 5;
        EXPECT_TRUE(same_bytes(window.bytes(8, 16), padded(copy_of(&model, sizeof model), 16)));
    }
};

using OneSided = UctTest;
using ByMessages = UctTest;

// The calls are always inlined, so they have no address to pass.
#define CALL(name) [](auto... arguments) { return name(arguments...); }

TEST_P(Access, PutsAndGetsInEveryLayout)
{
    for (bool registered : kinds()) {
        for (size_t size : {2UL, 8UL, 33UL, 8 * KiB, 300 * KiB}) {
            const Window window(*receiver, 3 * size + 1, registered);
            const uct_rkey_t key = window.key.rkey;
            Bytes data = pattern(size, size), got = blank(size), unpacked;
            const uct_iov_t from[] = {piece(data, 0, 1), piece(data, 1, size - 1)},
                            to[] = {piece(got, 0, size - 1), piece(got, size - 1, 1)};
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return uct_ep_put_zcopy(ep, from, 2, window.at(2 * size), key, done);
                      }),
                      UCS_OK);
            EXPECT_EQ(uct_ep_fence(ep, 0), UCS_OK);
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return uct_ep_get_zcopy(ep, to, 2, window.at(2 * size), key, done);
                      }),
                      UCS_OK);
            EXPECT_TRUE(same_bytes(got, data));
            EXPECT_TRUE(same_bytes(window.bytes(2 * size, size + 1), padded(data, size + 1)));
            if (size > sender->attr.cap.put.max_bcopy)
                continue;

            EXPECT_EQ(
                retry([&] { return uct_ep_put_short(ep, got.data(), size, window.at(0), key); }),
                UCS_OK);
            got = blank(size); // the call has copied it
            EXPECT_EQ(retry([&] {
                          return uct_ep_put_bcopy(ep, pack_bytes, &data, window.at(size), key);
                      }),
                      size);
            EXPECT_EQ(flush(), UCS_OK);
            EXPECT_TRUE(same_bytes(window.bytes(0, size), data));
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return uct_ep_get_bcopy(ep, unpack_bytes, &unpacked, size,
                                                  window.at(size), key, done);
                      }),
                      UCS_OK);
            EXPECT_TRUE(same_bytes(unpacked, data));
        }
    }
}

TEST_P(Access, AtomicsMatchAModel)
{
    for (bool registered : kinds()) {
        check_atomics<uint32_t>(Window(*receiver, 64, registered), CALL(uct_ep_atomic32_post),
                                CALL(uct_ep_atomic32_fetch), CALL(uct_ep_atomic_cswap32));
        check_atomics<uint64_t>(Window(*receiver, 64, registered), CALL(uct_ep_atomic64_post),
                                CALL(uct_ep_atomic64_fetch), CALL(uct_ep_atomic_cswap64));
    }
}

TEST_P(Access, MisuseIsRefused)
{
    await_link();
    const Window window(*receiver, 64),
        read_only(*receiver, 64, false, UCT_MD_MEM_ACCESS_REMOTE_GET);
    const uct_rkey_t key = window.key.rkey;
    Bytes data = pattern(8, 1);
    const uct_iov_t iov = piece(data, 0, 8);
    uint64_t old;
    EXPECT_REFUSED(uct_ep_put_short(ep, data.data(), 8, window.at(57), key), "outside");
    EXPECT_REFUSED(uct_ep_put_short(ep, nullptr, 8, window.at(0), key), "buffer");
    EXPECT_REFUSED(uct_ep_put_short(ep, data.data(), 8, window.at(0), UCT_INVALID_RKEY), "rkey");
    EXPECT_REFUSED(uct_ep_put_bcopy(ep, pack_bytes, &data, window.at(65), key), "outside");
    EXPECT_REFUSED(uct_ep_put_zcopy(ep, &iov, 1, read_only.at(0), read_only.key.rkey, nullptr),
                   "WRITE");
    EXPECT_REFUSED(uct_ep_get_zcopy(ep, &iov, 1, window.at(0) - 1, key, nullptr), "outside");
    EXPECT_REFUSED(uct_ep_get_bcopy(ep, unpack_bytes, &data, 65, window.at(0), key, nullptr),
                   "outside");
    EXPECT_REFUSED(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, window.at(4), key), "aligned");
    EXPECT_REFUSED(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_SWAP, 1, window.at(0), key), "swap");
    EXPECT_REFUSED(
        uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_LAST, 1, &old, window.at(0), key, nullptr), "swap");
    EXPECT_REFUSED(uct_ep_atomic_cswap64(ep, 0, 1, window.at(0), key, nullptr, nullptr), "result");
    EXPECT_EQ(flush(), UCS_OK);
    EXPECT_TRUE(same_bytes(window.bytes(0, 64), blank(64)));

    Bytes damaged = window.packed;
    damaged[20] ^= 1;
    uct_rkey_bundle_t bundle;
    EXPECT_REFUSED(uct_rkey_unpack(sender->component, damaged.data(), &bundle), "corrupt");
}

TEST_P(OneSided, NeedsNoProgressAtTheTarget)
{
    await_link();
    const std::shared_ptr<Interface> target = std::exchange(receiver, nullptr);
    const Window window(*target, 64);
    uint64_t word = 40, old = 0;
    EXPECT_EQ(uct_ep_put_short(ep, &word, 8, window.at(0), window.key.rkey), UCS_OK);
    EXPECT_EQ(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 2, window.at(0), window.key.rkey),
              UCS_OK);
    EXPECT_EQ(finish([&](uct_completion_t *done) {
                  return uct_ep_atomic_cswap64(ep, 42, 40, window.at(0), window.key.rkey, &old,
                                               done);
              }),
              UCS_OK);
    EXPECT_EQ(flush(), UCS_OK);
    EXPECT_EQ(old, 42U);
    EXPECT_TRUE(same_bytes(window.bytes(0, 8), copy_of(&word, 8)));
}

TEST_P(ByMessages, OneCompletionCountsManyOperationsUpToTheLimit)
{
    await_link();
    const Window window(*receiver, 64, true);
    Completion completion(0);
    uint64_t old;
    while (uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_OR, 0, &old, window.at(0), window.key.rkey,
                                 &completion) == UCS_INPROGRESS)
        completion.count++;
    EXPECT_GT(completion.count, 1);
    EXPECT_LE(completion.count, 256);
    EXPECT_EQ(uct_iface_flush(sender->iface, 0, nullptr), UCS_INPROGRESS);
    await([&] { return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK; });
    EXPECT_EQ(completion.calls, 1);
    EXPECT_EQ(completion.status, UCS_OK);
}

TEST_P(ByMessages, CancellingAndDestroyingCompleteWhatIsUnderWay)
{
    for (bool destroys : {true, false}) {
        ep = sender->connect(receiver->address());
        await_link();
        const Window window(*receiver, 64, true);
        Completion completion;
        uint64_t old = 0;
        ASSERT_EQ(uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_OR, 0, &old, window.at(0),
                                        window.key.rkey, &completion),
                  UCS_INPROGRESS);
        if (destroys)
            uct_ep_destroy(ep);
        else
            EXPECT_EQ(finish([&](uct_completion_t *done) {
                          return uct_ep_flush(ep, UCT_FLUSH_FLAG_CANCEL, done);
                      }),
                      UCS_OK);
        EXPECT_EQ(completion.status, UCS_ERR_CANCELED);
        for (int round = 0; round < 100; round++)
            progress();
        EXPECT_EQ(completion.calls, 1);
        EXPECT_EQ(old, 0U);
        EXPECT_TRUE(sender->failures.empty());
    }
}

TEST_P(ByMessages, AFlushReportsAPutWithAStaleKey)
{
    await_link();
    Window window(*receiver, 64, true);
    ASSERT_EQ(uct_md_mem_dereg(receiver->md, std::exchange(window.memory.memh, nullptr)), UCS_OK);
    const LogCapture log;
    EXPECT_EQ(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_XOR, 1, window.at(0), window.key.rkey),
              UCS_OK);
    ucs_status_t status = UCS_OK;
    await([&] { return (status = uct_ep_flush(ep, 0, nullptr)) != UCS_INPROGRESS; });
    EXPECT_EQ(status, UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(same_bytes(window.heap, blank(64)));
}

RUN_ON(Access, self, posix, cma, tcp, rc);
RUN_ON(OneSided, posix, cma, rc);
RUN_ON(ByMessages, cma, tcp, rc);

} // namespace
