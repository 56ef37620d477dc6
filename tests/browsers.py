"""What the tests of the web page and of the report share: browsers, and results to show in them."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

from vocaps import Prediction, Segment, Summary
from vocaps.viewer import data

LABELS = ["anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class MadeUpTimeline(list):
    """Stands in for a Timeline. A turn is (speaker, start, end, emotion, arousal, text)."""

    warnings = ()

    def __init__(self, turns, labels=LABELS):
        self.labels, self.seconds = labels, turns[-1][2] + 1
        super().__init__(
            Segment(None, None, speaker, start, end, **self._answer(emotion), text=text, arousal=arousal)
            for speaker, start, end, emotion, arousal, text in turns
        )
        arousal = None if self[0].arousal is None else float(np.mean([one.arousal for one in self]))
        self.prediction = Prediction(None, self.seconds, **self._answer(self[0].emotion), arousal=arousal)

    def _answer(self, emotion):
        scores = dict.fromkeys(self.labels, 0.2 / (len(self.labels) - 1)) | {emotion: 0.8}
        return {"emotion": emotion, "confidence": 0.8, "scores": scores}

    def summary(self):
        seconds = {one.speaker: dict.fromkeys(self.labels, 0.0) for one in self}
        for one in self:
            seconds[one.speaker][one.emotion] += one.end - one.start
        return [Summary(None, None, who, sum(own.values()), max(own, key=own.get), own) for who, own in seconds.items()]

    def phrases(self):
        return self

    def moments(self, top, by):
        return sorted(self, key=lambda one: -(one.arousal if by == "arousal" else one.scores[by]))[:top]


def made_up(name, turns, labels=LABELS):
    return data.describe(MadeUpTimeline(turns, labels), name)


@contextmanager
def chromium(microphone):
    """Playwright's handle on the system's Chromium, whose microphone plays a WAV file."""
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        arguments = [*QUIET, *fakes, f"--use-file-for-fake-audio-capture={microphone}"]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@contextmanager
def watched_page(browser, **options):
    """A page that must raise no error, break no rule of its Content-Security-Policy and ask no other site."""
    page, faults, addresses = browser.new_page(**options), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.close()
    assert faults == []
    assert all(address.startswith(("http://127.0.0.1:", "file:", "blob:")) for address in addresses)


_FIREFOX_PREFERENCES = {
    # Whatever Firefox would fetch by itself stays off, or cannot find its host. Addresses of 127.0.0.1 need no look-up.
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "media.autoplay.default": 0,
    "fission.autostart": False,
}


class Firefox:
    """One tab of a stock Firefox, driven over WebDriver BiDi. Playwright drives only a build of its own."""

    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": (number := next(self._ids)), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(60))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def _evaluate(self, expression):
        reply = self._call("script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def wait_for(self, expression):
        """The expression's value, once it is true."""
        poll = f"""(async () => {{
            for (let tries = 0; tries < 600 && !({expression}); tries++) await new Promise((go) => setTimeout(go, 50));
            return JSON.stringify(({expression}) ?? null);
        }})()"""
        return json.loads(self._evaluate(poll)["value"])

    def _element(self, selector):
        return {"sharedId": self._evaluate(f"document.querySelector({json.dumps(selector)})")["sharedId"]}

    def set_files(self, selector, *paths):
        self._call("input.setFiles", context=self._tab, element=self._element(selector), files=list(map(str, paths)))

    def click(self, selector):
        self._evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        move = {
            "type": "pointerMove",
            "x": 0,
            "y": 0,
            "origin": {"type": "element", "element": self._element(selector)},
        }
        steps = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self._call("input.performActions", context=self._tab, actions=[mouse])


@contextmanager
def firefox(profile):
    from websockets.sync.client import connect

    if not (program := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("needs Firefox on the PATH")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next((line.split()[-1] for line in process.stderr if "BiDi listening on" in line), None)
            if address is None:
                pytest.skip("Firefox does not start here")
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
