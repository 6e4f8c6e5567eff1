# shellcheck shell=bash disable=SC2154
# 64-byte commits in 10 GB, beside the same in 100 MB; this takes 21 GB
size=$(sized $((10 * GB)) $((200 * MB)))

need_memory $((size * 21 / 10))
take both workload commits size="$size" other=$((size / 100)) rounds="$(rounds 7)" duration="$(sized 400 100)"
sizes="in $((size / MB)) MB, beside $((size / 100 / MB)) MB"
row single "a 64-byte commit until acknowledged, $sizes" ns both.single_p50 both.other_single_p50 '<=1.5'
row stream "one of a stream of them, $sizes" ns both.time both.other_time '<=1.5'
