# Lets a script run one command on the CPU time that its other steps leave unused.

# Starts the command at the lowest priority. It is stopped if the script ends first.
start_in_background() {
    background_log=$(mktemp)
    # With job control the command gets a process group of its own, so that its children are stopped with it.
    set -m
    nice -n 19 "$@" </dev/null >"$background_log" 2>&1 &
    background_id=$!
    set +m
    trap 'kill -- "-$background_id" 2>/dev/null || true; rm -f "$background_log"' EXIT
}

# Waits for the command, prints its output, and fails if it failed.
finish_background() {
    local status=0
    wait "$background_id" || status=$?
    trap - EXIT
    cat "$background_log"
    rm "$background_log"
    return "$status"
}
