# shellcheck shell=bash disable=SC2034,SC2154
# Many runs in one job. Sourced after job.sh, whose variables it shares.
#
# The portal puts one file for each run into spool/. Claiming a run, withdrawing it and closing
# the spool are each one rename, so they cannot race. A file in stop/ ends that run.

QBOARD_KILL_WAIT=20

# For launchers that stay on one node: start the launch itself on the run's host.
qboard_launch_on_host() {
  local script=$QBOARD_RUN_DIR/.qboard/launch.sh
  { declare -f qboard_launch; printf '%q ' qboard_launch "$@"; } >"$script" || return
  trap : HUP INT TERM USR1 USR2 XCPU
  qboard_on_host "${qboard_run_hosts[0]}" "$BASH" "$script"
}

qboard_run_slot() { # SLOT TASK
  local share=$(($1 / groups))
  qboard_catch_signals
  trap 'qboard_forward KILL' ALRM
  qboard_task=$2
  qboard_run_hosts=("${hosts[@]:$1 % groups * nodes:nodes}")
  QBOARD_DEADLINE=$((now + seconds))
  ((gpus == 0 || per_node == 1)) || export QBOARD_GPU_SHARE="$((share * gpus)) $gpus $((per_node * gpus))"
  if declare -F qboard_on_host >/dev/null; then
    qboard_starter=qboard_launch_on_host
  fi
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
    if ((started >= slots && now + seconds > QBOARD_DEADLINE)); then
      mv -T spool closed 2>/dev/null
      return
    fi
    if [[ -e claimed/$task ]]; then rm -f "spool/$task"; continue; fi # delivered twice
    mv "spool/$task" claimed/ 2>/dev/null || continue
    slot=${free[0]} free=("${free[@]:1}") started=$((started + 1))
    (qboard_run_slot "$slot" "$task") &
    pids[slot]=$! tasks[slot]=$task deadlines[slot]=$((now + seconds))
  done
}

qboard_enforce() {
  local slot why
  for slot in "${!pids[@]}"; do
    if ! kill -0 "${pids[slot]}" 2>/dev/null; then
      qboard_release "$slot"
    elif [[ ${told[slot]-} ]]; then
      # The slot's own shell is spared, to write the exit record.
      ((now < told[slot] + QBOARD_KILL_WAIT)) || kill -ALRM "${pids[slot]}" 2>/dev/null
    else
      why=''
      ((now <= deadlines[slot])) || why=walltime
      [[ ! -e stop/${tasks[slot]} ]] || why=stopped
      [[ $why || $qboard_signal ]] || continue
      [[ -z $why ]] || echo "$why" >"ended/${tasks[slot]}"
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

qboard_pack() { # NODES_PER_RUN RUNS_PER_NODE MOST_AT_ONCE GPUS_PER_NODE RUN_SECONDS IDLE_SECONDS
  local nodes=$1 per_node=$2 gpus=$4 seconds=$5 hosts=("${qboard_run_hosts[@]}")
  local groups=$((${#hosts[@]} / nodes)) free=() pids=() tasks=() deadlines=() told=() queue=()
  local slots=$((groups * per_node < $3 ? groups * per_node : $3)) next=0 started=0 now busy_at slot task
  if ((slots == 0)); then
    echo "qboard: a run needs $nodes hosts, and the job has ${#hosts[@]}." >&2
    return 1
  fi
  for ((slot = 0; slot < slots; slot++)); do free+=("$slot"); done
  exec 9<> <(:) # a slot that ends says so here, which wakes the loop at once
  printf -v busy_at '%(%s)T' -1
  while :; do
    printf -v now '%(%s)T' -1
    qboard_enforce
    qboard_fill_slots
    if ((${#pids[@]})); then
      busy_at=$now
    elif [[ $qboard_signal || ! -d spool ]]; then
      return 0
    elif ((now - busy_at >= $6)); then
      mv -T spool closed 2>/dev/null
    fi
    if read -rt 0.25 -u 9 slot task && [[ $slot =~ ^[0-9]+$ && ${tasks[slot]} == "$task" ]]; then
      qboard_release "$slot"
    fi
  done
}
