# shellcheck shell=bash
# Looking at the files of running jobs. The lists arrive on standard input, one entry on a line.

# Prints SIZE PATH for each regular file named, and for each output file below each directory
# named (those end in a slash). Files of the snapshot are read-only, which leaves them out.
survey() {
  local list
  list=$(cat)
  # shellcheck disable=SC2016
  grep -v '/$' <<<"$list" | xargs -rd '\n' sh -c \
    'find "$@" -maxdepth 0 -type f -printf "%s %p\n"' sh 2>/dev/null
  # shellcheck disable=SC2016
  grep '/$' <<<"$list" | xargs -rd '\n' sh -c 'skip=$0; find "$@" -maxdepth 8 -type f -perm -u+w \
    ! -path "$skip" \( -name "*tfevents*" -o -path "*/.qboard/ranks/*@*" -o -path "*/.qboard/launch.log" \
    -o -path "*/.qboard/timeline-summary.json" \) -printf "%s %p\n"' $'*\n*' 2>/dev/null | head -n 100000
  return 0
}

# For each line OFFSET COUNT PATH, prints those bytes, then MARK and whether they could be read.
fetch() { # MARK
  local offset count path
  while IFS= read -r path; do
    offset=${path%% *} path=${path#* }
    count=${path%% *} path=${path#* }
    if dd if="$path" bs=1M iflag=skip_bytes,count_bytes,nofollow,nonblock skip="$offset" \
      count="$count" 2>/dev/null; then printf '%s+' "$1"; else printf '%s-' "$1"; fi
  done
}
