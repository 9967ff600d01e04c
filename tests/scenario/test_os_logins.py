"""Logins on machines without utmp."""

import os
import struct

SESSIONS = "run/systemd/sessions"


def put_session(machine, name, uid, kind="user", state="active"):
    machine.put(f"{SESSIONS}/{name}", f"# This is private data. Do not parse.\nUID={uid}\nUSER=someone\nACTIVE=1\n"
                                      f"STATE={state}\nREMOTE=0\nTYPE=tty\nORIGINAL_TYPE=tty\nCLASS={kind}\n")


def counts(daemon):
    found = daemon.fetch_all("kernel.all.nusers", "kernel.all.nroots", "kernel.all.nsessions")
    return [found[f"kernel.all.{leaf}"].value for leaf in ("nusers", "nroots", "nsessions")]


def test_logind_is_asked_where_there_is_no_utmp(machine, start_daemon):
    (machine.root / SESSIONS).mkdir(parents=True)
    daemon = start_daemon(os={"root": machine.root})
    assert counts(daemon) == [0, 0, 0]
    put_session(machine, "1", 1000)
    put_session(machine, "2", 1000, state="online")
    put_session(machine, "3", 0, "user-early")
    put_session(machine, "4", 1000, "manager")
    put_session(machine, "5", 0, "background")
    put_session(machine, "6", 1000, state="closing")
    put_session(machine, "c1", 110, "greeter")
    put_session(machine, ".#7draft", 1000)
    for pipe in "1.ref", "8":  # opening one would hang
        os.mkfifo(machine.root / SESSIONS / pipe)
    assert counts(daemon) == [3, 1, 7]
    (machine.root / SESSIONS / "3").unlink()
    assert counts(daemon) == [2, 0, 6]


def test_utmp_comes_first_unless_it_is_empty(machine, start_daemon):
    put_session(machine, "1", 1000)
    machine.put("run/utmp", struct.pack("=h42x32s308x", 7, b"root") * 2)
    daemon = start_daemon(os={"root": machine.root})
    assert counts(daemon) == [2, 2, 2]
    machine.put("run/utmp", "")
    assert counts(daemon) == [1, 0, 1]


def test_with_neither_there_is_no_value_and_the_error_names_both(machine, start_daemon):
    found = start_daemon(os={"root": machine.root}).fetch("kernel.all.nusers", status=None)
    assert found.values == {} and "/run/utmp" in found.error and f"{machine.root}/{SESSIONS}" in found.error
