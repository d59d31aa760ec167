"""The page in Chromium, with the network off."""

import csv
import shutil

import pytest
from run_builder import make_study
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from wcrt_command import wcrt

MARKUP = "</script><img src=x onerror=console.error(1)>{{7*7}}"
FORMULA = "=1+1 $(id) 測定"
PATIENCE_S = 120

pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="chromedriver is not installed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def page(folder):
    runs = make_study(folder / "runs", variants=(MARKUP, FORMULA))
    assert wcrt("compare", runs, "-o", folder / "report.html").status == 0
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "window-size=1200,900",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        browser.get((folder / "report.html").as_uri())
        until(browser, lambda: find(browser, "body[data-drawn]"))
        yield browser


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def until(page, condition):
    return WebDriverWait(page, PATIENCE_S, 0.1).until(lambda _: condition())


def click(page, element):
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    webdriver.ActionChains(page, duration=0).click(element).perform()


def test_every_chart_is_drawn_in_silence_and_marked_as_emulated(page):
    assert len(find(page, "figure svg.marks")) == len(find(page, "figure")) >= 7
    assert all("Emulated time" in chart.get_attribute("textContent") for chart in find(page, "svg.marks"))
    assert page.get_log("browser") == []
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_first_screen_holds_the_verdicts_and_labels_stay_text(page):
    grid = find(page, ".grid")[0]
    assert grid.rect["y"] < 700
    assert all(text in grid.text for text in ("stock", "rt", MARKUP, FORMULA, "missed", "better"))
    assert find(page, "img") == []


def test_a_heading_sorts_its_table(page):
    sheet = find(page, ".sheet")[0]
    for descending in (True, False):
        click(page, find(sheet, "th button")[1])
        worst = [float(cell.text.replace(",", "")) for cell in find(sheet, "td:nth-child(2)")]
        assert len(worst) == 4 and worst == sorted(worst, reverse=descending)


def test_the_legend_singles_out_a_kernel_and_a_bar_tells_its_count(page):
    chart = next(figure for figure in find(page, "figure") if find(figure, ".role-legend"))
    assert not find(chart, "path[opacity='0.06']")
    click(page, find(chart, ".role-legend-label text")[0])
    until(page, lambda: find(chart, "path[opacity='0.06']"))
    tallest = page.execute_script(
        "return arguments[0].sort((a, b) => b.getBBox().height - a.getBBox().height)[0]",
        find(chart, "path[opacity='0.62']"),
    )
    webdriver.ActionChains(page, duration=0).move_to_element(tallest).perform()
    assert "Samples" in until(page, lambda: find(page, "#vg-tooltip-element.visible"))[0].text
    assert page.get_log("browser") == []


def test_a_folded_table_opens(page):
    sheet = find(page, ".sheet:not([open])")[0]
    click(page, find(sheet, "summary")[0])
    assert find(sheet, "td")[0].is_displayed()


def test_a_table_downloads_with_its_labels_as_text(page, folder):
    link = find(page, ".exports a")[0]
    click(page, link)
    path = folder / link.get_attribute("download")
    until(page, lambda: path.exists() and path.stat().st_size)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [row["Runs"] for row in rows[:2]] == [f"stock, {MARKUP}", f"stock, {FORMULA}"]
    assert {row["Time"] for row in rows} == {"emulated"}
