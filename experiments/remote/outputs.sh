# shellcheck shell=bash
# Reading a run's files for their owner. A job could have put a link anywhere below the
# experiment's directory, so the shell enters a folder first and then checks where it is.

refuse() {
  echo "$1" >&2
  exit 1
}

enter() { # EXPERIMENT_DIR FOLDER
  local top
  { cd -P -- "$1" && top=$PWD && cd -P -- "./$2"; } 2>/dev/null || refuse "its directory is gone"
  [[ $PWD == "$top${2:+/$2}" ]] || refuse "its path holds a link"
}

# Prints `SIZE TIME PATH\0` for each. Code that the run has not changed is left out: it is
# read-only once the attempt has ended, and until then no newer than the list of its files.
list_files() { # TEXT_IN_PATH MOST_BYTES
  local list changed=()
  for list in ./[0-9]*/.qboard/code-files; do
    [[ ! -f $list ]] || changed+=(\( ! -path "${list%/.qboard/*}/*" -o -cnewer "$list" \))
  done
  timeout 60 find . -path './*/.qboard/*' ! -name timeline.json -prune -o \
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
