from pathlib import Path

import pytest

from experiments.models import Job, variables
from experiments.spec.credentials import move_to_env

TOKEN = "hf_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3h"


def test_a_typed_credential_reaches_the_program_and_is_stored_only_in_env(submit, drive):
    command = f"""
        printf '%s\\n' {TOKEN} 'a {TOKEN}' "b {TOKEN}" "$HF_TOKEN" "$SECRET_1" > got  # {TOKEN}
        cat >> got <<'END'
        $c {TOKEN}
        END
    """.replace("        ", "")
    experiment = submit(command, setup=f"export HF_TOKEN={TOKEN}", env={"SECRET_1": "mine"})
    drive()
    experiment.refresh_from_db()
    got = Path(experiment.directory, "1/1/got").read_text().splitlines()
    assert got == [TOKEN, f"a {TOKEN}", f"b {TOKEN}", TOKEN, "mine", f"$c {TOKEN}"]
    assert experiment.document["env"] == {"SECRET_1": "mine", "SECRET_2": TOKEN}
    assert TOKEN not in f"{variables.hidden(experiment.document)} {Job.objects.get().script}"


@pytest.mark.parametrize(
    "command", ["train --password $PASSWORD", "train --token {{token}} --key=val_loss", "train"]
)
def test_a_command_without_a_credential_is_unchanged(command):
    assert move_to_env({"command": command}) == {"command": command}
