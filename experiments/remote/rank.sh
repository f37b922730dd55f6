#!/bin/bash
# The wrapper of one rank, started by the launcher as: rank.sh ATTEMPT_DIR
# It restores the job's environment, gives the rank its files, and records how it ended.

set +euvx # whatever BASH_ENV has set
meta=$1
# shellcheck source=/dev/null
source "$meta/environment" || exit
# shellcheck source=clusters/plain_shell.sh
source "$QBOARD_BIN/plain_shell.sh"
# shellcheck source=experiments/remote/gpu_choice.sh
source "$QBOARD_BIN/gpu_choice.sh"
# shellcheck source=experiments/remote/signals.sh
source "$QBOARD_BIN/signals.sh"
# shellcheck source=experiments/remote/record.sh
source "$QBOARD_BIN/record.sh"
# shellcheck source=experiments/remote/relay.sh
source "$QBOARD_BIN/relay.sh"
# shellcheck source=experiments/remote/provenance.sh
source "$QBOARD_BIN/provenance.sh"
qboard_catch_signals
{ printf qboard-rank >/proc/self/comm; } 2>/dev/null

for name in $QBOARD_RANK_VARIABLES; do
  rank=${!name-}
  [[ -z $rank ]] || break
done
if [[ ! ${rank-} =~ ^[0-9]+$ ]]; then
  echo "qboard: the launcher set none of $QBOARD_RANK_VARIABLES, so the rank is unknown." >&2
  exit 1
fi
# Slurm's name for a node need not be its host name, but MPI over SSH passes on the first node's.
read -r host </proc/sys/kernel/hostname
IFS= read -rd '' hosts <"$QBOARD_HOSTFILE"
case " ${hosts//$'\n'/ } " in
  *" $host "* | *" ${host%%.*} "*) ;;
  *) host=${SLURMD_NODENAME:-$host} ;;
