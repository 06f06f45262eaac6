#!/usr/bin/env bash
# Holds the instructions of the fast paths to the budgets in benchmark/costs.tsv.
# shellcheck disable=SC2317 # run_case calls the cases by name
# shellcheck source=../tools/common.sh
source "$(dirname "$0")/../tools/common.sh"

benchmark=$WEFT_SOURCE_DIR/benchmark
command -v valgrind >/dev/null || skip "there is no valgrind"
if [[ $(grep -cxE 'host_cpu = x86_64|CFLAGS = -O2 -g|CC = (ccache )?gcc' "$WEFT_BUILD_DIR/Makefile") != 3 ||
    $(gcc -dumpversion) != 12 ]]; then
    skip "the budgets are for x86-64, GCC 12 and the default CFLAGS"
fi

# keeps_to BUDGET TRANSPORT CASE SIZE STEPS
keeps_to() {
    local counts instructions
    counts=$(WEFT_BUILD_DIR=$scratch "$benchmark/count_one" "$prefix" "${@:2}")
    instructions=${counts%%.*}
    echo "$instructions instructions, with a budget of $1"
    ((instructions <= $1)) || fail "over budget; 'ci/benchmark --costs --only \"$2 $3 $4\"' gives a profile"
    ((2 * instructions >= $1)) || fail "under half the budget: lower it in benchmark/costs.tsv"
    [[ $2 == tcp || ${counts#* } =~ ^-?0\.0 ]] || fail "a step makes ${counts#* } system calls"
}

while read -r transport name size steps budget; do
    if [[ $transport != \#* && -n $budget ]]; then
        run_case "Budget.${transport}_$name" keeps_to "$budget" "$transport" "$name" "$size" "$steps" </dev/null
    fi
done <"$benchmark/costs.tsv"
finish_cases
