# shellcheck shell=bash
# Copies a program's output to its log. Sourced by rank.sh.
#
# The program writes to a pipe and not to the file. So `> /dev/stderr` cannot truncate the log,
# and a write that fails is noticed even where the program ignores it.

QBOARD_RELAY_WAIT=60 # seconds for the last output to reach the log

# Copies standard input to standard output, and says `ready`, then `lost` or `done`, on descriptor
# REPORT. After a failed write it drops some output and tries again, so that the program goes on.
qboard_relay() { # REPORT
  echo ready >&"$1"
  until cat; do
    echo lost >&"$1"
    timeout --foreground -s KILL 2 cat >/dev/null
  done
  echo 'done' >&"$1"
}

# Fails unless all that the program wrote is in the log. A child that it has left in the background
# may keep the pipe open for ever, so an empty pipe will also do.
qboard_await_relay() { # PID REPORT
  local word until=$((SECONDS + QBOARD_RELAY_WAIT))
  while ((SECONDS < until)); do
    if read -rt 1 -u "$2" word; then
      [[ $word != ready ]] || continue
      [[ $word == 'done' ]]
      return
    fi
    if ! kill -0 "$1"; then
      read -t 0 -u "$2" || return # it was killed before it could report
    elif ! read -t 0 <"/proc/$1/fd/0"; then
      break
    fi
  done
  return 0
}
