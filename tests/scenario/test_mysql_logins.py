"""How db-txn logs in to MariaDB and MySQL: the TLS modes, and what it says when it is refused."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pymysql
import pytest

from rig import builds
from rig.certificates import Authority
from rig.databases import PASSWORD, Mysql, mysql_server
from rig.programs import PATIENCE, wait_for
from rig.targets import write_secret

ACCOUNTS = {"anyhow": "", "encrypted": "require ssl", "certified": "require x509", "locked": "account lock",
            "expired": "password expire"}
TCP = {"host": "127.0.0.1"}
NEEDS_TLS = "an account that requires TLS"


def execute(server, *statements):
    with contextlib.closing(pymysql.connect(unix_socket=str(server.socket), user="root")) as connection:
        with connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()


def restart(server, *flags):
    server.stop()
    server.flags = list(flags)
    server.start()


@pytest.fixture(scope="module", params=builds.of("mysql-server"), ids=str)
def server(request):
    folder = Path(tempfile.mkdtemp(prefix="metricd-"))
    server = mysql_server(request.param, folder / "mysql")
    for name, clause in ACCOUNTS.items():
        execute(server, f"create user {name}@localhost identified by '{PASSWORD}' {clause}",
                f"grant process on *.* to {name}@localhost")
    yield server
    server.stop()
    shutil.rmtree(folder)


@pytest.fixture
def authority(folder):
    return Authority(folder / "ours")


def certified(authority, name):
    certificate, key = authority.issue(name)
    return f"--ssl-ca={authority.file}", f"--ssl-cert={certificate}", f"--ssl-key={key}"


@pytest.fixture
def errors(server, start_daemon):
    """errors(name=(user, settings), ...) logs in once for each name, and gives each one's db.error."""
    def try_all(**logins):
        entries = [server.settings(user, name=name, **settings) for name, (user, settings) in logins.items()]
        daemon = start_daemon(**{"db-txn": {"mysql": entries, "timeout": "40s"}})
        metrics = daemon.fetch_all("db.up", "db.error", "db.txn.active")
        found = metrics["db.error"].values
        up = {name for name in logins if found[name] == ""}
        assert up == {name for name in logins if metrics["db.up"].values[name]} == set(metrics["db.txn.active"].values)
        daemon.stop()
        assert PASSWORD not in daemon.log + str(found)
        return found

    return try_all


def test_mysql_that_demands_tls_and_has_a_certificate_of_its_own_is_monitored_by_default(server, authority, errors):
    if isinstance(server, Mysql):
        flags, own_authority = (), server.folder / "data/ca.pem"
    else:
        flags, own_authority = certified(authority, "generated"), authority.file
    restart(server, "--require-secure-transport=ON", *flags)
    found = errors(default=("anyhow", TCP), account=("encrypted", TCP), socket=("anyhow", {}),
                   checked=("anyhow", {**TCP, "ssl_ca": own_authority}),
                   disabled=("anyhow", {**TCP, "ssl_mode": "DISABLED"}))
    refusal = found.pop("disabled")
    assert set(found.values()) == {""}
    assert refusal.startswith("refused: Connections using insecure transport") or NEEDS_TLS in refusal


def test_mysql_each_mode_checks_what_it_promises(server, authority, errors, folder):
    ours, foreign = authority.file, Authority(folder / "foreign").file
    (folder / "hashed").mkdir()
    shutil.copy(ours, folder / "hashed")
    subprocess.run(["openssl", "rehash", folder / "hashed"], check=True)
    modes = {"required": {"ssl_mode": "required"},
             "ca": {"ssl_ca": ours},
             "ca_folder": {"ssl_capath": folder / "hashed"},
             "ca_file_without_name": {"ca_file": ours, "ssl_mode": "VERIFY_CA"},
             "identity": {"ssl_mode": "VERIFY_IDENTITY", "ssl_ca": ours},
             "ca_file": {"ca_file": ours},
             "foreign_ca": {"ssl_ca": foreign},
             "foreign_identity": {"ssl_mode": "VERIFY_IDENTITY", "ssl_ca": foreign}}
    for name, misnamed in ("localhost", set()), ("elsewhere.test", {"identity", "ca_file"}):
        restart(server, *certified(authority, name))
        found = errors(**{mode: ("encrypted", {"host": "localhost", **settings}) for mode, settings in modes.items()})
        failed = {mode: error for mode, error in found.items() if error}
        assert set(failed) == {"foreign_ca", "foreign_identity", *misnamed}, failed
        assert all("TLS" in error and "password" not in error for error in failed.values()), failed


