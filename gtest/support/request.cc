#include "gtest/support/request.h"

#include "gtest/support/check.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

// TSan sees only the C, so it has to be told of the order that a request's atomic status gives.
// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): its own names
extern "C" [[gnu::weak]] void __tsan_acquire(void *address);
extern "C" [[gnu::weak]] void __tsan_release(void *address);
// NOLINTEND(*-reserved-identifier,cert-dcl*)

namespace test
{

struct Request::State {
    std::atomic<ucs_status_t> status{UCS_INPROGRESS};
    ucp_tag_recv_info_t info = {};
    void *handle = nullptr;
    std::function<void()> action;

    ~State()
    {
        if (handle)
            ucp_request_free(handle);
    }

    void complete(ucs_status_t outcome)
    {
        // An exception cannot pass through the library.
        if (status != UCS_INPROGRESS || outcome == UCS_INPROGRESS) {
            fprintf(stderr, "a request with status %d completed with %d\n", status.load(), outcome);
            abort();
        }
        // Another thread may destroy this object as soon as it sees the status.
        const std::function<void()> then = std::move(action);
        if (__tsan_release)
            __tsan_release(&status);
        status = outcome;
        if (then)
            then();
    }

    static void sent(void *, ucs_status_t outcome, void *self)
    {
        static_cast<State *>(self)->complete(outcome);
    }

    static void got_tag(void *, ucs_status_t outcome, const ucp_tag_recv_info_t *got, void *self)
    {
        if (got)
            static_cast<State *>(self)->info = *got;
        static_cast<State *>(self)->complete(outcome);
    }

    static void got_bytes(void *, ucs_status_t outcome, size_t length, void *self)
    {
        static_cast<State *>(self)->info.length = length;
        static_cast<State *>(self)->complete(outcome);
    }
};

Request::Request(Kind kind, ucp_request_param_t param, const Call &call)
    : state_(std::make_shared<State>())
{
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    param.user_data = state_.get();
    if (kind == sending) {
        param.cb.send = State::sent;
    } else if (kind == receiving_tag) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
        param.cb.recv = State::got_tag;
        param.recv_info.tag_info = &state_->info;
    } else {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
        param.cb.recv_stream = State::got_bytes;
        param.recv_info.length = &state_->info.length;
    }

    ucs_status_ptr_t result = call(&param);
    if (UCS_PTR_IS_PTR(result))
        state_->handle = result;
    else
        state_->complete(UCS_PTR_STATUS(result));
}

ucs_status_t Request::status() const
{
    const ucs_status_t status = state_->status;
    if (__tsan_acquire && status != UCS_INPROGRESS)
        __tsan_acquire(&state_->status);
    return status;
}

bool Request::done() const
{
    return status() != UCS_INPROGRESS;
}

ucs_status_t Request::wait() const
{
    wait_until([this] { return done(); }, "a request");
    return status();
}

void Request::finish() const
{
    require_ok(wait(), "a request");
}

const ucp_tag_recv_info_t &Request::info() const
{
    return state_->info;
}

size_t Request::length() const
{
    return state_->info.length;
}

void *Request::handle() const
{
    return state_->handle;
}

void Request::on_completion(std::function<void()> action)
{
    require(!done(), "a request that is still open");
    state_->action = std::move(action);
}

void finish_all(const Requests &requests)
{
    for (const Request &request : requests)
        request.finish();
}

size_t count_done(const Requests &requests)
{
    return std::count_if(requests.begin(), requests.end(), std::mem_fn(&Request::done));
}

ucs_status_t wait_for(ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        return UCS_PTR_STATUS(result);

    wait_until([=] { return ucp_request_check_status(result) != UCS_INPROGRESS; }, "a request");
    const ucs_status_t status = ucp_request_check_status(result);
    ucp_request_free(result);
    return status;
}

void ignore_send(void *, ucs_status_t)
{
}

