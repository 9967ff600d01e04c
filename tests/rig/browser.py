"""Headless Chromium, driven through selenium."""

import os
import shutil
from pathlib import Path
from typing import Any

import selenium.webdriver
from selenium.common.exceptions import StaleElementReferenceException

from rig.programs import wait_for

webdriver: Any = selenium.webdriver  # which has few annotations

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1440,1000",
         # No name leads anywhere, so a page that needed the internet would fail.
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

SETTLED = """const content = document.getElementById('content');
return content.ariaBusy === 'false' && content.dataset.shown === location.hash"""
CARDS = """return [...document.querySelectorAll('#board .card')].filter(node => node.card).map(node => ({
    title: node.querySelector('h3').textContent,
    source: node.card.chart.source,
    legend: Object.fromEntries([...node.querySelectorAll('.legend button')].map(
        button => [button.querySelector('.label').textContent, button.querySelector('.value').textContent])),
    rows: node.card.graph ? node.card.graph.rawData_ : [],
    span: node.card.graph && node.card.graph.xAxisRange(),
    cursor: node.card.cursor.hidden ? null : node.card.cursor.offsetLeft,
}))"""


class Browser:
    def __init__(self, folder: Path) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*FLAGS, f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"), env={**os.environ, "TZ": "UTC"})
        self.folder = folder
        self.driver = webdriver.Chrome(service=service, options=options)

    def open(self, url: str) -> None:
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self) -> None:
        """Waits until what the address asks for has been shown."""
        wait_for(lambda: bool(self.script(SETTLED)), "the page")

    def script(self, text: str, *arguments: Any) -> Any:
        return self.driver.execute_script(text, *arguments)

    def find(self, selector: str, text: str | None = None) -> Any:
        """Waits for the first element that matches, and that has this text if one is given."""
        def matching() -> Any:
            return self.script("return [...document.querySelectorAll(arguments[0])].find("
                               "node => !arguments[1] || node.textContent.includes(arguments[1]))", selector, text)

        return wait_for(matching, selector)

    def click(self, selector: str, text: str | None = None) -> None:
        def clicked() -> bool:
            try:
                self.find(selector, text).click()
            except StaleElementReferenceException:  # a live page has replaced it in the meantime
                return False
            return True

        wait_for(clicked, "the click")
        self.settle()

    def text(self, selector: str) -> str:
        return str(self.script("return [...document.querySelectorAll(arguments[0])].map(n => n.innerText).join('|')",
                               selector))

    def cards(self) -> Any:
        """What each chart shows; its `rows` are the numbers that dygraphs has drawn."""
        return self.script(CARDS)

    def mouse(self) -> Any:
        return webdriver.ActionChains(self.driver, duration=0)

    def errors(self) -> list[str]:
        """Those since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def stop(self) -> None:
        self.driver.quit()
