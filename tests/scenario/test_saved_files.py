"""Files as people save them: each kind gives the same result as a clean one, or a message that names the cause."""

import itertools
import json
import re
import subprocess
import tempfile

import pytest

from rig.archives import Script
from rig.programs import BUILD, free_port, json_lines, run
from rig.proxy import Proxy

# Each has a comment first, which a wrong idea of lines would take for the whole file. At a · it needs a plain space.
SAMPLES = {
    "metricd": '# Zürich\nhostname:·db1\nlabels: {site: "東京"}\nagents:\n  os:\n    metrics: [hinv.ncpu]\n',
    "pmlogger_yaml": '# Zürich\ninterval:·2s\ngroups:\n  - metrics:\n    - kernel.all.load["5 minute"]\n',
    "pmlogger_pcp": '# Zürich\n%define often 2 sec\nlog on every %often {\n    kernel.all.load·[ "5 minute" ]\n}\n',
    "rules": '// Zürich\nlimit = 1;\nsome_inst load >·$limit\n    -> print "東京 \\\n%i";\n',
    "derived": '# Zürich\nmy.twice = load *·\\\n    2\nmy.text = matchinst(/東京/, load)\n',
    "pmrep": '# Zürich\n[mine]\nsamples =·1\nl = lo*.x\nl.label = 東京\nl.instances = "5 minute"\n',
    "script": '# Zürich\nprobe oneshot {\n    x =·"5 minute" // 東京\n    println(x)\n}\n',
    "metric_list": '# Zürich\nload·["5 minute"]\nlo.x\n',
    "host_list": "# Zürich\n127.0.0.1:{port}·# 東京\nunix:{socket}\n",
    "view_yaml": '# Zürich\ntitle:·Mine\ncharts:\n  - title: "東京"\n    plots:\n      - metric: load\n',
    "view_pcp": '#kmchart\nchart title "東京" style·plot\n    plot metric load instance "5 minute"\n',
}


class Refused(Exception):
    pass


@pytest.fixture
def archive(folder):
    values = {(1, "東京"): 2, (5, "5 minute"): 3}
    script = Script().metric("load", "u32", "instant", "none", "d").metric("lo_x", "u32", "instant", "none", "d")
    script.row(0, load=values, lo_x=values).row(1, load=values, lo_x=values).write(folder / "archive")
    return folder / "archive"


@pytest.fixture
def read(kind, folder, archive, start_daemon):
    """read(text) gives what a program makes of that file; or, if it fails, its message."""
    file, places = folder / "file", {}
    if kind == "host_list":
        port = free_port()
        start_daemon(config={"listen": [f"127.0.0.1:{port}", f"unix:{folder}/socket"], "hostname": "db1"}, os={})
        places = {"{port}": str(port), "{socket}": f"{folder}/socket"}

    def output(*command):
        done = run(*command, status=None, errors="replace")
        if done.returncode:
            raise Refused(done.stderr)
        return done.stdout

    def recorded(*command):
        out = tempfile.mkdtemp(dir=folder)
        output(*command, out)
        return re.sub(r"value [\d.]+", "", output("pminfo", "-f", "-a", out))

    def view():
        try:
            proxy = Proxy("-a", archive, "-c", file)
        except AssertionError as failure:
            raise Refused(str(failure)) from None
        try:
            return json.dumps(proxy.get("charts", view="file"), ensure_ascii=False)
        finally:
            proxy.stop()

    readers = {
        "metricd": lambda: output("pminfo", f"--local={file}", "-l"),
        "pmlogger": lambda: recorded("pmlogger", "-L", "-s", 1, "-c", file),
        "rules": lambda: output("pmie", "-t", 1, "-a", archive, "-c", file),
        "derived": lambda: output("pminfo", "-a", archive, "--derived", file, "-ft", "my"),
        "pmrep": lambda: output("pmrep", "-a", archive, "-c", file, ":mine"),
        "script": lambda: output("pmstap", file),
        "metric": lambda: recorded("pmlogextract", "-c", file, archive),
        "host": lambda: " ".join(line["host"] for line in json_lines(
            output("pmstat", "--format", "json", "-t", "0.1", "-s", 1, "-H", file))),
        "view": view,
    }

    def read_file(text, encoding="utf-8"):
        for place, value in places.items():
            text = text.replace(place, value)
        file.write_bytes(text.replace("·", " ").encode(encoding))
        return readers[kind.split("_")[0]]()

    return read_file


