"""The script's text, and what can be told from it without knowing the cluster."""

import posixpath
import re
from collections.abc import Collection
from functools import lru_cache

from clusters.schedulers.scripts import Header, dialects_in
from clusters.text import decode, line_at, nearest
from experiments.spec.attachments import attachment, errors_with_filename
from experiments.spec.errors import SpecError
from experiments.spec.fields import Section, one_line
from experiments.spec.limits import MAX_NAME, MAX_TEXT
from experiments.spec.placeholders import ARGS, LABEL, PLACEHOLDER, check_command, placeholders
from experiments.spec.quoting import PLACEHOLDER_MARK, Quoting, QuotingError, find_quoting

ARRAY_INDEX = "array_index"  # the parameter that says which task of the array a run is
UNNAMED = "script.sh"
BATCH_SUFFIXES = (".sbatch", ".slurm", ".pbs", ".qsub", ".sge", ".cobalt")

_BASH = ("bash", "sh", "dash")  # bash runs them all, as it does where it is /bin/sh
_LIKE_BASH = (*_BASH, "zsh", "ksh")
_OTHER_SCHEDULERS = {"#BSUB": "LSF", "#OAR": "OAR", "#PJM": "PJM", "#FLUX": "Flux", "#MSUB": "Moab"}
_CODE_OF_ITS_OWN = (Quoting.SINGLE, Quoting.ANSI, Quoting.HERE_DOCUMENT)


class BatchScript(Section):
    filename: str
    text: str

    @property
    def header(self) -> Header:
        """As the first scheduler that it is written for reads it."""
        return _header(self.text)

    @property
    def default_name(self) -> str:
        name = self.header.name.strip()
        is_usable = name and "{{" not in name and name.isprintable()
        return (name if is_usable else posixpath.splitext(self.filename)[0])[:MAX_NAME]

    def interpreter(self, header: Header) -> list[str]:
        """The program and its argument: the script's #! line, or else the shell that it names."""
        first = self.text.partition("\n")[0]
        words = first[2:].split() if first.startswith("#!") else []
        if words and posixpath.basename(words[0]) == "env":
            words = [word for word in words[1:] if word != "-S"]
        program, *flags = words or [header.shell or "bash"]
        return ["bash" if posixpath.basename(program) in _BASH else program, *flags]

    @property
    def language(self) -> str:
        return posixpath.basename(self.interpreter(self.header)[0])

    @property
    def is_shell(self) -> bool:
        return self.language in (*_LIKE_BASH, "csh", "tcsh")

    def template(self, parameters: Collection[str]) -> str:
        """The text for `render_command`. It is empty if the script has no placeholder."""
        return _template(self.text, tuple(parameters)) if self.language in _LIKE_BASH else ""

    def check_placeholders(self, parameters: Collection[str]) -> list[str]:
        """The names that it uses. Raises `ValueError`."""
        header = self.header
        words = [header.stdin, header.stdout, header.stderr, header.directory]
        if self.language not in _LIKE_BASH:
            for found in PLACEHOLDER.finditer(self.text):
                if found[1] in (*parameters, ARGS):
                    raise ValueError(
                        f"{self.filename} line {line_at(self.text, found.start())}: placeholders "
                        f"are for bash, zsh and ksh. In {self.language}, read the JSON file that "
                        "$QBOARD_PARAMS names"
                    )
        texts = (self.template(parameters), " ".join(words), *placeholders_in(header.name))
        try:
            for text in texts:
                check_command(text, parameters)
        except SpecError as error:
            raise ValueError(f"{self.filename}: {error.problems[0].message}") from None
        return [name for text in texts for name in placeholders(text)]


def placeholders_in(text: str) -> list[str]:
    return [found[0] for found in PLACEHOLDER.finditer(text) if found[1]]


def read_script(value: object) -> BatchScript:
    """From a file, or from text of several lines. Raises `ValueError`."""
    value = {"text": value} if is_script_text(value) else value
    file = attachment({"filename": UNNAMED} | value if isinstance(value, dict) else value)
    if file is None:
        raise ValueError("expected a file's name, or the script's text")
    # The name is also that of a file on the cluster, and stands in text with placeholders.
    name = re.sub("[{}]", "_", re.split(r"[/\\]", file.filename)[-1].strip())
    filename = one_line(name.encode()[-200:].decode(errors="ignore") or UNNAMED)
    with errors_with_filename(filename):
        text = decode(file.content)
        if len(text) > MAX_TEXT:
            raise ValueError(f"has more than {MAX_TEXT:,} characters")
        if not re.search(r"(?m)^\s*+[^#\s]", text):
            raise ValueError("has no command to run")
        if not dialects_in(text):
            for prefix, scheduler in _OTHER_SCHEDULERS.items():
                if re.search(rf"(?m)^{prefix}\b", text):
                    raise ValueError(
                        f"has {prefix} lines, for {scheduler}. qboard reads #SBATCH, #PBS, #$ "
                        "and #COBALT"
                    )
        _header(text)
    return BatchScript(filename=filename, text=text)


def is_script_text(value: object) -> bool:
    return isinstance(value, str) and "\n" in value


def is_batch_script(filename: str, text: str) -> bool:
    """Whether a file that was given in place of an experiment file is a script."""
    suffix = posixpath.splitext(filename.lower())[1]
    if suffix in (".yaml", ".yml", ".json"):
        return False
    is_named_so = suffix in (*BATCH_SUFFIXES, ".sh", ".bash", ".csh", ".zsh")
    return is_named_so or text.lstrip().startswith("#!") or bool(dialects_in(text))


@lru_cache(maxsize=32)
def _header(text: str) -> Header:
    dialects = dialects_in(text)
    return dialects[0].read(text) if dialects else Header()


@lru_cache(maxsize=32)
def _template(text: str, parameters: tuple[str, ...]) -> str:
    """Braces in text for awk or Jinja are the script's own, unless they name a parameter."""
    known = [*parameters, ARGS, LABEL]
    names = [found[1] for found in PLACEHOLDER.finditer(text) if found[1]]
    if not names:
        return ""
    try:
        marked = PLACEHOLDER.sub(lambda found: PLACEHOLDER_MARK if found[1] else "{{", text)
        quotings = find_quoting(marked)[1]
    except QuotingError:
        return text if set(names) & set(known) else ""
    are_own = [
        quoting is Quoting.COMMENT
        or (name not in known and quoting in _CODE_OF_ITS_OWN and not nearest(name, parameters))
        for name, quoting in zip(names, quotings, strict=True)
    ]
    if all(are_own):
        return ""
    is_own = iter(are_own)
    return PLACEHOLDER.sub(lambda it: "{{" * bool(it[1] and next(is_own)) + it[0], text)
