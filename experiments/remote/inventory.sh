# shellcheck shell=bash
# Lists the jobs in an experiment's directory, to reconcile a restored backup with them.

# For each job, oldest first: `job TOKEN TRIES TIME SCRIPT_IN_BASE64`, then the first line of each run
# that it has begun or may still begin. Ends with `end`, or with `more` after MOST jobs.
inventory() { # EXPERIMENT_DIR MOST TOKENS_TO_PASS_OVER...
  local most=$2 token time tries count=0
  local -A known
  [[ -e $1/layout ]] || return 0
  for token in "${@:3}"; do known[$token]=yes; done
  while IFS=' /' read -r time token _; do
    [[ -z ${known[$token]-} ]] || continue
    ((++count <= most)) || { echo more; return; }
    tries=1
    while [[ -d $1/jobs/$token/submit-$((tries + 1)) ]]; do tries=$((tries + 1)); done
    echo "job $token $tries ${time%.*} $(base64 -w0 "$1/jobs/$token/job.sh")"
    # In the order in which a run's file moves, so that none is missed.
    grep -rhsa -m1 '^qboard_run [0-9]* [0-9]* ' "$1/jobs/$token"/{job.sh,held,spool,claimed}
  done < <(find "$1/jobs" -mindepth 2 -maxdepth 2 -name job.sh -printf '%T@ %P\n' 2>/dev/null | sort -n)
  echo end
}
