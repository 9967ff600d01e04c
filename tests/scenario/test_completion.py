"""Completion in bash."""

import pytest

from rig.archives import Script
from rig.packages import call
from rig.programs import BUILD, environment

# What readline does at a tab. compopt works only within the real thing.
PRESS_TAB = r"""
    . /usr/share/bash-completion/bash_completion
    compopt() { [[ $* != *nospace ]] || echo nospace; }
    COMP_LINE=$1 COMP_POINT=${#1}
    shift
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    __load_completion "$1"
    $(complete -p "$1" | cut -d' ' -f3) "$1"
    printf '%s\n' "${COMPREPLY[@]}"
"""


@pytest.fixture
def tab(folder):
    def press(line):
        words = line.replace(":", " : ").split() + [""] * line.endswith(" ")
        variables = environment(BASH_COMPLETION_USER_DIR=f"{BUILD}/share/bash-completion")
        variables["PATH"] = f"{BUILD}/bin:{variables['PATH']}"
        return set(call("bash", "-c", PRESS_TAB, "bash", line, *words, cwd=folder, **variables).split())

    return press


def test_commands_and_options(tab):
    assert tab("metric pmlogs") == {"pmlogsummary"} and {"top", "dmcache", "pmval"} <= tab("metric -h db ")
    assert tab("metric pminfo --fe") == {"--fetch", "--fetchall"} == tab("pminfo --fe")
    assert tab("metricd --ch") == {"--check"}
    assert tab("pmval --format j") == {"json"} and tab("pmval -t ") == set()
    assert tab("pmrep :ios") == {"iostat"}


def test_names_come_a_level_at_a_time_from_the_source_on_the_line(tab, start_daemon, puppet, folder):
    assert tab("pmval kernel.a") == {"kernel.all.", "nospace"}
    assert tab("metric pminfo -f hinv.ncpu kernel.all.loa") == {"kernel.all.load"}
    host = start_daemon(p=puppet.config()).host
    assert tab(f"metric -h {host} pmval p.rea") == {"p.reads"} and tab(f"pmval -h {host} kern") == set()

    Script().metric("old_one").metric("old_two").row(0, old_one=1, old_two=2).write(folder / "history")
    assert tab("pmval -a history old.") == {"old.one", "old.two"} == tab("metric pmlogsummary history old.")
    assert tab("pmval -a hist") == {"history"} == tab("pmlogsummary hist")
    assert tab(f"pmval -h unix:{folder}/none kern") == set()
