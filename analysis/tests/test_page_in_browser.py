"""The page in Chromium: on a desk and on a phone, by mouse and by keyboard."""

import csv
from importlib.resources import files

import pytest
from browser import chromium, text_faults
from run_builder import MS, edit_json, make_run, make_study
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait
from trace_builder import DISK, FUTEX, IDLE, TASK, Thread, traced_run
from wcrt_command import wcrt

MARKUP = "</script><img src=x onerror=console.error(1)>{{7*7}}"
FORMULA = "=1+1 $(id) 測定"
PATIENCE_S, HEIGHT = 60, 800


def behind_the_logger(trace):
    logger, journal = Thread("logger", 500), Thread("jbd2/sda1", 60)
    trace.release()
    trace.switch(50, logger, "S", FUTEX)
    trace.switch(400, journal, "D", DISK)
    trace.wake(8000, logger)
    trace.switch(8010, logger, "S")
    trace.wake(8900, TASK)
    trace.switch(8910, TASK)
    trace.sleep(9000)
    assert trace.running[3] == IDLE


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, emulated = tmp_path_factory.mktemp("page"), {"time": "instruction-counted"}
    runs = make_study(folder / "runs", variants=(MARKUP, FORMULA))
    traced = traced_run(runs / "traced", behind_the_logger, [9000], run_options=emulated)
    for run in (traced, make_run(runs / "short", [MS] * 920, **emulated)):
        edit_json(run / "run.json", workload="worker")
    assert wcrt("compare", runs, "-o", folder / "report.html").status == 0
    return folder


