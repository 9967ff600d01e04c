"""pmchart in files: views, values, pictures and rankings."""

import csv
import io
import json
import random
import re
import subprocess
import xml.etree.ElementTree as xml
import zlib
from statistics import median

import pytest

from rig.archives import DAY, HOUR, START, Script, replay, values_of
from rig.programs import ROOT, json_lines, run
from rig.proxy import points, series_of
from rig.recordings import GAP, HOSTILE, PLANTED, SPIKE, write_haystack, write_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("recordings") / "shop")


@pytest.fixture(scope="module")
def hay(tmp_path_factory):
    return write_haystack(tmp_path_factory.mktemp("recordings") / "hay")


def figure_of(*arguments, **options):
    return json.loads(run("pmchart", "--format", "json", *arguments, **options).stdout)


def findings(*arguments):
    return json_lines(run("pmchart", "--format", "json", *arguments).stdout)


def pixels_of(path):
    """Rows of 0xrrggbb, from a PNG as pmchart writes it."""
    data, packed, at = path.read_bytes(), b"", 8
    width, height = int.from_bytes(data[16:20], "big"), int.from_bytes(data[20:24], "big")
    while at < len(data):
        length = int.from_bytes(data[at:at + 4], "big")
        packed += data[at + 8:at + 8 + length] if data[at + 4:at + 8] == b"IDAT" else b""
        at += length + 12
    raw, stride = zlib.decompress(packed), 3 * width + 1
    assert data[:4] == b"\x89PNG" and len(raw) == stride * height and set(raw[::stride]) == {0}
    return [[int.from_bytes(raw[x:x + 3], "big") for x in range(y * stride + 1, (y + 1) * stride, 3)]
            for y in range(height)]


