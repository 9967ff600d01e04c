"""Derived metrics, in the clients."""

import pytest
from rig.archives import Script, replay
from rig.daemon import fetch_all
from rig.peer import run_peer
from rig.programs import ROOT, run
from rig.rules import evaluate, record

READY = ROOT / "conf/derived/ready.conf"


@pytest.fixture
def archive(folder):
    return record(folder / "archive", 2,
                  two=("u32 instant none", [2]), big=("u64 counter count", [2**53 + 1, 2**53 + 2, 5]),
                  kb=("u64 instant Kbyte", [2048, 1024]), mb=("u32 discrete Mbyte", [1]),
                  busy=("u64 counter millisec", [0, 1000]), name=("string discrete none", ["x"]),
                  ops=("u64 counter count disk", [{"sda": 10, "sdb": 4}, {"sda": 30, "sdb": 4},
                                                  {"sda": 50, "sdb": 6, "sdc": 900}]),
                  size=("u64 instant Kbyte disk", [{"sda": 8, "sdb": 2}]), mtu=("u32 instant Kbyte net", [{"lo": 1}]))


@pytest.fixture
def define(folder):
    def write(text):
        (folder / "derived").write_text(text)
        return folder / "derived"

    return write


@pytest.mark.parametrize("expression, kind, values", [
    ("two - 4", "i64 instant none", [-2] * 3),
    ("two * 4000000000", "u64 instant none", [8000000000] * 3),
    ("two * 10000000000000000000", "u64 instant none", [None] * 3),
    ("-two + 1 * 3 / 2", "double instant none", [-0.5] * 3),
    ("1 / (two - 2)", "double instant none", [None] * 3),
    ("big + big", "u64 counter count", [2**54 + 2, 2**54 + 4, 10]),
    ("delta(big)", "u64 instant count", [None, 1, None]),
    ("delta(kb)", "i64 instant Kbyte", [None, -1024, 0]),
    ("rate(busy)", "double instant none", [None, 0.5, 0]),
    ("rate(ops)", "double instant count / sec", [None, {"sda": 10, "sdb": 0}, {"sda": 10, "sdb": 1}]),
    ("instant(busy)", "u64 instant millisec", [0, 1000, 1000]),
    ("kb + mb", "double instant Mbyte", [3, 2, 2]),
    ("kb + 1", "u64 instant Kbyte", [2049, 1025, 1025]),
    ("kb > 1.5 Mbyte", "u32 instant none", [1, 0, 0]),
    ("!kb > 1024 && two || 0", "u32 instant none", [0, 1, 1]),
    ('name == "x"', "u32 discrete none", [1] * 3),
    ("sum(ops)", "u64 counter count", [14, 34, 956]),
    ("rate(sum(ops))", "double instant count / sec", [None, 10, None]),
    ("sum(delta(ops))", "u64 instant count", [None, 20, 22]),
    ("avg(size) + min(size) + max(size)", "double instant Kbyte", [15] * 3),
    ("count(ops)", "u32 instant count", [2, 2, 3]),
    ("(size * 2)[sdb]", "u64 instant Kbyte", [{"sdb": 4}] * 3),
    ("size / instant(ops[sda])", "double instant Kbyte / count", [{"sda": 0.8}, {"sda": 8 / 30}, {"sda": 0.16}]),
    ("matchinst(/a$/, size)", "u64 instant Kbyte", [{"sda": 8}] * 3),
    ("scalar(matchinst(!/a$/, size))", "u64 instant Kbyte", [2] * 3),
    ('rescale(rate(kb), "Mbyte/min")', "double instant Mbyte / min", [None, -30, 0]),
    ('mkconst(-3, units="Kbyte", type=32, semantics=instant)', "i32 instant Kbyte", [-3] * 3),
    ("size > 4 ? size : mb", "double instant Mbyte", [{"sda": 8 / 1024, "sdb": 1}] * 3),
    ("kb > 1024 ? kb : novalue()", "u64 instant Kbyte", [2048, None, None]),
    ("defined(absent) ? absent : mb", "u32 discrete Mbyte", [1] * 3),
    ("!defined(two) ? absent : name", "string discrete none", ["x"] * 3),
    ("later + \\\n  later  # twice\nlater = two * two", "u64 instant none", [8] * 3),
])
def test_values_and_types(archive, define, expression, kind, values):
    options = ["--derived", define(f"x = {expression}\n")]
    fields = fetch_all("-a", archive, *options, "x")["x"].fields
    assert " ".join(fields[key] for key in ("type", "semantics", "units")) == kind
    assert [value for _, value in replay(archive, "-r", "-t", 2, *options, "x")] == values


