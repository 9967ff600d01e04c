"""The manual's examples run as written, and its links lead somewhere."""

import re
import subprocess
import sys

from rig.programs import BUILD, ROOT, environment, free_port, run


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S).group(1)


def test_the_example_agent(folder):
    (folder / "mine.c").write_text(example("agents.md", "c"))
    (folder / "libmetric").symlink_to(ROOT / "libmetric")
    (folder / "build").symlink_to(BUILD)
    done = subprocess.run(["sh", "-ec", example("agents.md", "sh")], cwd=folder, capture_output=True, text=True,
                          env=environment())
    assert done.stderr == "" and re.search(r"mine.total \[All memory\]\n.*\n.*Mbyte\n    value \d+\n", done.stdout)


def test_the_example_client(folder, start_daemon):
    port = free_port()
    start_daemon(config={"listen": [f"127.0.0.1:{port}"]}, os={})
    subprocess.run(["protoc", f"--python_out={folder}", "metricd.proto"], cwd=ROOT / "proto", check=True)
    done = subprocess.run([sys.executable, "-c", example("protocol.md", "python").replace("44421", str(port))],
                          cwd=folder, capture_output=True, text=True)
    assert re.fullmatch(r"\[\d+\]\n", done.stdout), done.stderr


def test_links_lead_to_files():
    links = [(page, link) for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
             for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_headings():
    links = [(page, page.parent / (file or page.name), anchor)
             for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
             for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())]
    assert links and [(page.name, anchor) for page, target, anchor in links if anchor not in anchors(target)] == []


def test_the_reference_has_every_metric_of_the_agents_tables(start_daemon, machine):
    daemon = start_daemon(**{"os": {"root": machine.root}, "runtime-vm": {}, "db-txn": {}, "process-tap": {}})
    page = (BUILD / "share/man/man7/metricd-metrics.7").read_text()
    assert sorted(re.findall(r"^\\fB(\S+)\\fR \(", page, re.M)) == sorted(
        run("pminfo", "--all", "-h", daemon.host).stdout.split())
    assert "\\fBdisk.dev.read\\fR (u64, counter, count; by disk)\n\\&" in page
