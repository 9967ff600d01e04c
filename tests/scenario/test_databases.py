"""db-txn against real mnesia, PostgreSQL, and MariaDB or MySQL."""

import contextlib
import functools
import json
import shutil
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pymysql
import pytest

from rig import builds
from rig.databases import PASSWORD, Mysql, Postgresql, mysql_server
from rig.programs import run, wait_for
from rig.targets import freeze, rate_crosses, thaw, write_secret

COUNTERS = ("db.txn.commits", "db.txn.aborts", "db.txn.deadlocks")
NOW = ("db.txn.active", "db.locks.waiting")


class Sql:
    """A server with the table shop.account, and the accounts `monitor` and `plain`."""

    def __init__(self, engine, server):
        self.engine, self.server, self.name = engine, server, server.settings()["name"]

    @contextlib.contextmanager
    def session(self, database="shop"):
        """Gives a function that runs statements, each committing by itself, and returns the last one's rows."""
        if self.engine == "postgresql":
            connection = psycopg2.connect(host=str(self.server.folder), user="admin", dbname=database or "postgres")
            connection.autocommit = True
        else:
            connection = pymysql.connect(unix_socket=str(self.server.socket), user="root", database=database,
                                         autocommit=True)

        def execute(*statements):
            with connection.cursor() as cursor:
                for statement in statements:
                    cursor.execute(statement)
                return cursor.fetchall() if cursor.description else None

        with contextlib.closing(connection):
            yield execute

    def execute(self, *statements, database=None):
        with self.session(database) as execute:
            return execute(*statements)

    def monitors(self):
        """The pids or ids of the agent's sessions."""
        return [session for session, in self.execute(
            "select pid from pg_stat_activity where application_name = 'metricd'" if self.engine == "postgresql" else
            "select id from information_schema.processlist where user = 'monitor'")]

    def grant(self, user):
        self.execute(f"grant pg_monitor to {user}" if self.engine == "postgresql" else
                     f"grant process on *.* to {user}@localhost")

    def add_user(self, user):
        self.execute(f"create user {user} password '{PASSWORD}'" if self.engine == "postgresql" else
                     f"create user {user}@localhost identified by '{PASSWORD}'")


@contextlib.contextmanager
def serve(build):
    folder = Path(tempfile.mkdtemp(prefix="metricd-"))
    folder.chmod(0o755)
    if build.package == "postgresql":
        sql = Sql("postgresql", Postgresql(folder / "postgresql", build=build))
    else:
        sql = Sql("mysql", mysql_server(build, folder / "mysql"))
    try:
        sql.add_user("monitor")
        sql.grant("monitor")
        sql.execute("create database shop")
        sql.execute("create table account (id int primary key, balance int)",
                    "insert into account values (1, 0), (2, 0)", database="shop")
        yield sql
    finally:
        sql.server.stop()
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def server_of():
    """Gives the server of a build, which it starts the first time."""
    with contextlib.ExitStack() as servers:
        yield functools.cache(lambda build: servers.enter_context(serve(build)))


@pytest.fixture(params=builds.of("postgresql"), ids=str)
def postgresql(request, server_of):
    return server_of(request.param)


@pytest.fixture(params=builds.of("mysql-server"), ids=str)
def mysql(request, server_of):
    return server_of(request.param)


@pytest.fixture(params=builds.of("postgresql") + builds.of("mysql-server"), ids=str)
def sql(request, server_of):
    return server_of(request.param)


@pytest.fixture
def ledger(cluster):
    node = cluster.start("ledger")
    node.eval("ledger:start()")
    return node


@pytest.fixture
def observe(start_daemon):
    return lambda timeout="40s", **engines: start_daemon(**{"db-txn": {**engines, "timeout": timeout}})


def values(daemon, instance, *names):
    metrics = daemon.fetch_all(*names)
    return tuple(metrics[name].values.get(instance) for name in names)


