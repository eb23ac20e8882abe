"""What the tests share: dtypes, layouts, and ways to run things."""

import contextlib
import math
import os
import subprocess
import sys
import textwrap

import torch
from hypothesis import settings
from hypothesis import strategies as st

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEXES = [torch.complex64, torch.complex128]
ALL_DTYPES = [torch.bool, *INTEGERS, *REALS, *COMPLEXES]
# What the kernels that are only for speed take.
COMMON = [torch.bool, torch.uint8, torch.int32, torch.int64, *REALS]


def examples(count):
    """Scales a property's count of examples as the Hypothesis profile scales the default, 100."""
    return settings(max_examples=max(1, count * settings().max_examples // 100))


def mpsx(values, **options):
    """On the device. A tensor keeps its strides and storage offset."""
    if not isinstance(values, torch.Tensor):
        return torch.tensor(values, device="mpsx", **options)
    storage = values.untyped_storage().to(device=torch.device("mpsx"))
    empty = torch.empty(0, dtype=values.dtype, device="mpsx")
    return empty.set_(storage, values.storage_offset(), values.shape, values.stride())


@contextlib.contextmanager
def natively(*names):
    """Asserts that these aten operators ran our kernels inside the block, and nothing else's."""
    with torch.mpsx.routes() as seen:
        yield seen

    def stems(counts):
        return {key.removeprefix("aten::").partition(".")[0].rstrip("_") for key in counts}

    assert set(names) <= stems(seen.native), seen
    assert not set(names) & stems(seen.delegated + seen.copied), seen


def natively_if_faster(*names, engines=("host", "emulator")):
    """The same for kernels that are only for speed, which the other engines delegate."""
    return natively(*names) if torch.mpsx.engine() in engines else contextlib.nullcontext()


def assert_same_layout(got, expected):
    """A stride matters only where there is a second element to step to."""
    steps = zip(got.shape, got.stride(), expected.stride(), strict=True)
    assert not got.numel() or all(size == 1 or ours == theirs for size, ours, theirs in steps)


def assert_same(got, expected, **tolerances):
    """Exactly, unless tolerances are given."""
    assert got.device.type == "mpsx"
    tolerances = tolerances or {"rtol": 0, "atol": 0}
    torch.testing.assert_close(got.cpu(), expected, equal_nan=True, **tolerances)


def small_integers(shape, dtype, seed=0, low=-4, high=5):
    """Values whose sums are exact, with many ties."""
    generator = torch.Generator().manual_seed(seed)
    low = low if dtype.is_signed else 0
    parts = torch.randint(low, 2 if dtype == torch.bool else high, (2, *shape), generator=generator)
    return (torch.complex(*parts.double()) if dtype.is_complex else parts[0].clone()).to(dtype)


# Around the vector widths, the pieces, the tiles and the threshold for threads.
SIZES = [1, 2, 3, 5, 8, 15, 16, 17, 33, 64, 65, 130, 257, 515, 2049, 4100, 16390, 70001]


@st.composite
def shapes(draw, min_dims=0, max_dims=5, max_elements=150_000, empty=True):
    shape = []
    for _ in range(draw(st.integers(min_dims, max_dims))):
        room = max_elements // max(math.prod(shape), 1)
        shape.append(draw(st.sampled_from([size for size in SIZES if size <= room])))
    if empty and shape and draw(st.integers(0, 19)) == 19:
        shape[0] = 0
    return tuple(draw(st.permutations(shape)))


@st.composite
def laid_out(draw, values, may_expand=True):
    """The same values, or some of them repeated, in a drawn layout."""
    order = draw(st.permutations(range(values.dim())))
    sizes = [values.shape[d] for d in order]
    steps = [draw(st.sampled_from([1, 1, 1, 2])) for _ in order]
    pads = [draw(st.sampled_from([0, 0, 1])) for _ in order]
    offset = draw(st.sampled_from([0, 0, 3]))
    outer = [size * step + pad for size, step, pad in zip(sizes, steps, pads, strict=True)]
    # What lies between the elements would spoil any result that read it.
    filler = math.nan if values.is_floating_point() else 77
    block = torch.full((math.prod(outer) + offset,), filler).to(values.dtype)[offset:].view(outer)
    view = block[tuple(slice(pad, None, step) for step, pad in zip(steps, pads, strict=True))]
    view = view.permute([order.index(d) for d in range(values.dim())]).copy_(values)
    if may_expand and values.numel() > 1 and draw(st.integers(0, 7)) == 7:
        view = view.narrow(draw(st.integers(0, values.dim() - 1)), 0, 1).expand(values.shape)
    return view


def run_python(source=None, *arguments, check=True, cwd=None, **environment):
    """Runs a script, or with no source, Python with these arguments."""
    script = [] if source is None else ["-c", textwrap.dedent(source)]
    done = subprocess.run(
        [sys.executable, *script, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        cwd=cwd,
        env={**os.environ, **environment},
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
