"""PyTorch's OpInfo samples on mpsx against the CPU, and the checker that runs them."""

import os
import unittest

import pytest
import torch
from helpers import mpsx, run_python
from torch.testing._internal import common_device_type as device_type
from torch.testing._internal.common_utils import TestCase

from torch_mpsx.check import coverage, known_differences, operators
from torch_mpsx.check.compare import compare
from torch_mpsx.check.report import Difference, Report
from torch_mpsx.check.workers import check_in_workers

# Every tenth entry, and those whose composites have looked at the device or shown up rounding.
SHARE = [
    *operators.all_names()[::10],
    *("addr", "conj_physical", "mode", "svd", "native_batch_norm", "nn.functional.batch_norm"),
    *("nn.functional.conv2d", "nn.functional.scaled_dot_product_attention", "sparse.mm.reduce"),
    "nn.functional.max_pool2d",
]


def describe(reports):
    known = known_differences.reasons()
    return [found for report in reports for found in report.differences if found.key not in known]


@pytest.mark.slow
def test_native_operators_differ_only_as_the_table_says():
    reports = list(check_in_workers(operators.select(operators.NATIVE), jobs=1))
    assert all(report.route == "native" and report.cases for report in reports)
    assert os.environ.get("EXPECTTEST_ACCEPT") or not describe(reports)
    known_differences.TABLE.assert_expected(known_differences.table_after(reports))


@pytest.mark.slow
def test_operators_that_are_native_for_speed():
    reports = list(check_in_workers(operators.select(operators.FASTER), samples=8, jobs=1))
    assert not describe(reports)
    others = {report.operator for report in reports if report.route != "mixed"}
    assert others <= {"max.binary", "min.binary"} or torch.mpsx.engine() not in ("host", "emulator")


@pytest.mark.slow
def test_a_share_of_the_delegated_operators():
    names = [name for name in SHARE if operators.ENTRIES[name].name not in operators.NATIVE]
    reports = list(check_in_workers(names, samples=3, jobs=1))
    assert not describe(reports)
    assert sum(report.cases for report in reports) > 5000


def test_every_known_difference_has_a_reason_and_an_operator():
    for (operator, _, _), reason in known_differences.reasons().items():
        assert operator in operators.ENTRIES
        assert reason != known_differences.UNEXPLAINED


def test_the_table_gains_new_differences_and_loses_stale_ones():
    operator = next(iter(known_differences.reasons()))[0]
    new = Report(operator, differences=[Difference(operator, "out", "int8", "")])
    rows = known_differences.table_after([new]).splitlines()
    assert [row for row in rows if row.startswith(f"{operator} |")] == [
        f"{operator} | out | int8 | unexplained"
    ]


def test_float64_decides_between_two_roundings():
    exact = torch.tensor([1.0], dtype=torch.float64)
    near, far = torch.tensor([1.001]), torch.tensor([1.01])
    compare(mpsx(near), far, lambda: exact)
    with pytest.raises(AssertionError, match="not close"):
        compare(mpsx(far), near, lambda: exact)


def test_a_wrong_kernel_is_caught():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("hardshrink", lambda x, limit=0.5: x + 1, "PrivateUse1")
        report = operators.check_operator("nn.functional.hardshrink", samples=3)
    assert ("forward", "float32") in {(found.aspect, found.dtype) for found in report.differences}


def crash_on_second(name, samples):
    if name == "second":
        os.kill(os.getpid(), 9)
    return Report(name, cases=samples)


@pytest.mark.slow
def test_a_crash_costs_only_its_operator():
    first, second, third = check_in_workers(["first", "second", "third"], 7, 1, crash_on_second)
    assert (first, third) == (Report("first", cases=7), Report("third", cases=7))
    assert second.differences[0].detail == "the worker ended with status -9"


def test_pytorch_s_device_generic_tests_are_generated_and_pass():
    ran = []

    class Generic(TestCase):
        @device_type.ops([operators.ENTRIES["nansum"]], allowed_dtypes=[torch.half, torch.int64])
        def test_op(self, device, dtype, op):
            for sample in op.sample_inputs(device, dtype):
                expected = op(sample.input.cpu(), *sample.args, **sample.kwargs)
                self.assertEqual(op(sample.input, *sample.args, **sample.kwargs), expected)
            ran.append((sample.input.device.type, dtype))

        @device_type.dtypes(torch.int8)
        def test_dtype(self, device, dtype):
            values = torch.tensor([-7, 7], device=device, dtype=dtype)
            self.assertEqual((values // 2).tolist(), [-4, 3])
            ran.append((values.device.type, dtype))

    scope = {"Generic": Generic}
    device_type.instantiate_device_type_tests(Generic, scope, only_for="mpsx")
    (generated,) = scope.values()
    result = unittest.defaultTestLoader.loadTestsFromTestCase(generated).run(unittest.TestResult())
    assert result.errors + result.failures == []
    assert set(ran) == {("mpsx", torch.half), ("mpsx", torch.int64), ("mpsx", torch.int8)}


@pytest.mark.slow
def test_the_command_line():
    done = run_python(
        None, "-m", "torch_mpsx", "check", "argmin", "tanh", "--samples=2", "--jobs=1"
    )
    *rows, summary = done.stdout.splitlines()
    assert [(*row.split()[:3], row.split()[-1]) for row in rows] == [
        ("[1/2]", "argmin", "native", "ok"),
        ("[2/2]", "tanh", "delegated", "ok"),
    ]
    assert summary == "2 passed, 0 failed"


def test_the_command_line_refuses_bad_arguments(capsys):
    from torch_mpsx.__main__ import main

    assert main(["check", "nansun"]) == 2
    assert "Did you mean nansum" in capsys.readouterr().err
    assert main(["check", "--write", "page.md"]) == 2
    with pytest.raises(SystemExit):
        main(["check", "--samples", "0"])
    assert "above 0" in capsys.readouterr().err


def test_the_coverage_table_counts_routes_apart(tmp_path):
    wrong = [Difference("cos", aspect, "int8", "") for aspect in ("out", "forward")]
    reports = [
        Report("sum", "native", ["int8", "bool"], 10),
        Report("cos", "delegated", ["int8", "bool", "float32"], 2000, wrong),
    ]
    page = tmp_path / "page.md"
    page.write_text(f"Before\n{coverage.START}\nold\n{coverage.END}\nAfter\n")
    coverage.write(page, coverage.table(reports, None))
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Before", "After")
    assert lines[4:8] == [
        "| native | 1 | 2 | 2 | 0 | 0 | 10 |",
        "| mixed | 0 | 0 | 0 | 0 | 0 | 0 |",
        "| delegated | 1 | 3 | 2 | 0 | 1 | 2,000 |",
        "| all | 2 | 5 | 4 | 0 | 1 | 2,010 |",
    ]