def expect(daemon, instance, names, expected, since=None):
    """Servers report a little late, so this waits for the figures, and then shows how they differ."""
    def current():
        found = values(daemon, instance, *names)
        return tuple(now - then for now, then in zip(found, since)) if since else found

    with contextlib.suppress(AssertionError):
        wait_for(lambda: current() == expected, patience=30)
    assert current() == expected


def settled(daemon, sql):
    """The counters, once the sessions of earlier tests have gone and told theirs."""
    expect(daemon, sql.name, (f"{sql.engine}.connections.count",), (0 if sql.engine == "postgresql" else 1,))
    seen = [values(daemon, sql.name, *COUNTERS)]
    wait_for(lambda: seen.append(values(daemon, sql.name, *COUNTERS)) or seen[-3:] == [seen[-1]] * 3)
    return seen[-1]


def test_mnesia_counts_commits_aborts_and_a_restart_exactly(ledger, observe):
    daemon = observe(mnesia=[ledger.settings])
    names = (*COUNTERS, "mnesia.txn.commits", "mnesia.txn.failures", "mnesia.txn.restarts", "db.log.writes")
    before = values(daemon, ledger.name, *names)
    ledger.eval("ledger:commit(37), ledger:abort(5), ledger:conflict(), mnesia:dirty_read(account, 1)")
    expect(daemon, ledger.name, names, (39, 5, 1, 39, 5, 1, 39), since=before)


def test_mnesia_shows_locks_tables_subscribers_and_replicas(cluster, ledger, observe):
    daemon = observe(mnesia=[ledger.settings])
    names = (*NOW, "db.locks.held", "mnesia.subscribers", "db.replicas", "mnesia.tables")
    assert values(daemon, ledger.name, *names) == (0, 0, 0, 1, 0, 3)
    other = cluster.start("other")
    other.eval(f"mnesia:start(), {{ok, [_]}} = mnesia:change_config(extra_db_nodes, ['{ledger.name}'])")
    ledger.eval("""ledger:commit(20), mnesia:subscribe(system), mnesia:subscribe({table, account, simple}),
                   {ok, _, _} = mnesia:activate_checkpoint([{min, [account]}]), Held = ledger:hold()""")
    expect(daemon, ledger.name, names, (2, 1, 1, 2, 1, 3))
    ledger.eval("ledger:release(Held)")
    expect(daemon, ledger.name, names, (0, 0, 0, 2, 1, 3))

    columns = [f"mnesia.table.{column}" for column in ("size", "checkpoints", "subscribers", "memory")]
    words, on_disc = (int(ledger.eval(f"mnesia:table_info({table}, memory)")) for table in ("account", "history"))
    assert values(daemon, f"{ledger.name}/account", *columns) == (20, 1, 1, words * 8)
    assert values(daemon, f"{ledger.name}/history", *columns) == (0, 0, 0, on_disc)
    metrics = daemon.fetch_all("db.size", "mnesia.table.memory")
    assert metrics["db.size"].values[ledger.name] == sum(metrics["mnesia.table.memory"].values.values())


def test_mnesia_restart_within_a_node_gives_no_false_rate(ledger, observe):
    daemon = observe(mnesia=[ledger.settings])
    restart = "mnesia:stop(), mnesia:start(), ok = mnesia:wait_for_tables([account], 60000), ledger:commit(100)"
    # A read that is under way as the daemon freezes rightly gives no rate either, so this may take another try.
    wait_for(lambda: rate_crosses(lambda: ledger.eval("ledger:commit(1)"), daemon, "db.txn.commits"), "a rate")
    assert not rate_crosses(lambda: ledger.eval(restart), daemon, "db.txn.commits")


