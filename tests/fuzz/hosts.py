"""Two short archives for expressions and reports to work on, with every type and awkward values."""

from pathlib import Path

from rig.archives import Failure, Script

DISKS = [(0, "sda"), (1, "sdb"), (2, "$(touch \x01)")]
LOADS = [(1, "1 minute"), (5, "5 minute"), (15, "15 minute")]


def script(host: int) -> Script:
    made = Script()
    for name, *kind in map(str.split, """\
            disk_all_write u64 counter count
            disk_all_read u32 counter count
            disk_dev_total u64 counter count disk
            disk_dev_write u64 counter Kbyte disk
            disk_dev_read i32 instant count disk
            hinv_ncpu u32 discrete none
            kernel_all_load float instant none load
            kernel_percpu_cpu_user u64 counter millisec cpu
            kernel_uname_sysname string discrete none
            mem_util_free u64 instant Kbyte
            i i64 instant none
            d double instant sec
            s string instant none disk
            h histogram counter sec""".splitlines()):
        made.metric(name, *kind)
    for time, (whole, real) in enumerate([(1, "0.5"), (-2**63, "1e308"), (-1, "-1e-308"), (2**63 - 1, "0"), (0, "-3")]):
        disks = DISKS[time % 2:3 - host]
        made.row(time, epoch=1 + time // 4, disk_all_write=2**64 - 9 + time, disk_all_read=time * time % 7,
                 disk_dev_total={disk: time * 20 for disk in disks}, disk_dev_write={disk: time for disk in DISKS},
                 disk_dev_read={disk: -2**31 + time for disk in disks}, hinv_ncpu=2,
                 kernel_all_load={load: time % 3 * load[0] / 4 for load in LOADS},
                 kernel_percpu_cpu_user={(cpu, f"cpu{cpu}"): 900 * time for cpu in range(2 + host)},
                 kernel_uname_sysname="Linux", mem_util_free=Failure() if time == 3 else 1000 - time, i=whole, d=real,
                 s={disk: "é" * time for disk in disks}, h=f"{time} 0.5 {time} 2 {time * time} inf {time // 3}")
    return made.gap(4.5).row(6, hinv_ncpu=4)


def write_hosts(folder: Path) -> Path:
    folder.mkdir()
    for host in 0, 1:
        script(host).write(folder / str(host))
    return folder
