# shellcheck shell=bash
# Undoes what start-up files or a set-up may have chosen, and qboard's scripts cannot work under.

qboard_plain_shell() {
  set +aCefkuvxET +o pipefail +o posix -B # a trace would show the `env` values
  # shellcheck disable=SC2034
  if shopt -q expand_aliases; then qboard_had_aliases=yes; fi
  shopt -u expand_aliases dotglob failglob nocaseglob nocasematch nullglob xpg_echo
  IFS=$' \t\n'
  unset CDPATH GLOBIGNORE GREP_OPTIONS
  unset -f awk cat cd chmod cp cut date du echo find grep head kill ln ls mkdir mv pwd rm sed sort tail tar
  umask u=rwx
  # TMOUT is the default time-out of `read`, and hardened systems make it read-only.
  unset TMOUT 2>/dev/null && return
  export -n TMOUT
  # shellcheck disable=SC2162,SC2317
  read() { builtin read -t 99999999 "$@"; }
}
qboard_plain_shell