@pytest.mark.parametrize("expression, column, cause", [
    ("opps", 5, "opps: Unknown metric name; did you mean ops?"),
    ("kb + instant(busy)", 8, "units that do not fit"),
    ("size + mtu", 10, "different domains"),
    ("big / big", 9, "use delta(), rate() or instant()"),
    ("name + 1", 5, "this is a string"),
    ("two[sda]", 8, "needs instances"),
    ('rescale(kb, "sec")', 5, "cannot be rescaled"),
    ("x + 1", 1, "in terms of itself"),
    ("y\ny = x", 5, "it needs y, which is left out"),
    ("detla(kb)", 5, "did you mean delta?"),
    ("kb +", 9, "syntax error"),
    ("mkconst(-1, type=u32)", 14, "-1"),
    ("(" * 200, 105, "limit of 100 levels"),
    ("1?1:" * 200 + "1", 403, "limit of 100 levels"),
], ids=lambda value: str(value)[:24])
def test_a_wrong_definition_is_reported_and_left_out(archive, define, expression, column, cause):
    path = define(f"good = two\nx = {expression}\n")
    done = run("pminfo", "-a", archive, "-c", path, "x", "good", status=1)
    assert any(f"{path}:2:{column}: " in line and cause in line for line in done.stderr.splitlines()), done.stderr
    assert done.stdout == "good\n"


def test_definitions_that_double_cost_no_more(archive, define):
    chain = "x0 = two * 1.0\n" + "".join(f"x{n + 1} = x{n} + x{n}\n" for n in range(150))
    assert fetch_all("-a", archive, "-c", define(chain), "x90")["x90"].value == pytest.approx(2.0**91)
    assert "limit of 100 levels" in run("pminfo", "-a", archive, "-c", define(chain), "x150", status=1).stderr


def test_they_join_the_tree_with_their_help(archive, define, folder):
    (folder / "more").mkdir()
    (folder / "more/a.conf").write_bytes(b"\xef\xbb\xbfmy.b = two\r\n")
    (folder / "more/a.conf~").write_text("my.b = nonsense (")
    env = {"METRICD_DERIVED": f"{define('# Twice the size' + chr(10) + 'my.a = 2 * size')}:{folder}/more"}
    assert run("pminfo", "-a", archive, env=env).stdout.split() == [
        "big", "busy", "kb", "mb", "mtu", "my.a", "my.b", "name", "ops", "size", "two"]
    assert "Twice the size" in run("pminfo", "-t", "-a", archive, "my", env=env).stdout
    assert run("pmprobe", "-a", archive, "my.?", env=env).stdout == "my.a 2\nmy.b 1\n"
    assert replay(archive, "-s", 1, "--derived", env["METRICD_DERIVED"], "my.a[sdb]") == [(0, {"sdb": 4})]
    assert evaluate(archive, "sum_inst my.a", "-s", 1, "--derived", env["METRICD_DERIVED"]) == [20480]


