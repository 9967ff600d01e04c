"""pmrep's tables, units, ranking and named reports."""

import csv
import re
from datetime import datetime, timedelta

import pytest

from rig.peer import run_peer
from rig.programs import json_lines, run, wait_for


@pytest.fixture
def toy(start_daemon, puppet):
    puppet.list_items({"small": 1024, "large": 3 << 20, "middle": 2048})
    return start_daemon(p=puppet.config()).host


def words(*arguments, **options):
    return [line.split() for line in run("pmrep", *arguments, **options).stdout.splitlines()]


def test_columns_have_short_names_instances_and_units(toy):
    assert words("-h", toy, "-s2", "-t0.1", "p.item.level[small,middle]", "p.item.count,n,large", "p.type.real") == [
        ["p.i.level", "p.i.level", "n", "p.t.real"], ["small", "middle", "large"], ["Kbyte", "Kbyte", "count/s", "ms"],
        ["1024", "2048", "N/A", "100.000"], ["1024", "2048", "0.000", "100.000"]]


def test_units_are_converted(toy):
    one = ("-h", toy, "-s1", "-i", "large")
    assert words(*one, "-b", "MB", "-y", "s", "-P1", "p.item.level", "p.item.level,gb,,GB,10", "p.type.real")[-2:] == [
        ["Mbyte", "Gbyte", "s"], ["3072.0", "3.0", "0.1"]]
    assert "cannot be shown as sec" in run("pmrep", *one, "p.item.level,,,sec", status=1).stderr
    rows = words("-h", toy, "-s6", "-t0.2", "p.clock,,,ms", "p.clock,,,%")
    assert rows[1] == ["ms/s", "%"]
    rates = sorted((float(a), float(b)) for a, b in rows[3:] if a[0].isdigit())
    assert rates[2] == pytest.approx((1000, 100), rel=0.05)


def test_instances_as_rows_and_the_top_ones(toy):
    rows = ("-h", toy, "-s1", "-U", "-X", "item")
    assert words(*rows, "p.item.level,level", "p.type.least,least") == [
        ["item", "level", "least"], *([name, str(value), str(-2**63)] for name, value in (
            ("small", 1024), ("large", 3 << 20), ("middle", 2048)))]
    assert [row[0] for row in words(*rows, "-J2", "p.item.level")] == ["item", "large", "middle"]
    assert [row[0] for row in words(*rows, "-J", "-1", "p.item.count", "p.item.level", "-6", "p.item.level")] == [
        "item", "small"]
    assert words("-h", toy, "-s1", "-J1", "p.item.level") == [["p.i.level"], ["large"], ["Kbyte"], [str(3 << 20)]]


def test_a_histogram_gives_the_statistics_of_the_interval(toy):
    rows = words("-h", toy, "-s2", "-t0.1", "-P1", "p.type.latency", "p.type.latency:sum,total,,s")
    assert rows[0] == [*(f"p.t.latency:{name}" for name in ("count", "mean", "p50", "p95", "p99")), "total"]
    assert int(rows[-1][0]) % 4 == 0 and rows[-1][1:] == ["4.0", "4.0", "9.4", "9.9", "0.0"]
    assert "not a histogram" in run("pmrep", "-h", toy, "p.reads:p99", status=1).stderr


def test_csv_and_json_have_exact_times_and_harmless_names(toy, puppet):
    puppet.list_items({"=1+1": 2**63 + 1, 'a,"b\x1b[2J': 5})
    common = ("-h", toy, "-s1", "-Z", "Asia/Kolkata", "p.item.level,@label", "p.type.text")
    heading, row = csv.reader(run("pmrep", "-o", "csv", *common).stdout.splitlines())
    assert heading == ["Time", "'@label-=1+1", "'@label-a,\"b\\x1b[2J", "p.type.text"]
    assert re.fullmatch(r".{10}T.{8}\.\d{6}\+05:30", row[0]) and row[1:3] == [str(2**63 + 1), "5"] and row[3][0] == "'"
    assert list(csv.reader(run("pmrep", "-o", "csv", "-X", "i", *common).stdout.splitlines()))[1][1] == "'=1+1"
    record = json_lines(run("pmrep", "--format", "json", *common).stdout)[0]
    assert datetime.fromisoformat(record["time"]).utcoffset() == timedelta(hours=5.5)
    assert record["values"][0] == {"instance": "=1+1", "value": 2**63 + 1}
    assert "\x1b" not in run("pmrep", *common).stdout + run("pmrep", "-X", "i", *common).stdout


def test_new_instances_get_a_heading_in_text_and_a_note_in_csv(toy, puppet, watch):
    puppet.list_items({"old": 1})
    text, table = (watch("pmrep", "-h", toy, "-t0.1", "-o", form, "p.item.level") for form in ("stdout", "csv"))
    text.until(lambda line: line.split() == ["1"])
    table.until(lambda line: line.endswith(",1"))
    puppet.list_items({"old": 2, "new": 12345678901234})
    text.until(lambda line: line.split() == ["old", "new"])
    assert [text.line().split() for _ in range(2)] == [["Kbyte", "Kbyte"], ["2", "12345678901234"]]
    table.until(lambda line: line.endswith(",2"))
    table.stop()
    assert table.stderr.count("new instances have no column") == 1


