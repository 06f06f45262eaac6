// Components, domains, memory, workers and their queue of callbacks.
#include "gtest/uct/interface.h"

#include <atomic>
#include <cstring>
#include <thread>

using namespace test;

namespace
{

using Objects = LibraryTest;

unsigned count_call(void *calls)
{
    ++*static_cast<std::atomic<int> *>(calls);
    return 1;
}

TEST_F(Objects, EachHcaIsADomainWhateverUcpMayUse)
{
    SKIP_WITHOUT_IBMOCK();
    const Fabric fabric;
    environment.set("UCX_TLS", "tcp");
    uct_component_attr_t attr{};
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    ASSERT_EQ(uct_component_query(find_component("ib"), &attr), UCS_OK);
    std::vector<uct_md_resource_desc_t> domains(attr.md_resource_count);
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = domains.data();
    ASSERT_EQ(uct_component_query(find_component("ib"), &attr), UCS_OK);
    EXPECT_STREQ(domains.at(0).md_name, "mlx5_0");

    const Interface interface(rc);
    uct_tl_resource_desc_t *resources;
    unsigned count;
    ASSERT_EQ(uct_md_query_tl_resources(interface.md, &resources, &count), UCS_OK);
    std::string names;
    for (unsigned i = 0; i < count; i++)
        names += std::string(resources[i].tl_name) + "/" + resources[i].dev_name + " ";
    uct_release_tl_resource_list(resources);
    EXPECT_EQ(names, "rc_verbs/mlx5_0:1 ud_verbs/mlx5_0:1 ");
}

TEST_F(Objects, ClosingLeavesNoDescriptor)
{
    const std::set<int> before = open_descriptors();
    for (const Resource &resource : {self, posix, tcp}) {
        const Interface interface(resource);
        interface.connect(interface.address());
    }
    EXPECT_EQ(open_descriptors(), before);
}

TEST_F(Objects, OnlyALikeInterfaceIsReachable)
{
    const Interface one(posix), other(posix), network(tcp), loop(self), other_loop(self);
    auto reaches = [](const Interface &from, const Bytes &to) {
        return uct_iface_is_reachable(from.iface, nullptr,
                                      reinterpret_cast<const uct_iface_addr_t *>(to.data()));
    };
    EXPECT_TRUE(reaches(one, other.address()));
    EXPECT_TRUE(reaches(loop, loop.address()));
    EXPECT_FALSE(reaches(one, network.address()));
    EXPECT_FALSE(reaches(loop, other_loop.address()));

    const LogCapture log;
    Bytes damaged = other.address();
    damaged[30] ^= 1;
    EXPECT_FALSE(reaches(one, damaged));
    EXPECT_ANY_THROW(one.connect(damaged));
    EXPECT_ANY_THROW(one.connect(network.address()));
    EXPECT_TRUE(contains(log.text(), "corrupt"));
}

TEST_F(Objects, MisuseIsRefused)
{
    const Interface interface(posix);
    uct_md_config_t *md_config;
    uct_iface_config_t *config;
    uct_md_h md;
    uct_iface_h iface;
    uct_worker_h worker;
    uct_ep_h ep;
    uct_mem_h memh;
    uct_allocated_memory_t memory;
    ucs_async_context_t *async;
    uct_iface_params_t params{};
    const uct_ep_params_t ep_params{};
    ASSERT_EQ(uct_md_config_read(interface.component, nullptr, nullptr, &md_config), UCS_OK);
    ASSERT_EQ(uct_md_iface_config_read(interface.md, "posix", nullptr, nullptr, &config), UCS_OK);
    EXPECT_REFUSED(uct_query_components(nullptr, nullptr), "components_p");
    EXPECT_REFUSED(uct_md_open(interface.component, "posix", nullptr, &md), "config");
    EXPECT_REFUSED(uct_iface_open(interface.md, interface.worker, &params, config, &iface),
                   "DEVICE");
    EXPECT_REFUSED(uct_ep_create(&ep_params, &ep), "iface");
    EXPECT_REFUSED(uct_iface_mem_alloc(interface.iface, 0, 0, "", &memory), "give a length");
    EXPECT_REFUSED(ucs_async_context_create(UCS_ASYNC_MODE_LAST, &async), "async mode");

    const LogCapture log;
    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE;
    params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device = {"posix", "disk"};
    EXPECT_EQ(uct_iface_open(interface.md, interface.worker, &params, config, &iface),
              UCS_ERR_NO_DEVICE);
    EXPECT_TRUE(contains(log.text(), "no posix/disk; it has posix/memory"));
    EXPECT_EQ(uct_md_open(interface.component, "sysv", md_config, &md), UCS_ERR_NO_DEVICE);
    EXPECT_EQ(uct_md_open(find_component("ib"), "mlx9_9", md_config, &md), UCS_ERR_NO_DEVICE);
    EXPECT_EQ(uct_worker_create(interface.async, UCS_THREAD_MODE_MULTI, &worker),
              UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(uct_md_mem_reg(interface.md, &params, 8, UCT_MD_MEM_ACCESS_ALL, &memh),
              UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(log.errors(), 5U) << log.text();
    uct_config_release(md_config);
    uct_config_release(config);
}

TEST_F(Objects, SettingsAreUcps)
{
    uct_md_config_t *config;
    char value[32];
    ASSERT_EQ(uct_md_config_read(find_component("tcp"), nullptr, nullptr, &config), UCS_OK);
    EXPECT_EQ(uct_config_modify(config, "TCP_KEEPCNT", "7"), UCS_OK);
    EXPECT_EQ(uct_config_get(config, "TCP_KEEPCNT", value, sizeof value), UCS_OK);
    EXPECT_STREQ(value, "7");
    EXPECT_EQ(uct_config_get(config, "NONSENSE", value, sizeof value), UCS_ERR_NO_ELEM);
    uct_config_release(config);
}

TEST_F(Objects, MemoryComesByTheFirstMethodThatWorks)
{
    const Interface interface(posix);
    uct_mem_alloc_params_t params{};
    for (auto method : {UCT_ALLOC_METHOD_HEAP, UCT_ALLOC_METHOD_MMAP, UCT_ALLOC_METHOD_THP}) {
        const uct_alloc_method_t methods[] = {UCT_ALLOC_METHOD_MD, method};
        uct_allocated_memory_t memory;
        ASSERT_EQ(uct_mem_alloc(5000, methods, 2, &params, &memory), UCS_OK);
        EXPECT_EQ(memory.method, method);
        EXPECT_GE(memory.length, 5000U);
        memset(memory.address, 1, memory.length);
        EXPECT_EQ(uct_mem_free(&memory), UCS_OK);
    }

    Window window(interface, 64);
    void *mapped;
    ASSERT_EQ(uct_rkey_ptr(interface.component, &window.key, window.at(3), &mapped), UCS_OK);
    *static_cast<uint8_t *>(mapped) = 9;
    EXPECT_EQ(window.bytes(3, 1), Bytes{9});
    EXPECT_EQ(uct_rkey_ptr(interface.component, &window.key, window.at(64), &mapped),
              UCS_ERR_INVALID_ADDR);
}

TEST_F(Objects, AWorkerRunsAnInterfaceOnlyWhileItsProgressIsEnabled)
{
    Interface interface(self);
    ASSERT_EQ(uct_ep_am_short(interface.connect(interface.address()), 1, 0, nullptr, 0), UCS_OK);
    uct_iface_progress_disable(interface.iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    EXPECT_EQ(uct_worker_progress(interface.worker), 0U);
    EXPECT_TRUE(interface.messages.empty());
    uct_iface_progress_enable(interface.iface, UCT_PROGRESS_RECV | UCT_PROGRESS_THREAD_SAFE);
    EXPECT_GT(uct_worker_progress(interface.worker), 0U);
    EXPECT_EQ(interface.messages.size(), 1U);
}

TEST_F(Objects, AQueueRunsEachOfManyCallbacksOnceARound)
{
    ucs_callbackq_t queue;
    ASSERT_EQ(ucs_callbackq_init(&queue), UCS_OK);
    std::atomic<int> calls[20] = {}, once = 0, never = 0;
    std::vector<int> ids;
    for (auto &counter : calls)
        ids.push_back(ucs_callbackq_add(&queue, count_call, &counter));
    ucs_callbackq_add_oneshot(&queue, &once, count_call, &once);
    ucs_callbackq_add_oneshot(&queue, &never, count_call, &never);
    ucs_callbackq_remove_oneshot(
        &queue, &never, [](const ucs_callbackq_elem_t *, void *) { return 1; }, nullptr);
    EXPECT_EQ(ucs_callbackq_dispatch(&queue), 21U);
    EXPECT_EQ(ucs_callbackq_remove(&queue, ids[0]), &calls[0]);
    EXPECT_EQ(ucs_callbackq_remove(&queue, ids[19]), &calls[19]);
    EXPECT_EQ(ucs_callbackq_dispatch(&queue), 18U);
    for (int i = 0; i < 20; i++)
        EXPECT_EQ(calls[i], i % 19 ? 2 : 1);
    EXPECT_EQ(once + 10 * never, 1);
    ucs_callbackq_cleanup(&queue);
}

TEST_F(Objects, AnotherThreadAddsToProgress)
{
    const Interface interface(self);
    std::atomic<int> once = 0, always = 0;
    uct_worker_cb_id_t id = UCS_CALLBACKQ_ID_NULL;
    std::thread other([&] {
        for (int i = 0; i < 1000; i++) {
            uct_worker_cb_id_t own = UCS_CALLBACKQ_ID_NULL;
            uct_worker_progress_register_safe(interface.worker, count_call, &once,
                                              UCS_CALLBACKQ_FLAG_ONESHOT, &own);
        }
        uct_worker_progress_register_safe(interface.worker, count_call, &always, 0, &id);
    });
    while (always < 3)
        uct_worker_progress(interface.worker);
    other.join();
    EXPECT_EQ(once, 1000);
    uct_worker_progress_unregister_safe(interface.worker, &id);
    EXPECT_EQ(id, UCS_CALLBACKQ_ID_NULL);
    uct_worker_progress(interface.worker);
    EXPECT_EQ(uct_worker_progress(interface.worker), 0U);
}

} // namespace
