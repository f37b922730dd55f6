# shellcheck shell=bash disable=SC2154
# A rank's part in recording what its run uses. Sourced by rank.sh; `readers/usage.py` has the format.
#
# A node has one sampler for all the run's ranks on it. They agree on it through the file
# ranks/HOST.pids, where appends from one node keep their order:
#
#   + RANK_PID PROGRAM_PID VARIABLE=GPUS...   a rank has started. If it is alone, it starts the sampler
#   s PID                                     the sampler, which leads a process group
#   - RANK_PID                                a rank has ended. If it was the last, it ends the sampler

qboard_usage_file=$QBOARD_ATTEMPT_DIR/ranks/usage@$QBOARD_HOST
qboard_usage_pids=$QBOARD_ATTEMPT_DIR/ranks/$QBOARD_HOST.pids

qboard_usage_note() { printf '\036%s\n' "$*" >>"$qboard_usage_file"; }

qboard_usage_time() {
  qboard_time=${EPOCHREALTIME:-$(date +%s.%N)}
  qboard_time=${qboard_time/,/.}
}

# Adds this rank's line. Sets `ranks` to the number that then run, and `sampler` to its process id.
qboard_usage_register() { # SIGN DETAIL...
  local sign pid
  ranks=0 sampler=''
  echo "$1 $$ ${*:2}" >>"$qboard_usage_pids" || return
  while read -r sign pid _; do
    case $sign in
      +) ranks=$((ranks + 1)) ;;
      -) ranks=$((ranks - 1)) ;;
      s) sampler=$pid ;;
    esac
    [[ "$sign $pid" != "$1 $$" ]] || return 0
  done <"$qboard_usage_pids"
  return 1
}

# Sets qboard_used to the kernel's counts for the children that this shell has waited for:
# milliseconds of CPU, and bytes read and written.
qboard_usage_of_children() {
  local spent part cpu=0 got=0 put=0
  { times >&0 && read -rt 1 _ && read -rt 1 spent; } <> <(:)
  for part in $spent; do # as in 1m2.345s
    spent=${part#*m}
    cpu=$((cpu + ${part%%m*} * 60000 + 10#${spent//[^0-9]/}))
  done
  { read -r _ got && read -r _ put; } </proc/$$/io
  qboard_used=("$cpu" "${got:-0}" "${put:-0}")
}

# A script that runs once and calls srun itself has no rank on its other nodes, so a job step stands
# in for one on each. Since Slurm 22.05, an overlapping step takes nothing from the others.
qboard_sample_other_nodes() {
  local hosts
  [[ ${QBOARD_PLAIN_RANK-} && ${SLURM_JOB_ID-} ]] && mapfile -t hosts <"$QBOARD_HOSTFILE" || return 0
  ((${SLURM_JOB_NUM_NODES:-1} > 1 && ${#hosts[@]} > 1)) || return 0
  exec {qboard_step_input}<> <(:) {qboard_step_ended}<> <(:)
  (
    trap '' HUP INT TERM XCPU USR1 USR2
    unset QBOARD_PLAIN_RANK BASH_ENV "${!SLURM_GPU@}" "${!SLURM_TRES@}" "${!SLURM_NTASKS@}"
    # shellcheck disable=SC2016
    [[ $(srun --version) =~ ([0-9]+)\. ]] && ((BASH_REMATCH[1] >= 22)) &&
      srun --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
        --job-name=qboard-usage --mpi=none --cpu-bind=none --export=ALL "$BASH" --norc -c '
        trap "" HUP INT TERM XCPU USR1 USR2
        QBOARD_HOST=${SLURMD_NODENAME%%.*}
        source "$QBOARD_BIN/usage.sh" && qboard_start_usage 0 && read -r _ && qboard_end_usage
        exit 0'
    echo >&"$qboard_step_ended"
  ) <&"$qboard_step_input" >/dev/null &
  disown $!
}

qboard_start_usage() { # PROGRAM_PID
  local ranks sampler name gpus=()
  for name in {CUDA,HIP,ROCR}_VISIBLE_DEVICES ZE_AFFINITY_MASK; do
    [[ -z ${!name+set} ]] || gpus+=("$name=${!name//[^A-Za-z0-9,.\/-]/}")
  done
  qboard_sample_other_nodes
  qboard_usage_register + "$1" "${gpus[@]}" && ((ranks == 1)) || return 0
  qboard_usage_time
  qboard_usage_note begin "$qboard_time" || return 0
  set -m
  (
    trap '' HUP INT TERM XCPU USR1 USR2 XFSZ
    LC_ALL=C exec "$BASH" --norc -p "$QBOARD_BIN/sampler.sh" "$qboard_usage_file" "$qboard_usage_pids" "$qboard_time"
  ) </dev/null >/dev/null &
  set +m
  echo "s $!" >>"$qboard_usage_pids"
  disown $!
} 2>/dev/null

qboard_end_usage() {
  local ranks sampler command='' before=("${qboard_used[@]}")
  trap '' XFSZ
  qboard_usage_of_children
  qboard_usage_time
  qboard_usage_note exit "$qboard_time" $((qboard_used[0] - before[0])) \
    $((qboard_used[1] - before[1])) $((qboard_used[2] - before[2]))
  [[ -z ${qboard_step_input-} ]] || { echo >&"$qboard_step_input" && read -rt 1 -u "$qboard_step_ended"; }
  qboard_usage_register - && ((ranks == 0)) && [[ $sampler ]] || return 0
  read -r command <"/proc/$sampler/cmdline"
  [[ $command != *"$QBOARD_ATTEMPT_DIR"* ]] || kill -KILL -- "-$sampler"
} 2>/dev/null

# The kernel knows the peak of the largest process, even one that no sample saw. Only getrusage(2)
# tells it, and only to this very process. Bash cannot make that call, so Perl takes its place.
qboard_exit_with_usage() { # EXIT_CODE
  local -A calls=([x86_64]=98 [aarch64]=165 [riscv64]=165 [powerpc64le]=77)
  trap '' HUP INT TERM XCPU USR1 USR2
  if [[ ${calls[$HOSTTYPE]-} && -x /usr/bin/perl ]] && (exec -c /usr/bin/perl -e 1); then
    # shellcheck disable=SC2016
    exec -c /usr/bin/perl -e '($call, $path, $code) = @ARGV; $usage = "\0" x 256;
      syscall($call + 0, -1, $usage) or open(F, ">>", $path) && syswrite F, "\036largest " . unpack("x32 q", $usage) . "\n";
      exit $code' "${calls[$HOSTTYPE]}" "$qboard_usage_file" "$1"
  fi
  exit "$1"
} 2>/dev/null

qboard_usage_of_children 2>/dev/null