ucp_request_param_t with_attr(uint32_t op_attr)
{
    ucp_request_param_t param = {};
    param.op_attr_mask = op_attr;
    return param;
}

ucp_request_param_t with_flags(uint32_t flags)
{
    ucp_request_param_t param = with_attr(UCP_OP_ATTR_FIELD_FLAGS);
    param.flags = flags;
    return param;
}

ucp_request_param_t with_datatype(ucp_datatype_t type, ucp_request_param_t param)
{
    if (type != ucp_dt_make_contig(1)) {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        param.datatype = type;
    }
    return param;
}

Request tag_send(ucp_ep_h ep, Data data, ucp_tag_t tag, const ucp_request_param_t &param)
{
    return {Request::sending, with_datatype(data.type, param), [&](ucp_request_param_t *full) {
                return ucp_tag_send_nbx(ep, data.buffer, data.count, tag, full);
            }};
}

Request tag_send_sync(ucp_ep_h ep, Data data, ucp_tag_t tag)
{
    return {Request::sending, with_datatype(data.type), [&](ucp_request_param_t *full) {
                return ucp_tag_send_sync_nbx(ep, data.buffer, data.count, tag, full);
            }};
}

Request tag_recv(ucp_worker_h worker, Data data, ucp_tag_t tag, ucp_tag_t mask,
                 const ucp_request_param_t &param)
{
    return {Request::receiving_tag, with_datatype(data.type, param),
            [&](ucp_request_param_t *full) {
                return ucp_tag_recv_nbx(worker, data.buffer, data.count, tag, mask, full);
            }};
}

Request tag_msg_recv(ucp_worker_h worker, Data data, ucp_tag_message_h message)
{
    return {Request::receiving_tag, with_datatype(data.type), [&](ucp_request_param_t *full) {
                return ucp_tag_msg_recv_nbx(worker, data.buffer, data.count, message, full);
            }};
}

std::optional<ucp_tag_recv_info_t> peek(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t mask)
{
    ucp_tag_recv_info_t info;
    if (!ucp_tag_probe_nb(worker, tag, mask, 0, &info))
        return std::nullopt;
    return info;
}

ucp_tag_recv_info_t await_message(ucp_worker_h worker, ucp_tag_t tag)
{
    ucp_tag_recv_info_t info;
    wait_until([&] { return ucp_tag_probe_nb(worker, tag, exact, 0, &info) != nullptr; },
               "a message to arrive");
    return info;
}

void send_pattern(ucp_ep_h ep, size_t size, ucp_tag_t tag)
{
    const Bytes message = pattern(size, tag);
    tag_send(ep, message, tag).finish();
}

void receive_pattern(ucp_worker_h worker, size_t size, ucp_tag_t tag)
{
    Bytes buffer = blank(size);
    const Request receive = tag_recv(worker, buffer, tag);

    receive.finish();
    if (receive.length() != size || buffer != pattern(size, tag))
        fail("message " + std::to_string(tag) + " of " + std::to_string(size) +
             " bytes arrived damaged, with length " + std::to_string(receive.length()));
}

void transfer(ucp_ep_h ep, ucp_worker_h receiver, size_t size, ucp_tag_t tag)
{
    const Bytes message = pattern(size, tag);
    const Request send = tag_send(ep, message, tag);

    receive_pattern(receiver, size, tag);
    send.finish();
}

Request flush_ep(ucp_ep_h ep)
{
    return {Request::sending, {}, [=](auto *param) { return ucp_ep_flush_nbx(ep, param); }};
}

Request flush_worker(ucp_worker_h worker)
{
    return {Request::sending, {}, [=](auto *param) { return ucp_worker_flush_nbx(worker, param); }};
}

Request close_ep(ucp_ep_h ep, uint32_t flags)
{
    return {Request::sending, with_flags(flags),
            [=](ucp_request_param_t *param) { return ucp_ep_close_nbx(ep, param); }};
}

} // namespace test
