"""./dev fuzz [-t SECONDS] [NAME...]: runs the fuzzers one after another, and says how far each got."""

import argparse
import hashlib
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz.hosts import write_hosts
from fuzz.catalog import HERE, TARGETS, Target
from rig.programs import ROOT, environment

FUZZ_BUILD = Path(os.environ.get("METRICD_FUZZ_BUILD", ROOT / "build/fuzz"))


def fuzzer(name: str) -> Path:
    return FUZZ_BUILD / f"tests/fuzz/fuzz-{name}"


def write_dictionary(target: Target, path: Path) -> Path:
    """The words are the short strings in the parser's own source, so they follow it as it changes."""
    words = {"\n--8<--\n".encode(), *target.words}
    for source in target.sources():
        code = re.sub(r"#include.*|'\\?\"'", "", source.read_text())
        words |= {text.encode() for text in re.findall(r'"((?:[^"\\\n]|\\.)*)"', code)
                  if re.fullmatch(r"[^\\% ]{2,24}", text)}
    path.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in sorted(words)))
    return path


def write_seeds(target: Target, scratch: Path) -> Path:
    (scratch / "seeds").mkdir()
    (scratch / "work").mkdir()
    for seed in target.seeds(scratch / "work"):
        (scratch / "seeds" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    return scratch / "seeds"


def coverage(name: str, scratch: Path, results: Path) -> str:
    """The share of the parser's lines that ran. The file `coverage` shows how often each did."""
    counts = scratch / "counts"
    merge = ["llvm-profdata-14", "merge", "-sparse", "-o", str(counts), *map(str, scratch.glob("*.profraw"))]
    if subprocess.run(merge, capture_output=True).returncode:
        return "no coverage"
    modules = [f"-object={path}" for path in FUZZ_BUILD.glob("lib/**/*.so")]
    show = ["llvm-cov-14", "show", "-show-instantiations=false", f"-instr-profile={counts}", str(fuzzer(name))]
    _, *files = re.split(rb"(?m)^(?=/.*:$)", subprocess.run(show + modules, capture_output=True).stdout)
    aim = {bytes(source) for source in TARGETS[name].sources()}
    shown = b"".join(file for file in files if os.path.normpath(file[:file.index(b":\n")]) in aim)
    (results / "coverage").write_bytes(shown)
    lines = re.findall(rb"^ *\d+\| *(\d[^|]*)\|", shown, re.M)
    return f"{1 - lines.count(b'0') / len(lines):.0%} of {len(lines)} lines" if lines else "no coverage"


def fuzz(name: str, seconds: int, scratch: Path) -> bool:
    target, results = TARGETS[name], FUZZ_BUILD / "results" / name
    (results / "corpus").mkdir(parents=True, exist_ok=True)
    command = [fuzzer(name), f"-max_total_time={seconds}", f"-max_len={target.longest}",
               f"-dict={write_dictionary(target, scratch / 'words')}", f"-artifact_prefix={results}/", "-timeout=60",
               "-print_final_stats=1", "-print_funcs=0", "-close_fd_mask=3",
               results / "corpus", write_seeds(target, scratch), *HERE.glob(f"inputs/{name}")]
    env = environment(FUZZ_HOSTS=str(write_hosts(scratch / "hosts")), TMPDIR=str(scratch),
                      UBSAN_OPTIONS="print_stacktrace=1", LLVM_PROFILE_FILE=f"{scratch}/%m.profraw")
    began, used = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(results / "log", "w") as output:
        status = subprocess.call(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                 env=env, cwd=scratch)
    log = (results / "log").read_text(errors="replace")
    runs = re.findall(r"^stat::number_of_executed_units: (\d+)", log, re.M) or ["no"]
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
    print(f"{name}: {time.monotonic() - began:.0f} s ({cpu:.0f} s of CPU), {runs[0]} runs,",
          coverage(name, scratch, results))
    # NULL + 0, for an empty array, is defined by gcc and by the next C standard. instrument.cmake lets it pass.
    faults = re.findall(r"^.*(?:runtime error: (?!applying zero offset to null)|ERROR: |: expected ).*", log, re.M)
    if status or faults:
        print("  FAILED:", *faults, *re.findall("Test unit written to .*", log), f"see {results}/log", sep="\n  ")
    sys.stdout.flush()
    return not status and not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", epilog="targets: " + " ".join(TARGETS))
    parser.add_argument("-t", "--seconds", type=int, default=300, help="for each target (default 300)")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the targets to run (default all)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; there are: {' '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("a target needs at least 1 second")
    failures = 0
    for name in options.names or TARGETS:
        # Most targets write their input to files, so memory is the place for them.
        with tempfile.TemporaryDirectory(prefix="metricd-", dir="/dev/shm") as scratch:
            failures += not fuzz(name, options.seconds, Path(scratch))
    return 1 if failures else 0


sys.exit(main())
