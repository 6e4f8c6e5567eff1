# shellcheck shell=bash disable=SC2154
# commits to a small dataset, while the same server copies a large one
size=$(sized $((4 * GB)) $((200 * MB)))

keep_warm $((size * 2))
take small workload beside size="$MB" other="$size" rounds="$(rounds 5)" duration="$(sized 500 100)"
for rank in p50 p99; do
    row "$rank" "commit to acknowledged during a bulk copy, $rank, beside idle" ns \
        "small.busy_$rank" "small.idle_$rank"
done
row longest "the longest of them, beside the length of the copy" ns small.busy_max small.copy_time '<=0.1'
