/* What this machine allows the two processes, with no library in the way. */
#include "cases.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RING_BYTES = SHARED_BYTES / 4,
    CHUNK = 32 << 10
};

typedef struct {
    _Alignas(128) _Atomic uint64_t value;
} line_t;

/* What one rank writes to the other. */
typedef struct {
    line_t flag, written, read;
    _Alignas(4096) char ring[RING_BYTES];
} channel_t;

static channel_t *channel_from(int writer)
{
    return (channel_t *)shared_memory + writer;
}

static void publish(line_t *line, uint64_t value)
{
    atomic_store_explicit(&line->value, value, memory_order_release);
}

static void await(line_t *line, uint64_t value)
{
    while (atomic_load_explicit(&line->value, memory_order_acquire) < value) {
    }
}

/* ---- flags ---- */

static void flag_trip(line_t *out, line_t *in)
{
    static uint64_t turn;
    if (rank == 1)
        await(in, turn + 1);
    publish(out, turn + 1 + rank);
    if (rank == 0)
        await(in, turn + 2);
    turn += 2;
}

static void flag_on_one_line(void)
{
    flag_trip(&channel_from(0)->flag, &channel_from(0)->flag);
}

static void flag_on_two_lines(void)
{
    flag_trip(&channel_from(rank)->flag, &channel_from(!rank)->flag);
}

/* ---- a ring: two copies, one on each core ---- */

static void through_ring(int writer, size_t length, size_t chunk)
{
    static uint64_t positions[2], rooms[2];
    channel_t *channel = channel_from(writer);
    uint64_t *at = &positions[writer], *room = &rooms[writer];
    for (size_t done = 0, part; done < length; done += part) {
        size_t offset = *at % RING_BYTES;
        part = length - done < chunk ? length - done : chunk;
        part = part < RING_BYTES - offset ? part : RING_BYTES - offset;
        *at += (part + 63) & ~(size_t)63;
        if (rank == writer) {
            while (*room < *at)
                *room = channel->read.value + RING_BYTES;
            memcpy(channel->ring + offset, tx + done, part);
            publish(&channel->written, *at);
        } else {
            await(&channel->written, *at);
            memcpy(rx + done, channel->ring + offset, part);
            publish(&channel->read, *at);
        }
    }
}

static size_t latency_chunk(void)
{
    return size < 8 * CHUNK ? CHUNK / 4 : CHUNK;
}

static void send_by_ring(void)
{
    through_ring(rank, size, latency_chunk());
}

static void receive_by_ring(void)
{
    through_ring(!rank, size, latency_chunk());
}

static void ring_trip(void)
{
    round_trip(send_by_ring, receive_by_ring);
}

/* The messages of a window lie end to end, so they are moved as one. */
static void stream_window(void (*move)(void))
{
    stamp(tx + (slots - 1) * size, ++serial);
    move();
    if (rank == 1)
        check(rx + (slots - 1) * size, serial);
}

static void move_by_ring(void)
{
    through_ring(0, slots * size, CHUNK);
}

static void ring_window(void)
{
    stream_window(move_by_ring);
}

/* ---- the kernel's copy, from rank 0 to rank 1 ---- */

static struct {
    pid_t pid;
    char *tx, *rx;
} peer;

static void meet_peer(void)
{
    char in[BLOB];
    swap(&(__typeof__(peer)){getpid(), tx, rx}, sizeof peer, in);
    memcpy(&peer, in, sizeof peer);
}

/* Rank 1 reads the first `read` bytes of each message, and rank 0 writes the rest. */
static void copy_by_kernel(size_t read)
{
    size_t length = rank ? read : size - read;
    flag_on_one_line();
    for (size_t at = rank ? 0 : read; length && at < slots * size; at += size) {
        struct iovec mine = {(rank ? rx : tx) + at, length};
        struct iovec theirs = {(rank ? peer.tx : peer.rx) + at, length};
        MUST((rank ? process_vm_readv : process_vm_writev)(peer.pid, &mine, 1, &theirs, 1, 0) ==
             (ssize_t)length);
    }
    flag_on_one_line();
}

static void move_by_receiver(void)
{
    copy_by_kernel(size);
}

static void move_by_both(void)
{
    copy_by_kernel(size / 2);
}

static void kernel_window_one_side(void)
{
    stream_window(move_by_receiver);
}

static void kernel_window_both_sides(void)
{
    stream_window(move_by_both);
}

/* ---- TCP, on loopback ---- */

static int connection;

static void connect_tcp(void)
{
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    char in[BLOB];
    MUST(!bind(listener, (void *)&at, sizeof at) && !listen(listener, 1));
    MUST(!getsockname(listener, (void *)&at, &(socklen_t){sizeof at}));
    swap(&at, sizeof at, in);
    memcpy(&at, in, sizeof at);
    connection = rank ? socket(AF_INET, SOCK_STREAM, 0) : accept(listener, NULL, NULL);
    MUST(rank == 0 || !connect(connection, (void *)&at, sizeof at));
    MUST(!setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    close(listener);
}

static void close_tcp(void)
{
    close(connection);
}

static void send_by_tcp(void)
{
    MUST(send(connection, tx, slots * size, 0) == (ssize_t)(slots * size));
}

static void receive_by_tcp(void)
{
    for (size_t got = 0; got < slots * size;) {
        ssize_t more = recv(connection, rx + got, slots * size - got, MSG_DONTWAIT);
        MUST(more != 0);
        got += more > 0 ? more : 0;
    }
}

static void tcp_trip(void)
{
    round_trip(send_by_tcp, receive_by_tcp);
}

static void tcp_window(void)
{
    stream_window(rank ? receive_by_tcp : send_by_tcp);
}

const case_t LIMIT_CASES[] = {
    {"flag_one_line", flag_on_one_line, HALF_TRIP, .bare = true},
    {"flag_two_lines", flag_on_two_lines, HALF_TRIP, .bare = true},
    {"ring_latency", ring_trip, HALF_TRIP, .bare = true},
    {"ring_copy", ring_window, BANDWIDTH, .bare = true},
    {"kernel_latency", kernel_window_both_sides, PER_STEP, .bare = true, .prepare = meet_peer},
    {"kernel_copy_one_side", kernel_window_one_side, BANDWIDTH, .bare = true, .prepare = meet_peer},
    {"kernel_copy_both_sides", kernel_window_both_sides, BANDWIDTH, .bare = true,
     .prepare = meet_peer},
    {"tcp_latency", tcp_trip, HALF_TRIP, .bare = true, .prepare = connect_tcp, .end = close_tcp},
    {"tcp_stream", tcp_window, BANDWIDTH, .bare = true, .prepare = connect_tcp, .end = close_tcp},
    {0},
};
