"""What the uploaded code shows of how it takes its parameters."""

import pytest

HYDRA = "import hydra\n\n@hydra.main(config_name='c')\ndef main(cfg): ...\n"
FLAGS = "parser.add_argument('--amp', action='store_true')\n"


@pytest.mark.parametrize(
    ("files", "keys", "advice"),
    [
        ({"train.py": HYDRA}, {}, "train.py takes Hydra's overrides. Set args to hydra"),
        ({"train.py": "import options", "options.py": FLAGS}, {}, "options.py has switches"),
        ({"a.py": HYDRA, "train.py": FLAGS}, {}, "train.py has switches"),
        ({"train.py": "fire.Fire(main)"}, {}, "Set args to equals"),
        ({"train.py": HYDRA}, {"args": "hydra"}, None),
        ({"train.py": FLAGS}, {"params": {"lr": 0.1}}, None),
    ],
)
def test_the_style_is_suggested_where_the_default_would_fail(submit, files, keys, advice):
    keys = {"params": {"amp": True}} | keys
    warnings = submit("python train.py {{args}}", files, **keys).warnings
    assert [advice in it for it in warnings] == ([True] if advice else [])


def test_a_parameter_is_not_called_unused_if_the_script_reads_the_file(submit):
    reads = {"train.py": "json.load(open(os.environ['QBOARD_PARAMS']))"}
    assert submit("python train.py", reads, params={"lr": 1}).warnings == []
    [warning] = submit("python train.py", {"train.py": "lr = 2"}, params={"lr": 1}).warnings
    assert "never passes it to your program" in warning
