# shellcheck shell=bash disable=SC2154
# What the parts relay and direct share.

# Slow enough for two cores to carry 32 copies at once.
readonly SWITCH_RATE=${FABSYNC_COMPARE_BITS:-100000000}

# many_replicas HOW BYTES ROUNDS TARGET_FOR_8 TARGET_FOR_32 [SETTING]
many_replicas() {
    local size=$2 count step
    local -A targets=([8]=$4 [32]=$5) steps=([first]='first copy' [update]='half changed')
    keep_warm $((size * 50))
    link_many 32 "$SWITCH_RATE"
    for _ in $(each_round "$3"); do
        for count in 1 8 32; do
            take $count workload copy size="$size" changed=$((size / 2)) replicas=$count \
                listen="$NEAR" hosts="$hosts" "${@:6}"
        done
    done
    for step in first update; do
        for count in 8 32; do
            row "$step/$count" "${steps[$step]}, $count replicas $1, beside one" ns \
                "$count.${step}_time" "1.${step}_time" "${targets[$count]}"
        done
    done
}
