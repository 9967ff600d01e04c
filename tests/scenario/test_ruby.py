"""runtime-vm against real Ruby processes."""

import os
import subprocess
from pathlib import Path

import pytest

from rig.programs import BUILD, wait_for
from rig.targets import Target, freeze, thaw

PROBE = BUILD / "lib/metricd/ruby/metricd_probe.rb"
# It waits as servers do, in select: in a read that blocks, rbtrace could not reach it.
CONSOLE = """$0 = "/srv/shop --key=secret"; $stdout.sync = true; puts "ready"
             puts eval($_).inspect while IO.select([$stdin]) && gets"""
# A worker lives until the pipe closes, which is when its parent ends.
FORK = "r, $w = IO.pipe; fork { $w.close; %s; r.read }"

RACTORS = """Warning[:experimental] = false; def result(r) = r.respond_to?(:value) ? r.value : r.take; \
             def churn(n) = (goal = GC.count + n; Array.new(100) { +'x' } until GC.count >= goal; GC.count)"""


@pytest.fixture
def probed(folder, each_ruby):
    return {**os.environ, "RUBYOPT": f"-w -r{PROBE}", "METRICD_RUBY_DIRECTORY": str(folder)}


@pytest.fixture
def ruby(request, folder):  # which must outlast the processes that write to it
    def start(*flags, **options):
        # No other Ruby than Debian's has the rbtrace gem.
        process = Target("/usr/bin/ruby" if "-rrbtrace" in flags else "ruby", *flags, "-e", CONSOLE, **options)
        request.addfinalizer(process.kill)
        assert process.answer() == "ready"
        return process

    return start


@pytest.fixture
def observe(start_daemon, folder):
    def start(timeout="40s", **settings):
        return start_daemon(**{"runtime-vm": {"ruby": {"directory": folder, "containers": False, **settings},
                                              "timeout": timeout}})

    return start


def by_pid(daemon, name):
    return {int(instance.split()[0]): value for instance, value in daemon.fetch(name).values.items()}


def test_ruby_collections_are_counted_exactly_and_samples_age(ruby, probed, observe, folder):
    process = ruby(env=probed)
    daemon = observe()
    process.ask("GC.start")
    before = {name: by_pid(daemon, f"ruby.gc.{name}")[process.pid] for name in ("count", "major", "minor")}
    process.ask("17.times { GC.start }; 5.times { GC.start(full_mark: false) }")
    assert {name: by_pid(daemon, f"ruby.gc.{name}")[process.pid] - before[name] for name in before} == {
        "count": 22, "major": 17, "minor": 5}

    metrics = daemon.fetch_all("ruby")
    assert metrics["ruby.version"].values == {f"{process.pid} shop": process.ask("RUBY_VERSION").strip('"')}
    newer = {"ruby.gc.marking_time", "ruby.gc.sweeping_time", "ruby.rbtrace.up", "ruby.rbtrace.error"}
    assert {name for name, metric in metrics.items() if not metric.values} <= newer
    wait_for(lambda: by_pid(daemon, "ruby.sample.age")[process.pid] > 0.5, "the sample to age")
    assert "METRICD_RUBY_OBJECTS=1" in daemon.fetch("ruby.objectspace.count").warning

    assert process.finish() == 0
    assert by_pid(daemon, "ruby.gc.count") == {} and not list(folder.glob("metricd-ruby-*/*"))


def test_ruby_keeps_up_with_collections_that_nobody_asked_for(ruby, probed, observe):
    process = ruby(env=probed)
    daemon = observe()
    count = int(process.ask("goal = GC.count + 50; Array.new(100) { +'x' } until GC.count >= goal; GC.count"))
    assert count - 1 <= by_pid(daemon, "ruby.gc.count")[process.pid] <= count + 1  # it sweeps lazily


def test_ruby_no_collection_of_a_long_burst_is_left_out(ruby, probed, observe):
    process = ruby(env=probed)
    count = int(process.ask("600.times { GC.start(full_mark: false) }; GC.count"))
    assert by_pid(observe(), "ruby.gc.count") == {process.pid: count}


