// A server that listens, and a client.
#pragma once

#include "gtest/api/operations.h"
#include "gtest/support/loopback.h"

#include <deque>

namespace test
{

class Listener : public VariantTest
{
  protected:
    static constexpr uint64_t client_id = 0x1122334455667788;

    void SetUp() override
    {
        VariantTest::SetUp();
        if (IsSkipped())
            return;
        environment.set("UCX_UD_TIMEOUT", "5s"); // for a peer that is killed
        ucp_worker_params_t params = {};
        params.field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID;
        params.client_id = client_id;
        server.emplace(make_context(context_params(all_features)));
        client.emplace(make_context(context_params(all_features)), params);
        start_listening(listener_params(home()));
    }

    void TearDown() override
    {
        stop_listening();
    }

    static int family()
    {
        return over("tcp6") ? AF_INET6 : AF_INET;
    }

    static SocketAddress home()
    {
        return over("rc") || over("ud") ? SocketAddress::of_rdma_port()
                                        : SocketAddress::loopback(family());
    }

    // A port of this host on which nothing listens.
    static SocketAddress free_address()
    {
        return home().at(SocketAddress::bound_to(reserve_port(family()).get()).port());
    }

    ucp_listener_params_t listener_params(const SocketAddress &where)
    {
        ucp_listener_params_t params = {};

        wanted_ = where;
        params.field_mask =
            UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER;
        params.sockaddr = {wanted_.get(), wanted_.length()};
        params.conn_handler.arg = this;
        params.conn_handler.cb = [](ucp_conn_request_h request, void *self) {
            static_cast<Listener *>(self)->requests.push_back(request);
        };
        return params;
    }

    void start_listening(const ucp_listener_params_t &params)
    {
        ucp_listener_attr_t attr = {};

        stop_listening();
        require_ok(ucp_listener_create(*server, &params, &listener), "ucp_listener_create");
        attr.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR;
        require_ok(ucp_listener_query(listener, &attr), "ucp_listener_query");
        address = {attr.sockaddr};
    }

    void stop_listening()
    {
        if (listener)
            ucp_listener_destroy(std::exchange(listener, nullptr));
    }

    ucp_ep_h dial(const SocketAddress &where, unsigned flags = 0)
    {
        return client->connect(client_params(where, client_failures, flags));
    }

    ucp_conn_request_h next_request()
    {
        wait_until([this] { return !requests.empty(); }, "a connection request");
        ucp_conn_request_h request = requests.front();
        requests.pop_front();
        return request;
    }

    ucp_ep_h answer(ucp_conn_request_h request, const Worker *worker = nullptr)
    {
        ucp_ep_params_t params = {};
        params.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST;
        params.conn_request = request;
        server_failures.watch(params);
        return (worker ? *worker : *server).connect(params);
    }

    void connect()
    {
        client_ep = dial(address);
        server_ep = answer(next_request());
        transfer(client_ep, *server);
        transfer(server_ep, *client);
    }

    static void await_failure(const Failures &failures, ucp_ep_h ep)
    {
        wait_until([&] { return failures.count > 0; }, "the error handler");
        settle();
        EXPECT_EQ(failures.count, 1);
        EXPECT_EQ(failures.ep, ep);
    }

    Failures client_failures, server_failures;
    std::optional<Worker> server, client;
    ucp_listener_h listener = nullptr;
    SocketAddress address = {};
    std::deque<ucp_conn_request_h> requests;
    ucp_ep_h client_ep = nullptr, server_ep = nullptr;

  private:
    SocketAddress wanted_ = {};
};

} // namespace test
