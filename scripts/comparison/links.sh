# shellcheck shell=bash
# Other hosts, as network namespaces behind shaped links. A part runs on the host NEAR.
# shellcheck disable=SC2034 # the parts use these

readonly NEAR=192.0.2.1 FAR=192.0.2.2
hosts=''  # "PID ADDRESS " for each, as the workload takes them
far=(env) # runs a command on FAR

is_apart() {
    [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}

# Sets `host` to a process on it.
new_host() {
    unshare --net sleep infinity &
    host=$!
    await is_apart "$host"
    on "$host" ip link set lo up
}

on() {
    nsenter --target "$1" --net "${@:2}"
}

# shape HOST DEVICE BITS_A_SECOND. The bucket holds 2 ms, and at least one of TCP's large segments.
shape() {
    local burst=$(($3 / 8 / 500))
    on "$1" tc qdisc add dev "$2" root tbf rate "$3" burst $((burst > 72000 ? burst : 72000)) latency 20ms
    on "$1" ip link set "$2" up
}

# plug HOST ADDRESS OTHER_HOST ITS_DEVICE BITS_A_SECOND
plug() {
    ip link add name wire netns "$1" type veth peer name "$4" netns "$3"
    on "$1" ip address add "$2/24" dev wire
    shape "$1" wire "$5"
    shape "$3" "$4" "$5"
}

# link_two BITS_A_SECOND
link_two() {
    new_host
    plug "$host" "$FAR" $$ near "$1"
    ip address add "$NEAR/24" dev near
    hosts="$host $FAR" far=(nsenter --target "$host" --net)
}

# link_many COUNT BITS_A_SECOND: that many and NEAR, each with such a link to one switch
link_many() {
    local switch number
    new_host
    switch=$host host=$$
    on "$switch" ip link add name switch up type bridge
    for ((number = 1; number <= $1 + 1; number++)); do
        if ((number > 1)); then
            new_host
            hosts+="$host 192.0.2.$number "
        fi
        plug "$host" "192.0.2.$number" "$switch" "port$number" "$2"
        on "$switch" ip link set "port$number" master switch
    done
}

listens() {
    [[ -n $("${far[@]}" ss -Hltn "sport = $1") ]]
}
