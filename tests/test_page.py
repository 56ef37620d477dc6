"""The server's web page in Chromium, and the main path through the page and a report in Firefox."""

import csv
import json

import numpy as np
import pytest
from browsers import chromium, firefox, watched_page
from helpers import silence, voice, write_wav
from playwright.sync_api import expect
from servers import running

import vocaps
from vocaps.audio.encode import encode

DELAYED_REPLIES = """
window.WebSocket = class extends WebSocket {
  set onmessage(listener) { super.onmessage = (event) => setTimeout(listener, 800, event) }
  set onclose(listener) { super.onclose = (event) => setTimeout(listener, 800, event) }
}"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory, talk):
    return write_wav(tmp_path_factory.mktemp("page") / "talk.wav", talk)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its microphone says a sentence and pauses, over and over."""
    with chromium(write_wav(tmp_path_factory.mktemp("mic") / "a.wav", np.append(voice(1.5), silence(2.5)))) as browser:
        yield browser


@pytest.fixture(scope="module")
def site(model):
    with running(model, queue=1) as url:
        yield url


@pytest.fixture
def page(browser, site):
    with watched_page(browser, viewport={"width": 1000, "height": 700}) as page:
        page.posts = []
        page.on("request", lambda request: request.method == "POST" and page.posts.append(request.url))
        page.goto(site)
        yield page


def pick(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def downloaded(page, title):
    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name=title).click()
    return download.value.path().read_text("utf-8").splitlines()


def plays(page):
    button(page, "Play").click()
    expect(page.locator(".clock")).not_to_contain_text("0:00 /")


