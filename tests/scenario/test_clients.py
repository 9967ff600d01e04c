"""pminfo, pmprobe, pmstore, pmval and pmstat, as their users see them."""

import csv
import json
import re
import socket
import struct
import subprocess
import threading
from datetime import datetime, timedelta

import pytest

from rig.programs import BUILD, ROOT, environment, json_lines, program, run
from rig.wire import frame, messages

HOSTILE = '=cmd|"a,\x1b[2J\udcff'


@pytest.fixture
def host(start_daemon):
    return start_daemon(os={}).host


@pytest.fixture
def toy(start_daemon, puppet):
    return start_daemon(p=puppet.config()).host


def test_pminfo_as_a_pcp_user_expects(host):
    names = run("pminfo", "-h", host).stdout.split()
    assert names == sorted(names) and "kernel.all.load" in names
    everything = run("pminfo", "-h", host, "-F").stdout
    assert re.search(r'\n\nkernel.all.load\n    inst \[1 or "1 minute"\] value [\d.]+\n    inst \[5 or', everything)
    assert re.search(r"\n\nhinv.ncpu\n    value \d+\n", everything)
    assert run("pminfo", "-h", host, "-T", "-d", "kernel.all.sysfork").stdout.startswith(
        "\nkernel.all.sysfork\n    Data Type: 64-bit unsigned int  InDom: PM_INDOM_NULL\n"
        "    Semantics: counter  Units: count\nHelp:\n")
    assert re.fullmatch(r"\ndisk.dev.read \[.+\]\n    Data Type: 64-bit unsigned int  InDom: disk\n"
                        r"    Semantics: counter  Units: count\nHelp:\n(.+\n)+",
                        run("pminfo", "-h", host, "--desc", "-tT", "--fetch", "disk.dev.read").stdout)


def test_pminfo_json_has_the_fixed_shape(toy, puppet):
    puppet.list_items({"sda": 3})
    done = run("pminfo", "-h", toy, "-f", "--format", "json", "p.item.count", "p.type.most", "p.type.too_big")
    assert done.stdout.splitlines() == [
        '{"name":"p.item.count","type":"u64","semantics":"counter","units":"count",'
        '"values":[{"instance":"sda","value":3}]}',
        '{"name":"p.type.most","type":"u64","semantics":"instant","units":"none",'
        '"values":[{"instance":null,"value":18446744073709551615}]}',
        '{"name":"p.type.too_big","type":"u32","semantics":"instant","units":"none",'
        '"error":"p.type.too_big: a value does not fit the type u32","values":[]}',
    ]


def test_pminfo_shows_failures_labels_and_histograms(toy, puppet):
    puppet.list_items({"a": 1})
    assert run("pminfo", "-h", toy, "-f", "p.type.absent", "p.type.too_big", "p.type.latency").stdout == (
        "\np.type.absent\nNo value(s) available!\n\np.type.too_big\nError: p.type.too_big: a value does not fit the "
        "type u32\n\np.type.latency\n    value count=4 mean=4 p50=4 p95=9.4 p99=9.88\n")
    hostname = socket.gethostname()
    assert run("pminfo", "-h", toy, "-l", "p.item.level").stdout == (
        f'\np.item.level\n    labels {{"agent":"p","hostname":"{hostname}","kind":"toy"}}\n'
        f'    inst [0 or "a"] labels {{"agent":"p","hostname":"{hostname}","item_name":"a","kind":"toy"}}\n')
    assert run("pminfo", "-h", toy, "-v", "p.type").stdout.startswith("p.type.too_big: ")


def test_pminfo_globs_searches_and_suggests(toy):
    assert run("pminfo", "-h", toy, "p.*.re???").stdout.split() == ["p.target.reads"]
    assert run("pminfo", "-h", toy, "-k", "MAIN source").stdout == "p.reads [Reads]\n"
    assert "no metric's name or help" in run("pminfo", "-h", toy, "-k", "zebra", status=1).stderr
    for wrong, right in (("p.raeds", "p.reads"), ("p.itme", "p.item"), ("p.latency", "p.type.latency")):
        done = run("pminfo", "-h", toy, wrong, "p.uid", status=1)
        assert done.stdout == "p.uid\n"
        assert done.stderr == f"Error: {wrong}: Unknown metric name; did you mean {right}?\n"