@pytest.fixture(scope="module", params=[1280, 390])
def page(folder, request):
    with chromium(folder / "saved") as browser:
        size = {"width": request.param, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get((folder / "report.html").as_uri())
        until(browser, lambda: find(browser, "body[data-drawn]"))
        browser.execute_script(
            "for (const one of document.querySelectorAll('.folded, .explained')) one.open = true"
        )
        yield browser
        assert browser.get_log("browser") == []


@pytest.fixture(params=["mouse", "keyboard"])
def press(page, request):
    def by_mouse(element):
        centre(page, element)
        webdriver.ActionChains(page, duration=0).click(element).perform()

    def by_keyboard(element):
        """Tab leaves it and comes back, which it would not if it were out of the keyboard's reach."""
        element.send_keys(Keys.TAB)
        webdriver.ActionChains(page).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        assert page.switch_to.active_element == element
        element.send_keys(Keys.ENTER)

    return by_mouse if request.param == "mouse" else by_keyboard


def find(within, selector):
    return within.find_elements("css selector", selector)


def until(page, condition):
    return WebDriverWait(page, PATIENCE_S, 0.05).until(lambda _: condition())


def centre(page, element):
    page.execute_script("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", element)


def words(element):
    return element.get_attribute("textContent")


def saved(page, folder, press, owner, ending):
    path = folder / "saved" / f"{owner.get_attribute('data-name')}.{ending}"
    path.unlink(missing_ok=True)
    press(find(owner, f"[data-save={ending}]")[0])
    until(page, lambda: path.exists() and path.stat().st_size)
    return path.read_bytes()


def test_the_first_screen_answers_and_then_shows_the_histograms(page):
    first = find(page, ".answer")[0]
    assert first.rect["y"] + first.rect["height"] < HEIGHT
    assert all(
        text in first.text for text in ("Not proven", "a margin of", f"{FORMULA} on rt", "on a real Pi")
    )
    histograms = find(page, "#the-answer figure")[0]
    assert histograms.rect["y"] < HEIGHT - 200 or page.execute_script("return innerWidth") < 500
    assert MARKUP in words(find(page, ".grid")[0]) and find(page, "img") == []


def test_every_chart_is_laid_out_for_the_width_and_marked_as_emulated(page):
    charts = find(page, "figure svg.marks")
    assert len(charts) == len(find(page, "figure")) >= 9
    assert all("Emulated time" in words(chart) for chart in charts)
    assert text_faults(page, charts, 10) == []
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_legend_hides_a_kernel_wholly_and_brings_it_back(page, press):
    figure = find(page, "figure")[0]
    stock = "[fill='#E69F00'], [stroke='#E69F00']"
    drawn = len(find(find(figure, ".chart")[0], stock))
    for wanted in (0, drawn):
        press(find(figure, ".legend button")[0])
        until(page, lambda wanted=wanted: len(find(find(figure, ".chart")[0], stock)) == wanted)
        assert find(figure, ".chart [fill='#0072B2']")
    assert drawn > 10


def test_a_bar_tells_its_count(page):
    bars = find(find(page, "figure")[0], ".mark-rect path")
    tallest = page.execute_script(
        "return arguments[0].sort((a, b) => b.getBBox().height - a.getBBox().height)[0]", bars
    )
    centre(page, tallest)
    webdriver.ActionChains(page, duration=0).move_to_element(tallest).perform()
    assert "Samples" in until(page, lambda: find(page, "#vg-tooltip-element.visible"))[0].text


def test_a_timeline_has_a_lane_for_each_thread_and_each_pieces_start_and_length(page, press):
    figure = find(page, "figure:has(.zooms)")[0]
    assert all(
        lane in words(find(figure, "svg.marks")[0]) for lane in ("netio_thread", "logger", "jbd2/sda1")
    )
    press(find(figure, "summary")[0])
    rows = until(page, lambda: [[words(cell) for cell in find(row, "td")] for row in find(figure, "tr")])
    assert ["jbd2/sda1", "400", "7.6 ms"] in [[row[0], *row[2:4]] for row in rows if row]
    press(find(figure, "summary")[0])


def test_a_timeline_zooms_and_pans(page, press):
    figure = find(page, "figure:has(.zooms)")[0]
    box = find(figure, ".zooms")[0]

    def shown():
        return [round(float(us)) for us in box.get_attribute("data-shown").split()]

    for key, wanted in {"0": [0, 9000], "+": [2250, 6750], "ArrowRight": [3375, 7875]}.items():
        press(find(figure, f"[data-key='{key}']")[0])
        assert shown() == wanted
    until(page, lambda: "2 ms" not in words(box) and "4 ms" in words(box))
    box.send_keys("0", "+", Keys.ARROW_LEFT)
    assert shown() == [1125, 5625]
    centre(page, box)
    webdriver.ActionChains(page, duration=0).scroll_from_origin(
        ScrollOrigin.from_element(box), 0, -300
    ).perform()
    start, end = until(page, lambda: shown()[1] - shown()[0] < 4000 and shown())
    webdriver.ActionChains(page, duration=0).drag_and_drop_by_offset(box, -40, 0).perform()
    assert shown()[0] > start and shown()[1] - shown()[0] == pytest.approx(end - start, abs=1)


def test_every_charts_figures_are_in_a_table(page):
    page.execute_script("for (const one of document.querySelectorAll('.figures')) one.open = true")
    until(page, lambda: not find(page, ".figures:not(:has(td))"))
    page.execute_script("for (const one of document.querySelectorAll('.figures')) one.open = false")
    assert "max " in words(find(page, ".figures")[0])


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<svg")])
def test_a_chart_is_saved_as_a_picture(page, folder, press, ending, start):
    assert saved(page, folder, press, find(page, "figure")[0], ending).startswith(start)


def test_a_table_sorts_by_value_and_is_saved_as_shown(page, folder, press):
    sheet = find(page, "#method .sheet")[0]
    press(find(sheet, "summary")[0])
    heading = find(sheet, "th")[3]
    for _ in range(2):
        press(find(heading, "button")[0])
        lengths = list(dict.fromkeys(cell.text for cell in find(sheet, "td:nth-child(4)") if cell.text))
        rising = lengths if heading.get_attribute("aria-sort") == "ascending" else lengths[::-1]
        assert rising == ["240 ms", "400 ms", "920 ms", "4 s"]
        rows = list(csv.DictReader(saved(page, folder, press, sheet, "csv").decode().splitlines()))
        assert [row["Run"] for row in rows] == [words(cell) for cell in find(sheet, "td:first-child")]
    assert saved(page, folder, press, sheet, "tex").startswith(b"\\begin{table")
    press(find(sheet, "summary")[0])


def test_downloads_have_distinct_names_and_labels_stay_text(page, folder, press):
    names = page.execute_script(
        "return [...document.querySelectorAll('[data-name]')].map((one) => one.dataset.name)"
    )
    assert len(set(names)) == len(names)
    rows = list(
        csv.DictReader(saved(page, folder, press, find(page, ".sheet")[0], "csv").decode().splitlines())
    )
    assert [row["Runs"] for row in rows[:2]] == [f"stock, {MARKUP}", f"stock, {FORMULA}"]
    assert {row["Time"] for row in rows} == {"emulated"}


def test_axe_finds_nothing_serious(page):
    page.execute_script(files("selenium_axe_python").joinpath("axe-core/axe.min.js").read_text())
    found = page.execute_async_script("axe.run({resultTypes: ['violations']}).then(arguments[0])")
    assert len(found["passes"]) > 20
    serious = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
    assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == []
