"""pmie's language, on archives: against PCP's pmie, and where the two are meant to differ."""

import re
from datetime import datetime
from decimal import Decimal

import pytest
from rig.archives import Script
from rig.peer import run_peer
from rig.programs import json_lines, run
from rig.rules import evaluate, record, rehearse

LOAD, DISK, CPU = "kernel.all.load", "disk.dev.write", "kernel.percpu.cpu.user"
EXPRESSIONS = f"""
    mem.util.free
    {DISK}
    {CPU}
    {LOAD} #'1 minute' #'15 minute'
    {LOAD} #'1 minute' - {LOAD} #'5 minute'
    (disk.all.write/disk.all.total) * 100
    disk.dev.total > 10 && disk.dev.write > disk.dev.read
    disk.all.read + disk.all.write
    mem.physmem - mem.util.free
    mem.util.free / 1 Mbyte
    mem.util.free - 1 Gbyte + 3 Kbytes
    disk.all.write_bytes * 2 min
    disk.all.write_bytes / disk.all.write
    -{LOAD} * 3 + 1
    1 + hinv.ncpu * 2 - 6 / hinv.ncpu
    1 / (hinv.ncpu - hinv.ncpu)
    {CPU} / hinv.ncpu * 100
    kernel.all.pswitch / 1 Kcount / sec
    instant disk.all.write
    instant (disk.all.read + disk.all.write)
    rate mem.util.free
    rate disk.all.write
    rate ({LOAD} * 100)
    {LOAD} < 0.1
    {LOAD} <= {LOAD} #'5 minute'
    {DISK} > 2 count / sec
    mem.util.free >= mem.util.free @1
    hinv.ncpu == 2
    mem.util.cached != mem.util.cached @2
    kernel.uname.sysname == "Linux"
    kernel.uname.sysname != "Linux"
    disk.all.write > 5 || kernel.all.pswitch > 1000
    disk.all.write > 5 && kernel.all.pswitch > 300
    (hinv.ncpu > 0 || hinv.ncpu > 9) && hinv.ncpu > 99
    hinv.ncpu > 0 && true
    hinv.ncpu < 0 || false
    ! disk.all.write > 2
    rising mem.util.free > mem.util.free @1
    falling mem.util.free > mem.util.free @1
    some_inst {LOAD} > 0.1
    all_inst {LOAD} > 0.05
    50 %_inst {LOAD} > 0.1
    some_inst {LOAD} > 0.1 && disk.all.write > 1
    some_host disk.all.write > 2
    all_host disk.all.write > 2
    100 %_host disk.all.write > 2
    some_sample disk.all.write @0..2 > 3
    all_sample disk.all.write @0..2 > 1
    75 %_sample disk.all.write @0..3 > 1
    some_inst 75 %_sample disk.dev.total @0..3 > 1 count/sec
    match_inst "^1" {LOAD} > 0.05
    nomatch_inst "^1" {LOAD} > 0.05
    some_inst match_inst "^(eth|en|lo)" network.interface.in.bytes > 10 byte / sec
    sum_inst {CPU}
    avg_inst {LOAD}
    min_inst {LOAD}
    max_inst {LOAD} * 2
    count_inst {LOAD} > 0.1
    count_inst ({LOAD} > 0.1) >= 2
    sum_host mem.util.free
    avg_host disk.all.write
    min_host mem.util.free
    max_host disk.all.write
    count_host disk.all.write > 2
    sum_sample disk.all.write @0..4
    avg_sample {LOAD} @1..3
    min_sample mem.util.free @0..3
    max_sample disk.all.write @0..3
    count_sample disk.all.write @0..3 > 2
    max_inst avg_sample {CPU} @0..2
    mem.util.free @0..2
    mem.util.free @3
    $disk.write * $twice
    mem.util.free > $plenty
    hinv.ncpu * ($hour * 60 + $minute)
    hinv.ncpu * ($year + $month + $day + $day_of_week)
    disk.all.write * $delta
""".strip().splitlines()


