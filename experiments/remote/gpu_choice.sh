# shellcheck shell=bash
# Which of the node's GPUs a rank gets, and how its container reaches them. Sourced by rank.sh.

QBOARD_GPU_LISTS=(CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK)

qboard_has_amd_gpus() {
  if [[ -e /dev/nvidiactl ]] || hash nvidia-smi; then return 1; fi
  # Unless it is told the vendor, Slurm sets the variables of all of them.
  [[ -e /dev/kfd || (${ROCR_VISIBLE_DEVICES-}${HIP_VISIBLE_DEVICES-} && -z ${CUDA_VISIBLE_DEVICES-}) ]] ||
    hash rocm-smi || hash amd-smi
} 2>/dev/null

# Narrows the lists of visible GPUs to one run's share. A list that is no longer than that stays.
qboard_take_gpus() { # SHARE SHARES COUNT
  local name names=() gpus own index
  for name in "${QBOARD_GPU_LISTS[@]}"; do
    [[ ${!name-} ]] || continue
    # AMD counts the other lists within ROCr's, so a copy of that one would name the wrong GPUs.
    if [[ ${!name} == "${ROCR_VISIBLE_DEVICES-}" ]] && qboard_has_amd_gpus; then unset "$name"; else names+=("$name"); fi
  done
  if [[ ${ROCR_VISIBLE_DEVICES-} && -z ${CUDA_VISIBLE_DEVICES-}${HIP_VISIBLE_DEVICES-} ]]; then
    names+=(ROCR_VISIBLE_DEVICES)
  fi
  ((${#names[@]})) || names=(CUDA_VISIBLE_DEVICES ZE_AFFINITY_MASK) # AMD obeys the first
  for name in "${names[@]}"; do
    IFS=, read -ra gpus <<<"${!name:-$(seq -s, 0 $(($2 * $3 - 1)))}"
    ((${#gpus[@]} > $3)) || continue
    own=''
    for ((index = $1 * $3; index < ($1 + 1) * $3; index++)); do own+=,${gpus[index % ${#gpus[@]}]}; done
    export "$name=${own#,}"
  done
}

# Sets gpu_flag to Apptainer's flag for this node's driver, if the job has GPUs. The lists go into
# `command`, since a site may have containers start with a clean environment.
# shellcheck disable=SC2034
qboard_pass_gpus_to_container() {
  local name has_gpus=${QBOARD_CONTAINER_GPUS-}
  gpu_flag=''
  for name in ROCR_VISIBLE_DEVICES "${QBOARD_GPU_LISTS[@]}"; do
    [[ ${!name+set} ]] && printf -v command 'export %s=%q; %s' "$name" "${!name}" "$command"
    [[ ${!name:--1} == -1 || ${!name} == NoDevFiles || $name == ZE_* ]] || has_gpus=yes
  done
  [[ $has_gpus ]] || return 0
  if qboard_has_amd_gpus; then gpu_flag=--rocm; else gpu_flag=--nv; fi
}
