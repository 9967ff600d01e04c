"""What the buckets of a histogram cannot tell is unknown, wherever it is shown, tested or sent."""

import random

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_string_to_metric_families as parse_text

from rig.archives import Script
from rig.extending import run_python
from rig.programs import json_lines, run
from rig.stores import Receiver


@pytest.fixture
def archive(folder):
    """Each second, h.none gains ten observations with a mean of 6 s, and has no bound. In h.some, `slow` gains five
    below 1 s and five above it, and `fast` ten below 0.1 s."""
    script = Script().metric("h_none", "histogram", units="sec").metric("h_some", "histogram", units="sec", indom="d")
    for n in range(5):
        script.row(n, h_none=f"{60 * n} inf {10 * n}",
                   h_some={(0, "fast"): f"{n / 2} 0.1 {10 * n} 1 0 inf 0",
                           (1, "slow"): f"{60 * n} 0.1 0 1 {5 * n} inf {5 * n}"})
    script.write(folder / "a")
    return folder / "a"


def test_rules_use_a_percentile_past_the_last_bound_only_where_that_bound_decides(archive):
    expected = {
        "percentile(h.none, 99) > 250 msec": "unknown",
        "percentile(h.none, 99) < 250 msec": "unknown",
        "percentile(h.some #slow, 99) > 250 msec": "true",
        "percentile(h.some #slow, 99) > 1 sec": "true",
        "percentile(h.some #slow, 99) <= 1 sec": "false",
        "250 msec < percentile(h.some #slow, 99)": "true",
        "percentile(h.some #slow, 99) > 2 sec": "unknown",
        "percentile(h.some #slow, 99) * 2 > 4 sec": "unknown",
        "-percentile(h.some #slow, 99) > 0 sec": "unknown",
        "percentile(h.some #slow, 25) > 2 sec": "false",
        "some_inst percentile(h.some, 99) > 2 sec": "unknown",
        "max_inst percentile(h.some, 99) > 250 msec": "true",
        "max_inst percentile(h.some, 99) > 2 sec": "unknown",
        "min_inst percentile(h.some, 99) > 250 msec": "false",
        "avg_inst percentile(h.some, 99) > 250 msec": "true",
        "avg_inst percentile(h.some, 99) > 750 msec": "unknown",
    }
    rules = "".join(f"r{number} = {rule};\n" for number, rule in enumerate(expected))
    lines = run("pmie", "-a", archive, "-t", "1", "-v", input=rules).stdout.split("\n")
    last = {line.split()[0]: line.split()[-1] for line in lines if line}
    assert {rule: last[f"r{number}"] for number, rule in enumerate(expected)} == expected


def test_derived_percentiles_are_absent(archive, folder):
    (folder / "derived").write_text("my.none = percentile(h.none, 99)\nmy.some = percentile(h.some, 99)\n"
                                    "my.worst = max(percentile(h.some, 99))\n")
    done = run("pmval", "-a", archive, "--derived", folder / "derived", "-t", "1", "--format", "json", "my.none",
               "my.some", "my.worst")
    last = {row["name"]: [value["instance"] for value in row["values"]] for row in json_lines(done.stdout)}
    assert last == {"my.none": [], "my.some": ["fast"], "my.worst": []}


def test_clients_show_what_is_known_and_no_more(archive):
    assert "count=10 mean=6 p50=? p95=? p99=?" in run("pmval", "-a", archive, "-t", "1", "h.none").stdout
    assert "count=10 mean=6 p50=1 p95>1 p99>1" in run("pmval", "-a", archive, "-t", "1", "h.some[slow]").stdout
    rows = run("pmrep", "-a", archive, "-t", "1", "-o", "csv", "h.none:p99", "h.none:mean").stdout.splitlines()
    assert rows[-1].split(",")[1:] == ["", "6.000"]


def test_a_summary_has_no_extreme_or_percentile_in_an_open_bucket(archive):
    lines = json_lines(run("pmlogsummary", "-mM", "-P", "25,99,100", "--format", "json", archive).stdout)
    keys = ("minimum", "p25", "p99", "p100", "maximum")
    assert {line["instance"]: [line[key] for key in keys] for line in lines} == {
        None: [None] * 5, "fast": pytest.approx([0, 0.025, 0.099, 0.1, 0.1]),
        "slow": [0.1, pytest.approx(0.55), None, None, None]}
    assert run("pmlogsummary", "-P", "99", archive, "h.none").stdout.split() == ["h.none", "6.000", "?", "sec"]
    assert run("pmlogsummary", "-B", "2", archive, "h.some[slow]").stdout.split()[-3:-1] == ["[<=inf]", "40"]


