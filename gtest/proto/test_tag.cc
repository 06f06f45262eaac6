// Tagged messages over every protocol, at the sizes where one hands over to the next.
#include "gtest/support/fixture.h"
#include "gtest/support/sizes.h"

#include <random>

namespace test
{
namespace
{

constexpr ucp_tag_t tag = 0xfedcba9876543210;
constexpr size_t guard = 64;

class TagProtocol : public PairTest
{
  protected:
    void expect_truncated(const Request &receive, const Bytes &buffer, size_t room, size_t size)
    {
        EXPECT_EQ(receive.wait(), UCS_ERR_MESSAGE_TRUNCATED);
        EXPECT_EQ(receive.info().sender_tag, tag);
        EXPECT_EQ(receive.length(), size);
        EXPECT_TRUE(
            same_bytes(slice(buffer, room, buffer.size() - room), blank(buffer.size() - room)));
    }

    // Messages of every protocol, shuffled, so that quick ones follow slow ones.
    std::vector<Bytes> mixed_messages() const
    {
        std::vector<Bytes> messages;
        for (int round = 0; round < 2; round++) {
            for (size_t size : boundary_sizes(ep))
                messages.push_back(pattern(size, messages.size()));
        }
        std::shuffle(messages.begin(), messages.end(), std::mt19937(1));
        return messages;
    }

    Requests send_all(const std::vector<Bytes> &messages) const
    {
        Requests sends;
        for (const Bytes &message : messages)
            sends.push_back(tag_send(ep, message, tag));
        return sends;
    }
};

TEST_P(TagProtocol, ExpectedMessageArrives)
{
    for (size_t size : with_powers_of_two(boundary_sizes(ep), 2 * MiB)) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);

        const Request receive = tag_recv(*receiver, buffer, tag);
        const Request send = tag_send(ep, message, tag);
        ASSERT_TRUE(received(receive, buffer, tag, message)) << size << " bytes";
        send.finish();
    }
}

TEST_P(TagProtocol, UnexpectedMessageArrives)
{
    for (size_t size : with_powers_of_two(boundary_sizes(ep), 2 * MiB)) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);

        const Request send = tag_send(ep, message, tag);
        ASSERT_EQ(await_message(*receiver, tag).length, size);
        const Request receive = tag_recv(*receiver, {buffer.data(), size}, tag);
        ASSERT_TRUE(received(receive, buffer, tag, message)) << size << " bytes";
        send.finish();
    }
}

TEST_P(TagProtocol, FirstMessageOfAnEndpointMayBeLarge)
{
    transfer(ep, *receiver, 9 * MiB + 3);
    EXPECT_FALSE(peek(*receiver, 0, 0));
}

TEST_P(TagProtocol, UnalignedBuffersWork)
{
    for (size_t size : boundary_sizes(ep)) {
        const Bytes source = pattern(size + 3, size);
        Bytes buffer = blank(size + 5 + guard);

        const Request receive = tag_recv(*receiver, {buffer.data() + 5, size}, tag);
        tag_send(ep, {source.data() + 3, size}, tag).finish();
        receive.finish();
        ASSERT_TRUE(received(receive, slice(buffer, 5, size + guard), tag, slice(source, 3, size)));
        ASSERT_TRUE(same_bytes(slice(buffer, 0, 5), blank(5)));
    }
}

TEST_P(TagProtocol, BufferIsFreeOnceItsSendCompletes)
{
    for (size_t size : boundary_sizes(ep)) {
        Bytes message = pattern(size, size);
        Bytes buffer = blank(size);
        const auto overwrite = [&] { std::fill(message.begin(), message.end(), 0); };

        const Request receive = tag_recv(*receiver, buffer, tag);
        Request send = tag_send(ep, message, tag);
        if (send.done())
            overwrite();
        else
            send.on_completion(overwrite);
        ASSERT_TRUE(received(receive, buffer, tag, pattern(size, size))) << size << " bytes";
        send.finish();
    }
}

