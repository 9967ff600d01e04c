"""The scripts of "PCP & Systemtap" (Lebon and Berk, 2013), with our programs in the place of ls, nano and stress."""

import os
import re
import subprocess

import pytest

from rig.probes import line_of, private_copy, stap, when_running
from rig.programs import run


@pytest.fixture
def path(folder):
    private_copy(folder, "shop", "ls")
    private_copy(folder, "hog", "stress")
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_hello_world(watch):
    assert watch("pmstap", "-e", 'probe begin {\n    print("Hello, World!\\n")\n}').line() == "Hello, World!"


def test_a_message_when_a_program_starts(bpf, folder, path, watch):
    watcher = when_running(watch("pmstap", "-v", "-e", 'probe process("ls").begin { print("ls was started!\\n") }',
                                 env=path))
    for name in "ls", "stress", "ls":
        subprocess.run([folder / name, "--cpu", "0"], check=True)
    assert [watcher.line(), watcher.line()] == ["ls was started!"] * 2
    assert watcher.stop() == 0
    with pytest.raises(AssertionError, match="ended"):
        watcher.line()


def test_write_with_argstr(engine, path):
    done = stap('probe syscall.write { printf("write() was called with args %s\\n", argstr) }', *engine,
                "-c", "ls write 2 'a\"b\n'", env=path)
    assert done.stdout == 'write() was called with args 2, "a\\"b\\n", 4\n'


def test_the_variables_of_sys_write(engine, path):
    assert run("pmstap", "-L", 'kernel.function("sys_write")').stdout == \
        'kernel.function("sys_write") $fd:unsigned int $buf:char const* $count:size_t\n'
    done = stap('probe kernel.function("sys_write") { println($fd, user_string_n($buf, $count), $count) }', *engine,
                "-c", "ls write 2 hello", env=path)
    assert done.stdout == "2hello5\n"


def test_the_arguments_of_main_and_of_a_function(engine, path):
    done = stap('probe process("ls").function("main") { println(cmdline_str()) }\n'
                'probe process("ls").function("price") { println($$parms$$) }', *engine,
                "-c", "ls sell 'a b'", env=path)
    command, parameters = (line for line in done.stdout.splitlines() if line != "price 103")
    assert command == 'ls sell "a b"'
    assert re.fullmatch(r'order={.id=77, .customer=0x\w+, .box={.width=4, .height=5}, .items=\[10, ...\], '
                        r'.note="rush"} discount=-7 coupon="SPRING"', parameters)


def test_the_probe_point_and_the_function(engine, folder, path):
    done = stap('probe process("ls").function("*") {\n    printf("probe point is %s\\n", pp())\n'
                '    printf("function is %s\\n", ppfunc())\n}', *engine, "-c", "ls descend 2", env=path)
    assert re.findall("function is (.*)", done.stdout) == ["main", "obey", "descend", "descend"]
    assert re.match(rf'probe point is process\("{folder}/ls"\).function\("main@/.*/shop.c:'
                    rf'{line_of("shop.c", "int main(")}"\)\n', done.stdout)


def test_a_system_command(engine, path):
    done = stap('probe process("ls").function("main") { system("echo main started!") }', *engine,
                "-c", "ls x", env=path)
    assert done.stdout == "main started!\n"


def test_listing_functions(folder, path):
    lines = run("pmstap", "-L", 'process("stress").function("*")', env=path).stdout.splitlines()
    assert re.fullmatch(rf'process\("{folder}/stress"\).function\("hogcpu@.*/hog.c:\d+"\) \$milliseconds:long int',
                        lines[0])
    assert re.search(r'"main@.*\$argc:int \$argv:char\*\*', lines[-1])


def test_where_stress_spends_its_time(engine, path):
    done = stap("""global funcs, cur = "main"
                   probe process.function("*") {
                       cur = ppfunc()
                   }
                   probe timer.us(100) {
                       funcs[cur]++
                   }
                   probe end {
                       foreach (func in funcs-) {
                           printf("Spent %d us in %s\\n", funcs[func] * 100, func)
                       }
                   }""", *engine, "-c", "stress --cpu 3", env=path)
    spent = {name: int(time) for time, name in re.findall(r"Spent (\d+) us in (\w+)", done.stdout)}
    assert set(spent) == {"hogcpu", "main"} and spent["hogcpu"] >= 190000


def test_the_repair_of_a_counter_that_wraps(folder):
    app = private_copy(folder, "wrap", "my_app")
    assert subprocess.run([app, "32800"], capture_output=True, text=True).stdout.startswith("32 invalid states")
    done = stap("""global state, reset_counter
                   probe process("./my_app").statement("main@wrap.c:LINE") {
                       state = $state
                   }
                   probe process("./my_app").function("next_number").return {
                       if ($return < 0) {
                           printf("Invalid state detected!\\n")
                           printf("About to go from %d to %d!\\n", state, $return)
                           printf("Resetting state to 0 and deploying LHC airbags!\\n")
                           $return = 0
                           reset_counter = 1
                       }
                   }
                   probe process("./my_app").function("next_number") {
                       if (reset_counter) {
                           $counter = 0
                           reset_counter = 0
                       }
                   }""".replace("LINE", str(line_of("wrap.c", "the state changes"))),
                "-g", "-c", "./my_app 32800", cwd=folder, timeout=600)
    assert sorted(done.stdout.splitlines()) == [
        "0 invalid states, ended at 30", "About to go from 32767 to -32768!", "Invalid state detected!",
        "Resetting state to 0 and deploying LHC airbags!"]
