"""Naming instances, in every client that takes them."""

import subprocess

import pytest

from rig.archives import Script, values_of
from rig.programs import free_port, json_lines, run

PROCESSES = {(1, "000001 /usr/lib/postgresql/15/bin/postgres -D /data"): 1, (2, "000002 postgres: checkpointer"): 2,
             (3, "000003 (kworker/0:1)"): 3, (4, "000004 -bash"): 4, (5, "000005 /usr/bin/postgres_exporter"): 5,
             (6, "000006 grep postgres"): 6}


@pytest.fixture
def archive(folder):
    """The disk sdb has values only in the last records."""
    script = Script().metric("t_disk", indom="disk").metric("t_net", indom="net").metric("t_flat")
    script.metric("t_rss", semantics="instant", indom="proc")
    for second in range(20):
        disks = {(0, "sda"): second} | ({(1, "sdb"): 2 * second} if second > 15 else {})
        script.row(second, t_disk=disks, t_net={(0, "eth0"): second}, t_flat=second, t_rss=PROCESSES)
    script.write(folder / "archive")
    return folder / "archive"


@pytest.mark.parametrize("command", [
    "pmval -a {} -i {} t.disk", "pmval {}/t.disk[sda,{}]", "pmrep -a {} -i {} t.disk", "pmrep -a {} t.net t.disk,,{}",
    "pmrep -a {} -i sda,{} t", "pmrep -a {} -i {} t.flat t.net t.disk", "pmdumplog {} t.disk[{}]",
    "pmlogsummary {} t.disk[{}]", "pmlogextract {} --metric t.disk[{}] OUT",
    "pmchart -a {} --format csv t.disk[sda,{}]", "pmchart -a {} --interesting --format csv t.disk[sda,{}]"])
def test_in_a_recording_an_instance_may_come_late_but_must_come(command, archive, folder):
    def attempt(instance, status):
        words = command.format(archive, instance).replace("OUT", str(folder / instance)).split()
        return run(*words, status=status)

    assert 'no instance "sdz"' in attempt("sdz", 1).stderr
    assert attempt("sdb", 0).stderr == ""


def test_pmpush_and_pmlogger_name_an_instance_that_is_not_there(archive, folder, start_daemon):
    url = f"http://127.0.0.1:{free_port()}/write"
    assert 'no instance "sdz"' in run("pmpush", "--once", "--url", url, archive, "t.disk[sdz]", status=1).stderr
    logged = run("pmlogger", "-h", start_daemon(os={}).host, "-s1", folder / "new", "kernel.all.load[1,7]")
    assert 'warning: kernel.all.load has no instance "7"' in logged.stderr


def test_an_instance_outside_the_window_is_no_mistake(archive):
    assert "N/A" not in run("pmrep", "-a", archive, "-S", "17", "-i", "sdb", "-r", "t.disk").stdout
    assert run("pmval", "-a", archive, "-T", "5", "-i", "sdb", "t.disk").stdout.count("No values available") == 5


def test_instances_for_all_metrics_need_to_match_in_only_one(archive):
    heading = run("pmrep", "-a", archive, "-s1", "-ocsv", "-i", "sda,eth0", "t.disk", "t.net", "t.flat").stdout
    assert heading.startswith('Time,"t.disk-sda","t.net-eth0","t.flat"\n')
    assert "has no instances" in run("pmrep", "-a", archive, "-i", "sda", "t.flat", status=1).stderr


@pytest.mark.parametrize("name, expected", [
    ("postgres", [1, 2]), ("/usr/bin/postgres_exporter", [5]), ("kworker/0:1", [3]), ("bash", [4]), ("2", [2])])
def test_a_recorded_process_answers_to_its_program(name, expected, archive):
    [line] = json_lines(run("pmrep", "-a", archive, "-s1", "-ojson", "-i", name, "t.rss").stdout)
    assert list(values_of(line).values()) == expected


def test_live_instances(start_daemon, request):
    sleeper = subprocess.Popen(["/opt/own-folder/own-sleeper", "600"], executable="sleep")
    request.addfinalizer(lambda: (sleeper.kill(), sleeper.wait()))
    host = start_daemon(os={}).host
    for client in "pmrep", "pmval":
        def attempt(instance, metric, status=0):
            return run(client, "-h", host, "-s1", "-t0.1", "--format=json", "-i", instance, metric, status=status)

        [line] = json_lines(attempt("own-sleeper", "proc.psinfo.rss").stdout)
        assert list(values_of(line)) == [f"{sleeper.pid:06} /opt/own-folder/own-sleeper"]
        assert 'no instance "own-sleepe"' in attempt("own-sleepe", "proc.psinfo.rss", 1).stderr
        assert 'no instance "minute"' in attempt("minute", "kernel.all.load", 1).stderr

    # A derived rate has no value in its first sample.
    rate = ["pmrep", "-h", host, "-s1", "-e", "my.rate = rate(network.interface.in.bytes)", "my.rate", "-i"]
    run(*rate, "lo")
    assert 'no instance "nowhere0"' in run(*rate, "nowhere0", status=1).stderr
    assert 'no instance "7"' in run("dbpmda", "os", "fetch kernel.all.load[7]", status=1).stderr
