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

# Prints `SIZE TIME PATH\0` for each. Code that the run has not changed is left out: it is
# read-only once the attempt has ended, and until then no newer than the list of its files.
# What earlier attempts have left there is older than the copy of the code.
list_files() { # TEXT_IN_PATH MOST_BYTES
  local list changed=() older
  for list in ./[0-9]*/.qboard/code-files; do
    [[ -f $list.since ]] && older=(-o ! -cnewer "$list.since") || older=()
    [[ ! -f $list ]] || changed+=(\( ! -path "${list%/.qboard/*}/*" -o -cnewer "$list" "${older[@]}" \))
  done
  timeout 60 find . -path './*/.qboard/*' ! -name timeline.json ! -regex '.*/.qboard/[0-9]+' -prune -o \
    -type f -perm -u+w "${changed[@]}" -ipath "./*$1*" -printf '%s %T@ %P\0' 2>/dev/null |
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
