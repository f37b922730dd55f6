# shellcheck shell=bash
# Putting the frozen code into a run's working directory. Sourced by job.sh.

# The run's directories are its own; its files are links to the frozen code. Hard links keep
# `__file__` inside the run, where a program may write.
qboard_link_code() {
  local code=$QBOARD_EXPERIMENT_DIR/code
  [[ -e $QBOARD_EXPERIMENT_DIR/no-code ]] && return
  if ! cp -al "$code/." . 2>/dev/null; then
    chmod u+w . && find . -type d -exec chmod u+w {} + && cp -asf "$code/." . || return
  fi
  find . -type d -exec chmod u+w {} +
}
