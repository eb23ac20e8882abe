"""The whole extension compiles for Apple silicon, and links against torch's macOS wheel."""

import re
import subprocess

import pytest
from macos_build import APPLE, CrossBuild, unpacked_wheel

OBJECTIVE_C = re.compile(r"_(objc_\w+|OBJC_CLASS_\$_MTLCompileOptions|__objc_personality_v0)")
# libc++ and its ABI library, which are part of the system: namespace std, new and delete.
CPP_RUNTIME = re.compile(r"__Z(NK?|T[VIST]N?|Thn\d+_N|Tv\w+_N)?(S[ta]|10__cxxabiv1)|__Z[nd][wla]")
CPP_SUPPORT = re.compile(r"___cxa_\w+|___gxx_personality_v0|___dynamic_cast|__ZTIP?K?[a-z]")


@pytest.fixture(scope="module")
def build():
    build = CrossBuild()
    build.run()
    return build


@pytest.fixture(scope="module")
def metal_cpp():
    """Apple's C++ wrapper of Metal, which MLX's wheel carries."""
    folder = unpacked_wheel("mlx-metal", "0.32.5", "mlx/include/metal_cpp/")
    return "".join(path.read_text() for path in sorted(folder.rglob("*.hpp")))


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def imports(library):
    """Each undefined symbol, and the library that it was found in, if any."""
    listing = output("llvm-nm-19", "-mu", library)
    return dict(re.findall(r"external (\S+)(?: \(from (.*)\))?", listing))


def is_pythons_or_the_systems(symbol):
    return (
        symbol.startswith(("_Py", "__Py"))
        or CPP_RUNTIME.match(symbol)
        or CPP_SUPPORT.fullmatch(symbol)
        or OBJECTIVE_C.fullmatch(symbol)
    )


def test_only_python_and_the_system_are_left_to_find(build):
    found = imports(build.directory / build.library)
    left = [symbol for symbol, place in found.items() if not place]
    assert "_PyModule_Create2" in left or "_PyModuleDef_Init" in left
    assert [symbol for symbol in left if not is_pythons_or_the_systems(symbol)] == []
    for part, library in {
        "MetalKernelFunction8dispatch": "libtorch_cpu",
        "dispatch_sync_with_rethrow": "libtorch_cpu",
        "kmpc_fork_call": "libomp",
    }.items():
        assert {place for symbol, place in found.items() if part in symbol} == {library}


def test_a_wrong_signature_would_be_noticed(build, tmp_path):
    source, library = tmp_path / "wrong.cpp", tmp_path / "wrong.so"
    source.write_text(
        "namespace at::mps { void* getCurrentMPSStream(), *getCurrentMPSStream(int); }\n"
        "bool f() { return at::mps::getCurrentMPSStream() == at::mps::getCurrentMPSStream(0); }"
    )
    output(*build.linker, "-c", source, "-o", tmp_path / "wrong.o")
    output(*build.linker, tmp_path / "wrong.o", "-o", library, *build.link_flags())
    found = imports(library)
    assert found["__ZN2at3mps19getCurrentMPSStreamEv"] == "libtorch_cpu"
    assert found["__ZN2at3mps19getCurrentMPSStreamEi"] == ""
    assert not is_pythons_or_the_systems("__ZN2at3mps19getCurrentMPSStreamEi")


def test_the_host_kernels_use_neon(build):
    code = output("llvm-objdump-19", "-d", build.directory / "host_simd_reduce.baseline.o")
    assert re.search(r"fadd(\.4s|\s+v\d+\.4s)", code)


def test_our_declarations_are_apples(metal_cpp):
    text = (APPLE / "Metal/Metal.h").read_text()
    owners = re.findall(r"@(?:interface|protocol) (MTL|NS)(\w+) [:<](.*?)@end", text, re.DOTALL)
    methods = [
        (f"{prefix}::{name}", *method)
        for prefix, name, body in owners
        for method in re.findall(r"- \(.*?\)(\w+)(:?)", body)
    ]
    assert len(methods) == text.count("\n- (")
    for owner, name, colon in methods:
        symbol = name + "_" * len(colon)
        assert re.search(rf'DEF_SEL\({symbol},\s*"{name}{colon}"\)', metal_cpp), name
        body = rf"{owner}::\w+\([^)]*\)[^{{;]*\{{[^}}]*_PRIVATE_SEL\({symbol}\)"
        assert re.search(body, metal_cpp), f"{owner} has no {name}"
    constants = re.findall(r"MTL(\w+ = \d+)", text)
    assert len(constants) == text.count("\nenum ")
    for constant in constants:
        assert f" {constant}," in metal_cpp


def test_the_objective_c_sends_only_what_is_declared(build):
    dump = output(
        *("llvm-objdump-19", "--macho", "--section=__TEXT,__objc_methname"),
        build.directory / "gpu_metal_platform.o",
    )
    sent = set(re.findall(r"^[0-9a-f]+\s+(\S+)$", dump, re.MULTILINE))
    symbols = output("llvm-nm-19", "-u", build.directory / "gpu_metal_platform.o")
    sent |= set(re.findall(r"_objc_msgSend\$(\S+)", symbols))
    declared = re.findall(r"- \(.*?\)(\w+:?)", (APPLE / "Metal/Metal.h").read_text())
    assert sent - {"alloc", "init"} == set(declared)
