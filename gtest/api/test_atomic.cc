// Atomic operations of 32 and 64 bits.
#include "gtest/api/operations.h"
#include "gtest/support/checker.h"
#include "gtest/support/process.h"

#include <list>

namespace test
{
namespace
{

constexpr uint64_t initial = 0xf0f1f2f3fffffff7, operand = 0x1234567890abcdef;
constexpr size_t widths[] = {4, 8};

Bytes word(uint64_t value, size_t width)
{
    const auto narrow = static_cast<uint32_t>(value);
    return width == 4 ? copy_of(&narrow, 4) : copy_of(&value, 8);
}

// One word amid blanks.
class Cell
{
    Region region_;
    size_t width_;

  public:
    Cell(const Worker &owner, ucp_ep_h ep, size_t width, Origin origin = Origin::heap)
        : region_(owner, 32, origin), width_(width), key(ep, region_.packed_key()),
          address(region_.address(width))
    {
        region_.fill(word(initial, width), width);
    }

    testing::AssertionResult holds(uint64_t value) const
    {
        Bytes expected = blank(region_.size);
        const Bytes bytes = word(value, width_);

        std::copy(bytes.begin(), bytes.end(), &expected[width_]);
        return same_bytes(region_.content(), expected);
    }

    const RemoteKey key;
    const uint64_t address;
};

struct Operation {
    ucp_atomic_op_t op;
    ucp_atomic_fetch_op_t old_fetch;
    std::optional<ucp_atomic_post_op_t> old_post; // none: the operation always fetches
    uint64_t result;
};

const Operation operations[] = {
    {UCP_ATOMIC_OP_ADD, UCP_ATOMIC_FETCH_OP_FADD, UCP_ATOMIC_POST_OP_ADD, initial + operand},
    {UCP_ATOMIC_OP_AND, UCP_ATOMIC_FETCH_OP_FAND, UCP_ATOMIC_POST_OP_AND, (initial & operand)},
    {UCP_ATOMIC_OP_OR, UCP_ATOMIC_FETCH_OP_FOR, UCP_ATOMIC_POST_OP_OR, initial | operand},
    {UCP_ATOMIC_OP_XOR, UCP_ATOMIC_FETCH_OP_FXOR, UCP_ATOMIC_POST_OP_XOR, initial ^ operand},
    {UCP_ATOMIC_OP_SWAP, UCP_ATOMIC_FETCH_OP_SWAP, std::nullopt, operand},
};

class Atomic : public OneSidedTest
{
  protected:
    // Runs `check` on a fresh cell of each width and origin.
    void for_each_cell(const std::function<void(const Cell &, size_t width)> &check)
    {
        for (Origin origin : origins) {
            for (size_t width : widths) {
                SCOPED_TRACE(testing::Message() << width << " bytes of " << name_of(origin));
                check(Cell(*receiver, ep, width, origin), width);
            }
        }
    }
};

TEST_P(Atomic, FetchingReturnsTheOldValue)
{
    for (const Operation &operation : operations) {
        SCOPED_TRACE(operation.op);
        for_each_cell([&](const Cell &cell, size_t width) {
            const Bytes value = word(operand, width);
            Bytes reply = blank(16);

            atomic(ep, operation.op, width, value.data(), reply.data(), cell.address, cell.key)
                .finish();
            EXPECT_TRUE(same_bytes(reply, padded(word(initial, width), 16)));
            EXPECT_TRUE(cell.holds(operation.result));
        });
    }
}

TEST_P(Atomic, PostingTakesItsOperandAtTheCall)
{
    for (const Operation &operation : operations) {
        if (!operation.old_post)
            continue;
        SCOPED_TRACE(operation.op);
        for_each_cell([&](const Cell &cell, size_t width) {
            Bytes value = word(operand, width);

            const Request post =
                atomic(ep, operation.op, width, value.data(), nullptr, cell.address, cell.key);
            std::fill(value.begin(), value.end(), 0);
            flush_ep(ep).finish();
            EXPECT_TRUE(cell.holds(operation.result));
            post.finish();
        });
    }
}

TEST_P(Atomic, CompareAndSwapSwapsOnlyOnEquality)
{
    for_each_cell([&](const Cell &cell, size_t width) {
        const uint64_t top_bit = uint64_t(1) << (8 * width - 1);

        for (uint64_t expected : {initial ^ 1, initial ^ top_bit, initial}) {
            const Bytes compare = word(expected, width);
            Bytes reply = word(operand, width);

            atomic(ep, UCP_ATOMIC_OP_CSWAP, width, compare.data(), reply.data(), cell.address,
                   cell.key)
                .finish();
            EXPECT_TRUE(same_bytes(reply, word(initial, width)));
            EXPECT_TRUE(cell.holds(expected == initial ? operand : initial));
        }
    });
}

TEST_P(Atomic, ManyFetchesMayBeOutstanding)
{
    const Cell cell(*receiver, ep, 8);
    const uint64_t one = 1;
    std::vector<uint64_t> tickets(5000);
    Requests requests;

    for (uint64_t &ticket : tickets)
        requests.push_back(atomic(ep, UCP_ATOMIC_OP_ADD, 8, &one, &ticket, cell.address, cell.key));
    finish_all(requests);

    std::sort(tickets.begin(), tickets.end());
    for (size_t i = 0; i < tickets.size(); i++)
        ASSERT_EQ(tickets[i], initial + i);
}

TEST_P(Atomic, OldCallsWithOpcodes)
{
    for (const Operation &operation : operations) {
        SCOPED_TRACE(operation.op);
        for_each_cell([&](const Cell &cell, size_t width) {
            Bytes reply = blank(width);
            EXPECT_EQ(wait_for(ucp_atomic_fetch_nb(ep, operation.old_fetch, operand, reply.data(),
                                                   width, cell.address, cell.key, ignore_send)),
                      UCS_OK);
            EXPECT_TRUE(same_bytes(reply, word(initial, width)));
            EXPECT_TRUE(cell.holds(operation.result));
        });
        if (!operation.old_post)
            continue;
        for_each_cell([&](const Cell &cell, size_t width) {
            EXPECT_EQ(
                ucp_atomic_post(ep, *operation.old_post, operand, width, cell.address, cell.key),
                UCS_OK);
            flush_ep(ep).finish();
            EXPECT_TRUE(cell.holds(operation.result));
        });
    }
    for_each_cell([&](const Cell &cell, size_t width) {
        Bytes reply = word(operand, width);
        EXPECT_EQ(wait_for(ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_CSWAP, initial, reply.data(),
                                               width, cell.address, cell.key, ignore_send)),
                  UCS_OK);
        EXPECT_TRUE(cell.holds(operand));
    });
}

template <typename Word, typename Add, typename Fetch, typename CompareSwap>
void check_blocking_calls(ucp_ep_h ep, const Cell &cell, Add add, Fetch fetch_add, Fetch swap,
                          CompareSwap compare_swap)
{
    Word old = 0;

    EXPECT_EQ(add(ep, 5, cell.address, cell.key), UCS_OK);
    EXPECT_EQ(ucp_ep_flush(ep), UCS_OK);
    EXPECT_EQ(fetch_add(ep, 6, cell.address, cell.key, &old), UCS_OK);
    EXPECT_EQ(old, Word(initial + 5));
    EXPECT_EQ(swap(ep, 70, cell.address, cell.key, &old), UCS_OK);
    EXPECT_EQ(old, Word(initial + 11));
    EXPECT_EQ(compare_swap(ep, 71, 80, cell.address, cell.key, &old), UCS_OK);
    EXPECT_EQ(old, Word(70));
    EXPECT_EQ(compare_swap(ep, 70, 90, cell.address, cell.key, &old), UCS_OK);
    EXPECT_EQ(old, Word(70));
}

TEST_P(Atomic, OldCallsThatBlock)
{
    open_serialized();
    const Cell narrow(*receiver, ep, 4), wide(*receiver, ep, 8);

    while_target_runs([&] {
        check_blocking_calls<uint32_t>(ep, narrow, ucp_atomic_add32, ucp_atomic_fadd32,
                                       ucp_atomic_swap32, ucp_atomic_cswap32);
        check_blocking_calls<uint64_t>(ep, wide, ucp_atomic_add64, ucp_atomic_fadd64,
                                       ucp_atomic_swap64, ucp_atomic_cswap64);
    });
    EXPECT_TRUE(narrow.holds(90));
    EXPECT_TRUE(wide.holds(90));
}

Variants with_device_atomics()
{
    Variants variants = all_transports();
    Variant device = transports({"rc"}).front();
    device.name = "device_rc";
    device.settings["UCX_ATOMIC_MODE"] = "device";
    variants.push_back(device);
    return variants;
}

RUN_OVER(Atomic, with_device_atomics());

class DeviceAtomic : public OneSidedTest
{
  protected:
    DeviceAtomic()
    {
        environment.set("UCX_ATOMIC_MODE", "device");
    }
};

TEST_P(DeviceAtomic, AddsWhileTheTargetMakesNoCall)
{
    const Cell cell(*receiver, ep, 8);
    uint64_t old = 0;

    transfer(ep, *receiver);
    const Request add = atomic(ep, UCP_ATOMIC_OP_ADD, 8, &operand, &old, cell.address, cell.key);
    for (const double deadline = seconds_now() + 20; !add.done() && seconds_now() < deadline;)
        ucp_worker_progress(*sender);
    EXPECT_EQ(add.status(), UCS_OK);
    EXPECT_EQ(old, initial);
    EXPECT_TRUE(cell.holds(initial + operand));
}

RUN_OVER(DeviceAtomic, transports({"rc"}));

// One process on each transport, and the owner itself, count on the same two words.
class AtomicContention : public LibraryTest
{
  protected:
    static inline const uint64_t rounds = under({"asan", "tsan", "valgrind"}) ? 300 : 3000;