def rounds_of(output):
    found = {}
    for name, time, values in re.findall(r"^(e\d+) \((.*)\): ?(.*)$", output, re.M):
        found.setdefault(name, {})[time] = values.split()
    return found


@pytest.mark.parametrize("recording, window", [("linux-1s", ["-t", 5, "-S", "@03:43:00", "-T", "10m"]),
                                               ("20180606", ["-t", 120, "-S", "@02:00:00", "-T", "6h"])])
def test_values_are_those_of_pcp(shared, folder, recording, window):
    rules = folder / "rules"
    rules.write_text('disk = "disk.all"; twice = 2; plenty = 512 Mbyte;\n' +
                     "".join(f"e{number} = {text};\n" for number, text in enumerate(EXPRESSIONS)))
    arguments = ["-z", "-v", "-a", shared / "recordings" / recording, *window, rules]
    theirs, ours = rounds_of(run_peer("pmie", *arguments).stdout), {}
    for line in json_lines(run("pmie", "--format", "json", *arguments).stdout):
        time = datetime.fromisoformat(line["time"]).ctime()
        ours.setdefault(line["name"], {})[time] = [entry["value"] for entry in line["values"]]
    assert len(ours) == len(EXPRESSIONS) >= 50
    for number, text in enumerate(EXPRESSIONS):
        times = list(theirs[f"e{number}"])[5:]  # PCP has its own ways to say that it has too few samples
        assert len(times) > 100 and any(set(theirs[f"e{number}"][time]) - {"?", "unknown"} for time in times), text
        for time in times:
            values, words = ours[f"e{number}"][time], theirs[f"e{number}"][time]
            assert len(values) == len(words) and all(map(agrees, values, words)), (text, time, values, words)


def agrees(value, word):
    """To the last digit that PCP prints. JSON has null for an infinity too."""
    if value is None or isinstance(value, bool):
        return word in {None: ("?", "unknown", "inf"), True: ("true",), False: ("false",)}[value]
    half_digit = 0.5 * 10.0 ** Decimal(word).as_tuple().exponent if abs(value) >= 0.5 else 1e-12
    return abs(value - float(word)) <= half_digit + abs(value) * (1e-12 if abs(value) >= 0.5 else 1e-5)


def test_the_files_of_pmieconf_parse_and_run(shared, folder):
    rules = folder / "rules"
    for arguments, count in (["-F"], 22), (["enable", "all"], 44):
        run_peer("pmieconf", "-f", rules, *arguments)
        assert run("pmie", "--syntax", rules).stderr == ""
        done = run("pmie", "-v", "--format", "json", "-a", shared / "recordings/linux-1s", rules, status=1)
        assert len({line["name"] for line in json_lines(done.stdout)}) >= count - 1
        assert all("Unknown metric name" in line or "warning" in line or "has no" in line
                   for line in done.stderr.splitlines()), done.stderr


def test_the_classic_examples_on_a_recording(shared):
    done = run("pmie", "-z", "-v", "-t", 2, "-S", "@03:43:00", "-s", 2, "-a", shared / "recordings/linux-1s", input="""
        (disk.all.write/disk.all.total) * 100;
        disk.dev.total > 10 && disk.dev.write > disk.dev.read;
        some_inst match_inst "^(eth|em)" network.interface.total.errors > 10 count / sec
            -> syslog "Ethernet Errors" "%i";""")
    assert re.search(r"expr_1 \(Fri Dec 25 03:43:02 2026\): [\d.]+\nexpr_2 .*: (true|false)\nexpr_3 .*: false\n\n$",
                     done.stdout), done.stdout


@pytest.fixture
def small(folder):
    return record(folder / "small",
                  mem_free=("u64 instant Kbyte", [1, 2, 3, 4]),
                  disk_ops=("u64 counter count disk", [{"a": 0, "b": 0}, {"a": 5, "b": 20}, {"a": 30, "b": 21},
                                                       {"a": 31, "b": 22}]),
                  net_errors=("u64 counter count net", [{"eth0": 0, "lo": 0}, {"eth0": 50, "lo": 50}]),
                  os_name=("string discrete none", ["Linux"]))


