# shellcheck shell=bash disable=SC2154
# Looking at folders that qboard did not make. Nothing here writes.
#
# The portal sets qboard_globs, qboard_broad_globs and qboard_skipped from `readers/kinds.py`.

export LC_ALL=C

# Prints the files that match and have changed since then. qboard's own experiments are left out.
find_files() { # SECONDS SINCE DIRECTORY FORMAT GLOB...
  local wanted=() skipped=() glob
  for glob in "${@:5}"; do wanted+=(-o -path "$glob"); done
  for glob in "${qboard_skipped[@]}"; do skipped+=(-o -name "$glob"); done
  timeout "$1" stdbuf -oL find -H "$3" -mindepth 1 -maxdepth 24 -regextype posix-extended \
    -type d \( -regex '.*/[0-9a-f]{16,}' -exec test -e {}/layout \; "${skipped[@]}" \) -prune -o \
    -type f ! -path $'*\n*' \( -false "${wanted[@]}" \) -newermt "@$2" -printf "$4"
}

# Prints `file SIZE BORN CHANGED PATH` for each path on standard input that exists.
describe() { xargs -rd '\n' stat -c 'file %s %.9W %.9Y %n' --; } 2>/dev/null

# Describes the metrics files, those of the further globs, and their folders, which end in a slash.
# It needs `deadline`, in the shell's SECONDS.
search_folder() { # LIMIT SINCE DIRECTORY GLOB...
  ((SECONDS < deadline)) || return 0
  echo "in $3"
  find_files "$1" "$2" "$3" '%h/\n%p\n' "${qboard_globs[@]}" "${qboard_broad_globs[@]}" "${@:4}" |
    awk '!seen[$0]++ && ++count <= 40000' | describe
  ((PIPESTATUS[0] != 124)) || echo cut
} 2>/dev/null

describe_regular() { # PATH...
  local path
  for path; do [[ -L $path || ! -f $path ]] || printf '%s\n' "$path"; done | describe
}

# Prints `sum SIZE CHECKSUM PATH`, of the 4 KB before SIZE.
checksum() { # SIZE PATH
  local sum
  sum=$(dd if="$2" iflag=skip_bytes,count_bytes,nofollow,nonblock \
    skip=$(($1 > 4096 ? $1 - 4096 : 0)) count=$(($1 > 4096 ? 4096 : $1)) | cksum)
  printf 'sum %s %s %s\n' "$1" "${sum%% *}" "$2"
} 2>/dev/null

# Prints the checksums of these logs, and of the metrics files that were changed last, as they were
# at that time. A file that has changed since is left out: the job may have started meanwhile.
checksum_folder() { # TIME DIRECTORY LOG...
  local size path line
  {
    (($# < 3)) || find "${@:3}" -maxdepth 0 -type f -printf '%s %p\n'
    find_files 10 1 "$2" '%T@ %s %p\n' "${qboard_globs[@]}" "${qboard_broad_globs[@]}" |
      sort -rn | head -n 300 | cut -d' ' -f2-
  } | while read -r size path; do
    line=$(checksum "$size" "$path")
    [[ -z $(find "$path" -maxdepth 0 ! -newermt "@$1") ]] || printf '%s\n' "$line"
  done
} 2>/dev/null
