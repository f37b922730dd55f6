"""Guards that can be turned off from outside, to show that the check notices."""


def _patch_script(setter, name, old, new):
    from experiments import remote

    real = remote.source
    assert old in real(name), f"{name} no longer holds {old}"
    setter(remote, "source", lambda one: real(one).replace(old, new) if one == name else real(one))


def _claim(setter):
    """A duplicate of a job goes on to run."""
    _patch_script(setter, "job.sh", '$(readlink claim) == "$QBOARD_JOB_ID"', "yes")


def _final_sizes(setter):
    """A run is final as soon as it has ended, however much of its files has been seen."""
    _patch_script(setter, "record.sh", "qboard_note file ", ": ")


def _parent_check(setter):
    """A step's job that the scheduler has held runs, however its parent's job has ended."""
    _patch_script(setter, "steps.sh", "    exit 0\n", "")


GUARDS = {
    "claim": _claim,
    "final-sizes": _final_sizes,
    "parent-check": _parent_check,
}
