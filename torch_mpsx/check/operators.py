"""Runs every aspect of one OpInfo entry, in every dtype that the CPU supports."""

import difflib
import itertools
import re
import warnings
from collections.abc import Iterable

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo

from torch_mpsx import device
from torch_mpsx.check import aspects
from torch_mpsx.check.compare import Mismatch
from torch_mpsx.check.report import Difference, Report

ENTRIES: dict[str, OpInfo] = {entry.full_name: entry for entry in op_db}

# The OpInfo entries that have a native kernel, and the aten operator that each must reach.
NATIVE = {
    **{name: name for name in ("sum", "nansum", "argmin", "argmax", "add", "sub", "mul")},
    **{name: name for name in ("div", "floor_divide", "remainder", "fmod")},
    "true_divide": "div",
    "__radd__": "add",
    "rsub": "sub",
    "__rsub__": "sub",
    "__rmul__": "mul",
    "__rmod__": "remainder",
    "item": "_local_scalar_dense",
    "_segment_reduce": "segment_reduce",
}


def all_names() -> list[str]:
    # The jiterator compiles CUDA source, and has no CPU form to compare with.
    return [name for name in ENTRIES if not name.startswith("jiterator")]


def select(wanted: Iterable[str]) -> list[str]:
    """The entries with these names, with all their variants; by default, the native ones."""
    names = []
    for name in wanted or NATIVE:
        found = [
            full
            for full, entry in ENTRIES.items()
            if name in (full, entry.name, NATIVE.get(entry.name))
        ]
        if not found:
            near = difflib.get_close_matches(name, ENTRIES)
            hint = f" Did you mean {', '.join(near)}?" if near else ""
            raise LookupError(f"OpInfo has no operator '{name}'.{hint}")
        names += found
    return list(dict.fromkeys(names))


def _require_native(seen: device.Routes, aten: str) -> None:
    name = re.compile(rf"aten::r?{aten}_?(\.|$)")
    if not any(map(name.match, seen.native)) or any(map(name.match, seen.delegated + seen.copied)):
        raise Mismatch(f"aten::{aten} did not take the native route")


def check_operator(name: str, samples: int | None = None) -> Report:
    entry = ENTRIES[name]
    aten = NATIVE.get(entry.name)
    dtypes = sorted(entry.supported_dtypes("cpu"), key=str)
    report = Report(name, "native" if aten else "delegated", [_short(dtype) for dtype in dtypes])

    def run(aspect: str, dtype: str, cases: Iterable[aspects.Case]) -> None:
        torch.manual_seed(0)
        try:
            for case in itertools.islice(cases, samples):
                with device.routes() as seen:
                    has_run = case()
                if aten and has_run:
                    _require_native(seen, aten)
                report.cases += 1
        except Exception as error:
            detail = " ".join(f"{type(error).__name__}: {error}".split())[:400]
            report.differences.append(Difference(name, aspect, dtype, detail))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for dtype in dtypes:
            for aspect, cases in aspects.BY_DTYPE.items():
                run(aspect, _short(dtype), cases(entry, dtype))
            if aten:
                run("reference", _short(dtype), aspects.reference(entry, dtype))
        run("errors", "any", aspects.errors(entry))
    return report


def _short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