def texts_of(svg):
    return [node.text for node in xml.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("step", [1, 7, 60])
@pytest.mark.parametrize("name, scale",
                         [("shop.orders", 1), ("shop.heap", 1024), ("shop.queue", 1), ("shop.busy", 100)])
def test_every_step_has_the_mean_and_extremes_of_pmval(shop, name, scale, step):
    first = -START % step + step
    window = ["-t", step, "-S", first, "-T", 500 // step * step]
    figure = figure_of("-a", shop, *window, name)
    for kind in ("min", "mean", "max"):
        theirs = {time: value * scale for time, value in replay(shop, *window, "--reduce", kind, name)[1:]
                  if value is not None}
        ours = points(figure, series_of(figure)[name], kind)
        assert {time: value for time, value in ours.items() if time > first + step} == pytest.approx(theirs, rel=1e-8)


def test_uneven_records_and_restarts_agree_with_pmval(folder):
    chance, script, time, total = random.Random(3), Script().metric("a"), 0.0, 0
    for row in range(400):
        total = 0 if row == 250 else total + chance.randrange(1000)
        script.row(time, epoch=1 + (row >= 100), a=total)
        time += chance.uniform(0.9, 1.1)
    script.write(folder / "a")
    figure = figure_of("-a", folder / "a", "-t", 5, "a")
    theirs = {time: value for time, value in replay(folder / "a", "-t", 5, "-A", 5, "a")[:-1] if value is not None}
    ours = points(figure, series_of(figure)["a"])
    # pmval rounds the counter to a whole number at each step.
    assert len(theirs) > 70 and {time: ours[time] for time in theirs} == pytest.approx(theirs, abs=1 / 5)
    assert max(points(figure, series_of(figure)["a"], "max").values()) < 1000 / 0.9


@pytest.mark.parametrize("start, minutes", [(185, 15), (184, 2)])
def test_zooming_in_between_seldom_records_shows_no_gap(folder, start, minutes):
    script = Script().metric("a").metric("b", "u32", "instant").metric("often", "u32", "instant")
    (folder / "d.conf").write_text("twice = 2 * b\n")
    alone = Script(list(script.lines))
    for minute in range(400):
        seldom = {"a": 60 * minute * minute, "b": minute} if minute % 10 == 0 else {}
        script.row(60 * minute, often=1, **seldom)
        if seldom:
            alone.row(60 * minute, **seldom)
    script.write(folder / "mixed")
    alone.write(folder / "alone")
    for archive, names in (("mixed", ["a", "b", "often"]), ("alone", ["a", "b", "twice"])):
        options = ["-a", folder / archive, "--derived", folder / "d.conf", "-t", "1m", *names]
        whole, part = figure_of(*options), figure_of(*options, "-S", f"{start}m", "-T", f"{minutes}m")
        for name in names:
            shown = points(part, series_of(part)[name])
            assert len(shown) == part["columns"] and shown.items() <= points(whole, series_of(whole)[name]).items()


def test_zooming_in_on_an_absence_shows_the_gap(folder):
    script = Script().metric("a", "u32", "instant", "count", "thing").metric("b", "u32", "instant")
    for minute in range(100):
        script.row(60 * minute, a={} if 20 < minute < 80 else {(1, "one"): 5}, b=1)
    script.write(folder / "a")
    assert set(series_of(figure_of("-a", folder / "a", "-S", "40m", "-T", "10m", "a", "b"))) == {"b"}


def test_what_a_file_would_lack_is_told(hay, start_daemon, puppet, folder):
    assert "largest 3 of 499" in run("pmchart", "-a", hay, "--top", 3, "--format", "csv", "hay.work").stderr
    host = start_daemon(p=puppet.config()).host
    assert "limit of 6h" in run("pmchart", "-h", host, "-T", "7h", "-o", folder / "a.png", "p", status=1).stderr


def test_a_real_recording_agrees_with_pmval(shared):
    archive = shared / "recordings/20130706-a"
    figure = figure_of("-a", archive, "-t", "10m", "kernel.all.sysfork")
    ours = points(figure, series_of(figure)["kernel.all.sysfork"])
    theirs = {time: value for time, value in replay(archive, "-t", "10m", "-A", "10m", "kernel.all.sysfork")
              if value is not None and time % 600 == -START % 600}
    assert len(theirs) > 80 and len(ours) - len(theirs) <= 6  # steps that are partly in a gap
    assert {time: ours[time] for time in theirs} == pytest.approx(theirs, abs=1 / 600)


def test_a_chart_and_pmval_agree_in_every_step_of_a_real_day(shared):
    archive, name = shared / "recordings/20180606", "disk.all.write_bytes"
    figure = figure_of("-a", archive, "-t", 60, name)
    ours = points(figure, series_of(figure)[name])
    # pmval labels its last step, which is cut short, with the end of the recording.
    theirs = {round(time + -(START + time) % 60): value * 1024
              for time, value in replay(archive, "-t", 60, "-A", 60, "--reduce", "mean", name) if value is not None}
    assert len(theirs) > 1400 and {time: ours[time] for time in theirs} == pytest.approx(theirs, rel=1e-8)
    assert figure_of("-a", archive, "-S", "5h", "-T", "90s", name)["step"] == 60


@pytest.mark.parametrize("spacing", [60, 600, 7200])
@pytest.mark.parametrize("name", ["count", "level", "limit", "wait"])
def test_a_step_is_never_finer_than_the_data(folder, spacing, name):
    script = Script().metric("count").metric("level", "u32", "instant").metric("limit", "u32", "discrete")
    script.metric("wait", "histogram", "counter", "millisec")
    for row in range(20):
        script.row(row * spacing, count=row * row, level=row, limit=row, wait=f"0 10 0 20 {100 * row}")
    script.write(folder / "a")
    for window in ([], ["-S", 5.3 * spacing, "-T", 20]):
        assert figure_of("-a", folder / "a", *window, name)["step"] == spacing


def test_a_time_of_day_is_its_latest_and_a_wrong_clock_moves_nothing(folder, start_proxy):
    script = Script().metric("n", "u32", "instant")
    for hour in range(73):
        script.row(hour * HOUR, n=hour)
        if hour == 30:
            script.row(hour * HOUR + 365 * DAY, clock=hour * HOUR + 1, n=999)
    script.write(folder / "a")
    three = 72 * HOUR - (START % DAY - 3 * HOUR)  # 03:00 UTC on the last day

    def window(figure, prefix=""):
        return figure[prefix + "from"] - START, figure[prefix + "to"] - START

    assert window(figure_of("-a", folder / "a", "-Z", "UTC", "n")) == (0, 72 * HOUR)
    assert window(figure_of("-a", folder / "a", "-S", "-2h", "n")) == (70 * HOUR, 72 * HOUR)
    assert window(figure_of("-a", folder / "a", "-Z", "UTC", "-S", "@03:00", "-T", "@08:00", "n")) == (
        three, three + 5 * HOUR)
    compared = figure_of("-a", folder / "a", "-Z", "UTC", "--compare", "--baseline", "@03:00..@08:00", "-o", "-")
    assert window(compared, "baseline_") == (three, three + 5 * HOUR)
    proxy = start_proxy("-a", folder / "a")
    assert window(proxy.ask("charts", metric="n", start="03:00 UTC", to="08:00 UTC").json) == (three, three + 5 * HOUR)
    assert window(proxy.ask("charts", metric="n", start="-2h").json) == (70 * HOUR, 72 * HOUR)


def test_minus_takes_off_what_the_chart_draws_of_another_metric(folder):
    script = Script().metric("all", "u32", "instant", "Kbyte").metric("cache", "u32", "instant", "byte")
    script.metric("floor", "u32", "instant", "byte").metric("jobs", "u32", "instant")
    for second, cache in enumerate([4096, 512, 20480]):
        script.row(second, all=10, cache=cache, floor=1024, jobs=3)
    script.row(3, all=10).write(folder / "a")
    view = """charts: [{plots: [{metric: all, minus: cache}, {metric: cache, minus: floor}]},
                       {plots: [{metric: all, minus: jobs}]}]"""
    both, unlike = figure_of("-a", folder / "a", "-c", "-", input=view)["charts"]
    assert [series["mean"] for series in both["series"]] == [[7168, 10240, 0, 10240], [3072, 0, 19456, None]]
    assert unlike["series"][0]["mean"] == [10240] * 4 and "jobs has other units" in unlike["note"]


def test_instances_that_come_and_go_values_recorded_once_and_histograms(folder):
    script = Script().metric("size", "u32", "instant", "byte", "thing").metric("limit", "u32", "discrete", "byte")
    script.metric("wait", "histogram", "counter", "millisec").row(0, limit=200)
    for second in range(1, 2001):
        script.row(second, size={} if 1910 < second < 1950 else {(1, "x"): 50}, wait=f"0 10 0 20 {100 * second}")
    script.write(folder / "a")
    view = "charts: [{plots: [{metric: size, per: limit}]}, {plots: [wait]}, {plots: [limit]}]"
    figure = figure_of("-a", folder / "a", "-S", 1900, "-c", "-", input=view)
    series = series_of(figure)
    assert points(figure, series["x"]) == {time: 25 for time in range(1900, 2001) if not 1910 < time < 1950}
    assert [chart["units"] for chart in figure["charts"]] == ["percent", "sec", "byte"]
    assert [set(points(figure, series[name]).values()) for name in ("p50", "p90", "p99", "limit")] == [
        {0.015}, {0.019}, {0.0199}, {200}]


def test_derived_metrics_keep_their_spikes(shop, folder):
    (folder / "mine").write_text("twice = 2 * rate(shop.orders)\n")
    figure = figure_of("-a", shop, "--derived", folder / "mine", "-t", 60, "twice", "shop.orders")
    assert [max(points(figure, series, "max").values()) for series in series_of(figure).values()] == [10000, 5000]


def test_a_picture_shows_the_gap_and_a_spike_of_one_second(shop, folder):
    view = "charts: [{style: stack, legend: false, plots: [{metric: shop.queue, color: '#ff0000'}]}]"
    run("pmchart", "-a", shop, "-c", "-", "-g", "400x300", "-o", folder / "a.png", input=view)
    rows = pixels_of(folder / "a.png")
    red = [(x, y) for y, row in enumerate(rows) for x, pixel in enumerate(row)
           if pixel >> 16 > 0xe0 and pixel & 0xff < 0x80]
    left, right, floor = min(x for x, _ in red), max(x for x, _ in red), max(y for _, y in red)

    def seconds(x):
        return 600 * (x - left) / (right - left)

    missing = sorted(set(range(left, right)) - {x for x, _ in red})
    assert (len(rows[0]), len(rows)) == (400, 300)
    assert (seconds(missing[0]), seconds(missing[-1])) == pytest.approx(GAP, abs=8)
    top, x = min((y, x) for y in range(108, floor) for x in range(left, right) if rows[y][x] & 0xff < 0xe0)
    assert seconds(x) == pytest.approx(SPIKE, abs=8) and floor - top > 100


def test_svg_and_pdf_have_titles_scaled_units_and_pages(shop, hay, folder):
    for kind in ("svg", "pdf"):
        run("pmchart", "-a", shop, "-Z", "Asia/Tokyo", "--title", "Büro", "-o", folder / f"a.{kind}", "shop.heap",
            "shop.sent")
    in_pdf = subprocess.run(["pdftotext", folder / "a.pdf", "-"], capture_output=True, text=True, check=True).stdout
    for text in ("Büro: shop", "shop.heap", "4 MiB", "2 KiB/s", "west", "07:20"):
        assert text in texts_of(folder / "a.svg") and text in in_pdf
    run("pmchart", "-a", hay, "--interesting", "--top", 12, "-o", folder / "b.pdf")
    assert re.search(r"Pages: +2\n",
                     subprocess.run(["pdfinfo", folder / "b.pdf"], capture_output=True, text=True).stdout)


def test_hostile_names_stay_text(start_daemon, puppet, folder):
    puppet.list_items({name: 5 for name in HOSTILE})
    run("pmlogger", "-h", start_daemon(p=puppet.config()).host, "-t", "20ms", "-s", 3, folder / "a", "p.item.level")
    for kind in ("svg", "png", "pdf", "csv", "txt"):
        run("pmchart", "-a", folder / "a", "-g", 1600, "-o", folder / f"a.{kind}", "p.item.level")
    shown = set(HOSTILE.values())
    assert shown <= set(texts_of(folder / "a.svg"))
    assert not [node for node in xml.parse(folder / "a.svg").iter() if node.tag.endswith(("script", "img"))]
    assert set(series_of(figure_of("-a", folder / "a", "p.item.level"))) == {
        name.replace("\udcff", "\\xff") for name in HOSTILE}
    heading = next(csv.reader(io.StringIO((folder / "a.csv").read_text())))
    assert len(heading) == 1 + len(HOSTILE) and all(field.startswith("p.item.level[") for field in heading[1:])
    assert "\x1b" not in (folder / "a.txt").read_text()


PCP_VIEW = """#kmchart
version 1
# a comment
global width 600
Chart Title "Links of %h" Style stacking scale from 0 to 9000 legend on
\tplot legend "%i out" color #112233 host * metric shop.sent not-matching ^w
\toptional-plot color #-cycle metric no.such.metric
\tplot metric shop.sent instance west
chart style utilization legend off
\tplot metric shop.sent matching "east|west"
"""
YAML_VIEW = """charts:
  - title: Links of %h
    style: stack
    min: 0
    max: 9000
    plots:
      - {metric: shop.sent, legend: "%i out", color: "#112233", not_matching: ^w}
      - {metric: no.such.metric, optional: true}
      - shop.sent[west]
  - {style: utilisation, legend: false, plots: [{metric: shop.sent, instances: [east, west]}]}
"""


@pytest.mark.parametrize("text", [PCP_VIEW, YAML_VIEW], ids=["pcp", "yaml"])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()],
                         ids=["lf", "crlf"])
