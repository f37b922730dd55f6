# shellcheck shell=bash disable=SC2013,SC2034,SC2154
# How one run of a packed job is isolated from the others, and started on its own host.
# Sourced by pack.sh on the job's first node, and by itself on the others.
#
# Launchers that stay on one node are started there in one of two ways:
#   served  Slurm. One srun for each slot lasts the whole job and reads commands from its input, since
#           an srun for each run costs more than a whole task of a job array.
#   remote  The others, whose remote shells may pass on neither input nor signals. One is started
#           for each run, and the run's file in ended/ stands in for a signal.

# shellcheck source=clusters/plain_shell.sh
source "${BASH_SOURCE[0]%/*}/plain_shell.sh"
# shellcheck source=experiments/remote/signals.sh
source "${BASH_SOURCE[0]%/*}/signals.sh"

QBOARD_KILL_WAIT=10 # between TERM and KILL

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
  exec 8> >(exec setsid "$BASH" --norc -pc "$(declare -f qboard_reap); qboard_reap" >/dev/null 2>&1)
}

# Kills what the run has started in other sessions, going by the environment that it inherited.
qboard_kill_detached() {
  local path
  for path in $(grep -lsazF "QBOARD_METRICS=$QBOARD_ATTEMPT_DIR/" /proc/[0-9]*/environ); do
    kill -KILL "${path//[^0-9]/}"
  done
} 2>/dev/null

# Replaces job.sh's. A run gets a process group of its own, so that its `kill 0` reaches no other
# run, and what it leaves behind does not use the next run's CPUs.
qboard_run_logged() { # COMMAND...
  local group code
  trap : PIPE # the scheduler may have killed the reaper
  set -m
  "$@" >>"$QBOARD_LINKS_DIR/launch.log" 2>&1 </dev/null 8>&- &
  group=$!
  set +m
  echo "$group live" >&8 2>/dev/null
  qboard_wait "$group"
  code=$?
  kill -KILL -- "-$group" 2>/dev/null
  [[ -z $qboard_signal ]] || qboard_kill_detached
  echo "$group" >&8 2>/dev/null
  return "$code"
}

qboard_write_launch() { # COMMAND...
  {
    printf 'source %q || exit\n' "$QBOARD_ATTEMPT_DIR/environment"
    declare -f qboard_launch
    printf 'cd %q && ' "$PWD"
    printf '%q ' "$@"
  } >"$QBOARD_ATTEMPT_DIR/launch.sh"
}

qboard_launch_here() { # COMMAND...
  qboard_catch_signals
  trap 'qboard_forward KILL' ALRM
  qboard_run_logged qboard_launch "$@"
}

# Commands are `run SCRIPT`, which is answered with `EXIT_CODE SCRIPT`; `TERM`; `ALRM`; and `exit`.
qboard_serve() {
  local order script
  trap : HUP INT TERM USR1 USR2 XCPU
  while read -r order script && [[ $order != exit ]]; do
    if [[ $order == run ]]; then
      # shellcheck source=/dev/null
      (trap 'echo "$? $script"' EXIT; source "$script") </dev/null 8>/dev/null &
    elif [[ $(jobs -rp) ]]; then
      kill -"$order" $! 2>/dev/null
    fi
  done
}

# An srun cannot start while Slurm's controller is away. The slot's run waits for that in the pipe.
# A controller that is back, but has not yet heard from the node, says that memory is lacking.
qboard_keep_server() { # HOST ERROR_FILE
  local away='Unable to (confirm allocation|create step).*(contact|timed out|Zero Bytes|Communication)'
  local refusals=0
  # shellcheck disable=SC2016
  until qboard_on_host "$1" "$BASH" --norc -c \
    'source "$QBOARD_BIN/slot.sh" && qboard_serve' 2>"$2"; do
    cat "$2" >&2
    grep -qE "$away" "$2" ||
      { grep -q 'Unable to create step.*not available' "$2" && ((++refusals < 15)); } || return
    sleep 2
  done
}

qboard_start_server() { # SLOT HOST
  [[ -p $pipes/$1.in ]] || mkfifo "$pipes/$1".{in,out}
  qboard_keep_server "$2" "$pipes/$1.err" <>"$pipes/$1.in" 1<>"$pipes/$1.out" 8>&- 9>&- &
  servers[$1]=$!
}

qboard_send_command() { # SLOT COMMAND
  [[ -z ${servers[$1]-} ]] || echo "$2" 1<>"$pipes/$1.in"
}

# Sets qboard_line, or fails after SECONDS. A time-out or a signal can come in mid-line, when `read`
# has taken some bytes already, so it only waits for the first and then reads on without a limit.
qboard_read_line() { # DESCRIPTOR SECONDS
  local first='' rest
  read -rN 1 -t "$2" -u "$1" first
  [[ $first ]] && IFS= read -r -u "$1" rest && qboard_line=$first$rest
}

qboard_launch_served() {
  local script=$QBOARD_ATTEMPT_DIR/launch.sh
  qboard_write_launch qboard_launch_here "$@" || return
  trap : HUP INT TERM USR1 USR2 XCPU
  exec 6<>"$pipes/$slot.out" 7<>"$pipes/$slot.in" # a pipe loses its data when no process has it open
  echo "run $script" >&7
  until qboard_read_line 6 1 && [[ ${qboard_line#* } == "$script" ]]; do
    kill -0 "${servers[slot]}" 2>/dev/null && continue
    echo "qboard: the slot's srun has ended; the job's log may say why." >&2
    return 143
  done
  return "${qboard_line%% *}"
}

qboard_launch_until() { # ENDED_FILE COMMAND...
  local code watcher
  qboard_start_reaper
  (
    until [[ -e $1 ]]; do sleep 1; done
    kill -TERM $$ && sleep "$QBOARD_KILL_WAIT" && kill -ALRM $$
  ) >/dev/null 2>&1 8>&- &
  watcher=$!
  qboard_launch_here "${@:2}"
  code=$?
  kill "$watcher" 2>/dev/null
  # Grid Engine ends the whole job when one task seems killed. The ranks' records keep the code.
  return $((code < 99 ? code : 1))
}

# Grid Engine refuses a task if it counts no free slot on the host. Nothing has run then.
qboard_start_on_host() { # HOST SCRIPT
  local refusal="error: executing task of job * didn't accept task" refusals=0 code
  until qboard_on_host "$1" "$BASH" "$2"; do
    code=$?
    # shellcheck disable=SC2053
    [[ $(tail -n 1 "$QBOARD_LINKS_DIR/launch.log") == $refusal ]] && ((++refusals < 30)) &&
      [[ ! -e $QBOARD_JOB_DIR/ended/$qboard_task ]] || return "$code"
    echo "qboard: asking $1 again."
    sleep 2
  done
}

qboard_launch_remote() {
  local script=$QBOARD_ATTEMPT_DIR/remote.sh
  qboard_write_launch qboard_launch_until "$QBOARD_JOB_DIR/ended/$qboard_task" "$@" || return
  printf 'source %q || exit\n' "$QBOARD_ATTEMPT_DIR/environment" \
    "$QBOARD_BIN/slot.sh" "${script%/*}/launch.sh" >"$script" || return
  trap : HUP INT TERM USR1 USR2 XCPU
  ( # This name keeps signals from the remote shell, which would die and leave the run going.
    { printf qboard-rank >/proc/self/comm; } 2>/dev/null
    trap : HUP INT TERM USR1 USR2 XCPU
    qboard_start_on_host "${qboard_run_hosts[0]}" "$script"
  )
}
