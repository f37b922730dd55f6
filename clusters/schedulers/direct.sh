# shellcheck shell=bash
# Stands in for a scheduler for one job: bash --norc -c "$(<direct.sh)" NAME WALLTIME, in a new
# session, in the job's directory. Its process id is the job's id.

end() {
  [[ -z $cause ]] || return
  cause=$1
  kill -TERM "$job"
  (sleep 10; kill -KILL "$job") &
}

set +Ceu # whatever BASH_ENV has set
cause=''
exec 3>&1 >>scheduler.log 2>&1
QBOARD_DIRECT_ID=$$ bash ./job.sh 3>&- &
job=$!
trap 'end cancelled' TERM
trap 'end walltime' ALRM
echo $$ >&3
exec 3>&-
if (($1)); then (sleep "$1"; kill -ALRM $$) & fi

while kill -0 "$job" 2>/dev/null; do wait "$job"; done
wait "$job"
echo "$? $cause" >ending
# Whatever the job left behind goes with it.
pkill -KILL -s $$
kill -KILL 0
