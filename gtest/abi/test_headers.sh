#!/usr/bin/env bash
# Holds Weft's headers to UCX's. The names to compare are read from the headers of both, so none can
# be forgotten: all that UCX declares in the UCP and UCT APIs, and all that Weft declares anywhere.
# shellcheck source=../cases.sh
source "$WEFT_SOURCE_DIR/gtest/cases.sh"

here=$WEFT_SOURCE_DIR/gtest/abi
ours=$WEFT_SOURCE_DIR/lib/include
theirs=$WEFT_UCX_PREFIX/include
complete_headers=(ucp/api/ucp.h ucp/api/device/ucp_host.h uct/api/version.h)
# Only uct.h may include tl.h. profile_on.h and profile_off.h exclude each other, and have only
# macros that test_profile.sh uses.
mapfile -t our_headers < <(cd "$ours" && find uc? -name '*.h' ! -name tl.h ! -name 'profile_o*' | sort)

includes() {
    printf '#include <%s>\n' "$@"
}

# macros FOLDER HEADER...: a line for probe.c for each macro of the API.
macros() {
    includes "${@:2}" | cc -I "$1" -dM -E - | awk '
        tolower($2) !~ /^uc[pstm]_/ || NF == 2 || $2 == "UCT_SCM_VERSION" { next }
        sub(/\(.*/, "", $2) || /__attribute__|_INLINE/ { print "DEFINED " $2; next }
        { print "VALUE(" $2 ")" }' | sort
}

# declarations FOLDER HEADER...
declarations() {
    includes "${@:2}" | clang -I "$1" -fsyntax-only -Xclang -ast-dump=json -x c - |
        jq -r -f "$here/facts.jq"
}

list_facts() {
    declarations "$theirs" "${complete_headers[@]}"
    declarations "$ours" "${our_headers[@]}"
    macros "$ours" "${our_headers[@]}"
    # uct.h brings much of libucs with it, which UCT programs have no need of.
    { declarations "$theirs" uct/api/uct.h && macros "$theirs" uct/api/uct.h; } |
        grep -iE '^\w+[( ]+((struct|union|enum) )?uct_'
    # compiler_def.h is mostly helpers for UCX's own code, of which Weft has only some.
    comm -23 <(macros "$theirs" "${complete_headers[@]}") <(macros "$theirs" ucs/sys/compiler_def.h)
}

prepare() {
    [[ -e $theirs/ucp/api/ucp.h ]] || skip "no UCX in $WEFT_UCX_PREFIX: run ci/test, or set UCX_PREFIX"
    hash clang jq || skip "reading the headers takes clang and jq"
    [[ ! -e theirs.txt ]] || return 0
    list_facts | sort -u | sed -E 's/^DEFINED (.*)/#ifndef \1\n#error \1 is missing\n#endif/' >facts.h
    includes "${our_headers[@]}" >headers.h
    probe "$theirs" >theirs.txt
}

probe() {
    cc -I "$1" -I . -include headers.h -DFACTS='"facts.h"' "$here/probe.c" -o probe && ./probe
}

headers_match() {
    prepare
    probe "$ours" >ours.txt
    diff theirs.txt ours.txt
    if grep ' is .*: 0$' theirs.txt; then fail "Weft declares these differently from UCX"; fi
    echo "$(grep -vc '^#[ei][rn]' facts.h) facts agree"
}

# catches HEADER EDIT: the comparison must fail after this edit to a copy of our headers.
catches() {
    prepare
    rm -rf edited
    cp -r "$ours" edited
    sed -i "$2" "edited/$1"
    if cmp -s "$ours/$1" "edited/$1"; then fail "the edit changed nothing"; fi
    if probe edited 2>/dev/null | cmp -s theirs.txt; then fail "the edit went unnoticed"; fi
}

headers_stand_alone() {
    local header
    for header in "${our_headers[@]}" weft/weft.h; do
        includes "$header" | cc -std=gnu99 -Wall -Wextra -Wshadow -Werror -I "$ours" -fsyntax-only -x c -
        includes "$header" | c++ -std=c++11 -Wall -Wextra -Werror -I "$ours" -fsyntax-only -x c++ -
    done
}

version_is_the_packages() {
    local package version
    package=$(sed -n 's/^#define PACKAGE_VERSION "\(.*\)"/\1/p' "$WEFT_BUILD_DIR/config.h")
    version=$(echo WEFT_VERSION_STRING WEFT_VERSION_{MAJOR,MINOR,PATCH} |
        cc -E -P -include "$ours/weft/weft.h" - | tail -n 1)
    [[ $version == "\"$package\" ${package//./ }" ]] || fail "weft.h says $version, configure $package"
}

run_case Headers.MatchUcx headers_match
run_case Headers.CatchesWrongEnumerator catches ucp/api/ucp.h 's/\(UCP_FEATURE_AM = \)UCS_BIT(6)/\1 0/'
run_case Headers.CatchesMissingEnumerator catches ucp/api/ucp.h '/UCP_FEATURE_AM = /d'
run_case Headers.CatchesWrongMember catches ucp/api/ucp.h 's/uint32_t op_attr_mask/int op_attr_mask/'
run_case Headers.CatchesMissingUnionMember catches ucp/api/ucp.h '/ recv_am;/d'
run_case Headers.CatchesWrongSize catches ucs/type/status.h 's/UCS_S_PACKED//'
run_case Headers.CatchesWrongMacro catches ucp/api/ucp_def.h 's/INVALID UINT64_MAX/INVALID 0/'
run_case Headers.CatchesMissingMacro catches ucs/memory/memory_type.h 's/ucs_memory_type_for_each/other/'
run_case Headers.CatchesWrongPrototype catches ucp/api/ucp.h 's/^unsigned ucp_worker_progress/int ucp_worker_progress/'
run_case Headers.CatchesMissingFunction catches ucp/api/ucp.h '/^void ucp_cleanup/d'
run_case Headers.CatchesSwappedOperations catches uct/api/tl.h '/ ep_flush;/{h;d};/ ep_fence;/G'
run_case Headers.StandAlone headers_stand_alone
run_case Headers.VersionIsThePackages version_is_the_packages
finish_cases
