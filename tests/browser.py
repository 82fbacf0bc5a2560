"""Drives one page of headless Chromium through the DevTools protocol, over a pair of pipes."""

import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

PATIENCE = 120  # seconds

# Chromium reads commands from descriptor 3 and answers on 4.
LAUNCH = (
    "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
    '--no-first-run --remote-debugging-pipe --user-data-dir="$0" 3<&0 4>&1 &>/dev/null </dev/null'
)
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """Any script error, console message or request beyond the page itself fails the next call."""

    def __init__(self, profile: Path) -> None:
        self.process = subprocess.Popen(
            ["bash", "-c", LAUNCH, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.unread = b""
        self.calls = 0
        self.session: dict[str, str] = {}
        self.loaded = False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1500, 1800)

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        self.process.communicate(timeout=PATIENCE)

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        assert event not in ("Runtime.exceptionThrown", "Log.entryAdded"), message
        self.loaded |= event == "Page.loadEventFired"
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page: Path) -> None:
        self.loaded = False
        self.call("Page.navigate", url=page.as_uri())
        self.await_load()

    def await_load(self) -> None:
        while not self.loaded:
            self.receive()
        self.loaded = False
        self.evaluate(NEXT_FRAME)

    def evaluate(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, expression: str = "it.textContent") -> Any:
        """The value of an expression in `it`, for every element that matches."""
        elements = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Array.from({elements}, it => {expression})")

    def point(self, selector: str, across: float = 0.5, down: float = 0.5) -> dict[str, float]:
        """A place within the first element that matches, as shares of its width and height."""
        box = self.each(selector, "it.getBoundingClientRect().toJSON()")[0]
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}

    def drag(self, start: dict[str, float], end: dict[str, float], **more: int) -> None:
        for kind, place in (("Pressed", start), ("Moved", end), ("Released", end)):
            event = {"type": f"mouse{kind}", "button": "left", "clickCount": 1, **place, **more}
            self.call("Input.dispatchMouseEvent", **event)
        self.evaluate(NEXT_FRAME)

    def click(self, selector: str, count: int = 1) -> None:
        place = self.point(selector)
        self.drag(place, place, clickCount=count)
