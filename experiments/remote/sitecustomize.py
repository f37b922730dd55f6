"""Records which Python a run starts, and its packages. provenance.sh gives the file's format.

Python imports this at its start, from PYTHONPATH. It takes itself off that again, and imports the
sitecustomize that it hid. It runs inside the user's program under any Python from 2.7 on, so it
prints nothing, and imports nothing that a module of the user's could stand in for.

For a process that did not import it, provenance.sh runs: sitecustomize.py FILE PID TIME COMMAND...
"""

import io
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable  # noqa: F401

HERE = os.path.dirname(os.path.abspath(__file__))
MAX_BYTES = 2**18  # a shell loop may start Python without end
READ_SECONDS = 0.25  # on a slow file system, the other packages are named after their folders
# These prepare or start the program, often from another environment.
TOOLS = (
    "conda conda-env mamba pip pipenv pipx poetry pdm hatch uv venv virtualenv ensurepip spack "
    "nvidia-smi rocm-smi rocm_smi amd-smi"
)
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def is_tool(command):
    # type: (list[str]) -> bool
    words = [word[2:] if word.startswith("-m") else word for word in command[1:]]
    names = [os.path.basename(word) for word in words if word and not word.startswith("-")]
    return bool(names) and names[0].split(".")[0].rstrip("0123456789") in TOOLS.split()


def outside_script(command, target):
    # type: (list[str], str) -> str
    """The script that it runs, if that is neither in the experiment's directory nor installed."""
    word = next((word for word in command[1:] if not word.startswith("-")), "")
    if not (word.endswith(".py") and os.path.isfile(word)):
        return ""
    path, experiment = os.path.realpath(word), target.rpartition("/attempts/")[0]
    is_inside = path.startswith(os.path.realpath(experiment) + "/")
    return "" if is_inside or "-packages/" in path else path


def metadata_paths():
    # type: () -> list[str]
    """In the order of sys.path. pip leaves names with a tilde after a failed removal."""
    found = []
    for folder in sys.path:
        if folder.endswith(".egg"):
            found.append(folder)
        elif os.path.isdir(folder) and os.access(folder, os.R_OK):
            found += [
                os.path.join(folder, name)
                for name in sorted(os.listdir(folder))
                if name.endswith((".dist-info", ".egg-info")) and not name.startswith("~")
            ]
    return found


def read_metadata(path):
    # type: (str) -> dict[str, str]
    inside = {"dist-info": "METADATA", "egg-info": "PKG-INFO", "egg": "EGG-INFO/PKG-INFO"}
    if not os.path.isfile(path):
        path = os.path.join(path, inside[path.rpartition(".")[2]])
    try:
        with io.open(path, "rb", buffering=0) as file:
            text = "\n" + str(file.read(4096).decode("ascii", "ignore"))
    except EnvironmentError:
        return {}
    found = {key: text.partition("\n" + key + ":")[2] for key in ("Name", "Version")}
    return {key: rest.partition("\n")[0].strip() for key, rest in found.items() if rest}


def packages(paths):
    # type: (list[str]) -> list[str]
    """`NAME VERSION` for each. The first folder that has a name counts, and in it the newest."""
    chosen = {}  # type: dict[str, tuple[str, str]]
    deadline = time.time() + READ_SECONDS
    for path in paths:
        name, version = (os.path.basename(path).rpartition(".")[0] + "-").split("-")[:2]
        if not version or time.time() < deadline:
            fields = read_metadata(path)
            name, version = fields.get("Name", name), fields.get("Version", version)
        key = name.lower().replace("_", "-").replace(".", "-")
        other = chosen[key][0] if key in chosen else ""
        is_beside = os.path.dirname(other) == os.path.dirname(path)
        if version and (not other or (is_beside and os.lstat(path)[8] > os.lstat(other)[8])):
            chosen[key] = path, name + " " + version
    return [text for _, text in chosen.values()]


def line(*fields):
    # type: (*str) -> bytes
    text = "\t".join(it.replace("\t", " ").replace("\n", " ") for it in fields) + "\n"
    return text if isinstance(text, bytes) else text.encode("utf-8", "replace")


def append(target, data):
    # type: (str, bytes) -> None
    with io.open(target, "ab", buffering=0) as file:
        file.write(data)


def record_start(target, pid, moment, *command):
    # type: (str, str, str, *str) -> bool
    """Returns whether the file had room."""
    with io.open(target, "rb") as file:
        known = file.read(MAX_BYTES)
    if len(known) == MAX_BYTES:
        return False
    variable, paths = os.environ.get, metadata_paths()
    image = variable("APPTAINER_CONTAINER") or variable("SINGULARITY_CONTAINER") or ""
    about = [sys.executable, sys.version.split()[0], variable("LOADEDMODULES", ""), image]
    about.append(outside_script(list(command), target))
    key = str(hash(tuple(bytearray(line(*about + paths)))))  # that of text would be salted
    is_known = line("python", key)[:-1] + b"\t" in known
    described = b"" if is_known else line("python", key, *about + packages(paths))
    append(target, described + line("start", moment, pid, key))
    return True


def record_stop(target, pid):
    # type: (str, int) -> None
    if os.getpid() == pid:  # and not a fork of it
        append(target, line("stop", repr(time.time()), str(pid)))


def quietly(function, *arguments):
    # type: (Callable[..., None], *object) -> None
    try:
        function(*arguments)
    except Exception:
        return


def leave_pythonpath(position):
    # type: (int) -> None
    entries = os.environ.get("PYTHONPATH", "").split(":")
    is_own = [bool(entry) and os.path.abspath(entry) == HERE for entry in entries]
    # `PYTHONPATH=$PYTHONPATH:x` adds the current directory if it was empty. A module does not.
    modules = os.environ.pop("QBOARD_MODULES_WITHOUT_PYTHONPATH", None)
    if modules == os.environ.get("LOADEDMODULES", "") and any(is_own) and not all(is_own):
        entries = ["" if own else entry for entry, own in zip(entries, is_own)]
        sys.path.insert(position, os.getcwd())
    else:
        entries = [entry for entry, own in zip(entries, is_own) if not own]
    if entries:
        os.environ["PYTHONPATH"] = ":".join(entries)
    else:
        del os.environ["PYTHONPATH"]


def record_own_process(position):
    # type: (int) -> None
    with io.open("/proc/self/cmdline", "rb") as file:
        command = str(file.read().decode("ascii", "ignore")).split("\0")
    if is_tool(command):
        return
    leave_pythonpath(position)
    target = os.environ.pop("QBOARD_PROVENANCE")
    rank = next((os.environ[name] for name in RANK_VARIABLES if name in os.environ), "0")
    if rank == "0" and record_start(target, str(os.getpid()), repr(time.time()), *command):
        import atexit

        atexit.register(quietly, record_stop, target, os.getpid())


def run_at_start():
    # type: () -> None
    position = sys.path.index(HERE) if HERE in sys.path else 0
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    own = sys.modules.pop("sitecustomize")
    sys.modules["_qboard_sitecustomize"] = own  # Python 2 empties a module that is not listed
    try:
        __import__("sitecustomize")  # Python deals with its errors as usual, also if there is none
    finally:
        quietly(record_own_process, position)


if __name__ == "sitecustomize":
    run_at_start()
elif __name__ == "__main__" and not is_tool(sys.argv[4:]):
    record_start(*sys.argv[1:])
