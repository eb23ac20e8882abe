"""The ways in which an operator is called. Each aspect yields a case for each OpInfo sample."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils._pytree import tree_leaves, tree_map_only

from torch_mpsx import _C, device
from torch_mpsx.check.compare import Mismatch, compare, compare_rounded, copy_to_cpu

DEVICE = "mpsx:0"

# Raises if it finds a difference. Returns whether the operator ran on mpsx: it may rightly refuse
# a sample, and some samples are only Python numbers.
Case = Callable[[], bool]
# Takes a sample's input, arguments and keyword arguments.
Call = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@functools.cache
def _draws(operator: str) -> bool:
    name, _, overload = operator.partition(".")
    arguments = torch._C._get_schema(name, overload).arguments
    return name == "aten::native_dropout" or any(arg.name == "generator" for arg in arguments)


def _run_both(entry: OpInfo, call: Call, sample: SampleInput) -> bool:
    ours = (sample.input, sample.args, sample.kwargs)
    # The call may write to its arguments.
    untouched = copy_to_cpu(ours)
    state = torch.get_rng_state()

    def on_cpu(widen: bool = False) -> Any:
        torch.set_rng_state(state)
        return call(*copy_to_cpu(untouched, widen))

    exact = functools.cache(lambda: on_cpu(widen=True))
    try:
        expected = on_cpu()
    except Exception as refusal:
        try:
            got = call(*ours)
        except type(refusal):
            return False
        # We may have a dtype that the CPU lacks, such as the ComplexHalf sum in a gradient.
        if isinstance(refusal, NotImplementedError):
            compare_rounded(got, exact())
            return True
        raise Mismatch(f"no error, but the CPU raises {refusal!r}") from None
    has_drawn = not torch.equal(torch.get_rng_state(), state)
    torch.set_rng_state(state)
    with device.routes() as seen:
        got = call(*ours)
    # torch 2.11 does not mark these.
    is_arbitrary = getattr(entry, "has_nondeterministic_output", "empty" in entry.name)
    # Only a CPU base draws the same random numbers. Most random entries put the state back.
    is_comparable = not is_arbitrary and (
        _C.base_type() == "cpu" or not (has_drawn or any(map(_draws, seen.delegated)))
    )
    is_on_device = any(tensor.device.type == "mpsx" for tensor in _tensors(ours))
    target = sample.kwargs.get("device") or (DEVICE if is_on_device else None)
    if target and any(x.device.type != torch.device(target).type for x in _tensors(got)):
        raise Mismatch(f"a result is not on {target}")
    compare(got, expected, exact if is_comparable else None)
    return is_on_device and not any(leaf is NotImplemented for leaf in tree_leaves(got))


def _cases(entry: OpInfo, call: Call, samples: Iterable[SampleInput]) -> Iterator[Case]:
    return (functools.partial(_run_both, entry, call, sample) for sample in samples)


def _plain(entry: OpInfo) -> Call:
    """Also shows which results are views of the input."""

    def call(first: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = entry(first, *args, **kwargs)
        return result, [_is_view(tensor, first) for tensor in _tensors(result)]

    return call


def _is_view(result: torch.Tensor, of: Any) -> bool:
    if not isinstance(of, torch.Tensor) or {result.layout, of.layout} != {torch.strided}:
        return result._base is of
    return result.untyped_storage() is of.untyped_storage()


def forward(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    yield from _cases(entry, _plain(entry), entry.sample_inputs(DEVICE, dtype))


def reference(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    """OpInfo's larger set, with extreme values and large tensors."""
    if entry.reference_inputs_func is not None:
        yield from _cases(entry, _plain(entry), entry.reference_inputs(DEVICE, dtype))


def noncontiguous(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    for sample in entry.sample_inputs(DEVICE, dtype):
        if all(tensor.layout == torch.strided for tensor in _tensors([sample.input, sample.args])):
            yield from _cases(entry, _plain(entry), [sample.noncontiguous()])


def gradient(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    if not entry.supports_autograd or dtype not in entry.supported_backward_dtypes("cpu"):
        return

    def call(first: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Some samples are views made under no_grad, which get no gradient.
        first, args, kwargs = tree_map_only(torch.Tensor, _as_leaf, (first, args, kwargs))
        inputs = [tensor for tensor in _tensors([first, args, kwargs]) if tensor.requires_grad]
        results = _tensors(sample.output_process_fn_grad(entry(first, *args, **kwargs)))
        results = [result for result in results if result.requires_grad]
        if not results or not inputs:
            return None
        return torch.autograd.grad(results, inputs, list(map(_weights, results)), allow_unused=True)

    for sample in entry.sample_inputs(DEVICE, dtype, requires_grad=True):
        yield from _cases(entry, call, [sample])


def _as_leaf(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().requires_grad_(tensor.requires_grad)


def _weights(result: torch.Tensor) -> torch.Tensor:
    """An upstream gradient that is uneven, and exact in every dtype."""
    if result.layout != torch.strided:
        return result.detach()
    weights = (torch.arange(result.numel()) * 7 % 11 + 1) / 8
    return weights.reshape(result.shape).to(result.dtype).to(result.device)


def with_out(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    if not entry.supports_out:
        return

    def call_with(make: Callable[[torch.Tensor], torch.Tensor]) -> Call:
        def call(first: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            out = tree_map_only(torch.Tensor, make, entry(first, *args, **kwargs))
            result = entry(first, *args, **kwargs, out=out)
            return out, [a is b for a, b in zip(_tensors(result), _tensors(out), strict=False)]

        return call

    for sample in entry.sample_inputs(DEVICE, dtype):
        yield from _cases(entry, call_with(lambda like: like.new_empty(0)), [sample])
        yield from _cases(entry, call_with(_strided_like), [sample])


def _strided_like(like: torch.Tensor) -> torch.Tensor:
    return like.new_ones(*like.shape, 2)[..., 1] if like.layout == torch.strided else like.clone()


def in_place(entry: OpInfo, dtype: torch.dtype) -> Iterator[Case]:
    if entry.inplace_variant is None:
        return

    def call(first: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return entry.inplace_variant(first, *args, **kwargs) is first, first

    yield from _cases(entry, call, entry.sample_inputs(DEVICE, dtype))


def errors(entry: OpInfo) -> Iterator[Case]:
    """Bad input must raise what OpInfo expects, or else whatever the CPU does with it."""

    def case(bad: Any) -> bool:
        sample = bad.sample_input
        try:
            entry(sample.input, *sample.args, **sample.kwargs)
        except Exception as error:
            if isinstance(error, bad.error_type) and re.search(bad.error_regex, str(error)):
                return False
        return _run_both(entry, _plain(entry), sample)

    if entry.error_inputs_func is not None:
        yield from (functools.partial(case, bad) for bad in entry.error_inputs(DEVICE))


BY_DTYPE = {
    "forward": forward,
    "noncontiguous": noncontiguous,
    "gradient": gradient,
    "out": with_out,
    "inplace": in_place,
}
