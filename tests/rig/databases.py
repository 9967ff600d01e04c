"""Private PostgreSQL and MariaDB servers, on unix sockets. METRICD_POSTGRESQL may name another version's folder."""

import os
import pwd
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

from rig.programs import PATIENCE, wait_for
from rig.targets import write_secret

PASSWORD = "TopSecretPassword"


def accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Server:
    process: subprocess.Popen[bytes]
    stop_signal = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.log_file = folder / "log"
        self.password_file = write_secret(folder / "password", PASSWORD)

    def launch(self, *command: object, **options: Any) -> subprocess.Popen[bytes]:
        with self.log_file.open("a") as log:
            return subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                    cwd=self.folder, **options)

    def complete(self, process: subprocess.Popen[bytes]) -> None:
        assert process.wait(PATIENCE) == 0, self.log_file.read_text()

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.send_signal(signal.SIGCONT)
        self.process.wait(PATIENCE)


class Postgresql(Server):
    """Its superuser `admin` needs no password. With `primary`, it is a replica of that."""

    stop_signal = signal.SIGINT

    def __init__(self, folder: Path, primary: "Postgresql | None" = None) -> None:
        super().__init__(folder)
        self._bin = Path(os.environ.get("METRICD_POSTGRESQL") or max(Path("/usr/lib/postgresql").glob("*/bin")))
        self._user: dict[str, Any] = {}
        if os.geteuid() == 0:  # which the server refuses to be
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        if primary:
            self.complete(self._run("pg_basebackup", "-h", primary.folder, "-U", "admin", "-R", "-N", "-c", "fast"))
        else:
            self.complete(self._run("initdb", "-U", "admin", "-A", "trust", "-N", "--locale", "C", "-E", "UTF8"))
            (folder / "data/pg_hba.conf").write_text(
                "local all admin trust\nlocal replication admin trust\nlocal all all scram-sha-256\n")
        self.start()

    def _run(self, program: str, *arguments: object) -> subprocess.Popen[bytes]:
        return self.launch(self._bin / program, "-D", self.folder / "data", *arguments, **self._user)

    def start(self) -> None:
        self.process = self._run("postgres", "-k", self.folder, "--listen_addresses=", "--autovacuum=off", "-F",
                                 "--deadlock_timeout=50ms", "--password_encryption=scram-sha-256")
        ready = [str(self._bin / "pg_isready"), "-q", "-h", str(self.folder), "-U", "admin", "-d", "postgres"]
        wait_for(lambda: self.process.poll() is not None or subprocess.run(ready).returncode == 0, "PostgreSQL")
        assert self.process.poll() is None, self.log_file.read_text()

    def settings(self, user: str = "monitor", **others: object) -> dict[str, object]:
        return {"name": "main", "dsn": f"host={self.folder} dbname=postgres user={user}",
                "password_file": self.password_file, **others}


class Mariadb(Server):
    """Its `root` needs no password."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.socket = folder / "socket"
        self._options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}",
                         f"--user={pwd.getpwuid(os.geteuid()).pw_name}", "--innodb-log-file-size=4M",
                         "--innodb-buffer-pool-size=16M", "--innodb-use-native-aio=0", "--debug-no-sync"]
        self.complete(self.launch("mariadb-install-db", *self._options, "--auth-root-authentication-method=normal",
                                  "--skip-test-db", "--skip-name-resolve"))
        self.start()

    def start(self) -> None:
        self.process = self.launch("/usr/sbin/mariadbd", *self._options, "--skip-networking", f"--socket={self.socket}")
        wait_for(lambda: self.process.poll() is not None or accepts(self.socket), "MariaDB")
        assert self.process.poll() is None, self.log_file.read_text()

    def settings(self, user: str = "monitor", **others: object) -> dict[str, object]:
        return {"name": "legacy", "socket": self.socket, "user": user, "password_file": self.password_file, **others}
