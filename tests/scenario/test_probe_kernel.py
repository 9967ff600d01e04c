"""Debian's kernel under qemu: kprobes, and SystemTap's own example scripts, unchanged."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import qemu
from rig.probes import PROBED
from rig.programs import BUILD, ROOT

pytestmark = pytest.mark.qemu

CHORES = PROBED / "chores"
OWN_FUNCTIONS = f"""'process("{CHORES}").function("use_*")'"""
HISTOGRAM = r"value \|-+ count\n"
# Scripts that report on a timer get a command that lasts this long.
LONG = f"-c '{CHORES} 7'"

# For each: its arguments, and what it must print about tests/probes/chores.c.
EXAMPLES = {
    "general/alias_suffixes": ("", r"intervals for write -- min:\d+us avg:\d+us max:\d+us count:10 .*\n *" + HISTOGRAM),
    "general/ansi_colors": ("", r"37,1 +\|\x1b\[1;37;40m Bold"),
    "general/callgraph": (OWN_FUNCTIONS, r" 0 chores\(\d+\):->use_files\n *\d+ chores\(\d+\):<-use_files\n"),
    "general/func_time_stats": ("syscall.write", r"intervals min:\d+us avg:\d+us max:\d+us count:10 "),
    "general/helloworld": ("", r"^hello world\n$"),
    "general/para-callgraph": ("""'kernel.function("vfs_write")'""",
                               r"->vfs_write file=0xffff\w+ buf=0x\w+ count=0x1000 .*\n.*<-vfs_write return=0x1000\n"),
    "general/regex": ("tar.gz", r'^opened "/tmp/chores.tar.gz"\n$'),
    "general/stopwatches": ("", r"wall clock +[1-9]\d+us\n.*user-space +[1-9]\d+us\n.*kernel-space +[1-9]\d+us"),
    "io/iostats": ("", r"chores +2 +6 +20 +3552 +10 +40 +4096\n"),
    "io/iotime": ("", r'\(chores\) access "/tmp/chores.tar.gz" read: 20480 write: 40960\n'),
    "io/iotop": (LONG, r"KB Written\n(.*\n)* +chores\t +\d+\t +40\n"),
    "io/traceio": (LONG, r"chores r: +\d+ KiB w: +40 KiB\n"),
    "lwtools/accept2close-nd": ("", r"chores +5 +\d+ ms\n\nDuration \(ns\):\n *" + HISTOGRAM),
    "lwtools/execsnoop-nd": ("", r" 0 +\d+ +\d+ +true true chore\n"),
    "lwtools/killsnoop-nd": ("", r"\n\d+ +chores +9 +\d+ "),
    "lwtools/opensnoop-nd": ("", r"chores +3 /tmp/chores.tar.gz\n.*chores +-2 /tmp/missing\n"),
    "lwtools/rwtime-nd": ("", r"syscall write latency \(ns\):\n *" + HISTOGRAM),
    "lwtools/syscallbypid-nd": ("", r"chores +write +10\n"),
    "network/nettop": ("", r" lo +[1-9]\d* +[1-9]\d* +1 +1 chores"),
    "process/errsnoop": (f"1 100 {LONG}", r'1 +2/ENOENT +open +chores +\d+ "/tmp/missing", O_RDONLY, 0\n'),
    "process/forktracker": ("", r"chores \(\d+:\d+\) created (\d+):\1\n.*chores \(\1\) is exec'ing \"/bin/true\"\n"),
    "process/futexes": ("", r"^chores\[\d+\] lock 0x\w+ contended 1 times, \d{5,} avg us\n$"),
    "process/pstree": ("", r'^digraph pstree {\n(.*\n)+.*/bin/true" tooltip="true chore" \];\n(.*\n)*}\n$'),
    "process/sig_by_proc": ("", r"\nchores +chores +SIGKILL +1\n"),
    "process/sigkill": ("", r"^SIGKILL was sent to chores \(pid:\d+\) by chores uid:0\n$"),
    "process/sleeptime": ("", r"\(chores\) nanosleep: \d{5,}\n"),
    "process/strace": ("", r'open\("/tmp/missing", O_RDONLY, 0\) = -2 \(ENOENT\)\n'),
    "process/syscalls_by_proc": ("", r"#SysCalls +Process Name\n\d\d+ +chores\n"),
    "process/wait4time": ("", r"^(\d+ \d+ \(chores\) wait4: \d+ \d+\n){2}$"),
    "profiling/functioncallcount": ("'vfs_writ*'", r"^vfs_write 10\n$"),
    "profiling/linetimes": (f"""'process("{CHORES}")' use_files""", r"use_files call count: 1\n(.*\n)+control flow"),
    "profiling/thread-times": ("", r"%user %kernel \(of \d+ ticks\)\n +chores +\d+ +\d+\.\d\d% +\d+\.\d\d%\n"),
}


def unpack(package, member):
    """Downloads a package and takes one file or folder out of it, once. Nothing is installed."""
    if not (qemu.UNPACKED / package).exists():
        work = qemu.UNPACKED / f"{package}.part"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        qemu.output_of("apt-get", "download", package, cwd=work)
        subprocess.run(f"dpkg --fsys-tarfile *.deb | tar -x ./{member} && rm *.deb", shell=True, check=True, cwd=work)
        work.rename(qemu.UNPACKED / package)
    return qemu.UNPACKED / package / member


def in_guest(folder, commands, megabytes):
    """What each command printed. Each must succeed."""
    script = "ip link set lo up\n" + "".join(f"echo '==== {name}'\n{command}\n" for name, command in commands.items())
    output = qemu.boot(folder, script, [BUILD / "bin/pmstap", CHORES, PROBED / "shop"], [], megabytes=megabytes)
    assert "Sanitizer" not in output and "runtime error:" not in output, output
    return dict(part.split("\n", 1) for part in output.split("==== ")[1:])


def test_kernel_functions_and_statements(folder):
    qemu.unpack_kernel()
    release = next(qemu.UNPACKED.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")
    vmlinux = Path(f"usr/lib/debug/boot/vmlinux-{release}")
    qemu.copy_in(unpack(f"linux-image-{release}-dbg", vmlinux), folder / "initrd" / vmlinux)
    said = in_guest(folder, {
        "function": f"""pmstap -c {CHORES} -e 'global bytes probe kernel.function("vfs_write").return {{
                            bytes[@entry(kernel_string($file->f_path->dentry->d_name->name)), $count] += $return }}'""",
        "tapset": f"""pmstap -c {CHORES} -e 'probe tcp.sendmsg {{ printdln(" ", execname(), size, daddr, family) }}'""",
        "list": """pmstap -L 'kernel.function("tcp_sendmsg"), kernel.statement("sys_read@fs/read_write.c:*")'""",
        "statement": f"""pmstap -c {CHORES} -e 'global seen probe kernel.statement("ksys_write@fs/read_write.c:*") {{
                             seen[pp(), @choose_defined($count, -1)]++ }}'""",
        "uprobes": f"""pmstap -c '{PROBED}/shop sell' -e '
                           probe process.function("price").return {{ println($return, @entry(user_string($coupon))) }}
                           probe process.mark("sold") {{ println(user_string($arg2)) }}' | sort""",
        "netfilter": "pmstap -e 'probe netfilter.ip.local_in {}' || true",
    }, 3072)
    assert said["function"] == 'bytes["chores.tar.gz",4096]=40960\n'
    assert said["tapset"] == "chores 1234 127.0.0.1 2\n"
    assert said["list"].startswith('kernel.function("tcp_sendmsg") $sk:struct sock* $msg:struct msghdr* $size:size_t\n')
    assert re.search(r'kernel.statement\("__do_sys_read@.*fs/read_write.c:\d+"\) .*\$fd:unsigned int', said["list"])
    lines = re.findall(r'read_write.c:(\d+)\\"\)",(-?\d+)\]=(\d+)', said["statement"])
    assert len({line for line, count, times in lines if (count, times) == ("4096", "10")}) >= 3, said["statement"]
    assert said["uprobes"] == "103SPRING\nAda\nprice 103\n"
    assert "came with Linux 6.4" in said["netfilter"]


def test_the_examples_of_systemtap(folder):
    qemu.unpack_kernel()
    shutil.copytree(unpack("systemtap-doc", "usr/share/systemtap/examples"), folder / "initrd/examples")
    said = in_guest(folder, {name: f"pmstap -c {CHORES} /examples/{name}.stp {arguments}"
                             for name, (arguments, _) in EXAMPLES.items()}, 1024)
    assert {name: said[name] for name, (_, wanted) in EXAMPLES.items() if not re.search(wanted, said[name])} == {}
    assert f"what {len(EXAMPLES)} of them print" in (ROOT / "docs/probes.md").read_text()
