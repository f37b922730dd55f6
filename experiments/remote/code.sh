# shellcheck shell=bash disable=SC2016,SC2154
# Checking the frozen code, and giving each run its own copy. Sourced by job.sh and snapshot.sh.
#
# A run gets real files, so it may rewrite any of them, as root too. When it ends, those that it
# has not changed go to spare/ for the next run, and read-only links to code/ take their place.
# So the code is copied once for each of the runs that go on at one time, and not for every run.

# Two files beside code/ say what it must hold:
#   checksums  a sorted line for each file (as sha256sum prints it), link and folder
#   manifest   the sizes and times that they had when they last matched, for a quick check

qboard_checksums() ( # DIRECTORY
  cd "$1" || exit
  find . -mindepth 1 -type l -printf 'link  %p\t%l\n' -o -type d -printf 'folder  %p/\n' |
    LC_ALL=C sort - <(find . -type f -exec sha256sum {} +)
)

# Folders are left out, since git keeps no empty ones. `spec/content.py` gives the same for uploads.
qboard_code_hash() { LC_ALL=C grep -av '^folder  ' | sha256sum | cut -c-64; } # <CHECKSUMS

qboard_manifest() { # DIRECTORY
  find "$1/" -mindepth 1 -type f -printf '%m %s %T@ %P\n' -o -printf '%y %P %l\n' | LC_ALL=C sort
}

qboard_replace() { # PATH COMMAND...
  local draft=$1.$HOSTNAME.$BASHPID
  "${@:2}" >"$draft" && mv -f "$draft" "$1"
}

qboard_record_code() { # EXPERIMENT_DIR
  qboard_replace "$1/checksums" qboard_checksums "$1/code" &&
    qboard_replace "$1/manifest" qboard_manifest "$1/code"
}

qboard_names() { LC_ALL=C sed 's|^[^ ]*  \./||; s|\t.*||' | LC_ALL=C sort -u; } # <CHECKSUMS

# Fails with the names of the files that are missing, changed or new. It reads no file of the
# code unless a size or a time has changed.
qboard_check_code() { # EXPERIMENT_DIR
  local now wrong
  [[ -e $1/checksums ]] || { echo "its list of checksums"; return 1; }
  now=$(qboard_manifest "$1/code")
  [[ -e $1/manifest && $now == "$(<"$1/manifest")" ]] && return
  wrong=$(qboard_checksums "$1/code" | LC_ALL=C sort - "$1/checksums" | LC_ALL=C uniq -u)
  [[ -z $wrong ]] || { qboard_names <<<"$wrong"; return 1; }
  chmod -R a-w "$1/code"
  qboard_replace "$1/manifest" qboard_manifest "$1/code" || true
} 2>/dev/null

