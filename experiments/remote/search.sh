# shellcheck shell=bash disable=SC2154
# Finding the metrics files that an attempt has written. Sourced by job.sh, and sent with files.sh.
#
# The portal sets qboard_globs, qboard_broad_globs and qboard_skipped from `readers/kinds.py`.
# Before the program starts, the job writes three files in the attempt's own directory, so that what
# came with the code or from an earlier job is not taken for this attempt's:
#   folders        where to search besides the run's directory
#   earlier-files  the time, then a line for each matching file that is already there
#   earlier-sums   checksums of their starts, which show whether a file was appended to or replaced
# The next attempt in the same directory adds a fourth, after which there is nothing more to find:
#   final-files    what qboard_new_files gave when that attempt began

QBOARD_BROAD_IN_FOLDER=200 # a folder with more such files holds data
QBOARD_BROAD_IN_ALL=1000
QBOARD_SUMMED=1000000 # bytes of a file

# Prints `n` or `b` for the narrow or broad glob that matched, then SIZE TIME PATH.
# Read-only files are links to the frozen code.
qboard_find() { # SECONDS SINCE RUN_DIR FOLDER...
  local narrow=() broad=() skipped=() glob
  for glob in "${qboard_globs[@]}"; do narrow+=(-o -path "$glob"); done
  for glob in "${qboard_broad_globs[@]}"; do broad+=(-o -path "$glob"); done
  for glob in "${qboard_skipped[@]}"; do skipped+=(-o -name "$glob"); done
  # A folder such as ~ contains the work directory, and so the other runs.
  timeout "$1" stdbuf -oL find -H "${@:3}" -mindepth 1 -maxdepth 24 \
    -type d \( -samefile "${3%/*/*/*}/" "${skipped[@]}" \) -prune -o ! -path $'*\n*' \( \
    \( -false "${narrow[@]}" \) -type f -perm -u+w -newermt "@$2" -printf 'n %s %T@ %p\n' -o \
    \( -false "${broad[@]}" \) -type f -perm -u+w -newermt "@$2" -printf 'b %s %T@ %p\n' \) 2>/dev/null
}

qboard_add_folder() { # PATH
  local path own
  path=$(realpath -m -- "$1") && own=$(realpath -m -- "${QBOARD_RUN_DIR%/*}") || return
  [[ $path/ == "$own"/* || $path == *$'\n'* ]] || printf '%s\n' "$path"
}

# Each argument calls qboard_add_folder for one of `metrics.paths`.
qboard_list_earlier_files() { # BASH_TEXT...
  local meta=$QBOARD_ATTEMPT_DIR text folders now found
  local PATH=${qboard_before[PATH]-}:$PATH # the set-up may have replaced it
  {
    printf '%s\n' "$QBOARD_CHECKPOINT_DIR"
    for text; do (set -u && eval "$text"); done
  } >"$meta/folders"
  mapfile -t folders <"$meta/folders"
  printf -v now '%(%s)T' -1
  found=$(qboard_find 60 1 "$QBOARD_RUN_DIR" "${folders[@]}")
  # A file server's clock may be behind this node's.
  qboard_write "$meta/earlier-files" "$((now - 3600))${found:+$'\n'}$found" || return
  [[ $found ]] || return 0
  grep -aE '^. [0-9]{1,6} ' <<<"$found" | cut -d' ' -f4- | head -n 2000 |
    xargs -rd '\n' cksum >"$meta/earlier-sums" 2>/dev/null
  grep -aE '^. [0-9]{7,} ' <<<"$found" | grep -av tfevents | sort -rnk3 | head -n 20 |
    while read -r _ _ _ text; do
      printf '%s %s\n' "$(head -c "$QBOARD_SUMMED" -- "$text" | cksum)" "$text"
    done >>"$meta/earlier-sums" 2>/dev/null
  return 0
}

# Succeeds if the file still begins with what it held before. One with no checksum is assumed to.
qboard_was_appended_to() { # ATTEMPT_DIR EARLIER_SIZE PATH
  local size=$(($2 < QBOARD_SUMMED ? $2 : QBOARD_SUMMED))
  grep -qsaF -- " $size $3" "$1/earlier-sums" || return 0
  grep -qaxF -- "$(head -c "$size" -- "$3" | cksum) $3" "$1/earlier-sums"
}

# Prints SIZE EARLIER_BYTES TIME PATH for each file that the attempt has written to.
qboard_new_files() { # SECONDS RUN_DIR ATTEMPT_DIR
  local since=1 folders=() found breadth size time path earlier count=0
  local -A sizes=() old=() in_folder=()
  [[ ! -e $3/final-files ]] || { cat "$3/final-files"; return; }
  if [[ -d $3 ]]; then
    [[ -e $3/environment ]] && read -r since <"$3/earlier-files" || return 0 # still setting up
    mapfile -t folders <"$3/folders"
    found=$(qboard_find "$1" "$since" "$2" "${folders[@]}" | grep -avxFf "$3/earlier-files")
    if [[ $found && -e $3/earlier-sums ]]; then
      while read -r _ size time path; do
        sizes[$path]=$size
        old["$size $time ${path##*/}"]=yes
      done < <(grep -ao '/[^/]*$' <<<"$found" | grep -aFf - "$3/earlier-files")
    fi
  else # layout 1, where all of the code is read-only
    found=$(qboard_find "$1" 1 "$2")
  fi
  [[ $found ]] || return 0
  while read -r breadth size time path; do
    [[ -z ${old["$size $time ${path##*/}"]-} ]] || continue # moved, or copied with its time
    if [[ $breadth == b ]]; then
      earlier=${in_folder[${path%/*}]:-0}
      ((earlier < QBOARD_BROAD_IN_FOLDER && count++ < QBOARD_BROAD_IN_ALL)) || continue
      in_folder[${path%/*}]=$((earlier + 1))
    fi
    earlier=${sizes[$path]:-0}
    ((earlier && earlier <= size)) && qboard_was_appended_to "$3" "$earlier" "$path" || earlier=0
    printf '%s %s %s %s\n' "$size" "$earlier" "$time" "$path"
  done <<<"$found"
} 2>/dev/null
