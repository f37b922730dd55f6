# shellcheck shell=bash disable=SC1091,SC2034,SC2154
# Many runs in one job. Sourced after job.sh, whose variables it shares.
#
# The portal puts one file for each run into spool/. Claiming a run, withdrawing it and closing
# the spool are each one rename, so they cannot race. The job closes it for good, to closed/; the
# portal to held/, which it may undo. A file in stop/ ends that run, and one in ended/ says why.

QBOARD_KILL_WAIT=10 # between TERM and KILL
QBOARD_NFS_WAIT=90  # for another host to see a new file
QBOARD_FIRST_WAIT=60 # for the first run, however short the idle time-out

# Some schedulers end a job by killing its process group. This then ends the runs' groups too.
qboard_reap() {
  local group live left=()
  trap '' HUP INT TERM USR1 USR2 XCPU
  while read -r group live; do
    if [[ $live ]]; then left[group]=-$group; else unset "left[$group]"; fi
  done
  ((${#left[@]} == 0)) || kill -KILL -- "${left[@]}"
}

qboard_start_reaper() {
  exec 8> >(exec setsid "$BASH" --norc -c "$(declare -f qboard_reap); qboard_reap" >/dev/null 2>&1)
}

# Replaces job.sh's. A run gets a process group of its own, so that its `kill 0` reaches no other
# run, and what it leaves behind does not spend the next one's slot.
qboard_attend() { # COMMAND...
  local group code
  trap : PIPE # the scheduler may have killed the reaper
  set -m
  "$@" >>"$QBOARD_RUN_DIR/.qboard/launch.log" 2>&1 </dev/null 8>&- &
  group=$!
  set +m
  echo "$group live" >&8 2>/dev/null
  qboard_wait "$group"
  code=$?
  kill -KILL -- "-$group" 2>/dev/null
  echo "$group" >&8 2>/dev/null
  return "$code"
}

# On the run's host, where no signal is passed on: the file in ended/ stands in for one.
qboard_launch_apart() { # ENDED_FILE COMMAND...
  local code watcher
  source "$QBOARD_EXPERIMENT_DIR/bin/signals.sh"
  qboard_catch_signals
  trap 'qboard_forward KILL' ALRM
  qboard_start_reaper
  (
    until [[ -e $1 ]]; do sleep 1; done
    kill -TERM $$ && sleep "$QBOARD_KILL_WAIT" && kill -ALRM $$
  ) >/dev/null 2>&1 8>&- &
  watcher=$!
  qboard_attend qboard_launch "${@:2}"
  code=$?
  kill "$watcher" 2>/dev/null
  # Grid Engine ends the whole job when one task seems killed. The ranks' records keep the code.
  return $((code < 99 ? code : 1))
}

# For launchers that stay on one node: start the launch itself on the run's host.
qboard_launch_on_host() {
  local script=$QBOARD_RUN_DIR/.qboard/launch.sh
  {
    printf 'source %q || exit\n' "$QBOARD_RUN_DIR/.qboard/environment" "$QBOARD_EXPERIMENT_DIR/bin/pack.sh"
    declare -f qboard_launch
    printf 'cd %q && ' "$PWD"
    if [[ $apart ]]; then
      printf '%q ' qboard_launch_apart "$QBOARD_JOB_DIR/ended/$qboard_task" "$@"
    else
      printf '%q ' qboard_launch "$@"
    fi
  } >"$script" || return
  trap : HUP INT TERM USR1 USR2 XCPU
  if [[ -z $apart ]]; then
    qboard_on_host "${qboard_run_hosts[0]}" "$BASH" "$script"
    return
  fi
  ( # This name keeps signals from the remote shell, which would die and leave the run going.
    { printf qboard-rank >/proc/self/comm; } 2>/dev/null
    trap : HUP INT TERM USR1 USR2 XCPU
    qboard_on_host "${qboard_run_hosts[0]}" "$BASH" "$script"
  )
}

qboard_run_slot() { # SLOT TASK
  qboard_catch_signals
  trap 'qboard_forward KILL' ALRM
  qboard_task=$2
  qboard_run_hosts=("${hosts[@]:$1 % groups * nodes:nodes}")
  ((now + seconds > QBOARD_DEADLINE)) || QBOARD_DEADLINE=$((now + seconds))
  ((per_node == 1)) || export QBOARD_SHARE="$(($1 / groups)) $per_node $cpus $gpus"
  # shellcheck source=/dev/null
  source "claimed/$2" 9>&-
  echo "$1 $2" >&9
}

qboard_fill_slots() {
  local task slot
  ((next < ${#queue[@]})) || { queue=(spool/*); next=0; }
  while ((${#free[@]} && next < ${#queue[@]})); do
    task=${queue[next++]#spool/}
    [[ -e spool/$task && -z $qboard_signal ]] || continue
    # The first runs always start, so that a run as long as its job is not put off for ever.
    if ((now + seconds > QBOARD_DEADLINE && started && (started >= slots || now > first_at + 1))); then
      mv -T spool closed 2>/dev/null
      return
    fi
    if [[ -e claimed/$task ]]; then rm -f "spool/$task"; continue; fi # delivered twice
    mv "spool/$task" claimed/ 2>/dev/null || continue
    ((started++)) || first_at=$now
    slot=${free[0]} free=("${free[@]:1}")
    (qboard_run_slot "$slot" "$task") &
    pids[slot]=$! tasks[slot]=$task deadlines[slot]=$((now + seconds))
  done
}

qboard_enforce() {
  local slot why
  [[ ! -e cancel ]] || qboard_signal=${qboard_signal:-TERM}
  for slot in "${!pids[@]}"; do
    if ! kill -0 "${pids[slot]}" 2>/dev/null; then
      qboard_release "$slot"
    elif [[ ${told[slot]-} ]]; then
      # The slot's own shell is spared, to write the exit record.
      ((now < told[slot] + patience)) || kill -ALRM "${pids[slot]}" 2>/dev/null
    else
      why=''
      [[ -z $qboard_signal ]] || why=job
      ((now <= deadlines[slot])) || why=walltime
      [[ ! -e stop/${tasks[slot]} ]] || why=stopped
      [[ $why ]] || continue
      echo "$why" >"ended/${tasks[slot]}"
      told[slot]=$now
      kill -TERM "${pids[slot]}" 2>/dev/null
    fi
  done
}

qboard_release() { # SLOT
  [[ ${pids[$1]-} ]] || return
  wait "${pids[$1]}" 2>/dev/null
  unset "pids[$1]" "told[$1]"
  free+=("$1")
}

qboard_pack() { # NODES_PER_RUN RUNS_PER_NODE MOST_AT_ONCE CPUS GPUS RUN_SECONDS IDLE_SECONDS
  local nodes=$1 per_node=$2 cpus=$4 gpus=$5 seconds=$6 hosts=("${qboard_run_hosts[@]}")
  local groups=$((${#hosts[@]} / nodes)) free=() pids=() tasks=() deadlines=() told=() queue=()
  local slots=$((groups * per_node < $3 ? groups * per_node : $3)) next=0 started=0 first_at=0
  local apart='' patience=$QBOARD_KILL_WAIT now checked_at='' busy_at slot task
  if ((slots == 0)); then
    echo "qboard: a run needs $nodes hosts, and the job has ${#hosts[@]}." >&2
    return 1
  fi
  for ((slot = 0; slot < slots; slot++)); do free+=("$slot"); done
  if declare -F qboard_on_host >/dev/null; then
    qboard_starter=qboard_launch_on_host
    # Only srun passes signals on.
    [[ ${SLURM_JOB_ID-} ]] || apart=yes patience=$((patience + QBOARD_NFS_WAIT))
  fi
  qboard_start_reaper
  exec 9<> <(:) # a slot that ends says so here, which wakes the loop at once
  printf -v busy_at '%(%s)T' -1
  while :; do
    printf -v now '%(%s)T' -1
    # Once a second will do, as it looks at the shared file system for every slot.
    [[ $checked_at == "$now$qboard_signal" ]] || { checked_at=$now$qboard_signal; qboard_enforce; }
    qboard_fill_slots
    if ((${#pids[@]})); then
      busy_at=$now
    elif [[ $qboard_signal || ! -d spool ]]; then
      return 0
    elif ((now - busy_at > $7 && (started || now - busy_at > QBOARD_FIRST_WAIT))); then
      mv -T spool closed 2>/dev/null
    fi
    if read -rt 0.25 -u 9 slot task && [[ $slot =~ ^[0-9]+$ && ${tasks[slot]} == "$task" ]]; then
      qboard_release "$slot"
    fi
  done
}
