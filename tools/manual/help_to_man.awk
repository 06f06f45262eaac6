# Turns one --help into roff. Its paragraphs are the usage, prose, and lists under headings that end
# in a colon. The first sentence of prose is the page's summary.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    sub(/^\./, "\\\\\\&.", text)
    return text
}

function emit(line) { body = body line "\n" }

function enter(new_mode) {
    if (mode == "literal" && new_mode != mode) emit(".fi\n.RE")
    if (new_mode == "literal" && new_mode != mode) emit(".PP\n.RS 2\n.nf")
    if (new_mode == "prose" && new_mode != mode) emit(".PP")
    mode = new_mode
}

function section(title) {
    enter("")
    emit((subcommand ? ".SS " : ".SH ") title)
}

function literal(text) {
    enter("literal")
    emit(escape(text))
}

function item(term, text) {
    enter("item")
    emit(".TP\n\\fB" escape(term) "\\fR")
    if (text != "") emit(escape(text))
}

NR == 1 {
    in_usage = 1
    emit(subcommand ? ".SH \"" toupper(name " " subcommand) "\"" : ".SH SYNOPSIS")
}

/^$/ {
    enter("")
    if (in_usage && !subcommand) section("DESCRIPTION")
    in_usage = 0
    if (prose != "") has_summary = 1
    next
}

in_usage { literal(substr($0, length("Usage: ") + 1)); next }

/^Examples?:/ {
    in_examples = 1
    section("EXAMPLES")
    sub(/^Examples?: */, "")
    if ($0 == "") next
}

/^[^ ].*:$/ && mode != "prose" && !in_examples {
    enter("")
    emit(".SS \"" escape(substr($0, 1, length($0) - 1)) "\"")
    next
}

/^[^ ]/ {
    if (!has_summary && !in_examples) prose = prose " " $0
    enter("prose")
    emit(escape($0))
    next
}

!in_examples && /^  [^ ]/ {
    text = substr($0, 3)
    if (match(text, /  +/)) item(substr(text, 1, RSTART - 1), substr(text, RSTART + RLENGTH))
    else item(text, "")
    next
}

mode == "item" { sub(/^ +/, ""); emit(escape($0)); next }

{ literal(substr($0, 3)) }

END {
    enter("")
    if (!subcommand) {
        sub(/^ /, "", prose)
        sub(/[.:]( .*)?$/, "", prose)
        summary = prose == "" ? "a tool of Weft" : tolower(substr(prose, 1, 1)) substr(prose, 2)
        printf ".TH %s 1 \"\" \"Weft %s\" \"User Commands\"\n", toupper(name), version
        printf ".SH NAME\n%s \\- %s\n", name, escape(summary)
    }
    printf "%s", body
}
