"""The page, opened in a real browser."""

import os
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from proxygap.report.page import render
from proxygap.report.record import Finding, Report, Series
from tests.report.samples import EFFECTS, audit, chart, everywhere, everywhere_compared, fix, pair

MARKUP = (
    "\"'></title></style></svg></div></table><script>document.title='ran'</script>"
    "<img src=x onerror=\"document.title='ran'\">&amp;{{ 1 }}$x$<!--"
)
UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    "report",
    [
        audit([("huge", 1e3, "biased"), *EFFECTS], arm="original"),
        fix(),
        *(build(text) for build in (everywhere, everywhere_compared) for text in (MARKUP, "W" * 300)),
    ],
    ids=["audit", "fix", "markup", "unbroken", "compared-markup", "compared-unbroken"],
)
def test_the_page_fits_the_screen_and_needs_nothing_else(report, width, tab, tmp_path):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.set_viewport_size({"width": width, "height": 800})
    address = report.save(tmp_path).as_uri()
    tab.goto(address)
    tab.evaluate(UNFOLD)

    assert requests == [address]
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("script, img").count() == 0
    assert tab.title() == f"{report.subject} · proxygap {report.verb}"
    expect(tab.locator(".track circle").first).to_be_visible()
    assert tab.locator(".track").first.bounding_box()["width"] > 280
    assert tab.locator(".scale text").first.bounding_box()["height"] >= 12
    first, second = (tab.locator(".side").nth(i).bounding_box() for i in (0, 1))
    shared_edge = "x" if width == 360 else "y"
    assert first[shared_edge] == second[shared_edge]


@pytest.mark.parametrize("build", [everywhere, everywhere_compared])
def test_markup_stays_text_in_every_field(build, tab):
    def contents(text):
        tab.set_content(render(build(text)))
        # Whether a point's mark is drawn depends on its length; the next test covers those.
        tab.evaluate("document.querySelectorAll('.point-mark').forEach(mark => mark.remove())")
        tags = tab.evaluate("[...document.querySelectorAll('*')].map(element => element.tagName)")
        return tags, " ".join(tab.locator("body").text_content().split())

    tags, words = contents("FIELD")
    assert contents(MARKUP) == (tags, words.replace("FIELD", MARKUP))


def test_markup_stays_text_on_a_point(tab):
    tab.set_content(render(audit(charts=[chart(Series(label="a", x=[1], y=[1], marks=["</text><b>&lt;\x1b"]))])))
    assert tab.locator(".point-mark").all_text_contents() == [r"</text><b>&lt;\x1b"]


def test_a_subject_keeps_its_arms_together(tab):
    tab.set_content(render(fix()))
    names = [id for id, _, _ in EFFECTS]
    assert tab.locator(".group .name").all_inner_texts() == tab.locator(".evidence h2").all_inner_texts() == names
    assert tab.locator(".group").first.locator(".value").all_inner_texts() == ["-1.42", "-0.03"]
    assert tab.locator(".overall tbody").first.locator(".arm-name").all_inner_texts() == ["original", "fixed"]
    tops = [tab.locator(part).first.bounding_box()["y"] for part in (".overall", ".forest", ".chart", ".evidence")]
    assert tops == sorted(tops)

    original, fixed = tab.locator(tab.get_by_role("link", name="length").get_attribute("href")).locator(".arm").all()
    expect(original.locator("h3")).to_have_text("original")
    expect(original.locator(".example")).to_be_hidden()
    expect(fixed.locator(".example")).to_be_visible()


def test_points_are_drawn_at_their_ticks(tab):
    line = Series(label="a", x=[1, 100, 10], y=[0, 0.2, 1])
    tab.set_content(render(audit(charts=[chart(line, y="rate", log_x=True, chosen=10)])))

    def centre(mark):
        box = mark.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    ticks = {tick.text_content(): centre(tick) for tick in tab.locator(".x-tick, .y-tick").all()}
    for point, x, y in zip(tab.locator(".plot .point").all(), ("1", "100", "10"), ("0%", "20%", "100%"), strict=True):
        assert centre(point) == pytest.approx((ticks[x][0], ticks[y][1]), abs=1.5)
    assert centre(tab.locator(".chosen"))[0] == pytest.approx(ticks["10"][0], abs=1.5)
    expect(tab.locator(".chart table")).to_be_hidden()
    tab.get_by_text("The numbers").click()
    assert tab.locator(".chart tr").last.inner_text().split() == ["10", "chosen", "100%"]


