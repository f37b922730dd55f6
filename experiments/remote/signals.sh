# shellcheck shell=bash
# Waits for a child while passing signals on to it.
#
# Children get no process group of their own, because Grid Engine and Cobalt end a job by its
# group. Signals follow the process tree instead.

# Signal a process and all below it. A rank's wrapper forwards for itself, unless it is killed.
qboard_signal_tree() { # SIGNAL PID
  local pids
  pids=$(cat /proc/[0-9]*/stat 2>/dev/null | awk -v root="$2" -v signal="$1" '
    function walk(pid,  count, below, i) {
      print pid
      if (wrapper[pid] && pid != root && signal != "KILL") return
      count = split(children[pid], below, " ")
      for (i = 1; i <= count; i++) walk(below[i])
    }
    { pid = $1; wrapper[pid] = $2 == "(qboard-rank)"; sub(/.*\) /, ""); children[$2] = children[$2] " " pid }
    END { walk(root) }')
  # shellcheck disable=SC2086
  kill -"$1" $pids 2>/dev/null
}

# Signal the topmost programs at or below PID that have a handler, and note the warning; or fail.
# The signal would kill the others: the `tee` beside a training script, or its data loaders.
qboard_warn() { # SIGNAL PID
  local pids
  pids=$(grep -E '^(Name|PPid|SigCgt):' /proc/[0-9]*/status 2>/dev/null |
    awk -F '[/:\t]+' -v root="$2" -v bit="$(($(kill -l "$1") - 1))" '
      function walk(pid,  count, below, i, digit) {
        digit = substr(caught[pid], length(caught[pid]) - int(bit / 4), 1)
        if (digit != "" && int((index("0123456789abcdef", digit) - 1) / 2 ^ (bit % 4)) % 2) {
          print pid
          if (name[pid] !~ /^(ba|da|z|k)?sh$/) return # a shell waits for its command first
        }
        count = split(children[pid], below, " ")
        for (i = 1; i <= count; i++) walk(below[i])
      }
      $5 == "Name" { name[$3] = $6 }
      $5 == "PPid" { children[$6] = children[$6] " " $3 }
      $5 == "SigCgt" { caught[$3] = $6 }
      END { walk(root) }')
  [[ $pids ]] || return
  : >"$QBOARD_ATTEMPT_DIR/ranks/$QBOARD_RANK.warned" # first, as the program may exit at once
  # shellcheck disable=SC2086
  kill -"$1" $pids 2>/dev/null
}

qboard_forward() { # SIGNAL
  qboard_interrupted=yes
  # USR1 and USR2 are warnings to the program. The others mean that it is being ended.
  [[ $1 == USR* ]] || qboard_signal=${qboard_signal:-$1}
  [[ -z $qboard_child ]] || "${qboard_signal_child:-qboard_signal_tree}" "$1" "$qboard_child"
}

qboard_catch_signals() {
  local name
  qboard_signal='' qboard_child=''
  for name in HUP INT TERM XCPU USR1 USR2; do
    # shellcheck disable=SC2064
    trap "qboard_forward $name" "$name"
  done
}

# Gives the child's exit status, however many signals arrive meanwhile.
qboard_wait() { # PID
  local code=255 status
  qboard_child=$1 qboard_interrupted=yes
  [[ -z $qboard_signal ]] || qboard_signal_tree "$qboard_signal" "$1"
  while [[ $qboard_interrupted ]]; do
    qboard_interrupted=''
    wait "$1" 2>/dev/null
    status=$?
    # Where one signal both ends the child and interrupts `wait`, bash 5.2 may forget the status.
    # It then gives -1, and the interrupted call has given what the child would have.
    ((status < 0)) || code=$status
    # It also takes that child for running, so another `wait` would last as long as any other child.
    if [[ $qboard_interrupted ]] && ! kill -0 "$1" 2>/dev/null; then
      [[ $'\n'$(jobs -rp)$'\n' != *$'\n'$1$'\n'* ]] || break
    fi
  done
  qboard_child=''
  return "$code"
}