TEST_P(TagProtocol, SyncSendWaitsForItsMatch)
{
    for (size_t size : boundary_sizes(ep)) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);

        const Request send = tag_send_sync(ep, message, tag);
        await_message(*receiver, tag);
        settle(0);
        ASSERT_FALSE(send.done()) << size << " bytes";
        ASSERT_TRUE(received(tag_recv(*receiver, buffer, tag), buffer, tag, message));
        send.finish();
    }
}

TEST_P(TagProtocol, SyncSendToAPostedReceiveReturnsARequest)
{
    for (size_t size : boundary_sizes(ep)) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);

        const Request receive = tag_recv(*receiver, buffer, tag);
        const Request send = tag_send_sync(ep, message, tag);
        EXPECT_NE(send.handle(), nullptr);
        ASSERT_TRUE(received(receive, buffer, tag, message)) << size << " bytes";
        send.finish();
    }
}

// The payload shares a message with its envelope, until the two no longer fit.
TEST_P(TagProtocol, SyncSendArrivesAtEachSizeBelowTheFirstBoundary)
{
    const size_t last =
        std::min(protocol_table(ep, "tagged send, contiguous").front().last, 64 * KiB);
    for (size_t size = last - std::min<size_t>(last, 56); size <= last; size++) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);

        const Request send = tag_send_sync(ep, message, tag);
        if (size % 2)
            await_message(*receiver, tag);
        ASSERT_TRUE(received(tag_recv(*receiver, buffer, tag), buffer, tag, message)) << size;
        send.finish();
    }
}

TEST_P(TagProtocol, ProbedMessageIsKeptForItsHandle)
{
    for (size_t size : boundary_sizes(ep)) {
        const Bytes message = pattern(size, size);
        Bytes buffer = blank(size + guard);
        ucp_tag_recv_info_t info = {};

        const Request send = tag_send(ep, message, tag);
        await_message(*receiver, tag);
        ucp_tag_message_h handle = ucp_tag_probe_nb(*receiver, 0, 0, 1, &info);
        ASSERT_NE(handle, nullptr);
        EXPECT_EQ(info.sender_tag, tag);
        EXPECT_EQ(info.length, size);

        transfer(ep, *receiver, 8, tag);
        ASSERT_TRUE(received(tag_msg_recv(*receiver, buffer, handle), buffer, tag, message));
        send.finish();
    }
}

TEST_P(TagProtocol, ExpectedMessageIsTruncated)
{
    for (size_t size : boundary_sizes(ep)) {
        for (size_t room : Sizes{0, size / 2, size - 1}) {
            if (room >= size)
                continue;
            SCOPED_TRACE(testing::Message() << size << " bytes into " << room);
            const Bytes message = pattern(size, size);
            Bytes buffer = blank(size + guard);

            const Request receive = tag_recv(*receiver, {buffer.data(), room}, tag);
            tag_send(ep, message, tag).finish();
            expect_truncated(receive, buffer, room, size);
        }
    }
    transfer(ep, *receiver);
}

TEST_P(TagProtocol, UnexpectedMessageIsTruncated)
{
    for (size_t size : boundary_sizes(ep)) {
        for (bool sync : {false, true}) {
            if (size == 0)
                continue;
            SCOPED_TRACE(testing::Message() << size << " bytes, sync " << sync);
            const Bytes message = pattern(size, size);
            Bytes buffer = blank(size + guard);

            const Request send =
                sync ? tag_send_sync(ep, message, tag) : tag_send(ep, message, tag);
            await_message(*receiver, tag);
            const Request receive = tag_recv(*receiver, {buffer.data(), size - 1}, tag, exact,
                                             with_attr(UCP_OP_ATTR_FLAG_NO_IMM_CMPL));
            expect_truncated(receive, buffer, size - 1, size);
            send.finish();
        }
    }
    transfer(ep, *receiver);
}

