"""python -m torch_mpsx run, and torch_mpsx.redirect()."""

from pathlib import Path

import pytest
from helpers import run_python

pytestmark = pytest.mark.slow


def launch(*arguments, **options):
    return run_python(None, "-m", "torch_mpsx", "run", *arguments, **options)


def test_scripts_written_for_cuda_or_mps():
    suite = Path(__file__).with_name("written_for_cuda.py")
    done = launch("-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", suite)
    assert " passed" in done.stdout.splitlines()[-1]


@pytest.mark.parametrize("as_module", [False, True])
def test_all_else_is_as_under_python(tmp_path, as_module):
    script = tmp_path / "my_script.py"
    script.write_bytes(
        b"\xef\xbb\xbfimport sys\r\n"
        b"print(__name__, sys.argv, sys.path[0], __file__, 'torch' in sys.modules)\r\n"
        b"def fail():\r\n    raise KeyError('caf\xc3\xa9')\r\n"
        b"fail()\r\n"
    )
    target = ["-m", "my_script"] if as_module else [script]
    command = [*target, "--report", "-m", "a b", "$HOME;", "--", "-h", ""]
    plain = run_python(None, *command, check=False, cwd=tmp_path)
    ours = launch(*command, check=False, cwd=tmp_path)
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, plain.stdout, plain.stderr)
    assert "KeyError: 'café'" in ours.stderr


def test_the_report_and_the_exit_status(tmp_path):
    (tmp_path / "script.py").write_text(
        "import torch\nraise SystemExit(torch.arange(4).cuda().sum().item())"
    )
    done = launch("--report", tmp_path / "script.py", check=False)
    assert done.returncode == 6
    assert ["native", "1", "aten::sum"] in [line.split() for line in done.stderr.splitlines()]


def test_the_report_says_when_nothing_ran_on_mpsx(tmp_path):
    (tmp_path / "script.py").write_text("import torch\ntorch.arange(4).sum()")
    assert "No operator ran on mpsx" in launch("--report", tmp_path / "script.py").stderr


def test_a_missing_script(tmp_path):
    assert "give a script" in launch(check=False).stderr
    done = launch(tmp_path / "absent.py", check=False)
    assert done.returncode == 2
    assert "absent.py" in done.stderr


def test_redirect_in_a_running_session_spares_the_base_s_own_allocations():
    """Redirecting the base's own name is the hard case, and here the CPU can play that part."""
    script = """
        import torch, torch_mpsx
        torch_mpsx.redirect()
        torch_mpsx.redirect()
        print(torch.ones(1, device="cuda").device)
        base = torch_mpsx._C.base_type()
        torch_mpsx._C.redirect(torch.device(base))
        matrix = torch.eye(3, device=base) * 2
        print(matrix.device, torch.linalg.inv(matrix).sort().values.sum().item())
    """
    first, second = run_python(script).stdout.splitlines()
    assert first == "mpsx:0"
    assert second == "mpsx:0 1.5"
