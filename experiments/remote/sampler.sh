#!/bin/bash
# Samples what one run uses on this node. usage.sh starts it as: sampler.sh FILE PIDS_FILE TIME
#
# Samples are dense at first, so that short runs are measured well. The sampler counts its own CPU
# time, and waits longer whenever that would pass its share of a core. Times are in hundredths of a
# second, as in /proc, and memory is in kB.

file=$1 pids_file=$2 began=$3
# shellcheck source=experiments/remote/processes.sh
source "${0%/*}/processes.sh"
# shellcheck source=experiments/remote/gpus.sh
source "${0%/*}/gpus.sh"

# What the runs on a node may spend together, as a part of one core. It adds up to 0.3%.
SAMPLES_COST=1200 WALKS_COST=2000 GPUS_COST=600 # one in so many
HEAD_START=20                                   # that each may spend at once
read -r _ shares _ <<<"${QBOARD_SHARE:-0 1}"

note() { printf '\036%s\n' "$*" >>"$file"; }

# Sets `age`, and `now` to the time since 1970. Setting the clock changes neither.
read_clock() {
  local up
  read -r up _ </proc/uptime
  up=$((10#${up/./}))
  age=$((up - ${first_up:=$up}))
  up=$((${began%.*} * 100 + 10#${fraction:0:2} + age + 1))
  now=${up%??}.${up: -2}
}

# Sets `spent` to the CPU time of this shell and the commands that it has run.
read_cost() {
  local stat
  read -ra stat <"/proc/$BASHPID/stat"
  spent=$((stat[13] + stat[14] + stat[15] + stat[16]))
}

can_afford() { ((($1 - HEAD_START) * $2 * shares <= age)); } # SPENT COST

# A line stands for a sixtieth of the run so far, and for five minutes at most.
is_line_due() { ((age < 60000 || age - $1 >= (age < 1800000 ? age / 60 : 30000))); } # AGE_OF_LAST

read_ranks() {
  local sign pid program gpus
  ranks=() programs=() visible=()
  while read -r sign pid program gpus; do
    [[ $sign != + ]] || ranks[pid]=$pid programs[program]=$program visible[pid]=$gpus
    [[ $sign != - ]] || unset "ranks[$pid]"
  done <"$pids_file"
}

has_ranks() {
  local pid
  for pid in "${ranks[@]}"; do [[ ! -e /proc/$pid ]] || return 0; done
  return 1
}

# Ends the sampler if its ranks were killed before they could.
pause() { # DURATION
  local left part
  for ((left = $1; left > 0; left -= 100)); do
    printf -v part %03d $((left < 100 ? left : 100))
    read -rt "${part:0:1}.${part:1}"
    has_ranks || { read_ranks && has_ranks; } || kill -KILL -- -$$
  done
  read_clock
}

# Linux counts traffic by interface and not by process, so these are the whole node's bytes.
read_network() {
  local lines line name fields lower port words
  received=0 sent=0
  mapfile -ts 2 lines </proc/net/dev
  for line in "${lines[@]}"; do
    name=${line%%:*} name=${name// /}
    lower=("/sys/class/net/$name"/lower_*) # a bond or a VLAN repeats another's bytes
    [[ $name != lo && $name != ib* && ! -e ${lower[0]} ]] || continue
    # shellcheck disable=SC2206
    fields=(${line#*:})
    ((received += fields[0], sent += fields[8]))
  done
  for port in /sys/class/infiniband/*/ports/*/counters; do
    read -r words <"$port/port_rcv_data" && ((received += words * 4))
    read -r words <"$port/port_xmit_data" && ((sent += words * 4))
  done
}

sample_processes() {
  local written_at=0 written_peak=0 highest=0 wait=8 first_received first_sent
  pause "$wait"
  read_network
  first_received=$received first_sent=$sent
  while :; do
    read_cost
    if can_afford $((spent - walks_spent)) "$SAMPLES_COST"; then
      read_ranks
      find_processes
      read_processes
      read_memory
      ((highest = memory > highest ? memory : highest, peak = memory > peak ? memory : peak))
      if is_line_due "$written_at" || ((peak > written_peak + written_peak / 50)); then
        ((age < 100)) || read_network
        note sample "$now" $((cpu * 10)) $((detached_cpu * 10)) "$highest" "$mapped" "$peak" "$got" "$put" \
          $((received > first_received ? received - first_received : 0)) $((sent > first_sent ? sent - first_sent : 0))
        written_at=$age written_peak=$peak highest=0
      fi
    fi
    wait=$((age / 12 < 10 ? 10 : age / 12 > 1000 ? 1000 : age / 12))
    pause "$wait"
  done
}

# A launcher may wait until all have closed what it gave the rank.
for descriptor in "/proc/$$/fd"/*; do
  descriptor=${descriptor##*/}
  ((descriptor <= 2 || descriptor == 255)) || exec {descriptor}>&-
done
printf qboard-usage >/proc/$$/comm
cd / || exit
exec <> <(:) # never has input, so `read` sleeps
fraction=${began#*.}
read_clock
read_ranks
if find_gpu_tools; then sample_gpus <&0 & fi
sample_processes