TEST_P(TagProtocol, PostedReceivesAreFilledInOrder)
{
    const std::vector<Bytes> messages = mixed_messages();
    std::vector<Bytes> buffers;
    Requests receives;

    for (const Bytes &message : messages) {
        buffers.push_back(blank(message.size()));
        receives.push_back(tag_recv(*receiver, buffers.back(), tag));
    }
    const Requests sends = send_all(messages);
    for (size_t i = 0; i < messages.size(); i++)
        ASSERT_TRUE(received(receives[i], buffers[i], tag, messages[i])) << "message " << i;
    finish_all(sends);
}

TEST_P(TagProtocol, UnexpectedMessagesKeepTheirOrder)
{
    const std::vector<Bytes> messages = mixed_messages();
    const Requests sends = send_all(messages);

    settle();
    for (const Bytes &message : messages) {
        Bytes buffer = blank(message.size());
        ASSERT_TRUE(received(tag_recv(*receiver, buffer, 0, 0), buffer, tag, message));
    }
    finish_all(sends);
}

TEST_P(TagProtocol, MessagesCanBeTakenInReverse)
{
    std::vector<Bytes> messages;
    Requests sends;

    for (size_t size : boundary_sizes(ep)) {
        messages.push_back(pattern(size, sends.size()));
        sends.push_back(tag_send(ep, messages.back(), sends.size()));
    }
    for (size_t i = messages.size(); i-- > 0;) {
        receive_pattern(*receiver, messages[i].size(), i);
        EXPECT_EQ(sends[i].wait(), UCS_OK);
    }
}

TEST_P(TagProtocol, BothSidesSendAtOnce)
{
    ucp_ep_h back = receiver->connect(sender->address());

    for (size_t size : boundary_sizes(ep)) {
        const Bytes out = pattern(size, 1), in = pattern(size, 2);
        Bytes there = blank(size), here = blank(size);

        const Requests sends = {tag_send(ep, out, 1), tag_send(back, in, 2)};
        const Request receive_there = tag_recv(*receiver, there, 1);
        const Request receive_here = tag_recv(*sender, here, 2);
        ASSERT_TRUE(received(receive_there, there, 1, out)) << size << " bytes";
        ASSERT_TRUE(received(receive_here, here, 2, in)) << size << " bytes";
        finish_all(sends);
    }
}

RUN_OVER(TagProtocol, all_protocols());

using Selection = PairTest;

TEST_P(Selection, TablesCoverEverySizeOnce)
{
    for (const char *datatype : {"contiguous", "IOV", "generic"}) {
        SCOPED_TRACE(datatype);
        const auto table = protocol_table(ep, std::string("tagged send, ") + datatype);
        size_t next = 0;

        ASSERT_FALSE(table.empty());
        for (const ProtocolRange &range : table) {
            EXPECT_EQ(range.first, next);
            EXPECT_LE(range.first, range.last);
            EXPECT_TRUE(contains(range.text, GetParam().resource));
            next = range.last + 1;
        }
        EXPECT_EQ(table.back().last, SIZE_MAX);
    }
}

TEST_P(Selection, EndpointNamesItsTransport)
{
    EXPECT_EQ(transports_of(ep), std::vector<std::string>{GetParam().resource});
}

TEST_P(Selection, RendezvousStartsAtTheForcedThreshold)
{
    environment.set("UCX_RNDV_THRESH", "5000");
    open(context_params());
    const Bytes below = pattern(4999, 1), at = pattern(5000, 2);

    const Request eager = tag_send(ep, below, 1);
    const Request rendezvous = tag_send(ep, at, 2);
    EXPECT_EQ(eager.wait(), UCS_OK);
    settle();
    EXPECT_FALSE(rendezvous.done());

    receive_pattern(*receiver, below.size(), 1);
    receive_pattern(*receiver, at.size(), 2);
    rendezvous.finish();
}

TEST_P(Selection, InfiniteThresholdNeedsNoReceive)
{
    environment.set("UCX_RNDV_THRESH", "inf");
    open(context_params());

    send_pattern(ep, 2 * MiB, 1);
    receive_pattern(*receiver, 2 * MiB, 1);
    EXPECT_FALSE(peek(*receiver, 0, 0));
}

RUN_OVER(Selection, all_transports());

} // namespace
} // namespace test
