"""Seeds for what people write, from the files that we ship and the examples in the manual and the tests."""

import ast
import re
import textwrap
from pathlib import Path
from typing import Iterator

from rig.programs import ROOT

CUT = b"\n--8<--\n"  # between the parts of one input


def files(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def strings_in_tests(*patterns: str) -> list[str]:
    """Every string in some scenario tests, with a metric's name in each gap of an f-string."""
    found = []
    for text in files(*(f"tests/scenario/{pattern}" for pattern in patterns)):
        for node in ast.walk(ast.parse(text)):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node] if isinstance(node, ast.Constant) else []
            found.append("".join(str(part.value) if isinstance(part, ast.Constant) else "disk.dev.total"
                                 for part in parts))
    return [text for text in found if len(text) > 3]


def on_our_hosts(text: str) -> bytes:
    """With metrics that the archives of hosts.py have."""
    known = "disk.all.write disk.all.read disk.dev.total disk.dev.write hinv.ncpu kernel.all.load mem.util.free " \
            "kernel.uname.sysname kernel.percpu.cpu.user".split()
    return re.sub(r"(?<![\w.$])[a-z]+(\.\w+)+(?![\w.]| =)",
                  lambda name: name[0] if name[0] in known else known[len(name[0]) % 4], text).encode()


def words(_: Path) -> Iterator[bytes]:
    for text in files("tests/unit/test_time.c", "tests/unit/test_units.c", "tests/unit/test_text.c"):
        yield from (found.encode() for found in re.findall(r'"((?:[^"\\\n]|\\.)+)"', text))
    yield from [b"+1h\n-5m\n\n10s", b"\n@23:00\n-1min\n1h", b'{"a":[1,2.5,{"b":null}],"c":"\\u00e9"}', b"%F %T.%L %:z",
                b"tls://[::1]:1,2", b"unix:/run/m.sock", b"pcp://db:44321", b'db:1:disk.dev.*[sda,"b c"]']


def secrets(_: Path) -> Iterator[bytes]:
    for text in files("tests/unit/test_secrets.c"):
        for found in re.findall(r'\{"((?:[^"\\\n]|\\.)+)"', text):
            yield from (found.replace('\\"', '"').replace(" ", between).encode() for between in " \0")


def rules(_: Path) -> Iterator[bytes]:
    for text in files("conf/rules/*"):
        yield from (on_our_hosts(rule) for rule in re.sub(r"//.*\n", "", text).split(";\n"))
    for text in strings_in_tests("test_pmie_language.py", "test_pmie_live.py"):
        yield from map(on_our_hosts, [text, *text.splitlines()])
    for condition in b"some_inst kernel.all.load > 1", b"i < 0", b"some_host some_inst disk.dev.read :a :b < 0":
        alert = condition + b' for 1 sec -> shell "echo %i \'%v\'" recovered -> print "%h";'
        yield from [alert, alert + CUT + alert + b"rate i;"]
    yield b"percentile(h, 99) > d;"


def derived(_: Path) -> Iterator[bytes]:
    for text in files("conf/derived/*"):
        yield from (on_our_hosts(found) for found in re.findall(r"(?:#.*\n)?\w(?:.*\\\n)*.*\n", text))
    for text in strings_in_tests("test_derived.py"):
        for line in text.splitlines():
            yield on_our_hosts(line if re.match(r"\s*[\w.]+ = ", line) else f"x = {line}")
    for form in ("{0} > 0 ? {0} : -{0}", "delta({0}) / {0} * {0}", "rate({0}) - rate({0})", "instant({0}) * 2",
                 'rescale({0}, "msec")', "percentile(delta({0}), 50)", "sum({0}) + count({0})", "scalar({0}[sda])",
                 "matchinst(!/b/, {0}) != {0}", "defined(a.b) ? a.b : {0}", "{0} < disk.dev.read ? {0} : novalue()"):
        for metric in "i", "d", "h", "s", "disk.dev.read", "disk.dev.total", "kernel.all.load":
            yield f"x = {form.format(metric)}\ny = x".encode()


def examples(holding: str) -> list[str]:
    """The blocks of the manual, and the strings of the tests, in which a pattern is found."""
    blocks = [block for page in files("docs/*.md", "docs/man/*.scd", "README.md") for block in page.split("```")[1::2]]
    texts = [textwrap.dedent(block.split("\n", 1)[-1]) for block in blocks] + strings_in_tests("test_*.py")
    return [text for text in texts if re.search(holding, text, re.M)]


def config(_: Path) -> Iterator[bytes]:
    yield from map(str.encode, examples(r"^(agents|listen|allow|access|tls):") + files("docs/**/metricd.yaml"))
    yield (b"listen: ['unix:m.sock', 'tls://[::1]:1']\nallow: &near [10.0.0.0/8, '::1']\nlabels: {a: b}\n"
           b"include: more\naccess: [{from: *near, read: '*'}, {user: root, store: proc}]"
           + CUT + b"agents: {os: {page_size: 4KiB}}")


def pmlogger(_: Path) -> Iterator[bytes]:
    yield from map(on_our_hosts, examples(r"^(groups|keep|hosts):|^ *log (mandatory|advisory|on)"))
    yield (b'%define d disk.dev\n%ifdef d\nlog mandatory on every 2 sec { %{d}.total ["sda" 1], mem } /* a */\n%else\n'
           b'%endif\n%include "more"\n[access]\n' + CUT + b"%undef d\nlog advisory off disk.*\nlog mandatory maybe i\n")


def pmrep(_: Path) -> Iterator[bytes]:
    for text in files("conf/pmrep/*") + examples(r"^\[\w+\]$"):
        yield from (on_our_hosts("[r]" + section) for section in re.split(r"(?m)^\[[\w-]+\]$", text)[1:])
    yield (b"[r]\nrank = 2\ncolxrow = d\ndisk.dev.total = t,'sda',count,raw,9,1\nx = *.h:p99\ny = a.b\ny.formula = h\n"
           b"[options]\ninterval = 2s\nspace_scale = MB\ntimefmt = %T\ntimestamp = yes\n")


def views(_: Path) -> Iterator[bytes]:
    yield from (text.encode() for text in files("conf/views/*") + examples(r"^charts:|^#(km|pm)chart"))
    yield (b'#kmchart\nversion 1\nglobal width 9\nchart title "A %h" style stacking scale from 0 to 1 legend off\n'
           b'\tplot legend "a" color #2d2de2 host * metric a.b instance "sda"\n'
           b"\toptional-plot color rgbi:0.1/0.5/1 metric a.c not-matching ^l.*\nscheme s #ff0000 red\n")


def probes(_: Path) -> Iterator[bytes]:
    yield from map(str.encode, files("conf/probes/*") + examples(r"\bprobe \w.*\{"))