def test_ruby_collections_in_ractors_are_counted_while_they_run_and_after(ruby, probed, observe):
    process = ruby(env=probed)
    daemon = observe()
    process.ask(RACTORS + "; GC.start")
    # The main Ractor only waits, so it is never the one to run a finalizer.
    count = int(process.ask("2.times.map { Ractor.new { churn(40) } }.map { result(_1) }.max"))
    assert count - 1 <= daemon.fetch("ruby.gc.count").values[f"{process.pid} shop"] <= count + 1

    process.ask("$parked = Ractor.new { churn(20); Ractor.receive }; nil")
    wait_for(lambda: by_pid(daemon, "ruby.gc.count")[process.pid] >= count + 19, "the Ractor's collections")
    wait_for(lambda: int(process.ask("GC.start; GC.count")) == by_pid(daemon, "ruby.gc.count")[process.pid],
             "the main Ractor's collections")
    assert process.ask("$parked.send(7); result($parked)") == "7" and process.finish() == 0


def test_ruby_collections_during_a_report_hide_none_that_follow(ruby, probed, observe):
    process = ruby(env=probed)
    daemon = observe()
    # $held stands for a stale word on the stack, which keeps the probe's object alive while it writes one report.
    process.ask("$once = false; ObjectSpace.singleton_class.prepend(Module.new { "
                "def define_finalizer(object, *) = ($held = object if $once; super) }); nil")
    process.ask("File.singleton_class.prepend(Module.new { def rename(*) = "
                "(($once = false; Thread.new { 4.times { GC.start(full_mark: false) } }.join; $held = nil) if $once; "
                "super) }); nil")
    count = int(process.ask("GC.start; $once = true; GC.start; GC.count"))
    assert by_pid(daemon, "ruby.gc.count") == {process.pid: count}
    count = int(process.ask("5.times { GC.start(full_mark: false) }; GC.count"))
    assert by_pid(daemon, "ruby.gc.count") == {process.pid: count}


def test_ruby_other_ractors_neither_evaluate_expressions_nor_see_the_heap_walked(ruby, probed, observe, folder):
    (folder / "jobs.rb").write_text("{count: ($jobs if defined?($jobs))}")
    process = ruby(env={**probed, "METRICD_RUBY_OBJECTS": "1", "METRICD_RUBY_EXPRESSIONS": str(folder)})
    daemon = observe()
    process.ask(RACTORS + "; $jobs = 7; $parked = Ractor.new { Ractor.receive }; nil")
    spy = f"def count_objects(*) = (File.write('{folder}/walked', ''); super)"
    process.ask(f"ObjectSpace.singleton_class.prepend(Module.new {{ {spy} }}); nil")
    wait_for(lambda: process.ask("GC.start") and daemon.fetch("ruby.expression.number").values, "the expression")
    count = int(process.ask("result(Ractor.new { churn(150) })"))
    assert by_pid(daemon, "ruby.gc.count")[process.pid] >= count - 1
    assert daemon.fetch("ruby.expression.number").values == {f"{process.pid}/jobs/count": 7}
    assert daemon.fetch("ruby.expression.error").values == {} and not (folder / "walked").exists()
    process.ask("$parked.send(0); result($parked)")
    wait_for(lambda: process.ask("GC.start") and (folder / "walked").exists(), "the walk, once it is safe")


def test_ruby_forked_workers_are_found_and_killed_ones_go(ruby, probed, observe):
    parent = ruby(env=probed)
    daemon = observe()
    parent.ask("GC.start")
    base = by_pid(daemon, "ruby.gc.major")[parent.pid]
    idle = int(parent.ask(FORK % ""))
    busy = int(parent.ask("$first = $w; " + FORK % "$first.close; 9.times { GC.start }"))
    wait_for(lambda: by_pid(daemon, "ruby.gc.major") == {parent.pid: base, idle: base, busy: base + 9}, "the workers")
    parent.ask(f"Process.kill(:KILL, {idle})")
    wait_for(lambda: set(by_pid(daemon, "ruby.gc.count")) == {parent.pid, busy}, "the killed worker to go")


