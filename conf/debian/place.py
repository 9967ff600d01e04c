"""Shares an installed tree out among the packages: place.py CONTENTS TREE OUTPUT TRIPLET PACKAGE..."""

import re
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

BIN = Path("usr/libexec/metricd")
BASE, NAMES = "metricd", "metricd-pcp-names"
ON_PATH = ("metric", "metricd")

Rules = list[tuple[str, str]]


def read_rules(contents: Path, triplet: str) -> Rules:
    """Pairs of a pattern and its package."""
    text = contents.read_text().replace("BIN/", f"{BIN}/").replace("LIB/", f"usr/lib/{triplet}/")
    lines = [line.split() for line in text.splitlines() if not line.startswith("#")]
    return [(pattern, words[0]) for words in lines for pattern in words[1:]]


def program_of(path: Path, tree: Path) -> str | None:
    """The name of the program that this is, or is a man page of."""
    name = path.stem if path.match("usr/share/man/man?/*") else path.name if path.parent == BIN else None
    return name if name and (tree / BIN / name).exists() else None


def package_of(path: Path, rules: Rules) -> str | None:
    return next((package for pattern, package in rules if fnmatchcase(str(path), pattern)), None)


def made_room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def copy(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        target.mkdir(parents=True)
    else:
        shutil.copy2(source, made_room_for(target), follow_symlinks=False)


def put_on_path(program: str, package: str, output: Path) -> None:
    link = made_room_for(output / (BASE if program in ON_PATH else NAMES) / "usr/bin" / program)
    if package == BASE:
        link.symlink_to(f"../libexec/metricd/{program}")
    else:  # a link would dangle while that package is not installed
        link.write_text(f'#!/bin/sh\n[ -x /{BIN}/{program} ] && exec /{BIN}/{program} "$@"\n'
                        f'echo "{program}: it is in the package {package}, which is not installed" >&2\nexit 1\n')
        link.chmod(0o755)


def place(path: Path, package: str, tree: Path, output: Path) -> None:
    program = program_of(path, tree)
    may_be_pcps = bool(program and re.match("(db)?pm", program))
    if may_be_pcps and path.parent != BIN:  # man finds metric-pmval.1 as "man metric pmval"
        copy(tree / path, output / NAMES / path)
        copy(tree / path, output / package / path.with_name(f"metric-{path.name}"))
        return
    copy(tree / path, output / package / path)
    if path.parent == BIN and (may_be_pcps or program in ON_PATH):
        put_on_path(path.name, package, output)


def main(contents: Path, tree: Path, output: Path, triplet: str, declared: list[str]) -> str | None:
    """Returns what is wrong."""
    rules = read_rules(contents, triplet)
    paths = sorted(path.relative_to(tree) for path in tree.rglob("*")
                   if path.is_symlink() or not path.is_dir() or not any(path.iterdir()))
    owners = {path: package_of(BIN / program if (program := program_of(path, tree)) else path, rules) for path in paths}
    faults = [f"{path} belongs to no package; give it one in conf/debian/contents" if package is None else
              f"{path} belongs to {package}, which conf/debian/control lacks"
              for path, package in owners.items() if package not in declared]
    faults += [f"{package} would be empty; was its part left out of the build?"
               for package in declared if package not in owners.values()]
    if faults:
        return "\n".join(f"package: {fault}" for fault in faults)
    for path, package in owners.items():
        place(path, str(package), tree, output)
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4], sys.argv[5:]))
