"""Counts are exact or the loss is reported, and the probed program comes to no harm."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from rig.probes import NOBODY, private_copy, refusal, stap, when_running
from rig.programs import BUILD, PATIENCE, assert_no_sanitizer_report, environment, program, run, wait_for

COUNT = 'global n probe process.function("tick") { n++ }'
SUM = 'global n, sum probe process.function("tick") { n++; sum += long_arg(1) }'


def status_of(pid, key):
    return re.search(rf"{key}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text()).group(1)


def code_of(shop):
    """The program's instructions, as they are in memory now."""
    bounds = re.search(r"(\w+)-(\w+) r-xp .*/shop\n", Path(f"/proc/{shop.pid}/maps").read_text()).groups()
    start, end = (int(word, 16) for word in bounds)
    with open(f"/proc/{shop.pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def test_a_million_calls_from_four_threads(bpf, folder):
    # The buffer holds them all, so that a busy machine cannot make this lose any.
    done = stap(SUM, "-s", 64, "-c", f"{private_copy(folder, 'shop')} threads 4 250000", timeout=600)
    assert (done.stdout, done.stderr) == (f"n=1000000\nsum={4 * sum(range(250000))}\n", "")


def test_threads_under_ptrace_miss_no_call_and_no_return(folder):
    done = stap(SUM + ' global returned probe process.function("tick").return { returned += $return - $number }',
                "--engine", "ptrace", "-c", f"{private_copy(folder, 'shop-O2')} threads 4 1000", timeout=600)
    assert done.stdout == f"n=4000\nsum={4 * sum(range(1000))}\nreturned=4000\n"


def overflow(open_shop, watch, script, *options):
    """100000 calls come while pmstap is stopped, and its buffer holds a third of them."""
    shop = open_shop()
    watcher = when_running(watch("pmstap", "-v", "-s", 1, "-x", shop.pid, "-e", script, *options))
    watcher.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: status_of(watcher.process.pid, "State") == "T")
    shop.order("threads 4 25000")
    shop.close()
    watcher.process.send_signal(signal.SIGCONT)
    watcher.process.wait(PATIENCE)
    return watcher


def test_a_plain_count_is_exact_even_when_the_buffer_is_full(bpf, open_shop, watch):
    watcher = overflow(open_shop, watch, COUNT)
    assert watcher.stop() == 0 and watcher.line() == "n=100000"


def test_lost_events_fail_the_run(bpf, open_shop, watch):
    watcher = overflow(open_shop, watch, SUM)
    assert watcher.stop() == 1 and re.search(r"pmstap: \d+ events were lost", watcher.stderr)


def test_lost_events_that_are_allowed_are_counted_exactly(bpf, open_shop, watch):
    watcher = overflow(open_shop, watch, SUM, "-DMAXSKIPPED=1000000")
    assert watcher.stop() == 0
    lost = int(re.search(r"warning: (\d+) events were lost", watcher.stderr).group(1))
    assert lost > 0 and int(watcher.line().removeprefix("n=")) + lost == 100000


def test_returns_from_deep_recursion_are_seen_or_reported(engine, folder):
    done = stap('probe process.function("descend").return { printdln(" ", $depth, $return) }', *engine,
                "-c", f"{private_copy(folder, 'shop')} descend 200")
    # The kernel follows the outermost 64 calls, and ptrace follows all.
    missed = 200 - 64 if engine[1] == "bpf" else 0
    assert done.stdout.splitlines() == [f"{depth} {depth}" for depth in range(missed + 1, 201)]
    assert re.findall(r"(\d+) returns were not seen", done.stderr) == ([str(missed)] if missed else [])


@pytest.mark.parametrize("step", ["1", "@entry(1)"])
def test_returns_on_another_stack_are_seen_or_reported(folder, step):
    done = stap(f'global n probe process.function("yield").return {{ n += {step} }}', "--engine", "ptrace",
                "-c", f"{private_copy(folder, 'awkward')} switch")
    missed = re.search(r"(\d+) returns were not seen", done.stderr)
    # Of 200 calls, the coroutine's last never returns.
    assert int(done.stdout.removeprefix("n=")) + int(missed.group(1) if missed else 0) in (199, 200)


def test_an_exception_may_cross_a_probed_return(folder):
    done = stap('global sum probe process.function("half").return { sum += 10 + $return }',
                "-c", private_copy(folder, "catcher"))
    assert done.stdout == "caught 3\nsum=33\n"


