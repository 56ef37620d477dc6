"""The viewer, as a report shows it in Chromium."""

import csv

import numpy as np
import pytest
from browsers import LABELS, chromium, made_up, watched_page
from helpers import voice
from playwright.sync_api import expect

import vocaps
from vocaps.viewer import page as html
from vocaps.viewer import sound

MARKUP = "</script><img src=x onerror=alert(1)>"
ANGRY = (7, 123, 300, 451)


@pytest.fixture(scope="module")
def browser():
    with chromium(vocaps.SAMPLE) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser, viewport={"width": 1200, "height": 800}) as page:
        yield page


def saved(folder, recordings, labels=LABELS):
    (path := folder / "report.html").write_bytes(html.render(labels, recordings, "a model", "About the sound."))
    return path.as_uri()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """An hour of 500 segments with only one moment's sound, a short call with all of its sound, and a failure."""
    answers = [("anger", 0.3 + n / 1000) if n in ANGRY else ("neutral", 0.3) for n in range(500)]
    turns = [(str(1 + n % 2), 7.2 * n, 7.2 * n + 6, *answer, f"line {n}") for n, answer in enumerate(answers)]
    speech = np.tile(voice(), 4), 16_000
    hour = made_up("b-hour.wav", turns) | {"warnings": ["3 s were lost"]}
    hour["sound"] = [sound.whole(speech)[0] | {"start": 7.2 * 451, "end": 7.2 * 451 + 6}]
    short = made_up("a-call.wav", [("Agent", 0, 4, "neutral", 0.4, None), ("Caller", 5, 8, "anger", 0.95, None)])
    recordings = [hour, short | {"sound": sound.whole(speech)}, {"file": "c-broken.wav", "error": "the file is empty"}]
    return saved(tmp_path_factory.mktemp("report"), recordings)


def selected(page):
    return page.locator(".segments [aria-selected=true]")


def test_the_overview_sorts_and_shows_speakers_moments_failures_and_warnings(page, report):
    page.goto(report)
    rows, names = page.locator(".recordings > li"), page.locator(".recordings a")
    expect(names).to_have_text(["a-call.wav", "b-hour.wav", "c-broken.wav"])
    expect(rows).to_contain_text(["mixed", "mostly neutral", "the file is empty"])
    expect(rows.nth(1)).to_contain_text("3 s were lost")
    expect(rows.first.get_by_role("img").last).to_have_accessible_name("anger 3.0 s (100%)")
    page.get_by_label("Sort by").select_option("length")
    expect(names).to_have_text(["b-hour.wav", "a-call.wav", "c-broken.wav"])
    page.get_by_label("Sort by").select_option("share of anger")
    expect(names.first).to_have_text("a-call.wav")
    page.get_by_label("Reverse the order").click()
    expect(names).to_have_text(["b-hour.wav", "a-call.wav", "c-broken.wav"])
    expect(page.locator(".moments li")).to_contain_text(["a-call.wav", "line 451", "line 300"])
    page.locator(".moments li a").nth(2).click()
    expect(selected(page)).to_contain_text("line 300")
    page.go_back()
    expect(page.get_by_label("Sort by")).to_have_value("share of anger")


def test_the_overviews_download_has_every_recording_under_one_header(page, report):
    page.goto(report)
    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Overall result").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["file"] for row in rows] == ["b-hour.wav", "a-call.wav"]


def test_a_segment_plays_from_its_start_and_moves_the_playhead(page, report):
    page.goto(f"{report}#2")
    expect(page.locator(".names div div")).to_have_text(["Agent", "Caller"])
    page.locator(".block").last.click()
    expect(selected(page)).to_contain_text("Caller")
    expect(page.locator(".clock")).to_contain_text("0:06 /")
    block, playhead = page.locator(".block").last.bounding_box(), page.locator(".playhead").bounding_box()
    assert block["x"] < playhead["x"] <= block["x"] + block["width"]
    assert 6 <= page.evaluate("document.querySelector('audio').currentTime") < 9


def test_a_report_with_only_moments_plays_them_and_says_what_it_lacks(page, report):
    page.goto(f"{report}#1")
    page.locator(".moments li button").first.click()
    expect(page.locator(".clock")).to_contain_text("54:08 /")
    page.locator(".segments li").nth(450).click()
    expect(page.locator(".problem")).to_contain_text("no sound for this part")
    assert page.evaluate("document.querySelector('audio').paused")


def test_filters_jumps_and_zoom_work_by_keyboard_and_keep_lanes_and_list_together(page, report):
    page.goto(f"{report}#1")
    page.get_by_role("button", name="anger 4").press("Enter")
    expect(page.locator(".segments li:visible")).to_have_count(4)
    expect(page.locator(".block:not(.dimmed)")).to_have_count(4)
    page.get_by_label("Speaker", exact=True).select_option("Speaker 2")
    page.get_by_role("listbox").focus()
    for key in "++++++nn":
        page.keyboard.press(key)
    expect(selected(page)).to_contain_text("line 123")
    expect(page.locator(".matches")).to_have_text("2 of 3 matching")
    expect(page.locator(".block.selected bdi")).to_be_in_viewport()
    expect(page.locator(".axis")).to_contain_text("15:00")
    page.keyboard.press("ArrowDown")
    expect(selected(page)).to_contain_text("line 451")
    page.get_by_label("Search the words").fill("LINE 7")
    expect(page.locator(".segments li:visible")).to_contain_text(["line 7"])


def test_scrolling_the_lanes_or_the_list_moves_the_other(page, report):
    page.goto(f"{report}#1")
    for key in "+++++":
        page.keyboard.press(key)
    page.get_by_role("slider").evaluate("lanes => lanes.scrollLeft = lanes.scrollWidth / 2")
    expect(page.get_by_text("line 251", exact=True)).to_be_in_viewport()
    page.get_by_role("listbox").evaluate("list => list.scrollTop = list.children[400].offsetTop")
    expect(page.locator('.block[title$="line 401"]')).to_be_in_viewport()
    assert page.locator(".curve .line").get_attribute("d").count("L") > 10


def test_it_fits_a_phone_in_dark_mode_with_the_overall_result_in_view(browser, report):
    with watched_page(browser, viewport={"width": 320, "height": 640}, color_scheme="dark", has_touch=True) as page:
        for screen in ("all", "1"):
            page.goto(f"{report}#{screen}")
            expect(page.locator(".recording" if screen == "1" else ".overview")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.locator("footer").scroll_into_view_if_needed()
        expect(page.get_by_text("mostly neutral")).to_be_in_viewport()
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 25)"


def test_a_users_own_hundred_labels_all_look_different_and_all_text_stays_text(page, tmp_path):
    labels = [MARKUP, "__proto__", "constructor", "غاضب", "7", *(f"nhãn {n}" for n in range(95))]
    turns = [(MARKUP, n, n + 1, label, None, f"<!-- {MARKUP}") for n, label in enumerate(labels)]
    page.goto(saved(tmp_path, [made_up(MARKUP, turns, labels)], labels))
    expect(page.locator(".segments .tag bdi")).to_have_text(labels)
    for place in ("h2", ".names div div", ".segments p >> nth=0"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".curve")).to_be_hidden()
    expect(page.get_by_label("Rank by")).to_have_value("any emotion")
    expect(page.get_by_label("Play", exact=True)).to_be_hidden()
    assert (
        len(set(page.locator(".block").evaluate_all("all => all.map(one => getComputedStyle(one).background)"))) == 100
    )
