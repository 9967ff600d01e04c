"""Each kind of probe point, and the variables that it offers."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rig.probes import PROBED, line_of, private_copy, refusal, stap, when_running
from rig.programs import PATIENCE, ROOT, environment, program, run

BUILDS = ["shop", "shop-O2", "shop-fixed", "shop-clang", "shop-clang-O2"]
TOTAL_LINE = line_of("shop.c", "the total is known")
SALE = f"""
    probe process.function("price") {{
        printdln(" ", "entry", $order->id, user_string($order->customer->name), $order->customer->level,
                 $order->customer->flag, $order->customer->debt, $order->box->height, $order->items[2],
                 user_string($order->note), $discount, user_string($coupon), $priced, $orders_taken)
        customer = $order->customer
        printdln(" ", "cast", customer->level, @cast(customer, "customer")->debt, user_int(&$order->box->width),
                 @defined($nothing), @defined($order->id), $order->box$)
    }}
    probe process.statement("price@shop.c:{TOTAL_LINE}") {{ println("statement ", $total) }}
    probe process.function("with_tax").inline {{ println("inlined ", $amount) }}
    probe process.function("price").return {{
        printdln(" ", "return", $return, $$return, $discount, $order->id, @entry($priced + 5), $priced)
    }}
    probe process.provider("shop").mark("sold") {{ printdln(" ", $$name, $arg1, user_string($arg2), $arg3) }}"""
SOLD = ["cast -3 -20 4 0 1 {.width=4, .height=5}", "entry 77 Ada -3 1 -20 5 70 rush -7 SPRING 0 40", "inlined 100",
        "price 103", "return 103 return=0x67 -7 77 5 0", "sold 103 Ada -3", "statement 100"]


def lines_of(script, folder, command, *options, name="shop"):
    return stap(script, *options, "-c", f"{private_copy(folder, name)} {command}").stdout.splitlines()


@pytest.mark.parametrize("build", BUILDS)
def test_variables_of_every_build(engine, folder, build):
    assert sorted(lines_of(SALE, folder, "sell", *engine, name=build)) == SOLD


def test_a_separate_debug_file_and_none(engine, folder):
    app = private_copy(folder, "shop-O2")
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", app, folder / "shop.debug"],
                   check=True)
    subprocess.run(["objcopy", "--strip-debug", "--add-gnu-debuglink=shop.debug", app], cwd=folder, check=True)
    assert sorted(stap(SALE, *engine, "-c", f"{app} sell").stdout.splitlines()) == SOLD

    shutil.copy(PROBED / "shop", folder / "shop.debug")  # of another build
    assert "the program has no debug information" in refusal(SALE, *engine, "-c", f"{app} sell")
    by_symbol = 'probe process.function("pri?e").return { println(@entry(int_arg(2)), " ", returnval()) }'
    assert "-7 103\n" in stap(by_symbol, *engine, "-c", f"{app} sell").stdout
    subprocess.run(["strip", app], check=True)
    assert "it is stripped" in refusal(by_symbol, *engine, "-c", f"{app} sell")


@pytest.mark.parametrize("point, handler, message", [
    ('function("prize")', "", "has no function prize; did you mean price?"),
    ('function("price")', "x = $cupon", "there is no $cupon at process"),
    ('function("price")', "x = $order->costumer", "struct order has no member costumer; did you mean customer?"),
    ('function("price")', "x = $discount->x", "int has no members"),
    ('function("price")', "x = $return", "it is not a .return probe"),
    ('function("price")', "x = $total", "$total was optimised out"),
    ('function("price")', "x = @entry(1)", "@entry belongs in a .return probe"),
    ('function("price")', "$discount = 1", "needs guru mode (-g)"),
    ('function("with_tax").return', "", "with_tax is always inlined"),
    (f'statement("price@shop.c:{TOTAL_LINE - 3}")', "", "has no code at that line; try line"),
    ('statement("price")', "", "should be FUNCTION@FILE:LINE"),
    ('mark("bought")', "", "has no marker bought"),
    ('library("libnone").function("*")', "", "cannot find the library libnone"),
])
def test_what_a_program_lacks_is_said(point, handler, message):
    assert message in refusal(f"probe process.{point} {{ {handler} }}", "-c", f"{PROBED}/shop-O2 sell")


def test_each_line_counts_once(engine, folder):
    script = 'global n probe process.statement("descend@shop.c:*"), process.statement("descend@shop.c+2") { n[pp()]++ }'
    counts = {int(line): int(count) for line, count in
              re.findall(r':(\d+)\\"\)"\]=(\d+)', "\n".join(lines_of(script, folder, "descend 3", *engine)))}
    first = line_of("shop.c", "KEEP int descend")
    assert counts == {first + 1: 3, first + 2: 6, first + 4: 3, first + 5: 3, first + 6: 3}


def test_a_library_that_is_loaded_later(engine, folder):
    library = private_copy(folder, "libshop.so")
    point, command = f'process.library("{library}").function("tick")', f"library {library}"
    assert lines_of(f"probe {point} {{ println($number) }}", folder, command, *engine) == ["41"]
    # Only ptrace probes the returns of a library, and pmstap chooses that by itself.
    assert lines_of(f'probe {point}.return {{ println($number, " ", $return) }}', folder, command) == ["41 42"]


def test_a_running_process_and_no_other(engine, open_shop, watch):
    target, other = open_shop(), open_shop()
    watcher = when_running(watch("pmstap", "-v", *engine, "-x", target.pid, "-e", """
        global n probe process.function("tick") { n[pid() == target(), execname()]++ } probe process.mark("*") { m = 1
        println("sold") }"""))
    for shop in target, other:
        shop.order("threads 2 10")
        shop.order("children 3 100")
        shop.order("sell")
    assert target.close() == 0 and watcher.process.wait(PATIENCE) == 0
    assert [watcher.line() for _ in range(3)] == ["sold", 'n[1,"shop"]=20', 'n[0,"shop"]=300']


def test_processes_and_threads_begin_and_end(engine, folder):
    app = private_copy(folder, "shop")
    script = f"""global n
        probe process("{app}").{{begin,end}}, process("{app}").thread.{{begin,end}}, process.end {{
            n[str_replace(pp(), "(\\"{app}\\")", "(app)"), ppid() == target()]++ }}
        probe end {{ foreach ([point, child] in n) println(point, " ", child, " ", n[point, child]) }}"""
    done = stap(script, *engine, "-c", f"{app} children 2 1; {app} threads 3 1; true")
    assert sorted(done.stdout.splitlines()) == [
        "process(app).begin 0 2", "process(app).begin 1 2", "process(app).end 0 2", "process(app).end 1 2",
        "process(app).thread.begin 1 3", "process(app).thread.end 1 3", "process.end 0 3", "process.end 1 2"]


def test_syscalls(engine, folder):
    script = """probe syscall.open* { if (filename =~ "missing") println(name, "(", argstr, ")") }
                probe syscall.openat.return { if (retval < 0) println(retstr, " ", user_string($filename)) }
                probe syscall.execve { println(argstr =~ "\\\\[\\"[^ ]*/shop\\", \\"open\\", \\"/missing\\"\\\\]") }
                probe syscall_any { if (name == "exit_group") println(name, arg1) }"""
    assert lines_of(script, folder, "open /missing", *engine) == [
        "1", 'openat(AT_FDCWD, "/missing", O_RDONLY, 0)', "-2 (ENOENT) /missing", "exit_group0"]
    assert re.fullmatch(r"syscall.close name:string fd:long argstr:string \$fd:unsigned int\n",
                        run("pmstap", "-L", "syscall.close").stdout)


def test_every_syscall_can_be_probed_at_once_and_both_engines_agree(bpf, folder):
    script = """probe syscall.* { if (argstr != "?") println(name) }
                probe syscall.*.return { println(name, retstr == "") }"""
    traces = [lines_of(script, folder, "open /dev/null", "--engine", name) for name in ("bpf", "ptrace")]
    assert traces[0] == traces[1] and traces[0][:2] == ["execve", "execve0"] and traces[0][-1] == "exit_group"


def test_a_bad_read_is_an_error_that_can_be_caught(engine, folder):
    script = """probe process.function("price") { try { x = user_long(8) } catch (e) { println(e =~ "cannot read") }
                                                  println(user_string($discount, "none")) }"""
    assert sorted(lines_of(script, folder, "sell", *engine)) == ["1", "none", "price 103"]


def test_an_address_from_the_script_takes_ptrace(bpf, folder):
    app = private_copy(folder, "shop")
    script = f"""global kept probe process("{app}").function("price") {{ kept[tid()] = $coupon }}
                 probe process("{app}").function("price").return {{ println(user_string(kept[tid()])) }}"""
    done = stap(script, "-v", "-c", f"{app} sell")
    assert "SPRING\n" in done.stdout and "0 by BPF and 2 by ptrace" in done.stderr
    assert re.search(r"<input>:2:\d+: this address depends on more than the event.* -c or -x", refusal(script))


def test_bpf_works_out_what_the_interpreter_would(bpf, folder):
    tests = ["$discount * 3 + 21 == 0", "$discount >> 1 == -4", "$discount >>> 60 == 15", "pid() == target()",
             "-$discount > 6 && ~$discount <= 6", "!($discount >= 0) || user_long(0)", "($discount ^ 1 | 2) & 15 != 0",
             "($order->id < 77 ? 1 : 2) == 2", "$discount - 0x100000000 < -0x100000000",
             "1 << $order->box->width == 16"]
    script = "".join(f'probe process.function("price") {{ if ({test}) println("yes {number}") }}\n'
                     f'probe process.function("price") {{ if ({test}) next; println("no {number}") }}\n'
                     for number, test in enumerate(tests))
    app = private_copy(folder, "shop")
    runs = [stap(script, "-v", "--engine", name, "-c", f"{app} sell") for name in ("bpf", "ptrace")]
    assert sorted(runs[0].stdout.splitlines()) == sorted(runs[1].stdout.splitlines())
    assert runs[0].stdout.count("yes") == 9 and "10 hits" in runs[0].stderr and "20 hits" in runs[1].stderr


def test_tracepoints(bpf, folder):
    script = """probe kernel.trace("sched:sched_process_exec") {
                    println(kernel_string($bprm->filename), $p->pid == $old_pid) }
                probe kprocess.create { println(task_execname(task), " ", new_pid != pid()) }"""
    assert lines_of(script, folder, "children 1 1") == [f"{folder}/shop1", "shop 1"]
    assert re.search(r"\$prev:struct task_struct\* \$next:", run("pmstap", "-L", 'kernel.trace("sched_switch")').stdout)


def test_a_kernel_without_kprobes_says_so():
    if Path("/sys/bus/event_source/devices/kprobe").exists():
        pytest.skip("needs a kernel without kprobes")
    for point in 'kernel.function("vfs_read")', "tcp.sendmsg", 'kernel.statement("vfs_read@fs/read_write.c:1")':
        assert "needs kprobes, which this kernel lacks (CONFIG_KPROBES)" in refusal(f"probe {point} {{}}")


def test_perf_events(bpf, folder):
    faults = lines_of("global n probe perf.sw.page_faults.sample(1) { n[execname()]++ }", folder, "x")
    assert int(re.search(r'n\["shop"\]=(\d+)', "".join(faults)).group(1)) > 10
    done = run("pmstap", "profile.stp", "-c", f"{private_copy(folder, 'hog')} --cpu 2")
    assert re.fullmatch(r" *\d+\.\d% +\d+  hog +hogcpu", done.stdout.splitlines()[1])
    assert "has no perf event of type 1 and config 999" in refusal("probe perf.type(1).config(999) {}", "-c", "true")


def test_addresses_have_names_in_processes_that_have_gone(engine, folder, open_shop, watch):
    app, library = private_copy(folder, "shop"), private_copy(folder, "libshop.so")
    script = f"""global n probe process("{app}").function("tick"), process("{library}").function("tick") {{
                     n[usymname(uaddr()), umodname(uaddr())]++ }}"""
    done = stap(script, *engine, "-c", f"{app} threads 1 1; {app} children 2 3; {app} library {library}")
    assert done.stdout == f'n["tick","{app}"]=7\nn["tick","{library}"]=1\n'

    shop = open_shop()
    watcher = when_running(watch("pmstap", "-v", *engine, "-x", shop.pid, "-e", script))
    shop.send("children 2 1")
    shop.close()
    assert watcher.line() == f'n["tick","{app}"]=2'


def test_packets_in_a_namespace_of_our_own(bpf):
    send = ("import socket\n"
            "for family, host in (socket.AF_INET, '127.0.0.1'), (socket.AF_INET6, '::1'):\n"
            "    s = socket.socket(family, socket.SOCK_DGRAM); s.bind((host, 4000))\n"
            "    for i in range(10): s.sendto(bytes(100), (host, 4000)); s.recv(100)")
    if not socket.has_ipv6 or not Path("/proc/net/if_inet6").exists():
        pytest.skip("needs IPv6")
    script = "global n probe netfilter.ip.local_in { n[saddr, daddr, sport, dport, length, indev_name, protocol]++ }"
    done = subprocess.run(["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", program("pmstap"),
                           "-e", script, "-c", f'{sys.executable} -c "{send}"'],
                          capture_output=True, text=True, env=environment(), timeout=PATIENCE)
    if b"bpf_nf_ctx" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        assert "came with Linux 6.4" in done.stderr
        pytest.skip("needs netfilter hooks for BPF")
    assert (done.stderr, done.stdout) == ("", 'n["127.0.0.1","127.0.0.1",4000,4000,128,"lo",17]=10\n'
                                              'n["::1","::1",4000,4000,148,"lo",17]=10\n')


def test_java_methods(bpf, watch):
    with subprocess.Popen(["java", "-XX:+DTraceMethodProbes", "-Xint", "-cp", PROBED, "Till"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as jvm:
        assert jvm.stdout.readline() == "ready\n"
        watcher = when_running(watch("pmstap", "-v", "-e", """global n
            probe java($1).class("Till").method("ring(int)") { n["int"]++ }
            probe java($1).class("Till").method("ring(String, long[])").return { n[signature]++ }
            probe java($1).class("T*").method("ri*") { n[class . "." . method]++ }""", jvm.pid))
        assert jvm.communicate("\n\n", PATIENCE)[0] == "8\n8\n"
    assert watcher.stop() == 0 and "warning" not in watcher.stderr
    assert sorted(watcher.line() for _ in range(3)) == [
        'n["(Ljava/lang/String;[J)I"]=2', 'n["Till.ring"]=8', 'n["int"]=6']


def test_the_ready_scripts(engine, folder):
    app = private_copy(folder, "shop")
    assert re.search(r"\ndescend +5 .*\n\ndescend, in nanoseconds:\n *value \|",
                     run("pmstap", *engine, "function_latency.stp", app, "desc*", "-c", f"{app} descend 5").stdout)
    assert re.search(r"\nwrite +1 +1 ", run("pmstap", *engine, "syscalls.stp", "-c", f"{app} write 99 x").stdout)
    opened = run("pmstap", *engine, "files_opened.stp", "-c", f"{app} open /dev/null; {app} open /missing").stdout
    assert re.search(r" 1 opened +/dev/null\n(.*\n)* +1 ENOENT +/missing\n", opened)


def test_the_script_in_the_manual(engine, folder):
    script = re.search(r"```stp\n(.*?)```", (ROOT / "docs/probes.md").read_text(), re.S).group(1)
    assert re.fullmatch(r"Ada: 1 orders, at worst \d+ us", lines_of(script, folder, "sell", *engine)[-1])