def test_both_syntaxes_give_the_same_charts(shop, folder, text, saved):
    (folder / "links").write_bytes(saved(text).encode())
    figure = figure_of("-a", shop, "-t", 10, "-c", folder / "links")
    stack, shares = figure["charts"]
    assert [stack[key] for key in ("title", "style", "high", "fixed_high")] == ["Links of shop", "stack", 9000, True]
    assert [(series["label"], series["instance"])
            for series in stack["series"]] == [("east out", "east"), ("west", "west")]
    assert stack["series"][0]["color"] == "#112233" and (shares["units"], shares["legend"]) == ("percent", False)
    east, west = (points(figure, series) for series in shares["series"])
    assert [east[time] + west[time] for time in east] == pytest.approx([100] * len(east)) and 70 < east[100] < 85


@pytest.mark.parametrize("text, message", [
    ("charts: [{plots: [shop.heap], stile: bar}]", '-:1: unknown key "stile"; did you mean "style"?'),
    ("charts:\n- plots: [shop.heap]\n  style: pie", '-:2: the style "pie"'),
    ("charts:\n- plots:\n  - {metric: a, matching: '('}", '-:3: the pattern "(" is wrong'),
    ("charts: [{plots: [{metric: a, color: reddish}]}]", 'the colour "reddish"'),
    ("charts: [{min: 2 GiB, max: 1 GiB, plots: [a]}]", "min must be less than max"),
    ("charts: [" + "{plots: [a]}," * 101 + "]", "limit of 100 charts"),
    ("charts: []", "has no charts"),
    ("#kmchart\nplot metric a", "-:2: a plot must follow a chart"),
    ("#kmchart\nchart\nplot legend", '-:3: "legend" needs a value'),
    ("#!/bin/sh\necho", "is a script"),
    ("#kmchart\nchart\nplot metric shop.hep", "shop.hep: Unknown metric name; did you mean shop.heap?"),
], ids=lambda value: value[-24:])
def test_a_wrong_view_is_refused_with_its_line(shop, text, message):
    assert message in run("pmchart", "-a", shop, "-c", "-", input=text, status=1).stderr


