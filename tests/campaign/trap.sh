#!/bin/bash
# Stands in front of a few programs of the login node. A file in set/ springs once. One of the same
# name in sprung/ then holds the directory in which it happened.

TRAPS=${0%/*} name=${0##*/}

springs() {
  [[ -e $TRAPS/set/$1 ]] && rm "$TRAPS/set/$1" 2>/dev/null && echo "$PWD" >"$TRAPS/sprung/$1"
}

# End the sshd above this process, and nothing else.
cut_connection() {
  local pid=$$ program parent
  while read -r _ program _ parent _ <"/proc/$pid/stat" && [[ $program != '(sshd'* ]]; do
    pid=$parent
  done
  kill -KILL "$pid"
}

time_out() {
  case $name in
    sbatch) echo 'sbatch: error: Socket timed out on send/recv operation' ;;
    qsub) echo 'Unable to run job: failed receiving gdi request response for mid=1' ;;
  esac >&2
  exit 1
}

case $name in
  mkdir) if [[ $1 == */submit-* ]] && springs cut-before-submit; then cut_connection; kill -KILL 0; fi ;;
  base64) if springs cut-after-submit; then cut_connection; fi ;;
  dd) if springs cut-in-mid-read; then /usr/bin/dd "$@" | head -c 70; cut_connection; fi ;;
  find) # the portal reaches a rank's files through a link
    if [[ -s $TRAPS/set/look && $(realpath -mq -- "$@") == *"$(<"$TRAPS/set/look")"* ]]; then
      springs look
    fi
    ;;
  squeue) [[ ! -e $TRAPS/blind ]] || { echo 'squeue: error: Socket timed out' >&2; exit 1; } ;;
  sbatch | qsub)
    if springs cut-as-submit-begins; then
      cut_connection
      kill -KILL 0
    elif springs cut-as-submit-ends; then
      "/usr/bin/$name" "$@" >/dev/null
      cut_connection
      kill -KILL 0
    elif springs submit-times-out; then
      "/usr/bin/$name" "$@" >/dev/null
      time_out
    elif springs submit-arrives-late; then
      time_out
    fi
    ;;
esac
exec "/usr/bin/$name" "$@"
