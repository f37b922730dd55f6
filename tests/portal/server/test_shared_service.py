"""One shared service, started once: nginx, web, two workers, beat, PostgreSQL and Redis."""

import re
import secrets
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.services import wait_for
from tests.services.service import Service

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.xdist_group("shared-service")]

POINTS = 30


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres, oidc_provider):
    service = Service(
        tmp_path_factory.mktemp("service"),
        postgres,
        QBOARD_OIDC_ISSUER=oidc_provider.issuer,
        QBOARD_OIDC_CLIENT_ID="qboard",
        QBOARD_OIDC_CLIENT_SECRET=secrets.token_hex(12),
    )
    try:
        service.unmigrated = service.qboard("worker", timeout=120)
        service.up()
        service.token = service.python("""
            from portal.server import first_start
            admin = first_start.make_admin("ada", promote=False)
            first_start._add_local_cluster(admin)
            admin.set_password("seven green lanterns")
            admin.save()
            print(first_start.new_token(admin, "test"))
        """)
        service.link = service.qboard("admin", "ada").stdout.strip()  # a new password ends links
        bearer = {"Authorization": f"Bearer {service.token}"}
        with service.client(headers=bearer) as service.api:
            yield service
    finally:
        service.close()


def finish(service, **keys):
    point = """echo "{\\"step\\": $n, \\"loss\\": 0.$((99 - n))}" >> "$QBOARD_METRICS" """
    document = {"name": "behind nginx", "cluster": "local", **keys}
    document["command"] = f"for n in $(seq {POINTS}); do {point}; done"
    made = service.api.post("api/v1/experiments/", json=document).raise_for_status().json()
    path = f"api/v1/experiments/{made['id']}/"
    wait_for(lambda: service.get(path)["finished"], service.logs, pause=0.5)
    assert service.get(path)["state"] == "succeeded"
    return made


@pytest.fixture(scope="module")
def experiment(service):
    return finish(service, plan=[{"id": "a"}, {"id": "b"}])


def figures(service):
    bearer = {"Authorization": f"Bearer {service.env['QBOARD_METRICS_TOKEN']}"}
    text = service.api.get("metrics", headers=bearer).raise_for_status().text
    samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
    return {(it.name, *it.labels.values()): it.value for it in samples}


def post_password(browser, password, page="login/", **headers):
    form = {"username": "ada", "password": password, "csrfmiddlewaretoken": csrf(browser, page)}
    origin = f"https://{browser.base_url.netloc.decode()}"
    return browser.post(page, data=form, headers={"Origin": origin, **headers})


def csrf(browser, page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(page).text)[1]


def test_a_worker_waits_for_migrations(service):
    assert service.unmigrated.returncode == 1
    assert service.unmigrated.stderr == (
        "Error: The database has unapplied migrations. Run `qboard migrate` first.\n"
    )