def test_sql_counts_transactions_and_a_deadlock_exactly(sql, observe):
    daemon = observe(**{sql.engine: [sql.server.settings()]})
    before = settled(daemon, sql)
    with sql.session() as first, sql.session() as second, ThreadPoolExecutor() as pool:
        for ending in ["commit"] * 25 + ["rollback"] * 3:
            first("begin", "update account set balance = balance + 1 where id = 1", ending)

        def cross(execute, other):
            try:
                execute(f"update account set balance = 0 where id = {other}", "commit")
            except (psycopg2.OperationalError, pymysql.OperationalError) as error:
                assert "deadlock" in str(error).lower()
                execute("rollback")

        first("begin", "update account set balance = 7 where id = 1")
        second("begin", "update account set balance = 7 where id = 2")
        list(pool.map(cross, (first, second), (2, 1)))
    set_up = 2 if sql.engine == "postgresql" else 0  # a transaction for each new connection
    expect(daemon, sql.name, COUNTERS, (26 + set_up, 4, 1), since=before)
    assert ("COMMIT statements" if sql.engine == "mysql" else "every transaction") in run(
        "pminfo", "-h", daemon.host, "-T", "db.txn.commits").stdout


def test_sql_shows_waiters_and_the_oldest_transaction(sql, observe):
    daemon = observe(**{sql.engine: [sql.server.settings()]})
    expect(daemon, sql.name, (*NOW, "db.txn.oldest", "db.locks.held"), (0, 0, 0, 0))
    began = time.monotonic()
    with ThreadPoolExecutor() as pool, sql.session() as waiter, sql.session() as holder:
        holder("begin", "update account set balance = balance + 1 where id = 1")
        waiting = pool.submit(waiter, "update account set balance = balance + 1 where id = 1")
        try:
            expect(daemon, sql.name, NOW, (2, 1))
            wait_for(lambda: values(daemon, sql.name, "db.txn.oldest")[0] >= 1, "the transaction to age")
            oldest, held = values(daemon, sql.name, "db.txn.oldest", "db.locks.held")
            assert oldest < time.monotonic() - began + 1 and held > 0
        finally:
            holder("commit")
            waiting.result()
    expect(daemon, sql.name, NOW, (0, 0))


def test_sql_every_metric_has_a_value_and_the_log_grows(sql, observe):
    daemon = observe(**{sql.engine: [sql.server.settings()]})
    metrics = daemon.fetch_all("db", sql.engine)
    absent = {"postgresql.replica.lag"} if sql.engine == "postgresql" else set()
    if isinstance(sql.server, Mysql):
        absent = {"mysql.checkpoints.age", "mysql.checkpoints.max_age"}
    if sql.engine == "postgresql" and metrics["db.version"].values[sql.name].startswith("13."):
        absent |= {"db.log.writes", "postgresql.log.records", "postgresql.log.writes", "postgresql.log.syncs"}
    assert {name for name, metric in metrics.items() if not metric.values or metric.warning} == absent
    assert metrics["db.engine"].values[sql.name] == sql.engine and metrics["db.size"].values[sql.name] > 50000
    names = {"db.log.writes", f"{sql.engine}.log.bytes"} - absent
    before = values(daemon, sql.name, *names)
    sql.execute("update account set balance = balance + 1", database="shop")
    wait_for(lambda: all(now > then for now, then in zip(values(daemon, sql.name, *names), before)), "log writes")


def test_mysql_replicas_are_counted_without_a_deprecated_view(mysql, observe):
    def restart(*flags):
        mysql.server.stop()
        mysql.server.flags = list(flags)
        mysql.server.start()

    def count_one_replica():
        expect(daemon, mysql.name, ("db.replicas",), (0,))
        with contextlib.closing(pymysql.connect(unix_socket=str(mysql.server.socket), user="root")) as replica:
            replica.query("set @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32'")
            # COM_REGISTER_SLAVE as server 7, and COM_BINLOG_DUMP from the start of the first log.
            replica._execute_command(0x15, struct.pack("<I3xH8x", 7, 3306))
            replica._read_ok_packet()
            replica._execute_command(0x12, struct.pack("<IHI", 4, 0, 7))
            expect(daemon, mysql.name, ("db.replicas",), (1,))

    daemon = observe(mysql=[mysql.server.settings()])
    try:
        restart("--log-bin=binlog", "--performance-schema=ON")
        count_one_replica()
        uses = mysql.execute("show global status like 'Deprecated_use_i_s_processlist_count'")
        assert [count for _, count in uses] == (["0"] if isinstance(mysql.server, Mysql) else [])
        restart("--log-bin=binlog", "--performance-schema=OFF")
        count_one_replica()
    finally:
        restart()


