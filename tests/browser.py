"""Chromium with no network, driven through its DevTools protocol over a pair of pipes."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

PROGRAM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = """--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update
--disable-sync --disable-extensions --hide-scrollbars --remote-debugging-pipe"""
A4 = 703  # px between the page's margins

# Text and marks that leave their card, text that leaves its cell, and labels of a chart that collide.
OVERFLOWS = """(() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  const leaves = (box, outer) => box.width && (box.left < outer.left - 0.6 || box.right > outer.right + 0.6);
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const card of document.querySelectorAll("section, .tile, header")) {
    const texts = document.createTreeWalker(card, NodeFilter.SHOW_TEXT), range = document.createRange();
    while (texts.nextNode()) {
      const text = texts.currentNode, cell = text.parentElement.closest("td, th, h3, .moves > *") ?? card;
      range.selectNode(text);
      if (text.data.trim() && leaves(range.getBoundingClientRect(), cell.getBoundingClientRect()))
        faults.push(text.data);
    }
    for (const part of card.querySelectorAll("td, th, i, rect, circle, polyline, input, select"))
      if (leaves(part.getBoundingClientRect(), card.getBoundingClientRect())) faults.push(part.outerHTML);
    const boxes = [...card.querySelectorAll("text, .legend > *, .plot > svg > svg")]
      .map(label => label.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    if (boxes.some((a, at) => boxes.slice(0, at).some(b => meet(a, b)))) faults.push(`labels of ${card.id}`);
  }
  return faults;
})()"""


class Browser:
    def __init__(self, pipe):
        self._pipe, self._unread, self._count, self._session = pipe, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            part = self._pipe.recv(1 << 20)
            assert part, "the browser has ended"
            self._unread += part
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._pipe.sendall(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _sent(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, page):
        self.resize(1280)
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self._sent("Page.loadEventFired"):
            self._receive()

    def complaints(self):
        """Errors since the page was opened, and whatever else it asked for."""
        urls = [sent["request"]["url"] for sent in self._sent("Network.requestWillBeSent")[1:]]
        errors = self._sent("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return errors + [url for url in urls if not url.startswith("data:")]

    def resize(self, width, media="screen"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", media=media)

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, script="it.innerText"):
        """Of the elements that are shown."""
        shown = (
            f"[...document.querySelectorAll({json.dumps(selector)})].filter(it => it.getClientRects().length)"
        )
        return self.evaluate(f"{shown}.map(it => {script})")

    def rows(self, selector):
        cells = "[...it.querySelectorAll('td:not(.bar, .track)')].map(td => td.firstChild?.textContent ?? '')"
        return self.each(f"{selector} tbody tr", cells)

    def click(self, selector, text=""):
        """With the mouse, on the first such element that starts with the text."""
        middle = """(it.scrollIntoView({block: "center"}), (({x, y, width, height}) =>
          ({x: x + width / 2, y: y + height / 2}))(it.getClientRects()[0]))"""
        at = next(at for at, own in enumerate(self.each(selector)) if own.startswith(text))
        place = self.each(selector, f"it).slice({at}, {at + 1}).map(it => {middle}")[0]
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def type(self, selector, text):
        """In place of what is there."""
        self.each(selector, "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)

    def choose(self, selector, text):
        self.each(selector, f"(it.value = {json.dumps(text)}, it.dispatchEvent(new Event('change')))")

    def overflows(self):
        """On a phone, a tablet, a desk and paper."""
        faults = {}
        for width, media in ((390, "screen"), (800, "screen"), (A4, "print"), (1280, "screen")):
            self.resize(width, media)
            faults[width] = self.evaluate(OVERFLOWS)
        return {width: own for width, own in faults.items() if own}


@contextmanager
def started(profile):
    ours, theirs = socket.socketpair()
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # The browser reads descriptor 3 and writes descriptor 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", PROGRAM, *FLAGS.split(), *as_root]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # It ends when the pipe closes.
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], stdin=theirs, **quiet), ours:
        theirs.close()
        yield Browser(ours)
