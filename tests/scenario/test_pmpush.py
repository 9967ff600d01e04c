"""pmpush, with real stores, and with one that shows every request."""

import re
import signal
import ssl
import threading
import time
import urllib.request
from collections import Counter
from datetime import datetime

import pytest

from rig.archives import START, Failure, Script, volumes
from rig.certificates import Authority
from rig.programs import json_lines, run, wait_for
from rig.stores import STALE, Prometheus, Receiver, VictoriaMetrics, direct, read_write_request, series

NOW = int(time.time()) - START - 600  # as a Script's time, and recent enough for any store


@pytest.fixture(params=[Prometheus, VictoriaMetrics])
def store(request, folder):
    server = request.param(folder / "store")
    yield server
    server.stop()


@pytest.fixture
def prometheus(folder):
    server = Prometheus(folder / "store")
    yield server
    server.stop()


@pytest.fixture
def receiver():
    server = Receiver()
    yield server
    server.stop()


def push(store, *arguments, **options):
    return run("pmpush", "--once", "-u", store.url, *arguments, **options).stderr


def brief(found):
    """By name and the values of other labels than the host's; times as a Script has them."""
    def key(labels):
        return " ".join(value for name, value in sorted(labels) if name not in ("hostname", "site"))

    return {key(labels): [(round(time / 1000 - START, 3), value) for time, value in samples]
            for labels, samples in found.items()}


def counting(rows, start=0):
    script = Script().metric("a_n")
    for second in range(start, start + rows):
        script.row(second, a_n=second)
    return script


