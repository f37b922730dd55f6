# shellcheck shell=bash disable=SC2154
# The directory that an attempt starts in. Sourced by job.sh.
#
# An attempt that follows an interrupted one starts where that one did, and <run>/<attempt> is a
# link to there. A run's task may set these before it calls qboard_run:
#   qboard_first_attempt  the attempt at which the run was last rerun; none resumes an earlier one
#   qboard_starts_clean   that rerun is to have an empty directory for checkpoints too
#   qboard_continues      the directory of the finished attempt whose files the run starts with

QBOARD_KEPT_BYTES=$((2 ** 28)) # of one attempt's metrics files; further ones get a hard link

qboard_has_begun() { # RUN ATTEMPT
  [[ -e $QBOARD_EXPERIMENT_DIR/attempts/$1.$2/hosts ]] ||
    [[ -e $QBOARD_EXPERIMENT_DIR/$1/$2/.qboard/ranks ]] # in layout 1
}

# Sets QBOARD_START_DIR and QBOARD_LINKS_DIR, and qboard_previous to the attempt that is resumed.
qboard_choose_directory() { # RUN ATTEMPT
  local root=$QBOARD_EXPERIMENT_DIR/$1 number
  export QBOARD_START_DIR=$root/$2 QBOARD_LINKS_DIR=$root/$2/.qboard
  qboard_previous=''
  for ((number = $2 - 1; number >= ${qboard_first_attempt:-1}; number--)); do
    qboard_has_begun "$1" "$number" || continue
    qboard_previous=$number
    [[ ! -L $root/$number ]] || number=$(readlink "$root/$number")
    QBOARD_START_DIR=$root/$number QBOARD_LINKS_DIR=$root/$number/.qboard/$2
    [[ -L $root/$2 ]] || rmdir "$root/$2"{/.qboard,}
    mkdir -p "$QBOARD_LINKS_DIR" && ln -sfT "$number" "$root/$2"
    return
  done
}

# The portal may not yet have read an attempt's metrics files when the next one changes them. So
# they are kept as that attempt left them, with their list, and the portal reads those instead.
qboard_keep_metrics_files() { # ATTEMPT
  local directory=${QBOARD_RUN_DIR%/*}/$1 meta=${QBOARD_ATTEMPT_DIR%.*}.$1
  local found size path kept room=$QBOARD_KEPT_BYTES
  [[ ! -e $meta/final-files ]] || return 0
  found=$(qboard_new_files 600 "$directory" "$meta")
  while read -r size _ _ path && [[ $path ]]; do
    kept=$meta/kept/${path#"$directory/"}
    mkdir -p "${kept%/*}" || return
    # These are named after their process, so no later attempt writes to them.
    if [[ $path == *tfevents* || $path == *.wandb ]] || ((size > room)); then
      ln -fT -- "$path" "$kept" 2>/dev/null
    elif cp -T --reflink=auto -- "$path" "$meta/copy"; then
      mv -fT "$meta/copy" "$kept"
      room=$((room - size))
    fi
  done < <(sort -n <<<"$found")
  mkdir -p "$meta" && qboard_replace "$meta/final-files" printf %s "${found:+$found$'\n'}"
}

# Copies what a finished attempt has written, and its run's checkpoints. The originals stay as they are.
qboard_copy_continued() { # ATTEMPT_DIR
  local code=${1%/*/*}/code checkpoints=${1%/*}/checkpoints name
  [[ -d $1 ]] || { echo "qboard: $1 is no longer there." >&2; return 1; }
  (
    set -o pipefail
    cd "$1" && find . -mindepth 1 -path ./.qboard -prune -o \( ! -type d -o -empty \) \
      ! -type s ! -lname '.qboard/*' -print0 |
      while IFS= read -rd '' name; do [[ $name -ef $code/$name ]] || printf '%s\0' "$name"; done |
      xargs -0r cp -a --reflink=auto --remove-destination --parents -t "$QBOARD_START_DIR"
  ) || return
  [[ ! -d $checkpoints ]] || cp -aT --reflink=auto "$checkpoints" "$QBOARD_CHECKPOINT_DIR"
}

qboard_set_checkpoints_aside() {
  local aside=$QBOARD_CHECKPOINT_DIR-before-$qboard_first_attempt
  [[ ! -e $aside ]] || return 0
  mv -T "$QBOARD_CHECKPOINT_DIR" "$aside" && mkdir "$QBOARD_CHECKPOINT_DIR" &&
    echo "qboard: the earlier checkpoints were moved to $aside."
}

# Enters the attempt's directory, and fills it.
qboard_prepare_directory() {
  local copied=${QBOARD_ATTEMPT_DIR%.*}.${QBOARD_START_DIR##*/}/copied
  qboard_stage setup "keeping the files of the attempt before"
  [[ -z $qboard_previous ]] || qboard_retry_if_full qboard_keep_metrics_files "$qboard_previous" || return
  [[ $qboard_previous || -z ${qboard_starts_clean-} ]] || qboard_set_checkpoints_aside || return
  qboard_stage setup "copying the code"
  cd "$QBOARD_START_DIR" && qboard_copy_code || return
  [[ ${qboard_continues-} && ! -e $copied ]] || return 0
  qboard_stage setup "copying $qboard_continues, the files of the run that it continues"
  qboard_retry_if_full qboard_copy_continued "$qboard_continues" && : >"$copied"
}
