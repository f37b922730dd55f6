from pathlib import Path

import pytest

from experiments.models import Experiment, Job, variables
from experiments.spec import SpecError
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


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"hub": TOKEN}, "params.hub"),
        ({"wandb": {"api_key": "0123456789abcdef" * 2}}, "params.wandb.api_key"),
        ({"storage": "postgresql://ada:Zq81kd03Ls7fP2xw9@db/optuna"}, "params.storage"),
    ],
)
def test_a_credential_in_a_parameter_is_refused_and_not_stored(submit, params, field):
    with pytest.raises(SpecError, match=f"^{field}: This looks like a credential") as refusal:
        submit("train {{args}}", params=params)
    assert TOKEN not in str(refusal.value)
    assert not Experiment.objects.exists()


def test_parameters_that_are_only_named_like_credentials_are_accepted(submit):
    params = {
        "model": "hf_XLMRobertaForMaskedLM",
        "secret": "Stega!!",
        "secret_key": 15485863,
        "instance_token": "sks12345",
        "revision": "5c38ec7c405ec4b44b94cc5a9bb96e735b38267a",
        "prompt": "The password is swordfish. Keep it secret: always.",
    }
    assert submit("train {{args}}", params=params).runs.get().params == params
