"""Tells the commands that do a batch script's work from those that only set the scene."""

import posixpath
import re
from enum import StrEnum


class ProgramKind(StrEnum):
    """`remote/batch.sh` knows these letters."""

    TRAINING = "t"  # by its name
    PROGRAM = "p"
    HELPER = "h"  # by its name: it prepares data, plots or sends a message
    INLINE = "i"  # such as python -c, which mostly prints a version
    UNKNOWN = "u"  # a program, or a site's tool that this site lacks


_HOUSEKEEPING = re.compile(
    r"""\[\[?|\(\(|[:.]|true|test|echo|printf|cd|pushd|popd|pwd|export|unset|set|shopt|source|alias
    |declare|local|typeset|readonly|read|mapfile|readarray|let|shift|getopts|trap|wait|exit|return
    |break|continue|ulimit|umask|type|hash|which|whereis|jobs|disown|builtin|sleep|sync|times
    |module|ml|spack|use|conda|mamba|micromamba|pip[\d.]*|uv|poetry|pyenv|virtualenv|workon
    |activate|deactivate|git|wandb|tensorboard|ray|mlflow
    |ls|ll|cat|tac|tee|head|tail|less|more|[efz]?grep|[gm]?awk|sed|cut|tr|sort|uniq|wc|paste|column
    |seq|expr|bc|shuf|nl|rev|comm|join|diff|cmp|jq|yq|yes|ts|stat|file|find|tree|du|df|(md5|sha\d+)sum
    |mkdir|rmdir|rm|cp|mv|ln|touch|chmod|chown|chgrp|setfacl|mktemp|rsync|scp|sbcast|tar|g?unzip|g?zip
    |basename|dirname|realpath|readlink|curl|wget|ping|nc|mailx?|sendmail|logger|dos2unix|envsubst
    |date|hostname|uname|whoami|id|groups|env|printenv|uptime|free|nproc|ps|h?top|watch|[vi][mo]stat
    |kill|pkill|pgrep|killall|ip|ifconfig|ibstat|ibv_\w+|getent|nslookup|ss|netstat|lsof|lfs|ldd
    |ls(cpu|pci|blk|topo|mem|b_release)|numactl|nvidia-\w+|(rocm|amd|xpu)-smi|rocminfo|nvcc|gpustat
    |dcgmi|ompi_info|scontrol|squeue|sinfo|sacct|sstat|seff|scancel|sshare|qstat|qdel|qacct|qhost
    |clear|reset|tput|stty|split|shasum|pigz|bzip2|xz|zstd|ssh-\w+|sbatch|qsub|qmod|qrls|qalter
    |pbsnodes|\w*(quota|jobinfo|jobstats)\w*""",
    re.VERBOSE,
)
_LAUNCHER = re.compile(r"srun|mpirun|mpiexec(\.hydra)?|aprun|ibrun|jsrun")
_WRAPPER = re.compile(r"exec|time|timeout|env|nohup|nice|stdbuf|command|numactl|taskset|xvfb-run")
_RUNNER = re.compile(
    r"(python|pypy|ipython)[\d.]*|Rscript|R|julia|matlab|octave|java|perl|node|(ba|da|z|k|t?c)?sh"
    r"|torchrun|horovodrun|deepspeed|accelerate|apptainer|singularity|docker|podman|shifter|enroot"
    r"|conda|mamba|micromamba|uv|poetry|pixi|jupyter|papermill|make|xargs|parallel|ssh|wandb"
)
_RUNS_ANOTHER = re.compile(r"(conda|(micro)?mamba|uv|poetry|mlflow) run|wandb agent|ray job")
_PROBE = re.compile(r"\S+ (--version|-V|-m (pip|venv|ensurepip|torch\.utils\.collect_env))( |\Z)")
_INLINE = re.compile(r"\S+ (-\w+ )*-(l?c|e) ")
_TRAINING = re.compile(r"train|fine_?-?tun|(?<![a-z])(fit|main)(?![a-z])", re.IGNORECASE)
_FROM_TRAINING_ON = re.compile(r"(?<![a-z])(pre)?(train|fine_?-?tun)(?!.*split).*", re.IGNORECASE)
_HELPING = re.compile(
    r"plot|visuali|eval|test|predict|infer|prep|download|upload|convert|notify|report|summar|check"
    r"|setup|install|monitor|clean|collect|info",
    re.IGNORECASE,
)
_SOURCE_FILE = re.compile(r"\.(py|R|jl|m|sh|ipynb)\b")
_ASSIGNMENT = re.compile(r"\w+(\[.*?\])?\+?=")


def name_index(words: list[str]) -> int:
    """Of the program's name, which follows any assignments and wrappers such as `timeout 1h`."""
    is_wrapped = False
    for index, word in enumerate(words):
        if _WRAPPER.fullmatch(base_name(word)) and words[index : index + 2] != ["command", "-v"]:
            is_wrapped = True
        elif not (_ASSIGNMENT.match(word) or (is_wrapped and re.match(r"[-\d]", word))):
            return index
    return len(words)


def base_name(word: str) -> str:
    return posixpath.basename(word.strip("\"'"))


def is_launcher(word: str) -> bool:
    return bool(_LAUNCHER.fullmatch(base_name(word)))


def kind_of(words: list[str]) -> ProgramKind | None:
    """None for housekeeping, such as `module purge` or `mkdir`, whose failure fails no run."""
    if not (rest := words[name_index(words) :]):  # but a variable may be set by a program
        inner = re.search(r"(?:\$\((?!\()|`)([^|;)`]*)", " ".join(words))
        kind = kind_of(inner[1].split()) if inner else None
        return kind if kind is ProgramKind.TRAINING else None
    name, text = base_name(rest[0]), " ".join([base_name(rest[0]), *rest[1:]])
    if name == "eval":  # also how conda and others are set up
        code = " ".join(rest[1:]).strip("\"'")
        return None if re.match(r"\$\(|`|\S*conda_setup", code) else kind_of(code.split())
    if is_launcher(name):
        started = next((it for it in rest[1:] if not re.match(r"[-\d]", it)), "")
        if _HOUSEKEEPING.fullmatch(base_name(started)) and not _RUNNER.search(text[len(name) :]):
            return None
    elif name == "command" or _PROBE.match(text):
        return None
    elif _HOUSEKEEPING.fullmatch(name) and not _RUNS_ANOTHER.match(text):
        if not rest[0].startswith("./"):
            return None
    elif name == "false" or (_RUNNER.fullmatch(name) and _INLINE.match(text)):
        is_training = _TRAINING.search(text) or re.search("loss|epoch", text)
        return ProgramKind.TRAINING if is_training else ProgramKind.INLINE
    # The file that is run says more than its arguments: prepare.py --split train does not train.
    files = (base_name(word) for word in rest if _SOURCE_FILE.search(word))
    module = re.search(r" -m (\S+)", text)
    subject = next(files, "") or (module[1] if module else text)
    # The first word says what it does: train_and_eval.py trains, and plot_training.py does not.
    if _HELPING.search(_FROM_TRAINING_ON.sub("", subject if subject != text else name)):
        return ProgramKind.HELPER
    if _TRAINING.search(subject):
        return ProgramKind.TRAINING
    is_known = is_launcher(name) or _RUNNER.fullmatch(name) or re.search(r"[$/]", rest[0])
    return ProgramKind.PROGRAM if is_known else ProgramKind.UNKNOWN
