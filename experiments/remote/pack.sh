# shellcheck shell=bash disable=SC2034,SC2154
# Many runs in one job. Sourced after job.sh, whose variables it shares.
#
# The portal puts one file for each run into spool/. Claiming a run, withdrawing it and closing
# the spool are each one rename, so they cannot race. The job closes it for good, to closed/; the
# portal to held/, which it may undo. A file in stop/ ends that run, and one in ended/ says why.

# shellcheck source=experiments/remote/slot.sh
source "$QBOARD_BIN/slot.sh"

QBOARD_NFS_WAIT=90   # for another host to see a new file
QBOARD_FIRST_WAIT=60 # for the first run, however short the idle time-out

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
    # It was delivered twice, or after it had been withdrawn.
    if [[ -e claimed/$task || -e stop/$task ]]; then rm -f "spool/$task"; continue; fi
    mv "spool/$task" claimed/ 2>/dev/null || continue
    ((started++)) || first_at=$now
    slot=${free[0]} free=("${free[@]:1}")
    if [[ $pipes ]] && ! kill -0 "${servers[slot]-}" 2>/dev/null; then
      qboard_start_server "$slot" "${hosts[slot % groups]}"
    fi
    (qboard_run_slot "$slot" "$task") &
    pids[slot]=$! tasks[slot]=$task deadlines[slot]=$((now + seconds))
  done
}

qboard_check_slots() {
  local slot why
  [[ ! -e cancel ]] || qboard_signal=${qboard_signal:-TERM}
  for slot in "${!pids[@]}"; do
    if ! kill -0 "${pids[slot]}" 2>/dev/null; then
      qboard_release "$slot"
    elif [[ ${signalled_at[slot]-} ]]; then
      ((now < signalled_at[slot] + QBOARD_KILL_WAIT)) || qboard_send_command "$slot" ALRM
      ((now >= signalled_at[slot] + kill_after)) || continue
      # The slot's own shell is not killed, so that it can write the exit record.
      kill -ALRM "${pids[slot]}" 2>/dev/null
      [[ -z ${servers[slot]-} ]] || qboard_signal_tree TERM "${servers[slot]}"
    else
      why=''
      [[ -z $qboard_signal ]] || why=job
      ((now <= deadlines[slot])) || why=walltime
      [[ ! -e stop/${tasks[slot]} ]] || why=stopped
      [[ $why ]] || continue
      echo "$why" >"ended/${tasks[slot]}"
      signalled_at[slot]=$now
      kill -TERM "${pids[slot]}" 2>/dev/null
      qboard_send_command "$slot" TERM
    fi
  done
}

qboard_release() { # SLOT
  [[ ${pids[$1]-} ]] || return
  wait "${pids[$1]}" 2>/dev/null
  unset "pids[$1]" "signalled_at[$1]"
  free+=("$1")
}

# A step asks for the whole job's memory and GPUs by default, so the node's other runs would wait
# for it. The job script says what a run asks for; this covers defaults and directives.
qboard_share_slurm_node() {
  local all=${SLURM_GPUS_ON_NODE:-0}
  [[ -z ${SLURM_MEM_PER_NODE-} ]] || SLURM_MEM_PER_NODE=0 # the job's, with none of it set aside
  ((all)) || return 0
  unset SLURM_GPUS SLURM_GPUS_PER_{NODE,SOCKET,TASK} SLURM_{CPUS,MEM,NTASKS}_PER_GPU SLURM_TRES_{PER_TASK,BIND}
  ((gpus)) || gpus=$((all / per_node))
  if ((gpus == 0 || gpus * per_node > all)); then
    export SLURM_OVERLAP=1 SLURM_CPU_BIND=none # there are too few to give each run its own
  else
    export SLURM_GRES=gpu:$gpus
  fi
}

qboard_pack() { # NODES_PER_RUN RUNS_PER_NODE MOST_AT_ONCE CPUS GPUS RUN_SECONDS IDLE_SECONDS
  local nodes=$1 per_node=$2 cpus=$4 gpus=$5 seconds=$6 hosts=("${qboard_run_hosts[@]}")
  local groups=$((${#hosts[@]} / nodes)) free=() pids=() tasks=() deadlines=() signalled_at=() queue=()
  local slots=$((groups * per_node < $3 ? groups * per_node : $3)) next=0 started=0 first_at=0
  local pipes='' servers=() kill_after=$QBOARD_KILL_WAIT now checked_at='' busy_at slot
  if ((slots == 0)); then
    echo "qboard: a run needs $nodes hosts, and the job has ${#hosts[@]}." >&2
    return 1
  fi
  [[ -z ${SLURM_JOB_ID-} ]] || ((per_node == 1)) || qboard_share_slurm_node
  for ((slot = 0; slot < slots; slot++)); do free+=("$slot"); done
  if declare -F qboard_on_host >/dev/null; then
    qboard_starter=qboard_launch_remote kill_after=$((kill_after + QBOARD_NFS_WAIT))
    if [[ ${SLURM_JOB_ID-} ]]; then
      qboard_starter=qboard_launch_served pipes=$(mktemp -d) || return
    fi
  fi
  qboard_start_reaper
  exec 9<> <(:) # a slot that ends says so here, which wakes the loop at once
  printf -v busy_at '%(%s)T' -1
  while :; do
    printf -v now '%(%s)T' -1
    # At most once a second, since it reads the shared file system for every slot.
    [[ $checked_at == "$now$qboard_signal" ]] || { checked_at=$now$qboard_signal; qboard_check_slots; }
    qboard_fill_slots
    if ((${#pids[@]})); then
      busy_at=$now
    elif [[ $qboard_signal || ! -d spool ]]; then
      break
    elif ((now - busy_at > $7 && (started || now - busy_at > QBOARD_FIRST_WAIT))); then
      mv -T spool closed 2>/dev/null
    fi
    if qboard_read_line 9 0.25 && slot=${qboard_line% *} && [[ $slot =~ ^[0-9]+$ ]]; then
      [[ ${tasks[slot]} != "${qboard_line#* }" ]] || qboard_release "$slot"
    fi
  done
  for slot in "${!servers[@]}"; do qboard_send_command "$slot" exit; done
  [[ $pipes ]] || return 0
  for ((next = 0; next < 50; next++)); do kill -0 "${servers[@]}" 2>/dev/null && sleep 0.1; done
  rm -rf "$pipes"
}
