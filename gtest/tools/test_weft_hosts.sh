#!/usr/bin/env bash
# What "weft run" sets reaches ranks on other hosts, under each MPI's launcher.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=launchers.sh
source "$(dirname "$0")/launchers.sh"

# check_ranks LAUNCHER OPTION...
check_ranks() {
    # shellcheck disable=SC2016 # for the rank's shell
    local report='echo "$(hostname) $UCX_TLS $OMPI_MCA_pml ${MINE:-} $LD_PRELOAD"'

    MINE=kept UCX_TLS=tcp,self LD_PRELOAD=libm.so.6 \
        timeout 60 "${isolated[@]}" weft run -- "$@" "${two_hosts[@]}" sh -c "$report" >out
    has out ^{one,two}" tcp,self ucx kept libm.so.6:$prefix/.*/libucp.so.0"
}

reaches_other_hosts() {
    use_two_hosts "$1"
    if is_open_mpi "$1"; then
        check_ranks "$1" -x MINE
        OMPI_MCA_mca_base_env_list=MINE check_ranks "$1"
    else
        check_ranks "$1"
    fi
}

brings_the_mock_along() {
    use_two_hosts "$1"
    timeout 60 "${isolated[@]}" ibmock run -- weft run -- "$1" "${two_hosts[@]}" \
        sh -c 'hostname; printenv IBMOCK_FABRIC LD_PRELOAD' >out
    has out '^one$' '^two$' '^/proc/' 'libibverbs.*libucp'
}

for_each_mpi reaches_other_hosts
for_each_mpi brings_the_mock_along
finish_cases