@pytest.mark.parametrize("arguments, message", [
    ("-c overveiw", "did you mean overview?"), ("-c jvm", "nothing to draw"), ("shop.name", "its values are text"),
    ("shop -o a.gif", "should end in .png"), ("shop -o /nonexistent/a.png", "cannot write /nonexistent/a.png"),
    ("shop -g 9000", "limit of 8000"), ("shop -t 1ms", "limit of 100000 steps"), ("shop -h a", "not both"),
    ("--compare --interesting", "only one of"), ("--per-unit", "needs --pivot"),
    ("--compare --baseline 5m", "FROM..TO"),
    ("--pivot shop.sent", "such as shop.sent[east] or shop.sent[west]"),
    ("--pivot shop.hep", "did you mean shop.heap?"),
])
def test_misuse(shop, arguments, message):
    assert message in run("pmchart", "-a", shop, *arguments.split(), status=1).stderr


def test_the_ready_views_name_only_metrics_that_agents_have(start_daemon):
    host = start_daemon(**{"os": {}, "runtime-vm": {}, "db-txn": {}}).host
    listed = [line.split()[0] for line in run("pmchart", "--list").stdout.splitlines()]
    files = sorted((ROOT / "conf/views").glob("*.yaml"))
    assert sorted(listed) == [path.stem for path in files] and len(files) == 12
    named = {name for path in files for name in re.findall(r"\b[a-z]+(?:\.\w+)+", path.read_text())}
    served = run("pminfo", "-h", host, "--all", "--derived", ROOT / "conf/derived/ready.conf").stdout
    assert len(named) > 100 and named - set(served.split()) == set()


