# shellcheck shell=bash
# The checks that `spec/checks.py` adds to a command of several parts. This is evaluated in the
# command's own shell, so it must work under any options, and sets none.
#
# KINDS has a letter for each member of a pipeline:
#   p  a program: any exit code but 0 is a failure
#   q  a query, such as grep: 1 is an answer
#   h  a query that may leave its input unread, such as head: it then gives 141
#   w  wait: the signals that the command sends or traps are no failure
#   i  ignored, after `set +o pipefail`

declare -A qboard_jobs=() # the shell that started each

qboard_begin() { qboard_signals=" $1 "; } # OWN_SIGNALS

qboard_is_own_signal() { # EXIT_CODE
  (($1 > 128)) && [[ $qboard_signals == *" $(kill -l "$1" 2>/dev/null) "* ]]
}

# Gives the code of the last member that failed, and keeps it in qboard_failure. With none, it gives
# the last member's answer. The last argument is there so that `$_` survives the call.
qboard_status() { # KINDS EXIT_CODE... LAST_ARGUMENT
  local kinds=$1 codes=("${@:2}") index code
  qboard_failure=0
  for ((index = ${#kinds} - 1; index >= 0; index--)); do
    code=${codes[index]}
    case ${kinds:index:1}$code in
      ?0 | q1 | h1 | i*) continue ;;
      w*) if qboard_is_own_signal "$code"; then continue; fi ;;
      h141) codes[index]=0 && break ;;
      # A reader has left early, so whatever wrote to it could not finish.
      ?141) if ((index < ${#kinds} - 1)); then break; fi ;;
    esac
    qboard_failure=$code
    return "$code"
  done
  return "${codes[${#kinds} - 1]}"
}

qboard_check() { # PART, then as qboard_status
  local code=0
  qboard_status "${@:2}" || code=$?
  ((qboard_failure)) || return "$code"
  if ((BASHPID == $$)); then
    printf '%s\n' "$1" >|"${QBOARD_ATTEMPT_DIR-}/ranks/${QBOARD_RANK-}.part" || :
  fi
  exec 2>&1 # the call hides its trace, which must not silence the command's EXIT trap
  exit "$code"
}

# Python reports a closed pipe with exit code 1, as does any program where SIGPIPE is ignored.
qboard_left_input() {
  local code=$?
  if ((code == 0)) && read -rN 1 _; then return 141; fi
  return "$code"
}

qboard_started() { qboard_jobs[$!]=$BASHPID; } 2>/dev/null

# Bash's own gives 0 without arguments, and with several only the code of the last.
qboard_wait() { # as wait
  local pid code first=0 pids=("$@")
  if [[ ${1-} == -* ]]; then
    qboard_jobs=() # it does not say which job it has taken
    wait "$@"
    return
  fi
  if (($# == 0 && ${#qboard_jobs[@]})); then
    for pid in $(printf '%s\n' "${!qboard_jobs[@]}" | sort -n); do
      [[ ${qboard_jobs[$pid]} != "$BASHPID" ]] || pids+=("$pid")
    done
  fi
  for pid in ${pids[@]+"${pids[@]}"}; do
    code=0
    wait "$pid" || code=$?
    if ((code >= 127)) && kill -0 "$pid" 2>/dev/null; then
      ((code == 127)) || return "$code" # a trap has run
      code=0                            # it was disowned
    fi
    unset "qboard_jobs[$pid]"
    if (($# == 0)) && qboard_is_own_signal "$code"; then code=0; fi
    ((first)) || first=$code
  done
  (($#)) || wait || return
  return "$first"
}