def drop(page, *paths):
    """Drag real files and folders onto the page."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": data})


def test_the_first_screen_says_what_it_does_and_knows(page, model):
    expect(page.locator("#welcome")).to_contain_text("Who spoke when")
    expect(page.locator("#labels .tag")).to_have_text(model.labels)


def test_a_file_is_sent_once_and_its_segments_play_by_keyboard_and_download(page, recording, model):
    name, expected = '=<img src="x">.wav', model.timeline(recording)
    pick(page, name, recording.read_bytes())
    expect(page.locator(".segments .tag bdi")).to_have_text([segment.emotion for segment in expected])
    expect(page.locator("main h2")).to_have_text(name)
    for key in ("End", "Enter"):
        page.get_by_role("listbox").press(key)
    assert page.evaluate("document.querySelector('audio').currentTime") >= expected[-1].start - 0.01
    rows = csv.DictReader(downloaded(page, "Segments"))
    assert [(row["file"], row["emotion"]) for row in rows] == [(f"'{name}", segment.emotion) for segment in expected]
    assert len(page.posts) == 1


def test_a_stereo_call_has_its_sides_apart_unless_they_are_to_be_mixed(page, tmp_path):
    sides = np.stack([np.append(voice(), silence(4))[:96_000], np.append(silence(3), voice(0.9))[:96_000]], axis=1)
    page.set_input_files("#file", write_wav(tmp_path / "call.wav", sides))
    expect(page.locator(".names div div")).to_have_count(2)
    assert {row["channel"] for row in csv.DictReader(downloaded(page, "Segments"))} == {"0", "1"}
    page.get_by_text("Options").click()
    page.get_by_label("Channels").select_option("Mix")
    page.get_by_role("spinbutton", name="Speakers").fill("1")
    page.set_input_files("#transcript", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"start,end,text\n0,3,Hi"})
    button(page, "Analyse again").click()
    expect(page.locator(".segments p")).to_have_text(["Hi"])
    assert "speakers=1&baseline=true&per_channel=false" in page.posts[-1]


def test_dropped_files_and_folders_each_get_a_result_with_their_transcripts(page, tmp_path):
    for name in ("one.wav", "week/mon/a.wav", "week/tue/a.wav", "week/.hidden.wav"):
        write_wav(tmp_path / name, voice())
    (tmp_path / "week/tue/a.srt").write_text("1\n00:00:00,000 --> 00:00:02,000\nTuesday's words\n")
    (tmp_path / "week/mon/a.json").write_text('{"caller": "unknown"}')
    (tmp_path / "week/notes.pdf").write_text("")
    (tmp_path / "page.wav").write_text("<html>")
    drop(page, tmp_path / "one.wav", tmp_path / "page.wav", tmp_path / "week")
    expect(page.locator(".recordings a")).to_have_text(["one.wav", "page.wav", "week/mon/a.wav", "week/tue/a.wav"])
    expect(page.locator(".recordings .verdict")).to_have_count(3)
    expect(page.locator(".recordings .error")).to_contain_text("web page")
    expect(page.locator(".recordings > li").nth(2)).to_contain_text("the transcript was not used: a.json")
    expect(page.locator("#status")).to_contain_text("Left out 1 file")
    assert len(page.posts) == 4
    page.locator(".recordings a").last.click()
    expect(page.locator(".segments p")).to_have_text(["Tuesday's words"])
    page.set_input_files("#folder", tmp_path / "week" / "mon")
    expect(page.locator("main h2")).to_have_text("mon/a.wav")
    expect(button(page, "Analyse again")).to_be_visible()
    drop(page, tmp_path / "week/tue/a.srt")
    expect(page.locator(".segments p")).to_have_text(["Tuesday's words"])


def test_a_second_file_starts_at_the_top_and_the_first_is_kept(page, recording):
    lines = "start,end,text\n" + "".join(f"{n / 5},{(n + 1) / 5},word\n" for n in range(40))
    for name in ("first", "second"):
        parts = ((f"{name}.wav", recording.read_bytes()), (f"{name}.csv", lines.encode()))
        page.set_input_files("#file", [{"name": one, "mimeType": "", "buffer": content} for one, content in parts])
        expect(page.locator("main h2")).to_have_text(f"{name}.wav")
        expect(page.locator(".segments p")).to_have_count(40)
        assert page.get_by_role("listbox").evaluate("list => [list.scrollTop, list.scrollTop = 999][0]") == 0
    page.get_by_text("All recordings").click()
    expect(page.locator(".recordings .verdict")).to_have_count(2)


def test_a_format_that_browsers_cannot_play_is_played(page):
    pick(page, "a.aiff", encode(voice(), "aiff", "pcm_s16be"))
    plays(page)


def test_a_recording_has_a_timer_and_a_level_and_survives_a_double_click_on_stop(page):
    button(page, "Record").dblclick()
    expect(page.locator("#level")).not_to_have_attribute("value", "-60")
    expect(page.locator("#timer")).not_to_have_text("0:00")
    button(page, "Stop").dblclick()
    expect(page.locator(".transport")).to_contain_text("Overall")
    expect(page.locator("#take")).to_be_hidden()
    expect(page.get_by_text("All recordings")).to_be_hidden()


def test_a_take_outlives_the_server_and_can_be_played_saved_and_sent_again(page, model):
    with running(model) as url:
        page.goto(url, wait_until="networkidle")
    button(page, "Go live").click()
    expect(page.locator("#status")).to_contain_text("cannot reach the server")
    button(page, "Record").click()
    expect(page.locator("#timer")).not_to_have_text("0:00")
    page.wait_for_timeout(700)
    button(page, "Stop").click()
    expect(page.locator("main .error")).to_contain_text("cannot reach the server")
    plays(page)
    with page.expect_download() as download:
        button(page, "Save the sound").click()
    assert len(vocaps.audio.read(download.value.path())) > 16_000
    with running(model, port=int(url.rpartition(":")[2])):
        button(page, "Send again").click()
        expect(page.locator(".transport")).to_contain_text("Overall")


def test_a_live_session_ends_in_its_overall_result_and_keeps_out_of_the_next(page):
    page.add_init_script(DELAYED_REPLIES)
    page.reload()
    button(page, "Go live").click()
    expect(page.locator("dl.scores")).to_be_visible()
    expect(page.locator(".transport")).to_contain_text("Now: no speech")
    button(page, "Stop").click()
    button(page, "Go live").click()
    expect(page.locator("main h2")).to_have_text("live-2.wav")
    expect(page.locator("#timer")).not_to_have_text("0:00")
    expect(page.locator(".working")).to_have_text("Listening")
    button(page, "Stop").click()
    expect(page.locator(".transport")).to_contain_text("Overall")
    assert {json.loads(line)["file"] for line in downloaded(page, "Everything")} == {"live-2.wav"}
    page.get_by_text("All recordings").click()
    page.get_by_role("link", name="live-1.wav").click()
    overall, segment, *_ = map(json.loads, downloaded(page, "Everything"))
    assert (overall["type"], segment["type"], bool(overall["emotion"])) == ("overall", "segment", True)
    expect(page.locator(".transport")).to_contain_text(segment["emotion"])


def test_the_list_follows_a_live_sessions_new_rows(page):
    sockets, segment = [], {"type": "segment", "emotion": "x", "confidence": 1, "scores": {"x": 1}}
    page.route_web_socket("**/v1/stream*", lambda socket: sockets.append(socket))
    page.reload()
    button(page, "Go live").click()
    expect(page.locator(".working")).to_have_text("Listening")
    page.wait_for_timeout(200)
    for start in range(40):
        sockets[0].send(json.dumps(segment | {"start": start, "end": start + 1}))
    expect(page.locator(".segments li")).to_have_count(40)
    assert page.get_by_role("listbox").evaluate("list => list.scrollHeight - list.scrollTop - list.clientHeight") < 2
    sockets[0].close()
    expect(page.locator("main .error")).to_contain_text("the connection was lost")
    expect(button(page, "Save the sound")).to_be_visible()


def test_a_token_is_asked_for_up_front_and_may_be_pasted_with_spaces_and_quotes(page, model, recording):
    with running(model, "mật'khẩu", upload_bytes=10**6) as url:
        page.goto(url)
        token = page.get_by_label("Token", exact=True)
        expect(token).to_be_focused()
        page.set_input_files("#file", recording)
        expect(page.locator(".working")).to_have_text("Waiting for the token")
        for typed, answer in (("", "Enter the token"), ("\u201cwrong\u201d", "is wrong")):
            token.fill(typed)
            token.press("Enter")
            expect(page.locator("#token-problem")).to_contain_text(answer)
        token.fill(" \u201cmật\u2019khẩu\u201d\u00a0")
        token.press("Enter")
        expect(page.locator(".transport")).to_contain_text("Overall")
        pick(page, "large.wav", bytes(1_100_000))
        expect(page.locator("main .error")).to_contain_text("limit of 1 MB")
        assert len(page.posts) == 1
        button(page, "Go live").click()
        expect(page.locator("dl.scores")).to_be_visible()
        button(page, "Stop").click()


def test_the_api_reference_has_examples_units_errors_the_token_and_the_websocket(page):
    page.get_by_role("link", name="API reference").click()
    for text in ("POST /v1/timeline", "curl -H", '"start": 12.3', "Seconds", '"error"', "Bearer", '"type": "done"'):
        expect(page.locator("main")).to_contain_text(text)


def test_the_page_and_a_report_work_in_firefox(site, recording, model, tmp_path):
    emotions = "[...document.querySelectorAll('.segments .tag bdi')].map((one) => one.textContent).join()"
    expected = model.timeline(recording)
    vocaps.report(recording, report := tmp_path / "report.html", model=model)
    with firefox(tmp_path) as tab:
        for address in (site, report.as_uri()):
            tab.goto(address)
            if address == site:
                tab.wait_for("document.querySelector('#labels .tag') !== null")
                tab.set_files("#file", recording)
            assert tab.wait_for(emotions) == ",".join(segment.emotion for segment in expected)
            tab.click(".segments li:last-child")
            assert tab.wait_for("document.querySelector('audio').duration") == pytest.approx(expected.seconds, abs=0.2)
            assert tab.wait_for("document.querySelector('audio').currentTime") >= expected[-1].start - 0.01
            assert tab.wait_for("document.querySelector('.block.selected')?.offsetWidth") > 10
