"""The Metal engine's own behaviour. test_double.py runs these in the build that has the double."""

import contextlib
import ctypes
import gc
import re
import threading

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, mpsx, natively, run_python, small_integers
from native_build import ROOT

from torch_mpsx import _C

DOUBLE = ctypes.CDLL(_C.__file__)
WAITS = ctypes.c_int.in_dll(DOUBLE, "double_waits")
TIMES_OUT = ctypes.c_bool.in_dll(DOUBLE, "double_times_out")


@contextlib.contextmanager
def waiting(times):
    before = WAITS.value
    yield
    assert WAITS.value - before == times


def pending(values):
    """On the device, as the result of a kernel that has not run yet."""
    return mpsx(values) * 1


def test_the_engine():
    assert (torch.mpsx.engine(), _C.base_type()) == ("metal", "mps")
    assert torch.mpsx.get_device_name() == "mpsx metal (test double)"


def test_kernels_are_queued_until_a_result_is_read():
    values = mpsx([1.0, 2.0, 3.0])
    values.sum().item()
    with waiting(0), natively("mul", "sum") as seen:
        total = (values * values).relu().sum()
    with waiting(1):
        assert total.item() == 14
    assert not seen.on_cpu


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_double_precision_runs_on_the_cpu_after_one_wait(dtype):
    def work(x):
        x = x.to(dtype) + 2**-40
        return (x @ x.T).exp().sum(0)

    values = small_integers((3, 4), torch.float32)
    ours = pending(values)
    with waiting(1), natively("add", "sum") as seen:
        got = work(ours)
    assert seen.on_cpu == seen.native + seen.delegated
    assert not seen.copied
    assert "aten::exp  (1 on the CPU)" in str(seen)
    assert_same(got, work(values), rtol=1e-15, atol=0)


def test_any_double_operand_or_dtype_takes_the_cpu_but_a_python_number_does_not():
    values = small_integers((5,), torch.float32)
    for call, on_cpu in [
        (lambda x: x.cumsum(0, dtype=torch.float64), True),
        (lambda x: x.sum(dtype=torch.float64), True),
        (lambda x: x * x.double()[0], True),
        (lambda x: torch.cat([x, x.double()]), True),
        (lambda x: x.int().atan2(torch.tensor(0.5, dtype=torch.float64)), True),
        (lambda x: x * 0.5, False),
        (lambda x: x.copysign(-0.5), False),
    ]:
        ours = pending(values)
        with torch.mpsx.routes() as seen:
            got = call(ours)
        assert bool(seen.on_cpu) == on_cpu, seen
        assert_same(got, call(values))


def test_a_default_dtype_of_float64():
    integers = mpsx([1, 2])
    torch.set_default_dtype(torch.float64)
    try:
        assert_same(integers.sqrt(), torch.tensor([1, 2]).sqrt())
        assert_same(torch.arange(0, 1, 0.1, device="mpsx"), torch.arange(0, 1, 0.1))
    finally:
        torch.set_default_dtype(torch.float32)


SQUARE = small_integers((4, 4), torch.float32) + 9 * torch.eye(4)
IMAGE = small_integers((1, 1, 5, 5), torch.float32)


@pytest.mark.parametrize(
    ("call", "values"),
    [
        (torch.special.airy_ai, SQUARE),
        (torch.linalg.matrix_exp, SQUARE / 9),
        (lambda x: torch.frexp(x)[1], SQUARE),
        (lambda x: x.mode(0).indices, SQUARE),
        (torch.linalg.inv, SQUARE.cfloat()),
        (lambda x: F.conv2d(x, x[..., :2, :2]), IMAGE.long()),
        (lambda x: F.adaptive_avg_pool2d(x, 3), IMAGE),
        (lambda x: x.to(torch.float8_e5m2).float(), SQUARE),
    ],
)
def test_what_mps_lacks_runs_on_the_cpu(call, values):
    ours = pending(values)
    with torch.mpsx.routes() as seen:
        got = call(ours)
    assert seen.on_cpu and not seen.on_cpu - seen.delegated and not seen.copied
    assert_same(got, call(values))


