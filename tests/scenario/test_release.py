"""Programs that were built against the release of 8fea213 work with today's libraries and daemon.

tests/release/8fea213.tar.xz holds what the release gave their authors, and must never change. It was made with
`git archive 8fea213 libmetric/include docs/examples/c proto/metricd.proto`. The release's archive is read in
test_archive_replay.py.
"""

import re
import subprocess
import tarfile

import pytest
from elftools.elf.elffile import ELFFile
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from rig.extending import run_as_user, user_environment
from rig.programs import BUILD, ROOT, wait_for

LIBRARIES = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-Wl,--allow-shlib-undefined", "-lmetric", "-lmetric-mmv"]


@pytest.fixture
def release(folder):
    with tarfile.open(ROOT / "tests/release/8fea213.tar.xz") as files:
        files.extractall(folder / "release")
    return folder / "release"


def compile_against(tree, *arguments):
    done = subprocess.run(["cc", "-Werror", f"-I{tree}/libmetric/include", *map(str, arguments)], text=True,
                          capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def every_header(release, folder):
    headers = sorted((release / "libmetric/include/metric").iterdir())
    (folder / "all.c").write_text("".join(f"#include <metric/{header.name}>\n" for header in headers))
    return folder / "all.c"


def test_every_function_is_still_there_with_the_same_prototype(release, every_header, folder):
    compile_against(release, "-fsyntax-only", "-aux-info", folder / "list", every_header)
    prototypes = re.findall(r"include/metric/\S+ \*/ (extern .*;)", (folder / "list").read_text())
    prototypes = [text.replace("__va_list_tag *", "__builtin_va_list") for text in prototypes]
    names = [re.search(r"(\w+) \(", text).group(1) for text in prototypes]
    assert len(names) > 200

    # C refuses a second declaration that differs, and the linker a function that is missing.
    uses = f"void *const functions[] = {{{', '.join(names)}}};\nint main(void) {{ return !functions[0]; }}\n"
    (folder / "uses.c").write_text(every_header.read_text() + "\n".join(prototypes) + "\n" + uses)
    compile_against(ROOT, folder / "uses.c", "-o", folder / "uses", *LIBRARIES)


def name_of(entry):
    return entry.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in entry.attributes else ""


def size_of(entry):
    while "DW_AT_byte_size" not in entry.attributes:
        entry = entry.get_DIE_from_attribute("DW_AT_type")
    return entry.attributes["DW_AT_byte_size"].value


def layout(tree, source, library):
    """What a compiled program has built in: the value of each constant, and the place and size of each field."""
    compile_against(tree, "-g", "-fno-eliminate-unused-debug-types", "-shared", source, "-o", library)
    facts = dict(re.findall(r"#define (METRIC_\w+) ([-(\d].*)", compile_against(tree, "-E", "-dM", source)))
    with open(library, "rb") as file:
        unit, = ELFFile(file).get_dwarf_info().iter_CUs()
        for entry in unit.iter_DIEs():
            owner = name_of(entry.get_parent()) if entry.tag == "DW_TAG_member" else ""
            if entry.tag == "DW_TAG_enumerator" and name_of(entry).startswith("METRIC_"):
                facts[name_of(entry)] = entry.attributes["DW_AT_const_value"].value
            elif owner.startswith("metric_") and not re.match("reserved|spare", name_of(entry)):
                place = entry.attributes.get("DW_AT_data_member_location")
                facts[f"{owner}.{name_of(entry)}"] = (place and place.value, size_of(entry))
                facts[f"sizeof {owner}"] = size_of(entry.get_parent())
    return facts


def test_every_constant_and_field_is_where_it_was(release, every_header, folder):
    before, now = layout(release, every_header, folder / "before.so"), layout(ROOT, every_header, folder / "now.so")
    assert len(before) > 400 and before["sizeof metric_span"] == 16
    assert int(now.pop("METRIC_ABI_MINOR")) >= int(before.pop("METRIC_ABI_MINOR"))
    # The library makes these itself. Of one that a program makes for the writer, only the old fields are read.
    assert now.pop("sizeof metric_about") >= before.pop("sizeof metric_about")
    assert {name: now.get(name) for name in before} == before


def protocol(tree, output):
    subprocess.run(["protoc", f"--proto_path={tree}/proto", f"--descriptor_set_out={output}", "metricd.proto"],
                   check=True)
    file, = FileDescriptorSet.FromString(output.read_bytes()).file
    facts, messages, enums = {}, list(file.message_type), list(file.enum_type)
    for message in messages:
        messages += message.nested_type
        enums += message.enum_type
        facts |= {(message.name, field.number): (field.name, field.label, field.type, field.type_name)
                  for field in message.field}
    return facts | {(enum.name, value.name): value.number for enum in enums for value in enum.value}


def test_every_field_of_the_protocol_is_as_it_was(release, folder):
    before, now = protocol(release, folder / "before"), protocol(ROOT, folder / "now")
    assert len(before) == 96
    assert {key: now.get(key) for key in before} == before


def test_its_agent_application_and_client_work_together(release, folder, start_daemon, isolate):
    examples = release / "docs/examples/c"
    compile_against(release, "-shared", "-fPIC", examples / "agent.c", "-o", folder / "scratch.so")
    for name in ("client", "application"):
        compile_against(release, examples / f"{name}.c", "-o", folder / name, *LIBRARIES)
    (folder / "mmv").mkdir()
    daemon = start_daemon(scratch={"path": folder / "scratch.so", "isolate": isolate},
                          mmv={"directory": folder / "mmv"})

    with subprocess.Popen([folder / "application"], stdin=subprocess.PIPE, bufsize=0,
                          env=user_environment(METRICD_MMV_DIRECTORY=str(folder / "mmv"))) as application:
        application.stdin.write(b"one\nthree\n")
        wait_for(lambda: list(daemon.fetch("mmv.lines.count", status=None).values.values()) == [2])
        lines = run_as_user(folder / "client", "mmv.lines.last", daemon.host).stdout.splitlines()
    assert [line.split()[1:] for line in lines] == 3 * [["mmv.lines.last", "-", "6"]]
    assert daemon.fetch("scratch.free").values["/tmp"] > 0
