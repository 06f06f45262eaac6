# shellcheck shell=bash disable=SC2154,SC2034 # common.sh and the callers have the other ends
# Builds stuck.c, which has 4 messages of 1,048,616 bytes in all between its two workers.

cc "$(dirname "${BASH_SOURCE[0]}")/stuck.c" -o "$scratch/stuck" -I"$prefix/include" \
    -L"$prefix/lib" -Wl,--enable-new-dtags,-rpath,"$prefix/lib" -lucp -lucs || fail "cannot build stuck.c"

# Starts it as $stuck, with a forked $child. Both run until end_stuck, or the end of the case.
start_stuck() {
    rm -f input stuck.out
    mkfifo input
    ./stuck <input >stuck.out 2>stuck.err &
    stuck=$!
    exec {input}>input
    awaits stuck.out '^ready'
    child=$(sed -n 's/^ready, with child //p' stuck.out)
}

end_stuck() {
    exec {input}>&-
    ends_with 0 "$stuck"
}