def test_with_no_daemon_a_client_says_so_once_and_runs_the_agents():
    done = run("pminfo", "-f", "hinv.ncpu", "mem.physmem")
    assert done.stdout.count("value") == 2 and done.stderr.count("\n") == 1 and "no daemon" in done.stderr
    assert run("pminfo", "-L", "-f", "hinv.ncpu").stderr == ""
    assert "no daemon is running" in run("pmstore", "a", "1", status=1).stderr


def test_hostile_names_stay_text_in_every_format(toy, puppet):
    puppet.list_items({HOSTILE: 1, HOSTILE.replace("\udcff", "\\xff"): 2, "漢字": 3})
    for tool in (["pminfo", "-fl"], ["pmprobe", "-I"], ["pmval", "-s1"]):
        command = [*tool, "-h", toy, "p.item.level", "p.type.text"]
        text, table, lines = (run(*command, "--format", form).stdout for form in ("text", "csv", "json"))
        assert "\x1b" not in text + table + lines and r"\x1b[2J\xff" in text
        rows = list(csv.reader(table.splitlines()))
        assert len({len(row) for row in rows}) == 1 and not any(cell.startswith("=") for row in rows for cell in row)
        assert len({value["instance"] for value in json_lines(lines)[0]["values"]}) == 3


def test_pmprobe(toy, puppet):
    puppet.list_items({"a b": 7, "c": 8})
    assert run("pmprobe", "-h", toy, "p.item.level", "p.type.absent", "p.no").stdout == (
        "p.item.level 2\np.type.absent 0\np.no -12357 Unknown metric name\n")
    outputs = [run("pmprobe", "-h", toy, flag, "p.item.level").stdout for flag in ("-v", "-I", "-i")]
    assert outputs == ["p.item.level 2 7 8\n", 'p.item.level 2 "a b" "c"\n', "p.item.level 2 ?0 ?1\n"]


def test_pmstore(start_daemon, puppet, isolate):
    daemon = start_daemon(p=puppet.config(isolate=isolate))

    def store(*arguments, status=0):
        return run("pmstore", "-h", daemon.host, *arguments, status=status)

    assert store("p.control.setting", "-5").stdout == "p.control.setting old value=0 new value=-5\n"
    assert json.loads(store("p.control.setting", 6, "--format", "json").stdout) == {
        "name": "p.control.setting", "instance": None, "old": -5, "new": 6}
    for arguments, text in ((("p.control.setting", 2**31), "does not fit the type i32"),
                            (("p.control.setting", 13), "p.control.setting: unlucky"),
                            (("p.reads", 1), "read-only"), (("p.control", 1), "not a single metric"),
                            (("p.control.restart", 1), "-f stores anyway"), (("p.control.seting", 1), "did you mean")):
        assert text in store(*arguments, status=1).stderr
    assert daemon.fetch("p.control.setting").value == 6


def test_pmval_as_a_pcp_user_expects(host):
    lines = run("pmval", "-h", host, "-s3", "-t", "200ms", "disk.all.write").stdout.splitlines()
    assert lines[:7] == ["", "metric:    disk.all.write", f"host:      {socket.gethostname()}",
                         "semantics: cumulative counter (converting to rate)",
                         "units:     count (converting to count / sec)", "samples:   3", "interval:  0.20 sec"]
    assert len(lines) == 10 and all(float(line) >= 0 for line in lines[7:])
    lines = run("pmval", "-h", host, "-s1", "-f1", "-w9", 'kernel.all.load[1,"15 minute"]').stdout.splitlines()
    assert lines[-2] == " 1 minute 15 minute" and re.fullmatch(r"( +\d+\.\d){2}", lines[-1])


def test_a_counter_of_time_is_a_utilisation(toy):
    records = json_lines(run("pmval", "-h", toy, "-s5", "-t0.2", "--format", "json", "p.clock").stdout)
    rates = sorted(record["values"][0]["value"] for record in records)
    assert rates[2] == pytest.approx(1, abs=0.02) and records[0]["units"] == "none"


def test_pmval_marks_fallen_new_and_vanished_instances(toy, puppet, watch):
    puppet.list_items({"falls": 9_000_000_000, "goes": 1})
    pmval = watch("pmval", "-h", toy, "-t", "0.1", "p.item.count")
    pmval.until(lambda line: line.split() == ["0.0", "0.0"])
    puppet.list_items({"falls": 300})
    assert pmval.until(lambda line: line.split() != ["0.0", "0.0"]).split() == ["!", "?"]
    assert pmval.line().split() == ["0.0", "?"]
    puppet.list_items({"falls": 300, "new": 77})
    pmval.until(lambda line: line.split() == ["falls", "new"])
    assert [pmval.line().split() for _ in range(2)] == [["0.0", "?"], ["0.0", "0.0"]]