@pytest.mark.parametrize("text, column, cause", [
    ("mem.fre > 1;", 1, "mem.fre: Unknown metric name; did you mean mem.free?"),
    ("disk > 1;", 1, "it is a subtree"),
    ("mem.free > 10 sec;", 10, "units that do not fit: byte on its left and sec on its right"),
    ("mem.free + 1 Kbyte / sec;", 10, "units that do not fit"),
    ("disk.ops > 10 count;", 10, "units that do not fit"),
    ("disk.ops > net.errors;", 10, "different domains, disk and net"),
    ('disk.ops > 1 -> print "x";', 10, "one for each instance; use some_inst"),
    ('mem.free @0..1 > 1 -> print "x";', 16, "one for each sample"),
    ("mem.free #a;", 1, "has no instances"),
    ("mem.free @0..1 > mem.free @0..2;", 16, "2 samples on its left and 3"),
    ("os.name > 1;", 1, "this is a string"),
    ("os.name == 1;", 9, "only be compared with a string"),
    ("percentile(mem.free, 99);", 12, "needs a histogram"),
    ('mem.free -> print "x";', 1, "needs a condition"),
    ("mem.free > ;", 12, "syntax error: expected a metric or a number"),
    ("mem.free > 1 -> stomp \"x\";", 17, "the stomp action is not supported"),
    ("mem.free > 1 -> prnt \"x\";", 17, "did you mean print?"),
    ('mem.free > 1 -> print 5 Kbyte "x";', 23, "must be a time"),
    ('mem.free > 1 -> syslog "-p loud x";', 24, "not a priority"),
    ('mem.free > 1 -> webhook "file:///x";', 25, "its URL"),
    ('some_inst disk.ops > 1 -> shell "echo $((%i + 1))";', 27, "$(( ))"),
    ('match_inst "(" disk.ops > 1;', 12, "missing closing parenthesis"),
    ("mem.free > $nope;", 12, "no macro called $nope"),
    ("mem.free :elsewhere;", 11, "no archive is of a host called elsewhere"),
    ("delta = 0;", 9, "at least 1 msec"),
    ("/* open", 1, "no end"),
    ("(" * 101 + "1" + ")" * 101, 101, "limit of 100 levels"),
    ("-" * 5000 + "1", 101, "limit of 100 levels"),
    ("1" + "+1" * 600, 1002, "limit of 500"),
    ("mem.free @0..10000;", 14, "limit of 10000"),
    ("(" * 500000, 10001, "limit of 10000 words"),
    (r'a = "\$a\$a"; $a;', 15, "limit of 16 levels"),
], ids=lambda value: str(value)[:30])
def test_check_points_at_each_fault(small, folder, text, column, cause):
    rules = folder / "my.pmie"
    rules.write_text("// sound\nmem.free > 1;\n" + text)
    first = run("pmie", "-C", "-a", small, rules, status=1).stderr.splitlines()[0]
    assert first.startswith(f"pmie: {rules}:3:{column}: ") and cause in first, first


def test_every_fault_is_reported_and_nothing_runs(small):
    done = run("pmie", "-a", small, input='1 +;\nprint "ran";\nmem.free > 1 sec;\nnope.a + nope.b;', status=1)
    assert re.findall(r"<stdin>:(\d+:\d+)", done.stderr) == ["1:4", "4:1", "4:10", "3:10"]
    assert done.stdout == ""


def test_an_unknown_name_costs_only_its_own_rule(small):
    done = run("pmie", "-s", 1, "-a", small, input='mem.fee > 1 -> print "no";\nmem.free > 1 -> print "yes";', status=1)
    assert done.stderr.count("Unknown metric name") == 1
    assert done.stdout == "print Tue Nov 14 22:13:20 2023: yes\n"


