"""Small models through other libraries. test_libraries.py runs these with and without the launcher.

Under the launcher the device is called "cuda", or left for the library to choose.
"""

import os

import pytest
import torch
from training import assert_alike, with_gradients

import torch_mpsx  # noqa: F401

IS_LAUNCHED = "MPSX_REDIRECT" in os.environ
DEVICE = "cuda" if IS_LAUNCHED else "mpsx"
TOKENS = torch.arange(48).view(4, 12) * 7 % 50


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture
def gpt(transformers, tmp_path):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.5}
    no_dropout = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
    config = transformers.GPT2Config(**sizes, **no_dropout, bos_token_id=0, eos_token_id=None)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "gpt")
    return lambda **options: transformers.GPT2LMHeadModel.from_pretrained(
        tmp_path / "gpt", **options
    )


@pytest.mark.parametrize("device_map", [DEVICE, "auto"])
def test_transformers_generate(gpt, device_map):
    model = gpt(device_map=device_map)
    assert model.device.type == "mpsx"
    assert model.lm_head.weight is model.transformer.wte.weight
    for options in ({}, {"num_beams": 2}):
        got = model.generate(TOKENS.to(DEVICE), max_new_tokens=6, **options)
        assert got.tolist() == gpt().generate(TOKENS, max_new_tokens=6, **options).tolist()


def test_transformers_trainer(transformers, gpt, tmp_path):
    expected, model = gpt(), gpt()
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=2, optim="sgd", learning_rate=0.1, lr_scheduler_type="constant"
    )
    rows = [{"input_ids": row, "labels": row} for row in TOKENS]
    transformers.Trainer(model, arguments, train_dataset=rows).train()
    optimizer = torch.optim.SGD(expected.parameters(), lr=0.1)
    for _ in range(2):
        optimizer.zero_grad()
        expected(TOKENS, labels=TOKENS).loss.backward()
        torch.nn.utils.clip_grad_norm_(expected.parameters(), 1.0)
        optimizer.step()
    assert model.device.type == "mpsx"
    torch.testing.assert_close(model.cpu().state_dict(), expected.state_dict(), rtol=0, atol=1e-5)


def test_safetensors(tmp_path):
    files = pytest.importorskip("safetensors.torch")
    files.save_file({"x": torch.arange(3, device=DEVICE)}, tmp_path / "x.safetensors")
    loaded = files.load_file(tmp_path / "x.safetensors", device="cuda" if IS_LAUNCHED else 0)
    assert repr(loaded["x"]) == "tensor([0, 1, 2], device='mpsx:0')"


def line():
    """One step of SGD at this rate takes its weight from 0 to 0.5."""
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    rows = torch.utils.data.DataLoader(torch.full((2, 1), -2.0), batch_size=2)
    return model, torch.optim.SGD(model.parameters(), lr=0.25), rows


def test_accelerate():
    accelerate = pytest.importorskip("accelerate")
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = accelerate.Accelerator(mixed_precision="bf16")
    model, optimizer, rows = accelerator.prepare(*line())
    for batch in rows:
        accelerator.backward(model(batch).mean())
        optimizer.step()
    assert repr(model.weight.data) == "tensor([[0.5000]], device='mpsx:0')"


def test_lightning(tmp_path):
    lightning = pytest.importorskip("lightning")
    from torch_mpsx.lightning import MpsxAccelerator, MpsxStrategy

    model, optimizer, rows = line()
    seen = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            result = self.model(batch)
            seen.append((result.device.type, result.dtype))
            self.log("loss", result.mean())
            return result.mean()

        def configure_optimizers(self):
            return optimizer

    common = {"max_epochs": 1, "default_root_dir": tmp_path, "enable_progress_bar": False}
    options = {"precision": "bf16-mixed"} if IS_LAUNCHED else {"strategy": MpsxStrategy()}
    lightning.Trainer(**common, **options).fit(Module(), rows)
    assert seen == [("mpsx", torch.bfloat16 if IS_LAUNCHED else torch.float32)]
    assert model.weight.item() == 0.5
    with pytest.raises(ValueError, match="MpsxStrategy"):
        lightning.Trainer(**common, accelerator=MpsxAccelerator()).fit(Module(), rows)


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GAT"])
def test_torch_geometric(name):
    geometric = pytest.importorskip("torch_geometric")
    torch.manual_seed(0)
    model = getattr(geometric.nn, name)(5, 8, num_layers=2, out_channels=3)
    graph = torch.randn(30, 5), torch.randint(30, (2, 120))
    assert_alike(lambda model, *graph: with_gradients(model(*graph), model), model, *graph)