def test_they_are_computed_for_each_record_and_then_reduced(folder, define):
    script = Script().metric("cores", semantics="discrete", units="none").metric("ops").metric("wait")
    script.metric("size", semantics="instant", indom="disk").row(0, cores=2)
    ops = wait = 0
    for second in range(1, 31):
        ops, wait = ops + (2 if second == 15 else 10), wait + (30 if second == 15 else 50)
        script.add("rotate" if second == 11 else "").row(second, ops=ops, wait=wait)
        script.row(second + 0.5, size={(1, "a"): second, (2, "b"): 1})
    script.gap(31).row(40, ops=9000, wait=9000).write(folder / "a")
    path = define("each = delta(wait) / delta(ops)\nshare = delta(ops) / cores\nboth = ops + wait\n"
                  "twice = 2 * size\ndisks = count(size)\n")

    def reduced(how, *arguments):
        rows = replay(folder / "a", "--derived", path, "-t", 10, "-S", 0, "--reduce", how, *arguments)
        return [value for _, value in rows]

    assert reduced("max", "each") == [5, 15, 5]  # the greatest of each operand would give 5 throughout
    assert reduced("mean", "each")[1] == 6
    assert reduced("min", "both")[:3] == [60, 32, 60]  # a counter, so its rates
    assert reduced("mean", "-S", 10, "-T", 6, "share") == [pytest.approx(26 / 6)]  # from the file before
    assert reduced("max", "-T", 10, "twice[a]", "twice[b]", "ops") == [{"a": 18}, {"b": 2}, 10]
    assert reduced("min", "-T", 10, "disks", "each") == [2, 5]  # the records of ops do not count as no disks
    said = run("pmrep", "-a", folder / "a", "--derived", path, "-5", "-H", "-t", 20, "--reduce", "max", "each", "no")
    assert said.stdout.split()[0] == "15.000"


def test_a_summary_with_an_operand_that_was_recorded_once(folder, define):
    script = Script().metric("cores", semantics="discrete", units="none").metric("work").row(0, cores=2)
    script.row(1, work=0).row(2, work=20).row(3, work=60).gap(4).row(5, work=0).row(6, work=900).write(folder / "a")
    done = run("pmlogsummary", "-xmMy", "--derived", define("x = delta(work) / cores"), folder / "a", "x")
    assert done.stdout.split() == ["x", "15.000", "10.000", "20.000", "2", "count"]


def test_live_with_histograms_errors_and_recording(start_daemon, puppet, define, folder):
    host = ["-h", start_daemon(toy=puppet.config()).host]
    path = define("my.median = percentile(toy.type.latency, 62.5)\n"
                  "my.recent = percentile(delta(toy.type.latency), 25)\nmy.broken = toy.type.too_big + 1\n")
    metrics = fetch_all(*host, "-c", path, "my")
    assert metrics["my.median"].value == 5.5 and metrics["my.median"].fields["units"] == "millisec"
    assert metrics["my.broken"].error.startswith("toy.type.too_big: ")
    run("pmlogger", *host, "--derived", path, "-t", "50ms", "-s", 3, folder / "log", "my.recent")
    assert replay(folder / "log", "--records", "my.recent")[-1][1] == 1
    assert "is used instead" in run("pminfo", "-a", folder / "log", "-c", path, "my.recent").stderr


def test_the_ready_ones_need_no_option(folder):
    def disk(units, amount):
        return f"u64 counter {units} disk", [{"sda": 0}, {"sda": amount}]

    archive = record(folder / "a", 10, disk_dev_read=disk("count", 30), disk_dev_write=disk("count", 10),
                     disk_dev_read__bytes=disk("Kbyte", 120), disk_dev_write__bytes=disk("Kbyte", 640),
                     disk_dev_read__rawactive=disk("ms", 60), disk_dev_write__rawactive=disk("ms", 940),
                     disk_dev_avactive=disk("ms", 800))
    for name, value in {"util": 8, "await": 25, "r_await": 2, "w_await": 94, "avg_rqsz": 19, "w_avg_rqsz": 64,
                        "avg_qlen": 0.1}.items():
        assert replay(archive, "-t", 10, f"disk.dev.{name}")[-1][1] == {"sda": pytest.approx(value)}
    assert "await" not in run("pminfo", "-a", archive).stdout
    assert "did you mean disk.dev.await?" in run("pminfo", "-a", archive, "disk.dev.awiat", status=1).stderr


def test_the_ready_ones_fit_the_os_agent(start_daemon):
    done = run("pminfo", "-h", start_daemon(os={}).host, "-c", READY)
    assert done.stderr == "" and "disk.dm.await" in done.stdout


