"""A user of the REST API, who tries again when it does not answer."""

import uuid

import httpx
from django.contrib.auth.models import User

from clusters.connections.accounts import create_account
from portal.users import tokens
from tests.campaign.processes import WEB_URL
from tests.services import wait_for


class ApiUser:
    def __init__(self, name, cluster, testbed):
        user = User.objects.create_user(name)
        account = create_account(user, cluster, testbed.cluster.user)
        testbed.cluster.authorize(account.public_key)
        self.account_id, self._say = account.pk, testbed.say
        self._web = httpx.Client(
            base_url=f"{WEB_URL}/api/v1/",
            headers={"Authorization": f"Bearer {tokens.issue(user, 'campaign')[1]}"},
            timeout=300,
            trust_env=False,
        )

    def get(self, path):
        return self._until_answered("GET", path)

    def post(self, path, document=None):
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        return self._until_answered("POST", path, json=document, headers=headers)

    def request(self, path, document):
        """Ask for something that a worker does on the cluster, and again if that fails."""

        def ask():
            where = f"requests/{self.post(path, document)['id']}/"
            wait_for(lambda: self.get(where)["finished"], where, timeout=600, pause=1)
            if error := self.get(where)["error"]:
                self._say(f"{path} failed: {error}")
            return not error

        wait_for(ask, f"{path} to take {document}", timeout=600, pause=2)

    def _until_answered(self, method, path, **options):
        def ask():
            try:
                response = self._web.request(method, path, **options)
            except httpx.TransportError:
                return None
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                assert not response.is_client_error, f"{path}: {response.text}"
            return response.is_success and response

        return wait_for(ask, f"an answer to {path}", timeout=600, pause=0.5).json()
