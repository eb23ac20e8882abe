"""The benchmarks and the demo run, and compare like with like. Nothing here asserts a time."""

import json
from pathlib import Path

import pytest
import torch
from helpers import assert_same, run_python

from torch_mpsx.__main__ import main
from torch_mpsx.bench import cases, speedups
from torch_mpsx.bench.programs.workloads import WORKLOADS

ROOT = Path(__file__).parent.parent


def small_cases(suite):
    """Each with its inputs and our answer."""
    small = [c for c in suite.all_cases(1) if " 1 MB " in c.title and "dropout" not in c.title]
    assert len(small) > 50
    for case in small:
        inputs = case.make_inputs()
        with torch.mpsx.routes() as seen:
            got = case.prepare(*(tensor.to("mpsx") for tensor in inputs))()
        assert seen.native or torch.mpsx.engine() != "host", case.title
        yield case, inputs, got


def test_the_kernel_cases_agree_with_float64():
    for case, inputs, got in small_cases(cases):
        exact = case.prepare(*(x.double() if x.is_floating_point() else x for x in inputs))()
        if not got.is_floating_point():
            assert_same(got, exact)
            continue
        eps = torch.finfo(got.dtype).eps
        # A sum's error goes with its terms, and a rounded quotient may be a whole one away.
        slack = (
            1 if "trunc" in case.title else 2e3 * eps * (got.itemsize > 2 and "sum" in case.title)
        )
        assert_same(got, exact.to(got.dtype), rtol=2 * eps, atol=slack + 1e-6)


def test_the_other_cases_agree_with_stock():
    for case, inputs, got in small_cases(speedups):
        torch.testing.assert_close(got.cpu(), case.prepare(*inputs)())


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_gives_the_cpus_results(name):
    make, library = WORKLOADS[name]
    pytest.importorskip(library)

    def results(device):
        torch.manual_seed(0)
        step = make(device, False, lambda model: model)
        return [step().cpu() for _ in range(2)]

    torch.testing.assert_close(results("mpsx"), results("cpu"), rtol=1e-4, atol=1e-4)


def test_memory_is_flat_over_a_thousand_steps_of_varying_shapes():
    torch.mpsx.empty_cache()
    weights = torch.randn(32, 32, device="mpsx", requires_grad=True)
    generator, reserved = torch.Generator().manual_seed(0), []
    for rows in torch.randint(100, 20_000, (1000,), generator=generator).tolist():
        index = torch.arange(rows, device="mpsx") % 97
        (torch.ones(97, 32, device="mpsx")[index] @ weights).relu().mean().backward()
        reserved.append(torch.mpsx.memory_reserved())
    assert max(reserved[500:]) <= 1.25 * max(reserved[:100])


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (["^argmin float32 flat 1 MB"], {"mpsx", "stock", "numpy"}),
        (["--suite", "sweep", "^cumsum$"], {"mpsx", "stock"}),
        (["--suite", "scripts", "--no-compile", "kmeans small"], {"mpsx", "stock"}),
    ],
)
def test_the_command_line(arguments, keys, tmp_path, capsys):
    assert main(["bench", *arguments, "--json", str(tmp_path / "out.json")]) == 0
    result = json.loads((tmp_path / "out.json").read_text())["results"][0]
    assert set(result.get("seconds") or result["figures"]) == keys
    assert "geometric mean" in capsys.readouterr().out


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a regular"), ("nothing", "no case")])
def test_a_bad_pattern(pattern, message, capsys):
    assert main(["bench", pattern]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_demo():
    printed = run_python(None, ROOT / "examples/sensor_readings.py").stdout
    assert "aten::segment_reduce" in printed
    assert "agree with the CPU's" in printed