def test_no_rate_crosses_an_epoch(toy, watch):
    pmval = watch("pmval", "-h", toy, "-t", "0.1", "p.control.setting")
    pmval.until(lambda line: line.strip() == "0.0")
    run("pmstore", "-h", toy, "-f", "p.control.restart", 1)
    assert pmval.until(lambda line: line.strip() != "0.0").strip() == "?"
    assert pmval.line().strip() == "0.0"


def test_pmval_watches_several_metrics_on_several_hosts(start_daemon):
    a, b = (start_daemon(config={"hostname": name}) for name in "ab")
    done = run("pmval", "-s1", "--format", "csv", f"{a.host}:metricd.pid", f"{b.host}:metricd.pid")
    assert [(row["host"], int(row["value"])) for row in csv.DictReader(done.stdout.splitlines())] == [
        ("a", a.pid), ("b", b.pid)]
    lines = run("pmval", "-s1", "-h", a.host, "metricd.pid", "metricd.hostname").stdout.splitlines()
    assert lines[-2].split() == ["metricd.pid", "metricd.hostname"] and lines[-1].split() == [str(a.pid), '"a"']


def test_windows_and_zones(start_daemon):
    daemon = start_daemon(options={"env": environment(TZ="Asia/Tokyo")})

    def times(*flags):
        done = run("pmval", "-h", daemon.host, "--format", "json", *flags, "metricd.pid")
        return [datetime.fromisoformat(record["time"]) for record in json_lines(done.stdout)]

    assert times("-s1", "-z")[0].utcoffset() == timedelta(hours=9)
    assert times("-s1", "-Z", "CST+6")[0].isoformat().endswith("-06:00")
    before = datetime.now().timestamp()
    window = times("-S", "500ms", "-T", "1s", "-t", "200ms")
    assert window[0].timestamp() >= before + 0.5 and 1 <= len(window) <= 7
    assert run("pmval", "-h", daemon.host, "-s1", "-Z", "UTC", "metricd.pid").stdout.startswith(
        'Note: timezone set to "UTC"\n\n')


def test_pmstat_figures(start_daemon, machine, watch):
    def put_cpu(user, nice, system, idle, wait, irq, softirq, steal, guest):
        machine.put("proc/stat", f"cpu {user} {nice} {system} {idle} {wait} {irq} {softirq} {steal} {guest} 0\n")

    put_cpu(*[0] * 9)
    machine.put("proc/loadavg", "1.37 0.5 0.1 1/100 42\n")
    machine.put("proc/meminfo", "MemFree: 22831104 kB\nBuffers: 62064 kB\nCached: 209715200 kB\nSwapTotal: 8 kB\n"
                                "SwapFree: 3 kB\n")
    daemon = start_daemon(os={"root": machine.root})
    plain, extended = (watch("pmstat", "-h", daemon.host, "-t", "0.2", *flags) for flags in ([], ["-x"]))
    assert plain.line().startswith("@ ")
    assert [plain.line(), plain.line(), plain.line()] == [
        " loadavg                      memory      swap        io    system         cpu",
        "   1 min   swpd   free   buff  cache   pi   po   bi   bo   in   cs  us  sy  id",
        "    1.37      5 22296m  62064   200g    ?    ?    ?    ?    ?    ?   ?   ?   ?"]
    extended.until(lambda line: "1.37" in line)
    put_cpu(40, 10, 10, 20, 5, 2, 3, 10, 30)  # guest time is already inside user time
    assert plain.until(lambda line: line[-1].isdigit() and "1.37" in line).split()[-3:] == ["50", "25", "25"]
    assert extended.until(lambda line: line[-1].isdigit() and "1.37" in line).split()[-5:] == [
        "50", "15", "20", "5", "10"]


