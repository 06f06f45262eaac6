#!/usr/bin/env bash
# try_installation.sh CHECK...: a new user's first steps with what is under WEFT_PREFIX, for ci/package.
[[ -x $WEFT_PREFIX/bin/weft ]] || exit 1
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

libdir=$(dirname "$(find "$prefix" -name libucp.so)")
unset LD_LIBRARY_PATH

# build PROGRAM MODULE
build() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs "$2")
    cc "$prefix/share/ucx/examples/ucp_client_server.c" "${flags[@]}" -o "$1"
}

# exchanges COMMAND...: as the server, and as its client.
exchanges() {
    start_server "$@" -l 127.0.0.1 -p 0 -n 1
    succeeds "$@" -a 127.0.0.1 -p "$port" -c tag -s 1000000
    has out 'came back intact'
    server_succeeds
}

loads() {
    succeeds "${@:2}"
    has out "$1/libucp.so.0"
}

example() {
    PKG_CONFIG_PATH=$libdir/pkgconfig build example ucx
    loads "$libdir" ldd example
    exchanges ./example
}

built_example() {
    exchanges ucp_client_server
}

weft_run() {
    loads "$libdir" weft run -- cat /proc/self/maps
    exchanges weft run -- ./example
}

ibmock_run() {
    exchanges env UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1 ibmock run --fabric "try$$" -- ./example
}

simtopo_run() {
    succeeds env -u UCX_NET_DEVICES simtopo run dgx -- weft explain --memory cuda:3
    has out 'rc_verbs.*mlx5_3'
    succeeds env UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1 simtopo run dgx -- ucx_perftest -l -t tag_bw -n 100
}

no_verbs() {
    succeeds ucx_info -d
    has out 'built without verbs'
    [[ ! -e $prefix/bin/ibmock ]] || fail "it has ibmock"
}

# With the system's own search paths.
beside_ucx() {
    PATH=/usr/bin:/bin
    succeeds ucx_info -v
    lacks out Weft
    succeeds ucx_info.weft -v
    has out 'Implementation: Weft'
    succeeds simtopo run laptop -- ibmock counters

    build by_our_name weft
    loads "$libdir" ldd by_our_name
    build for_ucx ucx
    succeeds ldd for_ucx
    lacks out "$libdir"
    exchanges weft run -- ./for_ucx
}

for check; do
    run_case "installation.$check" "$check"
done
finish_cases