def test_live_hosts_side_by_side_with_one_down(start_daemon, puppet, folder):
    puppet.list_items({"a": 7})
    hosts = [start_daemon(p=puppet.config()).host, f"unix:{folder}/none", start_daemon(p=puppet.config()).host]
    done = run("pmchart", *(f"-h{host}" for host in hosts), "-t", "100ms", "-s", 15, "--format", "json", "p.item.level")
    figure = json.loads(done.stdout)
    assert [(chart["source"], chart["row"]) for chart in figure["charts"]] == [(hosts[0], 0), (hosts[2], 0)]
    assert figure["columns"] == 15 and set(figure["charts"][1]["series"][0]["mean"]) - {None} == {7168}
    assert f"{hosts[1]} is down: " in done.stderr

    view = json.dumps({"charts": [{"plots": [{"metric": "p.item.level", "host": hosts[i]} for i in (0, 2)]}]})
    named = figure_of("-t", "100ms", "-s", 15, "-c", "-", input=view)
    assert len(named["charts"]) == 1 and list(series_of(named)) == [f"{hosts[0]}: a", f"{hosts[2]}: a"]


def test_live_rates_and_percentiles_equal_those_of_pmval(start_daemon, puppet):
    host = start_daemon(p=puppet.config()).host
    series = series_of(figure_of("-h", host, "-t", "100ms", "-s", 15, "p.clock", "p.type.latency"))
    values = {label: [value for value in one["mean"] if value is not None] for label, one in series.items()}
    theirs = json_lines(run("pmval", "--format", "json", "-h", host, "-t", "100ms", "-s", 5, "p.clock").stdout)
    assert median(values["p.clock"]) == pytest.approx(100 * median(map(values_of, theirs)), rel=0.1)
    assert 0 < median(values["p50"]) <= median(values["p90"]) <= median(values["p99"])


