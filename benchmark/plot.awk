# From the table of `plot`, the curves of one `transport` and `test`: "SIZE WEFT UCX TUNED LIMIT CPUS".
# They are all of one placement of the CPUs, the one that has more figures.
BEGIN { FS = OFS = "\t" }

$1 == transport && $2 == test {
    for (i = 9; i <= 12; i++) {
        figures[$4] += $i != ""
        $i = $i != "" ? $i : "NaN"
    }
    curves[$4] = curves[$4] $3 OFS $9 OFS $10 OFS $11 OFS $12 OFS $4 "\n"
    if (figures[$4] > figures[most])
        most = $4
}

END { printf "%s", curves[most] }