def test_a_chart_draws_no_unknown_percentile(archive):
    figure = run("pmchart", "-a", archive, "--format", "csv", "h.none", "h.some[slow]").stdout
    heading = figure.splitlines()[0]
    assert "p50" in heading and "p99" not in heading and "h.none" not in heading


def test_python_gives_nan():
    done = run_python("""
        from math import inf
        from metricd import Histogram
        print(Histogram([inf], [10], 60).quantile(0.5), Histogram([1, inf], [5, 5], 60).quantile(0.99),
              Histogram([-1, 1], [5, 5], 0).quantile(0.25), Histogram([1, inf], [5, 5], 60).quantile(0.25))
        """)
    assert done.stdout.split() == ["nan", "nan", "nan", "0.5"]


@pytest.fixture
def routes(start_proxy, request):
    """routes(archive) gives {(name, le): value} for the text format, for OpenMetrics and for pmpush."""
    receiver = Receiver()
    request.addfinalizer(receiver.stop)

    def scrape(proxy, parse, accept):
        families = parse(proxy.request("/metrics", Accept=accept).body.decode())
        return {(each.name, each.labels.get("le")): each.value for family in families for each in family.samples}

    def take(archive):
        proxy = start_proxy("-a", archive)
        run("pmpush", "--once", "-u", receiver.url, archive)
        pushed = {(dict(key)["__name__"], dict(key).get("le")): points[0][1] for key, points in receiver.series.items()}
        return (scrape(proxy, parse_text, "text/plain"),
                scrape(proxy, parse_openmetrics, "application/openmetrics-text;version=1.0.0"), pushed)

    return take


def test_nothing_is_sent_that_is_unknown_or_that_a_parser_refuses(folder, routes):
    script = Script().metric("a_lost", "double").metric("a_owed", "i64")
    for name in ("a_nosum", "a_cold", "a_loss"):
        script.metric(name, "histogram", units="none")
    script.row(0, a_lost="nan", a_owed=-1, a_nosum="nan 1 2 inf 1", a_cold="5 -1 2 inf 1", a_loss="-5 inf 1")
    script.write(folder / "a")
    text, openmetrics, pushed = routes(folder / "a")
    assert openmetrics == {("a_nosum_bucket", "1.0"): 2, ("a_nosum_bucket", "+Inf"): 3, ("a_cold_bucket", "-1.0"): 2,
                           ("a_cold_bucket", "+Inf"): 3, ("a_loss_bucket", "+Inf"): 1}
    rest = {"a_nosum_count": 3, "a_cold_sum": 5, "a_cold_count": 3, "a_loss_sum": -5, "a_loss_count": 1,
            "a_owed_total": -1}
    assert text == pushed == openmetrics | {(name, None): value for name, value in rest.items()}


def as_prometheus_stores(bound):
    """Go's shortest %g has Python's digits, and an exponent from a million up."""
    if abs(bound) < 1e6:
        return repr(bound)
    return next(text for digits in range(17) if float(text := f"{bound:.{digits}e}") == bound)


def test_bounds_are_spelt_as_prometheus_3_stores_them(folder, routes):
    known = {-2e6: "-2e+06", 0.0: "0.0", 1e-5: "1e-05", 0.0001: "0.0001", 0.25: "0.25", 1.0: "1.0", 10.0: "10.0",
             100000.0: "100000.0", 1e6: "1e+06", 1048576.0: "1.048576e+06", 1234567.5: "1.2345675e+06", 1e21: "1e+21"}
    chance = random.Random(1)
    others = [round(10 ** chance.uniform(-8, 20), chance.randrange(12)) for _ in range(300)]
    spellings = {bound: as_prometheus_stores(bound) for bound in others} | known
    buckets = " ".join(f"{bound!r} 1" for bound in sorted(spellings))
    Script().metric("a_h", "histogram", units="none").row(0, a_h=f"1 {buckets} inf 1").write(folder / "a")
    for found in routes(folder / "a"):
        assert {le for _, le in found if le} == {*spellings.values(), "+Inf"}
