# shellcheck shell=bash
# Makes `conda activate` and `source activate` work in a job. Sourced by job.sh, and by the shell of
# a command and of the scripts that it calls, so it must work under any options.
#
# They need the shell functions that `conda init` puts at the end of ~/.bashrc. A job's shell does
# not read that file, and Debian's returns at its start unless the shell is interactive.

# Sets qboard_program to the path of conda, mamba or micromamba. It starts no process.
qboard_find_conda() { # NAME
  local known=("${CONDA_EXE-}" "${MAMBA_EXE-}") path=() more=() file line named="['\"](/[^'\"]*/$1)['\"]"
  IFS=: read -ra path <<<"${PATH-}"
  for file in "${HOME-}"/.{bashrc,bash_profile,zshrc}; do
    [[ -f $file && -r $file ]] || continue
    while read -r line || [[ $line ]]; do
      if [[ $line != '#'* && $line =~ $named ]]; then more+=("${BASH_REMATCH[1]}"); fi
    done <"$file"
  done
  for qboard_program in "${known[@]}" ${path[@]+"${path[@]/%//$1}"} ${more[@]+"${more[@]}"} \
    "${HOME-}"/{miniforge3,miniconda3,anaconda3,mambaforge}/bin/"$1"; do
    if [[ $qboard_program == */"$1" && -f $qboard_program && -x $qboard_program ]]; then return; fi
  done
  return 1
}

qboard_conda() { # NAME ARGUMENT...
  local qboard_program qboard_changes
  if ! qboard_find_conda "$1"; then
    echo "$1: command not found on the PATH or in ~/.bashrc. Load its module first." >&2
    return 127
  fi
  case $1:${2-} in
    conda:activate | conda:deactivate) qboard_changes=$("$qboard_program" shell.posix "${@:2}") ;;
    *:activate | *:deactivate)
      # Since version 2, mamba activates by itself. Before, it left that to conda.
      qboard_changes=$("$qboard_program" shell "${@:2}" --shell bash) ||
        { [[ $1 == mamba ]] && qboard_changes=$(qboard_conda conda shell.posix "${@:2}"); }
      ;;
    *) "$qboard_program" "${@:2}"; return ;;
  esac || return
  eval "$qboard_changes"
}

# It is installed, or the text uses it and may load its module first. But a text that looks for it
# must not find a function in place of a missing program.
qboard_needs_conda() { # NAME BASH_TEXT
  local qboard_program uses="(^|[^[:alnum:]_/])$1 +activate" looks=$'(command -v|which|type|hash) [^;&|\n]*'$1
  [[ $2 =~ $uses && ! $2 =~ $looks ]] || qboard_find_conda "$1"
}

qboard_define_conda() { declare -F "$1" >/dev/null || eval "$1() { qboard_conda $1 \"\$@\"; }"; } # NAME

qboard_offer_conda() { # BASH_TEXT
  local name
  for name in conda mamba micromamba; do
    if qboard_needs_conda "$name" "$1"; then qboard_define_conda "$name"; fi
  done
}

# Removes those again, unless the set-up has replaced them with conda's own.
qboard_withdraw_conda() {
  local name
  for name in conda mamba micromamba; do
    if declare -F "$name" >/dev/null && [[ $(declare -f "$name") == *qboard_conda* ]]; then
      unset -f "$name"
    fi
  done
}

# `source activate NAME` looks for that file on the PATH, and only then in the current directory.
qboard_offer_activate() {
  local folder=$QBOARD_JOB_DIR/conda qboard_program name
  [[ :$PATH: != *":$folder:"* ]] && qboard_find_conda conda || return 0
  for name in activate deactivate; do
    [[ -e $folder/$name ]] || { mkdir -p "$folder" && qboard_replace "$folder/$name" \
      echo "if [ -f ./$name ]; then . ./$name \"\$@\"; else conda $name \"\$@\"; fi"; }
  done
  PATH=$folder:$PATH # a virtual environment has an `activate` too, which ignores the name
}
