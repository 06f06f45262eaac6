#!/usr/bin/env bash
# The weft program, and the environment that "weft run" makes.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# preloads_of PREFIX: the four libraries, as LD_PRELOAD lists them.
preloads_of() {
    local folder
    folder=$(dirname "$(find "$1" -name libucp.so.0)")
    echo "$folder/libucs.so.0:$folder/libucm.so.0:$folder/libucp.so.0:$folder/libuct.so.0"
}

refuses_bad_usage() {
    fails 2 'name a subcommand' weft
    fails 2 "unknown subcommand 'walk'" weft walk
    fails 2 'name a command' weft run --
}

passes_on_arguments_and_status() {
    succeeds weft run printf '[%s]' 'a b' --help ''
    has out '^\[a b\]\[--help\]\[\]$'
    fails 42 oops weft run -- sh -c 'echo oops >&2; exit 42'
    fails 127 "cannot run 'no-such-program'" weft run -- no-such-program
    fails 126 'Permission denied' weft run -- /dev/null
}

maps_the_four_libraries() {
    succeeds weft run -- cat /proc/self/maps
    has out "$prefix/.*/libuc"{p,t,s,m}'\.so'
}

keeps_the_users_settings() {
    succeeds env OMPI_MCA_pml=ob1 OMPI_MCA_opal_common_ucx_tls=tcp MPICH_NO_LOCAL=0 UCX_TLS=tcp \
        PMIX_MCA_pmdl_ompi_include_envars='MY_*' weft run -- env
    has out '^OMPI_MCA_pml=ob1$' '^OMPI_MCA_pml_ucx_devices=any$' '^UCX_TLS=tcp$' \
        '^PMIX_MCA_pmdl_ompi_include_envars=MY_\*,LD_PRELOAD,'
    lacks out '^(OMPI_MCA_pml_ucx_tls|MPIR_CVAR_NOLOCAL)='
}

keeps_other_preloads_first() {
    succeeds env LD_PRELOAD=' libm.so.6 libdl.so.2:' weft run -- printenv LD_PRELOAD
    has out "^libm.so.6:libdl.so.2:$(preloads_of "$prefix")$"
}

nests_with_ibmock() {
    succeeds weft run -- ibmock run -- cat /proc/self/maps
    has out "$prefix/.*/lib"{ucp,ibverbs}'\.so'
    succeeds ibmock run -- weft run -- cat /proc/self/maps
    has out "$prefix/.*/lib"{ucp,ibverbs}'\.so'
}

works_from_a_moved_prefix_and_a_link() {
    cp -a "$prefix" moved
    ln -s moved/bin/weft link
    # The outer one's libraries stand for any other UCX that is already preloaded.
    succeeds weft run -- ./link run -- printenv LD_PRELOAD
    has out "^$(preloads_of "$(realpath moved)")$"

    mv moved 'with space'
    fails 1 'no space or colon' 'with space/bin/weft' run -- true
    mv 'with space' broken
    find broken -name 'libuct.so*' -delete
    fails 1 'cannot read .*libuct.so.0' broken/bin/weft run -- true
}

run_case weft.behaves_as_a_tool behaves_as_a_tool weft
run_case weft_run.behaves_as_a_tool behaves_as_a_tool weft run
for name in refuses_bad_usage passes_on_arguments_and_status maps_the_four_libraries \
    keeps_the_users_settings keeps_other_preloads_first nests_with_ibmock \
    works_from_a_moved_prefix_and_a_link; do
    run_case "weft_run.$name" "$name"
done
finish_cases
