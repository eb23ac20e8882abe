"""Every source that the engine can generate is Metal 3.1, as far as clang can tell."""

import pytest
from dialect import problems
from native_build import installed_torch

from torch_mpsx import _C

NAMES = _C.kernel_names("metal")
STRATEGIES = sorted({name.partition("_")[0] for name in NAMES})
TORCH_INCLUDE = installed_torch() / "include"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_our_kernels(strategy):
    names = [name for name in NAMES if name.startswith(strategy + "_")]
    source = _C.kernel_source("metal", names)
    assert source.count("\nkernel void ") == len(names)
    assert problems(source)[:10] == []


@pytest.mark.parametrize(
    "header", sorted(path.name for path in (TORCH_INCLUDE / "c10/metal").glob("*.h"))
)
def test_torchs_own_headers_pass(header):
    # They use some later C++, which Apple's compiler takes with a warning, and OpenCL has no
    # templated kernels.
    options = [f"-I{TORCH_INCLUDE}", "-Wno-error", "-Dkernel="]
    assert problems(f"#include <metal_stdlib>\n#include <c10/metal/{header}>\n", *options) == []


# Model-written: a source, the word that makes it wrong, a right word, and part of the complaint.
MISTAKES = [
    ("void f(device @* x) { *x = *x * 2; }", "double", "float", "double"),
    ("@ f(long x) { return x; }", "long long", "long", "long long"),
    ("void f(@ float* x) { *x = 1; }", "", "device", "no address space"),
    ("void f(@ float& x) { x = 1; }", "", "thread", "no address space"),
    ("struct S { @ char* data; };", "", "device", "no address space"),
    ("template <class T> T g(@ T* x) { return *x; }\n"
     "int f(device int* x) { return g<int>(x); }", "", "device", "no address space"),
    ("int f(device char* x) { return *(@ int*)x; }", "", "device", "no address space"),
    ("void g(@ int* x); void f(device int* x) { g(x); }", "thread", "device", "no matching"),
    ("int f(device int* x) { return *(@ int*)x; }", "threadgroup", "device", "address space"),
    ("void f(@ int* x) { *x = 1; }", "constant", "device", "read-only"),
    ("@ void f() { threadgroup int x[4]; x[0] = 1; }", "", "kernel", "local address space"),
    ("@ int counter = 0;", "", "constant", "address space"),
    ("int f() { @ int n = 0; return n; }", "static", "", "static"),
    ("int f(int x) { return @; }", "[](int y) { return y; }(x)", "x", "lambda"),
    ("int g(int); int f(int x) { return x ? @(x - 1) : 0; }", "f", "g", "recursion"),
    ("int g(int); int f(int x) { return g(x); }\n"
     "int g(int x) { return @; }", "f(x)", "x", "recursion"),
    ("template <class T> struct S { static T f(T x) { return @; } };\n"
     "int g() { return S<int>::f(1); }", "f(x)", "x", "recursion"),
    ("struct A {}; struct B @ {};", ": A", "", "derived"),
    ("struct A { @ int f(); };", "virtual", "", "virtual"),
    ("void f() { @ end: return; }", "goto end;", "", "goto"),
    ("void f() { @; }", "throw 1", "", "throw"),
    ("void f(device bfloat* x) { *x = @(1.0f); }", "", "bfloat", "no viable"),
    ("void f(@ x) { metal::simd_shuffle(x, 1); }", "long", "int", "no matching"),
    ("void f(@ x) { metal::simd_sum(x); }", "bfloat", "float", "no matching"),
    ("metal::atomic<@> f() { return {}; }", "ulong", "uint", "no type named"),
    ("float f(float x) { return @floor(x); }", "", "metal::", "undeclared"),
    ("float f(float x) { return @::sqrt(x); }", "std", "metal", "undeclared"),
    ("@ f(float x) { return as_type<@>(x); }", "long", "int", "keeps the size"),
    ("int f() { if @ (true) return 1; return 0; }", "constexpr", "", "C++17"),
    ("kernel void f(device int* x [[@(0)]]) {}", "bufer", "buffer", "attribute"),
    ("#include <@>", "cmath", "metal_math", "not found"),
    ("// 2 @ 2", "\N{MULTIPLICATION SIGN}", "x", "ASCII"),
]  # fmt: skip


@pytest.mark.parametrize(("source", "wrong", "right", "complaint"), MISTAKES)
def test_a_mistake_is_refused_and_its_correction_is_not(source, wrong, right, complaint):
    source = "#include <metal_stdlib>\n" + source
    assert complaint in "\n".join(problems(source.replace("@", wrong)))
    assert problems(source.replace("@", right)) == []
