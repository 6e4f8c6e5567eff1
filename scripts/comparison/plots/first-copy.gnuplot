set title "A first copy on loopback: the median and the range of the rounds"
set xlabel "GB/s"
set xrange [0:*]
set yrange [-0.6:3.6]
set offsets 0, graph 0.1, 0, 0
set ytics scale 0
unset key
plot $data using ($2 / 2):0:($2 / 2):(0.3):(strcol(1) eq "fabsync" ? ours : theirs):ytic(1) with boxxyerror linecolor rgb variable, \
    $data using 2:0:3:4 with xerrorbars pointtype -1 linecolor "black", \
    $data using 4:0:(sprintf("%.2f", $2)) with labels left offset 0.7,0
