#!/usr/bin/env bash
# io_demo. Both ends share one mock fabric.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1-} != --on-fabric ]]; then
    ibmock run -- "$0" --on-fabric
    exit
fi
export UCX_TLS=shm UCX_NET_DEVICES=lo,mlx5_0:1
load=(-q -o 'read,write' -d 1:300K -w 8)

serve() {
    start_server io_demo --bind 127.0.0.1 -p 0 "$@"
}

stop_server() {
    kill -TERM "$server"
    server_succeeds
}

counts() {
    sed -n '/ overall /{s/.* overall //; s/ [0-9.]* MBs//g; s/ | iops.*//p}' "$1"
}

moves_checked_data() {
    serve -b 3 "$@"
    succeeds io_demo "${load[@]}" -i 100 "$@" "127.0.0.1:$port"
    stop_server
    has out 'overall total:100 \| read .* total:[1-9].* write .* total:[1-9]' "status 'OK'"
    [[ $(counts out) == "$(counts server.out)" ]] || fail "the ends disagree: $(cat out server.out)"
}

takes_its_options() {
    serve -v
    succeeds io_demo -p "$port" -o ' READ' -d '2 kb' -i 6 -w 6 -a 2 -r 1K -C 77 -I 127.0.0.1 -m host \
        -L 1 -P 0 -s 5 -HVv 127.0.0.1 "127.0.0.1:$port:2"
    has out '^\[20..-..-.. ..:..:..\.[0-9]{6}\] \[DEMO\] random seed: 5$' 'active:3/3 total:6 ' \
        'read 5 of 2048 bytes, at .*: done'
    (($(grep -c "127.0.0.1:$port total:2 " out) == 3)) || fail "not 2 on each connection: $(cat out)"
    has server.out 'client_id 77$' 'read 5 of 2048 bytes'
}

one_seed_gives_one_load() {
    local run=0 seed
    serve
    for seed in 1 1 2; do
        run=$((run + 1))
        succeeds io_demo "${load[@]}" -i 20 -v -s $seed "127.0.0.1:$port"
        grep -o '[a-z]* [0-9]* of [0-9]* bytes' out | sort >load$run
    done
    cmp load1 load2
    if cmp -s load1 load3; then fail "another seed gave the same load"; fi
}

stops_at_the_time_limit() {
    serve
    succeeds io_demo -l 0.3s -P 50ms "127.0.0.1:$port"
    has out 'active:1/1 total:' "status 'OK'"
}

# finds_wrong_data OPERATION SERVER_STATUS
finds_wrong_data() {
    cc -shared -fPIC -D_GNU_SOURCE -I"$prefix/include" "$WEFT_SOURCE_DIR/gtest/tools/spoil.c" -o spoil.so
    export LD_PRELOAD=$LD_PRELOAD:$PWD/spoil.so
    serve
    succeeds io_demo -o "$1" -d 8K -i 3 "127.0.0.1:$port"
    fails 1 "$1 0 of 8192 bytes, at .*: wrong data at byte 5000$" \
        io_demo -q -o "$1" -d 8K "127.0.0.1:$port"
    kill -TERM "$server"
    ends_with "$2" "$server"
}

start_client() {
    background io_demo "${load[@]}" -i 0 -v -y 20ms "$@" "127.0.0.1:$port" >client.out 2>client.err
    client=$!
    awaits client.out ': done$'
}

finish_client() {
    awaits server.out ' bytes, for '
    kill -INT "$client"
    ends_with 0 "$client"
    has client.out 'repeated [1-9][0-9]* operations' "status 'OK'"
    stop_server
}

reconnects_to_a_new_server() {
    serve
    start_client "$@"
    kill -KILL "$server"
    awaits client.err 'cannot connect to .*; trying again'
    serve -v -p "$port"
    finish_client
    has client.err 'lost 127.0.0.1'
}

reconnects_to_a_silent_server() {
    serve
    start_client -t 300ms -D
    kill -STOP "$server"
    awaits client.err 'lost .*: no reply within the time of -t'
    has client.err ': in flight$'
    kill -KILL "$server"
    serve -v -p "$port" -y 20ms
    : >server.err
    finish_client
}

server_outlives_a_client() {
    serve
    start_client "$@"
    kill -KILL "$client"
    awaits server.out ' left: '
    succeeds io_demo "${load[@]}" -i 20 "$@" "127.0.0.1:$port"
    stop_server
}

gives_up() {
    serve
    fails 1 'cannot listen on' io_demo --bind 127.0.0.1 -p "$port" -c 2 -y 1ms
    has err 'is in use; trying again'
    stop_server
    fails 1 "gave up on a server" io_demo -c 3 -y 1ms "127.0.0.1:$port"
    (($(grep -c 'cannot connect' err) == 3)) || fail "not 3 attempts: $(cat err)"
    fails 1 "no operation completed" io_demo -l 50ms "127.0.0.1:$port"
}

refuses_bad_options() {
    local server
    fails 2 'one of read, write' io_demo -o erase
    fails 2 'smaller size first' io_demo -d 2K:1K
    fails 2 'from 1 to 1G' io_demo -d 1T
    fails 2 'at most 65536 chunks' io_demo -d 1G -k 1K
    fails 2 'a time above 0' io_demo -l soon
    fails 2 'one of host' io_demo -m cuda
    fails 2 'needs a value' io_demo -w
    for server in 127.0.0.1:{0,65536,x,1:0,1:64513,1:1:1} ::1 '[::1'; do
        fails 2 'is not SERVER' io_demo "$server"
    done
}

for UCX_TLS in shm tcp rc; do
    run_case "io_demo.tags/$UCX_TLS" moves_checked_data
    run_case "io_demo.registered_chunks/$UCX_TLS" moves_checked_data -z -k 70001
    run_case "io_demo.active_messages/$UCX_TLS" moves_checked_data -A -z -r 1K
    run_case "io_demo.active_messages_in_chunks/$UCX_TLS" moves_checked_data -A -k 4K
    run_case "io_demo.reconnects/$UCX_TLS" reconnects_to_a_new_server
    run_case "io_demo.server_outlives_a_client/$UCX_TLS" server_outlives_a_client
done
UCX_TLS=shm
run_case io_demo.reconnects_with_active_messages reconnects_to_a_new_server -A
run_case io_demo.finds_a_wrong_read finds_wrong_data read 0
run_case io_demo.finds_a_wrong_write finds_wrong_data write 1
for name in takes_its_options one_seed_gives_one_load stops_at_the_time_limit \
    reconnects_to_a_silent_server gives_up refuses_bad_options; do
    run_case "io_demo.$name" "$name"
done
finish_cases
