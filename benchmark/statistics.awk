# What report.awk and ratios.awk share.

function median(values, count,    i, j, sorted) {
    for (i = 1; i <= count; i++) {
        for (j = i; j > 1 && sorted[j - 1] > values[i]; j--)
            sorted[j] = sorted[j - 1]
        sorted[j] = values[i]
    }
    return (sorted[int((count + 1) / 2)] + sorted[int(count / 2) + 1]) / 2
}

function positive(value) {
    return value > 1e-9 ? value + 0 : 1e-9
}

function times_better(ours, theirs) {
    return unit == "GB/s" || unit == "Mmsg/s" ? ours / theirs : theirs / ours
}
