"""Building the product as a user does, and private systems to install its packages in."""

import os
import shutil
import subprocess
from pathlib import Path

from rig.programs import PATIENCE, ROOT


def call(*command: object, cwd: Path | None = None, status: int = 0, **variables: str) -> str:
    """Returns all that it printed."""
    done = subprocess.run(list(map(str, command)), cwd=cwd, env={**os.environ, **variables}, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=3600)
    assert done.returncode == status, f"{done.args} gave {done.returncode}:\n{done.stdout[-8000:]}"
    return done.stdout


def clone(folder: Path) -> Path:
    """Of the working tree as it would be committed, so that what is tested is what is being changed."""
    origin, checkout = folder / "origin.git", folder / "the checkout"
    git = ("git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=")
    call("git", "init", "--bare", origin)
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "The working tree", cwd=ROOT)
    call("git", "clone", origin.as_uri(), checkout)
    shutil.rmtree(origin)
    return checkout


def build_both(folder: Path) -> None:
    """Leaves an installation in `prefix`, packages in `packages`, and no source or build tree."""
    checkout = clone(folder)

    def flags(*names: str) -> str:
        return " ".join(call("dpkg-buildflags", "--get", name, cwd=checkout,
                             DEB_BUILD_MAINT_OPTIONS="hardening=+all").strip() for name in names)

    # With the flags that the packages have, so that one compilation serves both.
    call("cmake", "-B", "build", f"-DCMAKE_INSTALL_PREFIX={folder}/prefix", cwd=checkout, CMAKE_GENERATOR="Ninja",
         CFLAGS=flags("CFLAGS", "CPPFLAGS"), LDFLAGS=flags("LDFLAGS"))
    call("cmake", "--build", "build", "-j", os.cpu_count(), cwd=checkout)
    call("cmake", "--install", "build", cwd=checkout)
    call("conf/debian/build.sh", "build", folder / "packages", cwd=checkout, DEB_BUILD_OPTIONS="noautodbgsym",
         DPKG_DEB_COMPRESSOR_TYPE="none")
    shutil.rmtree(checkout)


def files_of(package: Path) -> set[str]:
    """But for folders."""
    return {line.split()[5][1:] for line in call("dpkg-deb", "--contents", package).splitlines() if line[0] != "d"}


OVERLAY = """
    mount -t tmpfs none "$1"; cd "$1"; mkdir upper work root
    mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root || exit 77
    cd root
    mount -t proc proc proc; mount --rbind /sys sys; mount --rbind /dev dev
    mount -t tmpfs -o mode=755 none run; mount -t tmpfs none tmp
    mkdir run/packages; mount --bind -o ro "$2" run/packages
    if [ -d ".$3" ]; then mount -t tmpfs none ".$3"; fi
    rm -f var/lib/man-db/auto-update
    ip link set lo up
    exec chroot . sh -c 'echo ready; read -r end_of_input'"""


class Overlay:
    """This system, with files, processes and a network of its own that vanish with it, and without the checkout. The
    packages are in the current folder. No init runs there."""

    def __init__(self, folder: Path, packages: Path) -> None:
        command = ["unshare", "--mount", "--net", "--ipc", "--pid", "--kill-child", "sh", "-ec", OVERLAY, "sh"]
        self._holder = subprocess.Popen([*command, folder, packages, ROOT], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout
        self.works = self._holder.stdout.readline() == "ready\n"
        if self.works:
            self._init = int(call("pgrep", "--parent", self._holder.pid))
        else:
            assert self._holder.wait(PATIENCE) in (1, 77), "only namespaces and overlays may be lacking"

    def run(self, script: str, status: int = 0, user: str = "root") -> str:
        return call("nsenter", f"--target={self._init}", "--mount", "--net", "--ipc", "--pid", "--root",
                    "--wdns=/run/packages", "setpriv", f"--reuid={user}", "--init-groups", "--reset-env",
                    f"--regid={'nogroup' if user == 'nobody' else user}", "bash", "-eo", "pipefail", "-c", script,
                    status=status)

    def stop(self) -> None:
        self._holder.communicate(timeout=PATIENCE)
