"""pmproxy's page, in Chromium."""

import csv
import shutil
import subprocess
from urllib.parse import urlencode

import pytest

from rig.archives import START, Script, replay
from rig.browser import Browser
from rig.programs import wait_for
from rig.proxy import Proxy
from rig.recordings import GAP, HOSTILE, PLANTED, SPIKE, write_haystack, write_shop

# The opaque pixels of the first chart that have a colour, as seconds and values.
INK = """const graph = document.querySelector('#board .card').card.graph, canvas = graph.hidden_, found = [];
const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
for (let i = 0; i < data.length; i += 4) {
    if (data[i + 3] > 30 && data[i + 2] - data[i] > 100) {
        found.push(graph.toDataCoords(i / 4 % canvas.width + 0.5, Math.floor(i / 4 / canvas.width) + 0.5));
    }
}
return found"""


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    write_shop(folder / "shop")
    write_haystack(folder / "hay")
    write_haystack(folder / "calm", 2, change_at=999)
    weeks = Script().metric("level", "u32", "instant")
    for time in (*range(0, 14 * 86400, 600), *range(14 * 86400, 14 * 86400 + 60),
                 *range(14 * 86400 + 600, 21 * 86400, 600)):
        weeks.row(time, level=time % 997)
    weeks.write(folder / "weeks")
    return folder


@pytest.fixture(scope="module")
def proxy(recordings):
    server = Proxy(*(f"-a{recordings / name}" for name in ("shop", "hay", "calm", "weeks")))
    yield server
    server.stop()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.stop()


@pytest.fixture
def browser(chromium):
    chromium.errors()
    yield chromium
    errors = chromium.errors()
    chromium.driver.get("about:blank")
    assert [error for error in errors if "Failed to load resource" not in error or "/api/" not in error] == []


def address(proxy, **state):
    return f"{proxy.url}#{urlencode(state, doseq=True)}"


def drawn(card, series=1):
    return {row[0] - START: row[series] for row in card["rows"] if row[series] is not None}


def drag(browser, start, end):
    """Across the first chart, between two times since START."""
    plot = browser.find(".plot")
    left, right = (round(browser.script("return arguments[0].parentNode.card.graph.toDomXCoord(arguments[1])", plot,
                                        START + time)
                         - plot.size["width"] / 2) for time in (start, end))
    plot_offset = browser.mouse().move_to_element(plot).move_by_offset(left, 0)
    plot_offset.click_and_hold().move_by_offset(right - left, 0).release().perform()
    browser.settle()


def test_what_is_drawn_has_the_values_of_pmval(browser, proxy, recordings):
    browser.open(address(proxy, page="metrics", metric=["shop.orders", "shop.sent"],
                         **{"from": START + 150, "to": START + 300}))
    orders, sent = browser.cards()
    window = ["-t", 1, "-S", 149, "-T", 151]
    theirs = {time: value for time, value in replay(recordings / "shop", *window, "shop.orders") if value}
    assert drawn(orders) == theirs and len(theirs) > 80
    assert drawn(sent, 2) == {time: value["west"] for time, value in replay(recordings / "shop", *window, "shop.sent")
                              if value}
    ink = [(time - START, value) for time, value in browser.script(INK)]
    assert all(any(abs(x - time) < 0.5 and abs(y - value) < 1 for x, y in ink) for time, value in theirs.items())
    assert not [x for x, _ in ink if GAP[0] < x < GAP[1]]


def test_a_spike_shows_when_zoomed_out(browser, proxy):
    browser.open(address(proxy, page="metrics", metric="shop.queue", **{"from": START - 6000, "to": START + 600}))
    assert max(drawn(browser.cards()[0]).values()) < 150
    time, value = max(browser.script(INK), key=lambda point: point[1])
    assert (time - START, value) == pytest.approx((SPIKE, 900), abs=20)


def test_one_cursor_crosses_all_charts(browser, proxy, recordings):
    browser.open(address(proxy, page="metrics", metric=["shop.queue", "shop.orders"],
                         **{"from": START + 10, "to": START + 30}))
    browser.mouse().move_to_element(browser.find(".plot")).perform()
    queue, orders = wait_for(lambda: browser.cards()[0]["cursor"] and browser.cards(), "the cursor")
    second = int(browser.text("#tooltip .when")[-2:]) - 20
    assert queue["cursor"] == orders["cursor"] and 17 < second < 22
    assert queue["legend"]["shop.queue"] == str(dict(replay(recordings / "shop", "-t", 1, "shop.queue"))[second])
    assert orders["legend"]["shop.orders"] == f"{dict(replay(recordings / 'shop', '-t', 1, 'shop.orders'))[second]:g}/s"


def test_zoom_from_weeks_to_seconds_and_links_restore_it(browser, proxy):
    browser.open(address(proxy, page="metrics", source="weeks", metric="level"))
    middle, whole = 14 * 86400 + 30, browser.cards()[0]["span"]
    assert whole[1] - whole[0] > 20 * 86400
    for reach in (86400, 4000, 200, 15):
        drag(browser, middle - reach, middle + reach)
    card, link = browser.cards()[0], browser.driver.current_url
    assert card["span"][1] - card["span"][0] == pytest.approx(30, abs=3)
    assert all(drawn(card)[time] == time % 997 for time in range(middle - 10, middle + 10))
    browser.click("#wider")
    assert browser.cards()[0]["span"][1] - browser.cards()[0]["span"][0] == pytest.approx(60, abs=6)
    browser.click("#spans button", "All")
    assert browser.cards()[0]["span"] == whole
    browser.open(link)
    assert browser.cards()[0]["rows"] == card["rows"]


