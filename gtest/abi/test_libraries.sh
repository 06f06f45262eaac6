#!/usr/bin/env bash
# The four libraries look to the loader as UCX's do.
# shellcheck source=../cases.sh
source "$WEFT_SOURCE_DIR/gtest/cases.sh"

# is_loadable_as_ucx NAME EXPORTS: EXPORTS is a pattern for the prefixes that it may export.
is_loadable_as_ucx() {
    local library=$WEFT_BUILD_DIR/.libs/$1.so.0
    readelf -d "$library" >dynamic.txt
    grep -qF "soname: [$1.so.0]" dynamic.txt || fail "the soname is not $1.so.0"
    grep -qE 'RUNPATH.*[$]ORIGIN' dynamic.txt || fail "it does not look for its siblings beside it"
    if nm -D --defined-only "$library" | grep -vE " ($2)_[A-Za-z0-9_]+\$"; then
        fail "these exports have a version or a foreign prefix"
    fi
    if ldd -r "$library" | grep -E 'undefined symbol|not found'; then
        fail "it would not load in a program that binds at once"
    fi
}

run_case Libraries.Ucp is_loadable_as_ucx libucp 'ucp|weft|wf'
run_case Libraries.Uct is_loadable_as_ucx libuct uct
run_case Libraries.Ucs is_loadable_as_ucx libucs 'ucs|wf|void'
run_case Libraries.Ucm is_loadable_as_ucx libucm ucm
finish_cases
