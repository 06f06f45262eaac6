#!/usr/bin/env bash
# weft calibrate, and what the cost model makes of its file. No case depends on the times measured.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

sources=$(realpath "$(dirname "$0")")
saved=$XDG_STATE_HOME/weft/$(uname -n).calibration

# write_file NAME COST...: for this machine.
write_file() {
    printf '%s\n' 'version = 1' "$(grep '^machine' "$saved")" "${@:2}" end >"$1"
}

# The protocol of the longest tagged messages within this host.
longest_goes_by() {
    weft explain --peer local --json >out 2>err
    [[ $(jq -r '[.ranges[] | select(.operation == "tag")][-1].protocol' out) == "$1" ]] ||
        fail "not by $1: $(cat out err)"
}

measures_and_saves() {
    UCX_TLS=ib UCX_NET_DEVICES=mlx5_0 succeeds weft calibrate --force
    has out '^\[1/4\] copying +[0-9.]+ GB/s' '^\[4/4\] TCP on loopback +8 bytes in [0-9.]+ us' "^Saved in $saved$"
    has "$saved" '^version = 1$' '^shm_(latency|overhead)_ns = [1-9]' '^shm_copy_ns_per_mib = [1-9]' \
        '^loopback_wire_ns_per_mib = [1-9]' '^end$'
    succeeds weft explain --peer local
    has out "measured in $saved"
    UCX_CALIBRATION_FILE=none succeeds weft explain --peer local
    lacks out 'measured in'
}

# On one CPU each process has half of it. The read is refused too, which leaves out a step.
refuses_disturbed_times() {
    cc "$sources/denying.c" -o denying
    local cpu
    cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
    UCX_CALIBRATION_FILE=busy fails 1 'nothing was saved.*--force' \
        taskset -c "$cpu" ./denying process_vm_readv refuse weft calibrate
    has out 'read +not allowed here'
    [[ ! -e busy ]] || fail "it saved the file"
}

refuses_a_bad_place_at_once() {
    UCX_CALIBRATION_FILE=/dev/full fails 1 'no regular file' weft calibrate
    UCX_CALIBRATION_FILE=/dev/null/a/b fails 1 'cannot make the folder' weft calibrate
    UCX_CALIBRATION_FILE=None fails 1 'no file to save to' weft calibrate
    [[ ! -s out ]] || fail "it measured first"
}

changes_the_choice() {
    export UCX_CALIBRATION_FILE=$PWD/costs
    write_file costs 'shm_read_ns_per_mib = 900000'
    longest_goes_by 'rendezvous pipelined'
    write_file costs 'shm_read_ns_per_mib = 16000'
    longest_goes_by 'rendezvous read'
    UCX_TLS=sm UCX_PROTO_INFO=y ucx_perftest -l -t tag_bw -s 1M -n 1 >out 2>&1
    has out 'inf +rendezvous read'

    write_file costs 'loopback_latency_ns = 77000' 'loopback_wire_ns_per_mib = 1000000'
    succeeds ucx_info -d -t tcp
    has out 'bandwidth: 1000.00 MB' 'latency: 77000 nsec'
}

takes_a_file_as_people_save_it() {
    write_file clean '' '  shm_read_ns_per_mib="16000"  # fast'
    { printf '\xef\xbb\xbf' && tr '[:lower:]' '[:upper:]' <clean | sed 's/$/ \r/'; } >costs
    UCX_CALIBRATION_FILE=costs longest_goes_by 'rendezvous read'
    [[ ! -s err ]] || fail "it printed $(cat err)"
}

ignores_another_machines() {
    export UCX_CALIBRATION_FILE=costs
    write_file costs 'shm_read_ns_per_mib = 16000'
    sed -i 's/^machine = /&x/' costs
    longest_goes_by 'rendezvous pipelined'
    succeeds weft explain --peer local
    has out 'built in, since costs is from another machine'
}

# reports REASON: once, and goes on with the built-in costs.
reports() {
    longest_goes_by 'rendezvous pipelined'
    has err "WARN .*costs is damaged \($1.*weft calibrate"
    [[ $(wc -l <err) == 1 ]] || fail "more than one line: $(cat err)"
}

reports_a_damaged_file() {
    export UCX_CALIBRATION_FILE=costs
    write_file whole 'shm_read_ns_per_mib = 16000'
    head -c -6 whole >costs && reports 'it is cut short'
    sed 's/16000/-1/' whole >costs && reports 'line 3: a cost is a whole number'
    sed 's/shm_read/shm_reed/' whole >costs && reports 'line 3: it names no known cost'
    sed 's/version = 1/version = 2/' whole >costs && reports 'line 1: .*version = 1'
    head -c 100 /dev/zero >costs && reports 'it is no UTF-8 text'
    weft doctor >out || true
    has out 'PROBLEM +calibration: costs is damaged'
}

run_case Calibrate.BehavesAsATool behaves_as_a_tool weft calibrate
run_case Calibrate.MeasuresAndSaves measures_and_saves
run_case Calibrate.RefusesDisturbedTimes refuses_disturbed_times
run_case Calibrate.RefusesABadPlaceAtOnce refuses_a_bad_place_at_once
run_case Calibrate.ChangesTheChoice changes_the_choice
run_case Calibrate.TakesAFileAsPeopleSaveIt takes_a_file_as_people_save_it
run_case Calibrate.IgnoresAnotherMachines ignores_another_machines
run_case Calibrate.ReportsADamagedFile reports_a_damaged_file
finish_cases
