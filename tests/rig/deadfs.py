"""A FUSE file system that takes each statfs and does not answer, in a mount namespace of its own.

`python3 -m rig.deadfs FOLDER...` mounts it on each folder and prints "ready". After SIGUSR1 it answers."""

import ctypes
import os
import select
import signal
import struct
import sys

INIT, STATFS = 26, 17
NO_REPLY = (2, 36, 42)  # FORGET, INTERRUPT and BATCH_FORGET
CLONE_NEWNS, MS_PRIVATE_RECURSIVE = 0x20000, 0x44000
BLOCKS, BLOCK_SIZE = 1000, 4096

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(folder: str) -> int:
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    check(libc.mount(os.path.basename(folder).encode(), folder.encode(), b"fuse.dead", 0, options.encode()))
    return device


def reply(device: int, unique: int, body: bytes = b"", error: int = 0) -> None:
    os.write(device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)


def main(folders: list[str]) -> None:
    check(libc.unshare(CLONE_NEWNS))
    check(libc.mount(None, b"/", None, MS_PRIVATE_RECURSIVE, None))
    devices = [mount(folder) for folder in folders]
    waiting: list[tuple[int, int]] = []
    revived: list[bool] = []
    signal.signal(signal.SIGUSR1, lambda *_: revived.append(True))
    signal.alarm(600)
    print("ready", flush=True)
    while True:
        for device in select.select(devices, [], [], 0.05)[0]:
            _, operation, unique = struct.unpack_from("IIQ", os.read(device, 1 << 20))
            if operation == INIT:
                reply(device, unique, struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096))
            elif operation == STATFS:
                waiting.append((device, unique))
            elif operation not in NO_REPLY:
                reply(device, unique, error=5)
        while revived and waiting:
            reply(*waiting.pop(), struct.pack("5Q4I24x", BLOCKS, 250, 250, 10, 5, BLOCK_SIZE, 255, BLOCK_SIZE, 0))


if __name__ == "__main__":
    main(sys.argv[1:])
