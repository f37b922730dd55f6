#!/bin/bash
# Freeze an experiment's code as the read-only directory code/, which appears whole or not at all.
# Run in the experiment's directory:
#   snapshot.sh MAX_BYTES HASH none | upload (a gzip tar on stdin) | parts (the same in upload.tgz)
#                              | git URL REF | path DIRECTORY... | snapshot EXPERIMENT_DIR
# With a HASH, only code that has it is taken, and it replaces a damaged code/.

set -eo pipefail +Cfu
limit=$1 wanted=$2 kind=$3 origin=${4-} ref=${5-}
# shellcheck source=experiments/remote/code.sh
source "${BASH_SOURCE[0]%/*}/code.sh"
draft=$(mktemp -d "$PWD/code.XXXXXX")
discard() { [[ ! -d $1 ]] || { find "$1" -type d -exec chmod u+rwx {} \; && rm -rf "$1"; }; }
trap 'discard "$draft"; discard "$draft.old"; rm -f "$draft.sums"' EXIT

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
  [[ $origin != \~/* ]] || origin=$HOME/${origin:2}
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
  [[ $origin != \~/* ]] || origin=$HOME/${origin:2}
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

# If the directory is in a git checkout, writes the file `checkout`. NULs separate its fields: the
# commit, the branch, the remote, the untracked files and the diff. It may hold secrets.
record_checkout() (
  umask 077
  # shellcheck disable=SC2016
  (cd "$origin" && timeout 20 bash --norc -pc '
    git() { command git -c core.fsmonitor= -c core.quotepath=off "$@"; }
    commit=$(git rev-parse -q --verify HEAD) || exit
    [[ -e .git || $(git ls-files | head -c1) ]] || exit # a repository above it ignores it
    printf "%s\0" "$commit" "$(git symbolic-ref -q --short HEAD)" "$(git config remote.origin.url)" \
      "$(git ls-files -z --others --exclude-standard | tr "\0" "\n")"
    git diff-index -p --relative HEAD -- | head -c 2000000
    ((PIPESTATUS[0] == 0 || PIPESTATUS[0] == 141))') >checkout || rm -f checkout
) 2>/dev/null

# The first of the directories that still holds the wanted code.
copy_wanted() { # DIRECTORY...
  local said
  for origin; do
    # Not the left side of `||`, where a failure would not end the copy.
    set +e
    said=$(set -e; copy 2>&1; rm -rf "$draft/.qboard"; qboard_checksums "$draft" | qboard_code_hash)
    set -e
    [[ $said != *"$wanted" ]] || return 0
    discard "$draft" && mkdir -m 700 "$draft"
  done
  [[ ! $said =~ [0-9a-f]{64}$ ]] || said="$origin no longer holds the same files."
  echo "The frozen copy is damaged, gone or closed to this login. ${said##*$'\n'}" >&2
  exit 1
}

# Code that was frozen without checksums. Removing a file changes its folder's time.
copy_snapshot() {
  local ended=("$origin"/freeze-*/exit) changed
  if ! changed=$(find "$origin/code" -newer "${ended[-1]}" -print -quit 2>/dev/null) || [[ $changed ]]; then
    echo "The frozen copy in $origin is damaged, gone or closed to this login." >&2
    exit 1
  fi
  origin=$origin/code
  copy
}

# Scratch purges go by a file's date. The order of the dates is kept, since make goes by that.
# The latest is in the past, so that any write gives a file a later one.
refresh_dates() {
  local time entry last='' group=()
  touch "$draft" && time=$(($(stat -c %Y "$draft") - 1))
  { find "$draft" -mindepth 1 -printf '%Ts %p\0' | sort -zrn; printf 'end\0'; } |
    while IFS= read -rd '' entry; do
      if [[ $last && ${entry%% *} != "$last" ]]; then
        printf '%s\0' "${group[@]}" | xargs -0 touch -hd "@$time"
        time=$((time - 1)) group=()
      fi
      last=${entry%% *} group+=("${entry#* }")
    done
}

case $kind in
  none) : >no-code ;;
  upload) tar -xzf - -C "$draft" --no-same-owner --warning=no-timestamp ;;
  parts) exec <upload.tgz; rm upload.tgz; tar -xzf - -C "$draft" --no-same-owner --warning=no-timestamp ;;
  git) clone ;;
  path) if [[ $wanted ]]; then copy_wanted "${@:4}"; else copy; record_checkout || :; fi ;;
  snapshot) copy_snapshot ;;
esac
check_size "$draft"
rm -rf "$draft/.qboard"
refresh_dates
chmod --reference=. "$draft"
chmod -R a-w "$draft"
qboard_checksums "$draft" >"$draft.sums"
if [[ $wanted ]]; then
  [[ $(qboard_code_hash <"$draft.sums") == "$wanted" ]] ||
    { echo "Its source no longer gives the same files." >&2; exit 1; }
  [[ ! -d code ]] || mv -T code "$draft.old"
fi
[[ -d code ]] || mv -f "$draft.sums" checksums
mv -T "$draft" code 2>/dev/null || [[ -d code ]]
qboard_replace manifest qboard_manifest code
