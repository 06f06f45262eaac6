# shellcheck shell=bash
# For tests that are scripts: named cases, reported as googletest reports its own.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Launchers keep their sessions here, apart from those of other tests and users.
export TMPDIR=$scratch XDG_STATE_HOME=$scratch/state
cases_run=0
cases_failed=0

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Ends a case, or outside of one the whole test.
skip() {
    printf 'Skipped: %s\n' "$*"
    exit 77
}

# run_case NAME COMMAND...: the first command in it that fails ends the case.
run_case() {
    local name=$1 start=${EPOCHREALTIME/[.,]/} verdict
    shift
    printf '[ RUN      ] %s\n' "$name"
    (
        set -euo pipefail
        shopt -s inherit_errexit
        cd "$scratch"
        "$@"
    )
    case $? in
    0) verdict='      OK' cases_run=$((cases_run + 1)) ;;
    77) verdict=' SKIPPED' ;;
    *) verdict=' FAILED ' cases_failed=$((cases_failed + 1)) ;;
    esac
    printf '[ %s ] %s (%d ms)\n' "$verdict" "$name" $(((${EPOCHREALTIME/[.,]/} - start) / 1000))
}

finish_cases() {
    ((cases_failed == 0)) || exit 1
    ((cases_run > 0)) || exit 77
}
