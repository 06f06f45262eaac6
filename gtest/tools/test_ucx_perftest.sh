#!/usr/bin/env bash
# ucx_perftest, which itself checks the data of each test. Nothing here judges a speed.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

number='[0-9]+\.[0-9]+'

serve() {
    start_server ucx_perftest --bind 127.0.0.1 -p 0
}

# has_rows COUNT ITERATIONS: in the CSV in "out", each with times above zero.
has_rows() {
    local rows
    rows=$(awk -F, -v n="$2" 'NR > 1 && $(NF - 7) == n && $(NF - 4) > 0 && $NF > 0' out | wc -l)
    ((rows == $1)) || fail "$rows good rows, not $1: $(cat out)"
}

# run_batch TRANSPORT OPTION...: "self" is -l.
run_batch() {
    if [[ $1 == self ]]; then
        succeeds ucx_perftest -l -v -f "${@:2}"
        return
    fi
    export UCX_TLS=$1
    serve
    succeeds ucx_perftest 127.0.0.1 -p "$port" -v -f "${@:2}"
    server_succeeds
}

# in_two_sizes TRANSPORT: runs the batch on stdin with small and with large messages.
in_two_sizes() {
    cat >tests
    printf '%s\n' 'small -s 8' 'large -s 100K,7,50K:2' >sizes
    run_batch "$1" -b tests -b sizes -n 20
    has_rows $((2 * $(wc -l <tests))) 20
}

tags() {
    in_two_sizes "$1" <<'END'
lat      -t tag_lat
bw       -t tag_bw
sync_lat -t tag_sync_lat
sync_bw  -t tag_sync_bw -O 4
probe    -t tag_bw -U -C
iov      -t tag_bw -D iov,iov -i 128K -e
gather   -t tag_lat -D iov -z -B
threads  -t tag_lat -T 2 -M multi
sleep    -t tag_sync_lat -U -E sleep
END
}

active_messages() {
    in_two_sizes "$1" <<'END'
lat   -t ucp_am_lat -y -H 16
bw    -t ucp_am_bw
iov   -t ucp_am_bw -D iov,iov -y
sleep -t ucp_am_lat -I -E sleep
END
}

streams() {
    in_two_sizes "$1" <<'END'
lat      -t stream_lat
bw       -t stream_bw -D iov,iov -O 8
data_lat -t stream_lat -r recv_data -E sleep
data_bw  -t stream_bw -r recv_data
END
}

puts_and_gets() {
    in_two_sizes "$1" <<'END'
lat     -t ucp_put_lat
bw      -t ucp_put_bw -z -B
get     -t ucp_get -O 4
threads -t ucp_put_bw -T 3
END
}

atomics() {
    printf '%s\n' {add,fadd,swap,cswap} | sed 's/.*/& -t ucp_&/' >tests
    printf '%s\n' 'narrow -s 4' 'wide -s 8' 'window -O 8' >variants
    run_batch "$1" -b tests -b variants -n 20
    has_rows 12 20
}

# uct TRANSPORT DEVICE
uct() {
    printf 'row -t %s\n' {am_{lat,bw}' -y -D '{short,shortiov,bcopy,'zcopy -H 16'},put_{lat,bw}' -D '{short,bcopy,zcopy},get{,_bw}' -D '{bcopy,zcopy}}' -s 8,3000' \
        {'am_bw -y',put_bw,get_bw}' -D zcopy -s 7,100K' {add_{lat,mr},fadd,swap,cswap}' -s '{4,8} 'am_lat -T 2' >tests
    run_batch "${1/posix/shm}" -x "$1" -d "$2" -b tests -n 20
    has_rows "$(wc -l <tests)" 20
}

prints_ucxs_table() {
    succeeds ucx_perftest -l -t ' TAG_BW' -s 16,1k:2 -n 100 -R 99.9
    has out '^\| Test: +tag match bandwidth +\|$' '^\| Message size: 2064 +\|$' \
        '^\| Window size:  32 +\|$' 'overhead \(usec\)' '^\|    Stage     \| # iterations \| 99\.9%ile \|' \
        "^Final: +100( +$number){5}( +[0-9]+){2}$"
    [[ $(grep '^[+|]' out | awk '{ print length }' | sort -u) == 108 ]] || fail "$(cat out)"
}

