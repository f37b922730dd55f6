# shellcheck shell=bash disable=SC2154
# Records what a run ran with. Sourced by rank.sh. A failure here is silent, and costs only the record.
#
# The files are beside the ranks' logs. Tabs separate the fields of their lines:
#
#   software@0.provenance, by rank 0 and sitecustomize.py
#     modules LOADEDMODULES
#     image PATH BYTES TIME_OF_CHANGE
#     python KEY EXECUTABLE VERSION LOADEDMODULES IMAGE OUTSIDE_SCRIPT PACKAGE...   once for each KEY
#     start TIME PID KEY, stop TIME PID, for each Python process
#     end TIME
#   gpus@HOST.provenance, by the first rank of each host that has a tool for GPUs
#     visible CUDA_VISIBLE_DEVICES
#     TOOL LINE_OF_ITS_OUTPUT

qboard_software=$QBOARD_ATTEMPT_DIR/ranks/software@0.provenance

qboard_add_software() { local IFS=$'\t' && printf '%s\n' "${*//$'\n'/ }" >>"$qboard_software"; }

# Sets qboard_text to the command, the batch script and the first few shell scripts that they name.
qboard_read_command() {
  local files=("$QBOARD_ATTEMPT_DIR/command" "$QBOARD_START_DIR"/.qboard-*) index text word words
  qboard_text=''
  for ((index = 0; index < ${#files[@]} && index < 12; index++)); do
    [[ -f ${files[index]} ]] || continue
    read -rN 100000 text <"${files[index]}"
    qboard_text+=$text
    [[ $text == *.sh* ]] || continue
    IFS=$' \t\n;&|()"\'' read -rd '' -a words <<<"$text"
    for word in "${words[@]}"; do
      # shellcheck disable=SC2016,SC2088
      case $word in
        '~/'*.sh | '$HOME/'*.sh) files+=("${HOME-}/${word#*/}") ;;
        /*.sh) files+=("$word") ;;
        *.sh) files+=("$QBOARD_WORKING_DIR/$word") ;;
      esac
    done
  done
}

qboard_export_hook() { # BIN FILE
  [[ ${PYTHONPATH-} ]] || export QBOARD_MODULES_WITHOUT_PYTHONPATH=${LOADEDMODULES-}
  export QBOARD_PROVENANCE=$2 PYTHONPATH=$1${PYTHONPATH:+:$PYTHONPATH}
}

# A command that reads or sets PYTHONPATH must find it as it was, so it gets no hook.
qboard_prepare_provenance() {
  local qboard_text isolated='python[0-9.]*[^ ]* +(-[A-Za-z]+ +)*-[A-Za-z]*[IES]'
  qboard_is_hooked='' qboard_first_look=500
  ((QBOARD_RANK == 0)) && qboard_add_software modules "${LOADEDMODULES-}" || return 0
  qboard_read_command
  [[ $qboard_text == *PYTHONPATH* || $QBOARD_BIN == *:* ]] || qboard_is_hooked=yes
  [[ $qboard_is_hooked && ! $qboard_text =~ $isolated ]] || qboard_first_look=4
} 2>/dev/null

# For the shell that is about to start `command`. An image may have a PYTHONPATH of its own.
qboard_hook_python() {
  [[ $qboard_is_hooked ]] || return 0
  if [[ ${QBOARD_CONTAINER-} ]]; then
    local definition
    definition=$(declare -f qboard_export_hook)
    printf -v command 'eval %q; qboard_export_hook %q %q; %s' \
      "$definition" "$QBOARD_BIN" "$qboard_software" "$command"
  else
    qboard_export_hook "$QBOARD_BIN" "$qboard_software"
  fi
}

qboard_is_below() { # PID ANCESTOR
  local pid=$1 stat
  while ((pid > 1 && pid != $2)) && read -r stat <"/proc/$pid/stat"; do
    stat=${stat##*) ? } && pid=${stat%% *}
  done
  ((pid == $2))
}

# Asks the interpreter of a running process for its packages, with that process's options, variables
# and directory. What srun starts is not below the program, but has its variables.
qboard_ask_python() { # PID PROGRAM_PID COMMAND...
  local entry word variables=() options=() image='' is_own='' enter=()
  while IFS= read -rd '' entry; do
    case $entry in
      QBOARD_PROVENANCE=*) continue ;;
      "QBOARD_ATTEMPT_DIR=$QBOARD_ATTEMPT_DIR") is_own=yes ;;
      APPTAINER_CONTAINER=* | SINGULARITY_CONTAINER=*) image=${entry#*=} ;;
    esac
    variables+=("$entry")
  done <"/proc/$1/environ"
  [[ $is_own ]] || qboard_is_below "$1" "$2" || return
  ! grep -qP "^start\t\S+\t$1\t" "$qboard_software" || return 0
  for word in "${@:4}"; do
    [[ $word =~ ^-[A-Za-z]+$ && $word != *[cm]* ]] || break
    [[ $word != *[IESs]* ]] || options+=("-${word//[^IESs]/}")
  done
  if [[ ! /proc/$1/root -ef / && -d /proc/$1/root ]]; then
    [[ $image ]] || return 0 # its paths would mean other files here
    enter=("$(command -v apptainer || command -v singularity)" exec --bind "$QBOARD_EXPERIMENT_DIR" "$image")
  fi
  watched+=("$1")
  qboard_moment
  ( # The variables may be secrets, so they are not passed as arguments, which every user can see.
    cd -P "/proc/$1/cwd" || cd "$QBOARD_WORKING_DIR" || exit
    # shellcheck disable=SC2016
    timeout --foreground -s KILL 60 "${enter[@]}" env -i bash --norc -c \
      'while IFS= read -rd "" entry; do export "$entry"; done; exec "$@"' - \
      "$3" "${options[@]}" "$QBOARD_BIN/sitecustomize.py" "$qboard_software" "$1" "$moment" "${@:3:4}" \
      < <(printf '%s\0' "${variables[@]}")
  ) &
}

qboard_moment() { moment=${EPOCHREALTIME:-$(date +%s.%N)} && moment=${moment/,/.}; }

# Looks for Pythons that did not import the hook. The pauses grow with the time, to a minute.
qboard_watch_pythons() { # PROGRAM_PID
  local pause=$qboard_first_look waited=0 seconds last pid pids word words index watched=() moment
  local -A seen=()
  while printf -v seconds %d.%03d $((pause / 1000)) $((pause % 1000)); do
    read -rt "$seconds" -u "$qboard_over"
    (($? > 128)) && kill -0 "$1" || return
    waited=$((waited + pause))
    pause=$((qboard_first_look + waited / (qboard_first_look < 100 ? 20 : 2)))
    pause=$((pause < 60000 ? pause : 60000))
    for index in "${!watched[@]}"; do
      [[ ! -d /proc/${watched[index]} ]] || continue
      qboard_moment && qboard_add_software stop "$moment" "${watched[index]}"
      unset "watched[$index]"
    done
    read -r _ _ _ _ last </proc/loadavg # the newest process
    if ((waited < 10000 && last >= $1 && last - $1 < 1000)); then
      pids=() && for ((pid = $1; pid <= last; pid++)); do pids+=("$pid"); done
    else
      pids=(/proc/[0-9]*)
    fi
    for pid in "${pids[@]#/proc/}"; do
      [[ -O /proc/$pid ]] || continue
      IFS= read -rd '' word <"/proc/$pid/cmdline" || continue
      [[ ${word##*/} =~ ^(python|pypy)[0-9.]*t?$ ]] || continue
      words=()
      while IFS= read -rd '' word; do words+=("$word"); done <"/proc/$pid/cmdline"
      word=${words[*]:0:3} # the same for a data loader's workers
      [[ $word && -z ${seen[$word]-} && ${#seen[@]} -lt 20 ]] || continue
      ! qboard_ask_python "$pid" "$1" "${words[@]}" || seen[$word]=yes
    done
  done
}

qboard_ask_gpu_tool() { # TOOL ARGUMENT...
  local said
  said=$(timeout --foreground -s KILL 30 "$@") || return
  printf '%s\t%s\n' "$1" "${said//$'\n'/$'\n'$1$'\t'}"
}

qboard_describe_gpus() {
  [[ -z ${CUDA_VISIBLE_DEVICES+set} ]] || printf 'visible\t%s\n' "$CUDA_VISIBLE_DEVICES"
  qboard_ask_gpu_tool nvidia-smi --query-gpu=index,uuid,name,driver_version --format=csv,noheader
  qboard_ask_gpu_tool rocm-smi --showproductname --showdriverversion --json
  qboard_ask_gpu_tool xpu-smi discovery -d 0 -j
}

qboard_claim_file() { local code; set -C; true >"$1"; code=$?; set +C; return "$code"; } # PATH

qboard_start_provenance() { # PROGRAM_PID
  local gpus=$QBOARD_ATTEMPT_DIR/ranks/gpus@$QBOARD_HOST.provenance
  qboard_recorder=''
  { hash nvidia-smi || hash rocm-smi || hash xpu-smi; } && qboard_claim_file "$gpus" || gpus=''
  [[ $gpus || $QBOARD_RANK == 0 ]] || return 0
  exec {qboard_over}<> <(:) {qboard_recorded}<> <(:)
  (
    trap '' HUP INT TERM XCPU USR1 USR2 XFSZ
    [[ -z $gpus ]] || qboard_describe_gpus >>"$gpus" &
    if ((QBOARD_RANK == 0)); then
      [[ -z ${QBOARD_CONTAINER-} ]] || qboard_add_software image "$QBOARD_CONTAINER" \
        "$(stat -Lc $'%s\t%Y' -- "$QBOARD_CONTAINER")"
      qboard_watch_pythons "$1"
    fi
    wait
    echo >&"$qboard_recorded"
  ) >/dev/null 2>&1 </dev/null {errors}>&- &
  qboard_recorder=$!
  disown $!
}

# A run that is over before the tools have answered waits a second for them at most.
qboard_finish_provenance() {
  local moment
  [[ $qboard_recorder ]] || return 0
  echo >&"$qboard_over"
  ((QBOARD_RANK)) || { qboard_moment && qboard_add_software end "$moment"; }
  read -rt 1 -u "$qboard_recorded" || qboard_signal_tree KILL "$qboard_recorder"
}
