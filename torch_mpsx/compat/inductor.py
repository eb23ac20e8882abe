"""torch.compile's default backend.

Tracing and autograd see mpsx tensors. Each graph that reaches Inductor is rewritten for the base,
and its code runs on aliases.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._functorch.aot_autograd import make_boxed_func
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves, tree_map_only

from torch_mpsx import _C
from torch_mpsx._patch import Function, wraps
from torch_mpsx.compat import opaque


def install(compile_fx: Any) -> None:
    signature = inspect.signature(compile_fx.compile_fx)

    @wraps(compile_fx, "compile_fx")
    def _(original: Function, *args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        given = call.arguments
        # With patches to its configuration, it applies them and calls itself again.
        if given["config_patches"] or not _uses_mpsx(given["model_"], given["example_inputs_"]):
            return original(*args, **kwargs)
        given["inner_compile"] = functools.partial(_compile_for_base, given["inner_compile"])
        table = given["decompositions"] or compile_fx.select_decomp_table()
        given["decompositions"] = {op: rule for op, rule in table.items() if not opaque.keeps(op)}
        # That cache would give back the base's code without our wrapper. Inductor's own stays on.
        with torch._functorch.config.patch(
            enable_autograd_cache=False, enable_remote_autograd_cache=False
        ):
            return original(*call.args, **call.kwargs)

    # Some shape rules differ by device, and the base's kernel is the one that will run.
    @wraps(torch._meta_registrations, "device_hint")
    def _(original: Function, tensor: torch.Tensor) -> Any:
        hint = original(tensor)
        return _C.base_type() if hint == "mpsx" else hint


def _graphs(model: torch.nn.Module) -> Iterator[GraphModule]:
    return (module for module in model.modules() if isinstance(module, GraphModule))


def _is_on_mpsx(value: object) -> bool:
    if isinstance(value, Node):
        value = value.meta.get("val", value.meta.get("example_value"))
    return any(isinstance(x, torch.Tensor) and x.device.type == "mpsx" for x in tree_leaves(value))


def _uses_mpsx(model: torch.nn.Module, inputs: object) -> bool:
    nodes = (node for module in _graphs(model) for node in module.graph.nodes)
    return _is_on_mpsx(inputs) or any(map(_is_on_mpsx, nodes))


def _base_device(device: torch.device) -> torch.device:
    if device.type != "mpsx":
        return device
    base = _C.base_type()
    return torch.device(base) if base == "cpu" else torch.device(base, _C.checked_index(device))


def _on_base(tensor: torch.Tensor) -> Any:
    if not isinstance(tensor, FakeTensor):
        return _C.to_base([tensor])[0]
    if tensor.device.type != "mpsx":
        return tensor
    twin: Any = tensor.detach()
    twin.fake_device = _base_device(tensor.device)
    return twin


def _retarget(module: GraphModule) -> None:
    for node in module.graph.nodes:
        if node.op == "call_function" and _is_on_mpsx(node):
            opaque.hide(node)
        node.args, node.kwargs = torch.fx.node.map_aggregate(
            (node.args, node.kwargs),
            lambda value: _base_device(value) if isinstance(value, torch.device) else value,
        )
        if "val" in node.meta:
            node.meta["val"] = tree_map_only(torch.Tensor, _on_base, node.meta["val"])
        if node.op == "get_attr":
            path, _, name = node.target.rpartition(".")
            owner = module.get_submodule(path)
            if isinstance(constant := getattr(owner, name), torch.Tensor):
                setattr(owner, name, _on_base(constant))
    module.recompile()


def _needs_cpu(node: Node) -> bool:
    """Whether the Metal engine would leave it to the CPU, which Inductor's code for MPS cannot."""
    values = [x for x in tree_leaves(node.meta.get("val")) if _is_on_mpsx(x)]
    if any(x.dtype in (torch.float64, torch.complex128) for x in values):
        return True
    if not values or not isinstance(node.target, torch._ops.OpOverload):
        return False
    has, keys = node.target.has_kernel_for_dispatch_key, torch._C.DispatchKey
    is_served = has(keys.MPS) or has(keys.CompositeExplicitAutograd) or opaque.keeps(node.target)
    return has(keys.CPU) and not is_served


def _compile_for_base(
    compile_graph: Function, graph: GraphModule, example_inputs: list[Any], **options: Any
) -> Callable[[list[Any]], list[Any]]:
    nodes = (node for module in _graphs(graph) for node in module.graph.nodes)
    if _C.base_type() == "mps" and any(map(_needs_cpu, nodes)):
        graph.recompile()
        uncompiled: Callable[[list[Any]], list[Any]] = make_boxed_func(graph)
        return uncompiled
    outputs = graph.graph.output_node().args[0]
    ours = [i for i, output in enumerate(tree_leaves(outputs)) if _is_on_mpsx(output)]
    for module in _graphs(graph):
        _retarget(module)
    examples = tree_map_only(torch.Tensor, _on_base, list(example_inputs))
    compiled = _C.call_in_base_scope(compile_graph, graph, examples, **options)

    def run(inputs: list[Any]) -> list[Any]:
        aliases = _C.to_base(inputs)
        # The caller hands over its list, so that each input can be freed after its last use.
        inputs.clear()
        results = list(_C.call_in_base_scope(compiled, aliases))
        for i, result in zip(ours, _C.to_mpsx([results[i] for i in ours]), strict=True):
            results[i] = result
        return results

    run._boxed_call = True  # type: ignore[attr-defined]
    return run
