# shellcheck shell=bash disable=SC2154
# a reader's longest wait during a large update, with and without a second copy
size=$(sized "$GB" $((100 * MB)))

keep_warm $((size * 7 / 2))
for _ in $(each_round 3); do
    take one workload copy size="$size" changed=$((size / 2)) poll
    take two workload copy size="$size" changed=$((size / 2)) poll second-copy
done
row wait "a reader's longest wait with a second copy, beside without" ns two.longest_wait one.longest_wait
row update "the update, until a reader holds it" ns two.update_time one.update_time
row memory "the replica's peak memory" B two.replica_peak one.replica_peak