def recorded(archive, name):
    """{instance: [(milliseconds, value)]}, as pmdumplog has it. A store keeps one value a millisecond, and on a busy
    machine a late tick can share that with the next."""
    found = {}
    for row in json_lines(run("pmdumplog", "--format", "json", archive, name).stdout):
        for entry in row.get("values", ()):
            moment = datetime.fromisoformat(row["time"])
            found.setdefault(entry["instance"], {}).setdefault(
                int(moment.replace(microsecond=0).timestamp()) * 1000 + moment.microsecond // 1000, entry["value"])
    return {instance: list(samples.items()) for instance, samples in found.items()}


COUNTED = ("kernel", "mem", "disk", "network", "swap")  # subtrees in which each number is one sample


def numbers_by_millisecond(archive):
    """How many numbers each of those subtrees has in each millisecond; and how many values of any metric share their
    millisecond with an earlier record, and so cannot be sent."""
    counts, seen, repeated = Counter(), set(), 0
    for row in json_lines(run("pmdumplog", "--format", "json", archive).stdout):
        moment = datetime.fromisoformat(row["time"])
        time = int(moment.replace(microsecond=0).timestamp()) * 1000 + moment.microsecond // 1000
        values = [entry["value"] for entry in row.get("values", ())]
        if (row.get("name"), time) in seen:
            repeated += len(values)
        elif values:
            seen.add((row["name"], time))
            if row["name"].startswith(COUNTED):
                counts[row["name"].partition(".")[0], time] += sum(not isinstance(value, str) for value in values)
    return +counts, repeated


def test_values_in_the_store_equal_the_archives(store, receiver, start_daemon, puppet, folder):
    puppet.list_items({'a "b" \\ <c>': 2**53 - 1, "bad \udcff\x1b": 5, "hidden": (6, 4242, 1)})
    daemon = start_daemon(os={}, p=puppet.config(), config={"hostname": "db1", "labels": {"site": "oslo"}})
    run("pmlogger", "-h", daemon.host, "-t", "0.1", "-s", 8, folder / "log")
    said = push(store, "-l", "run=7", folder / "log")
    everything, repeated = numbers_by_millisecond(folder / "log")
    assert " 0 refused" in said and int(re.search(r"(\d+) left out", said)[1]) <= repeated
    push(receiver, "-l", "run=7", folder / "log")

    def times(found):
        return {labels: [time for time, value in samples if value != STALE] for labels, samples in found.items()}

    wait_for(lambda: times(store.samples('{hostname="db1"}')) == times(receiver.series), "every sample")
    found = store.samples('{hostname="db1"}')
    host = {"hostname": "db1", "site": "oslo", "run": "7"}
    names_and_samples = [(dict(labels)["__name__"], samples) for labels, samples in found.items()]
    assert everything == Counter((name.partition("_")[0], time) for name, samples in names_and_samples
                                 if name.startswith(COUNTED) and not name.endswith("_info")
                                 for time, value in samples if value != STALE)
    for metric, name, scale, labels in [
            ("kernel.all.pswitch", "kernel_all_pswitch_total", 1, lambda _: {}),
            ("mem.util.available", "mem_util_available_bytes", 1024, lambda _: {}),
            ("kernel.all.load", "kernel_all_load", 1, lambda name: {"load_period": name}),
            ("kernel.percpu.cpu.idle", "kernel_percpu_cpu_idle_seconds_total", 1e-3, lambda name: {"cpu": name[3:]}),
            ("p.clock", "p_clock_seconds_total", 1e-9, lambda _: {})]:
        expected = recorded(folder / "log", metric)
        assert expected
        for instance, samples in expected.items():
            assert found[series(name, **host, **labels(instance))] == [
                (time, pytest.approx(value * scale, rel=1e-12, abs=0)) for time, value in samples]

    last = {labels: samples[-1][1] for labels, samples in found.items()}
    items = {dict(labels)["item_name"]: value for labels, value in last.items()
             if ("__name__", "p_item_count_total") in labels}
    assert items == {'a "b" \\ <c>': 2**53 - 1, "bad \\xff\\x1b": 5}
    assert last[series("p_type_latency_seconds_bucket", le="+Inf", **host)] == (
        last[series("p_type_latency_seconds_count", **host)]) > 0
    names = {dict(labels)["__name__"] for labels in found}
    assert len(names) > 900 and {"kernel_uname_release_info", "proc_nprocs"} <= names
    assert not names & {"p_admin", "p_item_secret", "proc_psinfo_rss_bytes"}


def test_no_sample_is_missing_after_an_outage_and_kill_9(store, start_daemon, puppet, folder, watch):
    daemon = start_daemon(p=puppet.config())
    (folder / "log").mkdir()

    def start():
        return watch("pmpush", "-u", store.url, "--batch", 5, folder / "log",
                     env={"METRICD_SOCKET": str(daemon.socket)})

    def arrived():
        return sum(store.samples("p_reads_total").values(), [])

    pusher = start()
    wait_for(lambda: "waiting for some" in pusher.stderr)
    logger = watch("pmlogger", "-h", daemon.host, "-t", "0.05", folder / "log", "p.reads", "p.clock")
    wait_for(arrived)
    assert "another pmpush is sending it" in push(store, folder / "log", status=1)
    store.stop()
    wait_for(lambda: any("connect" in text.lower() for text in daemon.fetch("metricd.push.problem").values.values()))
    pusher.stop(signal.SIGKILL)
    pusher = start()
    wait_for(lambda: "trying again" in pusher.stderr)
    store.start()
    for _ in range(3):
        so_far = len(arrived())
        wait_for(lambda: len(arrived()) > so_far)
        pusher.stop(signal.SIGKILL)
        pusher = start()
    logger.stop()
    expected = recorded(folder / "log", "p.reads")[None]
    wait_for(lambda: arrived() == expected, "every sample")
    wait_for(lambda: list(daemon.fetch("metricd.push.pid").values.values()) == [pusher.process.pid])
    assert pusher.stop() == 0 and " 0 refused" in pusher.stderr and daemon.fetch("metricd.push.pid").values == {}


def test_a_batch_whose_answer_was_lost_costs_prometheus_nothing_newer(prometheus, receiver, folder, watch):
    """Prometheus refuses a whole request for one sample that is not new."""
    taken, killed = threading.Event(), threading.Event()

    def forward(body):
        try:
            direct.open(urllib.request.Request(prometheus.url, body)).close()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()
        taken.set()
        return (204, "") if killed.is_set() else killed.wait(60) and None

    receiver.answer = forward
    counting(10, NOW).write(folder / "a")
    pusher = watch("pmpush", "-u", receiver.url, folder / "a")
    assert taken.wait(60)
    pusher.stop(signal.SIGKILL)
    killed.set()
    counting(10, NOW + 10).write(folder / "a")
    assert " 0 refused" in push(receiver, folder / "a")
    assert brief(prometheus.samples("a_n_total")) == {"a_n_total": [(n, n) for n in range(NOW, NOW + 20)]}

    complaint = push(prometheus, folder / "a", status=1)
    assert "refused a batch of 10 samples" in complaint and "out of order" in complaint
    assert "0 samples sent, 21 refused" in complaint


def test_a_series_that_ends_is_gone_from_prometheus_at_once(prometheus, folder):
    script = Script().metric("a_n", indom="disk")
    script.row(NOW, a_n={(1, "sda"): 1, (2, "sdb"): 2}).row(NOW + 1, a_n={(1, "sda"): 1}).write(folder / "a")
    push(prometheus, folder / "a")
    assert [len(prometheus.query("a_n_total", time=START + NOW + after)) for after in (0.5, 1.5)] == [2, 1]


def test_stale_markers(receiver, folder):
    script = Script().metric("a_n", indom="disk").metric("a_gone").metric("a_slow").metric("a_t", "string", "discrete")
    script.row(0, a_n={(1, "x"): 1, (2, "y"): 2}, a_gone=0, a_slow=0, a_t="old")
    script.row(1, a_n={(1, "x"): 1}, a_gone=1, a_t="new").row(2, a_n=Failure(), a_gone=2, a_t="new")
    script.row(3, a_n={(1, "x"): 3})
    script.row(20, a_slow=20).row(21, a_n={(1, "x"): 4}).gap(22).row(30, a_slow=30)
    script.metric("a_slow", units="ms").row(31, a_slow=31).write(folder / "a")
    push(receiver, folder / "a")
    assert brief(receiver.series) == {
        "a_n_total x": [(0, 1), (1, 1), (2, STALE), (3, 3), (21, 4), (22, STALE)],
        "a_n_total y": [(0, 2), (1, STALE)],
        "a_gone_total": [(0, 0), (1, 1), (2, 2), (2.001, STALE)],
        "a_slow_total": [(0, 0), (20, 20), (22, STALE), (30, 30), (30.001, STALE)],
        "a_slow_seconds_total": [(31, 0.031)],
        "a_t_info old": [(0, 1), (1, STALE)],
        "a_t_info new": [(1, 1), (2, 1), (2.001, STALE)],
    }


def test_the_short_step_to_a_loggers_first_tick_ends_no_series(receiver, folder):
    script = Script().metric("a_quick").metric("a_slow").row(-2, a_quick=0, a_slow=0)
    for second in range(0, 61, 10):
        script.row(second, a_quick=0, **({} if second % 60 else {"a_slow": 0}))
    script.write(folder / "a")
    push(receiver, folder / "a")
    assert brief(receiver.series)["a_slow_total"] == [(-2, 0), (0, 0), (60, 0)]


def test_new_labels_of_the_host_are_followed(receiver, start_daemon, folder, watch):
    daemon = start_daemon(config={"hostname": "db1", "labels": {"role": "spare"}})
    (folder / "log").mkdir()
    watch("pmlogger", "-h", daemon.host, "-t", "0.05", folder / "log", "metricd.pid")
    watch("pmpush", "-u", receiver.url, folder / "log")
    wait_for(lambda: receiver.series)
    daemon.config.update(hostname="db2", labels={"role": "main"})
    daemon.reload()
    daemon.stop()
    daemon.start()
    wait_for(lambda: daemon.pid in dict(receiver.series.get(series("metricd_pid", hostname="db2", role="main"),
                                                            ())).values())
    assert receiver.series[series("metricd_pid", hostname="db1", role="spare")][-1][1] == STALE


def test_files_that_are_deleted_while_the_store_is_down_are_reported(receiver, folder, watch):
    counting(2).write(folder / "a")
    receiver.answer = lambda body: (503, "")
    pusher = watch("pmpush", "-u", receiver.url, "--batch", 1, folder / "a")
    wait_for(lambda: "trying again" in pusher.stderr)
    for start in 10, 20:
        counting(2, start).write(folder / "a")
    for volume in volumes(folder / "a")[:2]:
        volume.unlink()
    receiver.answer = lambda body: (204, "")
    wait_for(lambda: 21 in dict(sum(list(receiver.series.values()), [])).values())
    assert [value for _, value in brief(receiver.series)["a_n_total"]] == [0, 1, STALE, 20, 21]
    assert pusher.stderr.count("was deleted before it was sent") == 1


def test_stopping_after_any_request_changes_nothing(receiver, folder):
    """Records share times and are a little out of order, as those of several groups are."""
    script = Script().metric("a_n", indom="disk").metric("a_m").metric("a_late")
    for n in range(6):
        script.row(n, a_n={(n, f"d{n}"): n}).row(n, a_m=n).row(n - 0.5, clock=n + 0.1, a_late=n)
    script.write(folder / "a")
    push(receiver, folder / "a")
    whole, receiver.series = receiver.series, {}
    assert sum(map(len, whole.values())) == 23

    answers = iter([(204, ""), (401, "who?")] * 100)
    receiver.answer = lambda body: next(answers)
    runs = [run("pmpush", "--once", "--batch", 3, "--again", "-u", receiver.url, folder / "a", status=None)]
    while runs[-1].returncode:
        assert "HTTP status 401: who?" in runs[-1].stderr
        runs.append(run("pmpush", "--once", "--batch", 3, "-u", receiver.url, folder / "a", status=None))
    assert len(runs) > 5 and receiver.series == whole


def test_order_is_kept_when_the_clock_is_set_back(receiver, folder):
    script = Script().metric("a_n")
    for clock, second in enumerate([10, 11, 12, 10.5, 11.5, 12.5, 13.5]):
        script.row(second, clock=clock, a_n=clock)
    script.write(folder / "a")
    said = push(receiver, folder / "a")
    assert "left out 2 values" in said and "5 samples sent, 0 refused, 2 left out" in said
    assert brief(receiver.series) == {"a_n_total": [(10, 0), (11, 1), (12, 2), (12.5, 5), (13.5, 6)]}


def test_a_clock_that_was_far_ahead_holds_nothing_up(prometheus, folder):
    script = Script().metric("a_n")
    for clock, second in enumerate([0, 1, 10**7, 4, 5, 10**7 + 4]):
        script.row(NOW + second, clock=clock, a_n=second)
    script.write(folder / "a")
    said = push(prometheus, "-S", "-30m", folder / "a")
    assert "over 10 minutes ahead of this clock" in said and "4 samples sent, 0 refused, 2 left out" in said
    Script().metric("a_n").row(NOW + 8, a_n=8).write(folder / "a")
    assert "2 samples sent, 0 refused, 1 left out" in push(prometheus, folder / "a")  # a stale marker, and the value
    assert brief(prometheus.samples("a_n_total")) == {"a_n_total": [(NOW + n, n) for n in (0, 1, 4, 5, 8)]}


def test_a_place_in_the_future_holds_nothing_up(receiver, folder):
    """It is left by a pmpush whose own clock was ahead too."""
    script = Script().metric("a_n")
    for clock, second in enumerate([0, 10**7, 2, 3]):
        script.row(NOW + second, clock=clock, a_n=second)
    script.write(folder / "a")
    push(receiver, folder / "a")
    place, = (folder / "a").glob(".pmpush-*")
    future = (START + NOW + 10**7) * 10**9
    place.write_text("pmpush 1" + f" {future:020} {1:020} {future:020}" * 2 + "\n")
    receiver.series = {}
    push(receiver, folder / "a")
    assert brief(receiver.series) == {"a_n_total": [(NOW + 2, 2), (NOW + 3, 3)]}
    assert "0 samples sent" in push(receiver, folder / "a")


def test_a_counter_that_is_withheld_ends_only_if_it_stays_away(receiver, folder):
    script = Script().metric("a_n")
    for second in range(20):
        values = [1, 0, "", second] if second in (0, 1, 2, 4) else ["its read was held up"]
        script.add("row", (START + second) * 10**9, (1 + second) * 10**9, 1, "a.n", *values)
    script.write(folder / "a")
    push(receiver, folder / "a")
    assert brief(receiver.series) == {"a_n_total": [(0, 0), (1, 1), (2, 2), (4, 4), (4.001, STALE)]}


def test_one_target_that_is_held_up_among_several_does_not_end(receiver, folder):
    script = Script().metric("a_n", indom="target")
    for second in range(20):
        both = [2, 1, "one", second, 2, "two", second]
        values = both if second in (0, 1, 2, 4) else ["1 read was held up", 1, "one", second]
        script.add("row", (START + second) * 10**9, (1 + second) * 10**9, 1, "a.n", *values)
    script.write(folder / "a")
    push(receiver, folder / "a")
    assert brief(receiver.series) == {"a_n_total one": [(second, second) for second in range(20)],
                                      "a_n_total two": [(0, 0), (1, 1), (2, 2), (4, 4), (4.001, STALE)]}


def test_a_repeated_label_is_named(receiver, folder):
    counting(1).write(folder / "a")
    assert "--label: run is given twice" in push(receiver, "-l", "run=1", "-l", "run=2", folder / "a", status=1)
    push(receiver, "-l", "run=1", "-l", "runs=2", folder / "a")


def test_a_time_of_day_is_its_latest_and_a_wrong_clock_moves_nothing(receiver, folder):
    script = Script().metric("a_n")
    for hour in range(49):
        script.row(hour * 3600, a_n=hour)
        if hour == 10:
            script.row(hour * 3600 + 365 * 86400, clock=hour * 3600 + 1, a_n=hour)
    script.write(folder / "a")
    for window, hours in ((["-S", "@03:00 UTC", "-T", "@05:00 UTC"], [29, 30]), (["-S", "-90m"], [47, 48])):
        receiver.series = {}
        push(receiver, *window, folder / "a")
        assert brief(receiver.series) == {"a_n_total": [(hour * 3600, hour) for hour in hours]}


def test_what_is_tried_again_and_what_is_not(receiver, folder):
    counting(3).write(folder / "a")
    answers = iter([(503, "busy"), None, (429, ""), (204, ""), (400, "no \x1b[2J"), (200, "")])
    receiver.answer = lambda body: next(answers)
    said = push(receiver, "--batch", 1, folder / "a", status=1)
    bodies = [body for _, body in receiver.requests]
    assert len(bodies) == 6 and len(set(bodies[:4])) == 1
    assert brief(receiver.series) == {"a_n_total": [(0, 0), (2, 2)]}
    assert "503: busy; trying again" in said and "answers again" in said and "400: no \\x1b[2J" in said
    assert "2 samples sent, 1 refused" in said and "0 samples sent" in push(receiver, folder / "a")
    headers = receiver.requests[0][0]
    assert [headers[name] for name in ("Content-Type", "Content-Encoding", "X-Prometheus-Remote-Write-Version")] == [
        "application/x-protobuf", "snappy", "0.1.0"] and headers["User-Agent"].startswith("pmpush/")


def test_a_wrong_path_loses_nothing(store, folder):
    counting(3, NOW).write(folder / "a")
    for _ in range(2):
        assert "/api/v1/wrote: HTTP status 4" in run("pmpush", "-u", store.url.replace("write", "wrote"), folder / "a",
                                                     status=1).stderr


def test_https_and_credentials(receiver, folder):
    authority = Authority(folder / "authority")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*authority.issue("store", "127.0.0.1"))
    receiver.server.socket = context.wrap_socket(receiver.server.socket, server_side=True)
    receiver.url = receiver.url.replace("http://", "https://")
    counting(1).write(folder / "a")
    (folder / "secret").write_bytes(b"sesame\r\n")

    assert "certificate" in push(receiver, folder / "a", status=1) and not receiver.requests
    trusting = ["--again", "--ca-file", authority.file, folder / "a"]
    push(receiver, *trusting, "--token-file", folder / "secret", "--header", "X-Scope-OrgID: shop")
    push(receiver, *trusting, "--user", "ann", "--password-file", folder / "secret")
    assert [(headers["Authorization"], headers["X-Scope-OrgID"]) for headers, _ in receiver.requests] == [
        ("Bearer sesame", "shop"), ("Basic YW5uOnNlc2FtZQ==", None)]
    receiver.url = receiver.url.replace("//", "//ann:sesame@") + "?key=sesame"
    assert "sesame" not in push(receiver, "--again", folder / "a", status=1)


