from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps

from experiments import masking
from experiments.files import filestore
from experiments.models.stream import digest
from tests.experiments.engine.test_logs import text_summary
from tests.factories import jobs

RANDOM = "Zk3vQ8pLw2Xn7RtY5bHc9JdM4sFg6AeU1o"
HEX = "3f9a1c07be5d4428a6c0e1f2d3b4a5968778c9d0"
PRINTED = [
    ("using hf_{} now", RANDOM),
    ("\x1b[32mhf_{}\x1b[0m", "abcdefghijklmnopqrstuvwxyzABCDEFGH"),
    ("ghp_{}", RANDOM),
    ("github_pat_{}", f"11ABCDEFG0{RANDOM}_{RANDOM}"),
    ("Incorrect API key provided: sk-{}.", f"proj-{RANDOM}"),
    ("AKIA{}", "IOSFODNN7EXAMPLE"),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
    ("+ wandb login --relogin {}", HEX),
    ("wandb.login(key='{}')", HEX),
    ("+ export WANDB_API_KEY={}", HEX),
    ("machine api.wandb.ai login user password {}", HEX),
    ("my W&B key is {}", HEX),
    ("Logged in with token {} as me", RANDOM),
    ('declare -x DB_PASSWORD="{}"', "correct horse battery"),
    ("environ({{'MY_TOKEN': '{}', 'LR': '0.1'}})", "opensesame"),
    ("curl -H 'Authorization: Bearer {}' host", RANDOM),
    ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ("+ curl -sS -u me:{} host", "hunter2"),
    ("cloning https://me:{}@git.example.org/x.git", "p@ss%20w0rd"),
    ("cloning https://{}@git.example.org/x.git", HEX),
    ("train.py --hub-token {} --lr 0.1", "a1b2c3d4e5"),
    ("GET /x?X-Amz-Signature={}&b=1", HEX),
    ("got eyJ{}", "hbGciOi.eyJzdWIiOi.c2ln"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", f"{RANDOM}\n{HEX}=="),
]
HARMLESS = [
    """fields = ["password", "username"]; pad_token: str = "<pad>"; get("key", "val_loss")""",
    "step 5 loss=0.25 loss_per_token=0.123456789 ms/token: 12.5ms tokens=123456789",
    "eos_token='<|endoftext|>', pad_token: [PAD], hub_token=<HUB_TOKEN>, use_auth_token=None",
    "from huggingface_hub import hf_hub_download; task-classification0123456789 sk-learn",
    f"commit {HEX} sha256:{HEX}{HEX[:24]}",
    "wandb: Run data is saved locally in /scratch/wandb/run-20240101_120000-a1b2c3d4",
    "KeyError: 'val_loss'; metric_key=val_loss_epoch10 key: model.layers.0.self_attn.weight",
    "tcp://node1:29500 http://localhost:6006/ ssh://git@host/x PWD=/home/me",
    'api_key = os.environ["KEY"]; password=getpass.getpass() HF_TOKEN=$HF_TOKEN',
    "TOKENIZERS_PARALLELISM=false HF_TOKEN_PATH=/home/me/token SSH_KEY=/home/me/.ssh/id_rsa",
    "\r 45%|████▌     | 450/1000 [00:45<00:55,  9.98it/s, loss=0.123]",
]


def with_env(**env):
    return SimpleNamespace(document={"env": env})


def in_pieces(pieces, secrets=()):
    stored = held = b""
    for number, piece in enumerate(pieces, 1):
        data, before = held + piece, stored[-masking.CONTEXT :]
        masked = masking.log(data, secrets, before=before, final=number == len(pieces))
        stored, held = stored + masked, data[len(masked) :]
    return stored


def assert_masked_wherever_cut(line, secret, secrets=()):
    data = f"one\n{line.format(secret)}\ntwo\n".encode()
    stars = "".join(it if it == "\n" else "*" * len(it.encode()) for it in secret)
    expected = f"one\n{line.format(stars)}\ntwo\n".encode()
    for cut in range(len(data)):
        assert in_pieces([data[:cut], data[cut:]], secrets) == expected
    assert in_pieces([bytes([byte]) for byte in data], secrets) == expected


@pytest.mark.parametrize(("line", "secret"), PRINTED)
def test_a_printed_credential_is_masked_wherever_a_poll_cuts_it(line, secret):
    assert_masked_wherever_cut(line, secret)
    said = masking.text(line.format(secret))
    assert secret not in said
    assert masking.HIDDEN in said
    assert masking.text(said) == said


@pytest.mark.parametrize(
    "line",
    [
        'api_key: str = "{}"',
        "token: Optional[str] = '{}'",
        'PASSWORD    = "{}"',
        'os.environ.setdefault("WANDB_API_KEY", "{}")',
        'parser.add_argument("--api-key", type=str, default="{}")',
    ],
)
def test_a_credential_in_source_code_is_masked(line):
    assert masking.text(line.format(HEX)) == line.format(masking.HIDDEN)


@pytest.mark.parametrize("line", HARMLESS)
def test_ordinary_output_stays(line):
    assert masking.text(line) == line
    assert in_pieces([bytes([byte]) for byte in line.encode()]) == line.encode()


def test_an_unfinished_line_is_shown_at_once():
    bar = HARMLESS[-1].encode()
    assert masking.log(bar, [b"hunter22"], final=False) == bar


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HF_TOKEN", "opensesame"),
        ("MY_KEY", "abracadabra"),
        ("PGPASSWORD", "48151623"),
        ("db_pass", "pässwörd 1"),
        ("SLACK_WEBHOOK", "https://chat.example.org/in/abc"),
        ("WHATEVER", RANDOM),
        ("WB", HEX),
    ],
)
def test_a_secret_env_value_is_masked_without_its_name(name, value):
    experiment = with_env(**{name: value})
    assert_masked_wherever_cut("it is {}!", value, masking.secrets_of(experiment))
    assert masking.message(f"bad: {value}.", experiment) == "bad: [hidden]."


