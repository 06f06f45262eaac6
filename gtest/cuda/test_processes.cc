// cuda_ipc, and processes that have not started CUDA. A child cannot use its parent's CUDA, so each
// test runs in a new process, which forks first.
#include "gtest/cuda/fixture.h"
#include "gtest/support/process.h"

#include <list>

namespace test
{
namespace
{

constexpr size_t size = 2 * MiB + 5;

class Processes : public VariantTest
{
  protected:
    using Side = std::function<void(const Worker &, ucp_ep_h, const Channel &)>;

    static void run_side(const Side &side, const Channel &other)
    {
        const Worker worker(make_context(context_params(rma_features)));
        side(worker, other.connect(worker), other);
        other.send();
        other.receive();
        require(!driver_status().broken_rules, "the driver's rules are kept");
    }

    static void run_both(const Side &holder, const Side &taker)
    {
        Process child([&](const Channel &parent) { run_side(holder, parent); });
        run_side(taker, child);
        child.join();
        require(!driver_status().ipc_mappings, "nothing stays mapped");
        _exit(0);
    }

    static void run(const Side &holder, const Side &taker)
    {
        GTEST_FLAG_SET(death_test_style, "threadsafe");
        EXPECT_EXIT(run_both(holder, taker), testing::ExitedWithCode(0), "");
    }

    static void send(ucp_ep_h ep, Memory memory, unsigned seed, size_t length = size)
    {
        tag_send(ep, Buffer(memory, pattern(length, seed)), seed).finish();
    }

    static void receive(const Worker &worker, Memory memory, unsigned seed, size_t length = size)
    {
        const Buffer buffer(memory, length);
        tag_recv(worker, buffer, seed).finish();
        require(buffer.content() == pattern(length, seed), "the message is whole");
    }

    static void require_mock(bool condition, const char *what)
    {
        require(condition || !cumock_is_loaded(), what);
    }
};

TEST_P(Processes, EachPairingArrives)
{
    const auto for_each_pairing = [](const std::function<void(Memory, Memory, unsigned)> &action) {
        unsigned seed = 0;
        for (Memory from : memories) {
            for (Memory to : memories)
                action(from, to, seed++);
        }
    };
    run(
        [&](const Worker &, ucp_ep_h ep, const Channel &) {
            for_each_pairing(
                [&](Memory from, Memory, unsigned seed) { send(ep, from, seed, 300'001); });
        },
        [&](const Worker &worker, ucp_ep_h, const Channel &) {
            for_each_pairing(
                [&](Memory, Memory to, unsigned seed) { receive(worker, to, seed, 300'001); });
        });
}

TEST_P(Processes, ABufferIsMappedOnceAndCopiedOnce)
{
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            const Buffer buffer(Memory::plain, size);
            for (unsigned seed = 0; seed < 3; seed++) {
                buffer.fill(pattern(size, seed));
                tag_send(ep, buffer, seed).finish();
            }
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            const Buffer buffer(Memory::plain, size);
            for (unsigned seed = 0; seed < 3; seed++) {
                const uint64_t copies = driver_status().copies;
                tag_recv(worker, buffer, seed).finish();
                require_mock(driver_status().copies == copies + 1, "one copy");
                require(buffer.content() == pattern(size, seed), "the message is whole");
            }
            require_mock(driver_status().ipc_opens == 1, "one mapping");
        });
}

TEST_P(Processes, MemoryThatIsFreedAndAllocatedAgainIsMappedAgain)
{
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            for (unsigned seed = 0; seed < 4; seed++)
                send(ep, Memory::plain, seed);
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            for (unsigned seed = 0; seed < 4; seed++)
                receive(worker, Memory::plain, seed);
            require_mock(driver_status().ipc_opens == 4, "each is mapped");
        });
}

TEST_P(Processes, ClosingAMappingDoesNotWaitForTheDefaultStream)
{
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            for (unsigned seed = 0; seed < 4; seed++)
                send(ep, Memory::plain, seed);
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            const Buffer to(Memory::plain, size), flag(Memory::pinned, Bytes(4, 0));
            tag_recv(worker, to, 0).finish();
            const Current current(primary_context(0));
            CUDA(cuStreamWaitValue32(nullptr, flag.address(), 0x01010101, CU_STREAM_WAIT_VALUE_EQ));
            for (unsigned seed = 1; seed < 4; seed++)
                tag_recv(worker, to, seed).finish();
            __atomic_store_n(reinterpret_cast<uint32_t *>(flag.data), 0x01010101, __ATOMIC_RELEASE);
            require(to.content() == pattern(size, 3), "the message is whole");
        });
}

TEST_P(Processes, MappingsAreBounded)
{
    constexpr unsigned count = 140;
    static constexpr size_t length = 100'000;
    environment.set("UCX_RNDV_THRESH", "1");
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            std::list<Buffer> buffers;
            for (unsigned seed = 0; seed < count; seed++)
                tag_send_sync(ep, buffers.emplace_back(Memory::plain, pattern(length, seed)), seed)
                    .finish();
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            for (unsigned seed = 0; seed < count; seed++)
                receive(worker, Memory::plain, seed, length);
            const cumock_status status = driver_status();
            require_mock(status.ipc_opens == count && status.ipc_mappings <= 128, "128 at most");
        });
}

TEST_P(Processes, AGetCopiesFromTheTargetsGpu)
{
    run(
        [](const Worker &worker, ucp_ep_h ep, const Channel &taker) {
            const Buffer buffer(Memory::plain, pattern(size, 1));
            const Window window(worker, buffer, ep);
            taker.send(packed_key(window.memh));
            taker.send(copy_of(static_cast<const void *>(&buffer.data), sizeof(void *)));
            taker.receive();
        },
        [](const Worker &, ucp_ep_h ep, const Channel &holder) {
            const RemoteKey key(ep, holder.receive());
            uint64_t address;
            memcpy(&address, holder.receive().data(), sizeof address);
            const Buffer buffer(Memory::plain, size);
            get(ep, buffer, address, key).finish();
            require(buffer.content() == pattern(size, 1), "the data is whole");
            require_mock(driver_status().ipc_opens == 1, "it was mapped");
            holder.send();
        });
}

TEST_P(Processes, WhatCannotBeSharedOrMappedIsStaged)
{
    SKIP_WITHOUT_CUMOCK();
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            configure_driver("--fail cuIpcGetMemHandle@1");
            send(ep, Memory::plain, 0);
            send(ep, Memory::plain, 1);
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            configure_driver("--fail cuIpcOpenMemHandle@1=OUT_OF_MEMORY");
            receive(worker, Memory::plain, 0);
            receive(worker, Memory::plain, 1);
            require(driver_status().failed_calls == 1, "the mapping was tried");
        });
}

TEST_P(Processes, CudaIsLeftAloneUntilTheProgramStartsIt)
{
    run(
        [](const Worker &, ucp_ep_h ep, const Channel &) {
            send(ep, Memory::heap, 0);
            send(ep, Memory::plain, 1);
            send(ep, Memory::plain, 2);
        },
        [](const Worker &worker, ucp_ep_h, const Channel &) {
            int count;
            receive(worker, Memory::heap, 0);
            receive(worker, Memory::heap, 1);
            require(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED, "CUDA is not started");
            receive(worker, Memory::plain, 2);
        });
}

RUN_OVER(Processes, with_tls(transports({"shm", "tcp4"}), "cuda"));

} // namespace
} // namespace test
