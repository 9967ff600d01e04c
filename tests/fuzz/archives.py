"""Seeds for the two archive formats: real archives, taken apart as targets/archive.c and pcp-archive.c want them."""

import ctypes
import lzma
import struct
from pathlib import Path
from typing import Iterator

from fuzz.hosts import script
from fuzz.texts import CUT
from rig.archives import Script, volumes
from rig.programs import SHARED

WAYS_TO_READ = (0, 1, 2, 3, 5, 6, 7, 9, 16, 16 + 6, 32 + 4, 64, 64 + 7, 128 + 32, 128 + 64 + 9)


def read_every_way(parts: list[bytes]) -> Iterator[bytes]:
    return (bytes([way]) + CUT.join(parts) for way in WAYS_TO_READ)


def decompress(stored: bytes, size: int) -> bytes:
    room = ctypes.create_string_buffer(size)
    ctypes.CDLL("libzstd.so.1").ZSTD_decompress(room, ctypes.c_size_t(size), stored, ctypes.c_size_t(len(stored)))
    return room.raw


def volume_parts(data: bytes) -> Iterator[bytes]:
    yield b"V" + data[8:48]
    at = 128
    while at < len(data) and struct.unpack_from("<Q", data, at + 8)[0] == at:  # the index's copies stand elsewhere
        count = struct.unpack_from("<I", data, at + 64)[0]
        frame, table, at = data[at + 3:at + 48], data[at + 76:at + 76 + 20 * count], at + 76 + 20 * count
        for kind, stored, size, _ in struct.iter_unpack("<IIIQ", table):
            yield b"%d" % kind + (decompress(data[at:at + stored], size) if stored else b"")
            at += stored
        yield frame
    if at < len(data):
        yield data[-61:-16]


def journal_parts(data: bytes) -> Iterator[bytes]:
    yield b"J" + data[8:96]
    at = 128
    while at + 12 <= len(data) and (length := struct.unpack_from("<I", data, at + 8)[0]):
        yield b"R" + data[at + 12:at + length]
        at += length