def test_exact_times_the_legend_and_csv(browser, proxy):
    browser.open(address(proxy, page="metrics", metric="shop.sent"))
    browser.find("#range").click()
    for name, text in (("from", "2023-11-14 22:14"), ("to", "2023-11-14 22:14:05\n")):
        browser.find(f"#picker [name={name}]").clear()
        browser.find(f"#picker [name={name}]").send_keys(text)
    card = wait_for(lambda: browser.cards()[0]["span"] == [START + 40, START + 45] and browser.cards()[0], "the window")
    browser.click(".legend button", "west")
    assert drawn(browser.cards()[0]) == drawn(card, 2)
    browser.find("#csv").click()
    wait_for(lambda: (browser.folder / "metrics.csv").exists() and (browser.folder / "metrics.csv").stat().st_size,
             "the file")
    rows = list(csv.reader((browser.folder / "metrics.csv").open()))
    assert rows[0][2] == "shop.sent[west] (byte / sec)"
    assert [int(row[2]) for row in rows[1:]] == list(drawn(card, 2).values())


def test_the_tree_its_search_and_the_theme(browser, proxy):
    browser.open(address(proxy, page="metrics"))
    browser.click("#tree summary", "shop")
    assert "Kbyte" in browser.find("#tree .leaf", "All about shop_heap").text
    browser.click("#tree .leaf", "name")
    browser.find(".about td", "corner")
    browser.find("#search").send_keys("ABOUT sent")
    assert browser.text("#tree .leaf").split("\n") == ["shop.sent", "byte / sec", "All about shop_sent"]
    browser.click("#tree .leaf")
    assert list(browser.cards()[0]["legend"]) == ["east", "west"]

    def ground():
        return browser.script("return getComputedStyle(document.body).backgroundColor")

    before = ground()
    browser.click("#theme")
    browser.open(proxy.url)
    assert {before, ground()} == {"rgb(244, 245, 247)", "rgb(16, 19, 23)"}


def test_the_rankings(browser, proxy):
    browser.open(address(proxy, page="view", source="hay"))
    browser.click("#tools a", "What changed")
    assert browser.cards()[0]["title"] == f"hay.level[{PLANTED}]" and "1000 series" in browser.text("#outcome")
    browser.click("#controls option", "calm")
    assert "baseline=calm" in browser.driver.current_url and set(browser.cards()[0]["legend"]) == {"before", "after"}
    browser.click("#tools a", "What varies")
    browser.click("#more")
    assert len(browser.cards()) == 24
    browser.click("#tools a", "What correlates")
    browser.find("[name=pivot]").send_keys("hay.sessions\t")
    first = wait_for(browser.cards, "the charts")[0]
    assert first["title"] == f"hay.work[{PLANTED}]"
    assert all(abs(work - 3 * x) < 700 for x, work in first["rows"] if work)
    browser.click("[name=per_unit]")
    assert sorted(drawn(browser.cards()[0]).values())[60] == pytest.approx(3, abs=0.2)
    browser.click(".card h3 a")
    assert list(browser.cards()[0]["legend"]) == [PLANTED]


def test_hosts_live_side_by_side_and_down(browser, start_daemon, start_proxy):
    one, two = start_daemon(os={}), start_daemon(os={})
    proxy = start_proxy("-h", one.host, "-h", two.host, "-t", "200ms")
    browser.open(proxy.url)
    wait_for(lambda: browser.text(".hosts td:nth-child(2) b").count("%") == 2, "both hosts' figures")
    browser.click(".hosts a", one.host)
    browser.click("#sources input:not(:checked)")
    cards = wait_for(lambda: len([card for card in browser.cards()
                                  if card["title"] == "Memory"]) == 2 and browser.cards())
    assert [(card["title"], card["source"]) for card in cards[:2]] == [("CPU", one.host), ("CPU", two.host)]
    wait_for(lambda: browser.cards()[0]["span"] != cards[0]["span"], "the charts to move on")
    browser.click("#live")
    assert browser.text("#live") == "Paused" and "to=" in browser.driver.current_url
    browser.click("#live")
    two.kill()
    browser.find("#notices p", f"{two.host} is down")
    browser.click("#sources a", "All sources")
    assert "Down: " in browser.text(".hosts tr:nth-child(2)")
    two.start()
    wait_for(lambda: "Down" not in browser.text(".hosts"), "the return")
    proxy.stop()
    browser.find("#notices p", "pmproxy does not answer")


def test_hostile_names_stay_text(browser, start_daemon, start_proxy, puppet, folder, request):
    puppet.list_items({name: 5 for name in HOSTILE})
    disguised = shutil.copy(shutil.which("sleep"), bytes(folder) + b"/<img>\"\xff")
    process = subprocess.Popen([disguised, "600"])
    request.addfinalizer(process.wait)
    request.addfinalizer(process.kill)
    proxy = start_proxy("-h", start_daemon(p=puppet.config(), os={}).host, "-t", "100ms", "-a",
                        write_shop(folder / "<b>'&\""))
    browser.open(address(proxy, page="metrics", metric=["p.item.level", f"proc.psinfo.rss[{process.pid}]"]))
    items, rss = wait_for(lambda: [card for card in browser.cards() if card["legend"]][1:] and browser.cards(),
                          "both charts")
    assert set(items["legend"]) == {name.replace("\udcff", "\\xff") for name in HOSTILE}
    assert list(rss["legend"]) == [f'{process.pid} <img>"\\xff']
    browser.mouse().move_to_element(browser.find(".plot")).perform()
    browser.click("#sources a", "<b>'&\"")
    assert "<b>'&\"" in browser.text("#title")
    assert browser.script("return document.querySelectorAll('main img, main script, #sources b').length") == 0
