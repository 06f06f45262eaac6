#!/usr/bin/env bash
# UCT beside MPI: ucx_perftest under a launcher, and Open MPI's btl/uct.
# shellcheck source=../tools/common.sh
source "$(dirname "$0")/../tools/common.sh"
# shellcheck source=../tools/launchers.sh
source "$(dirname "$0")/../tools/launchers.sh"

# LAUNCHER COMPILER. It links this build's objects as --with-mpi would.
perftest_runs_on_two_ranks() {
    local objects libdir
    libdir=$(dirname "$(find "$prefix" -name libucp.so)")
    mapfile -t objects < <(find "$WEFT_BUILD_DIR/tools/ucx_perftest" -name '*.o' ! -name 'ranks_*')
    ((${#objects[@]})) || skip "there are no objects in $WEFT_BUILD_DIR"
    if nm "${objects[@]}" | grep -E '__(gcov|[atm]san|ubsan)_' >/dev/null; then skip "this build is instrumented"; fi
    OMPI_CC=cc MPICH_CC=cc "$2" -I"$WEFT_SOURCE_DIR"{,/lib} "$WEFT_SOURCE_DIR/tools/ucx_perftest/ranks_mpi.c" \
        "${objects[@]}" "$WEFT_BUILD_DIR/.libs/libwf_cli.a" "$libdir"/libuc[pts].so -o perftest \
        -Wl,-rpath,"$(dirname "$(command -v "$2")")/../lib"
    printf '%s\n' 'uct -t am_lat -x posix -d memory' 'ucp -t ucp_put_bw -T 2' >tests
    timeout 60 "${isolated[@]}" weft run -- "$1" -n 2 ./perftest -b tests -n 20 -v -f >out
    has out '^uct,20,' '^ucp,20,'
    (($(wc -l <out) == 3)) || fail "$(cat out)"
    if timeout 60 "${isolated[@]}" weft run -- "$1" -n 1 ./perftest -P 1 -t tag_lat >out 2>&1; then
        fail "it ran on one rank"
    fi
    has out 'takes 2 MPI ranks'
}

# Debian's Open MPI has no btl/uct.
btl_uct_carries_a_job() {
    local mpi=$WEFT_SOURCE_DIR/.cache/openmpi
    [[ -x $mpi/bin/mpicc ]] || skip "there is no Open MPI in $mpi; ci/test installs it where it can"
    OMPI_CC=cc "$mpi/bin/mpicc" -D_GNU_SOURCE -I"$WEFT_SOURCE_DIR"{,/lib/include} -Wl,-rpath,"$mpi/lib" \
        "$WEFT_SOURCE_DIR"/gtest/{uct/btl_main,mpi/{check,collectives,one_sided}}.c -o btl
    OMPI_MCA_pml=ob1 OMPI_MCA_osc=rdma,sm OMPI_MCA_btl=self,uct timeout 120 "${isolated[@]}" \
        ibmock run -- weft run -- "$mpi/bin/mpiexec" --bind-to none -n 2 ./btl >out
    has out "^rank "{0,1}" passed$"
}

run_case btl_uct_carries_a_job if_installed btl_uct_carries_a_job true
for_each_mpi perftest_runs_on_two_ranks
finish_cases