def test_a_logger_of_several_hosts_is_followed_oldest_first(receiver, start_daemon, folder, watch):
    daemons = [start_daemon(config={"hostname": name}) for name in ("web1", "web2")]
    hosts = [word for daemon in daemons for word in ("-h", daemon.host)]
    run("pmlogger", *hosts, "-t", "0.05", "-s", 5, folder / "log", "metricd.pid")
    (folder / "state").mkdir()
    pusher = watch("pmpush", "-u", receiver.url, "--batch", 1, "--state", folder / "state", folder / "log")
    count = sum(len(recorded(archive, "metricd.pid")[None]) for archive in (folder / "log").iterdir())
    wait_for(lambda: sum(map(len, receiver.series.values())) == count)
    times = [time for _, body in receiver.requests for [(time, _)] in read_write_request(body).values()]
    assert times == sorted(times) and len(list((folder / "state").iterdir())) == 2
    assert {labels: samples[0][1] for labels, samples in receiver.series.items()} == {
        series("metricd_pid", hostname=name): daemon.pid for name, daemon in zip(("web1", "web2"), daemons)}
    counting(1).write(folder / "log/late")
    wait_for(lambda: len(receiver.series) == 3)
    assert pusher.stop() == 0


def test_windows_selection_and_clashing_names(receiver, folder):
    script = Script().metric("a_n").metric("b_n").add("metric", "a.x_y", "u64", "instant", "", "", "One")
    script.add("metric", "a.xY", "u64", "instant", "", "", "Another")
    for n in range(10):
        script.add("row", (START + n) * 10**9, n + 1, 1, *(part for name in ("a.n", "b.n", "a.xY", "a.x_y")
                                                           for part in (name, 1, 0, "", n)))
    script.write(folder / "a")
    said = push(receiver, "-S", 2, "-T", 1, folder / "a", "a", "b.m")
    assert "a.x_y is left out: its name there would be that of a.xY" in said and "did you mean b.n?" in said
    assert brief(receiver.series) == {"a_n_total": [(2, 2), (3, 3)], "a_x_y": [(2, 2), (3, 3)]}


