"""Headless Firefox over WebDriver BiDi, as Playwright drives only a build of its own."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.end_to_end.harness import eventually
from tests.needs import skip_or_fail

PREFERENCES = {
    # It stays on this machine.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # It starts no processes ahead of need.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_WAIT = """new Promise((resolve, reject) => {
  const look = () => { try { return %s } catch {} }, deadline = Date.now() + 60000;
  const fail = () => reject(`${look}, on a page that says: ${document.body.innerText}`);
  const poll = () => look() ? resolve(true) : Date.now() > deadline ? fail() : setTimeout(poll, 50);
  poll();
})"""


class FirefoxTab:
    def __init__(self, socket):
        self._socket, self._sent = socket, 0
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv())).get("id") != self._sent:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, script):
        target = {"context": self.context}
        done = self.send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert done["type"] == "success", done
        return done["result"]

    def wait_for(self, condition):
        self.evaluate(_WAIT % condition)

    def expect(self, selector, text):
        found = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"{found}.textContent.includes({json.dumps(text)})")

    def click(self, selector):
        found = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"{found}.checkVisibility() && !{found}.scrollIntoView({{block: 'center'}})")
        origin = {"type": "element", "element": {"sharedId": self.evaluate(found)["sharedId"]}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._act(
            "pointer", [move, *({"type": f"pointer{w}", "button": 0} for w in ("Down", "Up"))]
        )

    def type(self, keys):
        self._act(
            "key", [{"type": f"key{w}", "value": key} for key in keys for w in ("Down", "Up")]
        )

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])


@contextmanager
def firefox_tab(profile):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        skip_or_fail("needs `firefox-esr` or `firefox` on PATH")
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with (profile / "log").open("wb") as log:
        quiet = os.environ | {"MOZ_CRASHREPORTER_DISABLE": "1"}
        process = subprocess.Popen(
            [firefox, *options, "about:blank"], stdout=log, stderr=log, env=quiet
        )
    try:
        server = profile / "WebDriverBiDiServer.json"
        eventually(lambda: process.poll() is not None or (server.exists() and server.read_text()))
        port = json.loads(server.read_text())["ws_port"]
        with connect(
            f"ws://127.0.0.1:{port}/session",
            proxy=None,
            max_size=None,
            open_timeout=120,
            ping_interval=None,
        ) as socket:
            yield FirefoxTab(socket)
    finally:
        process.kill()
        process.wait()
