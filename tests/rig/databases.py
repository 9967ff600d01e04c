"""Private PostgreSQL, MariaDB and MySQL servers. METRICD_POSTGRESQL may name another version's folder."""

import os
import pwd
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

from rig.builds import Build
from rig.programs import PATIENCE, free_port, wait_for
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

    def __init__(self, folder: Path, primary: "Postgresql | None" = None,
                 build: Build = Build("postgresql")) -> None:
        super().__init__(folder)
        self.build: Build = primary.build if primary else build
        if self.build.prefix:
            self._bin = self.build.prefix / "bin"
        else:
            self._bin = Path(os.environ.get("METRICD_POSTGRESQL") or max(Path("/usr/lib/postgresql").glob("*/bin")))
        self._user: dict[str, Any] = {}
        self._under: list[str] = []
        # The server refuses to be root. A build in the checkout may be out of any other user's reach, so for that one
        # root only goes by another number.
        if os.geteuid() == 0 and self.build.prefix:
            self._under = ["unshare", "--map-user=65534", "--map-group=65534"]
        elif os.geteuid() == 0:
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
        return self.launch(*self._under, self._bin / program, "-D", self.folder / "data", *arguments, **self._user)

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
    """Its `root` needs no password. It listens on a unix socket and on loopback, and has no TLS unless `flags` say."""

    def __init__(self, folder: Path, *flags: str) -> None:
        super().__init__(folder)
        self.socket = folder / "socket"
        self.port = free_port()
        self.flags = list(flags)
        self._options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}",
                         f"--user={pwd.getpwuid(os.geteuid()).pw_name}", "--innodb-buffer-pool-size=16M",
                         "--innodb-use-native-aio=0"]
        self._program = self._install()
        self.start()

    def _install(self) -> Path:
        """Makes the data folder, and gives the server's program."""
        self._options += ["--innodb-log-file-size=4M", "--debug-no-sync"]
        self.complete(self.launch("mariadb-install-db", *self._options, "--auth-root-authentication-method=normal",
                                  "--skip-test-db", "--skip-name-resolve"))
        return Path("/usr/sbin/mariadbd")

    def start(self) -> None:
        self.process = self.launch(self._program, *self._options, f"--socket={self.socket}", f"--port={self.port}",
                                   "--bind-address=127.0.0.1", *self.flags)
        wait_for(lambda: self.process.poll() is not None or accepts(self.socket), self._program.name)
        assert self.process.poll() is None, self.log_file.read_text()

    def settings(self, user: str = "monitor", **others: object) -> dict[str, object]:
        address: dict[str, object] = {"port": self.port} if "host" in others else {"socket": self.socket}
        return {"name": "legacy", **address, "user": user, "password_file": self.password_file, **others}


class Mysql(Mariadb):
    """The same, but that it makes a certificate for itself, and so has TLS."""

    def __init__(self, folder: Path, *flags: str, build: Build) -> None:
        self.build = build
        super().__init__(folder, *flags)

    def _install(self) -> Path:
        assert self.build.prefix, "Debian has no MySQL"
        program = self.build.prefix / "bin/mysqld"
        self._options += ["--innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync"]
        self.complete(self.launch(program, *self._options, "--initialize-insecure"))
        self._options.append("--mysqlx=OFF")
        return program


def mysql_server(build: Build, folder: Path, *flags: str) -> Mariadb:
    """A server for the mysql engine. Debian's is MariaDB."""
    return Mysql(folder, *flags, build=build) if build.prefix else Mariadb(folder, *flags)
