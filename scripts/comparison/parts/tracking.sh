# shellcheck shell=bash disable=SC2154
# a commit that finds its own changes, 0.1 % of 4 GB, beside hashing the whole
size=$(sized $((4 * GB)) $((200 * MB)))

need_memory $((size * 13 / 4))
take tracked workload tracking size="$size" changed=$((size / 1000)) rounds="$(rounds 7)"
row commit "a commit with tracking, beside hashing the whole" ns tracked.commit tracked.hashing '<=0.1'
row writes "the same with the writes and their page faults" ns tracked.writes_and_commit tracked.hashing
row memory "the publisher's peak memory" B tracked.publisher_peak
