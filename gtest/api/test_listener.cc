// Connection by socket address.
#include "gtest/api/listener.h"
#include "gtest/support/process.h"

#include <atomic>
#include <thread>

namespace test
{
namespace
{

// Forwards one connection, as a NAT or a load balancer does.
class Relay
{
  public:
    explicit Relay(const SocketAddress &server) : door_(reserve_port(server.storage.ss_family))
    {
        require_syscall(listen(door_.get(), 1), "listen");
        address = SocketAddress::bound_to(door_.get());
        thread_ = std::thread([this, server] { run(server); });
    }

    ~Relay()
    {
        stop_ = true;
        thread_.join();
    }

    SocketAddress address;
    std::atomic<size_t> forwarded = 0;

  private:
    void run(const SocketAddress &server)
    {
        while (!readable(door_.get(), 10)) {
            if (stop_)
                return;
        }
        const Descriptor client(accept(door_.get(), nullptr, nullptr));
        const Descriptor upstream = connect_to(server);
        std::thread back([&] { forward(upstream.get(), client.get()); });
        forward(client.get(), upstream.get());
        back.join();
    }

    void forward(int from, int to)
    {
        Bytes chunk(64 * KiB);

        while (!stop_) {
            if (!readable(from, 10))
                continue;
            const ssize_t count = recv(from, chunk.data(), chunk.size(), 0);
            forwarded += std::max<ssize_t>(count, 0);
            if (count <= 0 || send(to, chunk.data(), count, MSG_NOSIGNAL) != count)
                break;
        }
        shutdown(to, SHUT_WR);
    }

