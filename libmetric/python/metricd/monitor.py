"""Writing a reporting tool: name the metrics, print a sample, and leave the rest to the manager.

    class Load(MetricGroupPrinter):
        def report(self, sample: Sample) -> None:
            print(f"{sample.time:%T}", sample["kernel.all.load"].number("1 minute"))

    sys.exit(MetricGroupManager(["kernel.all.load"], Load()).run())
"""

import argparse
import errno
import os
import signal
import sys
import warnings
from contextlib import ExitStack
from typing import Iterable, NoReturn, Sequence

from metricd.client import Context, Window, rounds, set_credentials, set_zone, version, visible
from metricd.model import Error, Sample

__all__ = ["MetricGroupManager", "MetricGroupPrinter", "visible"]


def _note(words: object) -> None:
    print(f"{os.path.basename(sys.argv[0])}: {visible(str(words))}", file=sys.stderr)


class MetricGroupPrinter:
    """Subclass it, and write `report`. Its docstring describes the tool in --help."""

    options: argparse.Namespace
    """The command line, from `begin` on."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        """Adds options and operands of its own. One that takes a standard letter has it."""

    def begin(self, contexts: Sequence[Context]) -> None:
        """Called once the sources are open."""

    def report(self, sample: Sample) -> None:
        """Called with each sample of each source. Counters are rates a second. Print others' text through `visible`."""
        raise NotImplementedError(f"{type(self).__name__} needs a report method")

    def gap(self, sample: Sample) -> None:
        """Called in place of `report` while a host is down, and where an archive has nothing."""
        _note(f"{sample.hostname}: {sample.time:%T}: {sample.error}")

    def end(self) -> None:
        """Called after the last sample, or after Ctrl-C."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see --help")


def _hosts_in(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as lines:
            hosts = [host for line in lines for host in line.partition("#")[0].split()]
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise Error(f"{path}: it is not UTF-8 text") from error
    if not hosts:
        raise Error(f"{path} lists no host")
    return hosts


def _add_standard_options(parser: argparse.ArgumentParser, interval: str | float) -> None:
    add = parser.add_argument
    add("-h", "--host", action="append", default=[], help="the daemon: HOST[:PORT], tls://HOST[:PORT] or unix:PATH")
    add("-H", "--hostsfile", metavar="FILE", dest="host", action="extend", type=_hosts_in, help="the daemons in a file")
    add("-L", dest="local", action="store_true", help="run the default agents in this process, with no daemon")
    add("--local", metavar="CONFIG", default=False, help="the same, with the agents of a configuration file")
    add("--token-file", metavar="FILE", help="with tls://, the token to show")
    add("--ca-file", metavar="FILE", help="with tls://, the authorities to trust, not the system's")
    add("--cert-file", metavar="FILE", help="with tls://, the certificate to show")
    add("--key-file", metavar="FILE", help="the key of that certificate")
    add("--no-verify", action="store_true", help="with tls://, take any certificate; not safe")
    add("-a", "--archive", action="append", default=[], help="read a recording")
    add("-t", "--interval", metavar="TIME", default=interval, help="time between samples (default %(default)s)")
    add("-s", "--samples", metavar="N", type=int, help="stop after N samples")
    add("-S", "--start", metavar="TIME", help="start of the window: 10m, -10m or @13:07")
    add("-T", "--finish", metavar="TIME", help="end of the window")
    add("-O", "--origin", metavar="TIME", help="time of the first sample")
    add("-A", "--align", metavar="TIME", help="start at a multiple of this interval")
    add("--reduce", dest="replay", choices=("min", "max", "mean"), help="from an archive, that figure of each step")
    add("--records", dest="replay", action="store_const", const="records", help="from an archive, its own records")
    add("--follow", action="store_true", help="at the end of an archive, wait for more")
    add("--real-time", action="store_true", help="replay an archive at the pace of -t")
    add("-z", "--hostzone", action="store_true", help="use the time zone of the host or archive")
    add("-Z", "--timezone", metavar="ZONE", help="use this zone: UTC, Asia/Tokyo or +05:30")
    add("--all", action="store_true", help="take in costly metrics, which subtrees leave out")
    add("--derived", metavar="FILE", action="append", default=[], help="define derived metrics from a file or a folder")
    add("-V", "--version", action="version", version=f"%(prog)s version {version()}", help="print the version")
    add("-?", "--help", action="help", help="print this")


def _as_getopt_reads(words: Iterable[str]) -> list[str]:
    """argparse would take the value in `-S -10m` for an option, and the word after a bare --local for its value."""
    joined: list[str] = []
    for word in words:
        if joined and word.startswith("-") and joined[-1] in ("-S", "-T", "-O", "-Z"):
            joined[-1] += word
        elif joined and word.startswith("-") and joined[-1] in ("--start", "--finish", "--origin", "--timezone"):
            joined[-1] += f"={word}"
        else:
            joined.append("-L" if word == "--local" else word)
    return joined


class MetricGroupManager:
    """Takes the standard options, opens the sources, samples them, and hands each sample to the printer.

    A source that lacks one of `metrics` is an error; one that lacks an `optional` one just gives it no values.
    `interval` is the default for -t. With `raw`, counters stay as they are.
    """

    def __init__(self, metrics: Iterable[str], printer: MetricGroupPrinter, *, optional: Iterable[str] = (),
                 interval: str | float = "1s", raw: bool = False) -> None:
        self._metrics = [metrics] if isinstance(metrics, str) else list(metrics)
        self._optional = [optional] if isinstance(optional, str) else list(optional)
        self._printer = printer
        self._raw = raw
        self._parser = _Parser(description=type(printer).__doc__, add_help=False, conflict_handler="resolve")
        _add_standard_options(self._parser, interval)
        printer.add_options(self._parser)

    def run(self, arguments: Sequence[str] | None = None) -> int:
        """Runs the tool on `arguments`, or else on the command line, and returns its exit status."""
        try:
            with ExitStack() as stack:
                stack.enter_context(warnings.catch_warnings())
                warnings.showwarning = lambda message, *where, **more: _note(message)
                options = self._parser.parse_args(_as_getopt_reads(sys.argv[1:] if arguments is None else arguments))
                self._printer.options = options
                self._watch(self._open(options, stack), options)
                sys.stdout.flush()
        except Error as error:
            _note(error)
            return 1
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
            return 128 + signal.SIGPIPE
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        return 0

    def _open(self, options: argparse.Namespace, stack: ExitStack) -> list[Context]:
        set_credentials(token_file=options.token_file, ca_file=options.ca_file, cert_file=options.cert_file,
                        key_file=options.key_file, no_verify=options.no_verify)
        derived = options.derived + [path for path in os.environ.get("METRICD_DERIVED", "").split(":") if path]
        alone = len(options.host) + len(options.archive) + bool(options.local) <= 1
        sources = [*({"host": host} for host in options.host), *({"archive": path} for path in options.archive),
                   *([{"local": options.local}] if options.local else [])]
        contexts = [stack.enter_context(Context(**source, derived=derived, wait=alone)) for source in sources]
        if not contexts:
            try:
                contexts = [stack.enter_context(Context(derived=derived))]
            except Error as error:
                if -error.code not in (errno.ENOENT, errno.ECONNREFUSED):
                    raise
                contexts = [stack.enter_context(Context(local=True, derived=derived))]
                _note("no daemon is running on this machine, so the agents run in this process")
        if options.hostzone and options.timezone:
            raise Error("give either -z or -Z, not both")
        if self._metrics and (alone or options.hostzone):  # among several, a host that is down is no error
            contexts[0].describe(*self._metrics)
        zone = contexts[0].zone if options.hostzone else options.timezone
        if options.hostzone and not zone:
            raise Error(f"-z: {contexts[0].hostname} has not told its time zone")
        if zone:
            set_zone(zone)
        return contexts

    def _watch(self, contexts: list[Context], options: argparse.Namespace) -> None:
        window = Window(options.interval, options.samples, options.start, options.finish, options.origin, options.align,
                        options.replay, options.follow, options.real_time)
        self._printer.begin(contexts)
        try:
            for samples in rounds(contexts, self._metrics + self._optional, window, raw=self._raw, costly=options.all):
                for sample in samples:
                    (self._printer.gap if sample.error else self._printer.report)(sample)
                sys.stdout.flush()
        except KeyboardInterrupt:
            self._printer.end()
            raise
        self._printer.end()