@pytest.mark.parametrize("kind", SAMPLES)
def test_line_ends_marks_and_blanks_change_nothing(kind, read):
    text = SAMPLES[kind]
    clean = read(text)
    assert {"metricd": "東京", "host_list": "db1 db1", "rules": "東京 5 minute", "view_yaml": "東京"}.get(
        kind, "5 minute") in clean
    indented = text if kind in ("metricd", "pmlogger_yaml", "view_yaml") else text.replace("\n    ", "\n\t")
    ends = itertools.cycle(["\r\n", "\n"])
    variants = {
        "Windows": "\ufeff" + text.replace("\n", "\r\n"),
        "no end to the last line": text.rstrip(),
        "mixed line ends": re.sub("\n", lambda _: next(ends), text),
        "tabs": re.sub(r"(?<!\\)\n", " \t\n", indented.replace("·", "\t")),
    }
    assert {name: read(variant) for name, variant in variants.items()} == dict.fromkeys(variants, clean)


@pytest.mark.parametrize("kind", SAMPLES)
def test_what_cannot_be_read_is_named(kind, read):
    with pytest.raises(Refused, match=r"file:1: not UTF-8 text \(byte 0xff\); save it as UTF-8"):
        read(SAMPLES[kind], "utf-16")
    with pytest.raises(Refused, match=r"file:3: not UTF-8 text \(byte 0xfc\)"):
        read("\r\n\n# Zürich\n", "latin-1")
    with pytest.raises(Refused, match=r"file:2: not UTF-8 text \(byte 0x00\)"):
        read("\r\n# \0\n")
    with pytest.raises(Refused, match="file:1: a CR without an LF after it"):
        read(SAMPLES[kind].replace("\n", "\r"))
    with pytest.raises(Refused, match=r"U\+00A0, which is not ASCII"):
        read(SAMPLES[kind].replace("·", "\u00a0"))


@pytest.mark.parametrize("kind", ["pmlogger_yaml", "pmlogger_pcp", "rules", "pmrep", "script", "metric_list",
                                  "view_pcp"])
def test_curly_quotes_are_not_taken_for_part_of_a_name(kind, read):
    with pytest.raises(Refused, match=r"U\+201C"):
        read(re.sub(r'(?s)"(.*?)"', r"“\1”", SAMPLES[kind]))


@pytest.mark.parametrize("kind", ["metricd"])
@pytest.mark.parametrize("text, encoding, cause", [
    ("agents:\n\tos: {}\n", "utf-8", "file:2: YAML is indented with spaces, and this line has a tab"),
    ("agents: {}\nhostname: Zürich\n", "latin-1", "file:2: not UTF-8 text"),
    ("```yaml\nagents: {}\n```\n", "utf-8", "file:1: found character that cannot start any token"),
    ("agents:\u00a0{}\n", "utf-8", r"file:1: .* U\+00A0"),
    ("agents:\n\u00a0\u00a0os: {}\n", "utf-8", r"file:2: .* U\+00A0"),
    ("agents:\n\u2003os: {}\n", "utf-8", r"file:2: .* U\+2003"),
])
def test_yaml_says_what_to_mend(read, text, encoding, cause):
    with pytest.raises(Refused, match=cause):
        read(text, encoding)


def test_a_ruby_expression_from_windows(folder):
    (folder / "size.rb").write_bytes("\ufeff# Zürich\r\n{ n: '東京'.size }\r\n".encode())
    done = subprocess.run(["ruby", f"-r{BUILD}/lib/metricd/ruby/metricd_expressions.rb", "-e",
                           "puts MetricdExpressions.report(ARGV[0])", folder], capture_output=True, text=True)
    assert done.stdout.split()[2:] == ["size/n", "2.0"], done.stderr
