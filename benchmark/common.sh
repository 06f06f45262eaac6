# shellcheck shell=bash
# What the scripts here share: their options, building the programs, and timing contenders turn about.
set -euo pipefail
export LC_ALL=C
unset "${!UCX_@}"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
built=$(realpath -m "${WEFT_BUILD_DIR:-$here/../build}/benchmark")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$built"

# The settings that choose a transport, and those with which UCX is at its best there.
declare -A defaults=(
    [shm]="UCX_NET_DEVICES=lo"
    [tcp]="UCX_NET_DEVICES=lo UCX_TLS=tcp"
)
declare -A tuning=(
    [shm]="UCX_TLS=posix,self UCX_RNDV_THRESH=inf UCX_MM_SEG_SIZE=32k"
    [tcp]="UCX_TCP_TX_SEG_SIZE=1M UCX_TCP_RX_SEG_SIZE=1M"
)

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

# parse_options ROUNDS SECONDS ARGUMENT...: sets $only, $rounds, $seconds and $operands.
parse_options() {
    local options
    only='' rounds=$1 seconds=$2
    options=$(getopt --name "${0##*/}" --options '' --longoptions only:,rounds:,seconds: -- "${@:3}")
    eval "set -- $options"
    while (($# > 1)); do
        case $1 in
        --only) only=$2 ;;
        --rounds) rounds=$2 ;;
        --seconds) seconds=$2 ;;
        --) break ;;
        esac
        shift 2
    done
    operands=("${@:2}")
    [[ $rounds =~ ^[1-9][0-9]*$ ]] || die "--rounds takes a positive number, not '$rounds'"
    [[ $seconds =~ ^[0-9]*\.?[0-9]+$ ]] || die "--seconds takes a number such as 0.1, not '$seconds'"
}

# parse_prefixes ROUNDS SECONDS ARGUMENT...: the same, where the operands are $weft and $other.
parse_prefixes() {
    parse_options "$@"
    ((${#operands[@]} == 2)) || die "give two prefixes, and any of --only REGEX, --rounds N and --seconds S"
    weft=$(realpath -e "${operands[0]}") other=$(realpath -e "${operands[1]}")
}

# compile PROGRAM ARGUMENT...: into $built, unless it was built with these from today's sources.
compile() {
    local program=$built/$1
    [[ ! -e $program || $(cat "$program.arguments") != "$*" ||
        -n $(find "$here" -name '*.[ch]' -newer "$program") ]] || return 0
    cc -O2 -D_GNU_SOURCE "${@:2}" -o "$program"
    echo "$*" >"$program.arguments"
}

# compile_cases PROGRAM PREFIX [ARGUMENT...]: against the headers of the UCP in PREFIX. Lazy binding
# lets a case run on a library that lacks the functions of another.
compile_cases() {
    [[ -e $2/lib/libucp.so.0 ]] || die "no libucp.so.0 in $2/lib"
    compile "$1" "$here"/{ucp,tag,message,rma,waiting,peer,limit}_cases.c "$here"/{tag_steps,pair}.c \
        -I"$2/include" -L"$2/lib" -Wl,-rpath-link,"$2/lib" -Wl,-z,lazy "${@:3}" -lucp -pthread
}

# on_library LIBDIR 'SETTING...' COMMAND...
on_library() {
    local settings
    read -ra settings <<<"$2"
    env LD_LIBRARY_PATH="$1" "${settings[@]}" "${@:3}"
}

# time_cases LIBDIR 'SETTING...' 'CASE SIZE'...: all of one case, in one pair of processes.
time_cases() {
    local rows=("${@:3}") sizes
    printf -v sizes '%s,' "${rows[@]#* }"
    on_library "$1" "$2" "$built/ucp_cases" "${3% *}" "${sizes%,}" "$seconds"
}

# run_ucp TRANSPORT Weft|UCX|tuned 'CASE SIZE'...
run_ucp() {
    case $2 in
    Weft) time_cases "$weft/lib" "${defaults[$1]}" "${@:3}" ;;
    UCX) time_cases "$other/lib" "${defaults[$1]}" "${@:3}" ;;
    tuned) time_cases "$other/lib" "${defaults[$1]} ${tuning[$1]}" "${@:3}" ;;
    esac
}

# select_rows GROUP CASE SIZE...: adds to $rows those that --only admits. A size may end in K or M.
select_rows() {
    local size
    for size in "${@:3}"; do
        size=${size/K/*1024}
        size=$((${size/M/*1048576}))
        if [[ "$1 $2 $size" =~ $only ]]; then rows+=("$2 $size"); fi
    done
}

describe_failure() {
    case $1 in
    124 | 142) echo "hung" ;;
    129 | 13? | 14?) echo "crashed: SIG$(kill -l "$1")" ;;
    *) echo "failed: exit $1: $(grep -a -m 1 -iE 'error|fail|abort|unable' "$scratch/out" | cut -c 1-160)" ;;
    esac
}

# run_rows RUN GROUP CONTENDER 'CASE SIZE'...: RUN takes the other arguments, and prints
# "CASE SIZE VALUE UNIT PLACEMENT" for each. A row that fails is not tried again; those after it are.
declare -A has_failed
run_rows() {
    local run=$1 group=$2 contender=$3 row figure status left=()
    for row in "${@:4}"; do
        [[ -n ${has_failed[$group $row $contender]:-} ]] || left+=("$row")
    done
    ((${#left[@]})) || return 0
    status=0
    "$run" "$group" "$contender" "${left[@]}" >"$scratch/out" 2>&1 </dev/null || status=$?
    local -A figures
    while read -r row figure; do
        figures[${row:-.} ${figure%% *}]=${figure#* }
    done <"$scratch/out"
    set -- "${left[@]}"
    for row; do
        shift
        if [[ ! ${figures[$row]:-} =~ ^[0-9] ]]; then
            has_failed[$group $row $contender]=1
            echo "failed $group $row $contender $(describe_failure "$status")"
            run_rows "$run" "$group" "$contender" "$@"
            return
        fi
        echo "figure $group $row $contender ${figures[$row]}"
    done
}

# contest RUN GROUP CONTENDER...: times $rows on each, turn about, and prints what ratios.awk reads.
contest() {
    local round contender
    ((${#rows[@]})) || return 0
    echo "contenders ${*:3}"
    for ((round = 0; round < rounds; round++)); do
        for contender in "${@:3}"; do
            run_rows "$1" "$2" "$contender" "${rows[@]}"
        done
    done
    echo end
}

# report SCRIPT [ARGUMENT...]: mawk would hold the rows back until its input ends.
report() {
    local unbuffered=()
    if [[ $(awk -W version 2>&1) == mawk* ]]; then unbuffered=(-W interactive); fi
    awk "${unbuffered[@]}" "${@:2}" -f "$here/statistics.awk" -f "$here/$1"
}

# tabulate NAME: the table of what contest() printed, which is also saved as NAME.tsv.
tabulate() {
    report ratios.awk -v tsv="$built/$1${only:+-only}.tsv"
}
