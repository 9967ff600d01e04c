"""The language of probe scripts. None of this needs a privilege."""

import os
import pty
import random
import subprocess

import pytest

from rig.probes import refusal, stap
from rig.programs import PATIENCE, environment, program, run

PROGRAMS = {
    "precedence": ("probe oneshot { println(1 + 2 * 3, 1 << 2 + 1, 6 & 3 == 3, 1 | 2 ^ 3, -7 / 2, -7 % 2) }",
                   "7801-3-1"),
    "wrapping": ("probe oneshot { x = 0x7fffffffffffffff; x++; printd(\" \", x, x / -1, x >> 62, x >>> 62) }",
                 "-9223372036854775808 -9223372036854775808 -2 2"),
    "assignments": ('probe oneshot { a = b = 6; a += 4; a *= b--; a %= 7; a <<= ++b; s = "x"; s .= "y" "z" . "w"\n'
                    'printdln(",", a, b, s) }', "256,6,xyzw"),
    "newlines mean nothing": ("probe oneshot { x = 1; y = x\n++\nprint(x, y) }", "21"),
    "short circuits": ("global n function f() { return ++n } probe oneshot { z = 0; z && f(); !z || f(); z || f()\n"
                       "n && print(n) }", "1"),
    "loops": ("probe oneshot { for (i = 0; ; i++) { if (i == 2) continue; if (i > 4) break; print(i) }\n"
              "while (i--) n++; print(n) }", "01345"),
    "next": ("probe begin { print(1) next; print(2) } probe begin { print(3) exit() }", "13"),
    "order": ("probe end(2) { print(5) } probe begin(1) { print(2) exit() } probe begin(-1) { print(1) }\n"
              "probe end { print(4) } probe never, error { print(0) }", "1245"),
    "functions": ("function even(n) { return n == 0 || odd(n - 1) } function odd(n) { return n && even(n - 1) }\n"
                  'function name:string(n:long) { if (even(n)) return "even" } function name() { return "none" }\n'
                  'probe oneshot { printd("/", name(10), name(7), name()) }', "even//none"),
    "types flow backwards": ('global a probe begin { x = a[k]; exit() } probe end { a["k"] = "v"; print(a["k"]) }',
                             "v"),
    "tuples": ('global a probe oneshot { a[1, "x"] = 5; a[2, "x"] = 7; a[2, "y"] = 6\n'
               'foreach (v = [i, j] in a-) print(i, j, v, " "); foreach ([i, j-] in a limit 1) print(j)\n'
               'print([2, *] in a, [3, *] in a, [1, "x"] in a, a[9, ""])\n'
               'foreach ([i+, j] in a[*, "x"]) print(i)\n'
               'delete a[2, *]; foreach ([i, j] in a) print(j); delete a; print([1, "x"] in a) }',
               "2x7 2y6 1x5 y101012x0"),
    "wrapping arrays": ("global a%[2] probe oneshot { a[1] = a[2] = a[3] = 1; foreach (k+ in a) print(k) }", "12"),
    "aggregates": ('global s, t probe oneshot { s <<< 2; s <<< 4; s <<< 9; t["a"] <<< 9; t["b"] <<< 1; t["b"] <<< 1\n'
                   'printd(" ", @count(s), @sum(s), @min(s), @max(s), @avg(s), @variance(s), "")\n'
                   "foreach (k in t-) print(k); foreach (k in t @sum-) print(k); delete s; print(@count(s)) }",
                   "3 15 2 9 5 13 baab0"),
    "formats": ('probe oneshot { printf("%5d|%-5d|%05d|%+d|%u|%x|%#X|%#o|%c|%.2s|%*s|%p|%#06x|%%",'
                '1, 2, -3, 4, -1, 255, 255, 8, 65, "abc", -3, "z", 0, 10) }',
                "    1|2    |-0003|+4|18446744073709551615|ff|0XFF|010|A|ab|z  |0x0|0x000a|%"),
    "strings": ('probe oneshot { printd(",", strlen("h\\303\\251"), substr("hello", 1, 3), isinstr("hello", "ll"),\n'
                'strtol("-ff", 16), str_replace("a.b.c", ".", "::"), stringat("A", 0), tokenize("a  b", " "),\n'
                'tokenize("", " "), errno_str(-2), ctime(86400), "a" < "b") }',
                "3,ell,1,-255,a::b::c,65,a,b,ENOENT,Fri Jan  2 00:00:00 1970,1"),
    "regex": ('probe oneshot { if ("v1.25" =~ "^v([0-9]+)\\.([[:digit:]]+)(x)?$") printd(",", ngroups(), matched(2),'
              ' matched(3)); print("a" !~ "b") }', "4,25,1"),
    "try": ('function f() { error("mine") } probe oneshot { try { f(); print(1) } catch (e) { print(e) }\n'
            'try { x = 1 / 0 } catch (e) { print(" ", e) } }', "mine division by 0"),
    "macros": ("@define twice(x) %( ((@x) * 2) %) @define ten %( @twice(2 + 3) %)\n"
               'probe oneshot { print(@twice(@ten), %( arch == "x86_64" && $# == 0 %? "y" %: $9 %)) }', "20y"),
    "aliases": ("probe a.one = begin { x = 1 } probe a.two = begin { x = 2 } probe b = a.* { x *= 10 }\n"
                'probe c += b { print("!") } probe c, nothing.here? { print(pn(), x) } probe begin(1) { exit() }',
                "c10!c20!"),
    "first that resolves": ("probe {nothing!, begin!}, end { print(pp()) exit() }", "begin"),
    "conditions": ("global on probe begin if (on) { print(1) } probe begin { on = 1; exit() }\n"
                   "probe end if (on) { print(2) }", "2"),
    "comments": ('# a\n// b\n/* c\n*/ probe oneshot { print("# /* */") }', "# /* */"),
    "unread globals": ('global n, a, s probe oneshot { n += 5; a[1, "x"] = "y"; s <<< 3 }',
                       'n=5\na[1,"x"]="y"\ns @count=1 @sum=3 @min=3 @max=3 @avg=3'),
    "timers keep step": ("global fast probe timer.us(100) { fast++ } probe timer.hz(20) { print(fast) exit() }", "500"),
}

