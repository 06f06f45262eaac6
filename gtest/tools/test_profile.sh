#!/usr/bin/env bash
# Profiles of a program and of the library, and ucx_read_profile.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

sources=$(realpath "$(dirname "$0")")
ucx=${WEFT_UCX_PREFIX:-}
export UCX_PROFILE_MODE=accum,log UCX_PROFILE_FILE=p.prof

# build PROGRAM PREFIX OPTION...
build() {
    [[ -e $1 ]] || cc -Wall -Werror "${@:3}" "$sources/profiled.c" -o "$1" -pthread -I "$2/include" \
        -L "$2/lib" -lucs -Wl,-rpath,"$2/lib"
}

record() {
    build ours "$prefix"
    rm -f ./*.prof
    succeeds ./ours "$@"
    has out '^113$'
}

# row NAME COUNT: a regular expression for that row of the table.
row() {
    echo "^ *$1( +[0-9.]+| +n/a){3} +$2 "
}

# traces FILTER FILE...
traces() {
    succeeds ucx_read_profile --trace "${@:2}"
    jq -e ".traceEvents | $1" out >/dev/null || fail "the trace fails $1: $(head -c 2000 out)"
}

shows_the_program() {
    succeeds "${@:-ucx_read_profile}" p.prof
    has out 'NAME +AVG \(usec\) +TOTAL \(usec\) +%OVERALL +COUNT' "$(row outer 3).* use_all +1 *$" \
        "$(row add 4).* 1,2 *$" "$(row adding 4)" "$(row step 3)" "$(row abs 1)" "$(row free 1)" \
        '^Thread 1 \(tid [0-9]+, main\)' '^Thread 2 ' '^ +[0-9.]+  outer [0-9.]+ \{ +profiled.c:' \
        '^ +[0-9.]+      add [0-9.]+ \{' '^ +[0-9.]+          adding ' 'NEW job \{3\}' 'FREE \{3\}'
    lacks out never
    awk '$1 == "nap" { exit !($2 >= 2000 && $3 >= 6000 && $4 <= 100) }' out || fail "nap's time is wrong"
}

has_table_and_tree() {
    record
    shows_the_program
    succeeds ucx_read_profile -T 2 -t ' MSEC' p.prof
    has out 'AVG \(msec\)' "$(row add 1)" 'showing thread 2'
    lacks out 'outer|Thread 1'
    fails 2 'numbers from 1 to 2' ucx_read_profile -T 3 p.prof
}

follows_the_settings() {
    UCX_PROFILE_MODE=' Accum ' record
    succeeds ucx_read_profile p.prof
    has out "$(row outer 3)"
    lacks out '^Thread'
    fails 1 'no log to trace' ucx_read_profile --trace p.prof

    UCX_PROFILE_MODE='' record
    [[ ! -e p.prof ]] || fail "there is a profile without a mode"
    UCX_PROFILE_FILE=%e-%h.prof record
    [[ -e ours-$(uname -n).prof ]] || fail "no such file among: $(ls)"
    fails 1 "'fast' is not valid" env UCX_PROFILE_MODE=log,fast ucx_info -c

    build off "$prefix" -DWITHOUT_PROFILE
    succeeds ./off
    [[ $(<out) == 113 && ! -e p.prof ]] || fail "profile_off.h changes or records the program"
}

keeps_the_newest_records() {
    UCX_PROFILE_LOG_SIZE=$((5 * 24)) record
    succeeds ucx_read_profile -T 1 p.prof
    has out "$(row outer 3)" '\} abs, which began before the log' '  free [0-9.]+ \{'
    [[ $(sed '1,/^Thread/d' out | grep -c .) == 5 ]] || fail "not 5 records: $(cat out)"
}

keeps_processes_and_contexts_apart() {
    UCX_PROFILE_FILE=%p.prof record fork
    traces 'map(select(.name == "outer" or .name == "in child")) | group_by(.pid) | map(length)
        | sort == [1, 3]' ./*.prof
    record context
    succeeds ucx_read_profile own.prof
    has out "$(row kept 1)"
    lacks out 'dumped|outer'
}

# Most signals come in the middle of a record.
is_saved_from_a_signal_handler() {
    for _ in {1..6}; do UCX_PROFILE_MODE=accum record signal; done
    succeeds ucx_read_profile p.prof
    has out "$(row spinning '[0-9]+')"
}

traces_scopes_and_requests() {
    record
    traces 'map(select(.name == "outer" and .ph == "X" and .dur >= 2000)) | length == 3' p.prof
    traces 'map(select(.cat == "request")) | group_by(.id) | map(map(.ph) | add) == ["bne", "bne", "bne"]' p.prof
    traces 'any(.name == "\"a\\b\"??")' p.prof
}

# The second process runs wholly after the first, whatever the order of their files.
puts_ranks_on_one_timeline() {
    build ours "$prefix"
    PMIX_RANK=1 UCX_PROFILE_FILE=b.prof ./ours >out
    PMIX_RANK=0 UCX_PROFILE_FILE=a.prof ./ours >out
    traces 'map(select(.name == "process_name") | "\(.pid) \(.args.name[:7])") == ["1 rank 0 ", "2 rank 1 "]' \
        b.prof a.prof
    traces 'map(select(.ts)) | group_by(.pid) | map(map(.ts)) | (.[1] | min) == 0 and (.[1] | max) < (.[0] | min)' \
        b.prof a.prof
}

# profiles_the_library OPTIONS PATTERN...
profiles_the_library() {
    # shellcheck disable=SC2086 # they are several words
    UCX_TLS=sm UCX_RNDV_THRESH=1K UCX_RNDV_SCHEME=am succeeds ucx_perftest -l -w 0 -n 10 $1
    succeeds ucx_read_profile p.prof
    has out "$(row ucp_init 1)" "$(row ucp_worker_progress '[0-9]+')" "$(row 'open device' '[0-9]+')" "${@:2}"
    lacks out 'unfinished|began before'
}

library_calls_and_steps() {
    profiles_the_library '-t tag_bw -s 8' "$(row ucp_tag_send_nbx 10)" "$(row ucp_tag_recv_nbx 10)" \
        "$(row 'on tagged message' 10)" '^ +[0-9.]+      on tagged message [0-9.]+ \{'
    profiles_the_library '-t ucp_am_bw -s 8' "$(row ucp_am_send_nbx 10)" "$(row 'on active message' 10)"
    profiles_the_library '-t tag_bw -s 1M' "$(row 'rendezvous pipelined' 10)" "$(row 'on request for data' 10)"
    traces 'map(select(.name == "rendezvous pipelined").args.bytes) | unique == [1048576]' p.prof
    lacks out idle
}

threads_share_a_worker() {
    UCX_PROFILE_MODE=accum succeeds ucx_perftest -l -w 0 -n 200 -t tag_bw -T 2 -M multi
    succeeds ucx_read_profile p.prof
    has out "$(row ucp_tag_send_nbx 400)"
}

a_full_disk_loses_only_the_profile() {
    build ours "$prefix"
    UCX_PROFILE_FILE=/dev/full ./ours >out 2>err
    has err "WARN .*cannot write the profile to '/dev/full': No space"
    (
        ulimit -f 3
        ./ours >out 2>err
    )
    has err 'cannot write the profile.*too large'
    fails 1 'shown in part' ucx_read_profile p.prof
}

# overwrite FILE OFFSET
overwrite() {
    printf '\377\377\377\377' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

reads_what_is_sound() {
    record
    local size
    size=$(wc -c <p.prof)
    head -c $((size - 30)) p.prof >cut.prof
    fails 1 'cut.prof is damaged.*thread 2 lacks the last 2 of its 3 records' ucx_read_profile cut.prof
    has out "$(row outer 3)" '<unfinished> \{'

    cp p.prof bad.prof
    overwrite bad.prof $((size - 24 - 4))
    fails 1 'thread 2 has a bad location or time in 1 of' ucx_read_profile bad.prof
    has out '^ +[0-9.]+  add [0-9.]+ \{'

    overwrite bad.prof 0
    : >empty.prof
    fails 1 'bad.prof: it is no profile, or one of version' ucx_read_profile bad.prof empty.prof . absent p.prof
    has err 'empty.prof: it has 0 bytes' 'no regular file' 'absent: No such file'
    has out "$(row outer 3)"
    fails 2 'name a profile' ucx_read_profile
}

agrees_with_ucx() {
    [[ -x $ucx/bin/ucx_read_profile ]] || skip "no UCX in '$ucx'"
    build theirs "$ucx"
    weft run -- ./theirs >out
    shows_the_program
    has out "ucs lib : $prefix/"
    shows_the_program "$ucx/bin/ucx_read_profile"
    rm p.prof
    ./theirs >out
    shows_the_program
    has out "ucs lib : .*$(basename "$ucx")/lib"
}

run_case Profile.BehavesAsATool behaves_as_a_tool ucx_read_profile
run_case Profile.HasTableAndTree has_table_and_tree
run_case Profile.FollowsTheSettings follows_the_settings
run_case Profile.KeepsTheNewestRecords keeps_the_newest_records
run_case Profile.KeepsProcessesAndContextsApart keeps_processes_and_contexts_apart
run_case Profile.IsSavedFromASignalHandler is_saved_from_a_signal_handler
run_case Profile.TracesScopesAndRequests traces_scopes_and_requests
run_case Profile.PutsRanksOnOneTimeline puts_ranks_on_one_timeline
run_case Profile.HasTheLibrarysCallsAndSteps library_calls_and_steps
run_case Profile.ThreadsShareAWorker threads_share_a_worker
run_case Profile.AFullDiskLosesOnlyTheProfile a_full_disk_loses_only_the_profile
run_case Profile.ReadsWhatIsSound reads_what_is_sound
run_case Profile.AgreesWithUcx agrees_with_ucx
finish_cases
