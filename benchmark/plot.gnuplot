# Draws the table ARG1, of which the script ARG2 picks each panel's curves.
set terminal svg size 960,720 dynamic font "sans-serif,13" background "white" noenhanced
set datafile missing NaN
set logscale x 2
set xrange [7:2**24.2]
set xtics nomirror ("8" 8, "256" 256, "4K" 2**12, "64K" 2**16, "1M" 2**20, "16M" 2**24)
set ytics nomirror
set xlabel "bytes"
set border 3
set grid linetype 1 linecolor "#e4e4e4"
set key top left Left reverse invert samplen 3
set linetype 1 linecolor "#0072b2" linewidth 3 pointtype 7
set linetype 2 linecolor "#d55e00" linewidth 1.5 pointtype 5
set linetype 3 linecolor "#e69f00" linewidth 1.5 pointtype 9
set linetype 4 linecolor "#555555" linewidth 1.5 pointtype -1 dashtype 2
set pointsize 0.5
array contenders = ["Weft", "UCX", "UCX, tuned", "no library"]

set multiplot layout 2,2
do for [transport in "shm tcp"] {
    do for [test in "tag_lat tag_bw"] {
        curves = sprintf("awk -v transport=%s -v test=%s -f '%s' '%s'", transport, test, ARG2, ARG1)
        cpus = system(curves . " | head -n 1 | cut -f 6")
        is_latency = test eq "tag_lat"
        set title sprintf("%s, %s (%s CPUs)", transport eq "shm" ? "Shared memory" : "TCP on loopback", \
            is_latency ? "latency" : "bandwidth", cpus)
        set ylabel is_latency ? "µs one way; lower is better" : "GB/s; higher is better"
        if (is_latency) { set logscale y; set yrange [*:*] } else { unset logscale y; set yrange [0:*] }
        plot for [i = 4:1:-1] "< " . curves using 1:(column(i + 1) / (is_latency ? 1000 : 1)) \
            with linespoints linetype i title contenders[i]
        unset key
    }
}