def test_ruby_objects_are_counted_on_request(ruby, probed, observe):
    process = ruby(env={**probed, "METRICD_RUBY_OBJECTS": "1", "METRICD_RUBY_INTERVAL": "0.05"})
    daemon = observe()
    process.ask("$kept = Array.new(12345) { |n| Complex(n, 1) }; nil")
    wait_for(lambda: 12345 <= daemon.fetch("ruby.objectspace.count").values.get(f"{process.pid}/COMPLEX", 0) < 12350)
    assert "ruby.objectspace.count" not in daemon.fetch_all("ruby")


@pytest.mark.parametrize("script, status, output", [
    ("t = Time.now; GC.start; sleep 0.2; p Time.now - t >= 0.2, Thread.list.size", 0, "true\n1\n"),
    ("at_exit { p $!.status }; GC.start; exit 3", 3, "3\n"),
    ("begin; Queue.new.pop; rescue Exception => e; p e.class; end", 0, "fatal\n"),
    ("Process.wait(fork { GC.start; exit 4 }); p $?.exitstatus", 0, "4\n"),
    (RACTORS + "; p result(Ractor.new { churn(10); 5 }), Thread.list.size", 0, "5\n1\n"),
    (RACTORS + "; Ractor.new { loop { churn(1) } }; churn(10); exit 3", 3, ""),
    ("GC.stress = true; 20.times { Object.new }; GC.stress = false; p GC.count < 400", 0, "true\n"),
    ("'a' =~ /a/; Signal.trap(:USR1) { GC.start }; Process.kill(:USR1, $$); sleep 0.05; p $~[0], $!", 0, '"a"\nnil\n'),
])
@pytest.mark.parametrize("directory", [".", "absent"])
def test_ruby_probe_changes_nothing_that_the_program_sees(probed, folder, script, status, output, directory):
    done = subprocess.run(["ruby", "-e", script], env={**probed, "METRICD_RUBY_DIRECTORY": str(folder / directory)},
                          capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (status, output, "")


def test_ruby_files_that_are_stale_or_not_the_process_s_own_are_passed_over(ruby, probed, observe, folder):
    process, plain = ruby(env=probed), ruby()
    daemon = observe()
    real, = folder.glob("metricd-ruby-*/*")
    other = real.with_name(str(plain.pid))
    own = f"start {Path(f'/proc/{plain.pid}/stat').read_text().rpartition(')')[2].split()[19]}\ncount 5\n"

    def seen(make):
        other.unlink(missing_ok=True)
        make()
        found = by_pid(daemon, "ruby.gc.count")
        assert process.pid in found
        return found.get(plain.pid)

    (folder / "elsewhere").write_text(own)
    assert seen(lambda: other.write_text(own)) == 5
    assert seen(lambda: other.write_text("start 1\ncount 5\n")) is None
    assert seen(lambda: other.write_text(own.replace("count 5", "count -5 \0\xff"))) is None
    assert seen(lambda: other.write_text(own + " " * 20000)) is None
    assert seen(lambda: other.symlink_to(folder / "elsewhere")) is None
    assert seen(lambda: os.mkfifo(other)) is None
    if os.geteuid() == 0:
        assert seen(lambda: other.write_text(own) and os.chown(other, 12345, 12345)) is None


def test_ruby_rbtrace_reaches_a_process_and_its_workers(ruby, observe, folder):
    process, plain = ruby("-rrbtrace"), ruby()
    plain.ask("trap(:URG) { $signalled = true }")
    worker = int(process.ask("GC.disable; " + FORK % ""))  # answering us makes garbage too
    (folder / "pid").write_text(f"{process.pid}\n")
    daemon = observe(rbtrace=[{"name": "web", "pid_file": folder / "pid", "workers": True}, {"pid": plain.pid}])
    before = by_pid(daemon, "ruby.gc.major")
    for _ in range(20):
        assert daemon.fetch("ruby.rbtrace.up").values["web"] == 1
    assert process.ask("$kept = Array.new(12345) { |n| Complex(n, 1) }; :silent") == ":silent"
    middle = int(process.ask("GC.stat(:major_gc_count)"))
    process.ask("11.times { GC.start }")
    assert by_pid(daemon, "ruby.gc.major") == {process.pid: middle + 11, worker: before[worker]}
    assert 12345 <= daemon.fetch("ruby.objectspace.count").values[f"{process.pid}/COMPLEX"] < 12350
    assert daemon.fetch("ruby.rbtrace.error").values == {
        "web": "", str(plain.pid): f"process {plain.pid} has not loaded rbtrace"}
    assert plain.ask("$signalled") == "nil" and not Path(f"/tmp/rbtrace-{process.pid}.sock").exists()
    process.ask("$w.close; Process.wait")
    assert process.finish() == 0  # which removes its queue


def test_ruby_rbtrace_follows_ractors_but_does_not_walk_the_heap_beside_them(ruby, observe, folder):
    process = ruby("-rrbtrace")
    daemon = observe(rbtrace=[{"name": "web", "pid": process.pid}])
    count = int(process.ask(RACTORS + "; $parked = Ractor.new { Ractor.receive }; result(Ractor.new { churn(30) })"))
    metrics = daemon.fetch_all("ruby.gc.count", "ruby.objectspace.count")
    assert count <= metrics["ruby.gc.count"].values[f"{process.pid} shop"] <= count + 2
    assert metrics["ruby.objectspace.count"].values == {} and "Ractor" in metrics["ruby.objectspace.count"].warning
    process.ask("$parked.send(0); result($parked)")
    wait_for(lambda: daemon.fetch("ruby.objectspace.count").values, "the walk, once it is safe")
    assert process.finish() == 0


@pytest.mark.parametrize("work, reason", [
    ("churn(1)", "its main thread is blocked"),
    ("ObjectSpace.define_finalizer(Object.new, proc {}); churn(2)", "the probe can follow Ractors"),
], ids=["unanswered", "taken up by the Ractor"])
def test_ruby_rbtrace_gives_no_standing_count_while_only_a_ractor_works(ruby, observe, folder, work, reason):
    process = ruby("-rrbtrace")
    process.ask(RACTORS + f"; $stderr.reopen('{folder}/stderr', 'w'); nil")
    daemon = observe("4s", rbtrace=[{"name": "web", "pid": process.pid}])
    wait_for(lambda: by_pid(daemon, "ruby.gc.count"), "the first answer")
    loop = f"sleep 0.1; puts :working; $stdout.flush; until File.exist?('{folder}/stop') do {work} end"
    assert process.ask(f"result(Ractor.new {{ {loop} }}); :done") == "working"
    wait_for(lambda: by_pid(daemon, "ruby.gc.count") == {}, "the old count to go", patience=20)
    for _ in range(5):
        assert reason in daemon.fetch("ruby.rbtrace.error").values["web"]
    (folder / "stop").touch()
    assert process.answer() == ":done" and process.finish() == 0
    assert (folder / "stderr").read_text().count("in `eval_context'") <= 2, "one question's failure, and no more"


def test_ruby_rbtrace_frozen_process_delays_no_other(ruby, probed, observe):
    frozen, other = ruby("-rrbtrace"), ruby(env=probed)
    daemon = observe("4s", rbtrace=[{"name": "web", "pid": frozen.pid}])
    wait_for(lambda: set(by_pid(daemon, "ruby.gc.count")) == {frozen.pid, other.pid})
    freeze(frozen.pid)
    for _ in range(5):
        metrics = daemon.fetch_all("ruby")
        assert metrics["ruby.rbtrace.up"].values == {"web": 0} and len(metrics["ruby.gc.count"].values) == 2
    assert by_pid(daemon, "ruby.sample.age")[frozen.pid] > 2
    queues = [line.split() for line in Path("/proc/sysvipc/msg").read_text().splitlines()]
    assert [queue[4] for queue in queues if queue[0] == str(-frozen.pid)] == ["3"], "one question, and no more"
    thaw(frozen.pid)
    wait_for(lambda: daemon.fetch("ruby.rbtrace.up").values == {"web": 1}, "it to be back")
    assert frozen.finish() == 0
