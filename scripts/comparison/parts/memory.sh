# shellcheck shell=bash disable=SC2154
# fabsync bench replicate on 10 GB: peak memory, a resync and idling; this takes 22 GB
size=$(sized $((10 * GB)) $((100 * MB)))

need_memory $((size * 22 / 10))
take bench bench 'figure("publisher"; "memory"; "publisher_peak"), figure("replica"; "memory"; "replicas_peak"),
    figure("resync"; "resync"; "time"),
    figure("wire"; "resync"; "wire_bytes"), figure("changed"; "resync"; "changed_bytes"),
    figure("idle_publisher"; "idle"; "publisher_cores"), figure("idle_replica"; "idle"; "replica_cores")' \
    replicate --size "$size" --duration "$(sized 1 0.1)"
for end in publisher replica; do
    row "$end" "the $end's peak memory, for $((size / MB)) MB and updates of a tenth" B "bench.$end"
done
row resync "a resync, with one page in a hundred changed" ns bench.resync
row resync-wire "its bytes on the wire, beside those changed" B bench.wire bench.changed
for end in publisher replica; do
    row "idle-$end" "cores that an idle $end uses" 1 "bench.idle_$end"
done
