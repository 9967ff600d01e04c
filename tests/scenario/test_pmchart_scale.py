"""Charts and rankings of more series than can be held at once."""

import json

import pytest

from rig.archives import Script
from rig.programs import json_lines, run, wait_for
from rig.proxy import points, series_of

MINUTES, EACH_MINUTE = 2100, 100  # 210,000 instances, each in two records
GIANT, LONG_LIVED = "job7-3", "daemon"


def level_of(minute, number):
    return 9000 if f"job{minute}-{number}" == GIANT else 1 + number % 5


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    """Jobs come and go, and one daemon doubles its level half way through."""
    script = Script().metric("level", "u32", "instant", "count", "job")
    for minute in range(MINUTES + 1):
        jobs = {(2 + began * EACH_MINUTE + number, f"job{began}-{number}"): level_of(began, number) + minute - began
                for began in (minute - 1, minute) if 0 <= began < MINUTES for number in range(EACH_MINUTE)}
        script.row(40 + 60 * minute, level={(1, LONG_LIVED): 50 if minute <= MINUTES // 2 else 100, **jobs})
    archive = tmp_path_factory.mktemp("churn") / "a"
    script.write(archive)
    return archive


def figure_of(*arguments):
    return json.loads(run("pmchart", "--format", "json", *arguments).stdout)


def test_a_stack_of_210000_instances_has_the_largest_and_the_right_total(churn):
    figure = figure_of("-a", churn, "-t", "1m", "--top", 2, "--style", "stack", "level")
    series = series_of(figure)
    assert list(series) == [LONG_LIVED, GIANT, f"{MINUTES * EACH_MINUTE - 1} others"]
    assert points(figure, series[GIANT]) == {460: 9000, 520: 9001}
    others = list(points(figure, list(series.values())[2]).values())
    assert others == [300] + [700] * 6 + [696, 695] + [700] * (MINUTES - 9) + [400]


def test_a_short_window_of_them(churn):
    figure = figure_of("-a", churn, "-S", "1000m", "-T", "2m", "level")
    assert len(series_of(figure)) == 1 + 4 * EACH_MINUTE


def test_rankings_of_them(churn):
    changed = figure_of("-a", churn, "--compare", "--top", 1, "-o", "-")
    finding = changed["charts"][0]["finding"]
    assert (finding["instance"], finding["before"], finding["after"]) == (LONG_LIVED, 50, 100)
    assert [set(series["mean"]) for series in changed["charts"][0]["series"]] == [{50}, {100}]
    varying = figure_of("-a", churn, "--interesting", "--top", 1, "-o", "-")
    assert varying["charts"][0]["finding"]["instance"] == LONG_LIVED
    assert varying["examined"] == varying["ranked"] == 1 + MINUTES * EACH_MINUTE


def test_rankings_of_210000_series_that_are_all_alive(folder):
    names = [f"m{number}" for number in range(105)]
    script = Script()
    for name in names:
        script.metric(name, "u32", "instant", "count", "process")
    for second in range(6):
        steady = {(pid, f"p{pid}"): 7 for pid in range(1, 2001)}
        rising = {**steady, (2000, "p2000"): 10 if second < 3 else 30}
        script.row(second, **{**dict.fromkeys(names, steady), "m99": rising})
    script.write(folder / "a")
    for ranking in ("--compare", "--interesting"):
        found = json_lines(run("pmchart", "-a", folder / "a", ranking, "--format", "json").stdout)
        assert [(finding["metric"], finding["instance"]) for finding in found] == [("m99", "p2000")]


def test_the_largest_of_100000_live_instances_and_a_metric_after_them(start_daemon, start_proxy, puppet):
    puppet.list_items({f"i{number}": 1 for number in range(99_999)} | {"last": 9000})
    proxy = start_proxy("-h", start_daemon(p=puppet.config()).host)

    def chart_of(metric):
        charts = proxy.ask("charts", metric=metric, start="-1m").json["charts"]
        return charts and charts[0]["series"] and charts[0]

    chart = wait_for(lambda: chart_of("p.item.level"), "the instances")
    assert chart["note"] == "largest 12 of 100000"
    assert {series["label"]: set(series["mean"]) - {None} for series in chart["series"]}["last"] == {9000 * 1024}
    wait_for(lambda: chart_of("p.reads"), "a new metric")