@pytest.mark.parametrize("width", [1280, 360])
def test_chart_text_is_legible_and_series_differ_without_colour(width, tab):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.set_content(render(fix()))
    assert tab.locator(".point-mark").count() == 6
    boxes = tab.locator(".plot text").evaluate_all("all => all.map(text => text.getBoundingClientRect().toJSON())")
    for i, a in enumerate(boxes):
        assert a["height"] >= 12
        assert 0 <= a["left"] < a["right"] <= width
        for b in boxes[:i]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) <= 2
    keys = tab.locator(".chart .legend").first.locator(".curve")
    assert len(set(keys.evaluate_all("all => all.map(key => getComputedStyle(key).strokeDasharray)"))) == 8


def test_the_policy_would_stop_a_script_that_got_in(tab):
    tab.set_content(render(audit()).replace("<main>", "<script>document.title='ran'</script><main>"))
    assert tab.title() != "ran"


def test_marks_are_drawn_at_their_values(tab):
    tab.set_content(render(audit([("unit", 1, "biased"), ("half", -0.5, "biased"), ("none", None, None)])))

    def centres(selector):
        boxes = [mark.bounding_box() for mark in tab.locator(f".track {selector}").all()]
        return [box["x"] + box["width"] / 2 for box in boxes]

    zero = centres(".zero")[0]
    unit, half = centres("circle")
    per_sd = unit - zero
    assert half == pytest.approx(zero - 0.5 * per_sd, abs=1)
    assert centres(".worst") == pytest.approx([zero + 1.5 * per_sd, zero - 0.75 * per_sd], abs=1)
    assert tab.locator(".track .band").first.bounding_box()["width"] == pytest.approx(0.4 * per_sd, abs=1)


def test_examples_keep_every_character(tab):
    long = "\n  def f():\n\treturn 1\n" * 200
    examples = [pair(f"{long}41", f"{long}42"), pair("", "\x1b[0m", prompt="A?", other_prompt="B?")]
    tab.set_content(render(audit(EFFECTS[:1], examples)))
    tab.evaluate(UNFOLD)
    first, second = tab.locator(".example").all()
    assert first.locator(".reply .text").all_text_contents() == [f"{long}41", f"{long}42"]
    assert first.locator("mark").all_text_contents() == ["41", "42"]
    assert first.locator(".prompt").count() == 1
    assert second.locator(".prompt mark").all_text_contents() == ["A", "B"]
    assert second.locator(".empty, .reply .text").all_text_contents() == ["Empty reply", r"\x1b[0m"]
    assert tab.locator("tr:has(.reserved) .text").all_text_contents() == ["Perhaps {answer}"]


def test_the_page_follows_the_colour_scheme(tab):
    tab.set_content(render(audit()))
    backgrounds = set()
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_a_notebook_keeps_its_own_styles_and_links_stay_in_the_report(tab, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{audit(answer=MARKUP)._repr_html_()}", encoding="utf-8")
    tab.goto(notebook.as_uri())
    frame = tab.frame_locator("iframe")
    assert tab.evaluate("document.styleSheets.length") == 0
    expect(frame.locator(".answer")).to_have_text(MARKUP)
    frame.get_by_role("link", name="length").click()
    expect(frame.get_by_role("heading", name="length")).to_be_in_viewport()


def test_a_report_without_sections_has_no_plot():
    html = render(Report(verb="fit", subject="head", answer="Fitted.", findings=[Finding(id="loss", value=0.625)]))
    assert "0.625" in html
    assert "<svg" not in html


def test_a_full_audit_of_long_replies_renders_in_under_a_second():
    first, second = (" ".join(f"word{i * step % 211}" for i in range(1000)) for step in (1, 3))
    report = audit([(f"bias{i}", 1, "biased") for i in range(12)], [pair(first, second)] * 3)
    start = time.process_time()
    render(report)
    assert time.process_time() - start < 1
