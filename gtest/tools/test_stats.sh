#!/usr/bin/env bash
# The reports of UCX_STATS_DEST.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=stuck.sh
source "$(dirname "$0")/stuck.sh"
exec </dev/null

# under HEADING LINE...: each stands among the counters under a heading of the file "out".
under() {
    awk -v heading="$1" '/:$/ { shown = $0 ~ heading; next } shown' out >counters
    has counters "${@:2}"
}

reports_at_exit() {
    UCX_STATS_DEST=stdout succeeds ./stuck "$@"
    (($(grep -c "^$(uname -n):[0-9]*:\$" out) == 1)) || fail "not one report: $(cat out)"
    under 'ucp_worker-0 .sender' '^    tx_messages: 4$' 'tx_bytes: 1048616$' 'rx_messages: 0$'
    under 'ucp_worker-1' 'rx_bytes: 1048616$' 'rx_unexpected: 1$' 'queue_posted: 1$' \
        'queue_unexpected: 1$'
    under 'ucp_proto-eager_short' '^      tx_messages: 3$' 'tx_bytes: 40$'
    under 'ucp_proto-rendezvous' 'tx_bytes: 1048576$'
    under 'uct_iface-shm/memory' 'tx_bytes: 1048616$' 'rx_bytes: 1048616$'
    under 'ucp_ep-0x.* .to a"b' 'tx_bytes: 1048616$'
    lacks out $'\033'
}

sums_and_filters() {
    export UCX_STATS_DEST=' STDOUT '
    UCX_STATS_FORMAT=Summary UCX_STATS_FILTER='?x_bytes, ucp_worker.queue_p[f-o]*' succeeds ./stuck
    local both='tx_bytes:1048616 rx_bytes:1048616'
    has out "^$(uname -n):[0-9]+: ucp_worker\*:\{$both queue_posted:1\} ucp_proto-eager_short:\{tx_bytes:40\} .* uct_iface-shm/memory:\{$both\} ucp_ep\*:\{$both\}\$"
    UCX_STATS_FORMAT=agg UCX_STATS_FILTER='*messages' succeeds ./stuck
    under '^  ucp_worker\\*' 'tx_messages: 4$' 'rx_messages: 4$'
    lacks out 'bytes|ucp_worker-'
}

names_its_file() {
    mkdir reports
    UCX_STATS_DEST=file:reports/%e-%h-%p.txt start_stuck
    end_stuck
    [[ $(ls reports) == "stuck-$(uname -n)-$stuck.txt" ]] || fail "it wrote $(ls reports)"
    has reports/* 'tx_bytes: 1048616$'
    succeeds ./stuck
    lacks out tx_
}

reports_on_a_timer_without_progress() {
    export UCX_STATS_DEST=file:timed UCX_STATS_TRIGGER='timer: 20ms' UCX_STATS_FORMAT=summary
    start_stuck
    : >timed
    awaits timed 'ucp_worker\*:\{tx_messages:4 .* queue_posted:1 '
    end_stuck
    lacks timed ":$child:"
}

keeps_no_descriptor_of_a_report() {
    UCX_STATS_DEST=stderr UCX_STATS_TRIGGER=timer:1ms UCX_STATS_FORMAT=summary start_stuck
    timeout 30 tail -n +1 -f stuck.err | sed -n 20q || true
    (($(wc -l <stuck.err) >= 20)) || fail "too few reports: $(cat stuck.err)"
    local copies
    copies=$(find "/proc/$stuck/fd" -ignore_readdir_race -lname '*/stuck.err' | wc -l)
    end_stuck
    ((copies <= 2)) || fail "it has $copies descriptors of stderr"
}

loses_only_the_report() {
    local trigger
    for trigger in exit timer:1ms; do
        UCX_STATS_DEST=file:/dev/full UCX_STATS_TRIGGER=$trigger start_stuck
        if [[ $trigger != exit ]]; then awaits stuck.err lost; fi
        end_stuck
        has stuck.err 'report .*/dev/full.* is lost: No space left'
        (($(wc -l <stuck.err) == 1)) || fail "it warned more than once: $(cat stuck.err)"
    done
    UCX_STATS_DEST=file:no/such/folder fails 0 'is lost: No such file' ./stuck
    (ulimit -f 0 && UCX_STATS_DEST=file:limited UCX_TLS=tcp ./stuck 2>&1) | cat >out
    has out 'is lost: File too large'
    open_closed_pipe
    UCX_STATS_DEST=stderr ./stuck 2>&3 >out
}

explains_what_it_cannot_do() {
    UCX_STATS_DEST=udp:localhost fails 0 'no reports by UDP' ./stuck
    UCX_STATS_DEST=stderr UCX_STATS_TRIGGER=signal:10 fails 0 'handles no signals' ./stuck
    has err 'tx_messages: 4$'
    UCX_STATS_DEST=file:plain:bin fails 0 'no binary format' ./stuck
    has plain 'tx_messages: 4$'
    local setting
    for setting in DEST=report.txt DEST=file: TRIGGER=timer TRIGGER=timer:0 TRIGGER=timer:inf FORMAT=xml; do
        fails 1 "UCX_STATS_$setting.* is not valid. Expected" env "UCX_STATS_$setting" ucx_info -c
    done
}

run_case Stats.ReportWorkersThatAreLeftAtExit reports_at_exit
run_case Stats.ReportWorkersAndEndpointsThatWereClosed reports_at_exit close
run_case Stats.SumAndFilter sums_and_filters
run_case Stats.NameTheirFile names_its_file
run_case Stats.ComeOnATimerWithoutProgress reports_on_a_timer_without_progress
run_case Stats.KeepNoDescriptor keeps_no_descriptor_of_a_report
run_case Stats.LoseOnlyTheReport loses_only_the_report
run_case Stats.ExplainWhatTheyCannotDo explains_what_it_cannot_do
finish_cases
