#!/usr/bin/env bash
# ucx_info.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

shows_the_version_and_build() {
    succeeds ucx_info -v
    has out '^# Library version: 1\.22\.0$' "^# Library path: $prefix/" '^# Implementation: Weft '
    succeeds ucx_info -b
    has out '^#define ENABLE_MT +1$' '^#define PACKAGE_NAME +"weft"$'
}

shows_settings() {
    succeeds env UCX_RNDV_THRESH=4k ucx_info -c
    has out '^UCX_TLS=all$' '^UCX_RNDV_THRESH=.*4[kK]'
    lacks out '^#'
    succeeds ucx_info -f -C
    has out '^# UCX_TLS=all$' '^UCX_NET_DEVICES=lo$' '^# syntax: '
}

filters_settings() {
    succeeds ucx_info -c -F net_dev
    [[ $(<out) == UCX_NET_DEVICES=lo ]] || fail "$(cat out)"
    succeeds ucx_info -f -F NET_DEV
    has out '^UCX_NET_DEVICES=lo$' '^# syntax: '
    lacks out UCX_TLS=
    fails 1 "no setting has 'nonsense'" ucx_info -c -F nonsense
}

shows_devices() {
    succeeds ucx_info -d
    has out '^#      Transport: '{self,tcp}$ '^#         Device: lo$'
    has out '^# +UCT resource: '{{self,posix,sysv,cma}/memory,tcp/lo}$ '^# +am: short <= 8192, bcopy '
    if unshare --map-root-user --net true; then
        succeeds unshare --map-root-user --net ucx_info -d
        has out 'UCT resource: posix/memory$'
        lacks out 'UCT resource: tcp'
    fi
    succeeds ibmock run -- ucx_info -d -t ud_verbs
    has out 'UCT resource: ud_verbs/mlx5_0:1$' 'Memory domain: mlx5_0$' ' get: none$'
    lacks out 'UCT resource: rc_verbs'
    succeeds ucx_info -d -t tcp
    has out 'Transport: tcp$'
    lacks out 'Transport: self'
    fails 1 nonsense ucx_info -d -t nonsense
}

shows_the_topology() {
    local device=machine/sys/devices/pci0000:00/0000:00:03.0
    mkdir -p "$device" machine/sys/{class/net/eth7,devices/system/node/node0}
    succeeds env UCX_SYSROOT=machine ucx_info -T
    has out 'all distances are neutral'
    ln -s "$PWD/$device" machine/sys/class/net/eth7/device
    echo '8.0 GT/s PCIe' >"$device/current_link_speed"
    echo 8 >"$device/current_link_width"
    succeeds env UCX_SYSROOT=machine ucx_info -T
    has out '^# eth7 +0000:00:03.0 ' '^# eth7 +7\.1$' 'in GB/s' 'in ns$'
    fails 1 'UCX_SYSROOT=nowhere' env UCX_SYSROOT=nowhere ucx_info -T
}

shows_objects() {
    succeeds ucx_info -p -w -e -u t -n 16 -N 2
    has out '^# UCP '{context,worker,endpoint} '^#      resource .* tcp/lo$' '^# create time: '
    succeeds ucx_info -p -u t -D net
    has out 'resource .* tcp/lo$'
    lacks out 'resource .*/memory'
}

shows_the_way_to_each_peer() {
    succeeds ucx_info -e -u t
    has out self/memory
    succeeds ucx_info -e -u t -P intra
    lacks out 'self/memory|tcp/lo'
    succeeds ucx_info -e -u te -P inter
    has out tcp/lo
}

shows_gpus() {
    command -v simtopo >/dev/null || skip "simtopo was not built"
    succeeds env UCX_ACC_DEVICES=gpu1 simtopo run dgx -- ucx_info -d
    if grep -q 'no libcuda' out; then skip "this build has no mock driver"; fi
    has out 'Transport: cuda_ipc' 'Device: gpu1' 'cuda_copy/gpu0: excluded by UCX_ACC_DEVICES'
    succeeds env UCX_TLS=tcp simtopo run dgx -- ucx_info -d
    has out 'not used: cuda_copy, cuda_ipc: UCX_TLS=tcp'
}

shows_an_allocation() {
    succeeds ucx_info -m 4k -u r
    has out '^# UCP memory allocation'
}

refuses_bad_usage() {
    fails 2 'choose what to show' ucx_info
    fails 2 'need features' ucx_info -e -u w
    fails 2 "not 'q'" ucx_info -p -u tq
    fails 2 'one of self, intra, inter' ucx_info -e -u t -P far
    fails 2 'whole number' ucx_info -p -u t -n -3
    fails 2 '-u needs a value' ucx_info -p -u
    fails 2 '-t needs -d' ucx_info -t tcp
    fails 2 'option -y' ucx_info -y
    fails 1 UCX_TLS env UCX_TLS=nonsense ucx_info -p -u t
}

run_case ucx_info.behaves_as_a_tool behaves_as_a_tool ucx_info
for name in shows_the_version_and_build shows_settings filters_settings shows_devices shows_gpus \
    shows_the_topology shows_objects shows_the_way_to_each_peer shows_an_allocation refuses_bad_usage; do
    run_case "ucx_info.$name" "$name"
done
finish_cases
