"""Metrics from inside applications: our library's files, PCP's, and files that are neither."""

import os
import pwd
import random
import struct
import subprocess
import threading
import time

import pytest

from rig.daemon import fetch_all
from rig.extending import PYTHON, Application, local_source, run_python, user_environment
from rig.peer import Pmcd, run_peer
from rig.programs import BUILD, environment, json_lines, run, wait_for

NO_PREFIX, PROCESS, SENTINEL = 1, 2, 4
OBEY = """
import sys
from metricd.mmv import Metrics
for line in iter(lambda: print(flush=True) or sys.stdin.readline(), ""):
    exec(line)
"""
SHOP = ("m = Metrics('shop'); m.counter('orders', 'web', help='Orders').add(5); "
        "m.gauge('queue', units='byte').set(2.5); m.histogram('size', bounds=[1, 10]).observe(3)")


@pytest.fixture
def directory(folder):
    (folder / "mmv").mkdir()
    (folder / "mmv").chmod(0o1777)
    return folder / "mmv"


@pytest.fixture
def daemon(start_daemon, directory):
    return start_daemon(mmv={"directory": directory, "rescan": "20ms", "timeout": "30s", "isolate": False})


@pytest.fixture
def start(request, directory):
    """start(code) is an application in Python; start(name, version, flags) is one that uses libpcp_mmv."""
    def begin(first, version=None, flags=0):
        if version:
            application = Application(BUILD / "tests/mmv/pcp-application", first, version, flags,
                                      env=environment(PCP_TMP_DIR=str(directory.parent)))
        else:
            application = Application(PYTHON, "-c", OBEY, env=user_environment(METRICD_MMV_DIRECTORY=str(directory)))
        request.addfinalizer(application.kill)
        if not version:
            application.tell(first)
        return application

    return begin


def served(daemon, name):
    return wait_for(lambda: (metric := daemon.fetch(name, status=None)).values and metric, name)


def await_gone(daemon, name):
    wait_for(lambda: "Unknown metric" in daemon.fetch(name, status=None).error, f"{name} to go")


def read_once(directory, *arguments):
    source = local_source(directory.parent, mmv={"directory": directory, "timeout": "60s"})
    return fetch_all(source, "-dtT", *arguments, "mmv")


def problems(found):
    return {os.path.basename(path): text for path, text in found["mmv.control.problem"].values.items()}


def test_every_kind_of_value_comes_and_goes_with_its_program(daemon, start):
    shop = start(SHOP)
    assert served(daemon, "mmv.shop.size").value.items() >= {"counts": [0, 1, 0], "sum": 3}.items()
    shop.tell("m.counter('orders', 'caf\u00e9').add(2**64 - 1); m.gauge('queue').add(-3); "
              "m.timer('wait').time()(__import__('time').sleep)(0.01); m.gauge('unknown').set(float('nan'))")
    assert daemon.fetch("mmv.shop.orders").values == {"web": 5, "caf\u00e9": 2**64 - 1}
    assert 0.01 <= served(daemon, "mmv.shop.wait").value["sum"] < 30
    found = daemon.fetch_all("-t", "mmv.shop")
    assert {name: (m.fields["type"], m.fields["semantics"], m.fields["units"]) for name, m in found.items()} == {
        "mmv.shop.orders": ("u64", "counter", "count"), "mmv.shop.queue": ("double", "instant", "byte"),
        "mmv.shop.size": ("histogram", "counter", "none"), "mmv.shop.wait": ("histogram", "counter", "sec"),
        "mmv.shop.unknown": ("double", "instant", "none")}
    assert (found["mmv.shop.queue"].value, found["mmv.shop.unknown"].values) == (-0.5, {})
    assert found["mmv.shop.orders"].fields["help"] == "Orders"
    shop.tell("m.counter('orders', 'web').add(1); m.histogram('size', bounds=[]).observe(11)")  # read apart, below
    assert daemon.fetch("mmv.shop.size").value["counts"] == [0, 1, 1]
    assert daemon.fetch("mmv.shop.orders").values["web"] == 6
    shop.kill()
    await_gone(daemon, "mmv.shop.orders")
    assert daemon.fetch("mmv.control.files").value == 0


