"""Seeds for the programs that scripts probe: one small one, as several compilers and options make it."""

import subprocess
from pathlib import Path
from typing import Iterator

SOURCE = """
#include <sys/sdt.h>
typedef struct order { struct order *next; short sizes[2][3]; unsigned paid : 1; union { char *name; }; } order_t;
enum kind { NEW };
long sold;
static inline long twice(const long n) { return sold += 2 * n; }
__attribute__((noinline)) long sell(order_t *order, enum kind kind)
{
    static int calls;
    for (int i = 0; i < 2; i++)
        DTRACE_PROBE3(shop, sell, order->sizes[i][kind], sold, 7);
    return twice(calls++);
}
"""
SMALL = "-g -nostdlib -Wl,-N,-e,sell,--no-warn-rwx-segments -static -fno-ident".split()


def programs(folder: Path) -> Iterator[bytes]:
    (folder / "shop.c").write_text(SOURCE)
    for compiler in "gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-4", "gcc -O2 -g0", "clang-14 -O0", "clang-14 -O2":
        name, *options = compiler.split()
        subprocess.run([name, *SMALL, *options, "-o", "shop", "shop.c"], cwd=folder, check=True)
        yield (folder / "shop").read_bytes()
