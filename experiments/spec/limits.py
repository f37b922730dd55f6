"""How big an experiment may be. docs/experiments.md states the same numbers."""

from clusters.text import MAX_FILE_BYTES as MAX_FILE_BYTES
from clusters.yaml_reader import MAX_DEPTH as MAX_DEPTH
from clusters.yaml_reader import MAX_VALUES as MAX_VALUES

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