def test_no_rate_crosses_a_restart_and_other_files_keep_theirs(start_daemon, directory, start, watch):
    shop = start(SHOP + "; other = Metrics('other'); other.counter('n')")
    daemon = start_daemon(mmv={"directory": directory, "rescan": "1h"})
    ours, others = (watch("pmval", "-h", daemon.host, "-t", "0.05", "--format", "json", name)
                    for name in ("mmv.shop.orders", "mmv.other.n"))
    ours.line(), others.line()
    shop.tell("n = Metrics('spare'); n.counter('orders', 'web', help='Orders').add(10**9); "
              f"__import__('os').rename('{directory}/spare', '{directory}/shop')")
    assert daemon.fetch("mmv.shop.orders").values == {"web": 10**9}
    rates = []
    while not any(rates):
        shop.tell("n.counter('orders', 'web').add(1)")
        rates += [value["value"] for value in json_lines(ours.line())[0]["values"]]
        assert json_lines(others.line())[0]["values"] == [{"instance": None, "value": 0}]
    assert max(rates) < 10**6


def test_a_name_has_one_program_and_kept_values_outlast_it(directory, start):
    start(SHOP)
    done = run_python("""
        import errno
        from metricd.mmv import Metrics
        try:
            Metrics("shop")
        except OSError as error:
            print(errno.errorcode[error.errno], error.strerror)
        with Metrics("shop", replace=True, keep=True) as job:
            counter = job.counter("runs")
            counter.add(3)
        counter.add(4)  # after closing, which is harmless
        Metrics("brief").close()
        print("libmetric.so" in open("/proc/self/maps").read())
        """, env={"METRICD_MMV_DIRECTORY": str(directory)})
    assert done.stdout == f"EBUSY {directory}/shop belongs to a program that is still running\nFalse\n"
    found = read_once(directory)
    assert found["mmv.shop.runs"].value == 3 and "mmv.shop.orders" not in found
    assert os.listdir(directory) == ["shop"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_files_of_libpcp_mmv(directory, start, version):
    start("acme", version)
    assert struct.unpack_from("=4si", (directory / "acme").read_bytes()) == (b"MMV\0", version)
    found = read_once(directory, "-l")
    assert problems(found) == {"acme": ""}
    long_name = "a_name_that_is_too_long_for_the_sixty_four_bytes_that_version_one_has_for_it"
    assert {name.removeprefix("mmv.acme."): (m.fields["type"], m.fields["semantics"], m.fields["units"], m.values)
            for name, m in found.items() if name.startswith("mmv.acme.")} == {
        "i32": ("i32", "instant", "none", {None: -7}),
        "u32": ("u32", "discrete", "count x 10^3", {None: 4000000000}),
        "i64": ("i64", "instant", "none", {None: 1 - 2**63}),
        "products.made": ("u64", "counter", "count", {"anvils": 2**64 - 101, "giant rubber bands": 5}),
        "float": ("float", "instant", "Mbyte / sec", {None: 1.5}),
        "double": ("double", "instant", "none", {None: -0.1}),
        "products.state": ("string", "instant", "none", {"anvils": "in stock", "giant rubber bands": ""}),
        "busy": ("i64", "counter", "microsec", {None: 0}),
        **({long_name: ("u32", "instant", "none", {None: 0})} if version > 1 else {})}
    assert found["mmv.acme.i32"].fields.items() >= {"help": "Signed", "long_help": "More about it"}.items()
    labels = {entry["instance"]: entry["labels"] for entry in found["mmv.acme.products.made"].fields["instances"]}
    wanted = {"team": "acme", "kind": "product", "shift": 2, "heavy": True} if version == 3 else {}
    assert {key: value for key, value in labels["anvils"].items()
            if key in ("team", "kind", "shift", "heavy")} == wanted
    assert "heavy" not in labels["giant rubber bands"] and "shift" not in found["mmv.acme.i32"].fields["labels"]


def test_pcps_own_agent_reads_the_same(shared, as_root, folder, directory, start, daemon, monkeypatch):
    start("acme", 3)
    monkeypatch.setenv("PCP_TMP_DIR", str(folder))
    pmcd = Pmcd(folder / "pcp")
    try:
        theirs = run_peer("pminfo", "-h", pmcd.host, "-f", "mmv.acme").stdout
    finally:
        pmcd.stop()
    served(daemon, "mmv.acme.i32")
    ours = run("pminfo", "-h", daemon.host, "-f", "mmv.acme").stdout
    assert "anvils" in ours and sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_pcps_flags_and_timed_sections(daemon, start):
    bare, tied = start("bare", 1, NO_PREFIX | SENTINEL), start("my-app", 2, PROCESS)
    served(daemon, "mmv.u32"), served(daemon, "mmv.my_app.u32")
    for application in (bare, tied):
        application.tell("unknown"), application.tell("add")
    assert daemon.fetch("mmv.u32").values == daemon.fetch("mmv.double").values == {}
    assert daemon.fetch("mmv.my_app.u32").value == 2**32 - 1
    assert daemon.fetch("mmv.products.made").values["giant rubber bands"] == 6

    began = time.time()
    bare.tell("begin")
    first, second = daemon.fetch("mmv.busy").value, daemon.fetch("mmv.busy").value
    bare.tell("end")
    assert 0 < first < second < daemon.fetch("mmv.busy").value == daemon.fetch("mmv.busy").value
    assert daemon.fetch("mmv.busy").value < (time.time() - began) * 1e6

    bare.kill(), tied.kill()
    await_gone(daemon, "mmv.my_app.u32")
    assert daemon.fetch("mmv.i32").value == -7


def test_a_taken_name_is_served_once_it_comes_free(daemon, start, directory):
    start("first", 1, NO_PREFIX)
    served(daemon, "mmv.i32")
    start("second", 1, NO_PREFIX).tell("add")
    wait_for(lambda: "the name is taken" in problems(daemon.fetch_all("mmv.control")).get("second", ""))
    (directory / "first").unlink()
    wait_for(lambda: daemon.fetch("mmv.products.made", status=None).values.get("giant rubber bands") == 6)


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "pcps"])
def test_a_file_that_is_cut_short_costs_only_itself(daemon, start, directory, ours):
    start("acme", 3), start(SHOP)
    path, name, other = ("shop", "mmv.shop.size", "mmv.acme.i32") if ours else ("acme", "mmv.acme.i32", "mmv.shop.size")
    whole, before = (directory / path).read_bytes(), served(daemon, name).values
    served(daemon, other)
    stop = threading.Event()

    def cut_and_mend():
        chance = random.Random(1)
        with (directory / path).open("r+b", buffering=0) as file:
            while not stop.wait(0.001):
                file.truncate(chance.randrange(700))
                stop.wait(0.001)
                os.pwrite(file.fileno(), whole, 0)

    cutter = threading.Thread(target=cut_and_mend)
    cutter.start()
    try:
        for _ in range(20):
            found = daemon.fetch_all(name, other, status=None)
            assert found[other].values and found[name].values in ({}, before)
    finally:
        stop.set()
        cutter.join()
    assert served(daemon, name).values == before
    os.truncate(directory / path, 300)
    wait_for(lambda: problems(daemon.fetch_all("mmv.control"))[path])
    assert daemon.fetch(name, status=None).error and daemon.fetch(other).values


