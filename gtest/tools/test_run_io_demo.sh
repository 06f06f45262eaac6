#!/usr/bin/env bash
# io_demo's launcher. Its servers listen on every address, so they get a network of their own.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

PATH=$PATH:/usr/sbin:/sbin
if [[ ${1-} != --isolated ]]; then
    isolate=(unshare --map-root-user --net)
    "${isolate[@]}" ip link set lo up || skip "cannot make a network namespace"
    "${isolate[@]}" "$0" --isolated
    exit
fi
ip link set lo up
launch=(run_io_demo --launcher "$WEFT_SOURCE_DIR/gtest/tools/fake_ssh" -i lo)

runs_on_every_host() {
    succeeds "${launch[@]}" -H 'one, two,' --num-servers 2 --num-clients 3 --duration 0 --log-dir all \
        -- io_demo -q -i 40 -o read,write
    has out '^one: client_'{0,2}' ended with status 0' '^two: client_1 ended with status 0' \
        '^one: server_0 ended with status 0' '^two: server_1 ended with status 0'
    has all/iodemo_one_server_0.log 'overall total:60 '
    has all/iodemo_two_server_1.log '^Listening on .*:20001$' 'overall total:60 '
}

reports_a_failure() {
    fails 1 'not every process ended well' "${launch[@]}" -H one --log-dir bad -- io_demo -o erase
    has out '^one: server_0 ended with status 2'
    has bad/iodemo_one_server_0.log 'one of read, write'
    fails 1 "address on 'nowhere' of one" "${launch[@]}" -H one -i nowhere
}

dry_run_starts_nothing() {
    succeeds run_io_demo --launcher false --dry-run -H one,two,three --map-by SLOT --tasks-per-node=3 \
        --num-servers 2 --num-clients 2 --base-port 3000 --log-dir dry
    has out '^false one .*/dry/iodemo_commands_one.sh -start server$' '^false two .* -wait client$'
    [[ $(ls dry) == $'iodemo_commands_one.sh\niodemo_commands_two.sh' ]] || fail "it left $(ls dry)"
    [[ $(dry/iodemo_commands_one.sh -show-tags | xargs) == 'server_0 server_1 client_0' ]]
    has dry/iodemo_commands_two.sh '^client_1=\(.*/io_demo -l 30 one:3000 one:3001\)$'
}

script_controls_its_processes() {
    local script=own/iodemo_commands_one.sh
    succeeds "${launch[@]}" --dry-run -H one --num-servers 2 --log-dir own
    trap 'own/iodemo_commands_one.sh -kill >/dev/null' EXIT
    succeeds $script -start server
    mv out started
    succeeds $script -start server
    cmp out started
    succeeds $script -status
    has out '^server_'{0,1}' is running, as process [0-9]+$' '^client_0 is not running$'
    succeeds $script -stop server_0
    has out '^server_0 ended with status 0'
    succeeds $script -kill
    has out '^server_1 ended with status 137'
    fails 2 "there is no 'server_2'" $script -start server_2
    fails 2 '^Usage: ' $script
}

script_spares_a_process_with_a_reused_id() {
    succeeds "${launch[@]}" --dry-run -H one --log-dir reused
    succeeds reused/iodemo_commands_one.sh -start server
    succeeds reused/iodemo_commands_one.sh -stop server
    background sleep 60
    sed -i "s/^[0-9]*/$!/" reused/iodemo_one_server_0.pid
    succeeds reused/iodemo_commands_one.sh -kill
    kill -TERM $!
    ends_with 143 $!
}

an_interrupt_stops_everything() {
    background "${launch[@]}" -H one,two --duration 600 --log-dir cut >launcher.out
    local launcher=$!
    awaits cut/iodemo_two_client_0.log 'active:1/1 total:[1-9]'
    kill -TERM "$launcher"
    ends_with 143 "$launcher"
    [[ $(cat cut/*.status) == $'0\n0' ]] || fail "they ended with $(cat cut/*.status)"
}

a_closed_pipe_stops_everything() {
    open_closed_pipe
    "${launch[@]}" -H one --num-servers 2 --log-dir piped >&3 2>err || (($? == 141))
    [[ ! -s err && $(cat piped/*.status) == $'0\n0' ]] || fail "it left $(ls piped; cat err)"
}

# shellcheck disable=SC2016 # none of it may expand
text_stays_text() {
    local text='a b '\''"$(touch made)`touch made`;*\&'$'\n''SCRIPT' folder
    folder=${text//$'\n'/}
    printf '#!/bin/bash\nprintf "%%s\\0" "$TEXT" "$UCX_TEXT" "$1"\n' >"show $folder"
    chmod +x "show $folder"
    succeeds env UCX_TEXT="$text" "${launch[@]}" -H one -x "TEXT=$text" --log-dir "$folder" \
        -- "./show $folder" "$text"
    printf '%s\0' "$text" "$text" "$text" | cmp - "$folder/iodemo_one_client_0.log"
    [[ ! -e made ]] || fail "the text was run"
}

refuses_bad_options() {
    launch=(run_io_demo --dry-run --launcher false)
    fails 2 'name the hosts' "${launch[@]}"
    fails 2 'not a host' "${launch[@]}" -H 'one;two'
    fails 2 'not a host' "${launch[@]}" -H -v
    fails 2 'whole number' "${launch[@]}" -H one --num-clients 0
    fails 2 'do not fit' "${launch[@]}" -H one --tasks-per-node 1
    fails 2 'not set' "${launch[@]}" -H one -x NO_SUCH_VARIABLE
    fails 2 'needs a value' "${launch[@]}" -H
    fails 1 'cannot find the program' "${launch[@]}" -H one no-such-program
}

for name in runs_on_every_host reports_a_failure dry_run_starts_nothing script_controls_its_processes \
    script_spares_a_process_with_a_reused_id an_interrupt_stops_everything \
    a_closed_pipe_stops_everything text_stays_text refuses_bad_options; do
    run_case "run_io_demo.$name" "$name"
done
finish_cases
