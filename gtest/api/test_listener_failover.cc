// A listener's endpoints in failover mode.
#include "gtest/api/listener.h"

namespace test
{
namespace
{

using ListenerFailover = Listener;

TEST_P(ListenerFailover, EndpointsOutliveTheirHca)
{
    SKIP_WITHOUT_IBMOCK();
    connect();
    EXPECT_EQ(transports_of(client_ep).front(), "rc_verbs/mlx5_0:1");
    fabric->set("--remove mlx5_0");
    transfer(client_ep, *server, MiB);
    transfer(server_ep, *client);
    EXPECT_EQ(transports_of(client_ep).front(), "tcp/lo");
    EXPECT_EQ(client_failures.count + server_failures.count, 0);
}

TEST_P(ListenerFailover, TakeTheClientsConnectionIfTheirHcaIsDown)
{
    SKIP_WITHOUT_IBMOCK();
    client_ep = dial(address);
    ucp_conn_request_h request = next_request();
    fabric->set("--port-down mlx5_0");
    server_ep = answer(request);
    transfer(client_ep, *server, MiB);
    transfer(server_ep, *client);
    EXPECT_EQ(transports_of(server_ep).front(), "tcp/lo");
}

Variants failover_variants()
{
    return {{"rc",
             "rc",
             "",
             {{"UCX_TLS", "rc,tcp"}, {"UCX_NET_DEVICES", "mlx5_0:1,lo"}},
             "--seed 1",
             true}};
}

RUN_OVER(ListenerFailover, failover_variants());

} // namespace
} // namespace test