def test_the_gaps_leave_other_calls_on_the_gpu():
    square, image = mpsx(SQUARE), mpsx(IMAGE)
    with torch.mpsx.routes() as seen:
        torch.linalg.inv(square)
        F.adaptive_avg_pool2d(image, 5)
        F.linear(square, square)
        square.scatter_reduce(0, torch.zeros_like(square, dtype=torch.int64), square, "prod")
    assert "aten::linear" in seen.delegated
    assert not seen.on_cpu


def test_every_gap_names_an_operator():
    table = (ROOT / "csrc/delegate/mps_gaps.cpp").read_text().partition("kGaps[] = {")[2]
    rows = re.sub(r"//.*", "", table.partition("\n};")[0])
    names = " ".join(re.findall(r'"(.*?)"', rows)).split()
    assert "linalg_svd" in names
    assert [n for n in names if not any(hasattr(torch.ops.aten, n + s) for s in ("", "_"))] == []


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda x: F.linear(x, x), torch.float64),
        (lambda x: F.max_pool2d(x[None], 2), torch.float64),
        (lambda x: F.rms_norm(x, (4,)), torch.float32),
        (lambda x: torch.linalg.svd(x).S, torch.float32),
    ],
)
def test_a_composite_that_mps_replaces_keeps_its_gradient(call, dtype):
    def gradient(x):
        return torch.autograd.grad(call(x.requires_grad_()).square().sum(), x)[0]

    torch.testing.assert_close(gradient(mpsx(SQUARE.to(dtype))).cpu(), gradient(SQUARE.to(dtype)))


def test_the_cpu_works_in_place_and_a_result_is_allocated_once():
    values = torch.ones(1 << 16, dtype=torch.float64, device="mpsx")
    gc.collect()
    view, handle, before = values[1:], values.data_ptr(), torch.mpsx.memory_allocated()
    torch.mpsx.reset_peak_memory_stats()
    with torch.profiler.profile(profile_memory=True) as profile:
        values.neg_()
    assert not any(event.cpu_memory_usage for event in profile.events())
    assert (view[0].item(), values.data_ptr()) == (-1, handle)
    result = values.cumsum(0)
    assert torch.mpsx.max_memory_allocated() == before + values.nbytes
    assert result[-1].item() == -len(values)