    static void count(ucp_ep_h ep, const Bytes &packed_key, uint64_t address)
    {
        const RemoteKey key(ep, packed_key);
        const uint64_t one = 1;
        const uint32_t narrow_one = 1;

        for (uint64_t i = 0, ticket = 0, previous = 0; i < rounds; i++, previous = ticket) {
            finish_all({atomic(ep, UCP_ATOMIC_OP_ADD, 4, &narrow_one, nullptr, address + 8, key),
                        atomic(ep, UCP_ATOMIC_OP_ADD, 8, &one, &ticket, address, key)});
            require(i == 0 || ticket > previous, "tickets that only grow");
        }
        flush_ep(ep).finish();
    }

    void run_peer(const Variant &variant, const Channel &parent)
    {
        for (const auto &[name, value] : variant.settings)
            environment.set(name, value);
        const Worker worker(make_context(context_params(rma_features)));
        ucp_ep_h ep = worker.connect(parent.receive());
        const Bytes key = parent.receive();
        uint64_t address;

        memcpy(&address, parent.receive().data(), sizeof(address));
        count(ep, key, address);
    }

    void check(Origin origin)
    {
        std::list<Process> peers;
        std::string tls = "self", devices = "lo";

        for (const Variant &variant : transports({"shm", "mm", "tcp4", "rc"})) {
            peers.emplace_back([&](const Channel &parent) { run_peer(variant, parent); });
            tls += "," + variant.settings.at("UCX_TLS");
            if (variant.transport == "rc")
                devices += "," + variant.settings.at("UCX_NET_DEVICES");
        }
        environment.set("UCX_TLS", tls);
        environment.set("UCX_NET_DEVICES", devices);
        const Worker owner(make_context(context_params(rma_features)));
        const Region region(owner, 12, origin);
        const uint64_t address = region.address();

        region.fill(Bytes(region.size, 0));
        for (const Process &peer : peers) {
            peer.send(owner.address());
            peer.send(region.packed_key());
            peer.send(copy_of(&address, sizeof(address)));
        }
        count(owner.connect(owner.address()), region.packed_key(), address);

        // On a busy machine the whole takes longer than a deadline, so each step has its own.
        const uint64_t total = rounds * (peers.size() + 1);
        const auto *counter = reinterpret_cast<const uint64_t *>(region.data);
        const auto tickets = [=] { return __atomic_load_n(counter, __ATOMIC_RELAXED); };
        for (uint64_t seen; (seen = tickets()) < total;)
            wait_until([&] { return tickets() != seen; }, "the next ticket");
        for (Process &peer : peers)
            peer.join();

        EXPECT_TRUE(same_bytes(copy_of(region.data, 8), word(total, 8)));
        EXPECT_TRUE(same_bytes(copy_of(region.data + 8, 4), word(total, 4)));
    }
};

TEST_F(AtomicContention, LosesNoUpdateInHeapMemory)
{
    check(Origin::heap);
}

TEST_F(AtomicContention, LosesNoUpdateInTheLibrarysMemory)
{
    check(Origin::library);
}

// Every peer's 64-bit operations have to go through the HCA, those of local peers too.
TEST_F(AtomicContention, LosesNoUpdateInADevicesDomain)
{
    const Fabric fabric;
    environment.set("UCX_ATOMIC_MODE", "device");
    check(Origin::library);
    if (Fabric::is_mock()) {
        EXPECT_EQ(fabric.counters().atomics, 5 * rounds);
    }
}

TEST_F(AtomicContention, LosesNoUpdateWhereTheDeviceHasNoAtomics)
{
    const Fabric fabric("--device mlx5_0,no-atomics");
    environment.set("UCX_ATOMIC_MODE", "device");
    check(Origin::library);
}

} // namespace
} // namespace test