def test_sizes_are_bounded(small):
    assert "1048576" in run("pmie", "-a", small, input=" " * (2**20 + 1), status=1).stderr.replace("1 MiB", "1048576")
    assert "10000 statements" in run("pmie", "--syntax", input="x;" * 10001, status=1).stderr
    bomb = 'a0 = " ";' + "".join(f'a{n + 1} = "' + rf"\$a{n}" * 20 + '";' for n in range(10)) + "$a10;"
    assert "4 MiB" in run("pmie", "--syntax", input=bomb, status=1).stderr


def test_a_file_saved_on_windows(small, folder):
    (folder / "rules").write_bytes(b'\xef\xbb\xbf// note\r\nmem.free > 1\r\n  -> print "yes"\r\n')
    assert "yes" in run("pmie", "-a", small, folder / "rules").stdout


def test_mixed_logic_keeps_its_meaning_and_warns(small):
    done = run("pmie", "-v", "-a", small, input="mem.free > 0 || true && false;")
    assert ": false" in done.stdout and "1:22: warning: a || b && c means (a || b) && c" in done.stderr


@pytest.mark.parametrize("expression, values", [
    ("mem.free > 2048", [False, False, True, True]),
    ("mem.free > 0.002 Mbyte", [False, False, True, True]),
    ("false && disk.ops #a > 1", [{"a": False}] * 4),
    ("true || disk.ops #a > 1", [{"a": True}] * 4),
    ("true && some_inst disk.ops > 10", [None, True, True, False]),
    ("! some_inst disk.ops > 10", [None, False, False, True]),
    ("rising mem.free > 0", [None, False, False, False]),
    ("51 %_inst disk.ops > 2", [None, True, False, False]),
    ("n = 1; avg_sample mem.free @0..$n", [None, 1536, 2560, 3584]),
    ("per = 4 / sec; rate mem.free / $per", [None, 256, 256, 256]),
    ("os.name == os.name @1", [None, True, True, True]),
])
def test_values(small, expression, values):
    assert evaluate(small, expression) == values


def test_no_rate_crosses_a_fall_a_gap_or_a_restart(folder):
    script = Script().metric("n").row(0, n=2**53).row(1, n=2**53 + 1).row(2, n=5).row(3, n=7).gap(3.5)
    script.row(5, n=100).row(6, n=103).row(7, n=200, epoch=2).row(8, n=204, epoch=2).write(folder / "a")
    assert evaluate(folder / "a", "n") == [None, 1, None, 2, None, None, 3, None, 4]


def test_a_new_instance_does_not_hide_the_others(folder):
    archive = record(folder / "a", n=("u64 counter count d", [{"a": 0}, {"a": 2}, {"a": 4, "b": 90}, {"b": 95}]))
    assert evaluate(archive, "sum_inst n") == [None, 2, 2, 5]


def test_substitution_and_hold_off(small):
    assert rehearse(small, 'some_inst disk.ops > 2 -> print "busy:" " %i=%v" " 100%";') == [
        (1, "busy: a=5 b=20 100%"), (2, "busy: a=25 100%")]
    assert rehearse(small, 'some_inst match_inst "^(eth|em)" net.errors > 10 count / sec'
                           '-> syslog "Ethernet Errors" "%i";') == [(1, "Ethernet Errorseth0")]
    assert rehearse(small, 'mem.free > 0 -> print 2 sec "a" & (print "b" | print "c");') == [
        (0, "a"), (0, "b"), (1, "b"), (2, "a"), (2, "b"), (3, "b")]
    assert rehearse(small, 'some_inst disk.ops > 24 || some_inst net.errors > 1 -> print "%i ";') == [
        (1, "eth0 lo "), (2, "a ")]


def test_an_archive_runs_no_action(small, folder):
    done = run("pmie", "-s", 1, "-a", small, input=f'mem.free > 0 -> shell "touch {folder}/ran";')
    assert done.stdout == f"shell Tue Nov 14 22:13:20 2023: touch {folder}/ran\n"
    assert not (folder / "ran").exists()


def test_ruleset(small):
    assert rehearse(small, """ruleset disk.ops #a > 20 -> print "high" else disk.ops #a > 2 -> print "some"
                              unknown -> print "?" otherwise -> print "low";""") == [
        (0, "?"), (1, "some"), (2, "high"), (3, "low")]


