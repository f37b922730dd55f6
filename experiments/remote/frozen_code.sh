# shellcheck shell=bash
# Gives the portal a copy of an experiment's frozen code. It runs in the experiment's directory.

# Prints a NUL, then a gzip tar of `checksums`, `checkout` and as much of code/ as fits. Source files
# come first, and then the smallest.
send_code() { # MOST_BYTES
  [[ -d code && -e checksums ]] || return 0
  printf '\0'
  {
    printf 'checksums\0'
    [[ ! -e checkout ]] || printf 'checkout\0'
    find code -regextype posix-extended -type f ! -name $'*\n*' \
      \( -regex '.*\.(py|sh|ya?ml|toml|cfg|ini|R|jl|c|cc|cpp|cu|h)' -printf 0 -o -printf 1 \) \
      -printf ' %s %p\n' | LC_ALL=C sort -k1,1n -k2,2n |
      LC_ALL=C awk -v room="$1" '$2 + 1024 <= room { room -= $2 + 1024; sub(/^. [0-9]+ /, ""); print }' |
      tr '\n' '\0'
  } | timeout 60 tar -c --hard-dereference --null -T - -f - | gzip -1
  return 0
} 2>/dev/null

# Packs all of it into a file.
pack_code() { # FILE
  [[ -d code && -e checksums ]] || { echo "it is no longer there" >&2; return 1; }
  local own=(checksums)
  [[ ! -e checkout ]] || own+=(checkout)
  (umask 077 && set -o pipefail && tar -c --hard-dereference -f - "${own[@]}" code | gzip -1 >"$1")
}
