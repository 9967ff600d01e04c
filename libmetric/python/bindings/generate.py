"""generate.py DECLARATIONS OUTPUT writes the C of an extension module. Their #include lines go to the compiler."""

import sys
from pathlib import Path

import cffi

declarations, output = map(Path, sys.argv[1:])
lines = declarations.read_text().splitlines(keepends=True)
builder = cffi.FFI()
builder.cdef("".join(line for line in lines if not line.startswith("#include")))
builder.set_source(f"metricd.{declarations.stem}", "".join(line for line in lines if line.startswith("#include")))
output.unlink(missing_ok=True)  # cffi would leave an equal file older than its inputs
builder.emit_c_code(str(output))
