# shellcheck shell=bash
# Make an experiment's directory. Every step may be repeated. The first line printed is `frozen`
# (then the directory, the code's hash and the commit), `pending`, `code` (it cannot be copied),
# `damaged` (then the hash that it had) or `workdir`.

FREEZE_MINUTES=30

enter() { # DIRECTORY
  mkdir -p "$1"/{bin,jobs,run} && cd "$1" && return
  echo workdir
  exit 1
}

put() { # NAME MODE TEXT
  (umask 077 && printf %s "$3" >"$1.$$") && chmod "$2" "$1.$$" && mv -f "$1.$$" "$1" && return
  echo workdir
  exit
}

put_missing() { [[ -s $1 ]] || put "$@"; }

# Before more runs of code that was frozen earlier. Once it is found damaged, it is not read again.
check() { # TRY
  # shellcheck source=experiments/remote/code.sh
  source bin/code.sh
  if [[ -d code && ! -e damaged-$1 ]] && qboard_check_code "$PWD" >/dev/null; then
    report code 0
    return
  fi
  : >"damaged-$1"
  echo damaged
  [[ ! -e checksums ]] || qboard_code_hash <checksums
}

# A big upload arrives in parts. This prints how many of its bytes are here.
received() { # TRY SIZE
  local size
  size=$(stat -c %s upload.tgz 2>/dev/null)
  [[ ! -d freeze-$1 ]] || size=$2 # it is being unpacked, and then removed
  echo "${size:-0}"
}

receive() { # OFFSET
  dd of=upload.tgz bs=1M oflag=seek_bytes seek="$1" conv=notrunc status=none && return
  rm -f upload.tgz
  echo workdir
  exit 1
}

report() { # FAILURE EXIT_CODE_OF_SNAPSHOT
  [[ $2 == 0 && -d code ]] || { echo "$1"; return; }
  # shellcheck source=experiments/remote/code.sh
  source bin/code.sh
  # The copy may have been begun by a release that wrote none.
  [[ -e checksums ]] || qboard_record_code "$PWD" || { echo workdir; return; }
  printf 'frozen\n%s\n' "$PWD"
  qboard_code_hash <checksums
  [[ ! -e commit ]] || cat commit
}

freeze_now() { # the arguments of snapshot.sh
  [[ -d code && -z $2 ]] || bash -p bin/snapshot.sh "$@"
  report code $?
}

# A clone, a copy or a big upload can be slow, so it runs in the background, once for each try.
freeze_in_background() { # TRY, then the arguments of snapshot.sh
  local try=freeze-$1 tick
  shift
  if mkdir "$try" 2>/dev/null; then
    # shellcheck disable=SC2016
    setsid bash --norc -pc 'timeout "$1" bash -p bin/snapshot.sh "${@:2}"; echo $? >"$0/exit"' \
      "$try" "${FREEZE_MINUTES}m" "$@" >"$try/log" 2>&1 </dev/null &
    for ((tick = 0; tick < 50; tick++)); do [[ -e $try/exit ]] || sleep 0.1; done
  fi
  if [[ -e $try/exit || $(find "$try" -maxdepth 0 -mmin +"$((FREEZE_MINUTES + 1))") ]]; then
    [[ -s $try/log ]] && tail -c 2000 "$try/log" >&2 ||
      echo "It did not finish within $FREEZE_MINUTES minutes." >&2
    report code "$(cat "$try/exit" 2>/dev/null)"
  elif [[ -d $try ]]; then
    echo pending
  else
    echo workdir
  fi
}
