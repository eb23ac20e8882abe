"""What training scripts use around their model."""

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, mpsx
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from training import assert_alike, with_gradients


def perceptron():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_follows_cuda_s_lists(dtype):
    values = torch.randn(4, 4, device="mpsx", requires_grad=True)
    with torch.autocast("mpsx", dtype):
        product = values @ values
        promoted = torch.addcmul(product, product, values)
        wide = [product.softmax(0), product.sum(), product.norm(), product.exp(), promoted]
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
        assert product.sum(dtype=dtype).dtype == dtype
    assert {result.dtype for result in wide} == {torch.float32}
    assert_same(product.detach(), (values.to(dtype) @ values.to(dtype)).detach().cpu())
    assert_same(wide[0].detach(), product.float().softmax(0).detach().cpu())
    product.sum().backward()
    assert values.grad.dtype == torch.float32


def test_the_attention_fast_path_under_autocast():
    attention = nn.MultiheadAttention(8, 2, batch_first=True).mpsx().eval().requires_grad_(False)
    tokens = [torch.randn(2, 3, 8, device="mpsx")] * 3
    with torch.autocast("mpsx", torch.bfloat16):
        got = attention(*tokens)[0]
    assert got.dtype == torch.bfloat16
    torch.testing.assert_close(got.float(), attention(*tokens)[0], rtol=0, atol=0.03)


@pytest.mark.skipif(not hasattr(nn, "LinearCrossEntropyOptions"), reason="new in torch 2.13")
def test_the_chunked_loss_accumulates_in_float32():
    options = nn.LinearCrossEntropyOptions()
    assert_alike(
        lambda *inputs: F.linear_cross_entropy(*inputs, options=options),
        torch.randn(600, 8, dtype=torch.bfloat16),
        torch.randn(300, 8, dtype=torch.bfloat16),
        torch.randint(300, (600,)),
    )


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_network_under_autocast(kind):
    linear, network = nn.Linear(3, 3).mpsx(), kind(3, 4).mpsx()
    steps = torch.randn(5, 2, 3, device="mpsx")
    with torch.autocast("mpsx", torch.bfloat16):
        got = network(linear(steps))[0]
    torch.testing.assert_close(got.float(), network(linear(steps))[0], rtol=0, atol=0.02)


@pytest.mark.parametrize("fused", [False, True])
def test_grad_scaler_skips_an_overflow_and_then_trains(fused):
    weight = torch.ones(1, 1, device="mpsx", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.25, fused=fused)
    scaler = torch.amp.GradScaler("mpsx", init_scale=2.0**15)
    history = []
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("mpsx", torch.float16):
            loss = F.linear(mpsx([[2.0]]), weight).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((weight.item(), scaler.get_scale()))
    assert history == [(1, 2**14), (0.5, 2**14)]


@pytest.mark.parametrize(
    "way", [{}, {"foreach": True}, {"foreach": False}, {"fused": True}], ids=str
)
@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD, torch.optim.Adagrad])
def test_optimizers_with_gradient_clipping(kind, way):
    def work(model, batch):
        optimizer, norms = kind(model.parameters(), lr=0.05, **way), []
        for _ in range(4):
            optimizer.zero_grad()
            model(batch).square().sum().backward()
            norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.5))
            nn.utils.clip_grad_value_(model.parameters(), 0.05)
            optimizer.step()
        return norms, list(model.parameters())

    assert_alike(work, perceptron(), torch.randn(5, 6))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_replays_dropout_and_autocast(reentrant):
    model = nn.Sequential(perceptron(), nn.Dropout()).mpsx()
    batch = torch.randn(50, 6, device="mpsx", requires_grad=True)
    gradients = []
    for call in (model, lambda x: checkpoint(model, x, use_reentrant=reentrant)):
        torch.manual_seed(1)
        with torch.autocast("mpsx", torch.bfloat16):
            result = call(batch)
        torch.rand(9, device="mpsx")
        result.sum().backward()
        gradients.append(batch.grad.cpu())
        batch.grad = None
    assert torch.equal(*gradients)


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:.*torch.jit.script")
def test_function_transforms():
    def work(model, batch):
        def loss(weights, row):
            return torch.func.functional_call(model, weights, row).nansum()

        def attend(x):
            return F.scaled_dot_product_attention(*[x.view(1, 1, 2, 3)] * 3).sum()

        weights = dict(model.named_parameters())
        return (
            torch.func.vmap(torch.func.grad(loss), (None, 0))(weights, batch),
            torch.func.jacrev(model)(batch[0]),
            torch.func.hessian(lambda row: (model(row) % 2).square().sum())(batch[0]),
            torch.func.jvp(model, (batch,), (batch.cos(),)),
            torch.func.vmap(torch.func.grad(attend))(batch),
            torch.func.functionalize(lambda x: x.clone().add_(1).t_())(batch),
        )

    assert_alike(work, perceptron(), torch.randn(5, 6))


