"""Kinds of error that have a known remedy."""

import re
from functools import lru_cache
from typing import NamedTuple

from experiments.diagnosis.severity import COLLECTIVE_TIMEOUT


class KnownCause(NamedTuple):
    code: str
    title: str
    pattern: str
    advice: str
    explains: tuple[str, ...] = ()  # codes of the errors that it leads to


_NOT_FOUND = ("missing_import", "missing_command", "missing_file")

HOST_MEMORY = KnownCause(
    "host_memory",
    "Out of memory",
    r"MemoryError|bad_alloc|oom[-_]kill|(?i:out of memory|can(?:not|'t) allocate (?:memory|vector))"
    r"|job killed: [pv]?mem|Exceeded (?:job|step) memory limit|OOM when allocating"
    r"|memory allocation of \d+ bytes failed|running low on memory",
    "Raise Memory per node, run fewer ranks on a node, or load less data at once.",
    ("killed", "lost_worker"),
)
MISSING_MODULE = KnownCause(
    "missing_module",
    "An environment module could not be loaded",
    r"Lmod has detected|Unable to locate a modulefile|\bmodule: (?:command )?not found",
    "Check the name and version with `module avail` on the cluster, then correct them under "
    "Modules, or in the script that loads the module.",
    (*_NOT_FOUND, "missing_environment", "gpu_setup", "library_version"),
)
KILLED = KnownCause(
    "killed",
    "A process was killed, probably for using too much memory",
    r"(?:^|\d |: )Killed\b|SIGKILL|(?:exitcode:|return code =) -9\b|(?i:signal:? 9\b)"
    r"|EXIT CODE: (?:9|137)$",
    "The kernel sends SIGKILL when a job's memory runs out. Raise Memory per node, "
    "or use fewer data loader workers or ranks on a node.",
)
SEGFAULT = KnownCause(
    "segfault",
    "Native code crashed with a segmentation fault",
    r"Segmentation fault|segfault|SIGSEGV|(?:exitcode:|return code =) -11\b|(?i:signal:? 11\b)"
    r"|EXIT CODE: (?:11|139)$"
    r"|^(?:free|malloc|realloc|munmap_chunk)\(\): |double free or|^corrupted |stack smashing",
    "A compiled library used memory wrongly, often as it was built for other versions of the "
    "libraries that are loaded. Set PYTHONFAULTHANDLER=1 under Variables to see what crashed.",
)
# The first that matches decides.
CAUSES = (
    KnownCause(
        "windows_line_ends",
        "A script or its input has Windows line ends",
        r"\\r'+(?:: |$)|\^M|^: (?:command not found|not found|invalid option|No such file)"
        r"|\\r\u2019: |set: Illegal option -$|contains DOS line breaks",
        "Convert it with `dos2unix`, or save it with LF line ends. In a git repository, add "
        "`*.sh text eol=lf` to .gitattributes.",
        (*_NOT_FOUND, "missing_folder", "missing_module", "missing_environment", "shell_syntax"),
    ),
    KnownCause(
        "shared_memory",
        "Out of shared memory",
        r"(?:out of|insufficient) shared memory|</torch_|unable to (?:allocate|open) shared memory"
        r"|/dev/shm.*(?:No space|error|fail)|(?:No space|Error while).*/dev/shm"
        r"|No space.* \(in multiprocessing/"
        r"|DataLoader worker .* Bus error",
        "/dev/shm, through which worker processes pass data, is full. Use fewer data loader "
        "workers or smaller batches. In a container, make /dev/shm larger.",
        ("bus_error",),
    ),
    KnownCause(
        "gpu_memory",
        "Out of GPU memory",
        r"(?i:(?:cuda|hip|gpu|xpu).{0,40}out.of.memory)|CU\w+_STATUS_ALLOC_FAILED"
        r"|cudaErrorMemoryAllocation|OOM when allocating(?!.*(?i:cpu))"
        r"|RESOURCE_EXHAUSTED: Out(?! of memory allocating)"  # JAX's message on a CPU
        r"|ResourceExhaustedError(?!.*(?i:cpu|quota|no space|open files))"
        r"|(?:torch|cuda)[\w.]*\.OutOfMemoryError",
        "Use a smaller batch or model, or mixed precision. Check that each rank has its own GPU.",
        ("gpu_error",),
    ),
    KnownCause(
        "quota",
        "Out of disk space or quota",
        r"(?i)disk quota exceeded|no space left on device|not enough (?:free )?disk space",
        "Free some space, or write to a scratch file system. Quotas limit the number of files too.",
        ("write_failed", "damaged_file", "missing_file"),
    ),
    KnownCause(
        "write_failed",
        "A file could not be written",
        r"file write failed|PytorchStreamWriter failed|unexpected pos \d+ vs|File (?:too large"
        r"|size limit)|\d+ requested and \d+ written|iostream error|problem writing element",
        "The disk or your quota is usually full. Free some space, or write to a scratch file "
        "system.",
    ),
    HOST_MEMORY,
    MISSING_MODULE,
    KnownCause(
        "missing_environment",
        "A Python environment could not be activated",
        r"Could not find conda environment|EnvironmentLocationNotFound|Run 'conda init'"
        r"|shell has not been properly configured|(?:conda|mamba|activate): (?:command )?not found"
        r"|(?:activate|conda\.sh): No such file",
        "Check the environment's name or path on the cluster. A batch job does not read "
        "~/.bashrc, so source conda's `etc/profile.d/conda.sh` under Set-up first.",
        _NOT_FOUND,
    ),
    KnownCause(
        "library_version",
        "A library has the wrong version",
        r"version [`']\w+_[\d.]+' not found|undefined symbol|symbol lookup error"
        r"|cannot import name|dtype size changed|compiled using NumPy 1",
        "The code expects another version than the environment has. Install versions that "
        "match, or load the modules that the package was built with.",
    ),
    KnownCause(
        "missing_import",
        "A package or library is missing",
        r"ModuleNotFoundError|ImportError|No module named|while loading shared librar"
        r"|cannot open shared object|there is no package called|Package \S+ not found in"
        r"|Can't locate \S+ in @INC|ClassNotFoundException|^Error locating target",
        "Choose an environment that has it, or load or activate one under Modules or Set-up.",
    ),
    KnownCause(
        "missing_command",
        "A command was not found",
        r": [Cc]ommand not found|: \d+: \S+: not found$|execve\(\): .*No such file"
        r"|^\S*env: .*No such file|unable to (?:find the specified exec|launch the specified app)",
        "Check its spelling, and that the environment or a module puts it on the PATH.",
    ),
    KnownCause(
        "bad_interpreter",
        "A script's interpreter cannot be started",
        r"bad interpreter|cannot execute: required file not found",
        "Check that the program on its #! line exists on the cluster, and that the script does "
        "not have Windows line ends.",
    ),
    KnownCause(
        "index_out_of_range",
        "A label or an index is out of range",
        r"< n_classes|srcIndex < srcSelectDimSize|Assertion .*index out of bounds"
        r"|Target -?\d+ is out of bounds|index out of range in self|label value of -?\d+ which is",
        "Labels must run from 0 to the number of classes less one, and token ids must be below "
        "the embedding's size. Check the data against the model's sizes.",
        ("gpu_error",),
    ),
    KnownCause(
        "gpu_assertion",
        "A check in a GPU kernel failed",
        r"thread: \[[\d,]+\] Assertion",
        "The assertion says which values the kernel's input must have. Run one batch on the CPU, "
        "or set CUDA_LAUNCH_BLOCKING=1 under Variables, to see the call.",
        ("gpu_error",),
    ),
    KnownCause(
        "gpu_assignment",
        "The ranks do not each have a GPU of their own",
        r"Duplicate GPU detected|invalid device ordinal",
        "Ask for as many GPUs on a node as there are ranks, and let each rank choose its GPU by "
        "its local rank, as in `torch.cuda.set_device(local_rank)`.",
    ),
    KnownCause(
        "gpu_setup",
        "No usable GPU was found",
        r"no NVIDIA driver|No (?:CUDA|HIP) GPUs are available|no CUDA-capable device"
        r"|driver (?:version is insufficient|on your system is too old)|no kernel image is avail"
        r"|not compiled with CUDA|cuda\.is_available\(\) is False|No supported gpu backend"
        r"|Unable to initialize backend '(?:cuda|gpu)|CUDA-capable device\(s\) is/are busy",
        "Check that GPUs per node is set, and that the framework was built for this GPU "
        "and for a CUDA version that the node's driver supports.",
    ),
    KnownCause(
        "gpu_fault",
        "A GPU has a hardware fault",
        r"uncorrectable (?:ECC|NVLink) error|fallen off the bus",
        "Run it again on another node, and report this node to the cluster's administrators.",
        ("gpu_error", "collective_timeout"),
    ),
    KnownCause(
        "gpu_error",
        "A GPU kernel failed",
        r"device-side assert|illegal memory access|unspecified launch failure"
        r"|CU(?:BLAS|DNN)_STATUS_(?:EXECUTION_FAILED|NOT_INITIALIZED|INTERNAL_ERROR)",
        "A label or an index out of range is the usual reason. Kernels report errors late: set "
        "CUDA_LAUNCH_BLOCKING=1 under Variables, or run a batch on the CPU, to see the real call.",
    ),
    KnownCause(
        "port_in_use",
        "A network port is already in use",
        r"(?i)address already in use|EADDRINUSE",
        "Another process on the node, perhaps another run, has the port. Give each run its own "
        "MASTER_PORT, or start torchrun with `--standalone`.",
        ("collective_timeout",),
    ),
    KnownCause(
        "collective_timeout",
        "The ranks timed out waiting for each other",
        COLLECTIVE_TIMEOUT,
        "One rank never joined a collective operation: it hung, was far slower, or took another "
        "path through the code, as with unequal numbers of batches. Compare the ends of the "
        "ranks' logs. If it happens at the start, check the address and network that they use.",
    ),
    KnownCause(
        "nccl_network",
        "NCCL could not connect the ranks",
        r"ncclSystemError|unhandled system error|no socket interface found",
        "Set NCCL_DEBUG=INFO under Variables to see which call failed, and check that "
        "NCCL_SOCKET_IFNAME names a network that all nodes have.",
    ),
    KnownCause(
        "too_few_slots",
        "More ranks were started than the job has slots for",
        r"not enough slots|More processors requested than permitted",
        "Start fewer ranks, or raise Ranks per node or Nodes.",
    ),
    KnownCause(
        "cpu_binding",
        "srun could not bind the tasks to CPUs",
        r"Unable to satisfy cpu bind|CPU binding outside of job step",
        "The binding names CPUs that the job does not have, often inherited from an outer job. "
        "Pass `--cpu-bind=none` to srun, or unset the SLURM_CPU_BIND variables.",
    ),
    KnownCause(
        "tracker_offline",
        "W&B could not sign in or reach its server",
        r"wandb\.(?:\w+\.)*(?:CommError|AuthenticationError)|api_key not configured"
        r"|No API key configured",
        "Compute nodes often have no internet access. Set WANDB_MODE=offline under Variables: "
        "qboard still shows the curves, and `wandb sync` can upload them later.",
    ),
    KnownCause(
        "no_network",
        "A server could not be reached",
        r"Network is unreachable|Name or service not known|failure in name resolution"
        r"|Could not resolve host|couldn't connect to 'http|Max retries exceeded with url",
        "Compute nodes often have no internet access. Download models and data beforehand, "
        "use the library's offline mode, or set the site's proxy under Variables.",
    ),
    KnownCause(
        "open_files",
        "Too many files are open",
        r"Too many open files|received 0 items of ancdata",
        "Use fewer data loader workers, close files after use, or raise `ulimit -n` under Set-up.",
    ),
    KnownCause(
        "too_many_threads",
        "No more threads or processes could be started",
        r"pthread_create failed|can't start new thread|Thread creation failed"
        r"|fork: (?:retry: )?Resource temporarily unavailable",
        "Libraries start a thread for each core of the node, in every process. Set "
        "OMP_NUM_THREADS under Variables to the cores of one rank, or use fewer workers.",
    ),
    KnownCause(
        "damaged_file",
        "A file is incomplete or damaged",
        r"PytorchStreamReader failed|Ran out of input|invalid load key|BadZipFile|truncated file"
        r"|(?:data was|file is) truncated|file signature not found|while deserializing header"
        r"|cannot identify image file",
        "It was probably cut short while it was written or copied. Delete it, and use an earlier "
        "checkpoint or a fresh copy.",
    ),
    KnownCause(
        "bad_arguments",
        "The program refused its arguments",
        r": error: (?:argument|the following arg|unrecognized)|Could not override '"
        r"|Error (?:parsing|merging) override|No such option|Unknown command line flag"
        r"|^(?:no viable alternative at|mismatched|extraneous) input '|^In '.*': Could not find",
        "Check the options in the command, and the parameters' names and values, against those "
        "that the program takes.",
    ),
    KnownCause(
        "shell_syntax",
        "A shell script has a syntax error",
        r"\d: (?:[Ss]yntax error|unexpected EOF|.*[Bb]ad substitution|set: Illegal option)",
        "Check that line with `bash -n`. A script that uses bash's features must be run by "
        "bash, not sh.",
    ),
    KnownCause(
        "permission",
        "Permission was denied",
        r"Permission denied|Read-only file system",
        "Write only to folders of your own. Run a script that is not executable through its "
        "interpreter, as in `bash train.sh`.",
    ),
    KnownCause(
        "missing_folder",
        "A script could not change to a folder",
        r"\bcd: .*(?:No such file or directory|can't cd to)",
        "Check that the folder exists on the compute nodes. The script's later commands ran in "
        "the wrong one.",
        _NOT_FOUND,
    ),
    KnownCause(
        "missing_file",
        "A file or folder was not found",
        r"FileNotFoundError|No such file or directory",
        "Check that the path exists on the compute nodes. A relative path starts in the run's "
        "folder, which holds only the code that was sent.",
    ),
    KILLED,
    SEGFAULT,
    KnownCause(
        "illegal_instruction",
        "The program was built for another kind of CPU",
        r"Illegal instruction|SIGILL|exitcode: -4\b",
        "It uses instructions that this node's CPU lacks. Build or install it on such a node, "
        "or choose a queue with newer nodes.",
    ),
    KnownCause(
        "bus_error",
        "The program crashed with a bus error",
        r"Bus error|SIGBUS|exitcode: -7\b",
        "Shared memory (/dev/shm) ran out, or a file that the program had mapped, such as a "
        "library or a data set, was changed while it ran.",
    ),
    KnownCause(
        "lost_worker",
        "A worker process died",
        r"DataLoader worker .* exited unexpectedly|BrokenProcessPool|TerminatedWorkerError"
        r"|WorkerCrashedError|actor died unexpectedly",
        "It was most often killed for using too much memory. Raise Memory per node, "
        "or use fewer workers. With no workers, an error in their code shows itself.",
    ),
)


@lru_cache(maxsize=1024)
def cause_of(line: str) -> KnownCause | None:
    return next((cause for cause in CAUSES if re.search(cause.pattern, line)), None)
