"""The guided page in a browser. Each field filled, button pressed and command run is a step."""

import re

import pytest
from django.urls import reverse

from clusters.models import Cluster
from clusters.transports.keys import fingerprint
from tests.clusters.pages import latest_request, post, text_of
from tests.services import free_port, wait_for
from tests.services.slurm import NO_SLURM

pytestmark = pytest.mark.service


class Visitor:
    def __init__(self, page, site):
        self.page, self.site, self.steps = page, site, 0

    def fill(self, label, text):
        self.steps += 1
        self.page.get_by_label(label).last.fill(text)

    def press(self, name, role="button"):
        target = self.page.get_by_role(role, name=name, exact=True)
        target.wait_for()
        self.steps += 1
        target.click()

    def run_the_command_shown(self):
        command = self.page.locator("pre.copy").first.inner_text()
        self.steps += 1
        # Other tests share this cluster's home.
        installed = self.site.run(f"HOME=$(mktemp -d); {command} && cat ~/.ssh/authorized_keys")
        self.site.authorize(installed.stdout)


@pytest.mark.slow
def test_an_admin_needs_eight_steps_to_the_first_job_and_a_new_user_four(
    new_portal, page, test_cluster, slurm
):
    portal = new_portal().start()

    def finish(visitor):
        visitor.run_the_command_shown()
        visitor.press("Continue")
        visitor.press("Run it")
        page.wait_for_url(re.compile(r"/runs/\d+/"))
        route = f"runs/{page.url.split('/')[-2]}/"
        wait_for(lambda: portal.get(route)["finished"], "the first job", 180, 0.5)
        assert portal.get(route)["state"] == "succeeded"
        return visitor.steps

    def sign_in(name, is_admin):
        page.goto(
            portal.python(f"""
                from portal.users import signin
                user = User.objects.create_user("{name}", is_superuser={is_admin})
                print(signin.make_link(user, "{portal.url}"))
                Cluster.objects.update(poll_interval=1, file_interval=1)
            """)
        )
        return Visitor(page, test_cluster)

    admin = sign_in("boss", True)
    admin.press("Add a cluster", "link")
    admin.fill("Your login", f"{test_cluster.user}@127.0.0.1:{test_cluster.port}")
    admin.fill("Name", "hpc")
    admin.press("Add the cluster")
    page.get_by_text(fingerprint(test_cluster.host_keys[0])).wait_for()
    admin.press("It matches")
    assert finish(admin) == 8

    newcomer = sign_in(test_cluster.user, False)
    newcomer.press("Connect")
    assert finish(newcomer) == 4
    assert page.errors == []


def test_the_way_through_a_jump_host_after_a_mistake(root_client, worker, sshd, jump_sshd):
    def add(address, jump=""):
        form = {"form": "host", "host-address": address, "host-name": "box", "host-jump": jump}
        return root_client.post(reverse("connect"), form, follow=True)

    def advance(**form):
        latest_request()
        post(root_client, "account-advance", account.pk, form)
        latest_request()
        return text_of(root_client.get(reverse("account-connect", args=[account.pk])))

    (sshd.home / ".bash_profile").write_text(NO_SLURM)
    assert "Add your login name" in text_of(add("127.0.0.1"))
    add(f"{sshd.user}@127.0.0.1:{free_port()}")
    assert latest_request().error
    add(f"ssh {sshd.user}@127.0.0.1 -p {sshd.port}", f"127.0.0.1:{jump_sshd.port}")
    account = Cluster.objects.get().accounts.get()
    assert "Let the portal log in" in advance(fingerprint=fingerprint(jump_sshd.host_keys[0]))
    assert "Let the portal log in" in advance()  # the key is not installed yet
    for server in (sshd, jump_sshd):
        server.authorize(account.public_key)
    assert fingerprint(sshd.host_keys[0]) in advance()
    assert "Run your first job" in advance(fingerprint=fingerprint(sshd.host_keys[0]))

    failed = advance(username=sshd.user, workdir="/proc/none")
    assert "Cannot write in /proc/none" in failed
    assert "Self-test failed" in text_of(root_client.get(reverse("accounts")))
    post(root_client, "account-discard", account.pk)
    assert Cluster.objects.get().scheduler == "direct"
