# shellcheck shell=bash disable=SC2034,SC2154,SC2206
# Finds a run's processes on this node, and adds up what they use. Sourced by sampler.sh.

members=() # the processes, each after its parent
# By process id
is_member=() is_foreign=() parent=() started=() own_cpu=() reaped_cpu=() ended_cpu=() resident=()
got_by=() put_by=()
# Of processes that have ended, and had no parent among the members
past_cpu=0 past_detached_cpu=0 past_got=0 past_put=0
peak=0 walks_spent=0 walked=0 walked_resident=0 walked_faults=0 last_pid=''

STATUS='VmHWM:[^0-9]*([0-9]+) kB.VmRSS:[^0-9]*([0-9]+)'

read_stat() { # PID
  local line=''
  read -rd '' line <"/proc/$1/stat"
  stat=(${line##*) }) # from the third field on, since the name may have spaces
  [[ $line ]]
}

# Prints those that a rank's program has started, going by the environment that they inherited.
with_run_environment() { # PID...
  local paths=("${@/#//proc/}")
  grep -lsazF "QBOARD_METRICS=${file%/*}/" "${paths[@]/%//environ}"
}

# Adds the new processes whose parent is a member, or that have the run's environment: daemons,
# orphans, and the tasks that a batch script's srun starts.
find_processes() {
  local path pid newest stat new=() recent=() others=() foreign=() count=-1
  read -r _ _ _ _ newest </proc/loadavg
  [[ "$newest ${#programs[@]}" != "$last_pid" ]] || return 0
  last_pid="$newest ${#programs[@]}"
  for path in /proc/[0-9]*; do
    [[ -O $path ]] || continue
    pid=${path#/proc/}
    if [[ ${is_foreign[pid]} && -z ${programs[pid]} ]]; then
      foreign[pid]=1
    elif [[ -z ${is_member[pid]} ]] && read_stat "$pid"; then
      new[pid]=${stat[1]}
      ((stat[19] < first_up - 1000)) || recent+=("$pid")
      ((stat[19] > first_up + age - 100)) || foreign[pid]=1 # a new one may not have its environment yet
    fi
  done
  ((${#recent[@]} == 0)) || for path in $(with_run_environment "${recent[@]}"); do others[${path//[^0-9]/}]=1; done
  while ((count != ${#new[@]})); do
    count=${#new[@]}
    for pid in "${!new[@]}"; do
      path=${new[pid]}
      [[ -z ${new[path]} || -z ${others[path]}${programs[path]} ]] || continue # its parent first
      [[ ${is_member[path]}${programs[pid]}${others[pid]} ]] || continue
      members+=("$pid") is_member[pid]=1
      unset "new[$pid]" "foreign[$pid]"
    done
  done
  is_foreign=()
  for pid in "${!foreign[@]}"; do is_foreign[pid]=1; done
}

# A parent inherits the CPU time of the children that it waits for. For the others, there is only
# what was last seen of them.
cpu_of() { ((total = own_cpu[$1] + (reaped_cpu[$1] > ended_cpu[$1] ? reaped_cpu[$1] : ended_cpu[$1]))); }

retire() { # PID
  local total above=${parent[$1]:-0} name
  cpu_of "$1"
  if [[ ${is_member[above]} ]]; then
    ((ended_cpu[above] += total))
    [[ -e /proc/$above ]] || ((got_by[above] += got_by[$1], put_by[above] += put_by[$1]))
  else
    ((past_cpu += total, past_got += got_by[$1], past_put += put_by[$1]))
    [[ ${programs[$1]} ]] || ((past_detached_cpu += total))
  fi
  for name in is_member parent started own_cpu reaped_cpu ended_cpu resident got_by put_by; do
    unset "${name}[$1]"
  done
  walked_resident=0
}

# Sets cpu, detached_cpu (the part that no rank will wait for), got and put, all since the start.
read_processes() {
  local pid text stat total live=() gone=() is_detached=()
  faults=0 all_resident=0 largest=0 mapped=0
  # Parents first: a child that is still there was not yet in its parent's count.
  for pid in "${members[@]}"; do
    if ! read_stat "$pid" || [[ ${started[pid]:=${stat[19]}} != "${stat[19]}" ]]; then
      gone=("$pid" "${gone[@]}")
      continue
    fi
    live+=("$pid")
    ((parent[pid] = stat[1], own_cpu[pid] = stat[11] + stat[12], reaped_cpu[pid] = stat[13] + stat[14]))
    ((faults += stat[7], resident[pid] = 0))
    text=''
    read -rd '' text <"/proc/$pid/status"
    if [[ $text =~ $STATUS ]]; then
      ((resident[pid] = BASH_REMATCH[2], all_resident += resident[pid]))
      ((peak = BASH_REMATCH[1] > peak ? BASH_REMATCH[1] : peak))
      if ((resident[pid] > largest)); then
        largest=${resident[pid]}
        [[ ! $text =~ RssFile:[^0-9]*([0-9]+) ]] || mapped=${BASH_REMATCH[1]}
      fi
    fi
    text=''
    read -rd '' text <"/proc/$pid/io"
    stat=($text)
    [[ -z $text ]] || got_by[pid]=${stat[1]} put_by[pid]=${stat[3]}
  done
  for pid in "${gone[@]}"; do retire "$pid"; done
  members=("${live[@]}") cpu=$past_cpu detached_cpu=$past_detached_cpu got=$past_got put=$past_put
  for pid in "${members[@]}"; do
    cpu_of "$pid"
    ((cpu += total, got += got_by[pid], put += put_by[pid]))
    text=${parent[pid]}
    if [[ -z ${programs[pid]} && (-z ${is_member[text]} || ${is_detached[text]}) ]]; then
      ((is_detached[pid] = 1, detached_cpu += total))
    fi
  done
}

# Sets `walked` to the sum of the proportional set sizes, in which a shared page counts once.
walk_pages() {
  local pid size paths=() sizes=() sum=0 text maps=smaps_rollup
  [[ -e /proc/$$/$maps ]] || maps=smaps # before Linux 4.14
  for pid in "${members[@]}"; do paths+=("/proc/$pid/$maps"); done
  # shellcheck disable=SC2013
  for text in $(grep -sH ^Pss: "${paths[@]}" |
    awk -F '[/: ]+' '{ kb[$3] += $6 } END { for (pid in kb) printf "%s=%.0f\n", pid, kb[pid] }'); do
    sizes[${text%=*}]=${text#*=}
  done
  for pid in "${members[@]}"; do
    # One that has let go of its pages meanwhile has raised the shares of those read after it.
    if ((resident[pid] > largest / 10)); then
      text=''
      read -rd '' text <"/proc/$pid/status"
      [[ $text =~ $STATUS ]] && ((BASH_REMATCH[2] > resident[pid] * 9 / 10)) || return 0
    fi
    size=${sizes[pid]:-${resident[pid]}} text=${parent[pid]}
    [[ $size == "${sizes[text]}" ]] || ((sum += size)) # after vfork, both have the same memory
  done
  walked=$sum walked_resident=$all_resident walked_faults=$faults
}

# Sets `memory`. The kernel takes milliseconds for each gigabyte of a walk, so one is made only if
# several processes matter, and their pages have changed. A write to a shared page is a fault.
read_memory() {
  local before change=$((all_resident - walked_resident))
  if ((all_resident - largest <= largest / 20)); then
    memory=$all_resident walked=$all_resident walked_resident=0
    return
  fi
  if ((${change#-} + (faults - walked_faults) * 4 > walked / 30)) && can_afford "$walks_spent" "$WALKS_COST"; then
    read_cost
    before=$spent
    walk_pages
    read_cost
    ((walks_spent += spent - before))
  fi
  ((memory = walked < largest ? largest : walked > all_resident ? all_resident : walked))
}
