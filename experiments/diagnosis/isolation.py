"""A rule for ranks that each see a world size of 1, and so train alone and exit 0."""

import re

from experiments.diagnosis.evidence import RunEvidence, RunFinding
from experiments.diagnosis.scanning import MAX_LINE, without_prefix

_RANKS_READ = 16  # all ranks print the same
_SIZE = re.compile(
    r"(?<![a-z_])(?<!local )(?<!node )(?:(?:global|world|hvd|mpi)_)?(?:rank|process)(?:\(\))?"
    r"\W{0,4}\d+\W{0,3}(?:/|of|out of|(?:world|hvd|comm)?[_. ]?size(?:\(\))?)\W{0,4}(\d{1,9})\b"
    r"|(?:\b(?:hvd|horovod|mpi|comm)[_. ](?:get_)?size|\bworld size|get_world_size)(?:\(\))?"
    r"(?: is)?\W{1,4}(\d{1,9})\b(?!\.\d)",
    re.IGNORECASE,
)
_WORDS = re.compile("rank|process|size")  # quicker to rule a line out by
# Arguments are printed with their defaults, before the process group is set up.
_ARGUMENTS = re.compile(r"Namespace\(|\{['\"]|(?:^|\s)--\w")


def training_alone(evidence: RunEvidence) -> RunFinding | None:
    if evidence.expected_ranks < 2:
        return None
    sizes = [
        (rank.rank, size, line)
        for rank in evidence.ranks[:_RANKS_READ]
        for _, size, line in _printed_sizes(f"{rank.head}\n{rank.tail}")
    ] + [
        (rank, size, line)
        for rank, size, line in _printed_sizes(evidence.job_log)
        if rank is not None
    ]
    alone = {rank: line for rank, size, line in reversed(sizes) if size == 1}
    if not alone or any(size > 1 for _, size, _ in sizes):
        return None
    rank = max(alone)
    return RunFinding(
        "ranks_alone",
        "Each rank is training alone",
        f'{evidence.name_of(rank)} prints "{alone[rank]}", '
        f"but there are {evidence.expected_ranks} ranks.",
        "The launcher's MPI is probably not the one that Horovod or mpi4py was built with. "
        "Load the matching MPI module, or choose another launcher.",
        rank,
    )


def _printed_sizes(text: str) -> list[tuple[int | None, int, str]]:
    """The prefix's rank, the size and the line, for each line that prints a world size."""
    sizes = []
    for whole in (it for it in text.splitlines() if _WORDS.search(it.lower())):
        rank, line = without_prefix(whole[:MAX_LINE])
        if (match := _SIZE.search(line)) and not _ARGUMENTS.search(line):
            sizes.append((rank, int(match[1] or match[2]), line.strip()))
    return sizes
