# shellcheck shell=bash
# Reads the files of running jobs. It is sent after search.sh, with a list on standard input.

declare -A exporters=()

# Prints SIZE PATH for each regular file named. A name that ends in a slash is an attempt's directory:
# its ranks' files are listed in the same way, and its metrics files are searched for.
# The portal defines other_calls, which calls export_rows, print_time and print_folders.
# shellcheck disable=SC2016
stat_files() { # SECONDS
  local list
  list=$(cat)
  grep '/$' <<<"$list" | print_links |
    xargs -rd '\n' sh -c 'find "$@" -maxdepth 1 -type f ! -path "$0" \
    \( -name "*@*" -o -name launch.log -o -name timeline-summary.json \) -printf "%s %p\n"' \
    $'*\n*' 2>/dev/null | head -n 100000
  grep '/$' <<<"$list" | shuf | search "$1"
  deadline=$((SECONDS + $1))
  other_calls
  grep -v '/$' <<<"$list" | xargs -rd '\n' sh -c \
    'find "$@" -maxdepth 0 -type f -printf "%s %p\n"' sh 2>/dev/null
  return 0
}

# For each attempt's directory, prints where its own files are linked: see record.sh.
print_links() {
  local directory links
  while IFS= read -r directory; do
    directory=${directory%/}
    links=$directory/.qboard
    [[ ! -L $directory ]] || links+=/${directory##*/}
    printf '%s\n' "$links" "$links/ranks/"
  done
}

# Sets meta to the directory of the attempt's own files.
find_meta() { # RUN_DIR
  local run=${1%/*}
  meta=${run%/*}/attempts/${run##*/}.${1##*/}
}

# The directories come in random order, so one that holds a data set does not always use up the time.
search() { # SECONDS
  local directory meta found room=$((2 ** 23)) deadline=$((SECONDS + $1))
  while IFS= read -r directory; do
    directory=${directory%/}
    if ((SECONDS >= deadline || room <= 0)); then
      echo "later $directory"
      continue
    fi
    find_meta "$directory"
    found=$(qboard_new_files "$1" "$directory" "$meta" </dev/null)
    ((${#found} < 2 ** 21)) || { found=${found:0:2**21} && found=${found%$'\n'*}; }
    room=$((room - ${#found}))
    [[ -z $found ]] || printf 'in %s\nfound %s\n' "$directory" "${found//$'\n'/$'\n'found }"
  done
}

print_time() { find "$1" -maxdepth 0 -printf 'time %T@ %p\n' 2>/dev/null; } # PATH

# Prints the folders that an attempt searches, each with the time at which the attempt started.
print_folders() { # RUN_DIR
  local meta since folder
  find_meta "$1"
  [[ -e $meta/environment ]] && since=$(find "$meta/folders" -printf %T@ 2>/dev/null) || return
  echo "in $1"
  while IFS= read -r folder; do printf 'folder %s %s\n' "$since" "$folder"; done <"$meta/folders"
}

add_exporter() { exporters[$1]=$2; } # NAME PYTHON_TEXT

# Appends a database's new rows to TARGET. TARGET.time is from before the last export that succeeded.
export_rows() { # EXPORTER SINCE SOURCE TARGET IS_LAST KEPT_COPY
  [[ ! -e $6 ]] || set -- "${@:1:2}" "$6" "${@:4}"
  if [[ -e $3 && ($5 || ! $4.time -nt $3 || -e $3-wal) ]]; then
    ((SECONDS < deadline)) && : >"$4.next" || return
    # shellcheck disable=SC2094
    timeout 30 "$(command -v python3 || echo /usr/libexec/platform-python)" -I -c "${exporters[$1]}" \
      --since "$2" --after-file "$4" "$3" >>"$4" && mv -f "$4".{next,time} || return
  fi
  echo "exported $4"
} 2>/dev/null

# For each line OFFSET COUNT PATH, prints those bytes, then MARK and whether they could be read.
# Each is followed by a line that is empty, or has a second name of the file, to be read once
# PATH is gone. That is made as a hard link if need be. It may follow a line `kept COPY`, which says
# where a later attempt keeps the file as it was. That copy is read if it exists.
fetch() { # MARK
  local offset count path link kept
  while IFS= read -r path; do
    kept=''
    if [[ $path == 'kept '* ]]; then kept=${path#kept } && IFS= read -r path; fi
    IFS= read -r link || return 0
    offset=${path%% *} path=${path#* }
    count=${path%% *} path=${path#* }
    if [[ -e $kept ]]; then
      path=$kept
    elif [[ $link && ! $path -ef $link ]]; then
      if [[ -e $path ]]; then ln -fT -- "$path" "$link" 2>/dev/null; else path=$link; fi
    fi
    if dd if="$path" bs=1M iflag=skip_bytes,count_bytes,nofollow,nonblock skip="$offset" \
      count="$count" 2>/dev/null; then printf '%s+' "$1"; else printf '%s-' "$1"; fi
  done
}