@pytest.mark.parametrize("options", [[], ["--engine", "bpf"]], ids=["default", "bpf"])
@pytest.mark.parametrize("name, function, reason", [
    ("catcher", "half", "it can throw exceptions"), ("catcher-stripped", "*", "it can throw exceptions"),
    ("awkward", "yield", "it switches stacks"), ("libshop.so", "tick", "it is a library")])
def test_return_probes_that_could_crash_a_program_are_refused(bpf, folder, name, function, reason, options):
    script = f'probe process("{private_copy(folder, name)}").function("{function}").return {{}}'
    assert f"since {reason}" in refusal(script, "-T", "10ms", *options)


def test_a_return_probe_in_a_library_spares_the_exceptions_of_other_processes(bpf, folder, open_shop, watch):
    libc = shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", folder)
    with_it = {"env": {"LD_LIBRARY_PATH": str(folder)}}
    shop = open_shop(**with_it)
    watcher = when_running(watch("pmstap", "-v", "-x", shop.pid, "-e", f"""
        global n probe process("{libc}").{{function("qsort"), function("puts")}}.return {{ n++ }}"""))
    bystander = subprocess.run([private_copy(folder, "catcher")], capture_output=True, text=True, **with_it)
    assert (bystander.returncode, bystander.stdout) == (0, "caught 3\n")
    shop.order("wait")
    assert watcher.stop() == 0 and watcher.line() == "n=1"


def test_returns_in_a_private_c_library_by_wildcard(folder):
    libc = shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", folder)
    script = f'global n probe process("{libc}").{{function("pthread_[cj]*"), function("*setjmp")?}}.return ' \
             "{ n[ppfunc()]++ }"
    command = f"env LD_LIBRARY_PATH={folder} {private_copy(folder, 'shop')} threads 3 1"
    assert re.search(r'pthread_create\w*"\]=3\n', stap(script, "-c", command).stdout)
    assert "ptrace's are safe" in refusal(f'probe process("{libc}").function("vfork").return {{}}')


def end_first_thread(headless):
    pid = int(headless.order("pid")[0])
    headless.order("leave")
    wait_for(lambda: status_of(pid, "State") == "Z", "the first thread to end")


@pytest.mark.parametrize("point", ["process", "process({pid})"])
def test_a_process_whose_first_thread_has_ended(engine, open_shop, watch, point):
    headless, other = open_shop("headless"), open_shop("headless")
    end_first_thread(headless)
    point = point.format(pid=headless.pid)
    everywhere = ["--system-wide"] if engine[1] == "bpf" and point != "process" else []
    watcher = when_running(watch("pmstap", "-v", *engine, *everywhere, "-x", headless.pid, "-e", f"""
        probe {point}.function("tick") {{ printdln(" ", pid(), $number, usymname(addr()), cmdline_str()) }}
        probe {point}.function("tick").return {{ println($return) }}
        probe {point}.function("answer") {{ println("answered") }}"""))
    other.order("tick")
    headless.order("tick")
    assert [watcher.line() for _ in range(3)] == [f"{headless.pid} 6 tick {headless.path}", "7", "answered"]
    assert watcher.stop() == 0 and headless.order("tick") == [] and headless.close() == 0


def test_such_a_process_may_exec(engine, open_shop, watch):
    headless = open_shop("headless")
    end_first_thread(headless)
    watcher = when_running(watch("pmstap", "-v", *engine, "-x", headless.pid, "-e", COUNT))
    for order in "tick", "exec", "tick":
        headless.order(order)
    assert headless.close() == 0 and watcher.line() == "n=2"


def test_a_descendant_is_followed_when_its_first_thread_ends(engine, folder, open_shop, watch):
    app = private_copy(folder, "headless")
    (folder / "parent").write_text(f"#!/bin/sh\n{app}\nexit\n")
    (folder / "parent").chmod(0o755)
    family = open_shop("parent")
    watcher = when_running(watch("pmstap", "-v", *engine, "-x", family.pid, "-e",
                                 f'global n probe process("{app}").function("tick") {{ n++ }}'))
    end_first_thread(family)
    family.order("tick")
    assert family.close() == 0 and watcher.line() == "n=1"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_busy_target_outlives_pmstap(engine, open_shop, watch, how):
    shop = open_shop()
    before = code_of(shop)
    watcher = when_running(watch("pmstap", "-v", *engine, "-x", shop.pid, "-e", """
        global n probe process.function("*").call, process.function("tick").return, process.mark("*"), syscall.* {
            if (++n == 200) println("busy") }""", start_new_session=True))
    assert code_of(shop) != before
    shop.send("threads 4 20000\nchildren 20 100")
    assert watcher.line() == "busy"
    os.killpg(watcher.process.pid, how)
    assert shop.answer() == shop.answer() == []
    wait_for(lambda: status_of(shop.pid, "TracerPid") == "0" and code_of(shop) == before, "the probes to go")
    assert shop.order("sell") == ["price 103"] and shop.close() == 0
    assert watcher.process.wait(PATIENCE) == (0 if how == signal.SIGTERM else -how)


