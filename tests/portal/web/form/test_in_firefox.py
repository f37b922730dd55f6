import pytest

from experiments.models import Experiment
from portal.users.signin import make_link
from tests.portal.web.form.form_data import URL, code_of
from tests.services.firefox import firefox  # noqa: F401

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

SUBMIT = "aside .button.primary"


def test_the_form_keeps_its_text_and_notices_edited_code(firefox, live_server, account, tmp_path):  # noqa: F811
    (script := tmp_path / "train.py").write_text("old")
    firefox.goto(make_link(account.user, live_server.url))
    firefox.goto(live_server.url + URL)
    firefox.type("[name=name]", "fox")
    firefox.type("[name=command]", "echo {{args}}")
    firefox.click("#id_params [data-add]")
    firefox.type("#id_params [data-row]:last-child [name=params_name]", "--lr")
    firefox.type("#id_params [data-row]:last-child [name=params_value]", "2")
    firefox.shows("echo --lr 2")
    firefox.reload()
    firefox.shows("This is what you had typed")
    firefox.choose("[name=files]", script)
    firefox.shows("Uploaded train.py")
    script.write_text("old, and more")
    firefox.click(SUBMIT)
    firefox.shows("Changed since the upload: train.py")
    firefox.choose("[name=files]", script)
    firefox.shows("Replaced train.py")
    firefox.click("[value=yaml]")
    firefox.shows("Experiment file")
    firefox.click(SUBMIT)
    firefox.until("location.pathname.startsWith('/runs/') && !history.back()")
    firefox.until("document.querySelector('#submission:not([inert]) textarea[name=yaml]')")
    firefox.click("[value=inputs]")
    firefox.shows("Use the code already uploaded")
    experiment = Experiment.objects.get()
    assert (experiment.name, experiment.spec.params) == ("fox", {"lr": 2})
    assert code_of(experiment) == {"train.py": "old, and more"}
