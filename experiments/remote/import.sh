# shellcheck shell=bash
# Listing folders of results. It is sent after outside.sh. Nothing here writes.

# Prints `work PATH`, then for each folder that matches `top PATH`, and `file SIZE CHANGED PATH` for
# its files. The last line is `done`, unless the time ran out.
list_results() { # SECONDS WORK_DIRECTORY PATTERN GLOB...
  local IFS='' deadline=$((SECONDS + $1)) folder folders
  local -A seen=()
  cd || return
  echo "work $(realpath -ms -- "$2")"
  shopt -s nullglob globstar
  # shellcheck disable=SC2206 # expanding the pattern is the point; its text is never evaluated
  if [[ -d $3 ]]; then folders=("$3") && echo literal; else folders=($3); fi
  for folder in "${folders[@]}"; do
    [[ -d $folder ]] || continue
    folder=$(realpath -- "$folder")
    [[ $folder != *$'\n'* && ! ${seen[$folder]} ]] || continue
    seen[$folder]=y
    ((SECONDS < deadline)) || return 0
    echo "top $folder"
    find_files $((deadline - SECONDS + 1)) -1 "$folder" 'file %s %T@ %p\n' "${@:4}"
    (($? != 124)) || return 0
  done
  echo 'done'
} 2>/dev/null

# Prints a line for each path on standard input: its first bytes in base64, or - if that fails.
print_configs() { # BYTES
  local path
  while IFS= read -r path; do
    if [[ -r $path ]]; then head -c "$1" -- "$path" </dev/null | base64 -w0; else printf -; fi
    echo
  done
} 2>/dev/null