def test_the_largest_are_drawn_and_a_stack_keeps_its_total(hay):
    every = figure_of("-a", hay, "-t", 30, "hay.work")["charts"][0]["series"]
    stack = figure_of("-a", hay, "-t", 30, "hay.work", "--top", 3, "--style", "stack")["charts"][0]["series"]
    assert len(every) == 499 and [series["label"] for series in stack][3:] == ["496 others"]
    assert sum(series["mean"][2] for series in stack) == pytest.approx(sum(series["mean"][2] for series in every))
    # At this step their columns do not all fit in memory, so they are read twice.
    fine = figure_of("-a", hay, "-t", "20ms", "hay.work", "--top", 3, "--style", "stack")
    assert list(series_of(fine))[3:] == ["496 others"] and fine["notes"] == []
    every_second = figure_of("-a", hay, "-t", 1, "hay.work")
    for second in (7, 60):
        assert sum(points(fine, series)[second] for series in series_of(fine).values()) == pytest.approx(
            sum(points(every_second, series)[second] for series in series_of(every_second).values()), rel=0.2)


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_planted_change_and_correlation_come_first_among_1000_series(folder, seed):
    hay = write_haystack(folder / "hay", seed)
    changed, correlated = findings("-a", hay, "--compare"), findings("-a", hay, "--pivot", "hay.sessions")
    assert (changed[0]["metric"], changed[0]["instance"]) == ("hay.level", PLANTED)
    assert (changed[0]["before"], changed[0]["after"]) == pytest.approx((4000, 5000), rel=0.03)
    assert (correlated[0]["metric"], correlated[0]["instance"]) == ("hay.work", PLANTED)
    assert correlated[0]["correlation"] > 0.95 and correlated[0]["slope"] == pytest.approx(3, rel=0.1)


def test_comparing_chosen_windows_and_two_archives(folder):
    late = write_haystack(folder / "late", 5, change_at=90)
    for window in (["-S", -30], ["--baseline", "0..60", "-S", 90], ["--baseline", "..90"]):
        first = findings("-a", late, "--compare", *window)[0]
        assert first["instance"] == PLANTED and first["after"] / first["before"] == pytest.approx(1.25, rel=0.05)
    runs = [write_haystack(folder / name, seed, change_at)
            for name, seed, change_at in (("one", 6, 999), ("two", 7, -1))]
    table = run("pmchart", "--compare", "-a", runs[0], "-a", runs[1]).stdout
    assert re.search(rf"\n +1  0\.\d+  3\.\d+ KiB → 4\.\d+ KiB \(\+2\d\.?\d?%\) +hay.level\[{PLANTED}\]\n", table)


