#!/usr/bin/env bash
# UCX's own ucx_perftest and io_demo, unchanged, under "weft run". Their servers listen on every
# address, so they get a network of their own, and both ends share one mock fabric.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

PATH=$PATH:/usr/sbin:/sbin
ucx=${WEFT_UCX_PREFIX:-}/bin
port=13337

if [[ ${1-} != --isolated ]]; then
    isolate=(unshare --map-root-user --net)
    [[ -x $ucx/io_demo ]] || skip "there is no UCX in $ucx; ci/test installs it where it can"
    "${isolate[@]}" ip link set lo up || skip "cannot make a network namespace"
    "${isolate[@]}" ibmock run -- "$0" --isolated
    exit
fi
ip link set lo up

# serve PROGRAM OPTION...: sets $server once it listens, with Weft's libraries and none of UCX's.
serve() {
    local tries
    background weft run -- "$ucx/$1" -p $port "${@:2}" >server.out 2>server.err
    server=$!
    for ((tries = 0; tries < 3000; tries++)); do
        if [[ $(ss -Hltn "sport = $port") ]]; then break; fi
        sleep 0.01
    done
    grep -o '/.*/libuc[mpst]\..*' "/proc/$server/maps" >libraries
    has libraries "^$prefix/.*/libucp\.so"
    if grep -vF "$prefix/" libraries; then fail "those are UCX's"; fi
}

# perftest TEST OPTION...
perftest() {
    local options=(-t "$@" -n 20 -w 2 -f)
    serve ucx_perftest "${options[@]}"
    succeeds weft run -- "$ucx/ucx_perftest" 127.0.0.1 -p $port "${options[@]}"
    has out '^ +[24]0 +[0-9.]+ '
    server_succeeds
}

runs_every_ucp_test() {
    local name
    for name in tag_{,sync_}{lat,bw} {ucp_am,ucp_put,stream}_{lat,bw} ucp_get; do
        perftest "$name" -s 8
        perftest "$name" -s 300000
    done
    for name in ucp_{add,fadd,swap,cswap}; do
        perftest "$name" -s 4
        perftest "$name" -s 8
    done
}

takes_its_options() {
    perftest tag_bw -D iov,iov -s 16,70000,48
    perftest tag_bw -U -C -s 70000
    perftest tag_bw -z -e -s 300000
    perftest tag_lat -I -E sleep
    perftest tag_bw -T 2 -M multi
    perftest stream_bw -r recv_data -s 70000
    perftest ucp_am_bw -H 64 -y -s 70000
    perftest ucp_put_bw -B -z -s 70000
}

# runs_every_uct_test TRANSPORT DEVICE: in each layout that the transport has.
runs_every_uct_test() {
    local options=(-x "$1" -d "$2" -b tests -n 20 -w 2 -f)
    {
        printf '%s\n' {am_{lat,bw}' -D '{short,shortiov,bcopy,zcopy},put_{lat,bw}' -D short'}' -s '{8,4000}
        echo 'am_bw -D zcopy -s 100,60000'
        [[ $1 == ud_verbs ]] || printf '%s\n' {put_{lat,bw},get{,_bw}}' -D '{bcopy,zcopy}' -s '{8,4000} \
            {put_bw,get}' -D zcopy -s 100,300000' {add_{lat,mr},fadd,swap,cswap}' -s '{4,8}
    } | sed 's/^/row -t /' >tests
    if [[ $1 == self ]]; then
        succeeds weft run -- "$ucx/ucx_perftest" -l "${options[@]}"
    else
        serve ucx_perftest "${options[@]}"
        succeeds weft run -- "$ucx/ucx_perftest" 127.0.0.1 -p $port "${options[@]}"
        server_succeeds
    fi
    (($(grep -cE '^ *row +20 +[0-9.]+ ' out) == $(wc -l <tests))) || fail "rows are missing: $(cat out)"
}

# io_demo OPTION...: -q has both ends check every byte.
io_demo() {
    local options=(-q -d 16:600000 "$@")
    serve io_demo "${options[@]}"
    succeeds weft run -- "$ucx/io_demo" "${options[@]}" -o read,write -w 8 -i 300 -c 1 "127.0.0.1:$port"
    has out ' total:300 \| read ' "Client exit with status 'OK'"
    kill -INT "$server"
    server_succeeds
}

for transport in shm tcp rc; do
    export UCX_TLS=$transport UCX_NET_DEVICES=lo,mlx5_0:1
    run_case "UcxPerftest.runs_every_ucp_test/$transport" runs_every_ucp_test
    run_case "UcxPerftest.takes_its_options/$transport" takes_its_options
    run_case "IoDemo.tags/$transport" io_demo
    run_case "IoDemo.active_messages/$transport" io_demo -A
    run_case "IoDemo.registered_buffers/$transport" io_demo -z
done
for resource in {self,posix,sysv,cma}/memory tcp/lo {rc,ud}_verbs/mlx5_0:1; do
    run_case "UcxPerftest.runs_every_uct_test/${resource%/*}" runs_every_uct_test "${resource%/*}" "${resource#*/}"
done
finish_cases
