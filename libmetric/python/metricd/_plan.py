"""How to pack the values of one set of metrics, worked out once for all the fetches of that set."""

import itertools
import sys
from dataclasses import dataclass
from typing import Mapping, Sequence

from metricd import _frames


@dataclass(frozen=True)
class Row:
    type: str
    has_instances: bool
    fields: list[str]


class Plan:
    def __init__(self, names: Sequence[str], rows: Mapping[str, Row]) -> None:
        self._rows = rows
        self._packers = {name: _frames.quick_packer(rows[name].type, rows[name].has_instances)
                         for name in names if name in rows}
        self._groups: list[tuple[list[str], _frames.Packer | None]] = []
        for plain, members in itertools.groupby(names, self._is_single_number):
            group = list(members)
            run = _frames.run_packer(group, [rows[name].type for name in group]) if plain and len(group) > 1 else None
            self._groups.append((group, run))
        self._explained = False

    def _is_single_number(self, name: str) -> bool:
        row = self._rows.get(name)
        return row is not None and not row.has_instances and row.type not in ("string", "histogram")

    def pack(self, values: Mapping[str, object]) -> bytes:
        parts = []
        for names, run in self._groups:
            try:
                parts += [run(values)] if run else [self._packers[name](values[name]) for name in names]
            except Exception:
                parts += [self._pack_with_care(name, values) for name in names]
        return b"".join(parts)

    def _pack_with_care(self, name: str, values: Mapping[str, object]) -> bytes:
        row, value = self._rows.get(name), values.get(name)
        if name not in values and not self._explained:
            self._explained = True
            for stranger in sorted(map(repr, values.keys() - self._rows.keys() - self._packers.keys()))[:3]:
                print(f"fetch gave {stranger}, which add_metric has not added", file=sys.stderr)
        try:
            return self._packers[name](value)
        except Exception:
            return _frames.pack(name, row.type, row.has_instances, value) if row else _frames.ABSENT
