#include "gtest/support/fixture.h"

#include "gtest/support/checker.h"
#include "gtest/support/loopback.h"

#include <algorithm>
#include <unistd.h>

void PrintTo(ucs_status_t status, std::ostream *stream)
{
    *stream << ucs_status_string(status);
}

namespace test
{

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult same_bytes(const Bytes &actual, const Bytes &expected)
{
    if (actual == expected)
        return AssertionSuccess();
    if (actual.size() != expected.size())
        return AssertionFailure() << actual.size() << " bytes instead of " << expected.size();

    const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin());
    return AssertionFailure() << "byte " << got - actual.begin() << " of " << actual.size()
                              << " is " << +*got << " instead of " << +*wanted;
}

AssertionResult contains(const std::string &text, const std::string &word)
{
    if (occurrences(text, word) > 0)
        return AssertionSuccess();
    return AssertionFailure() << "no \"" << word << "\" in:\n" << text;
}

AssertionResult is_error(ucs_status_t status)
{
    return AssertionResult(UCS_STATUS_IS_ERR(status)) << ucs_status_string(status);
}

AssertionResult received(const Request &receive, const Bytes &buffer, ucp_tag_t tag,
                         const Bytes &message)
{
    if (receive.wait() != UCS_OK)
        return AssertionFailure() << ucs_status_string(receive.status());
    if (receive.info().sender_tag != tag || receive.length() != message.size())
        return AssertionFailure() << "tag " << receive.info().sender_tag << " and length "
                                  << receive.length() << " instead of " << tag << " and "
                                  << message.size();
    return same_bytes(buffer, padded(message, buffer.size()));
}

LibraryTest::LibraryTest()
{
    environment.set("UCX_NET_DEVICES", "lo");
    alarm(6 * deadline_ms / 1000);
}

LibraryTest::~LibraryTest()
{
    endpoints_fail_over = false;
    alarm(0);
}

void VariantTest::SetUp()
{
    if (over("tcp6") && !has_ipv6_loopback())
        GTEST_SKIP() << "this machine has no IPv6 loopback address";
    if (!GetParam().faults.empty()) {
        SKIP_WITHOUT_IBMOCK();
        fabric.emplace(GetParam().faults);
    }
    endpoints_fail_over = GetParam().fails_over;
    for (const auto &[name, value] : GetParam().settings)
        environment.set(name, value);
}

bool VariantTest::over(const std::string &transport)
{
    return GetParam().transport == transport;
}

void PairTest::SetUp()
{
    VariantTest::SetUp();
    if (!IsSkipped())
        open(context_params(features()));
}

// After a failure, open requests may point into buffers that are gone: make no more progress.
void PairTest::TearDown()
{
    if (ep && !HasFailure()) {
        EXPECT_EQ(close_ep(ep).wait(), UCS_OK);
    }
}

void PairTest::open(const ucp_params_t &context, const ucp_worker_params_t &worker)
{
    if (ep)
        close_ep(take_ep()).finish();
    receiver = std::make_shared<Worker>(make_context(context), worker);
    sender = over("self") ? receiver : std::make_shared<Worker>(make_context(context), worker);
    ep = sender->connect(receiver->address());
}

uint64_t PairTest::features() const
{
    return UCP_FEATURE_TAG;
}

std::shared_ptr<Worker> PairTest::another_sender() const
{
    return over("self") ? sender : std::make_shared<Worker>(sender->context());
}

ucp_ep_h PairTest::take_ep()
{
    return std::exchange(ep, nullptr);
}

} // namespace test
