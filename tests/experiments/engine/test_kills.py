"""What a cancel leaves behind, and how a kill from outside is reported."""

import pytest

from experiments.services import actions
from tests.cast import logs
from tests.experiments.engine.multi_run import GATE, is_alive, release, rows

HOSTILE = """
declare -xr TMOUT=1; set -Cu; shopt -s expand_aliases
alias grep='grep --color=always' mv='mv -i' mkdir='mkdir -pv'
"""


def test_a_cancel_reaches_children_in_sessions_of_their_own(
    submit, drive, owner, tmp_path, monkeypatch
):
    (tmp_path / "start-up").write_text(HOSTILE)
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "start-up"))
    daemon = """sh -c 'trap "" TERM; echo $$; exec sleep 600'"""
    alone = submit(f"env -i setsid -f {daemon}; {GATE}")
    packed = submit(
        f"sleep 1.5; setsid -f {daemon}; {GATE}",
        plan=rows("a", "b"),
        pack={"nodes": 1, "walltime": "10m", "runs_per_node": 2},
        resources={"walltime": "3m"},
    )
    runs = [alone.runs.get(), *packed.runs.all()]
    drive(lambda: all("".join(logs(run)) for run in runs))
    *doomed, spared = (int(logs(run)[0]) for run in runs)
    for run in runs[:2]:
        actions.cancel_run(run, owner)
    drive(lambda: not any(map(is_alive, doomed)))
    assert is_alive(spared)
    release(packed)
    drive(lambda: not is_alive(spared))
    drive()
    assert [run.state for run in packed.runs.all()] == ["cancelled", "succeeded"]


@pytest.mark.service
def test_a_sigkill_on_grid_engine_is_no_cancel(submit, drive, connect, gridengine, owner):
    connect(gridengine)
    killed, cancelled = (submit(it, cluster="gridengine") for it in ("kill -KILL 0", "sleep 600"))
    drive(lambda: cancelled.runs.get().state == "running")
    actions.cancel_run(cancelled.runs.get(), owner)
    drive()
    run = killed.runs.get()
    assert (run.state, run.reason) == ("failed", "signal")
    assert "killed with SIGKILL" in run.message
    assert cancelled.runs.get().state == "cancelled"
