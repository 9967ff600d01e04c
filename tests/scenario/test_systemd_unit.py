"""What the daemon's unit leaves to agents, as systemd itself works it out."""

import os
import re
import subprocess

import pytest

from rig.programs import BUILD, ROOT


@pytest.fixture
def unit(folder):
    """The settings of metricd.service once systemd has loaded it, and applied what each of them implies."""
    text = (ROOT / "conf/systemd/metricd.service.in").read_text()
    for name, value in {"SANDBOX": (ROOT / "conf/systemd/sandbox.conf").read_text(), "BIN": BUILD / "bin",
                        "ETC": folder}.items():
        text = text.replace(f"@{name}@", str(value))
    (folder / "metricd.service").write_text(text)
    dump = subprocess.run(["systemd-analyze", "verify", "--man=no", folder / "metricd.service"], text=True, check=True,
                          capture_output=True, env={**os.environ, "SYSTEMD_LOG_LEVEL": "debug"}).stdout
    return dict(re.findall(r"^\s+(\w+): (.*)", dump, re.M))


def test_the_unit_can_grant_each_capability_that_a_message_or_the_manual_asks_for(unit):
    sources = [path for part in ("agents", "libmetric") for path in (ROOT / part).rglob("*.c")]
    in_messages = {name.lower() for path in sources for text in re.findall(r'"[^"\n]*"', path.read_text())
                   for name in re.findall(r"\bCAP_([A-Z_]+)", text)}
    in_examples = {name.lower().removeprefix("cap_") for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("conf/etc/*")]
                   if path.is_file() for names in re.findall(r"capabilities: \[(.*?)\]", path.read_text())
                   for name in re.findall(r"\w+", names)}
    assert {"syslog", "net_admin"} <= in_messages and "sys_ptrace" in in_examples
    granted = {name.removeprefix("cap_") for name in unit["CapabilityBoundingSet"].split()}
    assert (in_messages | in_examples) - granted == set()
    assert not {"sys_module", "sys_time", "sys_rawio"} & granted


def test_the_unit_hides_the_kernel_s_log_but_not_its_symbols(unit):
    assert unit["ProtectKernelTunables"] == "no" and unit["ProcSubset"] == "all"
    assert "/dev/kmsg" in unit["InaccessiblePaths"] and "/proc/kmsg" in unit["InaccessiblePaths"]
    allowed_calls = unit["SystemCallFilter"].split()
    assert "bpf" in allowed_calls and "syslog" not in allowed_calls
