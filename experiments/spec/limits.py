"""How big an experiment may be. docs/experiments.md states the same numbers."""

MAX_FILE_BYTES = 32 * 2**20  # the experiment file, and each file that it names
MAX_DEPTH = 32
MAX_VALUES = 2_000_000  # in one file, with each YAML alias counted as what it stands for
MAX_RUNS = 100_000
MAX_PARAMETERS = 1_000
MAX_SHARED_BYTES = 128 * 2**20  # `params` as JSON, times the runs that each store a copy
MAX_PLACEHOLDERS = 1_000
MAX_TEXT = 100_000  # characters in one value; Linux carries 128 KB in one argument
MAX_NAME = 100
MAX_PROBLEMS = 50
MAX_CODE_BYTES = 512 * 2**20
MAX_CODE_FILES = 50_000
MAX_ATTEMPTS = 100  # that `retries` or `continuation` may give a run
