# shellcheck shell=bash
# Stands in for a scheduler for one job: bash --norc -c "$(<direct.sh)" NAME WALLTIME, in a new
# session, in the job's directory. Its process id is the job's id. plain_shell.sh precedes it.

end() {
  [[ -z $cause ]] || return
  cause=$1
  kill -TERM "$job"
  (sleep 10; kill -KILL "$job") &
}

cause=''
exec 3>&1 >>scheduler.log 2>&1
# The job's processes are marked by their limit on file locks, which Linux keeps and ignores. It
# stays with one that leaves the session, loses its parent or clears its environment.
mark=$((10 ** 15 + RANDOM * 10 ** 7 + $$))
(ulimit -Sx "$mark"; QBOARD_DIRECT_ID=$$ exec bash ./job.sh) 3>&- &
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
for _ in 1 2 3 4 5; do # again, for what has forked meanwhile
  left=$(grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits)
  # shellcheck disable=SC2086
  [[ $left ]] && kill -KILL ${left//[^0-9$'\n']/} 2>/dev/null
done
pkill -KILL -s $$
kill -KILL 0
