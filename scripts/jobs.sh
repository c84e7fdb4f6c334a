# Sourced by scripts that run some commands beside their own. A job's output is held back and shown whole.

job_folder=$(mktemp -d)
job_ids=()
job_names=()

# start_job NAME COMMAND...
start_job() {
    local name=$1
    shift
    # With job control a job has a process group, so all of it can be stopped, and it does not ignore SIGINT.
    set -m
    "$@" </dev/null >"$job_folder/${#job_ids[@]}" 2>&1 &
    set +m
    job_ids+=($!)
    job_names+=("$name")
}

# Waits for every job, and fails if any did.
finish_jobs() {
    local at failed=()
    for ((at = 0; at < ${#job_ids[@]}; at++)); do
        echo "== ${job_names[at]}"
        wait "${job_ids[at]}" || failed+=("${job_names[at]}")
        cat "$job_folder/$at"
    done
    job_ids=() job_names=()
    [ ${#failed[@]} = 0 ] || { printf 'FAILED: %s\n' "${failed[@]}" >&2 && return 1; }
}

stop_jobs() {
    local at
    for ((at = 0; at < ${#job_ids[@]}; at++)); do
        kill -- "-${job_ids[at]}" 2>/dev/null || true
    done
    exit 130
}

# However the script ends, its jobs are waited for, and one that failed fails the script.
end_script() {
    local status=$?
    finish_jobs || [ $status != 0 ] || status=1
    rm -rf "$job_folder"
    exit $status
}

trap stop_jobs INT TERM HUP
trap end_script EXIT
