# shellcheck shell=bash
# Reading a run's files for their owner. A job could have put a link anywhere below the
# experiment's directory, so the shell enters a folder first and then checks where it is.

refuse() {
  echo "$1" >&2
  exit 1
}

enter() { # EXPERIMENT_DIR FOLDER
  local top home
  # A resumed attempt's directory is a link to an earlier one's.
  if [[ $2 =~ ^([0-9]+)/([0-9]+)(/.*)?$ ]] && home=$(readlink -- "$1/${BASH_REMATCH[1]}/${BASH_REMATCH[2]}") &&
    [[ $home != *[!0-9]* ]]; then set -- "$1" "${BASH_REMATCH[1]}/$home${BASH_REMATCH[3]}"; fi
  { cd -P -- "$1" && top=$PWD && cd -P -- "./$2"; } 2>/dev/null || refuse "its directory is gone"
  [[ $PWD == "$top${2:+/$2}" ]] || refuse "its path holds a link"
}

# Prints `SIZE TIME ./PATH\0TARGET\0` for each file and link. Code that the run has not changed is
# left out: until the attempt has ended it is no newer than the list of its files, and then it is a
# link, hard or symbolic, to the frozen file.
# What earlier attempts have left there is older than the copy of the code.
list_files() { # TEXT_IN_PATH MOST_BYTES
  local list changed=() older format='%s %T@ %p\0%l\0'
  # shellcheck disable=SC2016
  local unless_frozen='own=()
    for path; do [[ $path == ./[0-9]*/* && $path -ef ../code/${path#./*/} ]] || own+=("$path"); done
    ((${#own[@]} == 0)) || find "${own[@]}" -maxdepth 0 -printf "$0"'
  for list in ./[0-9]*/.qboard/code-files; do
    [[ -f $list.since ]] && older=(-o ! -cnewer "$list.since") || older=()
    [[ ! -f $list ]] || changed+=(\( ! -path "${list%/.qboard/*}/*" -o -cnewer "$list" "${older[@]}" \))
  done
  timeout 60 find . -path './*/.qboard/*' ! -name timeline.json ! -regex '.*/.qboard/[0-9]+' -prune -o \
    \( -type f -o -type l ! -regex './[0-9]+' \) "${changed[@]}" -ipath "./*$1*" \
    \( -type f -perm -u+w -printf "$format" -o -exec bash -c "$unless_frozen" "$format" {} + \) 2>/dev/null |
    head -c "$2"
  ((PIPESTATUS[0] != 124)) || printf 'cut'
}

# Prints the file's size on a line, then the piece unless the file is too big.
read_piece() { # NAME SKIP COUNT MOST_BYTES
  local size
  [[ ! -L $1 ]] || refuse "its path holds a link"
  [[ -e $1 ]] || refuse "it does not exist"
  [[ -f $1 ]] || refuse "it is not a regular file"
  size=$(stat -c %s -- "./$1") || exit
  echo "$size"
  ((size > $4)) ||
    dd if="./$1" bs=1M iflag=skip_bytes,count_bytes,nofollow,nonblock skip="$2" count="$3"
}
