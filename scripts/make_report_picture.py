"""Take a screenshot of one section of a page from `hf-trie compare --html`, as for the README.

It needs Chromium, its driver, and `pip install selenium`:

    python scripts/make_report_picture.py report.html docs/images/compare.png --section compression
"""

import argparse
import os
import shutil
from pathlib import Path

from selenium import webdriver


def open_browser() -> webdriver.Chrome:
    """Starts headless Chromium. The driver's path is given, so that Selenium downloads nothing."""
    if not (driver := shutil.which("chromedriver")):
        raise FileNotFoundError("chromedriver is missing: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--disable-dev-shm-usage")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without this.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def show(browser: webdriver.Chrome, page: Path, width: int, scheme: str, scale: int = 1) -> None:
    """Opens the page in a viewport of `width` pixels, with a "light" or "dark" colour scheme."""
    screen = {"width": width, "height": 2000, "deviceScaleFactor": scale, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get(page.resolve(strict=True).as_uri())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path, help="a .png file")
    parser.add_argument("--section", choices=["compression", "costs", "tokens"])
    parser.add_argument("--scheme", choices=["light", "dark"], default="light")
    arguments = parser.parse_args()
    if arguments.picture.suffix != ".png":
        parser.error("the picture's name must end in .png")
    with open_browser() as browser:
        show(browser, arguments.report, 1040, arguments.scheme, scale=2)
        chosen = f"#{arguments.section}" if arguments.section else "section"
        picture = browser.find_element("css selector", chosen).screenshot_as_png
    arguments.picture.parent.mkdir(parents=True, exist_ok=True)
    arguments.picture.write_bytes(picture)


if __name__ == "__main__":
    main()
