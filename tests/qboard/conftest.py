import pytest

from tests.qboard.serving import Web


@pytest.fixture
def web(transactional_db, owner, monkeypatch, tmp_path):
    web = Web(owner, monkeypatch, tmp_path)
    yield web
    web.stop()
