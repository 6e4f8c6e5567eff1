# What the checks of an installed fabsync share. They get a folder, $scratch, that ends with them.
# shellcheck shell=bash

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/setup.sh"

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch" && rm -rf --one-file-system "$scratch"' EXIT

passed() {
    echo "$*: passed"
}

# await_line DESCRIPTOR PATTERN: reads until a line matches, and leaves it in $line.
await_line() {
    while read -r -t 120 -u "$1" line; do
        [[ ! $line =~ $2 ]] || return 0
    done
    die "no line came that matches '$2'"
}

# examples_work PUBLISHER REPLICA [RUNNER...]: a commit gets from the one to the other.
examples_work() (
    local line keyboard publisher replica pids=()
    trap 'kill "${pids[@]}" 2>/dev/null || true' EXIT
    rm -f "$scratch/keyboard" && mkfifo "$scratch/keyboard"
    exec {publisher}< <(exec "${@:3}" "$1" 127.0.0.1:0 <"$scratch/keyboard")
    pids+=($!)
    exec {keyboard}>"$scratch/keyboard"
    await_line "$publisher" '^listening on ([0-9.:]+)'
    exec {replica}< <(exec "${@:3}" "$2" "${BASH_REMATCH[1]}/prices" {keyboard}>&-)
    pids+=($!)
    await_line "$replica" '^version 1: total 0,'
    echo >&"$keyboard"
    await_line "$replica" '^version 2: total 100,'
)
