#include "gtest/support/process.h"

#include "gtest/support/check.h"
#include "gtest/support/checker.h"

#include <csignal>
#include <exception>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace test
{

void Channel::send(const Bytes &message) const
{
    require_syscall(::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL),
                    "sending to the other process");
}

Bytes Channel::receive() const
{
    wait_until([this] { return readable(socket_.get()); }, "the other process");
    return receive_asleep();
}

Bytes Channel::receive_asleep() const
{
    // Longer than the other side's deadline, so that it reports first what it was waiting for.
    require(readable(socket_.get(), 2 * deadline_ms), "word from the other process");

    Bytes message(16 * KiB);
    message.resize(require_syscall(recv(socket_.get(), message.data(), message.size(), 0),
                                   "receiving from the other process"));
    require(!message.empty(), "the other process is still there");
    return message;
}

ucp_ep_h Channel::connect(const Worker &worker, Failures *failures) const
{
    send(worker.address());
    return worker.connect(receive(), failures);
}

// TSan ends a child whose new thread gets the stack, and so the id, of one of the parent's.
static void outgrow_inherited_stacks()
{
    pthread_attr_t attributes;
    size_t size;
    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_setstacksize(&attributes, size + MiB);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

[[noreturn]] static void run_child(const Process::Body &body, Descriptor socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    forget_workers();
    if (under({"tsan"}))
        outgrow_inherited_stacks();
    try {
        body(Channel(std::move(socket)));
    } catch (const std::exception &error) {
        fprintf(stderr, "in the peer process: %s\n", error.what());
        _exit(1);
    }
    _exit(0);
}

static std::pair<pid_t, Descriptor> spawn(const Process::Body &body)
{
    int ends[2];
    require_syscall(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "socketpair");
    Descriptor parent_end(ends[0]);
    Descriptor child_end(ends[1]);

    fflush(nullptr);
    const pid_t pid = require_syscall(fork(), "fork");
    if (pid == 0) {
        close(parent_end.get());
        run_child(body, std::move(child_end));
    }
    return {pid, std::move(parent_end)};
}

Process::Process(const Body &body) : Process(spawn(body))
{
}

Process::Process(std::pair<pid_t, Descriptor> child)
    : Channel(std::move(child.second)), pid_(child.first)
{
}

Process::~Process()
{
    kill();
}

bool Process::reap(int options)
{
    int status;
    if (require_syscall(waitpid(pid_, &status, options), "waitpid") == 0)
        return false;

    pid_ = 0;
    if (status != 0)
        fail("the peer process failed, with wait status " + std::to_string(status));
    return true;
}

void Process::join()
{
    wait_until([this] { return reap(WNOHANG); }, "the peer process to exit");
}

void Process::join_asleep()
{
    reap(0);
}

void Process::kill()
{
    if (pid_ == 0)
        return;
    ::kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    pid_ = 0;
}

} // namespace test
