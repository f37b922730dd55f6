# shellcheck shell=bash disable=SC1090
# Reads the start-up files of a login shell that was started with --noprofile. Bash's own reading
# would let them take its standard input, or replace it with another shell.

if shopt -q login_shell; then
  # After `exec tcsh`, bash goes on with the variables that tcsh's own start-up files have set.
  exec() {
    ((BASHPID == $$)) || builtin exec "$@"
    local qboard_entry
    while IFS= read -rd '' -t 60 qboard_entry; do
      [[ $qboard_entry =~ ^(_|PWD|SHLVL)= || ! $qboard_entry =~ ^[A-Za-z0-9_]+= ]] ||
        export "${qboard_entry?}" 2>/dev/null
    done < <(builtin exec "$@" <<<"/usr/bin/printf '\0'; /usr/bin/env -0")
    return 0
  }
  [[ ! -r /etc/profile ]] || source /etc/profile || :
  for qboard_file in ~/.bash_profile ~/.bash_login ~/.profile; do
    if [[ -r $qboard_file ]]; then source "$qboard_file" || :; break; fi
  done
  [[ ! -r ${BASH_ENV-} ]] || source "$BASH_ENV" || :
  unset -f exec
  trap - ERR DEBUG RETURN
fi </dev/null