def test_pmstat_on_three_daemons_shows_whole_names(start_daemon, folder):
    names = ["web-1.example.org", "twin", "twin"]
    hosts = [start_daemon(config={"hostname": name}, os={}).host for name in names]
    (folder / "hosts").write_bytes(f"\ufeff# twins\r\n{hosts[1]}\r\n\r\n{hosts[2]}  # the last".encode())
    lines = run("pmstat", "-s2", "-t1", "-h", hosts[0], "-H", folder / "hosts").stdout.splitlines()
    assert lines[-8].split()[:2] == ["node", "loadavg"] and len({len(line) for line in lines[-8:]}) == 1
    assert [line.split()[0] for line in lines[-6:]] == [names[0], f"twin@{hosts[1]}", f"twin@{hosts[2]}"] * 2
    assert all(float(line.split()[1]) >= 0 for line in lines[-3:])


@pytest.mark.parametrize("command, text", [
    ("pminfo -m", "no PMIDs"), ("pminfo --fecth", "did you mean --fetch?"), ("pminfo -Q", "unknown option -Q"),
    ("pminfo --format xml", "text, csv and json"), ("pminfo -h", "-h needs HOST"), ("pmstat now", "unexpected"),
    ("pminfo -h unix:/nonexistent/s", "unix:/nonexistent/s: cannot connect: No such file"),
    ("pminfo -h a:b", 'the port "b"'), ("pmval", "needs a metric"), ("pmval -L -t 0 a", "more than zero"),
    ("pmval -L -t 5parsecs a", 'unknown unit "parsecs"'), ("pmval -L -s 0 a", "1 or more"),
    ("pmval -L -Z Mars/Olympus a", "unknown time zone"), ("pmval -L -S -5m a", "a live source has none"),
    ("pmval -L kernel.all", "not a single metric"), ("pmval -L kernel.all.laod", "did you mean kernel.all.load?"),
    ("pmval -L kernel.all.load[7]", 'no instance "7"'), ("pmval -L -i x hinv.ncpu", "has no instances"),
    ("pmval -L kernel.all.load[1", "must end with ]"), ("pmstat -H /nonexistent", "No such file"),
])
def test_misuse_gets_one_line_and_status_1(command, text):
    stderr = run(*command.split(), status=1).stderr
    assert stderr.startswith(command.split()[0] + ": ") and text in stderr and stderr.count("\n") == 1


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([program("pmstat"), "-L", "-t", "0.05"], stdout=full, stderr=subprocess.PIPE, text=True,
                              env=environment())
    assert (done.returncode, done.stderr) == (1, "pmstat: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("name", sorted(path.name for path in (BUILD / "bin").iterdir()))
def test_every_program_has_help_with_examples_and_a_man_page_with_every_option(name):
    text = run(name, "--help").stdout
    assert text.startswith(f"Usage: {name}") and "\nExamples:\n" in text and run(name, "-?").stdout == text
    assert run(name, "--version").stdout.startswith(f"{name} version ")
    pages = "".join(page.read_text() for page in (*(ROOT / "docs/man").glob(f"{name}.?.scd"),
                                                  ROOT / "docs/man/metricd-clients.7.scd"))
    assert list((BUILD / "share/man").glob(f"man?/{name}.?"))
    assert [option for option in re.findall(r"^  (?:-., |    )(--[\w-]+)", text, re.M) if option not in pages] == []


@pytest.mark.parametrize("sample, text", [
    ({}, "too few values"),
    ({"unsigned_values": [1, 2]}, "for no slot"),
    ({"changes": [{"slots": [5]}]}, "instances for no slot"),
    ({"changes": [{"slots": [0], "removed": [3]}]}, "does not fit"),
    ({"layout": {"metrics": [{"name": "\x1b[2J", "type": 2, "semantics": 2}]}}, "bad descriptor"),
    ({"layout": {"metrics": [{"name": "a", "type": 8, "semantics": 2}]},
      "histogram_values": [{"bounds": [2, 1], "counts": [0, 0]}]}, "bad histogram"),
    (None, "over the limit"),
])
def test_a_senseless_daemon_gets_an_error(folder, sample, text):
    reply = messages().Reply
    script = frame(reply(id=1, welcome={"version": 1})), frame(
        reply(id=2, layout={"metrics": [{"name": "a", "type": 2, "semantics": 2}]})) + (
        struct.pack(">I", 2_000_000_000) if sample is None else frame(reply(id=3, sample={"time_ns": 1, **sample})))

    def serve():
        with server.accept()[0] as connection:
            for answer in (*script, b""):
                connection.recv(4096)
                connection.send(answer) if answer else None

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "s"))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        stderr = run("pminfo", "-h", f"unix:{folder}/s", "-f", "a", status=1).stderr
    assert text in stderr and "\x1b" not in stderr
