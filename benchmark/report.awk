# The table that compare prints. It reads, for each row:
#
#     round WEFT UCX TUNED UNIT           once for each round, and then one of
#     row TRANSPORT CASE SIZE GOAL
#     failed TRANSPORT CASE SIZE WHY...

BEGIN {
    noise_floor = 0.93 # UCX against itself lands between 0.91 and 1.08
    printf "%-30s%11s%11s%11s %-7s%8s%6s%8s\n", "case", "Weft", "UCX", "tuned", "unit", "x UCX", "goal", "x best"
}

$1 == "round" {
    unit = $5
    weft[++rounds] = positive($2)
    ucx[rounds] = positive($3)
    tuned[rounds] = positive($4)
    over_ucx[rounds] = times_better(weft[rounds], ucx[rounds])
    over_tuned[rounds] = times_better(weft[rounds], tuned[rounds])
    next
}

{
    rows++
    printf "%-30s", $2 " " $3 " " $4
}

$1 == "failed" {
    $1 = $2 = $3 = $4 = ""
    print " FAILED " substr($0, 5)
}

$1 == "row" {
    x_ucx[++ran] = median(over_ucx, rounds)
    x_best[ran] = median(over_tuned, rounds)
    if (x_ucx[ran] < x_best[ran])
        x_best[ran] = x_ucx[ran]
    if (ran == 1 || x_best[ran] < worst)
        worst = x_best[ran]
    good = x_ucx[ran] >= $5 && x_best[ran] >= noise_floor
    met += good
    printf "%11.4g%11.4g%11.4g %-7s%8.2f%6s%8.2f%s\n", median(weft, rounds), median(ucx, rounds),
        median(tuned, rounds), unit, x_ucx[ran], $5, x_best[ran], good ? "" : "  short"
}

{
    rounds = 0
    fflush()
}

END {
    printf "%d of %d rows meet their goal", met, rows
    if (ran)
        printf "; median %.2f x UCX, %.2f x best; worst %.2f x best", median(x_ucx, ran), median(x_best, ran), worst
    print ""
    exit met < rows
}
