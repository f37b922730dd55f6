# shellcheck shell=bash disable=SC2154
# For the job script of a step, which follows another experiment. A run's task sets qboard_input to
# the directory of its input run's attempt.

# The scheduler starts a held job when the jobs that it awaits have ended in any way. Unless their
# runs have succeeded, this one ends before any run begins, and the portal decides what follows.
qboard_require_success() { # JOB_DIR RUN...
  local run last
  for run in "${@:2}"; do
    last=$(grep -aoE $'\036'"(begin|end) $run .*" "$1/journal" 2>/dev/null | tail -n 1)
    [[ -e $1/cancel || ! $last =~ ^.end\ [0-9]+\ [0-9]+\ [^\ ]+\ 0\ -\ -\ - ]] || continue
    echo "qboard: run $run of the experiment that this one follows has not succeeded."
    exit 0
  done
}

qboard_take_input() {
  local folder=$qboard_input earlier
  qboard_stage setup "finding the files of the input run"
  [[ -d $folder ]] || { echo "qboard: $folder is no longer there." >&2; exit 1; }
  # An attempt that resumed an earlier one is a link to that one's directory.
  if earlier=$(readlink "$folder") && [[ $earlier =~ ^[0-9]+$ ]]; then folder=${folder%/*}/$earlier; fi
  export QBOARD_INPUT_DIR=$folder QBOARD_INPUT_CHECKPOINT_DIR=$folder QBOARD_INPUT_ROOT=$folder
  if [[ -d ${folder%/*}/checkpoints && -e ${folder%/*/*}/experiment.json ]]; then
    QBOARD_INPUT_CHECKPOINT_DIR=${folder%/*}/checkpoints QBOARD_INPUT_ROOT=${folder%/*/*}
  fi
}