def test_forward_mode():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(mpsx([1.0, 2.0]), mpsx([1.0, 10.0]))
        assert forward_ad.unpack_dual((dual * dual).sum()).tangent.item() == 42


def test_inference_mode():
    def work(model, batch):
        with torch.inference_mode():
            result = model(batch).relu_()
        assert result.is_inference()
        with pytest.raises(RuntimeError, match="inference tensor"):
            result.tanh_()
        return result.exp()

    assert_alike(work, perceptron(), torch.randn(5, 6))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_matrices(layout):
    def work(matrix, dense):
        sparse = matrix.to_sparse(layout=layout).requires_grad_()
        product, grads = with_gradients(sparse @ dense.requires_grad_(), sparse, dense)
        sparse = sparse.detach()
        assert (sparse.values().device, sparse.layout) == (dense.device, layout)
        doubled = (sparse + sparse).mul_(2).cpu().to(dense.device)
        return product, [grad.to_dense() for grad in grads], doubled.to_dense(), sparse.t() @ matrix

    assert_alike(work, torch.randn(5, 4).relu(), torch.randn(4, 3))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("kind", [torch.optim.SparseAdam, torch.optim.SGD, torch.optim.Adagrad])
def test_sparse_gradients(kind):
    def work(table, rows):
        optimizer = kind(table.parameters(), lr=0.1)
        for _ in range(2):
            table(rows).square().sum().backward()
            assert table.weight.grad.is_sparse
            optimizer.step()
        return table.weight, table.weight.grad.to_dense()

    assert_alike(work, nn.Embedding(9, 3, sparse=True), torch.tensor([1, 7, 1]))


def test_the_profiler_times_operators_and_sees_memory():
    values = torch.randn(300, 300, device="mpsx")
    activity = torch.profiler.ProfilerActivity
    with torch.profiler.profile(
        activities=[activity.CPU, activity.PrivateUse1], profile_memory=True
    ) as profile:
        (values @ values).nansum()
    events = {event.key: event for event in profile.key_averages()}
    for name in ("aten::mm", "aten::nansum"):
        assert events[name].count == 1
        assert events[name].device_time_total > 0
    assert events["aten::mm"].device_memory_usage >= values.nbytes
    assert "MPSX" in profile.key_averages().table()


@pytest.mark.skipif(torch.mpsx.engine() != "host", reason="a GPU gains from foreach")
@pytest.mark.parametrize("options", [{}, {"foreach": True}], ids=str)
def test_optimizers_use_foreach_only_if_asked_as_on_the_cpu(options):
    weight = mpsx([1.0, 2.0], requires_grad=True)
    weight.grad = mpsx([2.0, -2.0])
    with torch.profiler.profile() as profile:
        torch.optim.SGD([weight], lr=0.5, **options).step()
    assert any("_foreach" in event.name for event in profile.events()) == bool(options)
    assert_same(weight.detach(), torch.tensor([0.0, 3.0]))
