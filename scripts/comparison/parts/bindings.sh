# shellcheck shell=bash disable=SC2154
# A first copy and a view through C++, .NET and Python, beside C; this takes 14 GB
size=$(sized $((4 * GB)) $((100 * MB))) drivers=../drivers
languages=(c cpp dotnet python)
declare -A names=([cpp]=C++ [dotnet]=.NET [python]=Python)

# first_copy LANGUAGE
first_copy() {
    local bytes copy_ns round_ns last
    workload pretouch size="$size"
    read -r bytes copy_ns round_ns last < <("$drivers/$1/driver" first-copy "$address/numbers")
    wait $!
    ((bytes == size && last == size / 8 - 1)) || fail "$1 did not get the dataset"
    printf 'rate %d\nview_time %d\n' $((bytes * GB / copy_ns)) "$round_ns"
}

# Python's second copy doubles what a replica takes.
need_memory $((size * 7 / 2))
read -r address < <(sleep infinity | "$drivers/cpp/driver" publish $((size / 8)))
# One round's ratio varies by a third, so it takes many to tell 0.95 from 1.
for _ in $(each_round 32); do
    for language in "${languages[@]}"; do
        take "$language" first_copy "$language"
    done
    languages=("${languages[@]:1}" "${languages[0]}")
done
for language in cpp dotnet python; do
    row "first/$language" "a first copy of $((size / MB)) MB through ${names[$language]}, beside C" B/s \
        "$language.rate" c.rate '>=0.95'
done
for language in cpp dotnet python; do
    row "view/$language" "taking a view of it, reading a number and releasing it in ${names[$language]}" ns \
        "$language.view_time" c.view_time
done