MISTAKES = {
    "probe begin {\n  x = 1 +\n}": "<input>:3:1: expected a value, not \"}\"",
    'probe begin { x = 1\n\tx = "é" . x }': "<input>:2:12: x is a number elsewhere, but a string is needed here",
    'probe begin { printf("%d", "a") }': "<input>:1:28: a number is needed here, but this is a string",
    'probe begin { printf("%d %s", 1) }': "1:15: the format takes 2 values, not 1",
    'probe begin { printf("%f", 1) }': "1:22: %f is not a conversion",
    "probe begin { prinltn(1) }": "1:15: there is no function prinltn; did you mean println?",
    "probe begin { strlen() }": "strlen takes 1 argument, not 0",
    "probe begin { x = exit() }": "1:19: a value is needed here, but this gives nothing",
    "probe begin { a[1] = 1 }": "1:15: a is used as an array, so it must be declared global",
    "global a probe begin { a[1] = 1; a[1, 2] = 1 }": "1:34: a has 2 keys here, but 1 elsewhere",
    "global s probe begin { s <<< 1; print(s) }": "1:39: s is an aggregate",
    "global a probe begin { foreach (k in a) delete a[k] }": "1:24: a cannot change while this foreach",
    "function f(x) { return x } probe begin { f(1); f(\"a\") }": "1:50: a number is needed here",
    "probe begin { break }": "1:15: there is no loop to break",
    'probe begin { print("a" =~ "(") }': "1:28: bad regular expression",
    'probe begin { print("a) }': "1:21: this string has no closing quote",
    "probe begin { print(“a”) }": '1:21: the character "“" has no meaning here: it is not ASCII',
    "probe begin { print(99999999999999999999) }": "is not a whole number of 64 bits",
    "function f() %{ return; %} probe begin {}": "1:14: embedded C is not supported",
    "probe timer.sm(1) {}": "1:7: there is no probe point timer.sm(1); did you mean timer.",
    "probe timer.ns(1) {}": "from 10 microseconds to a year",
    "probe begin { print($1) }": "1:21: the script needs argument 1, but was given 0",
    "probe begin { print($x) }": "1:21: there is no $x at begin",
    "probe begin { print(user_string(0)) }": "1:21: there is no memory to read at begin",
    "probe a = a {} probe a {}": "these aliases never come to a probe point",
    "@define a %( @a %) probe begin { @a }": "macros nest more than 64 deep",
    "probe begin { x = " + "(" * 5000: "this nests more than 256 deep",
    "probe begin { x = 1" + " + 1" * 5000 + " }": "this nests more than 256 deep",
    "global x": "the script has no probes",
    "global s probe begin { print(@avg(s)) }": "1:30: @avg of s, which is empty, in probe begin",
    "global a function f() { a[2] = 1 } probe begin { a[1] = 1; foreach (k in a) f() }": "1:25: a cannot change",
}

