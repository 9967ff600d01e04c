"""The manual's walk-through, with its own files: ejabberd under tsung's load, recorded and replayed."""

import re
import shutil
import subprocess

from rig.pmtap import tap
from rig.programs import PATIENCE, ROOT, free_port, json_lines, run, wait_for
from rig.targets import Target


def copy_example(folder):
    """On free ports, and with a shorter load."""
    changes = {"14369": free_port(), "15222": free_port(), 'maxnumber="200"': 'maxnumber="50"',
               'thinktime value="8"': 'thinktime value="4"', 'duration="12"': 'duration="6"'}
    shutil.copytree(ROOT / "docs/examples/ejabberd", folder)
    for file in folder.iterdir():
        text = file.read_text().replace("runtime-vm:", "runtime-vm:\n    timeout: 40s")
        for old, new in changes.items():
            text = text.replace(old, str(new))
        file.write_text(text)


def test_ejabberd_sessions_rise_and_fall_in_the_replay(folder, watch, request):
    example = folder / "example"
    copy_example(example)
    server = Target(example / "serve.sh", marker="ready")
    request.addfinalizer(lambda: server.process.terminate() or server.process.wait(PATIENCE))
    server.answer()
    daemon = watch("metricd", "-c", example / "metricd.yaml")
    wait_for(lambda: "metricd: ready" in daemon.stderr, "metricd")
    host, archive = f"unix:{example}/metricd.sock", folder / "archive"

    def replay(name):
        lines = json_lines(run("pmval", "-a", archive, "--records", "-r", "--format", "json", name, status=None).stdout)
        return [{value["instance"]: value["value"] for value in line["values"]} for line in lines if line["values"]]

    logger = watch("pmlogger", "-h", host, "-t", "0.25", archive, "erlang", "ejabberd", "mnesia")
    wait_for(lambda: replay("ejabberd.sessions"), "the first record")
    subprocess.run([example / "load.sh"], check=True, timeout=2 * PATIENCE, stdin=subprocess.DEVNULL)
    wait_for(lambda: replay("ejabberd.sessions")[-1] == {"chat": 0}, "the last session to end")
    logger.stop()

    sessions = [values["chat"] for values in replay("ejabberd.sessions")]
    assert sessions[0] == sessions[-1] == 0 and 20 <= max(sessions) <= 50
    by_host = replay("ejabberd.host.sessions")
    assert max(values["chat/chat.test"] for values in by_host) >= 20
    assert {values["chat/idle.test"] for values in by_host} == {0}
    assert replay("ejabberd.host.users")[-1] == {"chat/chat.test": 200, "chat/idle.test": 0}
    assert replay("erlang.tier.calls")[-1]["chat/roster"] >= 40

    epmd_port = re.search(r"epmd_port: (\d+)", (example / "metricd.yaml").read_text()).group(1)
    results, _ = tap(folder / "run", "--node", "chat@localhost", "--cookie-file", example / ".erlang.cookie", "-s", 1,
                     env={"ERL_EPMD_PORT": epmd_port})
    assert (results.last("ejabberd")["sessions"], results.last("ejabberd")["host_users[chat.test]"]) == (0, 200)
