# shellcheck shell=bash disable=SC2154
# the same without relaying, on a small dataset, as the time grows with the count
many_replicas "that do not relay" "$(sized $((5 * MB)) "$MB")" 1 '' ''