def test_postgresql_checkpoints_and_a_replica(postgresql, observe, folder):
    daemon = observe(postgresql=[postgresql.server.settings()])
    before = values(daemon, "main", "postgresql.checkpoints.requested")
    postgresql.execute("checkpoint")
    expect(daemon, "main", ("postgresql.checkpoints.requested",), (1,), since=before)

    replica = Postgresql(folder / "replica", postgresql.server)
    try:
        expect(daemon, "main", ("db.replicas",), (1,))
        wait_for(lambda: list(daemon.fetch("postgresql.replica.lag").values.values()) == [0], "it to catch up")
        metrics = observe(postgresql=[replica.settings()]).fetch_all("postgresql")
        assert metrics["postgresql.standby"].values == {"main": 1}
        assert not [name for name, metric in metrics.items() if metric.error]
    finally:
        replica.stop()


def test_postgresql_counts_the_database_it_connects_to_once_that_has_tables(postgresql, observe):
    daemon = observe(postgresql=[postgresql.server.settings(dsn=f"postgresql://monitor@/shop?host="
                                                                f"{postgresql.server.folder}")])
    before, = values(daemon, "main", "db.txn.commits")
    postgresql.execute(*["select 1"] * 5000, database="shop")
    wait_for(lambda: values(daemon, "main", "db.txn.commits")[0] >= before + 5000, "the commits")


def test_postgresql_query_that_is_held_up_costs_only_its_metrics(postgresql, observe):
    daemon = observe("6s", postgresql=[postgresql.server.settings()])
    wait_for(lambda: daemon.fetch("db.up").values == {"main": 1})
    session = postgresql.monitors()
    with postgresql.session("postgres") as execute:
        execute("begin", "lock pg_locks")
        metrics = daemon.fetch_all("db.up", "db.txn.commits", "db.locks")
        assert "statement timeout" in metrics["db.locks.held"].error
        assert metrics["db.up"].values == {"main": 1} and metrics["db.txn.commits"].values
    assert daemon.fetch("db.locks.held").values and postgresql.monitors() == session


def test_sql_each_failure_has_its_own_message_and_no_secret_shows(sql, observe, folder):
    sql.add_user("plain")
    wrong = write_secret(folder / "wrong", "NotThePassword")
    absent = {"dsn": f"host={folder} password={PASSWORD}"} if sql.engine == "postgresql" else {"socket": folder / "no"}
    daemon = observe(**{sql.engine: [sql.server.settings(name="wrong", password_file=wrong),
                                     sql.server.settings("plain", name="plain"),
                                     sql.server.settings(name="absent", **absent)]})
    metrics = daemon.fetch_all("db")
    errors = metrics["db.error"].values
    assert metrics["db.up"].values == {"wrong": 0, "plain": 1, "absent": 0}
    assert errors["wrong"].startswith("wrong password") and str(folder) in errors["absent"]
    assert errors["plain"] == ("missing grant: GRANT pg_monitor TO plain" if sql.engine == "postgresql" else
                               "missing grant: GRANT PROCESS ON *.* TO 'plain'@'localhost'")
    assert list(metrics["db.txn.commits"].values) == ["plain"]
    assert metrics["db.txn.active"].values == {} and errors["plain"] in metrics["db.txn.active"].error
    shown = run("pminfo", "-h", daemon.host, "-dflT", "db", sql.engine, "metricd").stdout + daemon.log
    assert PASSWORD not in shown and "NotThePassword" not in shown

    sql.grant("plain")
    wrong.write_text(PASSWORD)
    wait_for(lambda: set(daemon.fetch("db.txn.active").values) == {"plain", "wrong"}, "the grant and the password")


