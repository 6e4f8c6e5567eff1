# The library's own part of the verbs lab. It ends with the devices removed.
# shellcheck shell=bash disable=SC2154

acceptance() {
    local near=$FABSYNC_TEST_HOST far=${FABSYNC_TEST_HOST%.*}.2
    local command=("$SOURCE/scripts/acceptance" --fabsync "$NATIVE/fabsync" --size 2 --patience 120)
    "${command[@]}" --report /tmp/far-report "$far" "$near" >/dev/null &
    "${command[@]}" --report /tmp/near-report "$near" "$far" >/dev/null || true
    wait $! || true
    cat /tmp/near-report
    grep -q 'PASS over RDMA' /tmp/near-report
    grep -q 'PASS over RDMA' /tmp/far-report
}

native_suite fabric '*'
if [[ ${FABSYNC_TEST_LONG-} ]]; then
    native_suite process '*'
    native_suite library 'assistant/*'
    native_suite cli "$WIRE_CLI_TESTS"
else
    native_suite process '*/@(three_replicas_*|*publisher_is_killed_*|first_copy_resumes_*)'
fi
native_suite lab 'rdma/*'
"$LABS/verbs/two-ends"
acceptance
native_suite lab 'verbs/*' FABSYNC_TEST_JOBS=1
native_suite lab 'removal/*'
