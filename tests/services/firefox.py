"""Headless Firefox, driven by WebDriver BiDi."""

import json
import subprocess
from itertools import count

import pytest

from tests.services import free_port, program, wait_for

# No name but the loopback's resolves, so the browser cannot reach another host.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids = socket, count(1)
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        asked = next(self.ids)
        self.socket.send(json.dumps({"id": asked, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(120))).get("id") != asked:
            pass
        if answer["type"] == "error":
            raise RuntimeError(answer["message"])
        return answer["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def reload(self):
        self.send("browsingContext.reload", context=self.context, wait="complete")

    def until(self, expression):
        """Wait for a JavaScript expression to be true, and give its value as BiDi does."""

        def evaluate():
            target = {"context": self.context}
            try:
                answer = self.send(
                    "script.evaluate",
                    expression=f"({expression}) || null",
                    target=target,
                    awaitPromise=True,
                )
            except RuntimeError:  # the page is being left
                return None
            result = answer.get("result", {"type": "null"})
            return result["type"] != "null" and result

        return wait_for(evaluate, expression, timeout=60)

    def shows(self, text):
        self.until(f"document.body.innerText.includes({json.dumps(text)})")

    def element(self, selector):
        found = self.until(f"document.querySelector({json.dumps(selector)})")
        return {"sharedId": found["sharedId"]}

    def click(self, selector):
        self.until(f"!document.querySelector({json.dumps(selector)}).scrollIntoView()")
        origin = {"type": "element", "element": self.element(selector)}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        self._act(
            "pointer", steps + [{"type": f"pointer{it}", "button": 0} for it in ("Down", "Up")]
        )

    def type(self, selector, text):
        self.click(selector)
        self._act(
            "key", [{"type": f"key{it}", "value": key} for key in text for it in ("Down", "Up")]
        )

    def choose(self, selector, *paths):
        element, files = self.element(selector), list(map(str, paths))
        self.send("input.setFiles", context=self.context, element=element, files=files)

    def _act(self, kind, steps):
        actions = [{"type": kind, "id": kind, "actions": steps}]
        self.send("input.performActions", context=self.context, actions=actions)


@pytest.fixture
def firefox(tmp_path):
    from websockets.sync.client import connect

    profile, port = tmp_path / "firefox", free_port()
    profile.mkdir()
    lines = (f"user_pref({json.dumps([*it])[1:-1]});" for it in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program("firefox-esr", "firefox-esr"), "--headless", "--no-remote"]
    command += ["--profile", profile, "--remote-debugging-port", str(port), "about:blank"]
    with (
        (log := tmp_path / "firefox.log").open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            wait_for(lambda: "WebDriver BiDi listening" in log.read_text(), "Firefox to start")
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
