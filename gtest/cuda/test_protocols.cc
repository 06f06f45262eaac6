// Each operation, for each allocator, pairing and transport.
#include "gtest/cuda/fixture.h"

#include <list>
#include <poll.h>
#include <thread>

namespace test
{
namespace
{

// Either side of what GPUDirect takes, of one message, and of two staging slots.
constexpr size_t sizes[] = {8, 1023, 1025, 9001, 530'003};
constexpr size_t longest = 530'003;

class Protocols : public GpuTest
{
  protected:
    using Check = std::function<void(const Buffer &from, const Buffer &to, const Bytes &message)>;

    // `from` holds the message, and `to` is blank.
    static void for_pairs(const std::vector<std::pair<Memory, Memory>> &pairs, const Check &check)
    {
        for (const auto &[source, target] : pairs) {
            for (size_t size : sizes) {
                SCOPED_TRACE(std::string(name_of(source)) + " to " + name_of(target) + ", " +
                             std::to_string(size) + " bytes");
                const Bytes message = pattern(size, size);
                check(Buffer(source, message), Buffer(target, size), message);
                if (HasFailure())
                    return;
            }
        }
    }

    // Each allocator at each end, with host memory and with itself.
    static void for_each_allocator(const Check &check)
    {
        for (Memory memory : gpu_memories)
            for_pairs({{memory, Memory::heap}, {Memory::heap, memory}, {memory, memory}}, check);
    }

    static void for_each_direction(const Check &check)
    {
        for_pairs({{Memory::plain, Memory::heap},
                   {Memory::heap, Memory::plain},
                   {Memory::plain, Memory::async}},
                  check);
    }
};

TEST_P(Protocols, TaggedMessagesArriveForEveryPairing)
{
    for (size_t size : {size_t(8), size_t(9001), size_t(270'001)}) {
        std::list<Buffer> sources, targets;
        for (Memory memory : memories) {
            sources.emplace_back(memory, size);
            targets.emplace_back(memory, size);
        }
        int pairing = 0;
        for (const Buffer &from : sources) {
            for (const Buffer &to : targets)
                ASSERT_TRUE(arrives(ep, *receiver, from, to)) << size << " bytes, " << pairing++;
        }
    }
}

TEST_P(Protocols, UnexpectedMessagesWaitAndArrive)
{
    for_each_direction([&](const Buffer &from, const Buffer &to, const Bytes &message) {
        const Request send = tag_send(ep, from, 2);
        EXPECT_EQ(await_message(*receiver, 2).length, message.size());
        if (message.size() < 10'000 && !GetParam().settings.count("UCX_RNDV_THRESH"))
            send.finish();
        tag_recv(*receiver, to, 2).finish();
        EXPECT_TRUE(same_bytes(to.content(), message));
        send.finish();
    });
}

TEST_P(Protocols, TruncatedMessagesWriteNothingPastTheReceive)
{
    for_each_direction([&](const Buffer &from, const Buffer &to, const Bytes &) {
        const Request receive = tag_recv(*receiver, to.part(0, to.size - 1), 3);
        tag_send_sync(ep, from, 3).finish();
        EXPECT_EQ(receive.wait(), UCS_ERR_MESSAGE_TRUNCATED);
        EXPECT_EQ(to.content().back(), blank_byte);
    });
}

TEST_P(Protocols, IovsMixGpuAndHostEntries)
{
    const Bytes message = pattern(longest, 4);
    const auto split = [](const Buffer &gpu, const Buffer &host, size_t first) {
        return std::vector<ucp_dt_iov_t>{{nullptr, 0},
                                         {gpu.data, first},
                                         {host.data + first, 100},
                                         {gpu.data, 0},
                                         {gpu.data + first + 100, longest - first - 100}};
    };
    for (Memory memory : gpu_memories) {
        const Buffer from(memory, message), from_host(Memory::heap, message);
        const Buffer to(memory, longest), to_host(Memory::heap, longest);
        const auto out = split(from, from_host, 300'000), in = split(to, to_host, 7);
        const Request receive = tag_recv(*receiver, {in.data(), in.size(), ucp_dt_make_iov()}, 4);
        tag_send(ep, {out.data(), out.size(), ucp_dt_make_iov()}, 4).finish();
        receive.finish();
        EXPECT_TRUE(same_bytes(slice(to.content(), 7, 100), blank(100)));
        to.fill(slice(to_host.content(), 7, 100), 7);
        EXPECT_TRUE(same_bytes(to.content(), message)) << name_of(memory);
    }
}

TEST_P(Protocols, ActiveMessagesArrive)
{
    for_each_direction([&](const Buffer &from, const Buffer &to, const Bytes &message) {
        const Bytes header = pattern(24, 5);
        std::optional<Request> receive;
        const AmHandler handler(
            *receiver, 1,
            [&](const Bytes &seen, void *data, size_t, const ucp_am_recv_param_t &) {
                EXPECT_EQ(seen, header);
                receive = am_recv_data(*receiver, data, to);
                return UCS_INPROGRESS;
            },
            UCP_AM_FLAG_PERSISTENT_DATA);
        const Request send = am_send(ep, 1, header, from);
        wait_until([&] { return receive.has_value(); }, "the handler");
        receive->finish();
        EXPECT_TRUE(same_bytes(to.content(), message));
        send.finish();
    });
}

TEST_P(Protocols, StreamsArriveInPieces)
{
    ucp_ep_h back = over("self") ? ep : receiver->connect(sender->address());
    for_each_direction([&](const Buffer &from, const Buffer &to, const Bytes &message) {
        const size_t first = message.size() / 3;
        const Request head = stream_recv(back, to.part(0, first)), send = stream_send(ep, from);
        head.finish();
        stream_recv(back, to.part(first, to.size - first)).finish();
        EXPECT_TRUE(same_bytes(to.content(), message));
        send.finish();
    });
}

TEST_P(Protocols, PutsLandAndGetsRead)
{
    for_each_allocator([&](const Buffer &local, const Buffer &remote, const Bytes &message) {
        const Window window(*receiver, remote, ep);
        put(ep, local, remote.address(), window).finish();
        flush_ep(ep).finish();
        EXPECT_TRUE(same_bytes(remote.content(), message));

        local.fill(blank(local.size));
        get(ep, local.part(0, local.size - 1), remote.address(1), window).finish();
        EXPECT_TRUE(
            same_bytes(local.content(), padded(slice(message, 1, local.size - 1), local.size)));
    });
}

TEST_P(Protocols, MoreMessagesThanSlotsAreUnderWayAtOnce)
{
    constexpr size_t count = 24, size = 270'000;
    const Bytes message = pattern(count * size, 6);
    const Buffer from(Memory::plain, message), to(Memory::plain, count * size);
    std::vector<ucp_ep_h> eps;
    Requests requests;
    for (size_t i = 0; i < count; i++) {
        if (i < 10)
            eps.push_back(sender->connect(receiver->address()));
        requests.push_back(tag_recv(*receiver, to.part(i * size, size), i));
        requests.push_back(tag_send(eps[i % eps.size()], from.part(i * size, size), i));
    }
    finish_all(requests);
    EXPECT_TRUE(same_bytes(to.content(), message));
}

Variants forced_variants()
{
    Variants chosen;
    for (const Variant &variant : all_protocols()) {
        if (variant.name == "copy_shm" || variant.name == "put_zcopy_rc" || variant.name == "am_rc")
            chosen.push_back(variant);
    }
    return chosen;
}

RUN_OVER(Protocols, with_tls(transports({"self", "shm", "tcp4", "rc", "ud"}) + forced_variants() +
                                 rail_variants(),
                             "cuda_copy") +
                        with_tls(transports({"self", "shm", "tcp4"}), "cuda"));

class Contexts : public GpuTest
{
};

TEST_P(Contexts, TwoGpusExchangeMessages)
{
    if (gpu_count() < 2)
        GTEST_SKIP() << "this needs two GPUs";
    for (Memory memory : gpu_memories) {
        const Buffer first(memory, longest, 0), second(memory, longest, 1);
        EXPECT_TRUE(arrives(ep, *receiver, first, second)) << name_of(memory);
        EXPECT_TRUE(arrives(ep, *receiver, second, first)) << name_of(memory);
    }
}

TEST_P(Contexts, TheProgramsOwnStaysCurrentAndMayBeDestroyed)
{
    for (int round = 0; round < 3; round++) {
        CUcontext own = make_own_context(), current;
        EXPECT_TRUE(arrives(ep, *receiver, Buffer(Memory::plain, longest, 0, own),
                            Buffer(Memory::plain, longest)));
        EXPECT_TRUE(arrives(ep, *receiver, Buffer(Memory::async, longest),
                            Buffer(Memory::plain, longest, 0, own)));
        CUDA(cuCtxGetCurrent(&current));
        EXPECT_EQ(current, own);
        CUDA(cuCtxDestroy(own));
    }
}

TEST_P(Contexts, AThreadThatNeverMetCudaCanTransfer)
{
    open(context_params(), worker_params(UCS_THREAD_MODE_MULTI));
    const Bytes message = pattern(longest, 7);
    const Buffer from(Memory::mapped, message), to(Memory::plain, longest);
    std::thread([&] {
        share_worker(*sender);
        share_worker(*receiver);
        finish_all({tag_recv(*receiver, to, 1), tag_send(ep, from, 1)});
    }).join();
    EXPECT_TRUE(same_bytes(to.content(), message));
}

TEST_P(Contexts, CopiesDoNotWaitForTheDefaultStream)
{
    const Bytes message = pattern(longest, 8);
    const Buffer from(Memory::plain, message), to(Memory::plain, longest);
    const Buffer flag(Memory::pinned, Bytes(4, 0));
    ASSERT_TRUE(arrives(ep, *receiver, from, to));
    from.fill(message);
    const Current current(primary_context(0));
    CUDA(cuStreamWaitValue32(nullptr, flag.address(), 0x01010101, CU_STREAM_WAIT_VALUE_EQ));
    const uint64_t uses = driver_status().default_stream_uses;
    finish_all({tag_recv(*receiver, to, 1), tag_send(ep, from, 1)});
    EXPECT_EQ(driver_status().default_stream_uses, uses);
    __atomic_store_n(reinterpret_cast<uint32_t *>(flag.data), 0x01010101, __ATOMIC_RELEASE);
    EXPECT_TRUE(same_bytes(to.content(), message));
}

TEST_P(Contexts, AnAddressThatIsUsedAgainIsLookedAtAgain)
{
    for (Memory memory : {Memory::plain, Memory::managed, Memory::plain, Memory::pinned,
                          Memory::async, Memory::mapped, Memory::plain})
        EXPECT_TRUE(arrives(ep, *receiver, Buffer(memory, longest), Buffer(memory, longest)));
}

TEST_P(Contexts, ASleeperIsNotLeftWaitingForACopy)
{
    const Bytes message = pattern(longest, 9);
    const Buffer from(Memory::plain, message), to(Memory::plain, longest);
    transfer(ep, *receiver);
    const Requests requests = {tag_recv(*receiver, to, 1), tag_send(ep, from, 1)};
    while (count_done(requests) < 2) {
        progress();
        if (count_done(requests) == 2 || ucp_worker_arm(*sender) != UCS_OK ||
            ucp_worker_arm(*receiver) != UCS_OK)
            continue;
        pollfd both[] = {{0, POLLIN, 0}, {0, POLLIN, 0}};
        ucp_worker_get_efd(*sender, &both[0].fd);
        ucp_worker_get_efd(*receiver, &both[1].fd);
        ASSERT_GT(poll(both, 2, deadline_ms), 0);
    }
    EXPECT_TRUE(same_bytes(to.content(), message));
}

TEST_P(Contexts, MappedMemoryIsAllocatedOnTheCurrentGpu)
{
    const Current current(primary_context(0));
    for (ucs_memory_type_t type : {UCS_MEMORY_TYPE_CUDA, UCS_MEMORY_TYPE_CUDA_MANAGED}) {
        const uint64_t allocated = driver_status().device_bytes;
        ucp_mem_map_params_t params = map_params(nullptr, longest, UCP_MEM_MAP_ALLOCATE);
        params.field_mask |= UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
        params.memory_type = type;
        ucp_mem_h memh;
        ASSERT_EQ(ucp_mem_map(receiver->context().get(), &params, &memh), UCS_OK);
        const ucp_mem_attr_t attributes = attributes_of(memh);
        EXPECT_EQ(attributes.mem_type, type);

        const auto address = reinterpret_cast<uintptr_t>(attributes.address);
        const RemoteKey key(ep, packed_key(memh));
        const Bytes message = pattern(longest, 10);
        Bytes seen(longest);
        void *pointer;
        EXPECT_NE(ucp_rkey_ptr(key, address, &pointer), UCS_OK);
        put(ep, message, address, key).finish();
        flush_ep(ep).finish();
        CUDA(cuMemcpyDtoH(seen.data(), address, longest));
        EXPECT_TRUE(same_bytes(seen, message));
        EXPECT_EQ(ucp_mem_unmap(receiver->context().get(), memh), UCS_OK);
        EXPECT_EQ(driver_status().device_bytes, allocated);
    }
}

class Sharing : public GpuTest
{
};

TEST_P(Sharing, AListenersEndpointsCopyOnceEitherWay)
{
    SKIP_WITHOUT_CUMOCK();
    Failures failures;
    const auto [forth, back] = connect_by_listener(*sender, *receiver, failures);
    const Buffer first(Memory::plain, longest), second(Memory::plain, longest);
    EXPECT_EQ(copies_to_move(forth, *receiver, first, second), 1U);
    EXPECT_EQ(copies_to_move(back, *sender, second, first), 1U);
}

TEST_P(Sharing, HostMemoryThatIsPinnedInPartReceives)
{
    const size_t size = 4 * MiB;
    const Buffer from(Memory::plain, size), to(Memory::heap, size);
    const Current current(primary_context(0));
    const LogCapture log;
    CUDA(cuMemHostRegister(to.data, size / 2, 0));
    const Bytes message = pattern(size, 1);
    from.fill(message);
    finish_all({tag_recv(*receiver, to, 1), tag_send(ep, from, 1)});
    CUDA(cuMemHostUnregister(to.data));
    EXPECT_TRUE(same_bytes(to.content(), message));
}

RUN_OVER(Sharing, with_tls(transports({"shm", "tcp4"}), "cuda"));

RUN_OVER(Contexts, with_tls(transports({"self", "shm"}), "cuda") +
                       with_tls(transports({"tcp4", "rc"}), "cuda_copy"));

} // namespace
} // namespace test
