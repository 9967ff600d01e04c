"""pmchart in a terminal."""

import re

import pytest

from rig.archives import replay
from rig.recordings import GAP, HOSTILE, SPIKE, write_haystack, write_shop
from rig.terminal import Terminal


@pytest.fixture
def start_chart(folder, request):
    def start(*arguments, **options):
        terminal = Terminal(folder, "pmchart", *arguments, **options)
        request.addfinalizer(terminal.stop)
        terminal.until("q quit")
        return terminal

    return start


def window_of(screen):
    """In seconds since the recording's start, which was at 22:13:20."""
    times = re.search(r"(\d\d):(\d\d):(\d\d) to (\d\d):(\d\d):(\d\d)", screen)
    numbers = [int(part) for part in times.groups()] if times else [0] * 6
    return tuple(3600 * hour + 60 * minute + second - 80000 for hour, minute, second in (numbers[:3], numbers[3:]))


def dots_of(screen):
    """For each column of braille dots, the heights that are set, as shares of the plot's; and the top of its axis."""
    rows = [re.split("[│┤]", line, maxsplit=1)[1] for line in screen.splitlines() if re.match(r".{10}[│┤]", line)]
    width = len(next(line for line in screen.splitlines() if "└" in line).split("└")[1])
    bits = [(0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80)]
    columns = [[1 - (4 * y + dy) / (4 * len(rows) - 1) for y, row in enumerate(rows)
                for dy, bit in enumerate(bits[x % 2])
                if row[x // 2:x // 2 + 1].strip() and (ord(row[x // 2]) - 0x2800) & bit] for x in range(2 * width)]
    return columns, re.search(r"(\S+)┤", screen)[1]


def test_the_dots_and_the_cursor_have_the_values_of_pmval(start_chart, folder):
    shop = write_shop(folder / "shop")
    terminal = start_chart("-a", shop, "-S", 10, "-T", 40, "shop.orders", size=(100, 40))
    values = dict(replay(shop, "-t", 1, "shop.orders"))
    columns, top = dots_of(terminal.screen)
    assert top == "60/s"
    for second in range(10, 51):
        heights = columns[int((second - 10) / 40 * (len(columns) - 1) + 0.5)]
        assert min(abs(60 * height - values[second]) for height in heights) < 0.3
    for second, clock in ((50, "22:14:10"), (49, "22:14:09"), (48, "22:14:08")):
        terminal.press(",")
        assert f"shop.orders {values[second]:g}/s" in terminal.until(f"values at 2023-11-14 {clock}")
    assert terminal.quit() == 0


def test_zoomed_out_it_keeps_the_spike_and_the_gap_and_it_zooms_and_pans(start_chart, folder):
    terminal = start_chart("-a", write_shop(folder / "shop"), "shop.queue", size=(80, 24))
    columns, top = dots_of(terminal.screen)
    seconds = 600 / (len(columns) - 1)
    empty = [x * seconds for x, heights in enumerate(columns) if not heights]
    assert top == "1k" and (empty[0], empty[-1]) == pytest.approx(GAP, abs=10)
    assert [x * seconds for x, heights in enumerate(columns) if heights and max(heights) > 0.88] == pytest.approx(
        [SPIKE], abs=10)
    for key, window in (("+", (150, 450)), ("Left", (75, 375)), ("Home", (0, 300)), ("End", (300, 600)),
                        ("-", (0, 600))):
        terminal.press(key)
        terminal.until(lambda screen: window_of(screen) == window)
    terminal.press("?")
    terminal.until("zoom in and out")
    assert terminal.quit() == 0


def test_it_survives_any_size_and_scrolls_through_charts(start_chart, folder):
    terminal = start_chart("-a", write_shop(folder / "shop"), "--style", "stack", "shop", size=(80, 24))
    assert "1-2 of 5" in terminal.screen and "shop.sent" not in terminal.screen
    terminal.press("NPage", "NPage")
    assert "4-5 of 5" in terminal.until("west")
    for size in ((1, 1), (12, 3), (30, 7), (250, 5), (20, 70)):
        terminal.resize(*size)
        terminal.press(",", "Down", "+", "-")
    terminal.resize(160, 50)
    terminal.until(lambda screen: screen.count("└") == 5 and "q quit" in screen.splitlines()[49])
    assert terminal.quit() == 0


def test_live_it_scrolls_pauses_and_tells_of_a_host_that_is_down(start_chart, start_daemon, puppet):
    puppet.list_items({"a": 7})
    daemon = start_daemon(p=puppet.config())
    terminal = start_chart("-h", daemon.host, "-t", "100ms", "p.item.level", size=(130, 30))
    first = window_of(terminal.until("a 7 KiB"))
    terminal.until(lambda screen: "LIVE" in screen and window_of(screen) != first)
    terminal.press("Space")
    paused = window_of(terminal.until("PAUSED"))
    puppet.list_items({"a": 9})
    terminal.resize(120, 30)
    redrawn = terminal.until(lambda screen: re.match(r".{115}\d{3}ms\n", screen))
    assert window_of(redrawn) == paused
    terminal.press("Space")
    terminal.until("a 9 KiB")
    daemon.kill()
    terminal.until(f"{daemon.host} is down")
    daemon.start()
    terminal.until(lambda screen: "is down" not in screen and "a 9 KiB" in screen)
    assert terminal.quit() == 0


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_hostile_names_do_not_reach_the_terminal(start_chart, start_daemon, puppet, locale):
    puppet.list_items({name: 5 for name in HOSTILE})
    terminal = start_chart("-h", start_daemon(p=puppet.config()).host, "-t", "100ms", "p.item.level", LC_ALL=locale)
    screen = terminal.until(lambda screen: all(shown in screen for shown in HOSTILE.values() if shown.isascii()))
    assert "p.item.level" in screen and screen.isascii() == (locale == "C")
    assert terminal.quit() == 0


def test_rankings(start_chart, folder):
    terminal = start_chart("-a", write_haystack(folder / "hay"), "--pivot", "hay.sessions")
    assert re.search(r"1\. hay.work\[s0617\]  r = \+0\.9", terminal.screen)
    columns, _ = dots_of(terminal.screen.split("2. ")[0])
    heights = [sum(column) / len(column) for column in columns if column]
    assert sum(heights[-10:]) > 2 * sum(heights[:10])
    assert terminal.quit() == 0
