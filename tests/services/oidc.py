"""An OpenID Connect provider on the loopback address."""

import httpx
import pytest


class Provider:
    def __init__(self, port):
        self.issuer = f"http://localhost:{port}"

    def register(self, callback):
        """The id and secret of a new client, which the provider will check."""
        body = {"redirect_uris": [callback], "token_endpoint_auth_method": "client_secret_basic"}
        client = self._request("POST", f"{self.issuer}/oauth2/clients", json=body).json()
        return client["client_id"], client["client_secret"]

    def approve(self, url, subject, **claims):
        """Sign in at the address that the portal gave. Returns where the browser is sent."""
        self._request("PUT", f"{self.issuer}/users/{subject}", json=claims)
        return self._request("POST", url, data={"sub": subject}).headers["Location"]

    def change(self, subject, **claims):
        self._request("PUT", f"{self.issuer}/users/{subject}", json=claims)

    def remove(self, subject):
        self._request("POST", f"{self.issuer}/users/{subject}/revoke-tokens")

    def deny(self, url):
        return self._request("POST", url, data={"action": "deny"}).headers["Location"]

    def _request(self, method, url, **options):
        assert url.startswith(f"{self.issuer}/")
        with httpx.HTTPTransport(verify=False) as plain_http:
            response = plain_http.handle_request(httpx.Request(method, url, **options))
            response.read()
        assert not response.is_error, response.text
        return response


@pytest.fixture(scope="session")
def oidc_provider():
    from oidc_provider_mock import run_server_in_thread

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with run_server_in_thread(require_nonce=True) as server:
            yield Provider(server.server_port)