def test_a_command_outlives_pmstap(engine, folder):
    with subprocess.Popen([program("pmstap"), *engine, "-c", private_copy(folder, "shop"), "-e",
                           'probe process.function("price") { println("priced") }'], env=environment(),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pmstap:
        print("sell", file=pmstap.stdin, flush=True)
        assert sorted(pmstap.stdout.readline() for _ in range(3)) == ["done\n", "price 103\n", "priced\n"]
        pmstap.kill()
        assert pmstap.communicate("sell\n", PATIENCE)[0] == "price 103\ndone\n"


def test_job_control_and_signals_reach_a_traced_target(open_shop, watch):
    shop = open_shop()
    watcher = when_running(watch("pmstap", "-v", "--engine", "ptrace", "-x", shop.pid, "-e", COUNT))
    shop.process.send_signal(signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(shop.pid, os.WUNTRACED)[1])
    shop.process.send_signal(signal.SIGCONT)
    shop.order("threads 1 7")
    shop.process.terminate()
    assert shop.close() == -signal.SIGTERM and watcher.line() == "n=7"
    assert watcher.process.wait(PATIENCE) == 0


def test_a_sandboxed_target_is_not_made_to_break_its_rules(folder, watch):
    with subprocess.Popen([private_copy(folder, "awkward"), "sandbox"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as target:
        if not target.stdout.readline():
            pytest.skip("needs seccomp's strict mode, which a filter rules out")
        watcher = when_running(watch("pmstap", "-v", "--engine", "ptrace", "-x", target.pid, "-e", COUNT))
        assert target.communicate("abc", PATIENCE)[0] == "abc" and target.returncode == 0
    watcher.process.wait(PATIENCE)
    assert watcher.line() == "n=3" if watcher.stop() == 0 else "may not map memory" in watcher.stderr


def test_guru_writes(folder):
    command = ["-c", f"{private_copy(folder, 'shop')} sell"]
    script = """probe process.function("price") { $discount += 7; $order->items[0]++; @var("orders_taken@shop.c") = 0 }
                probe process.function("price").return { $return = $return * 10 + @var("orders_taken") }"""
    assert stap(script, "-g", *command).stdout == "price 1111\n"
    assert "guru mode works only on a target" in refusal(script, "-g")
    assert "guru mode works only on a target" in refusal(script, "-g", "--system-wide", *command)
    for place, message in ("$order->customer->flag", "this cannot be set"), ("$coupon[0]", "cannot write at"):
        assert message in refusal(f'probe process.function("price") {{ {place} = 0 }}', "-g", *command)


def test_how_a_command_ends(folder):
    assert "exited with status 3" in refusal("probe end {}", "-c", "sh -c 'exit 3'")
    assert "there is no program no-such" in refusal("probe end {}", "-c", "no-such thing")
    assert "no process 4194304" in refusal("probe end {}", "-x", 4194304)
    assert refusal("probe mistake {}", "-c", f"touch {folder}/ran") and not (folder / "ran").exists()
    assert stap('probe end { print("ended") }', "-T", "10ms", "-c", "sleep 600").stdout == "ended"


def test_a_command_whose_interpreter_is_missing(folder):
    (folder / "script").write_text("#!/no/such/shell\n")
    (folder / "script").chmod(0o755)
    assert refusal("probe end {}", "-c", folder / "script") == \
        f"pmstap: cannot run {folder}/script: its interpreter is missing\n"


def test_a_command_may_begin_with_a_word_of_the_shell(folder):
    assert stap(COUNT, "-c", f"exec {private_copy(folder, 'shop')} threads 1 3").stdout == "n=3\n"
    assert stap("probe end {}", "-c", "umask").stdout == subprocess.getoutput("umask") + "\n"
    assert "exited with status 4" in refusal("probe end {}", "-c", "exit 4")


@pytest.mark.parametrize("script", ['probe begin { print("a") }', 'probe oneshot { printf("%4096d%4096d", 1, 2) }'])
def test_a_full_disk_is_named(script):
    assert refusal(script, "-o", "/dev/full") == "pmstap: cannot write /dev/full: No space left on device\n"


def test_our_own_commands_are_not_probed(bpf, folder, watch):
    app = private_copy(folder, "shop")
    watcher = when_running(watch("pmstap", "-v", "-e",
                                 f'global n probe process("{app}").function("main") {{ n++; system("{app} sell") }}'))
    subprocess.run([app, "x"], check=True)
    assert watcher.line() == "price 103" and watcher.stop() == 0 and watcher.line() == "n=1"


def test_ids_are_those_of_our_pid_namespace(bpf, folder):
    script = 'probe process.begin, process.function("tick") { printdln(" ", pid(), ppid(), target()) }'
    done = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", program("pmstap"), "-e", script, "-c",
                           f"{private_copy(folder, 'shop')} children 1 1"], capture_output=True, text=True,
                          env=environment(), timeout=PATIENCE)
    assert (done.stderr, done.stdout) == ("", "2 1 2\n3 2 2\n3 2 2\n")


@pytest.fixture
def as_nobody(as_root, folder):
    """Runs a copy of pmstap, since the build may lie where other users cannot go."""
    (folder / "bin").mkdir()
    (folder / "lib").mkdir()
    shutil.copy(program("pmstap"), folder / "bin")
    shutil.copy(BUILD / "lib/libmetric.so.1", folder / "lib")

    def start(script, *options, capabilities=None):
        granted = [f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"] if capabilities else []
        done = subprocess.run(["setpriv", f"--reuid={NOBODY['user']}", f"--regid={NOBODY['group']}", "--clear-groups",
                               *granted, folder / "bin/pmstap", "-e", script, *map(str, options)],
                              capture_output=True, text=True, cwd=folder, env=environment(), timeout=PATIENCE)
        assert_no_sanitizer_report(done.stderr)
        return done

    return start


def test_an_ordinary_user_gets_ptrace_and_is_told_what_the_rest_needs(as_nobody, folder, open_shop):
    shop = open_shop()
    assert as_nobody(COUNT, "-c", "./shop children 2 5").stdout == "n=10\n"
    for point in 'kernel.trace("sched_process_exec")', "timer.profile", "netfilter.ip.local_in":
        assert "needs root, or CAP_BPF and CAP_PERFMON\n" in as_nobody(f"probe {point} {{}}", "-c", "true").stderr
    assert "CAP_PERFMON; without them it can follow a process of your own, with -c or -x" in \
        as_nobody('probe process("./shop").function("tick") {}').stderr
    assert "needs CAP_SYS_PTRACE" in as_nobody("probe syscall.read {}", "-x", shop.pid).stderr
    assert "this reads the kernel" in as_nobody("probe syscall.read { print(euid()) }", "-c", "true").stderr


def test_a_child_that_may_not_be_probed_runs_on(as_nobody, folder):
    private_copy(folder, "awkward")
    done = as_nobody(COUNT, "-c", "./awkward seal")
    assert (done.stdout, done.returncode) == ("exit 7\n", 1) and "it is not dumpable" in done.stderr


def test_a_program_that_cannot_be_read_is_named(as_nobody, folder):
    private_copy(folder, "shop")
    private_copy(folder, "shop", "secret").chmod(0o711)
    done = as_nobody('global n probe process("./shop").function("price") { n++ }', "-c", "./secret sell; ./shop sell")
    assert (done.stdout, done.returncode) == ("price 103\nprice 103\nn=1\n", 0)
    assert re.fullmatch(r"pmstap: warning: process \d+ \(secret\) is not probed: its program cannot be read.*\n",
                        done.stderr)


def test_a_place_that_another_tool_probes_is_reported(bpf, open_shop, watch):
    shop = open_shop()
    when_running(watch("pmstap", "-v", "-x", shop.pid, "-e", COUNT))
    second = when_running(watch("pmstap", "-v", "--engine", "ptrace", "-x", shop.pid, "-e", COUNT))
    wait_for(lambda: f"process {shop.pid} (shop) is not probed in full" in second.stderr, "the warning")


def test_two_capabilities_are_enough_for_syscalls(bpf, as_nobody, folder):
    private_copy(folder, "shop")
    done = as_nobody("probe syscall.write { println(count) }", "-v", "-c", "./shop write 9 abc",
                     capabilities="+bpf,+perfmon")
    assert done.stdout == "3\n" and "1 by BPF" in done.stderr


def test_a_file_that_is_no_program(folder):
    whole = private_copy(folder, "shop").read_bytes()
    for name, content in {"script": b"#!/bin/sh\n", "cut": whole[:5000], "empty": b""}.items():
        (folder / name).write_bytes(content)
        assert name in run("pmstap", "-L", f'process("{folder}/{name}").function("*")', status=1).stderr
