#!/usr/bin/env bash
# The installed examples, built as a user builds them.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

build() {
    local libdir
    libdir=$(dirname "$(find "$prefix" -name libucp.so)")
    [[ -x $1 ]] || cc -Wall -Wextra -Werror "$prefix/share/ucx/examples/$1.c" -o "$1" \
        -I"$prefix/include" -L"$libdir" -Wl,-rpath,"$libdir" -lucp -luct -lucs
}

hello_world() {
    build ucp_hello_world
    succeeds env UCX_TLS="$1" ./ucp_hello_world
    has out '^Process [0-9]+ received: Hello from process [0-9]+$'
}

uct_hello_world() {
    build uct_hello_world
    succeeds ibmock run -- ./uct_hello_world "$@"
    has out '^Process [0-9]+ received: Hello from process [0-9]+$'
    fails 1 'ucx_info -d lists them' ./uct_hello_world "$1" nowhere
}

serve() {
    build ucp_client_server
    start_server ./ucp_client_server -l 127.0.0.1 -p 0 -n "$1"
    client=(./ucp_client_server -a 127.0.0.1 -p "$port")
}

echoes() {
    local size
    serve 2
    for size in 16 3000000; do
        succeeds "${client[@]}" -c "$1" -s "$size" -i 3
        has out "^Sent 3 messages of $size bytes by $1, and each came back intact$"
    done
    server_succeeds
    has server.out "^Echoed 3 messages of "{16,3000000}" bytes by $1$"
}

server_outlives_a_client() {
    serve 2
    background "${client[@]}" -c "$1" -i 2000000000
    awaits server.out '^Serving '
    kill -KILL $!
    succeeds "${client[@]}" -c "$1"
    ends_with 0 "$server"
    has server.err 'lost a client'
}

client_reports_failures() {
    serve 1
    succeeds "${client[@]}"
    server_succeeds
    fails 1 'cannot reach the server' "${client[@]}"
    fails 2 'stream, tag or am' "${client[@]}" -c carrier-pigeon
    fails 2 'number' "${client[@]}" -s 0
}

for transport in shm tcp; do
    run_case "examples.hello_world.$transport" hello_world "$transport"
done
for resource in posix/memory tcp/lo {rc,ud}_verbs/mlx5_0:1; do
    run_case "examples.uct_hello_world.${resource%/*}" uct_hello_world "${resource%/*}" "${resource#*/}"
done
for api in stream tag am; do
    run_case "examples.echoes.$api" echoes "$api"
    run_case "examples.server_outlives_a_client.$api" server_outlives_a_client "$api"
done
run_case examples.client_reports_failures client_reports_failures
finish_cases
