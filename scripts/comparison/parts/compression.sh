# shellcheck shell=bash disable=SC2154
# first copies of text and of noise over 100 Mbit/s, with and without compression
copy=(copy size="$(sized $((16 * MB)) $((2 * MB)))" listen="$NEAR")

link_two 100000000
for _ in $(each_round 2); do
    take text workload "${copy[@]}" hosts="$hosts" text
    take packed-text workload "${copy[@]}" hosts="$hosts" text compress
    take noise workload "${copy[@]}" hosts="$hosts"
    take packed-noise workload "${copy[@]}" hosts="$hosts" compress
done
for data in text noise; do
    row "$data" "first copy of $data at 100 Mbit/s, compressed beside not" B/s \
        "packed-$data.first_rate" "$data.first_rate"
    row "$data-cpu" "the publisher's CPU time for it" ns/B \
        "packed-$data.first_publisher_cpu" "$data.first_publisher_cpu"
done
