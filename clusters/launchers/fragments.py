"""Pieces of bash that several launchers need. They work in bash 4.2, which many clusters have."""

import re
from collections.abc import Iterable, Mapping

from clusters.launchers.base import Launch
from clusters.resources import ResourceError
from clusters.shell import quote

# Signals go to the launcher's whole process group. The shell must outlive them to give the
# ranks' exit code; a handler, unlike an ignored signal, is not passed on to its children.
SURVIVE_SIGNALS = "trap : HUP INT TERM USR1 USR2 XCPU"

HOST_LIST = '"$(paste -sd, "$QBOARD_HOSTFILE")"'

# What a program that is started on another host needs in order to be found, and to load.
SOFTWARE_VARIABLES = "PATH LD_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE OPAL_PREFIX"

RANK_COUNT_RESERVED = "resources.nodes and resources.ranks_per_node set the number of ranks"
HOSTS_RESERVED = (
    "the scheduler supplies the hosts, and a job may use no others. "
    "To ask for certain hosts, set resources.hosts"
)

# This polls because `wait -n` needs bash 4.3.
_SUPERVISE = """\
local index pid code status=0 told='' alive='' left
trap 'told=yes' TERM
for ((index = 0; index < {count}; index++)); do
  {command} &
  alive="$alive $!"
done
while [ -n "$alive" ]; do
  sleep 0.2 || :
  left=''
  for pid in $alive; do
    if kill -0 "$pid" 2>/dev/null; then
      left="$left $pid"
    else
      code=0
      wait "$pid" || code=$?
      [ "$status" != 0 ] || status=$code
    fi
  done
  alive=$left
  if [ "$status" != 0 ] && [ -z "$told" ]; then
    told=yes
    for pid in $alive; do kill -TERM "$pid" 2>/dev/null || :; done
  fi
done
return "$status\""""


def supervise(command: str, count: int | str) -> str:
    """Run `command` for each `$index` at once, and wait for all. A failure ends the others."""
    return _SUPERVISE.format(command=command, count=count)


def hosts_with_slots(ranks: int) -> str:
    """A word like `n1:4,n2:4`. Grid Engine may give more or fewer hosts than were asked for."""
    program = (
        "{host[NR] = $1} END {for (i = 1; i <= NR && i <= ranks; i++) "
        'printf "%s%s:%d", (i > 1 ? "," : ""), host[i], (ranks + NR - i) / NR}'
    )
    return f'''"$(awk -v ranks={ranks} '{program}' "$QBOARD_HOSTFILE")"'''


def flags(launch: Launch, reserved: Mapping[str, str]) -> list[str]:
    """The site's flags, then the user's, quoted. `reserved` says why each flag is refused."""
    reasons = {flag: why for names, why in reserved.items() for flag in names.split()}
    for field, words in (("environment", launch.site_args), ("launcher_args", launch.user_args)):
        for word in words:
            # The second form is a short flag with its value attached, as in -n4 or -Hn1.
            short = word[:2] if re.match(r"-([A-Z][^-]|[a-z]\d)", word) else ""
            if why := reasons.get(word.partition("=")[0]) or reasons.get(short):
                raise ResourceError(field, f"Leave out {word} from the launcher's flags: {why}.")
    # Bash gives Open MPI's `^name` no meaning, so it can read as it does in a site's manual.
    return [
        word if re.fullmatch(r"\^[a-z0-9,]+", word) else quote(word)
        for word in (*launch.site_args, *launch.user_args)
    ]


def mentions(words: Iterable[str], pattern: str) -> bool:
    return any(re.search(pattern, word, re.IGNORECASE) for word in words)


def line(*words: str) -> str:
    """A launcher's command line, followed by the ranks' command. Empty words are left out."""
    return " ".join(filter(None, (*words, '"$@"')))
