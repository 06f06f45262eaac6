#!/usr/bin/env bash
# The manual is true to the code: its commands run, and what it quotes, names and links to exists.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=launchers.sh
source "$(dirname "$0")/launchers.sh"

top=$(realpath "$here/../..")
pages=("$top"/README.md "$top"/docs/*.md "$top"/benchmark/README.md)

# A page's indented lines as a script, but for the builds: ci/test has made one, and is running this.
commands_of() {
    sed -n 's/^    //p' "$1" |
        sed -E '/^ci\/(demo|test)( +#.*)?$/s/^/test -x /' |
        grep -vxF './autogen.sh && ./configure --prefix=/opt/weft && make -j && make install' |
        sed "s|/opt/weft|$prefix|g"
}

build_solver() {
    [[ -x solver ]] || mpicc -x c -o solver - <<'SOLVER'
#include <mpi.h>
#include <stdio.h>
int main(void)
{
    int one = 1, ranks;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("solved by %d ranks\n", ranks);
    return MPI_Finalize();
}
SOLVER
}

# commands_run PAGE REGEX...: what they print. They run as typed, so in a network of their own.
commands_run() {
    if_installed true mpirun
    build_solver
    ln -sf "$top"/{ci,examples} .
    # What the doctor finds wrong with this machine is no fault of the page.
    commands_of "$top/$1" | sed "s/^weft doctor\$/& || ((\$? == 1))/" >commands
    env -u UCX_NET_DEVICES OMPI_MCA_mpi_yield_when_idle=1 timeout 300 "${isolated[@]}" \
        bash -ex commands >out 2>&1 || fail "status $?: $(cat out)"
    has out "${@:2}"
    lacks out ' (ERROR|WARN) '
}

# The parts of the messages in its tables, between the marks for what varies.
quoted_messages() {
    # shellcheck disable=SC2016 # Markdown
    awk -F ' \\| ' '/^\| `/ { print $1 }' "$top/docs/troubleshooting.md" | grep -o '`[^`]*`' |
        sed 's/`//g; s/…/\n/g' | grep .
}

messages_exist() {
    local part count=0
    # Literals that follow each other are one.
    find "$top/lib" -name '*.[ch]' -exec cat {} + | tr '\n' ' ' | sed -E 's/" +(\\ +)?"//g' >sources
    while IFS= read -r part; do
        grep -qF -- "$part" sources || fail "no message in lib/ has '$part'"
        count=$((count + 1))
    done < <(quoted_messages)
    ((count > 50)) || fail "only $count messages were found in the page"
}

settings_are_current() {
    cp "$top/docs/settings.md" current.md
    sed -e '/^| .UCX_IB_SL/d' -e 's/The transports to use/Stale/' current.md >stale.md
    "$top/docs/update_settings" "$prefix/bin/ucx_info" current.md
    diff "$top/docs/settings.md" current.md || fail "run docs/update_settings"

    "$top/docs/update_settings" "$prefix/bin/ucx_info" stale.md
    has stale.md 'The transports to use\. \| \[Transports\]' '^\| .UCX_IB_SL. \| .auto. \| .*15'
}

anchors_of() {
    sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

links_lead_somewhere() {
    local page link file
    for page in "${pages[@]}"; do
        while read -r link; do
            file=${page%/*}/${link%%#*}
            [[ $link != '#'* ]] || file=$page
            [[ -e $file ]] || fail "$page links to $link, which does not exist"
            [[ $link != *'#'* ]] || grep -qxF "${link#*#}" <(anchors_of "$file") ||
                fail "$page links to $link, which is no heading"
        done < <(grep -oP '\]\(\K[^):]+(?=\))' "$page" | sort -u)
        [[ $page == "$top/README.md" ]] || grep -qF "(${page#"$top"/})" "$top/README.md" ||
            fail "the README does not list $page"
    done
}

code_that_it_names_exists() {
    local name
    find "$top/lib" -name '*.[ch]' -exec cat {} + | grep -oE '\<(wf|WF)_\w+' | sort -u >known
    cat "${pages[@]}" >manual
    grep -oE '\<(wf|WF)_\w+' manual | sort -u | comm -23 - known >unknown
    lacks unknown .
    while read -r name; do
        [[ -e $top/lib/$name ]] || fail "there is no lib/$name"
    done < <(grep -oP '(`|lib/)\K(api|base|core|memory|proto|topo|transport)/[a-z_/]+\.[ch]\b' manual | sort -u)
}

run_case manual.commands_run/readme commands_run README.md '^solved by 4 ranks$' 'received: Hello' \
    'tcp/near' 'rc_verbs/mlx5_7'
run_case manual.commands_run/getting_started commands_run docs/getting-started.md \
    '^solved by 4 ranks$' 'received: Hello' '^#.* eager short' 'GPUDirect'
for check in messages_exist settings_are_current links_lead_somewhere code_that_it_names_exists; do
    run_case "manual.$check" "$check"
done
finish_cases
