# shellcheck shell=bash disable=SC2154
# encrypted first copies, on loopback and over 5 Gbit/s
# Needs: iperf3
copy=(copy size="$(sized "$GB" $((100 * MB)))")

"$fabsync" keygen key --quiet
keep_warm $((2 * GB))
link_two 5000000000
start_iperf3 "$FAR"
for _ in $(each_round 3); do
    take clear workload "${copy[@]}"
    take sealed workload "${copy[@]}" key=key
    take iperf3 iperf3_rate "$FAR" --zerocopy
    take shaped workload "${copy[@]}" key=key listen="$NEAR" hosts="$hosts"
done
row loopback "encrypted first copy on loopback, beside a clear one" B/s sealed.first_rate clear.first_rate
row link "encrypted first copy at 5 Gbit/s, beside \`iperf3\`" B/s shaped.first_rate iperf3.rate '>=0.9'
