import pytest

import qboard
from tests.factories.seeds import add_groups


def test_the_command_and_the_client_save_charts(web, account, project, tmp_path):
    one = add_groups(account, project, {0.1: [0.1, 0.2], 0.2: [0.3, 0.5]})
    other = add_groups(account, project, {0.1: [0.4, 0.6]}, name="cifar", command="other")
    svg, pdf = tmp_path / "loss.svg", tmp_path / "search.PDF"
    assert web.qboard("chart", one.pk, other.pk, "--best", 1, "-o", svg).exit_code == 0
    assert [it in svg.read_text() for it in ("mnist / run-1 +1 (n = 2)", "cifar /")] == [True] * 2
    wrong = web.qboard("chart", "--run", one.runs.first().pk, "--metric", "los", "-o", pdf)
    assert (wrong.exit_code, "Choose from loss" in wrong.stderr, pdf.exists()) == (2, True, False)
    with qboard.Client() as client:
        assert client.chart(pdf, experiments=[one.pk], kind="parallel").read_bytes()[:4] == b"%PDF"
        with pytest.raises(qboard.Invalid, match=r"must end in \.svg or \.pdf"):
            client.chart(tmp_path / "a.png", experiments=[one.pk])
