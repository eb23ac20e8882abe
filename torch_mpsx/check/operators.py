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


# The same for kernels that are only for speed. They leave rare cases to the base, so only some case
# must reach them, and only on the engines that use them.
FASTER = {
    **{name: name for name in ("mean", "var", "std", "amin", "amax", "min", "max", "any", "all")},
    **{name: name for name in ("count_nonzero", "eq", "ne", "lt", "le", "gt", "ge", "isnan")},
    **{name: name for name in ("logical_not", "bitwise_not", "where", "masked_fill")},
    **{name: name for name in ("minimum", "maximum", "fill", "gather", "index_select")},
    **{name: name for name in ("scatter_add", "native_dropout_backward")},
    **{f"scatter_reduce.{kind}": "scatter_reduce" for kind in ("sum", "amin", "amax")},
    "nn.functional.relu": "relu",
    "nn.functional.dropout": "native_dropout",
    "square": "pow",
    "clone": "copy",
    "float": "copy",
    "zero_": "zero",
    "__getitem__": "index",
    "index_put": "_index_put_impl",
}


def all_names() -> list[str]:
    # The jiterator compiles CUDA source, and has no CPU form to compare with.
    return [name for name in ENTRIES if not name.startswith("jiterator")]


def select(wanted: Iterable[str]) -> list[str]:
    """The entries with these names, with all their variants; by default, the native ones."""
    names = []
    for name in wanted or [*NATIVE, *FASTER]:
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


def _has(counts: Iterable[str], aten: str) -> bool:
    return any(re.match(rf"aten::r?{aten}_?(\.|$)", name) for name in counts)


def _require_native(seen: device.Routes, aten: str) -> None:
    if not _has(seen.native, aten) or _has(seen.delegated + seen.copied, aten):
        raise Mismatch(f"aten::{aten} did not take the native route")


def check_operator(name: str, samples: int | None = None) -> Report:
    entry = ENTRIES[name]
    aten, faster = NATIVE.get(entry.name), FASTER.get(name, FASTER.get(entry.name))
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
                if faster and _has(seen.native, faster):
                    report.route = "mixed"
                report.cases += 1
        except Exception as error:
            detail = " ".join(f"{type(error).__name__}: {error}".split())[:400]
            report.differences.append(Difference(name, aspect, dtype, detail))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for dtype in dtypes:
            for aspect, cases in aspects.BY_DTYPE.items():
                run(aspect, _short(dtype), cases(entry, dtype))
            if aten or faster:
                run("reference", _short(dtype), aspects.reference(entry, dtype))
        run("errors", "any", aspects.errors(entry))
    return report


def _short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
