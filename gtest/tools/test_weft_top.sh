#!/usr/bin/env bash
# weft top and ucx_vfs, on running processes.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=launchers.sh
source "$(dirname "$0")/launchers.sh"
# shellcheck source=stuck.sh
source "$(dirname "$0")/stuck.sh"

# holds EXPRESSION: of the JSON in the file "out".
holds() {
    jq -e "$1" out >/dev/null || fail "not $1 in: $(cat out)"
}

shows_a_stopped_process() {
    start_stuck
    trap 'kill -CONT "$stuck" 2>/dev/null || true' EXIT
    kill -STOP "$stuck"
    awaits "/proc/$stuck/status" '^State:.T'
    succeeds weft top --json
    cp out json
    succeeds weft top -d 0.05 "$stuck"
    kill -CONT "$stuck"
    has out "^ *$stuck +- +1 +stopped[ 0-9s]* +1 +1 +0 +0 +0 +0 +0 +1 +stuck" \
        "receive +- +0xbad +- +64 +0{13}bad +0{13}fff$" "unexpected +pid $stuck +0xabc +- +24 " \
        '^eager short +0 +0 +3 +40$' '^shm/memory( +0){4}( +4 +1.0M){2}$'
    lacks out $'\033'

    jq ".processes[] | select(.pid == $child)" json >out
    [[ ! -s out ]] || fail "a forked child shows its parent's workers"
    jq ".processes[] | select(.pid == $stuck).workers" json >out
    holds '.[0] | .name == "sender" and .state == "stopped" and .tx_bytes == 1048616'
    holds '.[0].endpoints[0] | .device == "shm/memory" and .state == "connected"'
    holds '.[1].name == "a\"b\\c?[1m?"'
    holds "[.[1].waiting[] | [.kind, .tag, .peer_pid]] ==
        [[\"receive\", \"0x0000000000000bad\", null], [\"unexpected\", \"0x0000000000000abc\", $stuck]]"
    end_stuck
    fails 1 "process $stuck has ended" weft top --json "$stuck"
}

prints_for_prometheus() {
    PMI_RANK=5 start_stuck
    succeeds weft top --prometheus "$stuck"
    local labels="pid=\"$stuck\",command=\"stuck\",rank=\"5\",worker"
    has out '^# TYPE weft_worker_tx_bytes_total counter$' '^# TYPE weft_worker_queue_posted gauge$' \
        "^weft_worker_queue_posted\{$labels=\"1\"\} 1$" \
        "^weft_protocol_tx_bytes_total\{$labels=\"0\",protocol=\"eager short\"\} 40$" \
        '^weft_endpoint_tx_messages_total\{.*,peer="a\\"b\\\\c\?\[1m\?"\} 4$'
    grep -vE '^(# (HELP|TYPE) .+|[a-z_]+\{([a-z]+="([^"\\]|\\["\\])*",?)+\} [0-9.]+)$' out >odd || true
    lacks odd .
    [[ -z $(sed 's/ [0-9.]*$//' out | sort | uniq -d) ]] || fail "a series comes twice"
}

shows_rates() {
    background ucx_perftest -l -t tag_bw -s 1000 -n 2000000000 >perftest.out
    local job=$! tries
    for ((tries = 0; tries < 300; tries++)); do
        if weft top -d 0.1 "$job" >out 2>err && grep -qE ' active( +[0-9]+){3}( +[1-9][0-9.]*[kMG]?){4} ' out; then
            return
        fi
        sleep 0.02
    done
    fail "no rates in: $(cat out err)"
}

keeps_to_its_user() {
    UCX_VFS_ENABLE=n start_stuck
    fails 1 'has no worker' weft top "$stuck"
    end_stuck
    ((UID == 0)) || skip "only root can be another user"
    start_stuck
    # By descriptor, since that user may not reach the prefix.
    succeeds setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/4 top --json 4<"$prefix/bin/weft"
    holds "all(.processes[]; .pid != $stuck)"
}

names_another_version() {
    mkdir other
    cp "$prefix"/lib/libuc[ps].so.0 other
    local version
    version=$(weft --version)
    version=${version##* }
    sed -i "s/${version//./[.]}/${version//[0-9]/9}/g" other/libucp.so.0
    LD_LIBRARY_PATH=$PWD/other start_stuck
    succeeds weft top -d 0.05 "$stuck"
    has out "$stuck +it runs another version of Weft"
    succeeds weft top --prometheus "$stuck"
    has out '^weft_process_readable.* 0$'
    lacks out '^weft_worker'
}

refuses_bad_usage() {
    behaves_as_a_tool weft top
    fails 2 'from 0.05 to 3600' weft top -d 0
    fails 2 'from 0.05 to 3600' weft top -d nan
    fails 2 'not a process id' weft top solver
    fails 2 'only one of' weft top --json --prometheus
}

terminal() {
    tmux -S tmux.socket -f /dev/null "$@"
}

# on_screen REGEX [ABSENT]: until the screen has the first, and not the second.
on_screen() {
    local tries
    for ((tries = 0; tries < 1500; tries++)); do
        terminal capture-pane -p >screen
        if grep -qE -- "$1" screen && ! grep -qE -- "${2:-^never$}" screen; then return; fi
        sleep 0.02
    done
    fail "not '$1' without '${2:-}' on: $(cat screen)"
}

runs_in_a_terminal() {
    command -v tmux >/dev/null || skip "tmux is not installed"
    start_stuck
    trap 'terminal kill-server' EXIT
    terminal new-session -d -x 120 -y 40 \
        "weft top -d 0.1 $stuck; echo status \$?; stty -a; sleep 60" {input}>&-
    on_screen '0xbad .* 0+fff$'
    on_screen '^Endpoints'
    terminal resize-window -x 50 -y 12
    on_screen 'receive +- +0xbad' 'fff|Endpoints'
    terminal resize-window -x 50 -y 5
    terminal send-keys 2
    on_screen '1-1 of 2'
    terminal send-keys Down
    on_screen '2-2 of 2' 0xbad
    terminal resize-window -x 120 -y 40
    terminal send-keys 0
    on_screen '^Endpoints'
    kill -KILL "$stuck"
    on_screen '^No process' "$stuck"
    terminal send-keys q
    on_screen ' icanon .*echo ' 'No process'
    has screen '^status 0$'
}

explains_a_deadlock() {
    rm -f go
    OMPI_CC=cc MPICH_CC=cc "$2" "$here/mpi_stuck.c" -o mpi_stuck -Wl,-rpath,"${2%/bin/*}/lib"
    background timeout 60 "${isolated[@]}" weft run -- "$1" -n 2 ./mpi_stuck >ranks 2>ranks.err
    local job=$! pids
    trap 'touch go' EXIT
    awaits ranks '^rank 0 is'
    awaits ranks '^rank 1 is'
    mapfile -t pids < <(sort ranks | sed -n 's/^rank . is process //p')
    succeeds weft top -d 0.05 "${pids[@]}"
    has out "${pids[1]} +1 +[0-9]+ +receive +rank 0 +8 " "${pids[1]} +1 +[0-9]+ +unexpected +rank 0 +7 " \
        "${pids[0]} +0 +[0-9]+ +receive +rank 1 +30000 " "${pids[0]} +0 +[0-9]+ +send +rank 1 +7 " \
        "${pids[0]} +0 +[0-9]+ +receive +any +any "
    succeeds weft top --json "${pids[1]}"
    holds '.processes[0] | .rank == 1 and .mpi != null and
        any(.workers[].waiting[]; .kind == "receive" and .mpi.source == 0 and .mpi.tag == 8)'
    touch go
    ends_with 0 "$job"
}

vfs_is_a_tool() {
    command -v ucx_vfs >/dev/null || skip "ucx_vfs was not built"
    behaves_as_a_tool ucx_vfs
    fails 2 'start or stop' ucx_vfs restart
    fails 1 'nothing of ucx_vfs is mounted' ucx_vfs -d unmounted stop
    fails 1 'cannot find the folder' ucx_vfs -d no/such/folder
    ln -s . link
    fails 1 'not a folder of yours' ucx_vfs -d link
}

mounts_files() {
    command -v ucx_vfs >/dev/null || skip "ucx_vfs was not built"
    trap 'ucx_vfs -d "my files" stop 2>/dev/null || true' EXIT
    if ! ucx_vfs -d 'my files' 2>err; then
        has err 'cannot mount'
        skip "FUSE cannot mount here"
    fi
    fails 1 'mounted already' ucx_vfs -d 'my files/'
    start_stuck
    local workers="my files/$stuck/workers"
    awaits "$workers/1/waiting/1/tag" '^0x0+abc$'
    has "$workers/0/tx_bytes" '^1048616$'
    has "$workers/0/exact" '^true$'
    has "$workers/0/protocols/eager_short/tx_messages" '^3$'
    has "$workers/1/devices/shm_memory/rx_messages" '^4$'
    has "$workers"/0/endpoints/*/state '^connected$'
    fails 1 'Read-only' touch "$workers/0/tx_bytes"
    end_stuck
    # shellcheck disable=SC2016 # for the inner shell
    timeout 30 bash -c 'while [[ -e $1 ]]; do sleep 0.02; done' _ "$workers"
    succeeds ucx_vfs -d 'my files' stop
    lacks /proc/self/mounts "$scratch"
}

run_case WeftTop.ShowsAStoppedProcess shows_a_stopped_process
run_case WeftTop.PrintsForPrometheus prints_for_prometheus
run_case WeftTop.ShowsRates shows_rates
run_case WeftTop.KeepsToItsUser keeps_to_its_user
run_case WeftTop.NamesAnotherVersion names_another_version
run_case WeftTop.RefusesBadUsage refuses_bad_usage
run_case WeftTop.RunsInATerminal runs_in_a_terminal
for_each_mpi explains_a_deadlock
run_case UcxVfs.IsATool vfs_is_a_tool
run_case UcxVfs.MountsFiles mounts_files
finish_cases