def test_mysql_refusals_say_what_may_be_wrong(server, authority, errors, folder):
    restart(server, *certified(authority, "localhost"))
    certificate, key = authority.issue("monitor")
    found = errors(socket=("encrypted", {}), disabled=("encrypted", {**TCP, "ssl_mode": "DISABLED"}),
                   as_advised=("encrypted", {"ssl_mode": "REQUIRED"}), no_certificate=("certified", TCP),
                   certificate=("certified", {**TCP, "ssl_cert": certificate, "ssl_key": key}),
                   wrong=("anyhow", {**TCP, "password_file": write_secret(folder / "wrong", "Guess")}),
                   wrong_required=("anyhow", {**TCP, "ssl_mode": "REQUIRED", "password_file": folder / "wrong"}),
                   unreadable=("anyhow", {**TCP, "ssl_ca": folder / "absent.pem"}),
                   locked=("locked", TCP), expired=("expired", TCP))
    assert found["as_advised"] == found["certificate"] == ""
    for name in "socket", "disabled":
        assert f"{NEEDS_TLS} (set ssl_mode: REQUIRED)" in found[name]
    assert "an account that requires ssl_cert" in found["no_certificate"]
    for name in "wrong", "wrong_required":
        assert found[name].startswith("wrong password") and "TLS" not in found[name]
    assert found["unreadable"].startswith(f"open {folder}/absent.pem")
    for name in "locked", "expired":
        assert found[name].startswith("refused: ") and name in found[name].replace(f"'{name}'", "")


def test_mysql_without_tls_suits_only_the_default_and_first_logins_work(server, authority, errors):
    """After a restart, MySQL's caching_sha2_password needs the password itself, under TLS or the server's RSA key."""
    no_tls = "--tls-version=" if isinstance(server, Mysql) else "--skip-ssl"
    restart(server, no_tls)
    found = errors(default=("anyhow", TCP), account=("encrypted", TCP),
                   required=("anyhow", {**TCP, "ssl_mode": "REQUIRED"}),
                   ca=("anyhow", {**TCP, "ssl_ca": authority.file}),
                   identity=("anyhow", {**TCP, "ca_file": authority.file}))
    assert found.pop("default") == "" and f"{NEEDS_TLS}, which the server does not offer" in found.pop("account")
    assert set(found.values()) == {"the server does not offer TLS, which ssl_mode demands"}
    execute(server, "flush privileges")  # which empties that cache again
    assert errors(socket=("anyhow", {})) == {"socket": ""}


@pytest.mark.parametrize("mode", ["REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"])
def test_mysql_without_tls_is_sent_nothing_if_the_mode_demands_it(server, authority, start_daemon, mode):
    restart(server, "--tls-version=" if isinstance(server, Mysql) else "--skip-ssl")
    with socket.create_connection(("127.0.0.1", server.port)) as real:
        greeting = real.recv(4096)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        checks = {} if mode == "REQUIRED" else {"ssl_ca": authority.file}
        entry = server.settings("anyhow", **TCP, port=listener.getsockname()[1], ssl_mode=mode, **checks)
        daemon = start_daemon(**{"db-txn": {"mysql": [entry]}})
        connection, _ = listener.accept()
        with connection:
            connection.settimeout(PATIENCE)
            connection.sendall(greeting)
            assert connection.recv(4096) == b""
        wait_for(lambda: "does not offer TLS" in daemon.fetch("db.error").values["legacy"], "the reason")
