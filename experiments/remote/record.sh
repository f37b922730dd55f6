# shellcheck shell=bash disable=SC2154
# An attempt's own files, and its exit record. Sourced by job.sh and rank.sh.
#
# They are kept in QBOARD_ATTEMPT_DIR, outside the run's directory, which is the program's to clean
# or to delete. The portal reads the ranks' files through a link in QBOARD_LINKS_DIR: `.qboard`,
# or `.qboard/<attempt>` in the directory of an earlier attempt.

# Make the links, or make them again after the program has removed them.
qboard_link_attempt() {
  local links=$QBOARD_LINKS_DIR top=../../..
  [[ -e $QBOARD_RUN_DIR || $links == */.qboard ]] || ln -sfT "${QBOARD_START_DIR##*/}" "$QBOARD_RUN_DIR"
  [[ ! $links/ranks -ef $QBOARD_ATTEMPT_DIR/ranks ]] || return 0
  [[ -d $links ]] || mkdir -p "$links" || return
  [[ ! -e $links/ranks ]] || rm -rf "$links/ranks"
  [[ $links == */.qboard ]] || top+=/..
  ln -sf "$top/attempts/${QBOARD_ATTEMPT_DIR##*/}"/{ranks,params.json} "$links/"
}

# Prints SIZE PATH for each file of the attempt that the portal reads.
# The portal's own last search finds those that others may have written to as well.
qboard_list_output() {
  local size earlier path links=${QBOARD_LINKS_DIR#"$QBOARD_START_DIR/"}
  while read -r size earlier _ path; do
    [[ $earlier != 0 || $path != "${QBOARD_RUN_DIR%/*}"/* ]] ||
      printf '%s %s\n' "$size" "${path#"$QBOARD_RUN_DIR/"}"
  done < <(qboard_new_files 600 "$QBOARD_RUN_DIR" "$QBOARD_ATTEMPT_DIR")
  cd "$QBOARD_RUN_DIR" || return
  exec find "$links"/{ranks/,launch.log,timeline-summary.json} -maxdepth 1 -type f \
    \( -name '*@*' -o ! -path "$links/ranks/*" \) ! -name $'*\n*' -printf '%s %p\n'
}

qboard_record() { # RUN ATTEMPT EXIT_CODE
  local meta=$QBOARD_ATTEMPT_DIR code=$3 failed=- failure='' detail='' rank_signal='' file rank its signal
  local files is_full=''
  for file in "$meta"/ranks/*.exit; do
    { read -r rank its signal <"$file"; } 2>/dev/null || {
      [[ ! -e $file ]] || is_full=yes # there was no room for it when the program ended
      continue
    }
    qboard_note rank "$1" "$2" "$rank" "$its"
    [[ $signal == - ]] || rank_signal=$signal
  done
  [[ ! -L $meta/first-failure ]] || read -r failed code < <(readlink "$meta/first-failure")
  { read -r failure detail <"$meta/stage"; } 2>/dev/null
  if [[ $failure ]] && ((code == 0)); then code=1; fi
  qboard_retry_if_full qboard_link_attempt
  mapfile -t files < <(qboard_list_output 2>/dev/null)

  # The program writes its metrics files itself, and may have ignored that it could not.
  for file in ${is_full:+"${files[@]}"}; do
    [[ $failure || $file == '0 '* || $file == *' .qboard/'* && $file != *.jsonl ]] ||
      failure=unwritten detail=${file#* }
  done
  for file in "$meta"/ranks/*.{unwritten,deleted,warned}; do
    [[ $failure || ! -e $file ]] || failure=${file##*.}
  done
  [[ $failure ]] || { read -r detail <"$meta/ranks/$failed.part"; } 2>/dev/null

  # The scheduler may have ended the ranks before it signals this shell, or without doing so.
  # After a rank has failed, though, it is the launcher that ends the others.
  [[ $failed == - ]] || rank_signal=''
  case $code in 137) rank_signal=KILL ;; 143) rank_signal=TERM ;; esac
  if [[ $rank_signal && -z $qboard_signal ]]; then
    if [[ ${qboard_task-} ]]; then sleep 1 & qboard_wait $!; else qboard_signal=$rank_signal; fi
  fi
  if [[ ${qboard_task-} && $qboard_signal && -e $QBOARD_JOB_DIR/ended/$qboard_task ]]; then
    read -r rank_signal <"$QBOARD_JOB_DIR/ended/$qboard_task"
    [[ ${rank_signal:-job} == job ]] || failure=$rank_signal qboard_signal=''
  fi

  [[ $qboard_signal ]] || : >"$meta/finished"
  for file in "${files[@]}"; do qboard_note file "$1" "$2" "$file"; done
  qboard_now
  qboard_note end "$1" "$2" "$qboard_time" "$code" "${qboard_signal:--}" "$failed" "${failure:--}" "${detail:0:300}"
  : >"$meta/environment" # these may hold secrets
  [[ ! -e $meta/definitions ]] || : >"$meta/definitions"
  return "$code"
}
