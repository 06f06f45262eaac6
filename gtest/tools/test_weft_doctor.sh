#!/usr/bin/env bash
# weft doctor on mock machines with planted defects, and on programs. It sends nothing.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

sources=$(realpath "$(dirname "$0")")
unset UCX_NET_DEVICES

# finds PROBLEM FIX COMMAND...: the line after the problem has the fix.
finds() {
    local status=0
    timeout 60 "${@:3}" >out 2>err || status=$?
    ((status == 1)) || fail "status $status from ${*:3}: $(cat out err)"
    has out "^PROBLEM +$1"
    grep -A 1 -E "^PROBLEM +$1" out >finding
    has finding "^ +fix: .*$2"
}

on_machine() {
    [[ -x $prefix/bin/simtopo ]] || skip "this build has no simtopo"
    "$@"
}

# The test's own limit of locked memory, and its container, are not the machine's.
finds_nothing_on_a_sound_machine() {
    simtopo run dual-socket -- weft doctor >out || true
    has out '^ok +mlx5_0:1: InfiniBand, active' '^ok +mlx5_1:1' '^ok +settings'
    grep -vE 'locked memory|seccomp|ptrace|userfaultfd' out >rest
    lacks rest $'PROBLEM|\e'
}

finds_faults_of_ports() {
    local fabric=(ibmock run --device good --device down --device 'small,mtu=1024'
        --device 'bare,roce,no-ip' --port-down down --)
    finds 'down:1: its state is' 'cable.*UCX_NET_DEVICES=\^down:1' "${fabric[@]}" weft doctor
    finds 'small:1: its MTU is 1024' 'subnet manager' "${fabric[@]}" weft doctor
    finds 'bare:1: .*GID' 'IP address' "${fabric[@]}" weft doctor
    has out '^ok +good:1'
    UCX_IB_GID_INDEX=77 finds 'bare:1: .*no entry 77' UCX_IB_GID_INDEX "${fabric[@]}" weft doctor
    UCX_NET_DEVICES=good "${fabric[@]}" weft doctor >out || true
    has out '^note +down:1'
    finds 'RDMA: mlx5_0: cannot be opened' /dev/infiniband \
        ibmock run --fail ibv_open_device -- weft doctor
}

# simtopo's links are all as good as their devices, so this edits its tree.
finds_slow_links() {
    finds 'mlx5_2:1: PCIe carries only 28 Gb/s' 'wider or newer slot' simtopo run mixed -- weft doctor
    has out '^PROBLEM +mlx5_3:1: PCIe carries only 57' '^ok +mlx5_0:1' '^ok +mlx5_1:1'
    printf '%s\n' 'simtopo 1' 'node 0 cpus=0' 'hca pci=0000:11:00.0 rate=200' 'gpu pci=0000:21:00.0' >machine
    # shellcheck disable=SC2016 # for the inner shell
    finds 'mlx5_0:1: .*4 of its 16 lanes' reseat simtopo run ./machine -- bash -c \
        'echo 4 | tee "$UCX_SYSROOT"/sys/bus/pci/devices/0000:[12]1:00.0/current_link_width && weft doctor'
    has out '^PROBLEM +gpu0: .*0000:21:00.0 has 4 of its 16 lanes'
}

finds_no_gpudirect() {
    simtopo run dgx --peer-memory off -- weft doctor >out || true
    grep -q 'configure Weft --with-cuda\|no libcuda' out && skip "this build has no CUDA"
    has out '^ok +GPUDirect'
    finds 'GPUDirect: .*cannot be registered with mlx5_0:1' nvidia-peermem \
        simtopo run dgx --dmabuf off --peer-memory off -- weft doctor
    CUMOCK_OPTIONS='--gpudirect off' finds 'GPUDirect: .*no HCA' 'use a GPU' simtopo run dgx -- weft doctor
    UCX_TLS=ib,sm finds 'UCX_TLS=ib,sm: GPU memory is refused' cuda simtopo run dgx -- weft doctor
}

finds_low_locked_memory() {
    ulimit -l 64
    finds 'locked memory: .* 64 KiB' 'ulimit -l unlimited' ibmock run -- weft doctor
    simtopo run laptop -- weft doctor >out || true
    has out '^ok +locked memory'
}

finds_forbidden_calls() {
    cc "$sources/denying.c" -o denying
    local call
    for call in process_vm_readv userfaultfd; do
        finds "seccomp: $call" "allow $call" ibmock run -- ./denying "$call" refuse weft doctor
    done
    finds 'seccomp: process_vm_readv' SYS_PTRACE ./denying process_vm_readv kill weft doctor
    finds 'seccomp: memfd_create' 'allow memfd_create' ./denying memfd_create refuse weft doctor
    mkdir -p root/proc/sys/kernel/yama
    echo 2 >root/proc/sys/kernel/yama/ptrace_scope
    UCX_SYSROOT=root finds "ptrace: Yama's scope 2" ptrace_scope=1 weft doctor
}

