#!/bin/bash
# Freeze an experiment's code as the read-only directory code/, which appears whole or not at all.
# Run in the experiment's directory:
#   snapshot.sh MAX_BYTES none | upload (a gzip tar on stdin) | parts (the same in upload.tgz)
#                         | git URL REF | path DIRECTORY

set -eo pipefail +Cfu
limit=$1 kind=$2 origin=${3-} ref=${4-}
[[ $origin != \~/* ]] || origin=$HOME/${origin:2}
draft=$(mktemp -d "$PWD/code.XXXXXX")
trap '[[ ! -d $draft ]] || { chmod -R u+w "$draft"; rm -rf "$draft"; }' EXIT

check_size() {
  local size
  size=$(du -sb --exclude=.git "$1/" | cut -f1)
  if ((size > limit)); then
    echo "The code takes $((size >> 20)) MB, and at most $((limit >> 20)) MB can be frozen." \
      "Keep data outside it, or link to it." >&2
    exit 1
  fi
}

clone() {
  export GIT_TERMINAL_PROMPT=0
  if ! git clone -q --depth 1 ${ref:+--branch "$ref"} -- "$origin" "$draft" 2>/dev/null; then
    # A commit cannot be cloned by name, and not every server gives shallow clones.
    git clone -q -- "$origin" "$draft"
    if [[ $ref ]]; then
      (cd "$draft" && git checkout -q "$ref" -- 2>/dev/null) ||
        { echo "The repository has no branch, tag or commit named $ref." >&2; exit 1; }
    fi
  fi
  (cd "$draft" && git submodule -q update --init --recursive && git rev-parse HEAD) >commit
  find "$draft" -name .git -prune -exec rm -rf {} +
}

copy() {
  local link
  [[ -d $origin ]] || { echo "$origin is not a directory on the cluster." >&2; exit 1; }
  if [[ $(pwd -P)/ == "$(cd "$origin" && pwd -P)"/* ]]; then
    echo "$origin contains qboard's own work directory. Name the project's directory." >&2
    exit 1
  fi
  check_size "$origin"
  (cd "$origin" && tar -cf - --exclude=.git .) | tar -xf - -C "$draft" --no-same-owner
  chmod -R u+w "$draft"
  # A relative link that leads out of the code, to data say, must still get there.
  (cd "$draft" && find . -xtype l -print0) | while IFS= read -rd '' link; do
    [[ ! -e $origin/$link ]] || ln -sfn "$(readlink -f "$origin/$link")" "$draft/$link"
  done
}

case $kind in
  none) : >no-code ;;
  upload) tar -xzmf - -C "$draft" --no-same-owner ;;
  parts) exec <upload.tgz; rm upload.tgz; tar -xzmf - -C "$draft" --no-same-owner ;;
  git) clone ;;
  path) copy ;;
esac
check_size "$draft"
rm -rf "$draft/.qboard"
chmod --reference=. "$draft"
chmod -R a-w "$draft"
mv -T "$draft" code 2>/dev/null || [[ -d code ]]
