# shellcheck shell=bash disable=SC2016,SC2154
# Passes what the set-up has defined on to the command, which runs in another shell on each rank.
# Sourced by job.sh. Exported variables go another way: see qboard_save_environment.

# Lists what there is before the first module or set-up.
qboard_list_definitions() {
  [[ -z ${qboard_old_variables-} ]] || return 0
  qboard_old_functions=$(declare -f)
  qboard_old_variables=$'\n'$(declare -p)$'\n'
}

# Prints the functions and the variables that are new or changed, and the exported functions.
qboard_print_definitions() {
  local qboard_flags qboard_name qboard_text qboard_exported
  while read -r _ qboard_flags qboard_name; do
    [[ $qboard_name != qboard_* && $qboard_name != read ]] || continue
    qboard_text=$(declare -f "$qboard_name")
    [[ $qboard_flags == *x* || $qboard_old_functions != *"$qboard_text"* ]] || continue
    # Bash prints a function's patterns as they are, but reads some only with extglob.
    [[ $qboard_text != *[?*+@!]'('* ]] || echo 'shopt -s extglob'
    printf '%s\n' "$qboard_text"
    [[ $qboard_flags != *x* ]] || printf 'export -f %q\n' "$qboard_name"
  done < <(declare -F)
  qboard_exported=$'\n'$(compgen -e)$'\n'
  for qboard_name in $(compgen -v); do
    case $qboard_name in
      qboard_* | QBOARD_* | BASH* | COMP_* | DIRSTACK | EPOCH* | FUNCNAME | GROUPS | HISTCMD | IFS) ;;
      LINENO | OPTIND | PIPESTATUS | RANDOM | REPLY | SECONDS | SHELLOPTS | SRANDOM | TMOUT | _) ;;
      *)
        [[ $qboard_exported != *$'\n'"$qboard_name"$'\n'* ]] || continue
        qboard_text=$(declare -p "$qboard_name")
        [[ $qboard_old_variables == *$'\n'"$qboard_text"$'\n'* ]] || printf '%s\n' "$qboard_text"
        ;;
    esac
  done
}

# Writes two files, each only if it is needed. rank.sh has the command's shell read them:
#   definitions  for that shell alone
#   startup      its BASH_ENV, which the scripts that it calls read too
qboard_save_definitions() { # DEFINITIONS
  local meta=$QBOARD_ATTEMPT_DIR command name conda='' forget='unset QBOARD_DEFINITIONS'
  IFS= read -rd '' command <"$meta/command"
  for name in conda mamba micromamba; do
    [[ -z ${QBOARD_CONTAINER-} ]] && qboard_needs_conda "$name" "$command ${qboard_script-}" &&
      conda+=$'\n'"qboard_define_conda $name"
  done
  [[ -z $conda ]] || printf -v conda 'source %q%s' "$QBOARD_BIN/conda.sh" "$conda"
  [[ -z $1 ]] || qboard_write "$meta/definitions" "$1" || return
  [[ $1$conda ]] || return 0
  # The command of a batch script only starts that script.
  [[ -z ${qboard_script-} ]] || forget="[[ \${BASH_EXECUTION_STRING-} ]] || $forget"
  qboard_write "$meta/startup" '[[ ! -r ${QBOARD_BASH_ENV-} ]] || source "$QBOARD_BASH_ENV"
if [[ ${QBOARD_DEFINITIONS-} ]]; then source "$QBOARD_DEFINITIONS"; '"$forget; fi
$conda"
}
