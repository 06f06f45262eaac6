# shellcheck shell=bash
# Bash completion for any of Weft's programs, from its --help. It is installed under each name.

_weft_complete() {
    local word=${COMP_WORDS[COMP_CWORD]} program=${1/#\~/$HOME} help subcommands candidates i

    # What follows "--" is another command.
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
            return
        fi
    done

    help=$("$program" --help 2>/dev/null) || return
    subcommands=$(sed -nE '/^Subcommands/,/^$/s/^  ([a-z]+) .*/\1/p
        1,/^$/s/^(Usage:)? +[a-z_]+ ([a-z]+)( .*)?$/\2/p' <<<"$help")
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$subcommands"; then
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi

    if [[ $word == -* ]]; then
        candidates="--help --version $(sed -nE '/^Examples?:/q
            s/^  (-([^ ]| [^ ])*).*/ \1/p' <<<"$help" | grep -oE -- ' --?[[:alnum:]][[:alnum:]-]*' || true)"
    elif ((COMP_CWORD == 1)); then
        candidates=$subcommands
    fi
    mapfile -t COMPREPLY < <(compgen -W "${candidates-}" -- "$word")
}

complete -o default -F _weft_complete "${BASH_SOURCE[0]##*/}"
