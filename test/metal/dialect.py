"""Checks Metal source with clang's C++ for OpenCL, since no Metal compiler runs on Linux.

clang checks the types and the address spaces. A lint over its syntax tree refuses what OpenCL has
and Metal 3.1 lacks.
"""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

EXTENSIONS = (
    "-all,+cl_khr_fp16,+__cl_clang_function_pointers,+__cl_clang_non_portable_kernel_param_types,"
    "+__opencl_c_generic_address_space"
)
CLANG = [
    *("clang-19", "-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-nostdinc"),
    *("-cl-single-precision-constant", "-Xclang", f"-cl-ext={EXTENSIONS}"),
    *("-fsyntax-only", "-Xclang", "-ast-dump", "-fno-color-diagnostics", "-fno-caret-diagnostics"),
    *("-Werror", "-Wno-unknown-attributes", "-isystem", str(Path(__file__).parent / "stdlib")),
    # Metal 3.1 is C++14.
    *("-Wpre-c++17-compat", "-Wc++20-extensions"),
]

NODE = re.compile(r"([| `-]*)(\w+)(?: (0x\w+))?(.*)")
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
DECLARED_TYPES = {"VarDecl", "ParmVarDecl", "FieldDecl", "TypeAliasDecl", "TypedefDecl"}
CASTS = {"CStyleCastExpr", "CXXReinterpretCastExpr", "CXXStaticCastExpr"}
# A pointer to a function needs none.
NO_ADDRESS_SPACE = re.compile(r"(?<!\()__generic[^'(]*[*&]")
REFUSED = {
    "LambdaExpr": "a lambda",
    "GotoStmt": "goto",
    "CXXNewExpr": "new",
    "public": "a derived class",
    "private": "a derived class",
    "protected": "a derived class",
    "GCCAsmStmt": "assembly",
}
# The attributes that our entry points may use. clang ignores them all.
ATTRIBUTES = {
    "buffer",
    "max_total_threads_per_threadgroup",
    "thread_index_in_threadgroup",
    "threadgroup_position_in_grid",
}


def lint(tree):
    calls = defaultdict(set)
    first_declaration = {}
    # The enclosing functions, and the depth of a declaration that the compiler made up.
    functions, implicit = [], None
    for line in tree.splitlines():
        if not (node := NODE.match(line)):
            continue
        depth, (kind, address, rest) = len(node[1]), node.groups()[1:]
        if implicit is not None and depth > implicit:
            continue
        implicit = depth if kind.endswith("Decl") and " implicit " in rest else None
        if implicit is not None:
            continue
        while functions and functions[-1][0] >= depth:
            functions.pop()
        if kind in REFUSED:
            yield f"{REFUSED[kind]}: {line}"
        if "long long" in rest:
            yield f"long long: {line}"
        typed = rest.partition("'")[2]
        if kind in FUNCTIONS:
            earlier = re.match(r"(?: parent \w+)? prev (\w+)", rest)
            first_declaration[address] = (
                first_declaration.get(earlier[1], earlier[1]) if earlier else address
            )
            functions.append((depth, first_declaration[address]))
            typed = typed.partition("(")[0]
            if rest.endswith((" virtual", " virtual pure")):
                yield f"a virtual function: {line}"
        if kind in FUNCTIONS | DECLARED_TYPES | CASTS and NO_ADDRESS_SPACE.search(typed):
            yield f"a pointer or reference with no address space: {line}"
        if functions and kind in ("DeclRefExpr", "MemberExpr"):
            calls[functions[-1][1]].update(re.findall(r" (0x\w+)", rest))
    graph = {
        caller: {first_declaration[callee] for callee in callees if callee in first_declaration}
        for caller, callees in calls.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError:
        yield "recursion"


def problems(source, *options, attributes=ATTRIBUTES):
    """Why Apple's compiler would refuse this source, as far as we can tell."""
    if not source.isascii():
        return ["torch passes the source as ASCII"]
    done = subprocess.run([*CLANG, *options, "-"], input=source, capture_output=True, text=True)
    if done.returncode != 0:
        return [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr]
    unknown = set(re.findall(r"\[\[(\w+)", source)) - attributes
    return [*lint(done.stdout), *(f"the attribute {name}" for name in sorted(unknown))]
