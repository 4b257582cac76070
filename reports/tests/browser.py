"""Headless Chromium, driven through its DevTools pipe: real keys, and no package beyond it."""

import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

PATIENCE_SECONDS = 120


class Browser:
    def __enter__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run"
        offline = "--disable-background-networking '--host-resolver-rules=MAP * ~NOTFOUND'"
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = f'exec chromium {flags} {offline} --remote-debugging-pipe --user-data-dir="$0"'
        self.process = subprocess.Popen(
            ["sh", "-c", f"{command} 3<&0 4>&1 </dev/null >/dev/null 2>&1", self.profile.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.sent, self.session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1360, 900)
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium ended, or is not installed"
            self.unread += chunk
        line, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(line)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, fragment=""):
        for url in ("about:blank", Path(path).resolve().as_uri() + fragment):
            self.events.clear()
            self.call("Page.navigate", url=url)
            while not self.seen("Page.loadEventFired"):
                self.receive()

    def ask(self, expression):
        """Evaluates it after the next frame, so that pending events have been handled."""
        later = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        answer = self.call(
            "Runtime.evaluate",
            expression=f"{later}.then(() => {expression})",
            awaitPromise=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.ask(f"[...document.querySelectorAll({selector!r})].map(n => n.textContent)")

    def press(self, *keys):
        codes = {"Tab": 9, "ArrowUp": 38, "ArrowDown": 40}
        for key in keys:
            how = {"windowsVirtualKeyCode": codes[key]} if key in codes else {"text": key}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, **how)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def problems(self):
        """Exceptions, refusals by the page's policy, dialogs, and requests that leave the file."""
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        return [
            *self.seen("Runtime.exceptionThrown"),
            *self.seen("Log.entryAdded"),
            *self.seen("Page.javascriptDialogOpening"),
            *(url for url in urls if not url.startswith(("file:", "data:"))),
        ]
