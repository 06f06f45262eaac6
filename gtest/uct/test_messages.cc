// Active messages, and what every operation shares: room, pending requests, events and failure.
#include "gtest/uct/interface.h"

#include <cstring>

using namespace test;

namespace
{

using Messages = UctTest;
using Peers = UctTest;

uint64_t header_of(const Bytes &message)
{
    uint64_t header;
    memcpy(&header, message.data(), sizeof header);
    return header;
}

// Sends its number when its turn comes.
struct Pending : uct_pending_req_t {
    Pending(uct_ep_h to, uint64_t header) : uct_pending_req_t{send, {}}, ep(to), number(header)
    {
    }

    static ucs_status_t send(uct_pending_req_t *base)
    {
        auto *request = static_cast<Pending *>(base);
        return request->refusals-- > 0
                   ? UCS_ERR_NO_RESOURCE
                   : uct_ep_am_short(request->ep, 1, request->number, nullptr, 0);
    }

    uct_ep_h ep;
    uint64_t number;
    int refusals = 0;
};

TEST_P(Messages, ArriveWholeAndInOrderInEveryLayout)
{
    const auto &limits = sender->attr.cap.am;
    std::vector<Bytes> sent;
    for (size_t size : {8UL, 9UL, 32UL, 33UL, 40UL, 41UL, 129UL, 1000UL, limits.max_short,
                        limits.max_short + 1, limits.max_zcopy}) {
        Bytes data = pattern(size, size);
        const uct_iov_t iov[] = {piece(data, 0, 3), piece(data, 3, 2), piece(data, 5, size - 5)};
        EXPECT_EQ(finish([&](uct_completion_t *done) {
                      return uct_ep_am_zcopy(ep, 1, data.data(), 3, iov + 1, 2, 0, done);
                  }),
                  UCS_OK);
        sent.push_back(data);
        if (size > limits.max_short)
            continue;
        EXPECT_EQ(retry([&] {
                      return uct_ep_am_short(ep, 1, header_of(data), data.data() + 8, size - 8);
                  }),
                  UCS_OK);
        EXPECT_EQ(retry([&] { return uct_ep_am_short_iov(ep, 1, iov, 3); }), UCS_OK);
        EXPECT_EQ(retry([&] { return uct_ep_am_bcopy(ep, 1, pack_bytes, &data, 0); }), size);
        sent.insert(sent.end(), 3, data);
    }
    sent.emplace_back();
    EXPECT_EQ(retry([&] { return uct_ep_am_bcopy(ep, 1, pack_bytes, &sent.back(), 0); }), 0);
    await([&] { return receiver->messages.size() >= sent.size(); });
    EXPECT_TRUE(receiver->messages == sent);
}

TEST_P(Messages, AShortOneStaysBehindALongOne)
{
    await_link();
    const Bytes data = pattern(MiB, 1);
    const uct_iov_t iov = piece(data, 0, MiB);
    ASSERT_GE(uct_ep_am_zcopy(ep, 1, nullptr, 0, &iov, 1, 0, nullptr), UCS_OK);
    EXPECT_EQ(retry([&] { return uct_ep_am_short(ep, 1, 7, nullptr, 0); }), UCS_OK);
    await([&] { return receiver->messages.size() == 2; });
    EXPECT_TRUE(same_bytes(receiver->messages[0], data));
    EXPECT_EQ(flush(), UCS_OK);
}

TEST_P(Messages, AZcopyOneOnAnHcaAlwaysCompletesLater)
{
    await_link();
    const Bytes data = pattern(8, 1);
    const uct_iov_t iov = piece(data, 0, 8);
    Completion completion;
    const bool later = over(rc) || over(ud);
    EXPECT_EQ(uct_ep_am_zcopy(ep, 1, nullptr, 0, &iov, 1, 0, &completion),
              later ? UCS_INPROGRESS : UCS_OK);
    await([&] { return !receiver->messages.empty() && completion.calls == int{later}; });
}

TEST_P(Messages, PendingRequestsRunInOrderOnceThereIsRoom)
{
    await_link();
    Pending unneeded(ep, 0);
    EXPECT_EQ(uct_ep_pending_add(ep, &unneeded, 0), UCS_ERR_BUSY);

    const uint64_t count = fill();
    Pending first(ep, count), second(ep, count + 1);
    first.refusals = 3;
    ASSERT_EQ(uct_ep_pending_add(ep, &first, 0), UCS_OK);
    ASSERT_EQ(uct_ep_pending_add(ep, &second, 0), UCS_OK);
    EXPECT_EQ(uct_ep_flush(ep, 0, nullptr), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(retry([&] { return uct_ep_am_short(ep, 1, count + 2, nullptr, 0); }), UCS_OK);
    await([&] { return receiver->messages.size() == count + 3; });
    for (uint64_t i = 0; i < count + 3; i++)
        ASSERT_EQ(header_of(receiver->messages[i]), i);
}

TEST_P(Messages, PurgingHandsBackPendingRequests)
{
    await_link();
    const uint64_t count = fill();
    Pending first(ep, 1), second(ep, 2);
    ASSERT_EQ(uct_ep_pending_add(ep, &first, 0), UCS_OK);
    ASSERT_EQ(uct_ep_pending_add(ep, &second, 0), UCS_OK);
    using Requests = std::vector<uct_pending_req_t *>;
    Requests purged;
    uct_ep_pending_purge(
        ep,
        [](uct_pending_req_t *request, void *all) {
            static_cast<Requests *>(all)->push_back(request);
        },
        &purged);
    EXPECT_EQ(purged, (Requests{&first, &second}));
    await([&] {
        return uct_iface_flush(sender->iface, 0, nullptr) == UCS_OK &&
               receiver->messages.size() >= count;
    });
    EXPECT_EQ(receiver->messages.size(), count);
}

TEST_P(Messages, APendingRequestMayDestroyItsEndpoint)
{
    await_link();
    fill();
    Pending last(ep, 0);
    last.func = [](uct_pending_req_t *base) {
        uct_ep_destroy(std::exchange(static_cast<Pending *>(base)->ep, nullptr));
        return UCS_OK;
    };
    ASSERT_EQ(uct_ep_pending_add(ep, &last, 0), UCS_OK);
    await([&] { return !last.ep; });
    ep = sender->connect(receiver->address());
    EXPECT_EQ(retry([&] { return uct_ep_am_short(ep, 1, 0, nullptr, 0); }), UCS_OK);
}

TEST_P(Messages, WakeASleeper)
{
    await_link();
    int fd;
    ASSERT_EQ(uct_iface_event_fd_get(receiver->iface, &fd), UCS_OK);
    for (size_t round = 1; round <= 3; round++) {
        await([&] {
            return uct_iface_event_arm(receiver->iface, UCT_EVENT_RECV) == UCS_OK && !readable(fd);
        });
        ASSERT_EQ(uct_ep_am_short(ep, 1, round, nullptr, 0), UCS_OK);
        for (int tries = 0; tries < 3000 && !readable(fd, 10); tries++)
            uct_worker_progress(sender->worker);
        EXPECT_TRUE(readable(fd));
        await([&] { return receiver->messages.size() == round; });
    }
}

TEST_P(Messages, MisuseIsRefused)
{
    await_link();
    const auto &limits = sender->attr.cap.am;
    Bytes data = blank(2 * MiB);
    std::vector<uct_iov_t> iov(limits.max_iov + 1, piece(data, 0, 1));
    EXPECT_REFUSED(uct_ep_am_short(ep, UCT_AM_ID_MAX, 0, nullptr, 0), "the largest is 31");
    EXPECT_REFUSED(uct_ep_am_bcopy(ep, 255, pack_bytes, &data, 0), "id 255");
    EXPECT_REFUSED(uct_iface_set_am_handler(sender->iface, 32, nullptr, nullptr, 0), "id 32");
    EXPECT_REFUSED(uct_ep_am_short(ep, 1, 0, nullptr, 8), "payload");
    EXPECT_REFUSED(uct_ep_am_short(ep, 1, 0, data.data(), limits.max_short - 7), "over the limit");
    EXPECT_REFUSED(uct_ep_am_short_iov(ep, 1, iov.data(), iov.size()), "at most 16");
    EXPECT_REFUSED(
        uct_ep_am_zcopy(ep, 1, data.data(), limits.max_hdr + 1, iov.data(), 1, 0, nullptr),
        "header");
    iov[0].length = limits.max_zcopy;
    EXPECT_REFUSED(uct_ep_am_zcopy(ep, 1, data.data(), 1, iov.data(), 1, 0, nullptr),
                   "over the limit");
    iov[0] = {data.data(), 4, nullptr, 8, 2};
    EXPECT_REFUSED(uct_ep_am_short_iov(ep, 1, iov.data(), 1), "gaps");

    const LogCapture log;
    EXPECT_EQ(uct_ep_tag_eager_short(ep, 0, nullptr, 0), UCS_ERR_UNSUPPORTED);
    EXPECT_EQ(uct_ep_am_short(ep, 2, 0, nullptr, 0), UCS_OK);
    await_link();
    EXPECT_TRUE(contains(log.text(), "id 2 has no handler"));
}

TEST_P(Peers, ConnectEndpointToEndpoint)
{
    uct_ep_params_t params{};
    params.field_mask = UCT_EP_PARAM_FIELD_IFACE;
    Interface *sides[] = {sender.get(), receiver.get()};
    uct_ep_h eps[2];
    Bytes addresses[2];
    for (int i = 0; i < 2; i++) {
        params.iface = sides[i]->iface;
        ASSERT_EQ(uct_ep_create(&params, &eps[i]), UCS_OK);
        EXPECT_EQ(uct_ep_am_short(eps[i], 1, 0, nullptr, 0), UCS_ERR_NOT_CONNECTED);
        addresses[i].resize(sides[i]->attr.iface_addr_len);
        ASSERT_EQ(
            uct_ep_get_address(eps[i], reinterpret_cast<uct_ep_addr_t *>(addresses[i].data())),
            UCS_OK);
    }
    for (int i = 0; i < 2; i++) {
        const auto *address = reinterpret_cast<uct_ep_addr_t *>(addresses[1 - i].data());
        ASSERT_EQ(uct_ep_connect_to_ep(eps[i], nullptr, address), UCS_OK);
        const LogCapture log;
        EXPECT_EQ(uct_ep_connect_to_ep(eps[i], nullptr, address), UCS_ERR_ALREADY_EXISTS);
    }
    for (int i = 0; i < 2; i++) {
        EXPECT_EQ(retry([&] { return uct_ep_am_short(eps[i], 1, i, nullptr, 0); }), UCS_OK);
        await([&] { return !sides[1 - i]->messages.empty(); });
        EXPECT_EQ(header_of(sides[1 - i]->messages[0]), i);
    }
}

TEST_P(Peers, OneThatLeavesIsReportedOnce)
{
    await_link();
    EXPECT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
    receiver.reset();
    await([&] { return !sender->failures.empty(); });
    const auto [failed, status] = sender->failures[0];
    EXPECT_EQ(failed, ep);
    EXPECT_TRUE(is_error(status));
    EXPECT_EQ(uct_ep_check(ep, 0, nullptr), status);
    EXPECT_EQ(uct_ep_am_short(ep, 1, 0, nullptr, 0), status);
    progress();
    EXPECT_EQ(sender->failures.size(), 1U);
}

RUN_ON(Messages, self, posix, tcp, rc, ud);
RUN_ON(Peers, posix, tcp, rc, ud);

} // namespace