@pytest.mark.parametrize("name, title", [("vmstat", "swpd"), ("iostat", "%util"), ("mpstat", "%idle"),
                                         ("pidstat", "%CPU"), ("free", "available"), ("sar-n-DEV", "rxkB/s")])
def test_each_ready_report_runs_on_this_machine(name, title):
    assert f":{name} " in run("pmrep", "--list").stdout and run("pmrep", "-L", "-C", f":{name}").stdout == ""

    def rows_of_a_timely_run():
        done = run("pmrep", "-L", "-s1", "-t0.5", "-o", "csv", f":{name}")
        rows = list(csv.DictReader(done.stdout.splitlines()))
        if "held up" in done.stderr or (name != "iostat" and not any(row[title] for row in rows)):
            return None  # a read that a busy machine holds up gives no rates
        assert done.stderr == ""
        return rows

    rows = wait_for(rows_of_a_timely_run)
    assert all(float(row[title]) >= 0 for row in rows if name != "iostat" or row[title])


def test_processor_shares_add_up_with_guest_time_counted_once(start_daemon, machine, watch):
    def put_cpu(times):
        machine.put("proc/stat", f"cpu {times}\ncpu0 {times}\n")

    put_cpu("0 0 0 0 0 0 0 0 0 0")
    host = start_daemon(os={"root": machine.root}).host
    vmstat, mpstat = (watch("pmrep", "-h", host, "-t0.1", name) for name in (":vmstat", ":mpstat"))
    for report in (vmstat, mpstat):
        report.until(lambda line: "N/A" in line)
    put_cpu("80 0 10 10 0 0 0 0 60 0")
    assert vmstat.until(lambda line: line[-1].isdigit()).split()[-5:] == ["80", "10", "10", "0", "0"]
    assert [float(word) for word in mpstat.until(lambda line: line[-1].isdigit()).split()[2:]] == [
        20, 0, 10, 0, 0, 0, 0, 60, 10]


def test_a_report_of_ones_own(toy, folder):
    text = ("\ufeff# mine\n[options]\nprecision = 1\n[mine]\ncolxrow = Thing\nsamples = 1\nunitinfo = no\n"
            "p.item.level = level,'small','middle',MB,,12\ntwice = my.twice\ntwice.formula = 2 * p.item.level\n"
            "twice.instances = small\np.missing = gone")
    (folder / "r.conf").write_bytes(text.replace("\n", "\r\n").encode())
    done = run("pmrep", "-h", toy, "-c", folder / "r.conf", ":mine")
    assert [line.split() for line in done.stdout.splitlines()] == [
        ["Thing", "level", "twice"], ["small", "1.0", "2048"], ["middle", "2.0", "N/A"]]
    assert "such as p.missing" in done.stderr
    (folder / "r.conf").write_text("[mine]\n\nprecison = 2\n")
    assert 'r.conf:3: unknown option "precison"; did you mean precision' in run(
        "pmrep", "-c", folder / "r.conf", ":mine", status=1).stderr
    assert "did you mean :vmstat?" in run("pmrep", ":vmsat", status=1).stderr


def test_it_writes_an_archive_that_it_reads_back(toy, folder):
    run("pmrep", "-h", toy, "-s3", "-t0.1", "-o", "archive", "-F", folder / "a", "p.item.level")
    assert words("-a", folder / "a", "-u", "-H", "p.item.level") == [["1024", str(3 << 20), "2048"]] * 3


def test_csv_has_columns_for_metrics_that_a_recording_begins_without(shared):
    done = run("pmrep", "-a", shared / "recordings/20180606", "-s2", "-o", "csv", "kernel.all.load", "disk.all.write")
    assert done.stdout.count("kernel.all.load-") == 3 and done.stderr == ""


def test_values_agree_with_pcps_on_a_recording(shared, as_root):
    arguments = ["-a", shared / "recordings/20180606", "-Z", "UTC", "-S", "@12:00", "-t", "10m", "-s", 12, "-o", "csv",
                 "-f", "%H:%M:%S", "kernel.all.load", "disk.all.write", "kernel.all.cpu.user", "mem.util.free,f,,MB"]
    ours, theirs = (list(csv.reader(done.stdout.splitlines()))
                    for done in (run("pmrep", *arguments), run_peer("pmrep", *arguments)))
    assert ours[0][:-1] == theirs[0][:-1] and len(ours) == len(theirs) == 13
    for mine, other in zip(ours[2:], theirs[2:]):
        assert mine[0] == other[0]
        assert list(map(float, mine[1:])) == pytest.approx(list(map(float, other[1:])), abs=0.002)