prints_consistent_csv() {
    succeeds ucx_perftest -l -t tag_bw -s 1M -n 50 -v -f
    [[ $(head -n 1 out) == iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr ]]
    # With 1 MiB messages the bandwidth is the message rate, which is the inverse of the time.
    awk -F, 'NR == 2 { exit !(($6 - $8) ^ 2 < 1 && ($4 * $6 / 1e6 - 1) ^ 2 < 1e-3) }' out ||
        fail "$(cat out)"
}

reads_batch_files_as_editors_save_them() {
    printf '\xef\xbb\xbf# comment\r\n\r\n  a,1\t-t tag_lat  # why\r\n\t\r\nb -t tag_bw -s 0' >saved
    succeeds ucx_perftest -l -b saved -n 10 -v -f
    has out '^saved,iterations,' '^"a,1",10,' '^b,10,'
    has_rows 2 10
    succeeds ucx_perftest -l -b saved -n 10
    has out '^\+b-+\+' '^Final: +10 '
}

names_a_bad_line_before_running_any() {
    printf 'good -t tag_lat\n\nbad -t tag_bw -n many\n' >lines
    fails 2 "lines:3: -n takes a whole number.*'many'" ucx_perftest -l -b lines
    [[ ! -s out ]] || fail "it ran: $(cat out)"
    echo 'a -t ucp_add' >lines
    printf 'b -s 4\nc -s 5\n' >sizes
    fails 2 'lines:1 with sizes:2: ucp_add takes -s 4 or -s 8' ucx_perftest -l -b lines -b sizes
    printf 'a -t am_lat -x self -d memory\nb -t get -x self -d memory -D short\n' >lines
    fails 2 'lines:2: get does not take -D short' ucx_perftest -l -b lines
    echo 'a -t tag_lat -p 1' >lines
    fails 2 'lines:1: -p .* command line' ucx_perftest -l -b lines
    echo '-t tag_lat' >lines
    fails 2 "lines:1: a line starts with the test's name" ucx_perftest -l -b lines
    printf '\xff\xfea\0' >lines
    fails 2 'save it as UTF-8' ucx_perftest -l -b lines
    echo '# nothing' >lines
    fails 2 'has no tests' ucx_perftest -l -b lines
    fails 2 'cannot read the batch file absent' ucx_perftest -l -b absent
}

refuses_bad_usage() {
    local regex options
    while IFS='|' read -r regex options; do
        read -ra options <<<"$options"
        fails 2 "$regex" ucx_perftest -l "${options[@]}"
    done <<'END'
choose a test|
one of tag_lat, tag_bw|-t tag
-x posix -d memory|-t am_lat
no posix/disk|-t am_lat -x posix -d disk
-x takes at most|-t am_lat -x carrier-pigeon
only for UCP's|-t am_lat -x posix -d memory -E sleep
get does not take -D short|-t get -x posix -d memory -D short
at most 8192 bytes|-t am_bw -x posix -d memory -s 9000
at most 16 sizes|-t put_bw -x posix -d memory -D zcopy -s 8:17
header of 8 bytes|-t am_lat -x posix -d memory -s 7
-H needs -D zcopy|-t am_lat -x posix -d memory -H 8
UCX_TLS|-t tag_lat -x posix
one of host, cuda, cuda-managed, cuda-async|-t tag_lat -m host,rocm
only -m host|-t ucp_add -m cuda
CUDA_VISIBLE_DEVICES|-t tag_lat -a cuda
-D contig or iov|-t tag_lat -D zcopy
one of contig, iov, short|-t tag_lat -D fast
-s takes a whole number|-t tag_lat -s 8,,8
-s takes at most|-t tag_lat -s 8:1000,8:1000
-n takes a whole number|-t tag_lat -n -1
-w takes a whole number|-t tag_lat -w 99999999999999999999
-T takes a whole number from 1|-t tag_lat -T 0
from 0 to 100|-t tag_lat -R nan
overlap|-t tag_lat -s 8,64 -i 16
at least 1 byte|-t stream_bw -s 0
only -D contig|-t ucp_get -D iov
no server|-t tag_lat localhost
-s needs a value|-t tag_lat -s
END
    fails 1 'cannot run on CPU 1023' ucx_perftest -l -t tag_lat -c 1023
    fails 1 'more than this host has' ucx_perftest -l -t tag_lat -s 1024G:1024
}

