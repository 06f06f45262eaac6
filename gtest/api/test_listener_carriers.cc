// TCP and rdmacm, as the two ways to a listener.
#include "gtest/api/listener.h"

namespace test
{
namespace
{

constexpr const char *priority = "UCX_SOCKADDR_TLS_PRIORITY";

// The server has been made with the default, which is both.
class Carriers : public Listener
{
  protected:
    void remake(std::optional<Worker> &worker, const char *carriers)
    {
        environment.set(priority, carriers);
        if (&worker == &server)
            stop_listening();
        worker.emplace(make_context(context_params(all_features)));
    }

    // Starts afresh, with rdmacm alone, on other mock devices.
    void use_devices(const char *options)
    {
        stop_listening();
        server.reset();
        client.reset();
        fabric.emplace(options);
        environment.set("UCX_TLS", "rc,ud");
        environment.set("UCX_NET_DEVICES", "all");
        remake(server, "rdmacm");
        remake(client, "rdmacm");
    }
};

TEST_P(Carriers, OnePortTakesBoth)
{
    for (const char *carrier : {"tcp", "rdmacm"}) {
        remake(client, carrier);
        connect();
        close_ep(server_ep, UCP_EP_CLOSE_FLAG_FORCE).finish();
    }
}

TEST_P(Carriers, ClientFallsBackToTheOneThatReaches)
{
    for (const auto &[only, order] : {std::pair{"tcp", "rdmacm,tcp"}, {"rdmacm", "tcp,rdmacm"}}) {
        remake(server, only);
        remake(client, order);
        start_listening(listener_params(home()));
        connect();
        EXPECT_EQ(client_failures.count, 0);
    }
}

TEST_P(Carriers, ClientTriesThemInOrder)
{
    // Two listeners hold one port, each by its own carrier.
    std::optional<Worker> by_rdmacm;
    ucp_listener_h other;
    remake(server, "tcp");
    start_listening(listener_params(home()));
    remake(by_rdmacm, "rdmacm");
    ucp_listener_params_t params = listener_params(address);
    params.conn_handler = {[](ucp_conn_request_h request, void *own) {
                               ucp_listener_reject(*static_cast<ucp_listener_h *>(own), request);
                           },
                           &other};
    require_ok(ucp_listener_create(*by_rdmacm, &params, &other), "ucp_listener_create");

    remake(client, "rdmacm,tcp");
    client_ep = dial(address);
    await_failure(client_failures, client_ep);
    EXPECT_EQ(client_failures.status, UCS_ERR_REJECTED);
    EXPECT_TRUE(requests.empty());

    remake(client, "tcp,rdmacm");
    connect();
    ucp_listener_destroy(other);
}

TEST_P(Carriers, RequestOutlivesItsListener)
{
    remake(client, "rdmacm");
    client_ep = dial(address);
    ucp_conn_request_h request = next_request();
    stop_listening();
    transfer(answer(request), *client);
}

TEST_P(Carriers, RdmacmLeavesRoomForSharedMemory)
{
    environment.set("UCX_TLS", "shm,rc,ud");
    remake(server, "rdmacm");
    remake(client, "rdmacm");
    start_listening(listener_params(home()));
    connect();

    ucp_transport_entry_t entry = {};
    ucp_ep_attr_t attr = {};
    attr.field_mask = UCP_EP_ATTR_FIELD_TRANSPORTS;
    attr.transports = {&entry, 1, sizeof(entry)};
    ASSERT_EQ(ucp_ep_query(client_ep, &attr), UCS_OK);
    EXPECT_STREQ(entry.transport_name, "shm");
}

TEST_P(Carriers, RdmacmServesAClientWithManyPorts)
{
    use_devices("--device mlx5_0,ports=2 --device mlx5_1,roce --device mlx5_2");
    start_listening(listener_params(home()));
    connect();
}

TEST_P(Carriers, ListenerOnLoopbackIsNotReachedAtAnotherAddress)
{
    use_devices("--device mlx5_0,roce");
    start_listening(listener_params(SocketAddress::loopback(AF_INET)));
    client_ep = dial(home().at(address.port()));
    await_failure(client_failures, client_ep);
    EXPECT_EQ(client_failures.status, UCS_ERR_NOT_CONNECTED);
    EXPECT_TRUE(requests.empty());
}

TEST_P(Carriers, RdmacmAloneNeedsAnRdmaPort)
{
    environment.set("UCX_TLS", "shm");
    remake(server, "rdmacm");
    const ucp_listener_params_t params = listener_params(home());
    const ucp_ep_params_t dialing = client_params(address, client_failures);
    const LogCapture log;

    EXPECT_NE(ucp_listener_create(*server, &params, &listener), UCS_OK);
    EXPECT_TRUE(contains(log.text(), priority));
    EXPECT_EQ(ucp_ep_create(*server, &dialing, &client_ep), UCS_ERR_UNREACHABLE);
    EXPECT_TRUE(contains(log.text(), "rdmacm: No such device"));
}

RUN_OVER(Carriers, transports({"rc"}));

} // namespace
} // namespace test