def test_a_secret_is_known_in_other_spellings():
    experiment = with_env(DATABASE="postgres://me:my%2Fword@db/x", A_SECRET='it\'s "so"')
    said = r"""my/word 'it'\''s "so"' "it's \"so\"" at db"""
    assert masking.message(said, experiment) == """[hidden] '[hidden]' "[hidden]" at db"""


def test_settings_in_env_are_no_secrets():
    experiment = with_env(
        OMP_NUM_THREADS=4,
        LR="0.001",
        SEED="123456789",
        DATA="/scratch/me/imagenet2012train0001/shards",
        MODEL="meta-llama/Llama-2-7b-hf",
        MAX_TOKENS="1000000",
        TOKENIZER="bert-base-uncased",
        PAD_TOKEN="padding",
        METRIC_KEY="val_loss",
        GOOGLE_APPLICATION_CREDENTIALS="/home/me/key.json",
        GIT_COMMIT=HEX,
        WANDB_MODE="offline",
        EMPTY_TOKEN=None,
    )
    assert masking.secrets_of(experiment) == set()


def test_the_upgrade_masks_what_rows_already_hold(submit):
    experiment = submit("true", env={"MY_KEY": "abracadabra"})
    said, shown = f"abracadabra or hf_{RANDOM}", "[hidden] or hf_[hidden]"
    attempt = jobs.change(jobs.started(experiment.runs.get()), failure_detail=said)
    run = jobs.change(attempt.run, message=said, warnings=["Fine.", said])
    job = jobs.change(attempt.job, comment=said)
    event = experiment.events.create(kind="failed", message=said)
    log = jobs.change(jobs.log(attempt, b"x"), tail=b"abracadabra\n", fingerprint=b"abracadabra")
    summaries = jobs.log(attempt, text_summary(b"key abracadabra"), kind="events")
    import_module("experiments.migrations.0009_mask_credentials").mask(apps, None)
    for row in (attempt, run, job, event, log):
        row.refresh_from_db()
    assert {attempt.failure_detail, run.message, job.comment, event.message} == {shown}
    assert run.warnings == ["Fine.", shown]
    assert filestore.read(summaries) == text_summary(b"key ***********")
    assert (bytes(log.tail), bytes(log.fingerprint)) == (b"***********\n", digest(b"abracadabra"))
