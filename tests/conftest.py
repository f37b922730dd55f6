import gc
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.services", "tests.cast")

pytest_plugins = ["tests.cast"] + [
    f"tests.services.{module.stem}"
    for module in sorted(Path(__file__).with_name("services").glob("[a-z]*.py"))
]


@pytest.fixture(scope="session", autouse=True)
def empty_home(tmp_path_factory):
    """Jobs start login shells, and tests kill them at any point.

    A developer's own profile would run in each, and could be left holding a lock.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("BASH_ENV", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    """Public reference files, which are kept beside the checkout and not in it."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("The public reference files are not beside this checkout.")
    return directory


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests on the test cluster go to one process, which starts it once.

    Slow tests go first, so that none is left to run alone at the end.
    """
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    on_cluster = {"test_cluster", "slurm", "gridengine"}
    for item in items:
        named = getattr(item, "callspec", None) and item.callspec.params.values()
        names = {*item.fixturenames, *(value for value in named or () if isinstance(value, str))}
        if names & on_cluster and item.get_closest_marker("service"):
            item.add_marker(pytest.mark.xdist_group("cluster"))
        if "drive" in names:  # it runs real jobs
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Each full collection of garbage would go through all that has been loaded."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_jobs_after_a_failure(request):
    """They would fill the test cluster, and every later test on it would wait until its limit."""
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        for name in {"slurm", "gridengine"} & set(request.fixturenames):
            request.getfixturevalue(name).cancel_all()
