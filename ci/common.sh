# shellcheck shell=bash
# What the scripts in ci/ share: getting packages and peers, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cores=$(nproc)
# Where the demo and the benchmark build, with the default options.
# shellcheck disable=SC2034 # for the scripts that source this one
release=$root/build/release

# UCX_PREFIX names an installed UCX 1.22. It leaves the environment, where it would pass for a
# setting.
ucx_prefix=$(realpath -m "${UCX_PREFIX:-$root/.cache/ucx}")
unset UCX_PREFIX

# Nothing here may depend on what `weft calibrate` has saved for this user.
export XDG_STATE_HOME=$root/build/state

# Each is PACKAGE:PROOF. Where there is no dpkg, the proof shows that the package's equal is there:
# a command, a pkg-config module (NAME.pc) or a header (NAME.h).
build_packages=(gcc:cc g++:c++ make:make autoconf:autoconf automake:automake libtool:libtoolize
    pkg-config:pkg-config libc6-dev:stdio.h libinih-dev:inih.pc uthash-dev:uthash.h
    libibverbs-dev:infiniband/verbs.h librdmacm-dev:rdma/rdma_cma.h
    libxml2-dev:libxml-2.0.pc libgraphviz-dev:libgvc.pc libjansson-dev:jansson.pc libelf-dev:gelf.h)

say() {
    printf '== %s\n' "$*"
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

is_installed() {
    local package=${1%%:*} proof=${1#*:}
    if have dpkg-query; then
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]]
        return
    fi
    case $proof in
    *.pc) pkg-config --exists "${proof%.pc}" 2>/dev/null ;;
    *.h) cc -E -include "$proof" -x c /dev/null >/dev/null 2>&1 ;;
    *) have "$proof" ;;
    esac
}

# install_packages [PACKAGE:PROOF...]: these and the build's own, where they are missing.
install_packages() {
    local entry missing=() as_root=()
    for entry in "${build_packages[@]}" "$@"; do
        is_installed "$entry" || missing+=("${entry%%:*}")
    done
    ((${#missing[@]})) || return 0

    have apt-get || die "install this system's equals of these Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        have sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_environment FOLDER PROOF SPEC...: installs from conda-forge unless FOLDER/PROOF exists.
# Fails, saying why, if that cannot be done.
conda_environment() {
    local folder=$1 proof=$2
    shift 2
    [[ ! -e $folder/$proof ]] || return 0
    if [[ $folder != "$root"/.cache/* ]]; then
        say "$folder has no $proof"
        return 1
    elif ! have micromamba; then
        say "there is no micromamba to install $* with"
        return 1
    fi
    say "installing $* from conda-forge into $folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

get_ucx() {
    conda_environment "$ucx_prefix" include/ucp/api/ucp.h ucx=1.22
}

# Leads configure to conda-forge's cuda.h, unless it will find a toolkit by itself.
get_cuda() {
    [[ -z ${CUDA_HOME:-} && ! -e /usr/local/cuda/include/cuda.h && ! -e /usr/include/cuda.h ]] || return 0
    conda_environment "$root/.cache/cuda" targets/x86_64-linux/include/cuda.h cuda-cudart-dev_linux-64 &&
        export CUDA_HOME=$root/.cache/cuda
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "'$*' failed:"$'\n'"$output"
}

# configure_in FOLDER [OPTION...]: for installation into FOLDER/prefix.
configure_in() {
    local folder=$1
    shift
    if [[ -e $root/config.status ]]; then
        say "running 'make distclean': a build in the source tree would hide the one in $folder"
        quietly make -C "$root" distclean
    fi
    quietly "$root/autogen.sh"
    mkdir -p "$folder"
    (cd "$folder" && quietly "$root/configure" --prefix="$folder/prefix" "$@")
}

# build_in FOLDER [OPTION...]: configures, builds and installs.
build_in() {
    say "building Weft in $1"
    configure_in "$@"
    quietly make -C "$1" -j "$cores"
    quietly make -C "$1" install
}

# list_tests FOLDER: the programs and scripts of "make check", one to a line.
list_tests() {
    make -s --no-print-directory -C "$1" print-tests
}

# Those of other builds, in folders below this one, are not its own.
results_in() {
    list_tests "$1" | sort | while read -r name; do
        [[ ! -e $1/$name.trs ]] || echo "$1/$name.trs"
    done
}

forget_results() {
    results_in "$1" | xargs -r -d '\n' rm
}

# summarize FOLDER FAILURES_SO_FAR: counts googletest's cases, and a test that has none, or dies
# between them, as one.
summarize() {
    local build=$1
    results_in "$build" | while read -r result; do
        cat "${result%.trs}.log"
        printf '\n'
        sed -n "s|^:global-test-result: \(.*\)|:result: \1 ${result#"$build"/}|p" "$result"
    done | awk -v failed="$2" '
        /^\[       OK \] .* ms\)$/ { passed++; cases++ }
        /^\[  SKIPPED \] .* ms\)$/ { skipped++; cases++; print "skipped: " $4 }
        /^\[  FAILED  \] .* ms\)$/ { failed++; failures++; print "FAILED: " $4 }
        /^:result: / {
            sub(/\.trs$/, "", $3)
            if ($2 == "PASS") passed += !cases
            else if ($2 == "SKIP") { if (!cases) { skipped++; print "skipped: " $3 } }
            else if (!failures) { failed++; print "FAILED: " $3 }
            cases = failures = 0
        }
        END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 }'
}

# run_tests FOLDER 'TEST...' [MAKE_ARGUMENT...]: builds and runs only these, and counts the cases.
run_tests() {
    local build=$1 tests=${2//$'\n'/ } status=0
    shift 2
    say "building the tests"
    quietly make -C "$build" -j "$cores" check TESTS= "$@"
    say "running the tests; each leaves a .log beside its name in $build"
    forget_results "$build"
    WEFT_PREFIX=$build/prefix make -s -C "$build" -j "$cores" check TESTS="$tests" "$@" || status=1
    summarize "$build" 0 && return "$status"
}

# install_test_packages [PACKAGE:PROOF...]: these, and what the project's own tests need.
install_test_packages() {
    install_packages libgmock-dev:gmock.pc libhwloc-dev:hwloc.pc jq:jq iproute2:ip "$@"
}
