# shellcheck shell=bash
# What `spec/batch/watching.py` adds calls of to a batch script. The script's own shell sources it,
# so it must work under any options, and sets none. Its argument has the signals that the script
# itself sends or traps.
#
# Each program that ends adds `FLAGS EXIT_CODE TEXT` to the file `programs`, for batch.sh to judge.

{
  qboard_signals=" $1 "
  declare -A qboard_jobs=() # in the background: the shell that started each, its flags and its text
} 2>/dev/null

qboard_ran() { # FLAGS TEXT EXIT_CODE
  local signal=none
  (($3 <= 128)) || signal=$(kill -l "$3") || :
  # A script ends its own monitor, and `head` closes its pipe.
  if [[ $signal != PIPE && ($1 == t* || $qboard_signals != *" $signal "*) ]]; then
    printf '%s %s %s\n' "$1" "$3" "$2" >>"$QBOARD_ATTEMPT_DIR/programs" || :
  fi
  return "$3"
}

qboard_started() { qboard_jobs[$!]="$BASHPID $1 $2"; } # FLAGS TEXT

qboard_ended() { # PID EXIT_CODE
  local about=${qboard_jobs[$1]#* }
  unset "qboard_jobs[$1]"
  qboard_ran "${about%% *}" "${about#* }" "$2" || :
}

# Bash forgets how its jobs ended once a bare `wait` returns, so each is waited for first.
wait() {
  {
    local pid code pids=("$@")
    [[ $# != 0 && $1 != -* ]] || pids=("${!qboard_jobs[@]}")
    for pid in ${pids[@]+"${pids[@]}"}; do
      [[ ${1-} != -* && ${qboard_jobs[${pid:-0}]-} == "$BASHPID "* ]] || continue
      code=0
      builtin wait "$pid" || code=$?
      if ((code > 128)) && kill -0 "$pid"; then return "$code"; fi # a trap has run
      if ((code != 127)) || ! kill -0 "$pid"; then qboard_ended "$pid" "$code"; fi # not disowned
    done
  } 2>/dev/null
  [[ ${1-} == -* ]] || { builtin wait "$@"; return; }
  code=0
  builtin wait "$@" || code=$?
  for pid in ${pids[@]+"${pids[@]}"}; do # it does not say which job it has taken
    if [[ ${qboard_jobs[$pid]} != "$BASHPID "* ]] || kill -0 "$pid"; then continue; fi
    # It can miss a job that had already ended, which a plain `wait` still knows.
    if ((code == 127)); then builtin wait "$pid" && code=0 || code=$?; fi
    qboard_ended "$pid" "$code"
    break
  done 2>/dev/null
  return "$code"
}

# While that process lives, copies what is added to the file that is its output to the run's log.
qboard_follow() { # PID
  local file=/proc/$1/fd/1 size
  [[ -f $file ]] || return 0
  size=$(stat -Lc %s "$file") || return 0
  # Without inotify, which misses what other hosts write
  (tail -f ---disable-inotify -s 0.1 --pid="$1" -c "+$((size + 1))" /dev/fd/3 \
    >>"${QBOARD_METRICS%.jsonl}.log" &) 3<"$file" || :
}

qboard_exec_followed() { # PROGRAM ARGUMENT...
  { qboard_follow "$BASHPID"; } 2>/dev/null
  exec "$@"
}

qboard_shown() { # PROGRAM ARGUMENT...
  local code=0
  (qboard_exec_followed "$@") || code=$?
  { sleep 0.3; return "$code"; } 2>/dev/null # for the last lines, before the next program's
}

# Prints the flag with which this MPI puts the rank before each line.
qboard_label_flag() { # MPIRUN
  case $("$1" --version 2>&1 </dev/null) in
    *'Open MPI'* | *OpenRTE* | *'Spectrum MPI'*) echo --tag-output ;;
    *HYDRA* | *'Intel(R) MPI'*) echo -prepend-rank ;;
  esac
} 2>/dev/null
