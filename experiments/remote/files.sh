# shellcheck shell=bash
# Looking at the files of running jobs. The lists arrive on standard input, one entry on a line.

# Prints SIZE PATH for each regular file named, and for each output file below each directory
# named (those end in a slash). Files of the snapshot are read-only, which leaves them out.
# The search for event files is given SECONDS, and takes the directories in random order, so one
# that holds a data set hides no other's files for long.
# shellcheck disable=SC2016
survey() { # SECONDS
  local list
  list=$(cat)
  grep -v '/$' <<<"$list" | xargs -rd '\n' sh -c \
    'find "$@" -maxdepth 0 -type f -printf "%s %p\n"' sh 2>/dev/null
  sed -n 's|\(.*\)/$|\1/.qboard\n\1/.qboard/ranks/|p' <<<"$list" |
    xargs -rd '\n' sh -c 'find "$@" -maxdepth 1 -type f ! -path "$0" \
    \( -name "*@*" -o -name launch.log -o -name timeline-summary.json \) -printf "%s %p\n"' \
    $'*\n*' 2>/dev/null | head -n 100000
  grep '/$' <<<"$list" | shuf | timeout "$1" xargs -rd '\n' sh -c 'stdbuf -oL find "$@" -maxdepth 8 \
    -name "*tfevents*" -type f -perm -u+w ! -path "$0" -printf "%s %p\n"' $'*\n*' 2>/dev/null |
    head -n 50000
  return 0
}

# For each line OFFSET COUNT PATH, prints those bytes, then MARK and whether they could be read.
# Each is followed by a line that is empty, or has a second name of the file, to be read once
# PATH is gone. That is made as a hard link if need be.
fetch() { # MARK
  local offset count path link
  while IFS= read -r path && IFS= read -r link; do
    offset=${path%% *} path=${path#* }
    count=${path%% *} path=${path#* }
    if [[ $link && ! $path -ef $link ]]; then
      if [[ -e $path ]]; then ln -fT -- "$path" "$link" 2>/dev/null; else path=$link; fi
    fi
    if dd if="$path" bs=1M iflag=skip_bytes,count_bytes,nofollow,nonblock skip="$offset" \
      count="$count" 2>/dev/null; then printf '%s+' "$1"; else printf '%s-' "$1"; fi
  done
}
