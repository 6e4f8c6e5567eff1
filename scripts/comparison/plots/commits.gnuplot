set title "A write of 64 bytes, until the replica has acknowledged it"
set ylabel "µs"
set xrange [-0.6:2.6]
set yrange [0:*]
set offsets 0, 0, graph 0.15, 0
set xtics scale 0
set boxwidth 0.3
set key top right
plot $data using ($0 - 0.16):2 with boxes linecolor rgb ours title "p50", \
    $data using ($0 + 0.16):3 with boxes linecolor rgb also_ours title "p99", \
    $data using 0:(0):xtic(1) with dots linecolor rgb theirs notitle, \
    $data using ($0 - 0.16):2:(sprintf("%.0f", $2)) with labels offset 0,0.6 notitle, \
    $data using ($0 + 0.16):3:(sprintf("%.0f", $3)) with labels offset 0,0.6 notitle