def test_it_passes_the_deployment_checks(service):
    check = "-m django check --deploy --fail-level WARNING --settings portal.settings"
    done = subprocess.run(
        [sys.executable, *check.split()], env=service.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not list(service.home.glob("*.key"))


def test_links_in_the_api_lead_through_the_proxy(service, experiment):
    assert experiment["url"] == f"{service.url}/experiments/{experiment['id']}/"
    page = service.get("api/v1/runs/", experiment=experiment["id"], page_size=1)
    assert page["next"].startswith(f"{service.url}/api/v1/runs/?")
    assert service.api.get(page["next"]).json()["results"] != page["results"]


def test_redirects_and_cookies_keep_to_the_prefix_and_to_tls(service):
    with service.client() as browser:
        plain = browser.get(f"http://localhost:{service.plain_port}/qboard/admin")
        assert plain.headers["Location"] == f"{service.url}/admin"
        form = browser.get(service.url, follow_redirects=True)
        assert str(form.url) == f"{service.url}/login/?next=/qboard/"
        assert "max-age=31536000" in form.headers["Strict-Transport-Security"]
        assert post_password(browser, "seven green lanterns").headers["Location"] == "/qboard/"
        assert {(it.path, it.secure) for it in browser.cookies.jar} == {("/qboard/", True)}
        assert browser.get("admin", follow_redirects=True).url == f"{service.url}/admin/"
        assert browser.get("static/css/qboard.css").headers["Content-Encoding"] == "gzip"
        assert browser.get("login/", headers={"Host": "other.example.org"}).status_code == 400


def test_a_browser_gets_pages_tensorboard_and_admin(service, experiment, browser):
    context = browser.new_context(ignore_https_errors=True)
    context.set_default_timeout(90_000)
    page, answers = context.new_page(), []
    context.on("response", lambda response: answers.append((response.url, response.status)))
    page.goto(service.link)
    page.get_by_role("link", name="behind nginx").first.click()
    page.wait_for_url(experiment["url"])
    page.goto(f"{service.url}/runs/1/tensorboard/")
    page.wait_for_selector("scalar-card scalar-card-data-table")
    # A browser that has Roboto installed fetches no font, so one is fetched from its address.
    font = re.search(r"url\(([^)]*/font-roboto/[^)]+)\)", page.request.get(page.url).text())[1]
    assert page.evaluate("async (url) => (await fetch(url)).status", font) == 200
    page.goto(f"{service.url}/admin/")
    page.get_by_role("link", name="View site").click()
    page.wait_for_url(f"{service.url}/")
    context.close()

    fetched = {it for it in answers if it[0].startswith("http") and "favicon.ico" not in it[0]}
    assert [it for it in fetched if it[1] >= 400 or not it[0].startswith(service.url)] == []


def test_single_sign_on_works_through_the_proxy(service, oidc_provider):
    with service.client() as browser:
        away = browser.get("oidc/start/", params={"next": "/qboard/accounts/"}).headers["Location"]
        back = oidc_provider.approve(away, "s-1", email="grace@example.org")
        assert back.startswith(f"{service.url}/oidc/callback/?")
        page = browser.get(back, follow_redirects=True)
    assert (page.url, "grace" in page.text) == (f"{service.url}/accounts/", True)
    wait_for(lambda: "/oidc/callback/" in service.logs(), "the access log")
    assert httpx.URL(back).params["code"] not in service.logs()


def test_one_address_is_locked_out_whatever_it_claims_to_be(service):
    with service.client("127.0.0.3") as one, service.client("127.0.0.4") as another:
        statuses = [
            one.get("login/wrong/", headers={"X-Forwarded-For": f"192.0.2.{n}"}).status_code
            for n in range(11)
        ]
        assert statuses == [302] * 9 + [429] * 2
        assert another.get("login/wrong/").status_code == 302
    clients = {it["client"] for it in service.records("web") if "wrong" in it.get("path", "")}
    assert clients == {"127.0.0.3", "127.0.0.4"}


def test_metrics_count_the_work_of_all_processes(service, experiment):
    with service.client() as stranger:
        assert stranger.get("metrics").status_code == 401
    found = figures(service)
    succeeded = found["qboard_runs", "local", "succeeded"]
    assert succeeded >= 2
    assert found["qboard_points_ingested_total", "local"] == succeeded * POINTS
    assert found["qboard_scheduler_calls_total", "local"] > 0
    assert found["qboard_workers",] == 2


def test_logs_are_json_and_hold_no_secret(service, experiment):
    with service.client() as browser:
        browser.get(service.link)
    wait_for(lambda: "/login/[hidden]/" in service.logs(), "the access log")
    for name in ("web", "worker-0", "worker-1", "beat"):
        assert all(
            {"time", "level", "logger", "message"} <= set(it) for it in service.records(name)
        )
    submitted = next(it for it in service.records("web") if it.get("status") == 201)
    assert (submitted["user"], submitted["client"]) == ("ada", "127.0.0.2")
    names = [it for it in service.env if re.match("QBOARD_.*(KEY|TOKEN|PASSWORD|SECRET)$", it)]
    link = urlsplit(service.link).path.split("/")[-2]
    for secret in (service.token, link, "seven green lanterns", *map(service.env.get, names)):
        assert secret not in service.logs()


def test_when_a_worker_stops_the_other_takes_its_account(service, experiment):
    def holder():
        with psycopg.connect(service.env["DATABASE_URL"]) as database:
            return database.execute("SELECT holder FROM clusters_lease").fetchone()[0]

    before = holder()
    (name,) = (it for it in ("worker-0", "worker-1") if before in str(service.records(it)))
    service.processes[name].terminate()
    assert service.processes[name].wait(60) == 0
    assert not service.is_healthy(name)
    finish(service)
    assert holder() != before
    service.launch(name)
    service.until_healthy(name)
