"""Whatever a job's journal holds, applying it ends in a result."""

from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from experiments.engine.ingest import journal
from experiments.models import Job
from tests.cast import turn

TIME = st.sampled_from(["1798000000", "1798000009.5", "9999999999.999999999", "0"])
NUMBER = st.sampled_from(["1", "1", "1", "2", "0", "99", "9999999", "-"])
TEXT = st.sampled_from(
    ["", "-", "TERM", "setup", "n1 n2", "\0", "../x", "a.tfevents.1.h", "é" * 999]
)
FORMS = {
    "start": (TIME, TEXT),
    "begin": (NUMBER, NUMBER, TIME, TEXT),
    "rank": (NUMBER,) * 4,
    "file": (NUMBER, NUMBER, NUMBER, TEXT),
    "end": (NUMBER, NUMBER, TIME, NUMBER, TEXT, NUMBER, TEXT, TEXT),
    "close": (TIME, TEXT),
}
LINES = st.one_of(
    st.tuples(st.just(kind), *words).map(lambda it: " ".join(it).encode())
    for kind, words in FORMS.items()
) | st.binary(max_size=20)


def test_any_lines_leave_one_open_attempt(submit, pbs):
    pbs.pause()
    run = submit("true").runs.get()
    turn()

    @settings(
        max_examples=100,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(st.lists(LINES, max_size=8))
    def check(lines):
        with transaction.atomic():
            journal.apply(Job.objects.get(), b"\n".join(lines) + b"\n")
            assert run.attempts.filter(is_open=True).count() == 1
            assert not [it for it in Job.objects.get().streams.all() if ".." in it.path.split("/")]
            transaction.set_rollback(True)

    check()
