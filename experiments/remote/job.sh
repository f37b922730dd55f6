# shellcheck shell=bash
# What a job script calls. The script itself defines qboard_hosts, qboard_environment and
# qboard_launch, and the globs of search.sh. All that the portal learns of the job, it reads from the journal:
#
#   alive TIME                              when the job was last seen before a requeue
#   start TIME JOB_ID                       again after a requeue
#   begin RUN ATTEMPT TIME HOSTS
#   rank RUN ATTEMPT RANK EXIT_CODE         \
#   file RUN ATTEMPT SIZE PATH               > an attempt's exit record
#   end RUN ATTEMPT TIME EXIT_CODE SIGNAL FAILED_RANK FAILURE DETAIL   (`-` for none)
#   close TIME SIGNAL
#
# Only the job's first node appends to it, since appends from several are not atomic on NFS. Each
# line begins with the byte 036, which separates it from one that a full disk has torn.

export QBOARD_BIN=${BASH_SOURCE[0]%/*}
# shellcheck source=clusters/plain_shell.sh
source "$QBOARD_BIN/plain_shell.sh"
# shellcheck source=experiments/remote/record.sh
source "$QBOARD_BIN/record.sh"
# shellcheck source=experiments/remote/signals.sh
source "$QBOARD_BIN/signals.sh"
# shellcheck source=experiments/remote/code.sh
source "$QBOARD_BIN/code.sh"
# shellcheck source=experiments/remote/search.sh
source "$QBOARD_BIN/search.sh"
# shellcheck source=experiments/remote/resume.sh
source "$QBOARD_BIN/resume.sh"
# shellcheck source=experiments/remote/conda.sh
source "$QBOARD_BIN/conda.sh"
# shellcheck source=experiments/remote/definitions.sh
source "$QBOARD_BIN/definitions.sh"

QBOARD_DISK_WAIT=600 # seconds for which a full disk may hold up a job

# If the machine's clock is set while the job runs, its times go on from before the change.
qboard_now() {
  local up boot
  qboard_time=${EPOCHREALTIME:-$(date +%s.%N)}
  qboard_time=${qboard_time/,/.}
  { read -r up _ </proc/uptime; } 2>/dev/null || return 0
  boot=$((${qboard_time%.*} - ${up%.*}))
  qboard_boot=${qboard_boot:-$boot}
  (((boot - qboard_boot) ** 2 <= 4)) || qboard_time=$((qboard_boot + ${up%.*})).${up#*.}
}

# Repeat a command that writes files while the disk is full. Failing at once would lose the record
# of a run that has finished, and would fail a packed job's whole spool in seconds.
qboard_retry_if_full() { # COMMAND...
  local why
  "$@" 2>/dev/null && return
  until why=$(LC_ALL=C "$@" 2>&1); do
    [[ $why == *"No space left"* || $why == *"quota exceeded"* ]] || { echo "$why" >&2; return 1; }
    if [[ ${qboard_signal-} ]] || ((qboard_waited++ >= QBOARD_DISK_WAIT)); then
      [[ -z ${qboard_task-} ]] || mv -T "$QBOARD_JOB_DIR"/{spool,closed} 2>/dev/null
      echo "$why" >&2
      return 1
    fi
    sleep 1
  done
  qboard_waited=0
}

qboard_write() { printf '%s\n' "$2" >"$1"; } # PATH TEXT

qboard_append() { printf '\036%s\n' "$*" >>"$QBOARD_JOB_DIR/journal"; }

qboard_note() { qboard_retry_if_full qboard_append "$@"; }

qboard_claim() { ln -sn -- "$QBOARD_JOB_ID" claim || [[ -L claim ]]; }

qboard_log_output() { printf '%(%F %T)T %s\n' -1 "$*" >>"$QBOARD_EXPERIMENT_DIR/output.txt"; }

qboard_close() {
  local code=$?
  [[ -z ${qboard_heartbeat_pid-} ]] || kill -KILL "$qboard_heartbeat_pid" 2>/dev/null
  qboard_now
  qboard_note close "$qboard_time" "${qboard_signal:--}"
  # Grid Engine requeues a job that exits with 99, and holds one that exits with 100.
  ((code != 99 && code != 100)) || exit 1
}

# The file `alive` gives an end time to a job that is killed before it can write one. It is
# overwritten in place, so a reader never finds it empty and a full disk does not matter.
qboard_heartbeat() {
  trap '' HUP INT TERM USR1 USR2 XCPU
  SECONDS=0
  while kill -0 $$; do
    qboard_now
    printf '%-20s\n' "$qboard_time" 1<>"$QBOARD_JOB_DIR/alive"
    read -rt $((SECONDS < 540 ? SECONDS / 60 + 1 : 10))
  done
}

declare -A qboard_before # the environment that the job began with

# Claim the job's directory. The same id again is a requeue; another id is a duplicate, and exits.
qboard_start() { # WALLTIME_SECONDS MOST_STARTS
  local name last
  cd "$QBOARD_JOB_DIR" || exit
  if [[ ${SLURM_JOB_ID-} ]]; then
    # After `--export=NONE`, the steps that MPI starts would have no environment either.
    export SLURM_EXPORT_ENV=ALL
    unset SRUN_EXPORT_ENV SLURM_CLUSTERS
  fi
  for name in $(compgen -e); do qboard_before[$name]=${!name}; done
  qboard_retry_if_full qboard_claim || { echo "qboard: cannot write in $PWD from $(uname -n)." >&2; exit 1; }
  [[ $(readlink claim) == "$QBOARD_JOB_ID" ]] || exit 0
  qboard_catch_signals
  { read -r last <alive; } 2>/dev/null && qboard_note alive "$last"
  qboard_now
  qboard_time=${qboard_began:-$qboard_time} # the time that the profile took counts too
  qboard_note start "${qboard_time/,/.}" "$QBOARD_JOB_ID" || exit
  trap qboard_close EXIT
  [[ ! -e cancel ]] || exit 0
  if (($(grep -ac $'\036start ' journal) > $2)); then
    echo "qboard: the job has been started $2 times, which is its limit." >&2
    : >cancel
    exit 0
  fi
  qboard_heartbeat >/dev/null 2>&1 <> <(:) &
  qboard_heartbeat_pid=$!
  disown $!
  mkdir -p "$QBOARD_EXPERIMENT_DIR/attempts" 2>/dev/null
  export QBOARD_EXPERIMENT_DIR QBOARD_JOB_DIR QBOARD_JOB_ID
  export QBOARD_DEADLINE=$((${qboard_time%[.,]*} + $1))
  mapfile -t qboard_run_hosts < <(qboard_hosts)
  echo "$QBOARD_JOB_ID" >"$QBOARD_EXPERIMENT_DIR/jobid.txt"
  qboard_log_output "job $QBOARD_JOB_ID started on ${qboard_run_hosts[*]}"
}

# While the file `stage` exists, an exit is a failure of the set-up that it names.
qboard_stage() { printf '%s\n' "$*" >"$QBOARD_ATTEMPT_DIR/stage"; }

qboard_module() { # NAME
  local said=$QBOARD_ATTEMPT_DIR/module.log init code
  qboard_stage module "$1"
  qboard_list_definitions
  for init in /etc/profile.d/{modules,lmod,z00_lmod}.sh; do
    # shellcheck source=/dev/null
    command -v module >/dev/null || [[ ! -r $init ]] || source "$init"
  done
  module load "$1" 2>"$said"
  code=$?
  qboard_plain_shell
  cat "$said" >&2
  # Environment Modules 3 reports a failure only in words.
  if ((code)) || grep -q ':ERROR:' "$said"; then exit 1; fi
}

# Run the admin's or the user's set-up. Any of its own commands that fails, fails the run;
# `set -e` would also trip over harmless failures inside the files that it sources.
# shellcheck disable=SC2034,SC2154
qboard_setup() { # BASH_TEXT
  local qboard_text=$1 qboard_depth=${#BASH_SOURCE[@]}
  set --
  qboard_stage setup
  qboard_list_definitions
  qboard_offer_conda "$qboard_text"
  qboard_offer_activate
  trap 'qboard_code=$?
    if ((${#BASH_SOURCE[@]} == qboard_depth)); then
      [[ $BASH_COMMAND == *qboard_text* ]] || qboard_stage setup "$BASH_COMMAND"
      exit "$qboard_code"
    fi' ERR
  [[ -z ${qboard_had_aliases-} ]] || shopt -s expand_aliases
  eval "$qboard_text"
  trap - ERR
  qboard_withdraw_conda
  qboard_plain_shell
}

# Launchers pass on little or nothing of the environment, so the ranks read it from a file. What
# the set-up changed always applies; the rest only where the launcher has set nothing.
qboard_save_environment() {
  local name kind
  for name in $(compgen -e); do
    [[ ${qboard_before[$name]-} == "${!name}" ]] && kind=$name || kind=changed/
    # shellcheck disable=SC2016
    case $kind in
      changed/ | QBOARD_* | PATH | LD_LIBRARY_PATH) printf 'export %s=%q\n' "$name" "${!name}" ;;
      SLURM* | PMI* | OMPI_* | BASH* | SSH_* | SHELLOPTS | TMP* | HOST* | RANK) ;;
      *_VISIBLE_DEVICES | GPU_DEVICE_ORDINAL | ZE_AFFINITY_MASK) ;;
      *) printf '[[ ${%s+set} ]] || export %s=%q\n' "$name" "$name" "${!name}" ;;
    esac || return
  done
}

qboard_set_up_and_launch() {
  local code summariser='' qboard_definitions=''
  qboard_prepare_directory || exit
  export CANDLE_OUTPUT_DIR=$QBOARD_CHECKPOINT_DIR # or candle_lib gives all runs the same checkpoints
  qboard_environment
  # Steps that overlap would all get the node's first GPUs. With all of them, each rank takes its own.
  [[ -z ${QBOARD_SHARE-} || -z ${SLURM_OVERLAP-} ]] || unset SLURM_GRES
  [[ -z ${qboard_old_variables-} ]] || qboard_definitions=$(qboard_print_definitions 2>/dev/null)
  qboard_offer_activate
  qboard_stage setup "listing the files that are already there"
  qboard_retry_if_full qboard_list_earlier_files "${qboard_folder_commands[@]}" || exit
  qboard_stage setup "saving the environment"
  export QBOARD_WORKING_DIR=$PWD
  local meta=$QBOARD_ATTEMPT_DIR links=$QBOARD_LINKS_DIR mask
  mask=$(umask)
  umask 077
  qboard_save_environment 2>/dev/null >"$meta/environment" ||
    qboard_retry_if_full qboard_write "$meta/environment" "$(qboard_save_environment)" || exit
  qboard_retry_if_full qboard_save_definitions "$qboard_definitions" || exit
  umask "$mask"
  : >"$meta/stage"
  if [[ ${HOROVOD_TIMELINE-} == "$links/timeline.json" ]]; then
    "$(command -v python3 || echo python)" "$QBOARD_BIN/timeline.py" \
      "$HOROVOD_TIMELINE" "$links/timeline-summary.json" --follow 20 &
    summariser=$!
  fi
  "${qboard_starter:-qboard_launch}" "$BASH" "$QBOARD_BIN/rank.sh" "$meta"
  code=$?
  if [[ $summariser ]]; then
    kill -TERM "$summariser" 2>/dev/null
    # One that was ended before it was ready has written nothing.
    wait "$summariser" || "$(command -v python3 || echo python)" \
      "$QBOARD_BIN/timeline.py" "$HOROVOD_TIMELINE" "$links/timeline-summary.json"
  fi
  exit "$code"
}

qboard_run_logged() { # COMMAND...
  "$@" >>"$QBOARD_LINKS_DIR/launch.log" 2>&1 </dev/null &
  qboard_wait $!
}

qboard_write_run_files() { # PARAMS_JSON COMMAND
  qboard_write "$QBOARD_PARAMS" "$1" && printf %s "$2" >"$QBOARD_ATTEMPT_DIR/command" &&
    printf '%s\n' "${qboard_run_hosts[@]}" >"$QBOARD_HOSTFILE" && qboard_link_attempt
}

# A command of several parts comes twice: as it was written, and with a check after each part.
qboard_run() { # RUN ATTEMPT LABEL LINK_NAME PARAMS_JSON COMMAND [CHECKED_COMMAND FOLDER_COMMAND...]
  local qboard_folder_commands=("${@:8}")
  local root=$QBOARD_EXPERIMENT_DIR/$1 attempt=$2 parents=() code meta
  # After a requeue the directory is taken: go on to the next, unless the run had finished.
  [[ -d $root ]] || parents=("$root" "$root/checkpoints")
  until
    meta=$QBOARD_EXPERIMENT_DIR/attempts/$1.$attempt
    mkdir "${parents[@]}" "$root/$attempt"{,/.qboard} "$meta"{,/ranks} 2>/dev/null
  do
    if ! qboard_has_begun "$1" "$attempt"; then
      qboard_retry_if_full mkdir -p "$root"/{checkpoints,"$attempt/.qboard"} "$meta/ranks" && break
      echo "qboard: cannot make $root/$attempt." >&2
      return 1
    fi
    [[ ! -e $meta/finished ]] || return 0
    [[ -L $root/$attempt || ! -e $root/$attempt/.qboard/finished ]] || return 0 # in layout 1
    attempt=$((attempt + 1)) parents=()
  done
  qboard_retry_if_full qboard_choose_directory "$1" "$attempt" || return
  export QBOARD_RUN_DIR=$root/$attempt QBOARD_CHECKPOINT_DIR=$root/checkpoints QBOARD_RUN_LABEL=$3
  export QBOARD_ATTEMPT_DIR=$meta QBOARD_PARAMS=$meta/params.json QBOARD_HOSTFILE=$meta/hosts
  qboard_now
  qboard_note begin "$1" "$attempt" "$qboard_time" "${qboard_run_hosts[@]}" || return
  qboard_retry_if_full qboard_write_run_files "$5" "${7:-$6}"
  code=$?
  if ((code == 0)); then
    ln -sfn "../$1/$attempt" "$QBOARD_EXPERIMENT_DIR/run/$4"
    qboard_run_logged qboard_set_up_and_launch
    code=$?
  fi
  qboard_record "$1" "$attempt" "$code"
  code=$?
  qboard_return_code
  qboard_log_output "run $4 ended with exit code $code"
  return "$code"
}
