# shellcheck shell=bash disable=SC2154
# 8 and 32 replicas that relay, beside one; all are on a switch, with links alike
many_replicas "that relay" "${FABSYNC_COMPARE_BYTES:-$(sized $((100 * MB)) $((10 * MB)))}" 2 '<=1.3' '<=1.6' relay
