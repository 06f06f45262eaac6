#include "gtest/uct/interface.h"

#include <chrono>
#include <cstring>

namespace test
{

void PrintTo(const Resource &resource, std::ostream *stream)
{
    *stream << resource.transport;
}

uct_component_h find_component(const std::string &name)
{
    uct_component_h *components, found = nullptr;
    unsigned count;
    require_ok(uct_query_components(&components, &count), "list the components");
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attr{};
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
        require_ok(uct_component_query(components[i], &attr), "query a component");
        found = name == attr.name ? components[i] : found;
    }
    uct_release_component_list(components);
    require(found, "find the component");
    return found;
}

static ucs_status_t keep_message(void *interface, void *data, size_t size, unsigned)
{
    static_cast<Interface *>(interface)->messages.push_back(copy_of(data, size));
    return UCS_OK;
}

static ucs_status_t keep_failure(void *interface, uct_ep_h ep, ucs_status_t status)
{
    static_cast<Interface *>(interface)->failures.emplace_back(ep, status);
    return UCS_OK;
}

Interface::Interface(const Resource &resource) : component(find_component(resource.component))
{
    uct_md_config_t *md_config;
    require_ok(uct_md_config_read(component, nullptr, nullptr, &md_config), "read the settings");
    require_ok(uct_md_open(component, resource.domain, md_config, &md), "open the domain");
    uct_config_release(md_config);
    require_ok(ucs_async_context_create(UCS_ASYNC_MODE_THREAD, &async), "make an async context");
    require_ok(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker), "make a worker");

    uct_iface_params_t params{};
    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
    params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device = {resource.transport, resource.device};
    params.err_handler = keep_failure;
    params.err_handler_arg = this;
    uct_iface_config_t *config;
    require_ok(uct_md_iface_config_read(md, resource.transport, nullptr, nullptr, &config),
               "read the settings");
    require_ok(uct_iface_open(md, worker, &params, config, &iface), "open the interface");
    uct_config_release(config);
    require_ok(uct_iface_query(iface, &attr), "query the interface");
    require_ok(uct_iface_set_am_handler(iface, 1, keep_message, this, 0), "set the handler");
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

Interface::~Interface()
{
    uct_iface_close(iface);
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
    uct_md_close(md);
}

Bytes Interface::address() const
{
    Bytes bytes(attr.iface_addr_len);
    require_ok(uct_iface_get_address(iface, reinterpret_cast<uct_iface_addr_t *>(bytes.data())),
               "get the address");
    return bytes;
}

uct_ep_h Interface::connect(const Bytes &address) const
{
    uct_ep_params_t params{};
    params.field_mask =
        UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
    params.iface = iface;
    params.iface_addr = reinterpret_cast<const uct_iface_addr_t *>(address.data());
    uct_ep_h ep;
    require_ok(uct_ep_create(&params, &ep), "make an endpoint");
    return ep;
}

Window::Window(const Interface &owner, size_t size, bool registered, unsigned access)
    : component(owner.component), heap(registered ? size : 0)
{
    memory.address = heap.data();
    memory.md = owner.md;
    memory.method = UCT_ALLOC_METHOD_MD;
    require_ok(registered ? uct_md_mem_reg(owner.md, heap.data(), size, access, &memory.memh)
                          : uct_iface_mem_alloc(owner.iface, size, access, "test", &memory),
               "get memory");
    memset(memory.address, blank_byte, size);
    uct_md_attr_t attr;
    require_ok(uct_md_query(owner.md, &attr), "query the domain");
    packed.resize(attr.rkey_packed_size);
    require_ok(uct_md_mkey_pack(owner.md, memory.memh, packed.data()), "pack the key");
    require_ok(uct_rkey_unpack(component, packed.data(), &key), "unpack the key");
}

Window::~Window()
{
    EXPECT_EQ(uct_rkey_release(component, &key), UCS_OK);
    if (memory.memh) {
        EXPECT_EQ(uct_md_mem_dereg(memory.md, memory.memh), UCS_OK);
    }
}

uint64_t Window::at(size_t offset) const
{
    return reinterpret_cast<uintptr_t>(memory.address) + offset;
}

Bytes Window::bytes(size_t offset, size_t size) const
{
    return copy_of(static_cast<const char *>(memory.address) + offset, size);
}

Completion::Completion(int operations)
    : uct_completion_t{[](uct_completion_t *base) { static_cast<Completion *>(base)->calls++; },
                       operations, UCS_OK}
{
}

uct_iov_t piece(const Bytes &bytes, size_t offset, size_t size)
{
    return {const_cast<uint8_t *>(bytes.data()) + offset, size, UCT_MEM_HANDLE_NULL, 0, 1};
}

size_t pack_bytes(void *to, void *bytes)
{
    const Bytes &from = *static_cast<Bytes *>(bytes);
    std::copy(from.begin(), from.end(), static_cast<uint8_t *>(to));
    return from.size();
}

void unpack_bytes(void *bytes, const void *data, size_t size)
{
    *static_cast<Bytes *>(bytes) = copy_of(data, size);
}

void UctTest::SetUp()
{
    if (over(rc) || over(ud)) {
        SKIP_WITHOUT_IBMOCK();
        fabric.emplace();
    }
    receiver = std::make_shared<Interface>(GetParam());
    sender = over(self) ? receiver : std::make_shared<Interface>(GetParam());
    ep = sender->connect(receiver->address());
}

bool UctTest::over(const Resource &resource)
{
    return !strcmp(GetParam().transport, resource.transport);
}

void UctTest::progress() const
{
    uct_worker_progress(sender->worker);
    if (receiver)
        uct_worker_progress(receiver->worker);
}

void UctTest::await(const std::function<bool()> &is_done) const
{
    for (auto end = std::chrono::steady_clock::now() + std::chrono::seconds(60); !is_done();
         progress())
        require(std::chrono::steady_clock::now() < end, "finish within a minute");
}

ssize_t UctTest::retry(const std::function<ssize_t()> &operation) const
{
    ssize_t result = 0;
    await([&] { return (result = operation()) != UCS_ERR_NO_RESOURCE; });
    return result;
}

ucs_status_t UctTest::finish(const std::function<ucs_status_t(uct_completion_t *)> &operation) const
{
    Completion completion;
    auto status = static_cast<ucs_status_t>(retry([&] { return operation(&completion); }));
    require(!completion.calls, "call back only from progress");
    if (status != UCS_INPROGRESS)
        return status;
    await([&] { return completion.calls; });
    return completion.status;
}

ucs_status_t UctTest::flush() const
{
    return finish([&](uct_completion_t *done) { return uct_ep_flush(ep, 0, done); });
}

void UctTest::await_link() const
{
    require(!retry([&] { return uct_ep_am_short(ep, 1, 0, nullptr, 0); }), "send a message");
    await([&] { return !receiver->messages.empty(); });
    require_ok(flush(), "flush");
    receiver->messages.clear();
}

uint64_t UctTest::fill() const
{
    const Bytes payload(4000);
    for (uint64_t count = 0;; count++) {
        ucs_status_t status = uct_ep_am_short(ep, 1, count, payload.data(), payload.size());
        if (status == UCS_ERR_NO_RESOURCE)
            return count;
        require_ok(status, "send a message");
        require(count < 100000, "run out of room");
    }
}

} // namespace test
