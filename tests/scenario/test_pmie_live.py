"""pmie on daemons: actions, many hosts and reloading."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest
from rig.programs import PATIENCE, json_lines, run, wait_for
from rig.puppet import Puppet
from rig.rules import Receiver

HIGH = "some_inst toy.item.level > 5 Kbyte"
DIRECT = {"no_proxy": "*"}


@pytest.fixture
def daemon(start_daemon, puppet):
    puppet.list_items({"a": 9, "b": 1})
    return start_daemon(toy=puppet.config())


@pytest.fixture
def receiver():
    server = Receiver()
    yield server
    server.stop()


@pytest.fixture
def pmie(watch, daemon, folder):
    def start(rules, *options):
        (folder / "rules").write_text(rules)
        return watch("pmie", "-t", "100ms", "-h", daemon.host, *options, folder / "rules", env=DIRECT)

    return start


def once(daemon, rules, *options, **keys):
    return run("pmie", "-s", 1, "-h", daemon.host, *options, input=rules, env=DIRECT, **keys)


def reported(daemon, name):
    return list(daemon.fetch(f"metricd.pmie.{name}").values.values())


def test_the_classic_examples(start_daemon, machine, watch, folder):
    def advance(step):
        machine.put("proc/diskstats", f"8 0 sda {100 * step} 0 0 0 {300 * step} 0 0 0 0 0 0\n")
        machine.put("proc/net/dev", "Inter-|\n face |\n" + "".join(
            f"{name}: 0 0 {100 * step} 0 0 0 0 0 0 0 0 0 0 0 0 0\n" for name in ("lo", "eth0")))

    advance(0)
    (machine.root / "sys/block/sda/device").mkdir(parents=True)
    (folder / "rules").write_text("""
        (disk.all.write/disk.all.total) * 100;
        disk.dev.total > 10 && disk.dev.write > disk.dev.read;
        some_inst match_inst "^(eth|em)" network.interface.total.errors > 10 count / sec
            -> syslog "Ethernet Errors" "%i";""")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(folder / "log"))
        log.settimeout(PATIENCE)
        pmie = watch("pmie", "-v", "-t", "100ms", "-h", start_daemon(os={"root": machine.root}).host,
                     "--syslog-socket", folder / "log", folder / "rules")
        assert pmie.line() == "expr_1: ?"
        steps = iter(range(1, 10**6))
        pmie.until(lambda line: advance(next(steps)) or line == "expr_1: 75")
        assert pmie.line() == "expr_2: true"
        message = log.recv(1000).decode()
    assert message.startswith("<30>") and message.endswith(f" pmie[{pmie.process.pid}]: Ethernet Errorseth0")


def test_syslog_takes_a_priority_and_a_tag(daemon, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(folder / "log"))
        once(daemon, f'{HIGH} -> syslog "-p local0.err -t mine high:" " %i";', "--syslog-socket", folder / "log")
        message = log.recv(1000).decode()
    assert message.startswith("<131>") and " mine[" in message and message.endswith("]: high: a")
    done = once(daemon, f'{HIGH} -> syslog "lost" | alarm "instead";', "--syslog-socket", folder / "none", status=1)
    assert 'expr_1: syslog failed: "lost" to ' in done.stderr and ": instead\n" in done.stderr


def test_a_percentile_of_the_last_interval(daemon):
    done = run("pmie", "-v", "-t", "50ms", "-s", 2, "-h", daemon.host, input="percentile(toy.type.latency, 62.5);")
    assert done.stdout == "expr_1: ?\n\nexpr_1: 0.0055\n\n"


@pytest.mark.parametrize("name", ["a;touch ran", "$(touch ran) `touch ran`", "'; touch ran; '", '"; touch ran; "',
                                  "* \\ $HOME %i \x1b[2J  é"])
def test_names_reach_a_shell_as_data(daemon, puppet, folder, name):
    puppet.list_items({name: 9})
    quotings = ["%i", "'%i'", r'\"%i\"', r'\"$(printf %s %i)\"', r'''\"$(printf %s '%i')\"''', r'\"`printf %s %i`\"',
                r"\\%i", r"''%i\"\""]
    rules = "".join(f'{HIGH} -> shell "printf [%s] {quoted} > out{number}";' for number, quoted in enumerate(quotings))
    once(daemon, rules + '\ntoy.type.text != "" -> shell "printf %s \'%v\' > value";', cwd=folder)
    assert [(folder / f"out{number}").read_text() for number in range(len(quotings))] == [f"[{name}]"] * len(quotings)
    assert (folder / "value").read_bytes() == b'=a"\x1b[2J\xff'
    assert not (folder / "ran").exists()


def test_print_keeps_names_from_the_terminal(daemon, puppet):
    puppet.list_items({"\x1b[2J": 9})
    assert once(daemon, f'{HIGH} -> print "%i %v %c";').stdout.endswith(f": \\x1b[2J 9216 {daemon.host}\n")


def test_a_hung_action_holds_up_nothing_and_failures_are_counted(pmie, daemon, folder):
    running = pmie(f"""stuck = {HIGH} -> shell "while [ -d {folder} -a ! -e {folder}/go ]; do sleep 0.05; done";
                       {HIGH} -> print "tick";""")
    for _ in range(20):
        assert running.line().endswith("tick")
    wait_for(lambda: any(reported(daemon, "actions.failed")))
    assert "stuck: shell failed: it was dropped" in reported(daemon, "actions.last_failure")[0]
    assert reported(daemon, "pid") == [running.process.pid] and reported(daemon, "rules") == [2]
    assert reported(daemon, "last_evaluation")[0] > 1e9 and reported(daemon, "age")[0] < PATIENCE
    (folder / "go").touch()
    assert running.stop() == 0
    assert running.stderr.count("shell failed") == 1 and reported(daemon, "pid") == []


def test_a_shell_that_fails_or_overstays(daemon):
    done = once(daemon, f"""{HIGH} -> shell "exit 3" | print "fell back";
                            {HIGH} -> shell "sleep 50" | print "killed";""", "--action-timeout", "2s", status=1)
    assert "exited with status 3" in done.stderr and "killed after 2s" in done.stderr
    assert [line.split(": ")[1] for line in done.stdout.splitlines()] == ["fell back", "killed"]
    assert once(daemon, f'{HIGH} -> shell "true" | print "fell back";').stdout == ""


def test_a_webhook_is_retried_and_hears_of_recovery(pmie, puppet, receiver):
    receiver.statuses = [503]
    puppet.list_items({'a"<': 9})
    pmie(f'high = {HIGH} -> webhook 1 hour "{receiver.url}" "%i is %v" recovered -> webhook "{receiver.url}" "%v";')
    wait_for(lambda: receiver.bodies)
    puppet.list_items({'a"<': 1})
    wait_for(lambda: len(receiver.bodies) == 3)
    refused, firing, resolved = receiver.bodies
    assert refused == firing
    assert (firing["version"], firing["status"], resolved["status"]) == ("4", "firing", "resolved")
    began, ended = firing["alerts"][0], resolved["alerts"][0]
    assert began["labels"] == ended["labels"] == {"alertname": "high", "host": socket.gethostname(), "instance": 'a"<'}
    assert began["annotations"] == {"summary": 'a"< is 9216', "value": "9216"}
    assert ended["annotations"]["value"] == "1024"
    assert began["fingerprint"] == ended["fingerprint"] and began["startsAt"] == ended["startsAt"] < ended["endsAt"]


def test_webhooks_for_the_api_and_refusals(daemon, receiver):
    once(daemon, f'high = {HIGH} -> webhook "{receiver.url}/api/v2/alerts";')
    assert [set(alert) for alert in receiver.bodies[0]] == [{"labels", "annotations", "startsAt"}]
    receiver.statuses = [404]
    done = once(daemon, f'{HIGH} -> webhook "{receiver.url}/secret";', status=1)
    assert "HTTP status 404" in done.stderr and "secret" not in done.stderr and len(receiver.bodies) == 2


def test_a_silent_receiver_holds_up_nothing(pmie, receiver):
    receiver.gate.clear()
    running = pmie(f'{HIGH} -> webhook 1 hour "{receiver.url}" & print "tick";')
    wait_for(lambda: receiver.bodies)
    for _ in range(5):
        running.line()
    assert running.stop() == 0 and "1 action has not finished" in running.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_host_hides_no_alarm(pmie, daemon, puppet, start_daemon, folder, how):
    other = Puppet(folder / "other")
    other.list_items({"x": 1})
    puppet.list_items({"a": 1})
    alive = start_daemon(toy=other.config())
    running = pmie(f"""some_host {HIGH} -> print "any %i %c";
                       {HIGH} -> print "each %i %c";
                       all_host {HIGH} -> print "all";
                       ruleset metricd.pid < 0 -> print "never" unknown -> print "down %c" otherwise -> print "up %c";
                       """, "-h", alive.host)
    running.until(lambda line: line.endswith(f"up {daemon.host}"))
    daemon.kill() if how == signal.SIGKILL else daemon.process.send_signal(how)
    running.until(lambda line: line.endswith(f"down {daemon.host}"))
    other.list_items({"x": 9})
    running.until(lambda line: line.endswith(f"any x {alive.host}"))
    assert running.line().endswith(f"each x {alive.host}")
    assert running.line().endswith(f"down {daemon.host}")
    daemon.start() if how == signal.SIGKILL else daemon.process.send_signal(signal.SIGCONT)
    running.until(lambda line: line.endswith(f"up {daemon.host}"))
    wait_for(lambda: f"{daemon.host} is answering" in running.stderr)


def test_hosts_named_in_a_rule(daemon, start_daemon):
    other = start_daemon()
    done = run("pmie", "-v", "-s", 1, "--format", "json", "-h", daemon.host,
               input=f"sum_host metricd.pid :'{daemon.host}' :'{other.host}';")
    assert json_lines(done.stdout)[0]["values"][0]["value"] == daemon.pid + other.pid


def test_it_waits_for_the_daemon_and_for_a_metric(pmie, daemon):
    daemon.stop()
    running = pmie('toy.late == 0 -> print "there";')
    wait_for(lambda: "cannot be checked" in running.stderr)
    assert "cannot be checked" in run("pmie", "-C", "-h", daemon.host, input="toy.late;", status=1).stderr
    daemon.start()
    wait_for(lambda: "1:1: toy.late: Unknown metric name" in running.stderr)
    run("pmstore", "-f", "-h", daemon.host, "toy.control.add", "late")
    assert running.line().endswith("there")


def test_failing_metrics_and_missing_instances_are_reported_once(daemon):
    done = run("pmie", "-t", "20ms", "-s", 4, "-h", daemon.host, input="toy.type.too_big; toy.item.level #c;",
               status=1)
    assert done.stderr.count("toy.type.too_big has no values") == done.stderr.count('has no instance "c"') == 1
    assert 'has no instance "c"' in run("pmie", "-C", "-h", daemon.host, input="toy.item.level #c;", status=1).stderr


def test_reload(pmie, daemon, puppet, folder):
    kept = f'{HIGH} -> print 1 hour "high" recovered -> print "%i is well";\n'
    running = pmie(kept + 'sum_inst toy.item.level > 0 -> print "old";')
    running.until(lambda line: line.endswith("high"))
    for count, wrong in enumerate(["toy.uid >;", "toy.iud > 0;", "toy.item.level > 1 sec;", ""], 1):
        (folder / "rules").write_text(wrong)
        running.process.send_signal(signal.SIGHUP)
        wait_for(lambda: running.stderr.count("keeping the old rules") == count)
    wait_for(lambda: reported(daemon, "failed_reloads") == [4])
    assert running.line().endswith("old")

    (folder / "rules").write_text('sum_inst toy.item.level > 0 -> print "new";\n' + kept)
    running.process.send_signal(signal.SIGHUP)
    assert running.until(lambda line: not line.endswith("old")).endswith("new")
    assert [running.line()[-3:] for _ in range(3)] == ["new"] * 3, "the hold-off is kept"
    puppet.list_items({"a": 1})
    assert running.until(lambda line: not line.endswith("new")).endswith("a is well")
    assert running.stop() == 0


def test_samples_outlast_a_reload_that_drops_a_rule_which_shared_them(pmie, folder):
    kept = "kept = 2 * min_sample toy.reads @0..4 > 0;"
    running = pmie("gone = min_sample toy.reads @0..4 > 0;" + kept, "-v")
    running.until(lambda line: line == "kept: true")
    (folder / "rules").write_text("new = max_sample toy.reads @0..4 > 0;" + kept)
    running.process.send_signal(signal.SIGHUP)
    assert running.until(lambda line: line.startswith("new")) == "new: true"
    assert running.line() == "kept: true"


def test_a_log_file_puts_it_in_the_background(daemon, folder):
    log = folder / "log"
    run("pmie", "-l", log, "-h", daemon.host, input="toy.uid >;", status=1)
    run("pmie", "-l", log, "-T", "1m", "--format", "json", "-h", daemon.host, input=f'{HIGH} -> print "%i";')
    pid = wait_for(lambda: reported(daemon, "pid"))[0]
    try:
        assert json.loads(wait_for(log.read_text))["text"] == "a"
        maps = Path(f"/proc/{pid}/maps").read_text()
        assert "libcurl" not in maps and "libpcre2" not in maps
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not reported(daemon, "pid"))
