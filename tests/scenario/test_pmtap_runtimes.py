"""pmtap with real Ruby programs, JVMs and Erlang nodes."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from rig.pmtap import Results, tap
from rig.programs import BUILD, PATIENCE, environment, program, run, wait_for
from rig.targets import TARGETS, Target, write_secret

# Only the collections that it asks for take place.
WORK = "GC.disable; %d.times { GC.start }; %d.times { Object.new }"
CONSOLE = '$stdout.sync = true; puts "ready"; puts eval($_).inspect while IO.select([$stdin]) && gets'


@pytest.fixture
def out(folder):
    return folder / "run"


@pytest.fixture
def started(request):
    def start(*command, **options):
        process = Target(*command, **options)
        request.addfinalizer(process.kill)
        return process

    return start


def test_pmtap_counts_the_collections_and_allocations_of_ruby_exactly(each_ruby, folder):
    idle, _ = tap(folder / "idle", "ruby", "-e", WORK % (0, 1))
    busy, done = tap(folder / "busy", "ruby", "-rjson", "-e", WORK % (37, 500001) + "; puts GC.stat.to_json")
    exact, summary = tap(folder / "exact", "ruby", "-e", WORK % (37, 500001))
    assert (idle.summary["collections"], exact.summary["collections"]) == (0, 37)
    assert idle.summary["allocations"] < 200, "Ruby makes a few objects as it compiles the program"
    assert 500000 <= exact.summary["allocations"] - idle.summary["allocations"] <= 500005
    assert "collections 37" in summary.stderr and exact.taps == {"procstat", "gcstat", "objspace"}
    assert exact.last("objspace")["T_OBJECT"] - idle.last("objspace")["T_OBJECT"] == pytest.approx(500000, abs=1000)

    own, last = json.loads(done.stdout), busy.last("gcstat")
    assert list(last) == ["elapsed", "timestamp", "pid", "age", *own]
    assert (last["count"], last["major_gc_count"]) == (own["count"], own["major_gc_count"])
    assert 0 <= last["total_allocated_objects"] - own["total_allocated_objects"] < 200
    assert f"value {own['count']}" in run("pminfo", "-a", folder / "busy", "-O", "-0", "-f", "ruby.gc.count").stdout


@pytest.mark.parametrize("script, status, output", [
    ("t = Time.now; GC.start; sleep 0.4; p Time.now - t >= 0.4", 0, "true\n"),
    ("3.times { Thread.new { GC.start; sleep 0.1 } }; (Thread.list - [Thread.main]).each(&:join); p Thread.list.size",
     0, "1\n"),
    ("fork { GC.start; exit 4 }; fork { exit! 5 }; p Process.waitall.map { _2.exitstatus }.sort", 0, "[4, 5]\n"),
    ("begin; Queue.new.pop; rescue Exception => e; p e.class; end", 0, "fatal\n"),
    ("x = 1; at_exit { p $!.status, x }; GC.start; exit 3", 3, "3\n1\n"),
])
def test_pmtap_changes_nothing_that_ruby_does(each_ruby, out, script, status, output):
    _, done = tap(out, "-q", "-t", "0.01", "--tap", "mine={x: (x = 2)}", "ruby", "-w", "-e", script, status=status)
    assert (done.stdout, done.stderr) == (output, "")


def test_pmtap_follows_ruby_through_its_ractors(each_ruby, started, out):
    script = f"""Warning[:experimental] = false; GC.disable; first = GC.count
        worker = Ractor.new {{ {WORK % (300, 200000)}; puts "collected"; $stdout.flush; Ractor.receive }}
        gets; worker.send(0); worker.respond_to?(:value) ? worker.value : worker.take; p GC.count - first"""
    pmtap = started(program("pmtap"), "-q", "-o", out, "-t", "0.05", "ruby", "-w", "-e",
                    script.replace("GC.start", "GC.start(full_mark: false)"), env=environment())
    results = Results(out)
    assert pmtap.answer() == "collected"
    wait_for(lambda: results.last("gcstat").get("count", 0) >= 300, "the collections, while the program runs")
    own = int(pmtap.ask(""))  # which has any that Ruby makes as the first Ractor starts
    assert pmtap.finish() == 0
    assert results.summary["collections"] == own and 198000 <= results.summary["allocations"] < 203000


def test_pmtap_adds_up_forked_workers_however_they_end(each_ruby, out):
    script = WORK % (2, 0) + f"""; $stdout.sync = true; p $$
        3.times {{ p Process.wait(fork {{ {WORK % (5, 100000)} }}) }}
        p Process.wait(fork {{ 4.times {{ GC.start }}; Process.kill(:KILL, $$) }})"""
    results, done = tap(out, "-t", "0.02", "ruby", "-e", script)
    assert results.summary["collections"] == 2 + 3 * 5 + 4
    assert 300000 <= results.summary["allocations"] < 300500
    parent, *workers = map(int, done.stdout.split())
    counts = {line["pid"]: line["count"] for line in results.lines("gcstat")}
    assert [counts[pid] - counts[parent] for pid in workers] == [5, 5, 5, 4] and results.last("gcstat")["pid"] == parent


@pytest.mark.parametrize("command", [["rake", "import"], ["ruby", "-S", "rake", "import"]], ids=["loaded", "exec"])
def test_pmtap_works_through_bundle_exec_and_rake(each_ruby, folder, out, command):
    (folder / "Gemfile").write_text('gem "rake"\n')
    (folder / "Rakefile").write_text(f'task(:import) {{ $rows = 41; 60.times {{ GC.start }}; puts GC.count, $$\n'
                                     f'ruby "-e", "{WORK % (0, 2000000)}", verbose: false }}\n')
    env = {"HOME": str(folder), "RUBYOPT": "-W0"}
    subprocess.run(["bundle", "install", "--local", "--quiet"], cwd=folder, env=environment(**env), check=True)
    results, done = tap(out, "--tap", "job={rows: $rows}", "--", "bundle", "exec", *command, cwd=folder, env=env)
    count, pid = map(int, done.stdout.split())
    assert results.last("gcstat")["pid"] == pid and count <= results.last("gcstat")["count"] <= count + 2
    assert results.last("job")["rows"] == 41 and results.summary["allocations"] > 2000000


def test_pmtap_records_what_expressions_give(each_ruby, out):
    expression = r'{size: CACHE.size, "a b\"" => "é\n%\xff", deep: {on: true, share: 0.25}, none: nil, pid: 2**60}'
    results, done = tap(out, "--tap", f"cache={expression}", "--tap", "plain=6 * 7", "--tap", "wrong=Absent.size",
                        "--tap", "unparsed={", "ruby", "-e", "CACHE = [1, 2, 3]")
    assert dict(list(results.last("cache").items())[4:]) == {
        "size": 3, "deep_on": 1, "deep_share": 0.25, 'a b"': "é\n%\\xff", "_pid": str(2**60)}
    assert results.last("plain")["value"] == 42 and {"gcstat", "procstat"} < results.taps
    assert "tap wrong: NameError: uninitialized constant Absent" in done.stderr and "tap cache" not in done.stderr
    assert "tap unparsed: SyntaxError" in done.stderr
    assert "tap gcstat had no values: no Ruby" in tap(out / "none", "--tap", "gcstat", "true")[1].stderr


def test_pmtap_can_have_a_thread_report_between_collections(each_ruby, started, out):
    pmtap = started(program("pmtap"), "-o", out, "-t", "0.05", "--ruby-thread", "--tap", "mine={n: $n}", "ruby", "-e",
                    "GC.disable; " + CONSOLE, env=environment())
    pmtap.answer()
    pmtap.ask("$n = 5")
    wait_for(lambda: Results(out).last("mine").get("n") == 5, "the new value")
    scratch = Path(json.loads(pmtap.ask("ENV['METRICD_RUBY_DIRECTORY']")))
    assert scratch.is_dir() and pmtap.finish() == 0 and not scratch.exists()


def test_pmtap_reads_running_ruby_through_rbtrace_only_if_asked(started, folder, out):
    traceable, plain = started("ruby", "-rrbtrace", "-e", CONSOLE), started("ruby", "-e", CONSOLE)
    assert traceable.answer() == plain.answer() == "ready"
    results, done = tap(folder / "unasked", "-p", traceable.pid, "-s", 1)
    assert "has loaded rbtrace, so add --rbtrace" in done.stderr and results.taps == {"procstat"}
    for more in ["--tap", "gcstat"], ["--rbtrace"]:
        assert f"process {plain.pid} has not loaded rbtrace" in tap(out, "-p", plain.pid, *more, status=1)[1].stderr

    traceable.ask("GC.disable; $jobs = 7")
    pmtap, results = started(program("pmtap"), "-o", out, "-p", traceable.pid, "--rbtrace", "-t", "0.1", "--tap",
                             "queue={jobs: $jobs, note: '\"#{x}'}", env=environment()), Results(out)
    wait_for(lambda: results.lines("gcstat"), "the first line")
    count = int(traceable.ask("11.times { GC.start }; GC.count"))
    pmtap.process.terminate()
    assert pmtap.process.wait(PATIENCE) == 0, pmtap.output
    assert (results.last("gcstat")["count"], results.summary["collections"]) == (count, 11)
    assert (results.last("queue")["jobs"], results.last("queue")["note"]) == (7, '"#{x}')
    assert results.last("objspace")["T_STRING"] > 0
    assert traceable.finish() == 0  # which removes its queue


def test_pmtap_reads_running_ruby_that_has_the_probe(each_ruby, started, out):
    # It has a /dev/shm of its own, as in a container.
    script = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh")
    if subprocess.run([*script, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs mount namespaces")
    process = started(*script, "ruby", "-r", BUILD / "lib/metricd/ruby/metricd_probe.rb", "-e", CONSOLE)
    process.answer()
    count = int(process.ask("GC.disable; GC.start; GC.count"))
    results, done = tap(out, "-q", "-p", process.pid, "-s", 1)
    assert (results.taps, results.last("gcstat")["count"], done.stderr) == ({"procstat", "gcstat"}, count, "")


def test_pmtap_follows_its_own_jvm_to_the_end(each_jdk, started, folder, out):
    java = ["java", "-Xmx64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", TARGETS, "Collect"]
    other = started(*java)
    assert other.answer() == "ready"
    pmtap, results = started(program("pmtap"), "-o", out, "-t", "0.2", *java, env=environment()), Results(out)
    assert pmtap.answer() == "ready"
    wait_for(lambda: results.lines("jvm"), "the JVM to be found")
    assert pmtap.ask("13 0") == "done" and pmtap.finish() == 0
    assert results.summary["collections"] == results.last("jvm")["gc_count"] == 13
    assert results.taps == {"procstat", "jvm"} and other.pid not in {line["pid"] for line in results.lines("jvm")}
    assert [line["running"] for line in results.lines("jvm")].count(0) == 1

    attached, _ = tap(folder / "attached", "-p", other.pid, "-s", 1)
    assert attached.last("jvm")["pid"] == other.pid
    assert attached.last("jvm")["space_capacity[eden]" if each_jdk.version else "space_used[eden]"] > 0
    assert other.finish() == 0


@pytest.mark.parametrize("collector", ["Z", "Shenandoah"])
def test_pmtap_takes_no_concurrent_work_of_a_jvm_for_pauses(each_jdk, started, out, collector):
    pmtap = started(program("pmtap"), "-o", out, "-t", "0.2", "java", "-Xmx512m", f"-XX:+Use{collector}GC",
                    "-XX:TieredStopAtLevel=1", "-cp", TARGETS, "Collect", env=environment())
    results = Results(out)
    assert pmtap.answer() == "ready"
    wait_for(lambda: results.lines("jvm"), "the JVM to be found")
    assert pmtap.ask("5 0") == "done"
    pauses = int(pmtap.ask("own").split()[0])
    assert pmtap.finish() == 0 and results.last("jvm")["safepoint_count"] >= pauses > 5
    if collector == "Z":
        assert results.summary["collections"] == pauses
    else:
        assert results.summary.get("collections") is None and "gc_time" not in results.last("jvm")


@pytest.mark.parametrize("collector", ["Shenandoah", "Serial"])
def test_pmtap_gives_no_sum_that_leaves_a_runtime_out(each_jdk, started, out, collector):
    java = f"java -Xmx64m -XX:+Use{collector}GC -XX:TieredStopAtLevel=1 -cp {TARGETS} Collect"
    pmtap = started(program("pmtap"), "-o", out, "-t", "0.2", "sh", "-c", f"ruby -e '{WORK % (3, 1)}'; {java}",
                    env=environment())
    results = Results(out)
    assert pmtap.answer() == "ready"
    wait_for(lambda: results.lines("jvm") and results.lines("gcstat"), "both to be found")
    assert pmtap.ask("5 0") == "done" and pmtap.finish() == 0
    summary = results.summary
    if collector == "Shenandoah":
        assert (summary["collections"], summary["gc_time"]) == (None, None)
    else:
        assert summary["collections"] == 3 + 5
    assert summary["allocations"] is None, "no JVM counts them"


def test_pmtap_records_an_erlang_node_with_mnesia(started, cluster, folder, out):
    node = cluster.start("ledger")
    node.eval("ledger:start()")
    env = {"ERL_EPMD_PORT": str(cluster.port)}
    pmtap, results = started(program("pmtap"), "-o", out, "-t", "0.1", "--node", node.name, "--cookie-file",
                             cluster.cookie_file.name, cwd=folder, env=environment(**env)), Results(out)
    wait_for(lambda: results.lines("mnesia"), "the first line")
    node.eval("ledger:commit(25)")
    pmtap.process.send_signal(signal.SIGINT)
    assert pmtap.process.wait(PATIENCE) == 0
    first, *_, last = results.lines("mnesia")
    assert (last["txn_commits"] - first["txn_commits"], last["table_size[account]"]) == (25, 25)
    assert results.taps == {"procstat", "erlang", "mnesia"} and results.summary["pid"] == node.pid
    assert results.last("erlang")["process_count"] > 20 and results.last("procstat")["threads"] > 5

    wrong = write_secret(folder / "wrong", "Guess")
    done = tap(folder / "refused", "--node", node.name, "--cookie-file", wrong, env=env, status=1)[1]
    assert f"node {node.name}: wrong cookie" in done.stderr and not (folder / "refused").exists()
