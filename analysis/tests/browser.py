"""Headless Chromium, with the network off."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

# Each piece of text in some SVG pictures: its size on the screen, and whether it is cut off or meets another.
_TEXT_FAULTS = """
const [pictures, least] = arguments, faults = [];
for (const svg of pictures) {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")]
    .filter((one) => one.textContent && !one.matches("[opacity='0'], [stroke=white]"))
    .map((one) => ({ one, words: one.textContent, box: one.getBoundingClientRect() }));
  if (frame.right > document.documentElement.clientWidth + 1) faults.push("wider than the window");
  texts.forEach(({ one, words, box }, at) => {
    const { a, b } = one.getScreenCTM(), size = parseFloat(one.getAttribute("font-size")) * Math.hypot(a, b);
    if (size < least) faults.push(`small: ${words}`);
    const sticksOut = box.left < frame.left - 1 || box.right > frame.right + 1;
    if (sticksOut || /\\d…$/.test(words)) faults.push(`cut: ${words}`);
    for (const other of texts.slice(0, at)) {
      const across = Math.min(box.right, other.box.right) - Math.max(box.left, other.box.left);
      const down = Math.min(box.bottom, other.box.bottom) - Math.max(box.top, other.box.top);
      if (across > 1 && down > size / 4) faults.push(`overlap: ${words} and ${other.words}`);
    }
  });
}
return faults;
"""


@contextmanager
def chromium(downloads):
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads), **allowed})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        browser.set_script_timeout(300)
        yield browser


def text_faults(browser, pictures, least_px):
    return browser.execute_script(_TEXT_FAULTS, pictures, least_px)


def faults_in_print(browser, path):
    """Of an SVG file at its own size, where no text may be under 7 pt."""
    browser.get(path.as_uri())
    return text_faults(browser, browser.find_elements("css selector", "svg"), 7 * 96 / 72)
