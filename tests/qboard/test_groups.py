"""Groups through the client and the commands."""

import pytest

import qboard
from tests.cast import logs
from tests.qboard.test_import import imported, log, write  # noqa: F401

LOSSES = {"adam": (0.29, 0.3, 0.31), "sgd": (0.2, 0.4, 0.6)}


def test_imported_seeds_are_ranked_by_their_mean(web, imported, tmp_path):  # noqa: F811
    files = {}
    for opt, losses in LOSSES.items():
        for seed, loss in enumerate(losses):
            config = f"opt: {opt}\ntrain:\n  seed: {seed}\noutput_dir: out/{opt}_{seed}\n"
            files[f"{opt}/{seed}/.hydra/config.yaml"] = config
            files[f"{opt}/{seed}/train.log"] = log(loss)
    answer, _ = imported(write(tmp_path / "results", files))
    pk = answer["id"]
    assert (answer["grouped_over"], answer["best_run"]["label"]) == (["train.seed"], "adam/0")

    said = web.qboard("best", pk).output
    assert "0.3 ± 0.01 (n = 3), over train.seed" in said
    assert "adam and sgd, cannot be told apart" in said
    assert web.json("best", pk)["best_group"]["params"] == {"opt": "adam"}
    for command in (["status", pk], ["ls", pk, "--groups"]):
        assert "0.4 ± 0.2 (n = 3)" in web.qboard(*command).output
    assert "0.3 ± 0.01" in web.qboard("ls").output
    assert (
        "| adam | adam | **0.300 ± 0.010** | 3 |" in web.qboard("export", pk, "--markdown").output
    )
    web.qboard("export", pk, "-o", tmp_path / "table.tex")
    assert r"sgd & sgd & 0.400 $\pm$ 0.200 & 3 \\" in (tmp_path / "table.tex").read_text()
    assert [it["label"] for it in web.json("export", pk, "--groups")] == ["adam", "sgd"]

    with qboard.Client() as client:
        runs, groups = client.dataframe(pk), client.dataframe(pk, groups=True)
        assert list(runs["group.label"]) == ["adam"] * 3 + ["sgd"] * 3
        assert list(runs["group.mean"][::3]) == list(groups["mean"]) == pytest.approx([0.3, 0.4])
        assert list(groups["params.opt"]) == ["adam", "sgd"]
        assert client.set_groups(pk, seeds=False)["best_run"]["label"] == "sgd/0"


@pytest.mark.service
def test_a_step_follows_imported_folders(imported, sshd, account_on, owner, submit, drive):  # noqa: F811
    account_on(sshd, user=owner)
    files = {}
    for opt, losses in LOSSES.items():
        for seed, loss in enumerate(losses):
            config = f'opt: {opt}\nseed: {seed}\n"two\\nlines": 1\n'
            files[f"{opt} {seed}/.hydra/config.yaml"] = config
            files[f"{opt} {seed}/train.log"] = log(loss)
    write(sshd.home / "old", files)
    answer, runs = imported("site:~/old/*")
    command = 'echo {{opt}} {{seed}}; cat "$QBOARD_INPUT_DIR/train.log"'
    run = submit(command, cluster="site", after=answer["id"]).runs.get()
    drive()
    run.refresh_from_db()
    assert (run.input_run, logs(run)) == (runs["adam 0"], [f"adam 0\n{log(0.29)}"])
