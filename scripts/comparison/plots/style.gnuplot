# The background is white, so that a plot can be read on a dark page too.
set encoding utf8
set terminal svg size 640,320 font "sans-serif,13" background "white" noenhanced
set datafile separator tab
set border 3 linecolor "#555555"
set tics nomirror out scale 0.5
set style fill solid noborder
ours = 0x0b63b6
also_ours = 0x5fb0e8
theirs = 0x8a8a8a
