# The table of a contest, which ends with the ten worst ratios and is saved in the file `tsv`. It reads:
#
#     contenders NAME...                  the first is measured against the best of the others
#     figure GROUP CASE SIZE CONTENDER VALUE UNIT PLACEMENT
#     failed GROUP CASE SIZE CONTENDER WHY...
#     end
#
# Figures are compared only within a placement of the CPUs. A row that has no such pair is "mixed".

function median_of(key,    i, values) {
    for (i = 1; i <= counts[key]; i++)
        values[i] = figures[key, i]
    return counts[key] ? median(values, counts[key]) : ""
}

function add(key, value) {
    figures[key, ++counts[key]] = value
}

# Compares a row with the one before it: a neighbouring size, or a tenth of it.
function shape(row, placement,    this, that, before, after, change) {
    split(row, this)
    split(previous, that)
    if (this[3] != that[3] + 1)
        placement = "mixed" # it may have run in other processes
    before = median_of(previous SUBSEP placement SUBSEP names[1])
    after = median_of(row SUBSEP placement SUBSEP names[1])
    if (this[1] != that[1] || this[2] != that[2] || !before || !after)
        return ""
    change = times_better(before, after)
    if (this[3] == that[3] + 1 && unit == "ns" && (change > CLIFF || change < 1 / CLIFF))
        return sprintf("cliff: %.2f times the time at %d; ", change, that[3])
    if (this[3] == that[3] * 10 && change > GROWTH)
        return sprintf("not flat: %.2f times the cost at %d; ", change, that[3])
    return ""
}

# Unless `always`, only if the first contender has a rival in this placement. True if it printed.
function print_row(row, placement, always,    i, value, ratio, rival, line, cells, note, fields) {
    for (i = 1; i <= contenders; i++) {
        value[i] = median_of(row SUBSEP placement SUBSEP names[i])
        line = line (value[i] ? sprintf(" %11.4g", value[i]) : sprintf(" %11s", "-"))
        cells = cells "\t" value[i]
        if (i > 1 && value[1] && value[i] && (!rival || times_better(value[1], value[i]) < ratio)) {
            ratio = times_better(value[1], value[i])
            rival = names[i]
        }
    }
    if (!rival && !always)
        return 0
    note = shape(row, placement) failures[row]
    sub(/; $/, "", note)
    ratio = rival ? sprintf("%.2f", ratio) : "-"
    line = sprintf("%-40s %-6s%s %-7s%8s", row, placement, line, unit, ratio)
    print line (contenders > 2 && rival ? " " rival : "") (note ? "  " note : "")
    split(row, fields)
    print fields[1], fields[2], fields[3], placement, unit, ratio, rival, note cells >tsv
    if (rival) {
        ratios[++compared] = ratio + 0
        labels[compared] = sprintf("%8s  %s, %s, against %s", ratio, row, placement, rival)
    }
    if (note)
        notes[++noted] = row ": " note
    return 1
}

BEGIN {
    OFS = "\t"
    CLIFF = 1.25
    GROWTH = 1.5
}

$1 == "contenders" && $0 != heading {
    heading = $0
    contenders = split(substr($0, length($1) + 2), names)
    printf "\n%-40s %-6s", "case", "CPUs"
    printf "# group\tcase\tsize\tCPUs\tunit\tratio\trival\tnote" >tsv
    for (i = 1; i <= contenders; i++) {
        printf " %11s", names[i]
        printf "\t%s", names[i] >tsv
    }
    printf " %-7s%8s\n", "unit", "ratio"
    print "" >tsv
}

$1 == "figure" || $1 == "failed" {
    row = $2 " " $3 " " $4
    if (!(row in units))
        rows[++row_count] = row
    units[row] = $1 == "figure" ? $7 : units[row]
}

$1 == "figure" {
    add(row SUBSEP "mixed" SUBSEP $5, positive($6))
    if ($8 != "mixed")
        add(row SUBSEP $8 SUBSEP $5, positive($6))
}

$1 == "failed" {
    failures[row] = failures[row] substr($0, length($1 row) + 3) "; "
    broken += $5 == names[1]
}

$1 == "end" {
    for (r = 1; r <= row_count; r++) {
        row = rows[r]
        unit = units[row]
        if (!(print_row(row, "near") + print_row(row, "far") + print_row(row, "-")))
            print_row(row, "mixed", 1)
        previous = row
    }
    row_count = 0
    fflush()
}

END {
    if (!heading) {
        print "no row matches" >"/dev/stderr"
        exit 2
    }
    printf "\nThe figures are in %s\n", tsv
    if (noted)
        print "\nFlagged:"
    for (i = 1; i <= noted; i++)
        print "  " notes[i]
    if (compared)
        printf "\nThe median of %d ratios is %.2f. The worst:\n", compared, median(ratios, compared)
    for (place = 1; place <= 10 && place <= compared; place++) {
        worst = 0
        for (i = 1; i <= compared; i++) {
            if (labels[i] && (!worst || ratios[i] < ratios[worst]))
                worst = i
        }
        print labels[worst]
        labels[worst] = ""
    }
    exit broken > 0
}