LIMITS = {
    "probe timer.ms(1) { while (1) {} }": "ran more than 1000000 statements (MAXACTION)",
    "probe timer.ms(1) { while (1) try { while (1) {} } catch {} }": "ran more than 1000000 statements (MAXACTION)",
    "global a probe begin { for (i = 0; ; i++) a[i] = i }": "the array a is full, at 65536 rows (MAXMAPENTRIES)",
    "global a[3] probe begin { for (i = 0; ; i++) a[i] <<< i }": "the array a is full, at 3 rows",
    "function f(n) { return f(n + 1) } probe begin { f(0) }": "calls nest more than 100 deep (MAXNESTING)",
    'probe begin { print(sprintf("%60s!", "") =~ "^( +)+ ( +)+$") }': "takes more than 1000000 steps",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_and_its_printed_parse_give_the_same(name):
    script, expected = PROGRAMS[name]
    assert stap(script).stdout.rstrip("\n") == expected
    assert stap(stap(script, "-p1").stdout).stdout.rstrip("\n") == expected


@pytest.mark.parametrize("script", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_with_its_place(script):
    message = refusal(script)
    assert MISTAKES[script] in message and message.count("\n") == 1


@pytest.mark.parametrize("script", LIMITS, ids=range(len(LIMITS)))
def test_a_runaway_stops_at_its_limit_and_the_error_probes_run(script):
    done = stap(script + ' probe error { print("error") } probe end { print("end") }', status=1)
    assert LIMITS[script] in done.stderr and done.stdout == "error"


def test_limits_can_be_set():
    recursion = "function f(n) { return n ? 1 + f(n - 1) : 0 } probe oneshot { print(f($1)) }"
    assert stap(recursion, "-DMAXNESTING=500", 400).stdout == "400"
    assert "the stack is full" in refusal(recursion.replace("1 + f(n - 1)", "!" * 200 + "f(n - 1)"),
                                          "-DMAXNESTING=10000", 9000)
    assert "more than 50 statements" in refusal("probe begin { while (1) {} }", "-D", "MAXACTION=5")
    doubling = 'probe oneshot { s = "x"; for (i = 0; i < 64; i++) s .= s; print(strlen(s)) }'
    assert (stap(doubling).stdout, stap(doubling, "-DMAXSTRINGLEN=100").stdout) == ("4096", "100")
    assert "sets none of" in refusal(doubling, "-DMAXFOO=1")


def test_arithmetic_agrees_with_python():
    def wrap(number):
        return (number + 2**63) % 2**64 - 2**63

    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    meanings = {"+": int.__add__, "-": int.__sub__, "*": int.__mul__, "&": int.__and__, "|": int.__or__,
                "^": int.__xor__, "<": int.__lt__, ">=": int.__ge__, "/": quotient,
                "%": lambda a, b: a - b * quotient(a, b), "<<": lambda a, b: a << b % 64,
                ">>": lambda a, b: a >> b % 64, ">>>": lambda a, b: a % 2**64 >> b % 64}
    chance = random.Random(9)
    numbers = [wrap(chance.getrandbits(chance.randint(2, 64))) | 1 for _ in range(30)]
    numbers += [-2**63, 2**63 - 1, -1, 1, 63, 64]
    cases = [(chance.choice(numbers), sign, chance.choice(numbers)) for sign in meanings for _ in range(40)]
    lines = "".join(f'a = {a}; b = {b}; printdln(" ", a {sign} b, ({a}) {sign} ({b}))\n' for a, sign, b in cases)
    assert stap(f"probe oneshot {{ {lines} }}").stdout.splitlines() == [
        "{0} {0}".format(wrap(int(meanings[sign](a, b)))) for a, sign, b in cases]


def test_histograms():
    done = stap("global s probe oneshot { for (i = 0; i < 100; i++) s <<< 5; s <<< 1000; s <<< -1\n"
                "print(@hist_log(s)); print(@hist_linear(s, 0, 20, 10)) }")
    logarithmic, linear = ([(line.split()[0], line.count("@"), line.split()[-1]) for line in text.splitlines()[1:]]
                           for text in done.stdout.strip().split("\n\n"))
    assert [row for row in logarithmic if row[2] != "0"] == [
        ("-1", 0, "1"), ("4", 50, "100"), ("~", 0, "~"), ("512", 0, "1")]
    assert linear == [("<0", 0, "1"), ("0", 50, "100"), ("10", 0, "0"), ("20", 0, "0"), (">20", 0, "1")]


def test_arguments_globals_and_tapsets(folder):
    (folder / "macros.stpm").write_text("@define answer %( 42 %)")
    (folder / "used.stp").write_text('private global n global shown = "a" probe begin(-1) { n = @answer }\n'
                                     "function answer() { return n } probe mine = begin { from_alias = 7 }")
    (folder / "unused.stp").write_text('function other() {} probe begin { print("never") }')
    script = 'global n = 1, s = "" probe mine { printd(" ", $1 * 2, @2, $#, argv[2], answer(), n, s, shown, ' \
             "from_alias); exit() }"
    done = stap(script, "-I", folder, "-G", "n=0x10", "-Gs=two words", "-G", "shown=b", "1+2", 'a"b')
    assert done.stdout == '5 a"b 2 a"b 42 16 two words b 7'
    assert "n=x: n is a number" in refusal("global n = 1 probe begin { print(n) }", "-G", "n=x")
    assert "no global cuont; did you mean count?" in refusal("global count probe begin {}", "-G", "cuont=1")


def test_a_variable_that_is_never_set_draws_a_warning():
    assert stap("probe oneshot { total = 1; print(totl) }").stderr == \
        "pmstap: warning: <input>:1:34: totl is read but never set; did you mean total?\n"


def test_files_as_people_save_them(folder):
    script = '#!/usr/bin/env pmstap\nprobe oneshot {\n\tprintln("héllo") # ünd\n}'
    for number, content in enumerate([script.encode(), b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode()]):
        (folder / f"{number}.stp").write_bytes(content)
        assert run("pmstap", folder / f"{number}.stp").stdout == "héllo\n"
    (folder / "wide.stp").write_bytes(script.encode("utf-16"))
    assert "wide.stp:1: not UTF-8 text (byte 0xff)" in run("pmstap", folder / "wide.stp", status=1).stderr
    assert "missing.stp" in run("pmstap", folder / "missing.stp", status=1).stderr
    assert run("pmstap", "-", "-o", folder / "out", input=script).stdout == ""
    assert (folder / "out").read_text() == "héllo\n"


def test_system_does_not_hold_up_the_script(folder):
    os.mkfifo(folder / "gate")
    done = stap(f'probe begin {{ println("first"); system("cat {folder}/gate") }}\n'
                f'probe timer.ms(1) {{ println("second"); system("echo third >{folder}/gate"); exit() }}')
    assert done.stdout == "first\nsecond\nthird\n"


def test_values_cannot_steer_a_terminal():
    ours, theirs = pty.openpty()
    script = 'probe oneshot { name = "\\033[2J"; printf("\\033[1m%s\\n", name) }'
    subprocess.run([program("pmstap"), "-e", script], stdout=theirs, env=environment(), check=True)
    assert os.read(ours, 100) == b"\033[1m\\x1b[2J\r\n"
    os.close(ours)
    os.close(theirs)


def test_a_time_or_a_signal_ends_a_run_with_its_end_probes(watch):
    script = 'probe begin { println("begun") } probe end { println("ended") }'
    assert stap(script, "-T", "50ms").stdout == "begun\nended\n"
    watcher = watch("pmstap", "-e", script)
    assert watcher.line() == "begun" and watcher.stop() == 0 and watcher.line() == "ended"


def test_a_reader_that_has_had_enough_ends_the_run():
    done = subprocess.run(["bash", "-o", "pipefail", "-c", '"$0" -e "probe timer.ms(1) { println(1) }" | head -1',
                           program("pmstap")], capture_output=True, text=True, env=environment(), timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")


def test_the_forms_of_probe_point_are_listed():
    forms = run("pmstap", "--dump-probe-types").stdout.splitlines()
    assert {"begin", "timer.us(number)", "process(string).function(string).return", "kernel.statement(string)",
            "java(number).class(string).method(string)", "netfilter.hook(string).pf(string)"} <= set(forms)