finds_every_bad_setting() {
    mkdir configured && cd configured
    printf 'UCX_TLS=all\nUCX_MAX_RNDV_RAIL=2\n' >ucx.conf
    local doctor=(env UCX_NET_DEVICE=lo UCX_IB_SL=99 UCX_SEG_SIZE=big ucx_tls=tcp MPI_UCX_TSL=rc
        UCX_PROTO_ENABLE=y weft doctor)
    finds 'UCX_NET_DEVICE: ' 'is UCX_NET_DEVICES$' "${doctor[@]}"
    finds "UCX_IB_SL: '99' is not valid" 'unset it, or give .*15' "${doctor[@]}"
    has out "^PROBLEM +UCX_SEG_SIZE: 'big'" '^PROBLEM +ucx_tls' 'is MPI_UCX_TLS$' \
        '^PROBLEM +./ucx.conf:2: UCX_MAX_RNDV_RAIL:' '^note +UCX_PROTO_ENABLE'
    echo nonsense >ucx.conf
    finds 'ucx.conf' 'correct it' weft doctor
    has err 'ucx.conf:1: expected'
}

finds_harmful_settings() {
    local doctor=(ibmock run -- weft doctor) setting
    UCX_TLS=tcp finds 'UCX_TLS=tcp: without shared memory' 'include sm' "${doctor[@]}"
    has out 'UCX_TLS=tcp: the RDMA ports go unused'
    UCX_NET_DEVICES=lo,mlx5_9 finds "UCX_NET_DEVICES: .* no device 'mlx5_9'" mlx5_0:1 "${doctor[@]}"
    has out 'allows no working RDMA port'
    for setting in RNDV_THRESH=0 RNDV_THRESH=inf ZCOPY_THRESH=1 RCACHE_ENABLE=n LOG_LEVEL=data \
        UNEXPECTED_BUDGET=inf KEEPALIVE_INTERVAL=inf PROFILE_MODE=log; do
        finds "UCX_${setting%=*}=" 'unset it' env "UCX_$setting" "${doctor[@]}"
    done
}

# library NAME SOURCE OPTION...
library() {
    cc -shared -fPIC -w -x c - -x none -o "$1" "${@:3}" <<<"$2"
}

follows_a_programs_libraries() {
    mkdir -p 'a folder/openmpi' && cd 'a folder'
    library libmpi.so.99 'void send(void) { ucp_tag_send_nbx(); ucs_config_doc_nop(); }' -L "$prefix/lib" -lucp
    cc -w -x c - -o program -L . -l:libmpi.so.99 -Wl,-rpath,"$PWD",--allow-shlib-undefined \
        <<<'int main(void) { creat("ran", 0600); send(); }'
    succeeds weft doctor ./program
    has out '^ok +.*/a folder/libmpi.so.99: Weft has all that it imports, 2 symbols' \
        '^note .* only so that it loads.*: ucs_config_doc_nop$' '^No problems'

    library openmpi/mca_pml_ucx.so 'void ucp_optional(void) __attribute__((weak));
        void start(void) { ucp_cleanup(); ucp_future(); ucp_optional(); }'
    finds '.*/mca_pml_ucx.so: Weft lacks 1 of the 2 symbols .*: ucp_future$' 'on UCX' weft doctor program
    rm libmpi.so.99
    finds 'libmpi.so.99: the loader does not find it' LD_LIBRARY_PATH weft doctor program
    [[ ! -e ran ]] || fail "the program was run"
}

judges_other_files() {
    library embedding.so 'void ucp_init_version(void) {}'
    finds '.*embedding.so: UCP is linked in statically' libucp.so.0 weft doctor embedding.so
    succeeds weft doctor ucx_perftest
    has out '^ok +.*/ucx_perftest: Weft has all'
    succeeds weft doctor env
    has out 'imports nothing of UCX'
    head -c 500 embedding.so >cut.so
    fails 1 'no whole ELF binary' weft doctor cut.so
    fails 1 'no whole ELF binary' weft doctor "$sources/common.sh"
    fails 1 "no program 'absent'" weft doctor absent
    fails 2 'name one program' weft doctor env env
}

run_case Doctor.BehavesAsATool behaves_as_a_tool weft doctor
run_case Doctor.FindsNothingOnASoundMachine on_machine finds_nothing_on_a_sound_machine
run_case Doctor.FindsFaultsOfPorts finds_faults_of_ports
run_case Doctor.FindsSlowLinks on_machine finds_slow_links
run_case Doctor.FindsNoGpuDirect on_machine finds_no_gpudirect
run_case Doctor.FindsLowLockedMemory on_machine finds_low_locked_memory
run_case Doctor.FindsForbiddenCalls finds_forbidden_calls
run_case Doctor.FindsEveryBadSetting finds_every_bad_setting
run_case Doctor.FindsHarmfulSettings finds_harmful_settings
run_case Doctor.FollowsAProgramsLibraries follows_a_programs_libraries
run_case Doctor.JudgesOtherFiles judges_other_files
finish_cases