def columns() -> Script:
    """Long enough for every kind of column: scaled, divided, and referring to others. The clock is set twice."""
    made = Script().metric("in").metric("out").metric("sum").metric("idle", "float", "instant", "none", "cpu")
    made.metric("spread", "histogram")
    for time in range(45):
        first, second = time**3 * 4096 + time % 5 * 81920, time**4 % 9973
        made.row(1.5 * time - time // 20 * 100, clock=1.5 * time, **{"in": first}, out=second, sum=first + second,
                 spread=f"{time} 1 {time} inf 2",
                 idle={(time // 30, f"cpu{time // 10}"): time % 7 / 100})
    return made


def ours(folder: Path) -> Iterator[bytes]:
    small = Script().metric("i", "i32", "instant", "none", "disk").row(0, i={(1, "sda"): 1}).row(1, i={(1, "sda"): 3})
    twice = Script(small.lines[:]).add("rotate").metric("i").row(2, i=5).row(3, i=9)
    for number, made in enumerate([script(1), columns(), small, twice]):
        for killed in False, True:
            archive = folder / f"{number}-{killed}"
            Script(made.lines + ["die\n"] * killed).write(archive, status=None)
            parts = [part for volume in volumes(archive) for part in volume_parts(volume.read_bytes())]
            yield from read_every_way([*parts, *journal_parts((archive / "journal").read_bytes())])
            yield b"\6" + CUT.join([*parts, b"D\x90\0damage"])


def words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *(number % 2**32 for number in numbers))


def pcp_values(time: bytes, sets: list[tuple[int, int, list[tuple[int, int | bytes]]]]) -> bytes:
    """Each set is a pmid, a count or an error, and instances with their values: words, or whole blocks."""
    size = len(time) + 4 + sum(8 + (4 + 8 * len(values) if values else 0) for _, _, values in sets)
    head, blocks = time + words(len(sets)), b""
    for pmid, count, values in sets:
        head += words(pmid, count) + (words(isinstance(values[0][1], bytes)) if values else b"")
        for instance, value in values:
            head += words(instance, value if isinstance(value, int) else (12 + size + len(blocks)) // 4)
            blocks += b"" if isinstance(value, int) else value + bytes(-len(value) % 4)
    return head + blocks


def made_up_pcp(version: int) -> list[bytes]:
    """Every kind of record, and every type."""
    def time(second: int) -> bytes:
        return words(1_700_000_000 + second, *[0] * (version - 1))

    def block(kind: int, data: bytes) -> bytes:
        return words(kind << 24 | 4 + len(data)) + data

    label = b"L" + words(0x50052600 + version, 1) + time(0) + (
        bytes(4) + b"host".ljust(64, b"\0") + b"UTC".ljust(40, b"\0") if version == 2 else
        bytes(12) + b"".join(text.ljust(256, b"\0") for text in (b"host", b"UTC", b":Asia/Tokyo")))
    meta = [words(1, kind, kind, 9 if kind % 3 else -1, 1 + 2 * (kind % 2), 1 << 24 | 2 << 12, 1, 2) + b"i%d" % kind
            for kind in range(8)]
    meta += [words(2 if version == 2 else 5) + time(0) + words(9, 2, 1, 7, 0, 4) + b"sda\0sdb\0",
             words(6) + time(1) + words(9, 2, 1, 8, -1, 0) + b"sdc\0", words(4, 5, 1) + b"Help\0",
             *(words(3 if version == 2 else 7) + time(0) + words(level, 9, 1, 1, 7) + b'{"a":1}' + words(0)
               for level in (1, 4, 32))]
    rows = []
    for second in range(4):
        data: list[int | bytes] = [second, second, *(block(kind, struct.pack(f">{form}", second))
                                                     for kind, form in enumerate("qQfd", 2)), block(6, b"text\0")]
        rows.append(pcp_values(time(second), [(7, -12350, []), *(
            (kind, 2 if kind % 3 else 1, [(7, datum), (1, datum)] if kind % 3 else [(-1, datum)])
            for kind, datum in enumerate(data))]))
    return [label, *(b"M" + record for record in meta), b"0" + rows[0], b"0" + rows[1], b"0" + pcp_values(time(1), []),
            b"1" + rows[2], b"1" + rows[3]]


def pcp_records(path: Path) -> Iterator[bytes]:
    data, at = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes(), 0
    while at < len(data):
        length = struct.unpack_from(">I", data, at)[0]
        yield data[at + 4:at + length - 4]
        at += length


def narrowed(record: bytes, wanted: set[int]) -> bytes:
    """A value record of version 2 with only some metrics, and three instances of each."""
    sets, at = [], 12
    for _ in range(struct.unpack_from(">I", record, 8)[0]):
        pmid, count = struct.unpack_from(">Ii", record, at)
        values: list[tuple[int, int | bytes]] = []
        for instance, word in struct.iter_unpack(">II", record[at + 12:at + 12 + 8 * min(max(count, 0), 3)]):
            start = word * 4 - 12
            in_block = record[at + 8:at + 12] != bytes(4)
            values.append((instance, record[start:start + int.from_bytes(record[start + 1:start + 4], "big")]
                           if in_block else word))
        at += 8 + (4 + 8 * count if count > 0 else 0)
        sets += [(pmid, min(count, 3), values)] * (pmid in wanted)
    return pcp_values(record[:8], sets)


def recorded_pcp(meta_file: Path) -> list[bytes]:
    label, *meta = pcp_records(meta_file)
    descs = [record for record in meta if record[:4] == words(1)]
    descs = descs[::len(descs) // 8]
    about = {field for desc in descs for field in (desc[4:8], desc[12:16])}
    others = [record for record in meta if record[:4] != words(1) and len(record) < 300
              and about & {record[8:12], record[12:16], record[16:20]}]
    wanted = {int.from_bytes(desc[4:8], "big") for desc in descs}
    _, *rows = pcp_records(meta_file.with_name(meta_file.name.split(".")[0] + ".0.xz"))
    return [b"L" + label, *(b"M" + record for record in descs + others[:10]),
            *(b"0" + narrowed(row, wanted) for row in rows[:6])]


def pcp(_: Path) -> Iterator[bytes]:
    for parts in [made_up_pcp(2), made_up_pcp(3), *map(recorded_pcp, sorted(SHARED.glob("recordings/*.meta*")))]:
        yield from read_every_way(parts)
    parts = made_up_pcp(2)
    second = b"".join(words(len(part) + 7) + part[1:] + words(len(part) + 7) for part in (parts[0], parts[-1]))
    yield from read_every_way([*parts[:-2], b"X" + lzma.compress(second, preset=0)])
