# shellcheck shell=bash
# Counts instructions and system calls with callgrind, in ways that the machine's load does not disturb.
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

callgrind=(timeout 300 valgrind --quiet --tool=callgrind --toggle-collect=measured --collect-systime=yes
    --zero-before=measured --dump-after=measured --compress-strings=no --compress-pos=no)

# count STEPS FOLDER COMMAND...: the command is to end in callgrind, the program and its arguments.
# Prints "INSTRUCTIONS SYSTEM_CALLS" for each step, and leaves a profile for each process in FOLDER.
count() {
    rm -rf "$2" && mkdir -p "$2"
    (cd "$2" && "${@:3}" >log 2>&1) || {
        tail -n 5 "$2/log" >&2
        return 1
    }
    awk -v steps="$1" -f "$here/library_share.awk" "$2"/callgrind.out.*.1
}

# on_mock_rc PREFIX COMMAND...: on the ibmock of $weft. UCX needs UD to set up its RC connections.
on_mock_rc() {
    on_library "$1/lib" "IBMOCK_OPTIONS= UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=mlx5_0:1 UCX_LOG_FILE=stderr" \
        "$weft/bin/ibmock" run --memlock unlimited --read-buffers early -- "${@:2}"
}

# compile_counted PREFIX: both programs, against its headers.
compile_counted() {
    compile_cases ucp_costs "$1" "$here"/{turns,still_clock}.c \
        -Wl,--wrap={ucp_worker_progress,time_steps,placement}
    compile rc_costs "$here"/{rc_costs,still_clock}.c -I"$1/include" -I"$here/../ibmock/include" \
        -L"$1/lib" -Wl,-rpath-link,"$1/lib" -lucp "$weft/lib/ibmock/libibverbs.so.1"
}

# count_case NAME PREFIX TRANSPORT CASE SIZE STEPS
count_case() {
    local folder=$built/profiles/$1/$3-$4-$5
    if [[ $3 == rc ]]; then
        count "$6" "$folder" on_mock_rc "$2" "${callgrind[@]}" "$built/rc_costs" "${@:4}"
    else
        count "$6" "$folder" on_library "$2/lib" "${defaults[$3]}" "${callgrind[@]}" "$built/ucp_costs" "${@:4}"
    fi
}