qboard_describe_damage() { # NAMES
  local names shown='' count
  mapfile -t names <<<"$1"
  for ((count = 0; count < ${#names[@]} && ${#shown} < 100; count++)); do
    shown+=${shown:+, }${names[count]:0:100}
  done
  ((count == ${#names[@]})) || shown+=" and $((${#names[@]} - count)) more"
  ((${#names[@]} == 1)) && echo "$shown is missing or changed." || echo "$shown are missing or changed."
}

# Fills the current directory. An earlier attempt's files there stay as they are.
qboard_copy_code() {
  local top=$QBOARD_EXPERIMENT_DIR damaged copy
  [[ ! -e $top/no-code ]] || return 0
  [[ ! -e .qboard/code-files.later ]] || qboard_return_code # for an attempt that was killed
  # Code that was frozen before there were checksums is taken as it is now.
  [[ -e $top/checksums || -e $top/bin/code.sh ]] || qboard_record_code "$top"
  if damaged=$(qboard_check_code "$top"); then
    [[ -d $top/spare ]] || qboard_retry_if_full mkdir -p "$top/spare" || return
    qboard_name_copy
    qboard_retry_if_full qboard_fill_copy "$copy" || return
    damaged=$(qboard_check_copy "$copy") && { qboard_move_copy_here "$copy"; return; }
    rm -f "$top/manifest" # it matched although a file was changed
  fi
  printf 'qboard: frozen files that are missing or changed:\n%s\n' "$damaged" >&2
  qboard_stage code "$(qboard_describe_damage "$damaged") Rerun to restore it."
  return 1
}

qboard_name_copy() {
  copy=${QBOARD_RUN_DIR#"$QBOARD_EXPERIMENT_DIR/"}
  copy=$QBOARD_EXPERIMENT_DIR/spare/busy.${copy//\//.}
}

# Takes a spare copy if there is one, and adds what it lacks. Frozen files are older than the
# manifest, so a newer one has been written since, say by a process that outlived its run.
qboard_fill_copy() { # COPY
  local spare
  for spare in "${1%/*}"/ready.*; do
    [[ -e $spare ]] && mv -T "$spare" "$1" 2>/dev/null && break
  done
  [[ ! -d $1 ]] || find "$1" -type f \( -newer "$QBOARD_EXPERIMENT_DIR/manifest" -o -links +1 \) -delete
  cp -RPuT --reflink=auto --preserve=timestamps "$QBOARD_EXPERIMENT_DIR/code" "$1" && return
  chmod -R u+w "$1" 2>/dev/null && rm -rf "$1"
  return 1
}

# The files that have just been copied are still read-only. Fails with the names of wrong ones.
qboard_check_copy() { # COPY
  local sums
  sums=$(cd "$1" && find . -type f ! -perm -u+w -exec sha256sum {} +)
  [[ $sums ]] && sums=$(LC_ALL=C grep -avxFf "$QBOARD_EXPERIMENT_DIR/checksums" <<<"$sums") || return 0
  qboard_names <<<"$sums"
  return 1
}

qboard_move_copy_here() { # COPY
  local list=$PWD/.qboard/code-files pause
  [[ -z ${qboard_previous-} ]] || : >"$list.since" # older files are the earlier attempts' output
  find "$1" ! -perm -u+w \( -type d -o -type f \) -exec chmod u+w {} + || return
  if [[ ${qboard_previous-} ]]; then
    qboard_retry_if_full qboard_renew_code "$1" "$list" || return
  else
    find "$1" -mindepth 1 -maxdepth 1 -exec mv -t . {} + && rmdir "$1" &&
      qboard_retry_if_full qboard_list_code "$list" || return
  fi
  # The file system's clock may tick as seldom as once a second. Whatever the run does to a file
  # must get a later time than the list has.
  for pause in 0.003 0.01 0.1 0.2 0.3 0.5 1; do
    : >"$list.later"
    [[ -z $(find "$list.later" -newer "$list") ]] || break
    sleep "$pause"
  done
}

# Puts real files in place of the links to the frozen code. Where there is no list, the directory
# was never filled or has been cleaned, so missing files are added too.
qboard_renew_code() { # COPY LIST
  local name renewed=$2.renewed
  while IFS= read -rd '' name; do
    if [[ -f $1/$name && ! -L $1/$name && $name -ef $QBOARD_EXPERIMENT_DIR/code/$name ]] ||
      [[ ! -e $2 && ! -e $name && ! -L $name ]]; then printf '%s\0' "$name"; fi
  done < <(find "$1" -mindepth 1 \( ! -type d -o -empty \) -printf './%P\0') >"$renewed" || return
  (
    here=(--remove-destination --parents -t "$PWD")
    cd "$1" || exit
    xargs -0r cp -al "${here[@]}" <"$renewed" 2>/dev/null || xargs -0r cp -a "${here[@]}" <"$renewed"
  ) && rm -rf "$1" || return
  xargs -0r sh -c 'find "$@" -maxdepth 0 -type f -printf "$0"' "$QBOARD_FILE_STATE" <"$renewed" >"$2"
}

QBOARD_FILE_STATE='%i,%s,%T@,%C@ %p\0'

qboard_list_code() { find . -path ./.qboard -prune -o -type f -printf "$QBOARD_FILE_STATE" >"$1"; } # LIST

qboard_listed() { LC_ALL=C sed -z 's/^[^ ]* //' "$@"; }

# Prints the names of the code's files that the run has left as they were.
qboard_unchanged() { # LIST
  # NFS shows what another host has done to a file only once the file is opened.
  if [[ ${qboard_run_hosts[*]} != "${HOSTNAME%%.*}" ]]; then
    qboard_listed "$1" | xargs -0r sh -c 'find "$@" -maxdepth 0 -type f -exec head -qc0 {} +' sh
  fi
  qboard_listed "$1" | xargs -0r sh -c 'find "$@" -maxdepth 0 -type f -printf "$0"' "$QBOARD_FILE_STATE" |
    LC_ALL=C sort -z - "$1" | LC_ALL=C uniq -zd | qboard_listed
}

qboard_return_code() (
  list=$QBOARD_RUN_DIR/.qboard/code-files
  [[ -s $list ]] && cd "$QBOARD_RUN_DIR" && qboard_unchanged "$list" >"$list.unchanged" || exit 0
  qboard_name_copy
  # The portal removes spare/ once no run is left to start.
  if ! mkdir "$copy" || xargs -0r cp -l --parents -t "$copy" <"$list.unchanged"; then
    cd "$QBOARD_EXPERIMENT_DIR/code" &&
      xargs -0r cp -l --parents --remove-destination -t "$QBOARD_RUN_DIR" <"$list.unchanged"
  else # some file systems have no hard links between directories
    xargs -0r sh -c 'find "$@" -maxdepth 0 -size +1M -print0' sh <"$list.unchanged" |
      while IFS= read -rd '' name; do
        mkdir -p "$copy/${name%/*}" && mv "$name" "$copy/$name" &&
          ln -s "$QBOARD_EXPERIMENT_DIR/code/${name#./}" "$name"
      done
  fi
  mv -T "$copy" "${copy%/*}/ready.${copy##*/busy.}"
  rm -f "$list".{later,unchanged}
) 2>/dev/null

# For the portal, when no run is left. A run that was killed has not returned its copy.
qboard_remove_spares() { # SPARE_DIR EXPERIMENT_DIR KILLED_ATTEMPT_DIR...
  local QBOARD_EXPERIMENT_DIR=$2 QBOARD_RUN_DIR
  for QBOARD_RUN_DIR in "${@:3}"; do qboard_return_code; done
  rm -rf "$1" || { find "$1" -type d -exec chmod u+w {} + && rm -rf "$1"; }
}