# ends_when_killed VICTIM SURVIVOR OPTION...: each is "server" or "client".
ends_when_killed() {
    local client
    serve
    rm -f client.out
    background ucx_perftest 127.0.0.1 -p "$port" -n 0 "${@:3}" >client.out 2>client.err
    # shellcheck disable=SC2034 # read by name
    client=$!
    awaits client.out '^\[thread 0\] +[0-9]+ '
    kill -KILL "${!1}"
    ends_with 1 "${!2}"
    has "$2.err" "^ucx_perftest: (the $1 went away|cannot )"
}

server_refuses_another_program() {
    serve
    exec 4<>"/dev/tcp/127.0.0.1/$port"
    printf '%0200d' 0 >&4
    ends_with 1 "$server"
    has server.err 'the client did not answer as the ucx_perftest of Weft'
}

client_gives_up_on_a_silent_server() {
    serve
    kill -STOP "$server"
    fails 1 'the server did not answer' ucx_perftest 127.0.0.1 -p "$port" -t tag_lat
    fails 1 'cannot listen on port' ucx_perftest --bind 127.0.0.1 -p "$port"
    kill -KILL "$server"
    ends_with 137 "$server"
    fails 1 'start ucx_perftest there first' ucx_perftest 127.0.0.1 -p "$port" -t tag_lat
}

meets_over_ipv6() {
    grep -qs '^0*1 .* lo$' /proc/net/if_inet6 || skip "loopback has no IPv6 address"
    start_server ucx_perftest -6 --bind ::1 -p 0
    succeeds ucx_perftest -6 ::1 -p "$port" -t tag_lat -n 10 -v -f
    has_rows 1 10
    server_succeeds
}

runs_on_the_mock() {
    succeeds env UCX_TLS=rc UCX_NET_DEVICES=mlx5_0 ibmock run -- ucx_perftest -l -t tag_bw -s 1M \
        -n 20 -v -f
    has_rows 1 20
    printf 'row -t %s\n' {put_lat,get_bw,am_bw}' -D zcopy -s 100K' fadd swap >tests
    succeeds ibmock run -- ucx_perftest -l -x rc_verbs -d mlx5_0:1 -b tests -n 20 -v -f
    has_rows 5 20
    fails 2 'ud_verbs has no get' ibmock run -- ucx_perftest -l -x ud_verbs -d mlx5_0:1 -t get
}

run_case ucx_perftest.behaves_as_a_tool behaves_as_a_tool ucx_perftest
for name in tags active_messages streams puts_and_gets atomics; do
    for transport in self shm tcp; do
        run_case "ucx_perftest.$name.$transport" "$name" "$transport"
    done
done
for resource in self/memory posix/memory tcp/lo; do
    run_case "ucx_perftest.uct.${resource%/*}" uct "${resource%/*}" "${resource#*/}"
done
for name in prints_ucxs_table prints_consistent_csv reads_batch_files_as_editors_save_them \
    names_a_bad_line_before_running_any refuses_bad_usage server_refuses_another_program \
    client_gives_up_on_a_silent_server meets_over_ipv6 runs_on_the_mock; do
    run_case "ucx_perftest.$name" "$name"
done
run_case ucx_perftest.outlives_its_server ends_when_killed server client -t tag_lat -E sleep
run_case ucx_perftest.outlives_its_client ends_when_killed client server -t tag_bw
finish_cases