def test_sql_restarted_server_comes_back_with_no_false_rate(sql, observe):
    daemon = observe(**{sql.engine: [sql.server.settings()]})
    before, = values(daemon, sql.name, "db.txn.commits")

    def restart():
        sql.server.stop()
        sql.server.start()
        sql.execute(*["begin", "commit"] * (before + 1), database="shop")  # past the old count
        wait_for(lambda: sql.monitors(), "the agent to connect again, unasked")

    assert not rate_crosses(restart, daemon, "db.txn.commits")


def test_sql_frozen_server_delays_no_other(sql, ledger, observe):
    daemon = observe("6s", mnesia=[ledger.settings], **{sql.engine: [sql.server.settings()]})
    wait_for(lambda: daemon.fetch("db.up").values == {ledger.name: 1, sql.name: 1})
    pids = [sql.server.process.pid]
    if sql.engine == "postgresql":
        pids += sql.monitors()
    try:
        for pid in pids:
            freeze(pid)
        assert daemon.fetch("db.error").values == {ledger.name: "", sql.name: "no answer within 3s"}
        began = time.monotonic()
        for _ in range(10):
            assert list(daemon.fetch("db.txn.commits").values) == [ledger.name]
        assert time.monotonic() - began < 15, "it waited for the frozen server: that takes 3 s each time"
    finally:
        for pid in pids:
            thaw(pid)
    wait_for(lambda: daemon.fetch("db.up").values[sql.name] == 1, "the server to be back")


@pytest.mark.parametrize("engines, message", [
    ({"postgres": []}, "postgresql"),
    ({"postgresql": [{"dsn": f"password {PASSWORD}"}]}, "dsn is neither a postgresql:// URI nor pairs"),
    ({"postgresql": [{"dsn": f"postgresql://me:{PASSWORD}@[::1"}]}, "dsn is neither"),
    ({"postgresql": [{"dsn": f"postgresql://me:a@{PASSWORD}@localhost/shop"}]}, "write them as %40 and %2F"),
    ({"postgresql": [{"dsn": f"postgres://me:{PASSWORD}/a@localhost"}]}, "write them as %40 and %2F"),
    ({"postgresql": [{"dsn": f"dbname=postgresql://me:{PASSWORD}@localhost"}]}, "give the URI as the whole dsn"),
    ({"mysql": [{"user": "me", "host": f"me:{PASSWORD}@localhost"}]}, "a name or an address alone"),
    ({"mysql": [{"user": "me", "socket": "s", "ssl_mode": "on"}]}, "must be DISABLED, PREFERRED, REQUIRED"),
    ({"mysql": [{"user": "me", "socket": "s", "ssl-mode": "REQUIRED"}]}, "ssl_mode"),
    ({"mysql": [{"user": "me", "socket": "s", "ssl_mode": "verify_ca"}]}, 'VERIFY_CA needs "ssl_ca"'),
    ({"mysql": [{"user": "me", "socket": "s", "ssl_mode": "REQUIRED", "ssl_ca": "ca"}]}, "would not check the server"),
    ({"mysql": [{"user": "me", "socket": "s", "ssl_cert": "mine"}]}, '"ssl_cert" and "ssl_key" go together'),
    ({"mysql": [{"user": "me"}]}, 'needs either "socket" or "host"'),
    ({"mysql": [{"user": "me", "socket": "s", "password": PASSWORD}]}, "password_file"),
    ({"mysql": [{"name": "a", "user": "me", "socket": "s"}], "postgresql": [{"name": "a", "dsn": "user=me"}]},
     "two servers are called a"),
])
def test_database_wrong_settings_are_named(folder, engines, message):
    config = folder / "metricd.yaml"
    config.write_text(json.dumps({"listen": ["unix:socket"], "agents": {"db-txn": engines}}))
    complaint = run("metricd", "--check", "-c", config, status=1).stderr
    assert message in complaint and "metricd.yaml:1" in complaint and PASSWORD not in complaint
