"""Rules over a day's archive."""

import os
import subprocess
from typing import Iterator

from bench.frame import Bench, Result, interleave, row, time_command
from rig.peer import peer_environment, peer_path
from rig.programs import SHARED, environment, program, run

DAY = SHARED / "recordings/20180606"
# Each is used ten times, with N from 1 to 10, so that some fire often, some seldom and some never.
CONDITIONS = [
    "100 * (kernel.all.cpu.user + kernel.all.cpu.sys) / hinv.ncpu > N",
    "some_inst 100 * (kernel.percpu.cpu.user + kernel.percpu.cpu.sys) > 5 * N",
    "kernel.all.load #'1 minute' > hinv.ncpu * N / 10",
    "100 * mem.util.available / mem.physmem < 8 * N",
    "30 %_sample swap.pagesout @0..9 >= N",
    "some_inst (disk.dev.total > N count / sec && disk.dev.write > disk.dev.read)",
    "some_inst disk.dev.write_rawactive / disk.dev.write > N msec / count",
    'some_inst match_inst "^e" network.interface.in.bytes + network.interface.out.bytes > N Kbyte / sec',
    "some_inst filesys.full > 9 * N",
    "rising avg_sample kernel.all.pswitch @0..4 > 100 * N",
]


@row
def rules(bench: Bench) -> Iterator[Result]:
    file, native = bench.folder / "rules", bench.folder / "day"
    file.write_text("".join(f'r{number}_{n} = {text.replace("N", str(n))} -> print 30 min "r{number}_{n}" " %v";\n'
                            for number, text in enumerate(CONDITIONS) for n in range(1, 11)))
    run("pmlogextract", DAY, native)
    window = ["-t", "60", "-A", "1min"]
    peer = [peer_path("pmie"), "-q", "-a", str(DAY), *window, str(file)]
    for work, archive in ("100 rules over a day", native), ("100 rules over a day, in PCP's format", DAY):
        ours = [program("pmie"), "-a", str(archive), *window, str(file)]
        fired = [subprocess.run(command, env=env, check=True, capture_output=True).stdout.count(b"\n")
                 for command, env in ((peer, peer_environment()), (ours, environment()))]
        assert abs(fired[0] - fired[1]) <= fired[0] // 100 < fired[0], f"the two fired {fired} times"
        costs = interleave(lambda: quietly(peer, peer_environment()), lambda: quietly(ours, environment()), 5)
        yield Result(work, "ms", *costs, 5, f"{fired[0]} and {fired[1]} actions")


def quietly(command: list[str], env: dict[str, str]) -> float:
    """PCP's pmie has remarks for standard error, which do not belong among the results."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            return time_command(command, env)[0] * 1000
    finally:
        os.dup2(saved, 2)
        os.close(saved)