def test_each_delta_has_its_own_steps(small):
    rules = 'delta = 2 sec; mem.free > 0 -> print "slow"; delta = 1; mem.free > 0 -> print "quick";'
    assert rehearse(small, rules, "-T", 2) == [(0, "slow"), (0, "quick"), (1, "quick"), (2, "slow"), (2, "quick")]


def test_for_goes_by_instance(folder):
    archive = record(folder / "a", full=("u32 instant none fs", [
        {"a": 95, "b": 1}, {"a": 95, "b": 1}, {"a": 1, "b": 95}, {"a": 95, "b": 95}, {"a": 95, "b": 95},
        {"a": 95, "b": 1}]))
    assert rehearse(archive, 'some_inst full > 90 for 2 sec -> print "%i";') == [(4, "b"), (5, "a")]
    assert rehearse(archive, '50 %_inst full > 90 for 4 sec -> print "x";') == [(4, "x"), (5, "x")]


def test_recovery_has_instance_and_value_and_needs_a_value(folder):
    archive = record(folder / "a", full=("u32 instant none fs", [
        {"/data": 95, "/var": 99}, {"/var": 99}, {"/data": 30, "/var": 99}, {"/data": 30}, {"/data": 30, "/var": 5}]))
    assert rehearse(archive, 'some_inst full > 90 -> print 1 hour "%i " recovered -> print "%i is %v";') == [
        (0, "/data /var "), (2, "/data is 30"), (4, "/var is 5")]
    assert rehearse(archive, 'some_inst full > 90 for 1 min -> print "x" recovered -> print "y";') == []


def test_several_archives(folder):
    first = record(folder / "a", n=("u32 instant none d", [{"x": 1, "y": 2}] * 3))
    second = record(folder / "b", n=("u32 instant none d", [{"y": 10, "z": 20}] * 2))
    assert evaluate(first, "max_host n", "-a", second) == [{"x": 1, "y": 10, "z": 20}] * 2 + [{"x": 1, "y": 2}]
    assert evaluate(first, "sum_host sum_inst n", "-a", second) == [33, 33, None]
    assert evaluate(first, "all_host some_inst n > 1", "-a", second) == [True, True, None]
    assert evaluate(first, f"n :'{second}' #y - n :'{first}' #y", "-a", second) == [{"y": 8}, {"y": 8}, {"y": None}]


def test_output_shapes(small):
    def second_round(*options):
        return run("pmie", "-t", 1, "-s", 2, "-a", small, *options, input="x = disk.ops > 10;").stdout

    assert second_round("-v").endswith("x (Tue Nov 14 22:13:21 2023): false true\n\n")
    assert re.search(r"2023\):\n    \S*: \[a\] false\n    \S*: \[b\] true\n\n$", second_round("-V"))
    assert re.search(r"2023\):\n    \S*: \[b\] 20\n\n$", second_round("-W"))
    assert run("pmie", "-v", "-s", 1, "-a", small, input="1 / 0; 2.5; 1 / 3; 0 / 0;").stdout.split()[6::7] == [
        "inf", "2.50", "0.333333", "?"]
    assert second_round("-v", "--format", "csv").endswith(',"b",0,true,,,\n')


def remarks(archive, rules, *options, status=0):
    return run("pmie", "-t", 1, "-a", archive, *options, input=rules, status=status).stderr


def test_a_rule_that_was_never_known_is_named(small):
    assert "slow was unknown at every evaluation" in remarks(small, 'slow = some_inst avg_sample disk.ops @0..99 > 0 '
                                                                    '-> print "x";')
    assert remarks(small, 'some_inst disk.ops < 0 -> print "x";') == ""


def test_a_statement_that_does_nothing_is_named(small):
    assert "1:11: warning: expr_1 has no action" in remarks(small, "          some_inst disk.ops > 10;")
    assert remarks(small, "some_inst disk.ops > 10;", "-v") == ""


