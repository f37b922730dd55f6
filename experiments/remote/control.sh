# shellcheck shell=bash
# What the portal does to jobs. Every function may be repeated, and prints lines that begin with
# the key it was given.

encode() { head -c 8000 "$1" 2>/dev/null | base64 -w0; }

write_once() { # PATH TEXT
  [[ -e $1 ]] || { printf %s "$2" >"$1.$$" && chmod u+x "$1.$$" && mv -f "$1.$$" "$1"; }
}

# Give an experiment of an earlier layout the present scripts. Its jobs in flight keep theirs.
install_scripts() { # DIRECTORY, then NAME TEXT for each
  local directory=$1
  [[ -d $directory ]] || mkdir "$directory" || return
  while shift && (($#)); do
    write_once "$directory/$1" "$2" || return
    shift
  done
}

# Run the submit command at most once for this try, and print its receipt: `answered EXIT OUT ERR`,
# `silent` (it began, and left no answer), `started ID` (by an earlier try), `withdrawn` or
# `unwritable WHY`. Fails unless the command succeeded, so that a batch stops at the first refusal.
# With an empty COMMAND it only looks.
submit() { # KEY DIRECTORY TRY SCRIPT COMMAND
  local try=$2/submit-$3 why code
  if [[ ! -d $try ]]; then
    if [[ -L $2/claim ]]; then echo "$1 started $(readlink "$2/claim")"; return; fi
    if [[ -e $2/cancel || -z $5 ]]; then echo "$1 withdrawn"; return; fi
    if why=$({ mkdir -p "$2" && write_once "$2/job.sh" "$4" && mkdir "$try"; } 2>&1); then
      (cd "$2" && eval "$5") >"$try/stdout" 2>"$try/stderr" </dev/null
      echo $? >"$try/exit.new" && mv "$try/exit.new" "$try/exit"
    elif [[ ! -d $try ]]; then
      echo "$1 unwritable $(printf %s "$why" | base64 -w0)"
      return 1
    fi
  fi
  if ! { read -r code <"$try/exit"; } 2>/dev/null; then echo "$1 silent"; return 1; fi
  echo "$1 answered $code $(encode "$try/stdout") $(encode "$try/stderr")"
  ((code == 0))
}

# The job claims its directory and then looks for the marker; this leaves the marker and then looks
# for the claim. So a job that is `unclaimed` here will never run anything.
mark_cancelled() { # KEY DIRECTORY
  if ! { mkdir -p "$2" && : >"$2/cancel"; }; then echo "$1 unwritable"; return; fi
  if [[ -L $2/claim ]]; then echo "$1 claimed"; else echo "$1 unclaimed"; fi
}

open_spool() { # DIRECTORY
  [[ -d $1/claimed ]] || { mkdir -p "$1"/{spool,drafts,stop,ended,withdrawn} && mkdir "$1/claimed"; }
}

# Reads KEY and TEXT, each ended by NUL, from standard input. Where the job has closed its spool,
# the runs count as delivered, and come back with the others that it never began.
deliver() { # DIRECTORY COUNT
  local index task text drafts=()
  for ((index = 0; index < $2; index++)); do
    IFS= read -rd '' task && IFS= read -rd '' text || return
    printf '%s\n' "$text" >"$1/drafts/$task" && drafts+=("$1/drafts/$task")
  done
  ((${#drafts[@]} == $2)) && { mv -ft "$1/spool" "${drafts[@]}" || [[ -d $1/closed ]]; }
}

stop_run() { # KEY DIRECTORY TASK
  open_spool "$2" && : >"$2/stop/$3" || return
  mv "$2"/{spool,held}/"$3" "$2/withdrawn/" 2>/dev/null
  if [[ -e $2/claimed/$3 ]]; then echo "$1 claimed"; else echo "$1 unclaimed"; fi
}

close_spool() { # DIRECTORY
  [[ ! -d $1/spool ]] || mv -T "$1/spool" "$1/held"
}

reopen_spool() { # DIRECTORY
  [[ ! -d $1/held ]] || mv -T "$1/held" "$1/spool"
}
