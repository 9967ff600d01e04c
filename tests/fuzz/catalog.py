"""The fuzz targets: which code each is aimed at, and where its first inputs come from."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable

from fuzz import applications, archives, frames, machines, programs, servers, texts
from rig.programs import ROOT

HERE = Path(__file__).parent


@dataclass
class Target:
    aim: str  # globs of the files whose coverage is reported, and whose strings make the dictionary
    seeds: Callable[[Path], Iterable[bytes]]  # gets an empty folder to work in
    longest: int = 1024
    words: tuple[bytes, ...] = ()

    def sources(self) -> list[Path]:
        return [path for pattern in self.aim.split() for path in ROOT.glob(pattern)]


NUMBERS = (b"18446744073709551615", b"9223372036854775807", b"-9223372036854775808", b"4294967296", b"2147483648",
           b"1e308", b"1e-320", b"nan", b"inf")
METRICS = (b"disk.all.write", b"disk.dev.total", b"disk.dev.read", b"kernel.all.load", b"hinv.ncpu", b"mem.util.free",
           b"kernel.uname.sysname", b" i ", b" d ", b" s ", b" h ")


def within(folder: str, names: str) -> str:
    return " ".join(f"{folder}/{name}.c" for name in names.split()) + " "


def keys_of(*patterns: str) -> tuple[bytes, ...]:
    """Those in tables of settings."""
    return tuple(key.encode() + b": " for key in re.findall(r'"(\w+)", METRIC_SET_', "".join(texts.files(*patterns))))


ENGINE = within("libmetric/expr", "check* evaluate instances lexer metric names pair parser reduce remember tree")
TARGETS = {
    "archive": Target(within("libmetric/archive", "format/block format/column_read format/file "
                             "format/journal_read format/journal_frame format/unseal read/*")
                      + within("libmetric/series", "replay/*"), archives.ours, 4096),
    "pcp-archive": Target("libmetric/archive/pcp/*.c", archives.pcp, 4096),
    "replies": Target(within("libmetric", "wire/metricd/decode wire/metricd/messages source/live_stream "
                             "host/child"), frames.replies, 2048),
    "requests": Target(within("libmetric", "server/answer server/filter server/requests server/session server/set "
                              "host/plan"), frames.requests, 1024, (b"a.admin", b"b.count", b"b.secret", b"name")),
    "config": Target("libmetric/config/*.c", texts.config, 1024, NUMBERS + keys_of("daemon/*.c", "agents/**/*.c")),
    "erlang": Target(within("agents/common/erlang", "call dial evaluate handshake"), servers.erlang),
    "mmv": Target(within("agents/mmv", "layout own pcp"), applications.mmv, 8192),
    "openmetrics": Target(within("agents/openmetrics", "exposition line"), applications.openmetrics, 2048, NUMBERS),
    "pmlogger": Target(within("clients/pmlogger", "keep_limit lexer pcp_syntax plan settings"), texts.pmlogger, 1024,
                       METRICS + (b"%define ", b"%undef ", b"%ifdef ", b"%ifndef ", b"%else", b"%endif", b"%include ")),
    "pmproxy": Target(within("clients/pmproxy", "catalog charts parameters request routes"), servers.pmproxy, 512,
                      NUMBERS + METRICS + (b"\nfrom=", b"\nto=", b"\nstep=", b"\nmetric=", b"\nsource=", b"-99y")),
    "pmpush": Target(within("clients/pmpush", "feed place"), servers.pmpush, 300, NUMBERS),
    "pmrep": Target(within("clients/pmrep", "field grid reports table view"), texts.pmrep, 1024, NUMBERS + METRICS),
    "probes": Target(within("libmetric/probe", "lang/* compile/infer compile/lower* run/builtins_text run/calls "
                            "run/evaluate run/execute run/for* run/globals run/stats run/va*"), texts.probes, 1024,
                     NUMBERS + (b"probe oneshot { ", b"probe end { ", b"%(", b"%?", b"%:", b"%)", b"<<<")),
    "proc": Target("agents/os/*.c libmetric/procfs/*.c libmetric/agent/parsers.c", machines.proc, 8192, NUMBERS),
    "programs": Target(within("libmetric/probe/sites", "code dwarf* image marks"), programs.programs, 6000),
    "python": Target("agents/python/frames.c", applications.python),
    "runtimes": Target(within("agents", "runtime-vm/jvm/* runtime-vm/ruby/ruby common/erlang/term"),
                       machines.runtimes, 4096, NUMBERS),
    "secrets": Target(within("libmetric/model", "mask redact secret_*"), texts.secrets, 512),
    "views": Target("clients/chart/view*.c", texts.views, 2048, NUMBERS),
    "derived": Target(ENGINE + within("libmetric/expr", "de* plan*"), texts.derived, 512, NUMBERS + METRICS),
    "rules": Target(ENGINE + within("clients/pmie/engine", "*"), texts.rules, 512, NUMBERS + METRICS),
    "words": Target(within("libmetric/base", "clock decimal escape moment zone")
                    + within("libmetric/model", "labels query types units")
                    + within("libmetric/series", "window")
                    + "libmetric/source/address.c", texts.words, 300, NUMBERS),
}
