// UCT's objects for tests, and a fixture with two interfaces and an endpoint between them.
#pragma once

#include "gtest/api/misuse.h"

#include <uct/api/uct.h>

namespace test
{

struct Resource {
    const char *component, *domain, *transport, *device;
};

void PrintTo(const Resource &resource, std::ostream *stream);

constexpr Resource self{"self", "self", "self", "memory"},
    posix{"posix", "posix", "posix", "memory"}, cma{"cma", "cma", "cma", "memory"},
    tcp{"tcp", "tcp", "tcp", "lo"}, rc{"ib", "mlx5_0", "rc_verbs", "mlx5_0:1"},
    ud{"ib", "mlx5_0", "ud_verbs", "mlx5_0:1"};

uct_component_h find_component(const std::string &name);

// An interface with a domain and a worker of its own. It keeps the messages of id 1.
struct Interface {
    explicit Interface(const Resource &resource);
    Interface(const Interface &) = delete;
    ~Interface();

    Bytes address() const;
    uct_ep_h connect(const Bytes &address) const;

    uct_component_h component;
    uct_md_h md = nullptr;
    ucs_async_context_t *async = nullptr;
    uct_worker_h worker = nullptr;
    uct_iface_h iface = nullptr;
    uct_iface_attr_t attr{};
    std::vector<Bytes> messages;
    std::vector<std::pair<uct_ep_h, ucs_status_t>> failures;
};

// Memory of an interface's, with its key as a peer unpacks it.
struct Window {
    // Registered memory comes from the heap.
    Window(const Interface &owner, size_t size, bool registered = false,
           unsigned access = UCT_MD_MEM_ACCESS_ALL);
    Window(const Window &) = delete;
    ~Window();

    uint64_t at(size_t offset) const;
    Bytes bytes(size_t offset, size_t size) const;

    uct_component_h component;
    Bytes heap, packed;
    uct_allocated_memory_t memory{};
    uct_rkey_bundle_t key{};
};

struct Completion : uct_completion_t {
    explicit Completion(int operations = 1);
    int calls = 0;
};

uct_iov_t piece(const Bytes &bytes, size_t offset, size_t size);
size_t pack_bytes(void *to, void *bytes);
void unpack_bytes(void *bytes, const void *data, size_t size);

class UctTest : public LibraryTest, public testing::WithParamInterface<Resource>
{
  protected:
    void SetUp() override;
    static bool over(const Resource &resource);

    void progress() const;
    void await(const std::function<bool()> &is_done) const;
    // Tries until there is room.
    ssize_t retry(const std::function<ssize_t()> &operation) const;
    // Also waits for the completion that the operation is given.
    ucs_status_t finish(const std::function<ucs_status_t(uct_completion_t *)> &operation) const;
    ucs_status_t flush() const;
    void await_link() const;

    // Sends numbered messages until there is no room, with no progress. Returns how many.
    uint64_t fill() const;

    std::optional<Fabric> fabric;
    std::shared_ptr<Interface> sender, receiver; // over self, the same
    uct_ep_h ep = nullptr;
};

} // namespace test

#define RUN_ON(suite, ...)                                          \
    INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), \
                             testing::PrintToStringParamName())
