#!/bin/bash
# What every run executes: program.sh LEDGERS POINTS PAUSE EXIT_CODE [SETTING [SEED]]
# Its ledger is on another disk than its work, and the portal knows nothing of it.
# Of a setting's seeds, only seed 2 exits with that code.

if [[ ${HAND_RUN-} ]]; then # the portal did not start it
  ledger=$1/$HAND_RUN attempt=1 job=${HAND_RUN%-*} metrics=$HAND_METRICS
else
  run=${QBOARD_RUN_DIR%/*}
  ledger=$1/$QBOARD_EXPERIMENT_ID-${run##*/} attempt=${QBOARD_RUN_DIR##*/}
  job=${QBOARD_JOB_DIR##*/} metrics=$QBOARD_METRICS
fi
exec 3>>"$metrics" 4<> <(:)

finish() {
  echo "end $attempt $1 $EPOCHREALTIME" >>"$ledger"
  exit "$1"
}

cd -P . || exit
echo "begin $attempt $job $metrics $EPOCHREALTIME $2 $PWD ${QBOARD_INPUT_DIR:--} ${5:--} ${6:--}" >>"$ledger"
for ((step = 0; step < $2; step++)); do
  # A fault can keep its target half-way.
  while ((step >= $2 / 2)) && [[ -e $ledger.hold ]]; do read -rt 0.2 -u 4; done
  echo "{\"step\": $step, \"loss\": $attempt$RANDOM.5}" >&3 || finish 28
  echo "working on part $step"
  read -rt "$3" -u 4
done
finish $((${6:-2} == 2 ? $4 : 0))
