// Contexts, workers and endpoints, and waiting on them.
#pragma once

#include "gtest/support/bytes.h"
#include "gtest/support/checker.h"

#include <ucp/api/ucp.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace test
{

ucp_params_t context_params(uint64_t features = UCP_FEATURE_TAG);

using Context = std::shared_ptr<ucp_context>;

// Reads the settings from the environment.
Context make_context(const ucp_params_t &params = context_params());

// The calls of an endpoint's error handler.
struct Failures {
    int count = 0;
    ucp_ep_h ep = nullptr;
    ucs_status_t status = UCS_OK;

    // Asks for error mode PEER, with a handler that records here.
    void watch(ucp_ep_params_t &params);
};

// Whether ep_params() and Failures ask for error mode FAILOVER.
inline bool endpoints_fail_over;

ucp_worker_params_t worker_params(ucs_thread_mode_t mode);
ucp_ep_params_t ep_params(const Bytes &address);

// A worker, which progress() drives in the thread that made it. Its endpoints go with it.
class Worker
{
  public:
    explicit Worker(Context context = make_context(), const ucp_worker_params_t &params = {});
    Worker(const Worker &) = delete;
    ~Worker();

    operator ucp_worker_h() const
    {
        return worker_;
    }
    const Context &context() const
    {
        return context_;
    }

    Bytes address(uint32_t flags = 0) const;
    ucp_ep_h connect(const ucp_ep_params_t &params) const;
    ucp_ep_h connect(const Bytes &address, Failures *failures = nullptr) const;

  private:
    Context context_;
    ucp_worker_h worker_ = nullptr;
};

// The endpoint's transports, each as "transport/device".
std::vector<std::string> transports_of(ucp_ep_h ep);

// How long anything may take before it counts as a hang.
inline const int deadline_ms = under({"tsan", "valgrind", "qemu"}) ? 200000 : 20000;

double seconds_now();

// One round of progress on each worker of this thread.
void progress();

// Has this thread's progress() drive a worker that another thread made.
void share_worker(ucp_worker_h worker);

// In a forked child: the workers made so far are the parent's.
void forget_workers();

// Makes progress until `done` holds, and fails at the deadline.
void wait_until(const std::function<bool()> &done, const char *what);

// Makes progress for long enough that whatever could happen has had its chance.
void settle(double seconds = 0.005);

} // namespace test
