# shellcheck shell=bash disable=SC2154
# Runs a user's batch script once, as the attempt's only rank. Its own srun or mpirun starts the
# others. The job script sources this after job.sh, and so does the rank before it starts the script.

# Where a scheduler writes for `-o PATH`, which may name a directory.
qboard_output_file() { # PATH DEFAULT_NAME
  if [[ -d $1 || $1 == */ ]]; then printf %s "${1%/}/$2"; else printf %s "$1"; fi
}

# Copies standard input to standard output, and to the file that the script's directives name.
qboard_copy_output() { # PATH TEE_FLAG...
  trap '' HUP INT TERM XCPU USR1 USR2
  mkdir -p "$(dirname -- "$1")"
  exec tee "${@:2}" -- "$1"
}

# The tasks of an array are separate jobs. They share the id of the first that started.
qboard_join_array() { # INDEX
  ln -sn -- "$QBOARD_JOB_ID" "$QBOARD_EXPERIMENT_DIR/array-id" 2>/dev/null
  QBOARD_ARRAY_ID=$(readlink "$QBOARD_EXPERIMENT_DIR/array-id")
  export QBOARD_ARRAY_INDEX=$1 QBOARD_ARRAY_ID=${QBOARD_ARRAY_ID:-$QBOARD_JOB_ID}
}

qboard_write_program() { # NAME BODY
  local bin=$QBOARD_ATTEMPT_DIR/bin
  mkdir -p "$bin" && printf '#!/bin/bash\n%s\n' "$2" >"$bin/$1" && chmod u+x "$bin/$1"
}

# A task names itself ID_INDEX to Slurm, as when Lightning requeues it.
qboard_translate_for_slurm() {
  local name real
  for name in scontrol scancel squeue sacct sstat; do
    real=$(type -P "$name") || continue
    qboard_write_program "$name" \
      "exec $(printf %q "$real") \"\${@/${QBOARD_ARRAY_ID}_$QBOARD_ARRAY_INDEX/$QBOARD_JOB_ID}\""
  done
  PATH=$QBOARD_ATTEMPT_DIR/bin:$PATH
}

# MPI starts its ranks with `qrsh -inherit`, which would look for the task in an array.
qboard_translate_for_gridengine() {
  # shellcheck disable=SC2016
  qboard_write_program start-on-host "real=$(printf %q "$(type -P qrsh)")"'
while [[ $1 == -* ]]; do shift; done
SGE_TASK_ID=undefined exec "$real" -inherit -nostdin -V "$1" "$(export -p | grep " SGE_TASK_" |
  sed "s/^declare -x/export/; s/$/;/" | tr -d "\n")" "${@:2}"'
  export OMPI_MCA_plm_rsh_disable_qrsh=1 OMPI_MCA_plm_rsh_no_tree_spawn=1
  export {OMPI_MCA_plm_rsh_agent,HYDRA_LAUNCHER_EXEC}="$QBOARD_ATTEMPT_DIR/bin/start-on-host"
}

# A signal for the batch shell, as with `--signal=B:USR1`, is for the script's shell alone. The
# programs below it would die of one that they do not expect.
qboard_signal_script() { # SIGNAL PID
  local log
  for log in "${QBOARD_ATTEMPT_DIR-}"/ranks/0@*.log; do
    log=${log##*@}
    kill -"$1" "${log%.log}" 2>/dev/null && return
  done
  [[ $1 == USR* ]] || qboard_signal_tree "$@"
}

# Prints `EXIT_CODE TEXT` for the first program whose failure fails the run. The first letter of the
# flags is a kind of `spec/batch/programs.py`. H: the script handles a failure. R: it is a retry.
qboard_first_failure() { # PROGRAMS_FILE
  awk '
    { kind = substr($1, 1, 1) }
    $2 != 0 { count++; kinds[count] = kind; is_handled[count] = $1 ~ /H/; codes[count] = $2
      lines[count] = substr($0, length($1) + 2); next }
    { any_ran = 1 }
    kind ~ /[tpu]/ { work_done = 1 }
    kind == "t" { trained = 1 }
    $1 ~ /R/ { while (count && is_handled[count] && (kind == "t" || kinds[count] != "t" && kind ~ /[pu]/)) count-- }
    END {
      for (i = 1; i <= count; i++) {
        is_optional = kinds[i] == "i" || is_handled[i] && kinds[i] != "t"
        if (is_optional && work_done) continue
        if (kinds[i] == "u" && (trained || codes[i] == 127 && any_ran)) continue
        print lines[i]
        exit
      }
    }' "$1" 2>/dev/null
}

# The body of the job's qboard_launch. Fails if the script does, or one of its programs.
qboard_launch_script() { # COMMAND...
  local meta=$QBOARD_ATTEMPT_DIR code failed='' text signal
  trap : HUP INT TERM USR1 USR2 XCPU
  QBOARD_PLAIN_RANK=0 "$@"
  code=$?
  [[ $qboard_script != *qboard_*follow* ]] || sleep 0.5 # for the last lines of the script's own log
  read -r failed text < <(qboard_first_failure "$meta/programs")
  [[ $failed && ($code == 0 || $code == "$failed") ]] || return "$code"
  printf '%s\n' "$text" >"$meta/ranks/0.part"
  if ((code == 0)); then
    read -r _ _ signal <"$meta/ranks/0.exit"
    echo "0 $failed ${signal:--}" >"$meta/ranks/0.exit"
    ln -sn "0 $failed" "$meta/first-failure"
  fi
  return "$failed"
}