def test_a_pattern_that_matches_nothing_is_named(small):
    rule = 'some_inst {} disk.ops > 10 -> print "x";'
    assert remarks(small, rule.format('match_inst "^z"')).count("1:11: warning: this pattern matches none") == 1
    for harmless in 'match_inst "^b"', 'nomatch_inst "^z"', '! match_inst "^z"':
        assert remarks(small, rule.format(harmless)) == ""


@pytest.mark.parametrize("edge", ["rising some_inst", "some_inst falling"])
def test_an_edge_cannot_last(small, edge):
    assert 'never lasts, so with "for"' in remarks(small, f'{edge} disk.ops > 10 for 2 sec -> print "x";', status=1)


def test_a_lone_carriage_return_is_refused_and_hides_no_rule(small):
    done = run("pmie", "-a", small, input='print "a";\r// and\rprint "b";\r', status=1)
    assert "a CR without an LF" in done.stderr


def test_a_misspelt_delta_is_not_taken_for_a_macro(small, folder):
    rule = 'mem.free < 0 -> print "x";'
    for slip in "detla = 5 sec", "Delta = 5", 'dela = "5 sec"':
        for options in [], ["--syntax"]:
            said = remarks(small, f"  {slip}; {rule}", *options, status=1)
            assert f"1:3: {slip.split()[0]} is a macro that this file never uses; did you mean delta?" in said
    assert "1:1: warning: interval is a macro that this file never uses" in remarks(small, f"interval = 5 sec; {rule}")
    assert remarks(small, 'delta2 = 5 sec; spare = 3; mem.free < 0 -> print $delta2 "x";') == ""
    (folder / "macros").write_text("delta2 = 5 sec;")
    assert remarks(small, 'mem.free < 0 -> print $delta2 "x";', folder / "macros", "-") == ""


def test_an_action_on_its_own_in_a_window_with_no_values(folder):
    Script().metric("early").metric("late").row(0, early=1).row(1, early=2).row(9, late=1).write(folder)
    assert "1:12: warning: expr_2 was never evaluated" in remarks(folder, 'print "x"; early > 0 -> print "y";', "-S", 5)


def test_an_instance_that_is_never_there_is_an_error(folder):
    archive = record(folder / "archive", depth=("u32 instant count queue", [{"a": 1}, {"a": 1, "late": 2}]),
                     idle=("u32 instant count queue", [None]))
    assert evaluate(archive, "depth #late;") == [None, {"late": 2}]
    for metric in "depth", "idle":
        done = run("pmie", "-v", "-t", 1, "-a", archive, input=f"{metric} #never;", status=1)
        assert done.stderr.count(f'1:1: {metric} has no instance "never"') == 1


def test_many_instances_pair_by_name_and_are_found_by_name(folder):
    """There are enough for an index, and some come and go."""
    rows = [{f"q{n}": n * (second + 1) for n in range(5 * second, 5 * second + 40)} for second in range(3)]
    archive = record(folder / "archive", depth=("u32 instant count queue", rows))
    assert evaluate(archive, "depth - max_host depth;") == [dict.fromkeys(row, 0) for row in rows]
    assert evaluate(archive, "rate max_host depth;")[2] == {f"q{n}": n if n < 45 else None for n in range(10, 50)}
    assert evaluate(archive, "depth #q39 #q12;") == [{"q39": 39 * n, "q12": 12 * n} for n in (1, 2, 3)]


def test_only_the_first_unknown_names_get_suggestions(small):
    done = run("pmie", "-C", "-a", small, input="".join(f"mem.fre{n};" for n in range(30)), status=1)
    assert (done.stderr.count("Unknown metric name"), done.stderr.count("did you mean mem.free")) == (30, 20)


def test_with_a_log_file_a_run_on_an_archive_stays_in_the_foreground(small, folder):
    run("pmie", "-a", small, "-l", folder / "log", input='mem.free > 1 -> print "yes";')
    assert "yes" in (folder / "log").read_text()
    run("pmie", "-a", small, "-l", folder / "log", input='mem.fre > 1 -> print "yes";', status=1)