    Descriptor door_;
    std::atomic<bool> stop_ = false;
    std::thread thread_;
};

TEST_P(Listener, ConnectionCarriesEveryKindOfTraffic)
{
    connect();
    const Bytes message = pattern(MiB, 1), no_header;
    const Region region(*server, message.size());
    const RemoteKey key(client_ep, region.packed_key());
    Bytes buffer = blank(message.size());
    ucp_ep_h reply_ep = nullptr;
    const AmHandler handler(*server, 1, [&](const Bytes &, void *, size_t, const auto &param) {
        reply_ep = param.reply_ep;
        return UCS_OK;
    });

    transfer(client_ep, *server, 4 * MiB);
    transfer(server_ep, *client, 4 * MiB);
    finish_all({stream_send(server_ep, message), stream_recv(client_ep, buffer)});
    EXPECT_TRUE(same_bytes(buffer, message));
    finish_all({put(client_ep, message, region.address(), key), flush_ep(client_ep)});
    EXPECT_TRUE(same_bytes(region.content(), message));
    am_send(client_ep, 1, no_header, {nullptr, 0}, UCP_AM_SEND_FLAG_REPLY).finish();
    wait_until([&] { return reply_ep != nullptr; }, "the active message");
    EXPECT_EQ(reply_ep, server_ep);
}

TEST_P(Listener, ClientMaySendBeforeItIsAccepted)
{
    const Bytes message = pattern(100, 1);
    Bytes buffer = blank(100);

    client_ep = dial(address);
    const Requests sends = {tag_send(client_ep, message, 1), stream_send(client_ep, message)};
    ucp_conn_request_h request = next_request();
    settle();
    EXPECT_FALSE(peek(*server, 0, 0));

    stream_recv(answer(request), buffer).finish();
    EXPECT_TRUE(same_bytes(buffer, message));
    receive_pattern(*server, message.size(), 1);
    finish_all(sends);
}

TEST_P(Listener, BothEndsKnowTheAddressesAndTheServerTheClientId)
{
    ucp_conn_request_attr_t asked = {};
    ucp_ep_attr_t near = {}, far = {};

    client_ep = dial(address, UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID);
    ucp_conn_request_h request = next_request();
    asked.field_mask =
        UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR | UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID;
    ASSERT_EQ(ucp_conn_request_query(request, &asked), UCS_OK);
    EXPECT_EQ(asked.client_id, client_id);
    server_ep = answer(request);
    transfer(client_ep, *server);

    near.field_mask = UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR;
    far.field_mask = near.field_mask;
    ASSERT_EQ(ucp_ep_query(client_ep, &near), UCS_OK);
    ASSERT_EQ(ucp_ep_query(server_ep, &far), UCS_OK);
    EXPECT_TRUE(address == SocketAddress{near.remote_sockaddr});
    EXPECT_TRUE(address == SocketAddress{far.local_sockaddr});
    EXPECT_TRUE(SocketAddress{near.local_sockaddr} == SocketAddress{far.remote_sockaddr});
    EXPECT_TRUE(SocketAddress{near.local_sockaddr} == SocketAddress{asked.client_address});
}

TEST_P(Listener, ClientMayChooseItsLocalAddress)
{
    const SocketAddress local = free_address();
    ucp_ep_params_t params = client_params(address, client_failures);
    ucp_conn_request_attr_t asked = {};

    params.field_mask |= UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR;
    params.local_sockaddr = {local.get(), local.length()};
    client_ep = client->connect(params);
    ucp_conn_request_h request = next_request();
    asked.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR;
    ASSERT_EQ(ucp_conn_request_query(request, &asked), UCS_OK);
    EXPECT_TRUE(local == SocketAddress{asked.client_address});
    transfer(answer(request), *client);
}

TEST_P(Listener, AnotherWorkerMayAccept)
{
    const Worker other(server->context());

    client_ep = dial(address);
    server_ep = answer(next_request(), &other);
    transfer(client_ep, other, MiB);
    transfer(server_ep, *client, MiB);
    EXPECT_FALSE(peek(*server, 0, 0));
}

TEST_P(Listener, AcceptHandlerGetsAnEndpointThatCanBeModified)
{
    ucp_listener_params_t params = listener_params(home());
    ucp_ep_params_t change = {};

    params.field_mask =
        UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER;
    params.accept_handler = {[](ucp_ep_h ep, void *to) { *static_cast<ucp_ep_h *>(to) = ep; },
                             &server_ep};
    start_listening(params);
    client_ep = dial(address);
    wait_until([this] { return server_ep != nullptr; }, "the accept handler");

    server_failures.watch(change);
    change.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER;
    EXPECT_EQ(wait_for(ucp_ep_modify_nb(server_ep, &change)), UCS_OK);
    transfer(server_ep, *client);
    close_ep(client_ep, UCP_EP_CLOSE_FLAG_FORCE).finish();
    await_failure(server_failures, server_ep);
}

TEST_P(Listener, RejectionReachesTheClient)
{
    const Bytes message = pattern(MiB, 1);

    client_ep = dial(address);
    const Request send = tag_send(client_ep, message, 1);
    EXPECT_EQ(ucp_listener_reject(listener, next_request()), UCS_OK);
    await_failure(client_failures, client_ep);
    EXPECT_EQ(client_failures.status, UCS_ERR_REJECTED);
    EXPECT_EQ(send.wait(), UCS_ERR_REJECTED);

    close_ep(client_ep, UCP_EP_CLOSE_FLAG_FORCE).finish();
    connect();
}

TEST_P(Listener, PortWithNoListenerFailsTheClient)
{
    const LogCapture log;

    stop_listening();
    client_ep = dial(address);
    await_failure(client_failures, client_ep);
    EXPECT_EQ(client_failures.status, UCS_ERR_NOT_CONNECTED);
}

TEST_P(Listener, PortInUseIsBusyUntilItsListenerIsDestroyed)
{
    const ucp_listener_params_t params = listener_params(address);
    const LogCapture log;
    ucp_listener_h second;

    EXPECT_EQ(ucp_listener_create(*server, &params, &second), UCS_ERR_BUSY);
    start_listening(params);
    connect();
}

TEST_P(Listener, NeedsAnAddressAndOneHandler)
{
    ucp_listener_params_t params = listener_params(SocketAddress::loopback(family()));
    const LogCapture log;
    ucp_listener_h other;

    for (uint64_t fields :
         {UCP_LISTENER_PARAM_FIELD_SOCK_ADDR, UCP_LISTENER_PARAM_FIELD_CONN_HANDLER}) {
        params.field_mask = fields;
        EXPECT_EQ(ucp_listener_create(*server, &params, &other), UCS_ERR_INVALID_PARAM);
    }
    EXPECT_EQ(log.errors(), 2u) << log.text();
}

TEST_P(Listener, ConnectionOutlivesItsListener)
{
    connect();
    stop_listening();
    transfer(client_ep, *server, MiB);
    EXPECT_EQ(client_failures.count + server_failures.count, 0);
}

TEST_P(Listener, CloseDeliversAndThenTellsTheOtherEnd)
{
    connect();
    Bytes buffer = blank(8);
    const Request never_filled = stream_recv(server_ep, buffer);

    send_pattern(client_ep, 100, 1);
    EXPECT_EQ(close_ep(client_ep).wait(), UCS_OK);
    await_failure(server_failures, server_ep);
    EXPECT_EQ(server_failures.status, UCS_ERR_CONNECTION_RESET);
    receive_pattern(*server, 100, 1);

    EXPECT_NE(close_ep(server_ep, UCP_EP_CLOSE_FLAG_FORCE).wait(), UCS_INPROGRESS);
    EXPECT_TRUE(is_error(never_filled.wait()));
    EXPECT_EQ(client_failures.count, 0);
}

TEST_P(Listener, LateRequestForAReplyDoesNotUndoAClose)
{
    connect();
    const Bytes none = {};
    const AmHandler handler(*server, 1, [](auto &&...) { return UCS_OK; });
    const Request request = am_send(client_ep, 1, none, none, UCP_AM_SEND_FLAG_REPLY);

    EXPECT_EQ(close_ep(server_ep).wait(), UCS_OK);
    await_failure(client_failures, client_ep);
    request.wait();
}

TEST_P(Listener, ManyClientsKeepTheirOwnStreams)
{
    std::vector<ucp_ep_h> clients, servers;

    for (size_t i = 0; i < 20; i++)
        clients.push_back(dial(address));
    for (size_t i = 0; i < clients.size(); i++)
        servers.push_back(answer(next_request()));
    for (size_t i = 0; i < clients.size(); i++)
        stream_send(clients[i], {&i, sizeof(i)}).finish();
    for (ucp_ep_h ep : servers) {
        size_t number;
        stream_recv(ep, {&number, sizeof(number)}).finish();
        stream_send(ep, {&number, sizeof(number)}).finish();
    }
    for (size_t i = 0, echo; i < clients.size(); i++) {
        stream_recv(clients[i], {&echo, sizeof(echo)}).finish();
        EXPECT_EQ(echo, i);
    }
}

TEST_P(Listener, KilledClientIsReportedToAnIdleServer)
{
    Process peer([this](const Channel &parent) {
        const Worker own(make_context(context_params(all_features)));
        send_pattern(own.connect(client_params(address, client_failures)), 8, 1);
        parent.receive();
    });

    server_ep = answer(next_request());
    receive_pattern(*server, 8, 1);
    peer.kill();
    await_failure(server_failures, server_ep);
    EXPECT_TRUE(is_error(server_failures.status));
}

class TcpListener : public Listener
{
};

TEST_P(TcpListener, StrayBytesAreNoRequest)
{
    const Descriptor silent = connect_to(address);
    const LogCapture log;

    for (const Bytes &junk : stray_messages())
        send_until_closed(address, junk);
    EXPECT_TRUE(requests.empty());
    connect();
}

TEST_P(Listener, RequestWakesASleepingServer)
{
    int fd;

    ASSERT_EQ(ucp_worker_get_efd(*server, &fd), UCS_OK);
    wait_until([this] { return ucp_worker_arm(*server) == UCS_OK; }, "the server to arm");
    client_ep = dial(address);
    for (const double end = seconds_now() + deadline_ms / 1000.0; requests.empty();) {
        ASSERT_LT(seconds_now(), end);
        ucp_worker_progress(*client);
        if (!readable(fd))
            continue;
        while (ucp_worker_progress(*server) > 0 || ucp_worker_arm(*server) == UCS_ERR_BUSY) {
        }
    }
    transfer(answer(next_request()), *client);
}

TEST_P(TcpListener, OneForwardedPortIsEnough)
{
    const Relay relay(address);

    client_ep = dial(relay.address);
    server_ep = answer(next_request());
    transfer(client_ep, *server, MiB);
    transfer(server_ep, *client, MiB);
    if (GetParam().settings.at("UCX_TLS") == "tcp") {
        EXPECT_GE(relay.forwarded, 2 * MiB);
    }
}

Variants tcp_variants()
{
    Variants variants = transports({"tcp4", "tcp6", "shm"});

    for (Variant &variant : variants) {
        if (variant.transport == "shm")
            variant.settings["UCX_TLS"] = "shm,tcp";
    }
    return variants;
}

Variants listener_variants()
{
    Variants variants = tcp_variants();

    for (Variant variant : transports({"rc", "ud"})) {
        variants.push_back(variant);
        variant.name = "rdmacm_" + variant.name;
        variant.settings["UCX_SOCKADDR_TLS_PRIORITY"] = "rdmacm";
        variants.push_back(variant);
        variant.name = "failover_" + variant.name;
        variant.fails_over = true;
        if (variant.transport == "rc")
            variants.push_back(variant);
    }
    return variants;
}

RUN_OVER(Listener, listener_variants());
RUN_OVER(TcpListener, tcp_variants());

} // namespace
} // namespace test
