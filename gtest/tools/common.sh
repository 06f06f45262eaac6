# shellcheck shell=bash
# What the tests of the installed programs share.

# shellcheck source=../cases.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cases.sh"

prefix=${WEFT_PREFIX:-}
[[ -x $prefix/bin/weft ]] || skip "set WEFT_PREFIX to where \"make install\" put this build"
prefix=$(realpath "$prefix")
PATH=$prefix/bin:$PATH
export UCX_NET_DEVICES=lo LC_ALL=C

# has FILE REGEX...: each matches a line.
has() {
    local regex
    for regex in "${@:2}"; do
        grep -qE -- "$regex" "$1" || fail "no line matches '$regex' in: $(cat "$1")"
    done
}

lacks() {
    if grep -E -- "$2" "$1"; then fail "those lines match '$2'"; fi
}

# succeeds COMMAND...: leaves its output in the file "out", and must print no error.
succeeds() {
    timeout 120 "$@" >out 2>err || fail "status $? from $*: $(cat out err)"
    [[ ! -s err ]] || fail "$* printed: $(cat err)"
}

# fails STATUS REGEX COMMAND...: it explains itself on stderr.
fails() {
    local status=0
    timeout 60 "${@:3}" >out 2>err || status=$?
    ((status == $1)) || fail "status $status, not $1, from ${*:3}: $(cat err)"
    has err "$2"
}

# awaits FILE REGEX: until a line matches.
awaits() {
    local tries
    for ((tries = 0; tries < 3000; tries++)); do
        if grep -qsE -- "$2" "$1"; then return; fi
        sleep 0.01
    done
    has "$1" "$2"
}

# Starts a command in the background, as $!, that does not outlive the case.
background() {
    trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true' EXIT
    "$@" &
}

# start_server COMMAND...: sets $server and, from what it prints, $port.
start_server() {
    rm -f server.out
    background "$@" >server.out 2>server.err
    server=$!
    awaits server.out '^Listening on .*:[0-9]+$'
    # shellcheck disable=SC2034 # for the caller
    port=$(sed -n 's/^Listening on .*://p' server.out)
}

# ends_with STATUS PID
ends_with() {
    local status=0
    timeout 60 tail -s 0.01 --pid="$2" -f /dev/null || fail "process $2 did not end"
    wait "$2" || status=$?
    ((status == $1)) || fail "status $status, not $1: $(cat ./*err)"
}

server_succeeds() {
    ends_with 0 "$server"
    [[ ! -s server.err ]] || fail "the server printed: $(cat server.err)"
}

# Makes descriptor 3 a pipe whose reader has left.
open_closed_pipe() {
    exec 3> >(:)
    wait $! || true # bash gives 255 if it has reaped the reader already
}

# behaves_as_a_tool COMMAND...
behaves_as_a_tool() {
    succeeds "$@" --help
    has out '^Usage: ' '^Examples?:'
    succeeds "$@" --version
    has out "^$1 \(Weft\) [0-9]+\.[0-9]+\.[0-9]+$"
    fails 2 'unknown option.*--nonsense' "$@" --nonsense
    [[ ! -s out ]] || fail "an error went to stdout"
    fails 1 'cannot write the output' bash -c '"$@" --help >/dev/full' _ "$@"

    # In a process that ignores SIGPIPE.
    open_closed_pipe
    (
        trap '' PIPE
        "$@" --help >&3 2>err || true
    )
    [[ ! -s err ]] || fail "a closed pipe gave: $(cat err)"
}