def test_gradcheck_in_both_modes_which_makes_zero_tensors():
    values = mpsx([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    scale = values.detach().clone()
    assert torch.autograd.gradcheck(lambda x: x.sin() * scale, values, check_forward_ad=True)


def test_a_view_of_doubles_takes_no_route_and_no_wait():
    values = mpsx(SQUARE.double())
    pending(SQUARE)
    with waiting(0), torch.mpsx.routes() as seen:
        values.permute(1, 0)[1:].unsqueeze(0)
    assert not seen.delegated


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_doubles(layout):
    ours = mpsx(SQUARE.double()).to_sparse(layout=layout)
    assert_same(ours @ mpsx(SQUARE.double()), SQUARE.double() @ SQUARE.double())
    assert torch.equal(ours.cpu().to_dense(), SQUARE.double())


def test_the_cpu_may_grow_an_output():
    out = mpsx([7.0], dtype=torch.float64)
    view = out[:]
    assert out.resize_(5000)[0].item() == 7
    torch.cumsum(torch.ones(9000, dtype=torch.float64, device="mpsx"), 0, out=out.resize_(0))
    assert_same(out, torch.arange(1, 9001, dtype=torch.float64))
    assert view.item() == 1


def test_storages_are_copied_by_their_contents():
    values = pending(torch.arange(4.0))
    values.untyped_storage().resize_(8000)
    assert values.tolist() == [0, 1, 2, 3]


def test_a_freed_buffer_is_not_written_while_the_gpu_uses_it():
    wide = mpsx([1.0] * 8, dtype=torch.float64)
    for call in (torch.cos, torch.sum):
        total = (torch.ones(8, device="mpsx") * 2).sum()
        assert_same(call(wide), call(wide.cpu()))
        assert total.item() == 16


def test_random_doubles_follow_the_devices_generator():
    def draw(**options):
        return torch.rand(4, dtype=torch.float64, device="mpsx", **options).tolist()

    on_cpu = torch.get_rng_state()
    torch.mpsx.manual_seed(3)
    first, state, second = draw(), torch.mpsx.get_rng_state(), draw()
    torch.mpsx.set_rng_state(state)
    assert first != second == draw()
    assert draw(generator=torch.Generator("mpsx").manual_seed(3)) == first
    assert torch.equal(torch.get_rng_state(), on_cpu)


@pytest.mark.parametrize("work", [lambda x: x + x, torch.sin])
@pytest.mark.parametrize(
    "wait",
    [
        torch.Tensor.cpu,
        torch.Tensor.item,
        torch.Tensor.double,
        lambda _: torch.mpsx.synchronize(),
        lambda _: torch.mpsx.current_stream().synchronize(),
    ],
)
def test_a_failed_command_buffer_raises_once(work, wait):
    values = mpsx([1.0])
    assert (values + values).item() == 2
    result = work(values)
    TIMES_OUT.value = True
    with pytest.raises(RuntimeError, match=r"did not finish its work.*Timeout"):
        wait(result)
    assert (values + values).item() == 2


def test_pinned_memory_is_the_cpus():
    pinned = torch.arange(3.0).pin_memory()
    assert pinned.is_cpu and pinned.is_pinned()
    assert pinned.to("mpsx", non_blocking=True).double().tolist() == pinned.tolist() == [0, 1, 2]


def test_compile_leaves_a_graph_that_mps_cannot_run_to_our_operators():
    def work(x):
        return (x.double().cos() * x).sum()

    ours = mpsx([1.0, 2.0], requires_grad=True)
    with torch.mpsx.routes() as seen:
        torch.compile(work)(ours).backward()
    assert {"aten::cos", "aten::sin"} <= set(seen.on_cpu)
    assert_same(ours.grad, torch.func.grad(work)(ours.detach().cpu()))


def test_running_out_of_memory():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, device="mpsx")


def test_threads_share_the_stream():
    def work(k):
        values = torch.full((64,), float(k), device="mpsx")
        results[k] = {(values + values).double().cumsum(0).float().sum().item() for _ in range(50)}

    results = {}
    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: {k * 64 * 65} for k in range(4)}


def test_the_double_flushes_subnormals_as_apples_gpus_do():
    assert (mpsx([2**-127, 2**-126]) * 2).tolist() == [0, 2**-125]


def test_the_double_catches_the_cpu_reading_without_a_wait():
    script = """
        import ctypes, torch, torch_mpsx
        address = ctypes.CDLL(torch_mpsx._C.__file__).double_cpu_address
        address.restype, address.argtypes = ctypes.POINTER(ctypes.c_float), [ctypes.c_void_p]
        x = torch.ones(1, device="mpsx")
        torch.mpsx.synchronize()
        print(address(x.data_ptr())[0], flush=True)
        print(address(x.neg_().data_ptr())[0])
    """
    done = run_python(script, check=False)
    assert (done.stdout, done.returncode) == ("1.0\n", -11)


USE = """
    import os, torch, torch_mpsx
    x = torch.tensor([1.0, float("nan")], device="mpsx")
    for _ in range(2):
        try:
            print(x.nansum().item())
        except RuntimeError as error:
            print(error)
"""


def test_fast_math_in_the_environment_is_ignored_and_a_fork_is_refused():
    fork = """
    if os.fork() == 0:
        try:
            x.double()
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    """
    lines = run_python(USE + fork, PYTORCH_MPS_FAST_MATH="1", PYTHONUNBUFFERED="1").stdout
    assert re.fullmatch(r"1\.0\n1\.0\n.*forked.*spawn.*\n", lines)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("DOUBLE_FAST_MATH", "and the host engine"), ("DOUBLE_WIDE_SIMD", "simdgroups of 32")],
)
def test_the_self_test_refuses_every_time(fault, cause):
    first, second = run_python(USE, **{fault: "1"}).stdout.splitlines()
    assert first == second
    assert re.search(f"failed its self-test.*MPSX_ENGINE=host.*{cause}", first)


def test_with_no_gpu_the_import_says_what_to_do():
    done = run_python("import torch_mpsx", check=False, DOUBLE_NO_GPU="1")
    assert re.search(r"'metal' cannot start: .*no GPU.*MPSX_ENGINE=host", done.stderr)
