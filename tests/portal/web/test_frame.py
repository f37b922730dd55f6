from django.template.loader import render_to_string
from django.utils import timezone

from clusters.models import Worker

NEW = {"new_password1": "correct horse", "new_password2": "correct horse"}


def test_every_page_warns_while_no_worker_runs(client, submit):
    experiment = submit("true")
    pages = ["/", "/experiments/new/", "/accounts/", "/password/", "/nowhere/"]
    pages += [experiment.get_absolute_url(), experiment.runs.get().get_absolute_url()]
    assert all("The worker has stopped" in client.get(page).text for page in pages)
    Worker.objects.create(name="one", seen_at=timezone.now())
    assert not any("The worker has stopped" in client.get(page).text for page in pages)


def test_the_first_admin_sets_a_password_and_then_needs_it_to_change_it(client, owner):
    assert client.post("/password/", NEW).url == "/profile/"
    assert "old_password" in client.post("/password/", NEW).context["form"].errors
    client.logout()
    assert client.post("/login/", {"username": "owner", "password": "correct horse"}).url == "/"


def test_a_wrong_password_is_said_to_be_wrong(client):
    client.logout()
    response = client.post("/login/", {"username": "owner", "password": "no"})
    assert "enter a correct username and password" in response.text


def test_the_page_for_a_fault_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")


def test_a_poll_leaves_messages_for_the_next_page(client, submit):
    experiment = submit("true")
    client.post(f"/experiments/{experiment.pk}/resume/")
    assert "It is not paused" not in client.get("/", headers={"HX-Request": "true"}).text
    assert "It is not paused" in client.get("/").text