def test_what_is_not_a_sound_file_is_left_out_with_the_reason(directory, start, folder):
    start("acme", 3), start(SHOP + "; m.counter('odd', units='furlong')")
    whole = (directory / "acme").read_bytes()
    (folder / "elsewhere").write_bytes(whole)
    (directory / "link").symlink_to(folder / "elsewhere")
    os.mkfifo(directory / "fifo")
    (directory / "folder").mkdir()
    (directory / "empty").touch()
    (directory / "text").write_text("a secret, and not a file of values, however long it may go on for")
    with (directory / "vast").open("wb") as file:
        file.write(whole)
        file.truncate(1 << 40)
    for name, at, value in (("version", 4, 9), ("unfinished", 16, 0), ("sections", 24, 2**31), ("count", 44, 2**32 - 1),
                            ("offset", 52, 2**32 - 1)):
        (directory / name).write_bytes(whole[:at] + struct.pack("=I", value) + whole[at + 4:])
    found = read_once(directory)
    assert problems(found) == {
        "acme": "", "shop": 'a metric is left out: mmv.shop.odd: units "furlong": unknown unit "furlong"',
        "link": "it is not a regular file", "fifo": "it is not a regular file",
        "text": "it is not a file of memory-mapped values", "vast": "it is larger than the limit of 16 MiB",
        "version": "it is MMV version 9, and 1 to 3 are known",
        "sections": "its table of contents, of 2147483648 entries, is too long",
        "count": "it has 4294967295 instance domains, and the limit is 1024",
        "offset": "its instance domains lie beyond its end"}
    assert {name.split(".")[1] for name in found} == {"control", "acme", "shop"}


