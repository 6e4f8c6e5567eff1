set title "Time until every replica has the data, as a multiple of the time for one"
set xlabel "replicas, each on a link like the publisher's"
set logscale xy 2
set xrange [0.9:48]
set yrange [0.7:48]
set xtics (1, 8, 32)
set format y "%g×"
set grid ytics linecolor "#dddddd" dashtype solid
set key top left reverse Left
plot $data using 1:2 with linespoints linewidth 2 pointtype 7 pointsize 0.6 linecolor rgb theirs title "first copy, without relay", \
    $data using 1:4 with linespoints linewidth 2 pointtype 5 pointsize 0.6 linecolor rgb also_ours title "large update, with relay", \
    $data using 1:3 with linespoints linewidth 2 pointtype 7 pointsize 0.6 linecolor rgb ours title "first copy, with relay", \
    $data every ::1 using 1:2:(sprintf("%.1f×", $2)) with labels left offset 1,-0.4 textcolor rgb theirs notitle, \
    $data every ::1 using 1:4:(sprintf("%.2f×", $4)) with labels offset 0,0.8 textcolor rgb also_ours notitle, \
    $data every ::1 using 1:3:(sprintf("%.2f×", $3)) with labels offset 0,-0.7 textcolor rgb ours notitle