def test_a_window_that_is_shorter_than_a_step_has_only_its_own_values(folder):
    script = Script().metric("a", "u32", "instant")
    for second in range(3100):
        script.row(second, a=50 if 3000 < second <= 3003 else 10)
    script.write(folder / "a")
    found, = findings("-a", folder / "a", "--compare", "--baseline", "0..3000", "-S", 3000, "-T", 3)
    assert (found["before"], found["after"]) == (10, 50)


def test_a_comparison_takes_in_the_last_part_of_a_step_and_nothing_after_it(folder):
    script = Script().metric("level", "u32", "instant").metric("total")
    levels = [10] * 121 + [60] * 5 + [9000] * 10
    for second, level in enumerate(levels):
        script.row(second, level=level, total=sum(levels[:second + 1]))
    script.write(folder / "a")
    found = findings("-a", folder / "a", "--compare", "-t", 10, "-S", 100, "-T", 25)
    assert [(one["before"], one["after"]) for one in found] == [(10, 20)] * 2


def test_a_ranking_says_which_window_is_empty(shop):
    gap = ["-a", shop, "-Z", "UTC", "-S", GAP[0] + 5, "-T", 10]
    assert "shop has no values from 2023-11-14 22:" in run("pmchart", *gap, "--interesting", status=1).stderr
    done = run("pmchart", *gap, "--compare", "--baseline", "0..10", "shop.heap")
    assert "shop has no values of those metrics from" in done.stderr and "(gone)" in done.stdout


def test_a_heading_names_the_divisor(shop):
    view = "charts: [{plots: [shop.heap, {metric: shop.heap, per: shop.queue}]}]"
    heading = run("pmchart", "-a", shop, "-c", "-", "--format", "csv", input=view).stdout.splitlines()[0]
    assert heading == 'time,"shop.heap (byte)","shop.heap / shop.queue (byte)"'


def test_interesting_keeps_only_what_varies(folder):
    script = Script().metric("v", "u32", "instant", "count", "kind").metric("steady")
    for second in range(200):
        step = 100 * (second > 100)
        script.row(second, steady=5 * second,
                   v={(1, "flat"): 9, (2, "step"): step, (3, "ripple"): 1000 + second % 2, (4, "twin"): step})
    script.write(folder / "a")
    table = run("pmchart", "-a", folder / "a", "--interesting", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [(row["rank"], row["instance"], row["max"]) for row in rows] == [
        ("1", "step", "100"), ("2", "twin", "100"), ("3", "ripple", "1001")]
    run("pmchart", "-a", folder / "a", "--interesting", "-o", folder / "a.csv")
    data = list(csv.reader((folder / "a.csv").open()))
    assert data[0] == ["time", "v[step] (count)", "v[twin] (count)", "v[ripple] (count)"]
    assert len(data) == 201 and data[-1][1:] == ["100", "100", "1001"]
    assert "v[step] (and 1 alike)\n" in run("pmchart", "-a", folder / "a", "--interesting").stdout


def test_per_unit_of_the_pivot(folder):
    script = Script().metric("sessions", "u32", "instant").metric("memory", "u64", "instant", "Kbyte")
    for second in range(20):
        script.row(second, sessions=10 * second, memory=1000 + 300 * second)
    script.write(folder / "a")
    run("pmchart", "-a", folder / "a", "--pivot", "sessions", "--per-unit", "-o", folder / "a.json")
    figure = json.loads((folder / "a.json").read_text())
    assert figure["charts"][0]["note"] == "r = +1.000, slope 30 KiB"
    assert points(figure, figure["charts"][0]["series"][0]) == pytest.approx(
        {second: 1024 * (30 + 100 / second) for second in range(1, 20)})
