# shellcheck shell=bash disable=SC2154
# Samples a run's own GPUs on this node. Sourced by sampler.sh, which runs it as a process apart,
# so that a tool that hangs holds up nothing else.
#
# Each query_* prints INDEX UUID PERCENT USED_MIB TOTAL_MIB WATTS NAME for every GPU in sight, with
# `-` for what the tool does not know.

AWK_NUMBER='function number(text, unit) { return text ~ /^ *[0-9]/ ? sprintf("%.0f", text / unit) : "-" }'

find_gpu_tools() {
  local name
  tools=()
  for name in nvidia rocm xpu; do ! hash "$name-smi" || tools+=("$name"); done
  ((${#tools[@]}))
}

ask() { timeout --foreground -s KILL 20 "$@" </dev/null; }

query_nvidia() {
  ask nvidia-smi --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,power.draw,name \
    --format=csv,noheader,nounits | awk -F ', *' "$AWK_NUMBER"'
    $1 ~ /^[0-9]+$/ && NF >= 7 {
      print $1, ($2 ~ /^GPU-[^ ]+$/ ? $2 : "-"), number($3, 1), number($4, 1), number($5, 1), number($6, 1), $7
    }'
}

# The columns' order and names vary with the version, and the power's with the model.
query_rocm() {
  ask rocm-smi --showuse --showmeminfo vram --showpower --showproductname --showuniqueid --csv |
    awk -F , "$AWK_NUMBER"'
    $1 == "device" { split(tolower($0), titles) }
    $1 ~ /^card[0-9]+$/ {
      card = substr($1, 5); cards[card]
      for (i = 2; i <= NF; i++) {
        if (titles[i] ~ /^gpu use/) busy[card] = $i
        if (titles[i] ~ /^vram total used/) used[card] = $i
        if (titles[i] ~ /^vram total memory/) total[card] = $i
        if (titles[i] ~ /^(average|current).* power/ && $i ~ /^[0-9]/) watts[card] = $i
        if (titles[i] == "card series") name[card] = $i
        if (titles[i] == "unique id" && $i ~ /^0x/) uuid[card] = "GPU-" substr($i, 3)
      }
    }
    END {
      for (card in cards) print card, (card in uuid ? uuid[card] : "-"), number(busy[card], 1), number(used[card], 2 ^ 20),
        number(total[card], 2 ^ 20), number(watts[card], 1), (card in name ? name[card] : "AMD GPU")
    }'
}

query_xpu() {
  ask xpu-smi dump -d -1 -m 0,1,18 -n 1 | awk -F ', *' "$AWK_NUMBER"'
    $2 == "DeviceId" { for (i = 3; i <= NF; i++) column[$i] = i }
    function value(title) { return title in column ? number($column[title], 1) : "-" }
    $2 ~ /^[0-9]+$/ {
      print $2, "-", value("GPU Utilization (%)"), value("GPU Memory Used (MiB)"), "-", value("GPU Power (W)"), "Intel GPU"
    }'
}

# Sets `listed` to the GPUs that the ranks' variables name. Fails if they have none for this tool.
list_visible() { # TOOL
  local variables entry outer inner status=1
  listed=()
  for variables in "${visible[@]}"; do
    local -A given=()
    for entry in $variables; do given[${entry%%_*}]=,${entry#*=}; done
    case $1 in
      nvidia) inner=${given[CUDA]} outer='' ;;
      xpu) inner=${given[ZE]} outer='' ;;
      rocm) inner=${given[HIP]:-${given[CUDA]}} outer=${given[ROCR]} ;;
    esac
    [[ $inner$outer ]] && status=0
    # HIP counts within the GPUs that ROCr shows it. Slurm, though, gives both the same list.
    [[ $inner && $inner != "$outer" ]] || inner=$outer outer=''
    IFS=, read -ra outer <<<"${outer#,}"
    for entry in ${inner//,/ }; do
      [[ $entry != -* ]] || break
      [[ ${#outer[@]} == 0 || $entry == *[^0-9]* ]] || entry=${outer[10#$entry]:-$entry}
      listed+=("${entry%.*}") # Level Zero names a tile as DEVICE.TILE
    done
  done
  return "$status"
}

# Sets `held`, by a GPU's UUID, to the MiB that the run's own processes have on it.
list_held() {
  local pid uuid size
  held=()
  while IFS=', ' read -r pid uuid size; do
    [[ $pid =~ ^[0-9]+$ && $uuid && $(with_run_environment "$pid") ]] || continue
    [[ $size =~ ^[0-9]+$ ]] || size=0
    held[$uuid]=$((${held[$uuid]:-0} + size))
  done <<<"$(ask nvidia-smi --query-compute-apps=pid,gpu_uuid,used_memory --format=csv,noheader,nounits)"
}

# Prints KEY UUID PARENT_UUID PROFILE for each MIG instance.
list_instances() {
  ask nvidia-smi -L | tr -d '():' | awk '
    $1 == "GPU" { gpu = $2; parent = $NF }
    $1 == "MIG" { print gpu "." $4, $NF, parent, $2 }'
}

add_reading() { # KEY UUID PERCENT USED_MIB TOTAL_MIB WATTS NAME
  [[ ${own[$1]} ]] || note device "$1" "$2" "$5" "${7:0:100}"
  own[$1]=1 readings[$1]+=" $3,$4,$6"
  [[ $3 == 0 ]] || is_any_busy=1
}

# An instance has no utilisation, and its GPU's memory and power are shared with other jobs.
add_instances() { # PARENT_UUID PARENT_NAME
  local key uuid above profile size
  [[ $instances ]] || instances=$(list_instances)
  while read -r key uuid above profile; do
    [[ $above == "$1" && " ${listed[*]} " == *" $uuid "* ]] || continue
    size=${profile#*g.} size=${size%%gb*}
    [[ $size =~ ^[0-9]+$ ]] && size=$((size * 1024)) || size=-
    add_reading "$key" "$uuid" - "${held[$1]:--}" "$size" - "$2 MIG $profile"
    unset "held[$1]"
  done <<<"$instances"
}

read_gpus() { # TOOL
  local rows row entry listed index uuid percent used total watts name is_any_busy='' others=() has_all=''
  local -A held=()
  rows=$("query_$1")
  [[ $rows ]] || return
  mapfile -t rows <<<"$rows"
  list_visible "$1" || ((${#rows[@]} > ${QBOARD_GPUS_PER_NODE:-0})) || has_all=1
  [[ $1 != nvidia || ${listed[*]} != *MIG-* ]] || list_held
  for row in "${rows[@]}"; do
    read -r index uuid percent used total watts name <<<"$row"
    local is_own=$has_all${own[$index]}
    for entry in "${listed[@]}"; do
      [[ $entry != "$index" && ($entry != GPU-?* || $uuid != "$entry"*) ]] || is_own=1
    done
    if [[ $1 == nvidia && ${listed[*]} == *MIG-* ]]; then
      add_instances "$uuid" "$name"
    elif [[ $is_own ]]; then
      add_reading "$index" "$uuid" "$percent" "$used" "$total" "$watts" "$name"
    elif [[ $used != 0 ]]; then
      others+=("$row")
    fi
  done
  # The program may have chosen GPUs that no variable names.
  [[ $1 == nvidia && ${#others[@]} != 0 && (-z $is_any_busy || ${#listed[@]} == 0) ]] || return 0
  list_held
  for row in "${others[@]}"; do
    read -r index uuid percent used total watts name <<<"$row"
    [[ -z ${held[$uuid]} ]] || add_reading "$index" "$uuid" "$percent" "$used" "$total" "$watts" "$name"
  done
}

# Of the readings since the last line: their number, the mean and the highest utilisation, the
# most memory and the mean power.
write_gpus() {
  local key
  for key in "${!readings[@]}"; do echo "$key${readings[$key]}"; done | awk -v now="$now" '
    function mean(part) { return count[part] ? sprintf("%.1f", sum[part] / count[part]) : "-" }
    function most(part) { return count[part] ? top[part] + 0 : "-" }
    {
      split("", count); split("", sum); split("", top)
      for (i = 2; i <= NF; i++) for (part = split($i, values, ","); part; part--) if (values[part] != "-") {
        count[part]++; sum[part] += values[part]
        if (values[part] > top[part]) top[part] = values[part]
      }
      printf "\036gpu %s %s %d %s %s %s %s\n", now, $1, NF - 1, mean(1), most(1), most(2), mean(3)
    }' >>"$file"
  readings=()
}

sample_gpus() {
  local -A own=() readings=()
  local tool instances='' written_at=0
  pause 50
  while :; do
    read_cost
    if can_afford "$spent" "$GPUS_COST"; then
      read_ranks
      for tool in "${tools[@]}"; do
        read_gpus "$tool" && tools=("$tool") && break
      done
      read_clock
      if is_line_due "$written_at" && ((${#readings[@]})); then
        write_gpus
        written_at=$age
      fi
    fi
    pause $((age / 4 < 100 ? 100 : age / 4 > 1000 ? 1000 : age / 4))
  done
}