esac
host=${host%%.*}
export QBOARD_RANK=$rank QBOARD_HOST=${host//[^A-Za-z0-9_-]/_} PYTHONUNBUFFERED=${PYTHONUNBUFFERED:-1}

# Runs that share a node take different CPUs and GPUs, unless the scheduler has seen to that.
if [[ ${QBOARD_SHARE-} ]]; then
  read -r share shares cpu_count gpu_count <<<"$QBOARD_SHARE"
  ((gpu_count == 0)) || qboard_take_gpus "$share" "$shares" "$gpu_count"
  cpus=()
  while read -r name ranges && [[ $name != Cpus_allowed_list: ]]; do :; done </proc/self/status
  for range in ${ranges//,/ }; do
    for ((cpu = ${range%-*}; cpu <= ${range#*-}; cpu++)); do cpus+=("$cpu"); done
  done
  # With more CPUs in reach than the job asked for, it is unknown which are other jobs'.
  if ((${#cpus[@]} == shares * cpu_count)); then
    printf -v ranges %s, "${cpus[@]:share * cpu_count:cpu_count}"
    taskset -cp "${ranges%,}" $$ >/dev/null 2>&1
  fi
fi

# shellcheck source=experiments/remote/usage.sh
source "$QBOARD_BIN/usage.sh" # it needs QBOARD_HOST

# Bash's own notice of a killed child quotes this script, and would be taken for the run's error.
exec {errors}>&2 2>/dev/null
exec {output}<> <(:) {report}<> <(:)
qboard_prepare_provenance
(
  exec 2>&"$errors" {errors}>&-
  # The process id ties the event files that the program writes to this rank.
  stem=$meta/ranks/$rank@$QBOARD_HOST@$BASHPID
  export QBOARD_METRICS=$stem.jsonl
  : >>"$stem.log" && : >>"$QBOARD_METRICS" || exit
  read -rt "$QBOARD_RELAY_WAIT" -u "$report" _ || exit # until the relay is safe from signals
  exec >"/dev/fd/$output" 2>&1 {output}>&- {report}>&- </dev/null
  if [[ ${QBOARD_MODEL_LOG-} && $rank == 0 ]]; then
    ln -sfn "${QBOARD_LINKS_DIR#"$QBOARD_START_DIR/"}/ranks/${stem##*/}.log" "$QBOARD_START_DIR/model.log"
  fi
  cd "$QBOARD_WORKING_DIR" || exit
  IFS= read -rd '' command <"$meta/command"
  qboard_hook_python
  if [[ ${QBOARD_CONTAINER-} ]]; then
    # A site may have containers start with a clean environment.
    [[ $command != *QBOARD_BIN* ]] || printf -v command 'QBOARD_BIN=%q; %s' "$QBOARD_BIN" "$command"
    # The image's own conda is meant, and not that of the host.
    [[ ! -e $meta/definitions ]] || printf -v command 'source %q; unset -f conda; %s' "$meta/definitions" "$command"
    qboard_pass_gpus_to_container
    exec "$(command -v apptainer || command -v singularity || echo apptainer)" exec \
      ${gpu_flag:+"$gpu_flag"} --bind "$QBOARD_EXPERIMENT_DIR" \
      ${QBOARD_INPUT_ROOT:+--bind "$QBOARD_INPUT_ROOT"} "$QBOARD_CONTAINER" \
      bash --norc -c "$command"
  fi
  [[ ! -e $meta/definitions ]] || export QBOARD_DEFINITIONS=$meta/definitions
  [[ ! -e $meta/startup ]] || export QBOARD_BASH_ENV=${BASH_ENV-} BASH_ENV=$meta/startup
  exec "$BASH" --norc -c "$command"
) &
program=$! watcher='' timer='' linker=''
stem=$meta/ranks/$rank@$QBOARD_HOST@$program
(
  trap '' HUP INT TERM XCPU USR1 USR2 XFSZ
  exec <"/dev/fd/$output" {output}>&- {errors}>&- >>"$stem.log" && qboard_relay "$report"
) &
relay=$!
disown $!
exec {output}>&-
qboard_start_provenance "$program"
qboard_start_usage "$program"

# A run that has cleaned its directory stays visible to the portal.
if ((rank == 0)); then
  (
    trap '' HUP INT TERM XCPU USR1 USR2
    while read -rt 5; kill -0 "$program"; do qboard_link_attempt; done
  ) >/dev/null 2>&1 {errors}>&- <> <(:) &
  linker=$!
  disown $!
fi

# Each rank warns its own program, since launchers and schedulers differ in what they pass on.
if [[ ${QBOARD_WARNING-} ]]; then
  (
    trap '' HUP INT TERM XCPU USR1 USR2
    read -r seconds signal <<<"$QBOARD_WARNING"
    while printf -v now '%(%s)T' -1 && ((now < QBOARD_DEADLINE - seconds)); do
      kill -0 "$program" || exit
      read -rt 1
    done
    : >"$QBOARD_STOP_FILE"
    # A program that is still starting may have no handler yet.
    until [[ $signal == none ]] || qboard_warn "$signal" "$program"; do
      kill -0 "$program" || exit
      read -rt 2
    done
  ) >/dev/null 2>&1 <> <(:) &
  timer=$!
  disown $!
fi

# MPI gives each rank a process group of its own, which Grid Engine's kill does not reach. So such
# a rank ends itself once its launcher is gone.
read -r _ _ _ _ group _ </proc/$$/stat
if [[ $group == "$$" ]]; then
  (
    trap '' HUP INT TERM XCPU USR1 USR2
    while read -r _ _ _ parent _ </proc/$$/stat && [[ $parent == "$PPID" ]]; do read -rt 2; done
    kill -TERM $$ && read -rt 10
    kill -KILL 0
  ) >/dev/null 2>&1 <> <(:) &
  watcher=$!
  disown $!
fi
qboard_wait "$program"
code=$?
((code == 0)) || ln -sn "$rank $code" "$meta/first-failure"
qboard_end_usage
for helper in $timer $linker; do kill -KILL "$helper"; done
qboard_finish_provenance

# The markers are empty, so that they fit on a full disk. Failing that, the exit code reports the loss.
lost=''
qboard_await_relay "$relay" "$report" || lost=unwritten
[[ -e $stem.log && -e $stem.jsonl ]] || lost=deleted
[[ -z $watcher ]] || kill -KILL "$watcher"
exec 2>&"$errors"
if [[ $lost ]] && ! { mkdir -p "$meta/ranks" && : >"$meta/ranks/$rank.$lost"; }; then
  ((code)) || code=74 # EX_IOERR
fi
echo "$rank $code ${qboard_signal:--}" >"$meta/ranks/$rank.exit"
qboard_exit_with_usage "$code"
