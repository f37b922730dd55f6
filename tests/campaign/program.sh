#!/bin/bash
# What every run executes: program.sh LEDGERS POINTS PAUSE EXIT_CODE
# Its ledger is on another disk than its work, and the portal knows nothing of it.

attempt=${QBOARD_RUN_DIR##*/} run=${QBOARD_RUN_DIR%/*}
ledger=$1/$QBOARD_EXPERIMENT_ID-${run##*/}
exec 3>>"$QBOARD_METRICS" 4<> <(:)

finish() {
  echo "end $attempt $1" >>"$ledger"
  exit "$1"
}

echo "begin $attempt ${QBOARD_JOB_DIR##*/} $QBOARD_METRICS" >>"$ledger"
for ((step = 0; step < $2; step++)); do
  # A fault can keep its target half-way.
  while ((step >= $2 / 2)) && [[ -e $ledger.hold ]]; do read -rt 0.2 -u 4; done
  echo "{\"step\": $step, \"loss\": $attempt$RANDOM.5}" >&3 || finish 28
  echo "working on part $step"
  read -rt "$3" -u 4
done
finish "$4"