@pytest.mark.parametrize("seed", [1, 2])
def test_garbled_files_do_no_harm(directory, start, seed):
    """The sanitizers are the judges."""
    start("v1", 1), start("v3", 3), start(SHOP.replace("'shop'", "'shop', keep=True"))
    models = [(directory / name).read_bytes()[:size] for name, size in (("v1", None), ("v3", None), ("shop", 1024))]
    chance = random.Random(seed)
    for number in range(240):
        garbled = bytearray(models[number % 3])
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(6, min(len(garbled), chance.choice([160, 1600, 99999])) // 4) * 4
            old, = struct.unpack_from("=I", garbled, at)
            struct.pack_into("=I", garbled, at, chance.choice(
                [0, 1, 9, old + 1, old - 8, old + 64, len(garbled) - 8, 2**31, -1, chance.getrandbits(32)]) % 2**32)
        (directory / f"g{number}").write_bytes(garbled)
    found = read_once(directory, "-l")
    outcomes = problems(found)
    assert found["mmv.v3.i32"].value == -7 and len(set(outcomes.values())) > 15
    assert sum(text == "" for text in outcomes.values()) > 30


def test_a_value_is_never_torn(daemon, start):
    """It goes back and forth between no bits and all of them."""
    start("c = Metrics('shop').counter('n'); flip = (c.add(2**64 - 1) or c.add(1) for _ in iter(int, 1)); "
          "__import__('threading').Thread(target=any, args=[flip], daemon=True).start()")
    served(daemon, "mmv.shop.n")
    options = ["-r", "-t", "1ms", "-s", 500, "--format", "json"]
    lines = json_lines(run("pmval", "-h", daemon.host, *options, "mmv.shop.n").stdout)
    assert {value["value"] for line in lines for value in line["values"]} == {0, 2**64 - 1}


def test_a_private_file_stays_private_and_one_user_cannot_crowd_out_another(as_root, daemon, start, directory):
    nobody = pwd.getpwnam("nobody").pw_uid
    start("acme", 1)
    for number in range(260):
        (directory / f".new{number}").write_text("not a file of values, but long enough to be taken for one by now")
        os.chown(directory / f".new{number}", nobody, -1)
        (directory / f".new{number}").rename(directory / f"junk{number}")
    wait_for(lambda: daemon.fetch("mmv.control.excess").value == 10)
    start(SHOP)
    served(daemon, "mmv.shop.queue")
    assert len(daemon.fetch("mmv.control.problem").values) == 252

    def as_nobody():
        return subprocess.run(["setpriv", f"--reuid={nobody}", "--inh-caps=+dac_read_search",
                               "--ambient-caps=+dac_read_search", BUILD / "bin/pminfo", "-h", daemon.host, "-f",
                               "mmv.acme.i32"], capture_output=True, text=True,
                              env=environment(ASAN_OPTIONS="detect_leaks=0")).stdout

    assert "value -7" in as_nobody()
    (directory / "acme").chmod(0o600)
    assert "value -7" not in as_nobody()
    assert served(daemon, "mmv.acme.i32").value == -7 and "only for root" in as_nobody()


def test_a_crowded_directory_hides_no_file(start_daemon, start, directory):
    (directory / "junk").touch()
    for number in range(25000):
        os.link(directory / "junk", directory / f"junk{number}")
        if number == 12500:  # in the middle, in whichever order the directory is read
            start("files = [Metrics(f'shop{n}') for n in range(20)]; [file.counter('n') for file in files]")
    daemon = start_daemon(mmv={"directory": directory, "rescan": "300ms", "timeout": "60s"})
    wait_for(lambda: daemon.fetch("mmv.control.files").value == 20)
    assert len(daemon.fetch_all("mmv.shop*")) == 20


def test_files_can_come_and_go_without_end(daemon, start, directory):
    """More files than the agent has sources, each with an instance domain of its own."""
    shop = start(SHOP)
    for wave in range(5):
        shop.tell(f"files = [Metrics(f'w{wave}n{{n}}') for n in range(240)]; "
                  f"[file.counter('n', 'one').add({wave}) for file in files]")
        wait_for(lambda: [m.values for m in daemon.fetch_all(f"mmv.w{wave}n*", status=None).values()]
                 == [{"one": wave}] * 240)
        shop.tell("[file.close() for file in files]")
    assert daemon.fetch("mmv.shop.orders").values == {"web": 5}