def test_a_pcp_archive_is_backfilled(shared, folder):
    archive = sorted((shared / "recordings").rglob("*.meta*"))[0]
    store = VictoriaMetrics(folder / "store")
    try:
        assert " 0 refused" in push(store, "--state", folder, archive, "kernel.all.load")
        found = wait_for(lambda: store.samples("kernel_all_load"))
    finally:
        store.stop()
    assert {dict(labels)["instname"]: samples for labels, samples in found.items()} == recorded(archive,
                                                                                                "kernel.all.load")


@pytest.mark.parametrize("arguments, message", [
    (["a"], "it needs --url and an archive"),
    (["-u", "store:8428", "a"], "--url needs one like"),
    (["-u", "file:///dev/null", "a"], "--url needs one like"),
    (["-u", "http://127.0.0.1:1", "nowhere"], "nowhere: No such file"),
    (["-u", "http://127.0.0.1:1", "--once", "."], ". holds no samples"),
    (["-u", "http://127.0.0.1:1", "-l", "Site=x", "a"], "is not NAME=VALUE"),
    (["-u", "http://127.0.0.1:1", "--header", "A: b\r\nC: d", "a"], "needs one line"),
    (["-u", "http://127.0.0.1:1", "--user", "ann", "a"], "go together"),
])
def test_misuse_is_named(folder, arguments, message):
    assert message in run("pmpush", *arguments, status=1, cwd=folder).stderr
