"""Checkpoints, pickles and deep copies."""

import copy
import io
import pickle

import pytest
import torch
from helpers import ALL_DTYPES, assert_same, mpsx, run_python, small_integers
from torch import nn


@pytest.fixture
def checkpoint(tmp_path):
    whole = torch.arange(6.0, device="mpsx")
    torch.save({"whole": whole, "part": whole[1::2], "cpu": torch.ones(1)}, tmp_path / "saved.pt")
    return tmp_path / "saved.pt"


@pytest.mark.parametrize("options", [{}, {"weights_only": False}, {"mmap": True}], ids=str)
@pytest.mark.parametrize(
    ("location", "ours", "theirs"),
    [
        (None, "mpsx", "cpu"),
        ("cpu", "cpu", "cpu"),
        ("mpsx", "mpsx", "mpsx"),
        (torch.device("mpsx", 0), "mpsx", "mpsx"),
        ({"mpsx:0": "cpu", "cpu": "mpsx"}, "cpu", "mpsx"),
        (lambda storage, _: storage.mpsx(), "mpsx", "mpsx"),
    ],
)
def test_load(checkpoint, location, ours, theirs, options):
    loaded = torch.load(checkpoint, map_location=location, **options)
    assert [tensor.device.type for tensor in loaded.values()] == [ours, ours, theirs]
    loaded["part"].zero_()
    assert loaded["whole"].tolist() == [0, 0, 2, 0, 4, 0]


def test_loading_onto_a_missing_device_says_so(checkpoint):
    with pytest.raises(RuntimeError, match="device_count"):
        torch.load(checkpoint, map_location="mpsx:99")


def test_a_checkpoint_opens_without_this_package(checkpoint):
    script = """
        import sys, torch
        sys.modules["torch_mpsx"] = None
        print(torch.load(sys.argv[1], map_location="cpu")["part"].tolist(), hasattr(torch, "mpsx"))
    """
    assert run_python(script, checkpoint).stdout == "[1.0, 3.0, 5.0] False\n"


def through_save(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


COPIERS = {
    "save": through_save,
    "old format": lambda value: through_save(value, _use_new_zipfile_serialization=False),
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_tensors_survive(copier):
    for dtype in ALL_DTYPES:
        values = small_integers((3, 4), dtype).T[1:].conj()
        original = mpsx(values.resolve_conj()).conj().conj()
        duplicate = copier(original)
        original.zero_()
        assert_same(duplicate, values)
    assert copier(mpsx([1j]).conj()).tolist() == [-1j]
    assert copier(mpsx([])).shape == (0,)
    assert_same(copier(torch.eye(3, device="mpsx").to_sparse()).to_dense(), torch.eye(3))


@pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
def test_modules_survive(copier):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).to("mpsx")
    values = torch.randn(4, 3, device="mpsx")
    duplicate = copier(model)
    assert duplicate[0].weight.requires_grad
    assert_same(duplicate(values), model(values).cpu())
