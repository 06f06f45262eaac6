#!/usr/bin/env bash
# What holds for every installed program, and how other builds find the libraries.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

libdir=$(dirname "$(find "$prefix" -name libucp.so)")
example=$prefix/share/ucx/examples/ucp_hello_world.c

follows_the_rule() {
    behaves_as_a_tool "$@"
    # Colour is for terminals only.
    TERM=xterm-256color "$@" --help >out
    TERM=xterm-256color "$@" --nonsense 2>>out || true
    lacks out $'\e'
}

has_a_manual_page() {
    local page=$prefix/share/man/man1/$1.1 option
    has "$page" "^$1 \\\\- .{20}" '^\.SH SYNOPSIS$' '^\.SH EXAMPLES$'
    succeeds groff -man -ww -Tascii -P-cbou -rHY=0 "$page"
    for option in $("$1" --help | grep -oE -- '(^| )--?[a-zA-Z][a-z-]*'); do
        grep -qF -- "$option" out || fail "the page lacks $option"
    done
}

# completions PROGRAM WORD...: of the last word.
completions() {
    # shellcheck source=/dev/null
    source "$prefix/share/bash-completion/completions/$1"
    local function COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
    read -r _ _ _ _ function _ < <(complete -p "$1")
    "$function" "$1"
    printf '%s\n' "${COMPREPLY[@]}"
}

# completes EXPECTED PROGRAM WORD...
completes() {
    local found
    found=$(completions "${@:2}" | sort -u | paste -sd ' ')
    [[ $found == "$1" ]] || fail "'${*:2}' gave '$found', not '$1'"
}

completes_subcommands_and_options() {
    completes explain weft ex
    completes --peer weft explain --p
    completes counters ibmock c
    completes '--ud-loss --ud-reorder' ibmock run --ud
    completes --port-up ibmock run --port-u
    completes -q io_demo -q
    completes '' weft run -- --h
}

# It must load Weft with no help, even where the system has a UCX.
runs_on_weft() {
    env -u LD_LIBRARY_PATH ldd "$1" >out
    has out "libucp.so.0 => $libdir/"
    succeeds env -u LD_LIBRARY_PATH "$1"
    has out 'received: Hello'
}

builds_with_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs "$1")
    cc "$example" "${flags[@]}" -o hello
    runs_on_weft ./hello
}

builds_with_cmake() {
    command -v cmake >/dev/null || skip "there is no cmake"
    cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.16)
project(hello C)
find_package(ucx 1.15 REQUIRED)
add_executable(hello "$example")
target_link_libraries(hello ucx::ucp ucx::uct ucx::ucs)
CMAKE
    unset MAKEFLAGS
    succeeds cmake -B by_cmake -DCMAKE_PREFIX_PATH="$prefix"
    succeeds cmake --build by_cmake
    runs_on_weft by_cmake/hello
}

for path in "$prefix"/bin/*; do
    program=${path##*/}
    [[ ! -e $prefix/share/ucx/examples/$program.c ]] || continue
    run_case "installed.follows_the_rule/$program" follows_the_rule "$program"
    run_case "installed.has_a_manual_page/$program" has_a_manual_page "$program"
    run_case "installed.completes/$program" completes --version "$program" --vers
done
for subcommand in $(weft --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]\+\) .*/\1/p'); do
    run_case "installed.follows_the_rule/weft_$subcommand" follows_the_rule weft "$subcommand"
done
run_case installed.completes_subcommands_and_options completes_subcommands_and_options
run_case installed.builds_with_pkg_config/ucx builds_with_pkg_config ucx
run_case installed.builds_with_pkg_config/weft builds_with_pkg_config weft
run_case installed.builds_with_cmake builds_with_cmake
finish_cases
