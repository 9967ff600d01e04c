"""Debian's own kernel under qemu, without a network, for what the running kernel may lack."""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterable

from rig.programs import BUILD, ROOT

UNPACKED = ROOT / "build/qemu"


def output_of(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, cwd=cwd).stdout


def unpack_kernel() -> None:
    """Downloads the kernel and busybox, once. Nothing is installed."""
    UNPACKED.mkdir(parents=True, exist_ok=True)
    with (UNPACKED / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # several tests may come here at once
        if (UNPACKED / "done").exists():
            return
        kernel = re.findall(r"Depends: (linux-image-\S+)", output_of("apt-cache", "depends", "linux-image-amd64"))[0]
        output_of("apt-get", "download", kernel, "busybox-static", cwd=UNPACKED)
        for package in UNPACKED.glob("*.deb"):
            output_of("dpkg", "-x", package, UNPACKED)
            package.unlink()
        (UNPACKED / "done").touch()


def copy_in(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def copy_program(root: Path, path: Path) -> None:
    """With its libraries, each at the path that it has here."""
    for name in [str(path), *re.findall(r"(/\S+) \(0x", output_of("ldd", path))]:
        copy_in(Path(name), Path(f"{root}{name}"))


def boot(folder: Path, script: str, programs: Iterable[Path], modules: Iterable[str], disk: Path | None = None,
         megabytes: int = 1024) -> str:
    """Runs a shell script as root, with the programs on its PATH, and returns what it printed.

    Whatever is in `folder`/initrd beforehand is in the guest's root too.

    With an image of a `disk`, it then starts the system on that, which must end as the script does: with its output
    and "exit status 0" on /dev/ttyS1, and powering off."""
    unpack_kernel()
    root = folder / "initrd"
    copy_in(UNPACKED / "bin/busybox", root / "bin/busybox")
    for path in programs:
        copy_program(root, path)
    for name in modules:
        module = next(UNPACKED.rglob(f"{name}.ko"))
        copy_in(module, root / module.relative_to(UNPACKED))
    (root / "script").write_text(script)
    finish = "mkdir /new; mount -t ext4 /dev/vda /new; exec switch_root /new /sbin/init" if disk else "poweroff -f"
    # A whole system has deadlines, so its clock counts instructions, however slowly they are emulated.
    drive = ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe", "-icount", "shift=0"] if disk else []
    (root / "init").write_text(f"""#!/bin/busybox sh
        /bin/busybox --install -s /bin
        export PATH={BUILD}/bin:/bin:/sbin:/usr/bin:/usr/sbin
        mkdir -p /proc /sys /dev /tmp
        mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs devtmpfs /dev
        depmod
        sh -e /script >/dev/ttyS1 2>&1; echo "exit status $?" >/dev/ttyS1
        {finish}""")
    (root / "init").chmod(0o755)
    output_of("sh", "-c", "find . | cpio -o -H newc >../initrd.cpio", cwd=root)
    subprocess.run(["qemu-system-x86_64", "-accel", "tcg", "-m", str(megabytes), "-nic", "none", "-display", "none",
                    "-no-reboot", "-serial", "file:console", "-serial", "file:output", "-initrd", "initrd.cpio", *drive,
                    "-kernel", str(next(UNPACKED.glob("boot/vmlinuz-*"))), "-append", "console=ttyS0 quiet panic=-1"],
                   check=True, cwd=folder, stdin=subprocess.DEVNULL, timeout=1800)
    output = (folder / "output").read_text(errors="replace")
    assert output.endswith("exit status 0\n"), output + (folder / "console").read_text(errors="replace")
    return output.removesuffix("exit status 0\n")
