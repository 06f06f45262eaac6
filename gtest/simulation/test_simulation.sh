#!/usr/bin/env bash
# The fixed set of seeds, and the promise that a seed replays exactly.
# shellcheck source=../cases.sh
source "$(dirname "$0")/../cases.sh"

simulate() {
    "$WEFT_BUILD_DIR/gtest/simulation/simulate" "$@"
}

hash_of() {
    simulate "$@" | sed -n 's/.* 0 failed; .* trace hash /0x/p'
}

same_seed_gives_same_trace() {
    simulate --trace --seed 100 --count 30 >first &
    simulate --trace --seed 100 --count 30 >second
    wait $!
    (($(wc -l <first) > 3000)) || fail "the trace is nearly empty"
    cmp first second
}

# The hash of several seeds is the sum of theirs.
seed_runs_alone_as_among_others() {
    local seed hash sum=0
    for seed in {200..219}; do
        hash=$(hash_of --seed "$seed")
        ((hash != 0)) || fail "seed $seed has no hash"
        sum=$((sum + hash))
    done
    ((sum == $(hash_of --seed 200 --count 20))) || fail "a seed's run depends on those before it"
}

run_case Simulation.FixedSeedsPass simulate --count 1500 --failures 10
for fault in loss pause port removal verb rail kill exit; do
    run_case "Simulation.ManyFaultsPass/$fault" simulate --fault $fault --count 100
done
# Enough to give an endpoint's number twice, or to leave a gap in a stream, if that can happen.
run_case Simulation.ManyFaultsPass/memory simulate --fault memory --count 400
run_case Simulation.GetFromAGpuFailsOver simulate --seed 21648
run_case Simulation.ManyRanksPass simulate --ranks 64 --hosts 16 --count 2
run_case Simulation.SameSeedGivesSameTrace same_seed_gives_same_trace
run_case Simulation.SeedRunsAloneAsAmongOthers seed_runs_alone_as_among_others
finish_cases