@pytest.mark.parametrize("expression", [
    "delta(disk.dev.write_rawactive) / delta(disk.dev.write)", "100 * rate(kernel.all.cpu.user) / hinv.ncpu",
    'rescale(rate(disk.all.write_bytes), "Mbyte/sec")', "max(kernel.all.load) > 0.2 ? mem.util.free : mem.util.cached"])
def test_values_are_those_of_pcp(shared, define, expression):
    options = ["-z", "-a", shared / "recordings/linux-1s", "--derived", define(f"x = {expression}\n"), "-t", 30, "-S",
               "@03:43:00", "-s", 20, "x"]
    ours = [sum(value.values()) if isinstance(value, dict) else value for _, value in replay(options[2], *options)]
    theirs = [float(line.split()[-1]) for line in run_peer("pmval", "-f", 9, *options).stdout.splitlines()[-15:]]
    assert ours[-15:] == pytest.approx(theirs, rel=1e-5, abs=1e-8)


@pytest.fixture
def queues(folder):
    """Two agents each have a domain called queue, and each numbers its own instances."""
    script = Script().metric("mail", "u32", "instant", indom="queue").metric("web", "u32", "instant", indom="queue")
    script.row(0, mail={(0, "outbox"): 1, (1, "retry"): 2}, web={(0, "uploads"): 10, (1, "logs"): 20, (2, "retry"): 30})
    script.write(folder / "queues")
    return folder / "queues"


@pytest.mark.parametrize("expression, values", [
    ("mail + web", {"retry": 32}),
    ("web + mail", {"retry": 32}),
    ("mail > 0 ? web : mail", {"retry": 30}),
    ("mail > 5 || web > 5", {"retry": 1}),
])
def test_instances_that_share_an_id_pair_only_by_name(queues, define, expression, values):
    assert replay(queues, "--derived", define(f"x = {expression}"), "x") == [(0, values)]


def test_rules_do_not_pair_other_instances_of_one_id(queues):
    assert evaluate(queues, "mail + web;") == [{"outbox": None, "uploads": None, "retry": 32, "logs": None}]


def test_a_process_that_is_renamed_between_two_reads_still_pairs(folder, define):
    script = Script().metric("rss", "u32", "instant", indom="process").metric("fds", "u32", "instant", indom="process")
    script.row(0, rss={(7, "000007 sh"): 1, (8, "000008 old"): 2},
               fds={(7, "000007 sleep"): 10, (2**32 + 8, "000008 old"): 20})
    script.write(folder / "archive")
    assert replay(folder / "archive", "--derived", define("x = rss + fds"), "x") == [(0, {"000007 sh": 11})]


@pytest.mark.parametrize("expression, value", [
    ("max_inst p99 > 900 msec", True),
    ("max_inst p99 > 2 sec", None),
    ("min_inst p99 < 900 msec", True),
    ("some_inst p99 > 2 sec", None),
    ("p99 #slow > 900 msec", {"slow": True}),
    ("worst > 900 msec", True),
    ("max_inst in_msec > 900 msec", True),
    ("max_inst twice > 1800 msec", True),
    ("max_inst (2 * percentile(latency, 99)) > 1800 msec", True),
    ("max_inst (percentile(latency, 99) - 100 msec) > 800 msec", True),
    ("min_inst (-percentile(latency, 99)) < -900 msec", None),
    ("count_inst p99 > 2 sec > 0", None),
    ("count_inst (p99 > 2 sec || p99 < 1 sec) >= 1", True),
    ("too_slow > 0", None),
])
def test_a_percentile_past_the_last_bound_never_makes_a_rule_false(folder, define, expression, value):
    archive = record(folder / "archive", latency=("histogram instant sec tier", [
        {"quick": "1 0.1 10 1 0 inf 0", "slow": "50 0.1 0 1 0 inf 10"}]))
    definitions = define('p99 = percentile(latency, 99)\nworst = max(p99)\nin_msec = rescale(p99, "msec")\n'
                         "twice = 2 * p99\ntoo_slow = sum(p99 > 2 sec)\n")
    assert evaluate(archive, expression + ";", "--derived", definitions) == [value]
