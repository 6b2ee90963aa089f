"""A strict stand-in for Apple's MPS, which computes on the CPU.

Its tensors are `meta` tensors, and the storage of each holds a CPU storage with the real values.
It fails on float64, on tensors mixed across devices, and on operators that MPS lacks.
"""

from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
import torchgen
import yaml
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
COPIES = ("_to_copy", "copy_")
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


class Refused(AssertionError):
    pass


@cache
def _missing_on_mps():
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    functions = {f["func"].split("(")[0]: f for f in yaml.load(path.read_text(), yaml.CSafeLoader)}

    def runs(function):
        keys = {key for names in function.get("dispatch", {}) for key in names.split(", ")}
        if "MPS" in keys or any(key.startswith("Composite") for key in keys):
            return True
        delegate = function.get("structured_delegate")
        return runs(functions[delegate]) if delegate else not keys

    return {name for name, function in functions.items() if not runs(function)}


def _values(tensor):
    if not tensor.is_meta:
        return tensor
    place = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage().values, *place)


def _on_device(values):
    if values.dtype in (torch.float64, torch.complex128):
        raise Refused(f"MPS has no {values.dtype}")
    tensor = torch.empty_strided(values.shape, values.stride(), dtype=values.dtype, device=DEVICE)
    tensor.untyped_storage().values = (
        values.clone() if values.storage_offset() else values
    ).untyped_storage()
    return tensor


class _Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.uploads = self.operations = 0

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        keywords = keywords or {}
        tensors = [x for x in tree_leaves((arguments, keywords)) if isinstance(x, torch.Tensor)]
        asked, name = keywords.get("device"), operator.name().removeprefix("aten::")
        if (
            asked != DEVICE
            and not any(x.is_meta for x in tensors)
            and DEVICE not in [x for x in arguments if isinstance(x, torch.device)]
        ):
            return operator(*arguments, **keywords)
        with self:
            if (result := operator.decompose(*arguments, **keywords)) is not NotImplemented:
                return result
        if operator.is_view or torch.Tag.inplace_view in operator.tags:
            return operator(*arguments, **keywords)

        self.operations += 1
        self._check(name, arguments, tensors)
        on_cpu, cpu_keywords = tree_map_only(torch.Tensor, _values, (arguments, keywords))
        result = operator(*on_cpu, **cpu_keywords | ({"device": "cpu"} if asked else {}))
        if any(value.alias_info for value in operator._schema.returns):
            return keywords.get("out", arguments[0])
        return (
            result
            if asked not in (None, DEVICE)
            else tree_map_only(torch.Tensor, _on_device, result)
        )

    def _check(self, name, arguments, tensors):
        if name in _missing_on_mps():
            raise Refused(f"MPS has no {name}")
        strays = [x for x in tensors if not x.is_meta and x.ndim]
        if name in COPIES:
            self.uploads += bool(strays) and (name == "_to_copy" or arguments[0].is_meta)
        elif name.split(".")[0] in INDEXING and arguments[0].is_meta:
            self.uploads += bool(strays)
        elif strays:
            raise Refused(f"{name} mixes tensors of two devices")


class _Functions(TorchFunctionMode):
    """Python's numbers never reach a `meta` tensor, so they go by way of the CPU."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function in (torch.tensor, torch.as_tensor) and keywords.get("device") == DEVICE:
            return function(*arguments, **keywords | {"device": None}).to(DEVICE)
        if not (arguments and isinstance(arguments[0], torch.Tensor) and arguments[0].is_meta):
            return function(*arguments, **keywords)
        tensor, *rest = arguments
        if function is torch.Tensor.new_tensor:
            return torch.tensor(*rest, dtype=tensor.dtype).to(DEVICE)
        if function is torch.Tensor.__getitem__:
            index = rest[0] if isinstance(rest[0], tuple) else (rest[0],)
            return tensor[
                tuple(torch.tensor(x).long() if isinstance(x, list) else x for x in index)
            ]
        attends = function is torch.nn.functional.scaled_dot_product_attention
        if attends and keywords.get("dropout_p") and not tensor.requires_grad:
            raise Refused("MPS has no dropout in attention without gradients")
        return function(*arguments, **keywords)


class StandInAccelerator(CPUAccelerator):
    def setup_device(self, device):
        assert device == DEVICE

    @staticmethod
    def get_parallel_devices(devices):
        return [DEVICE]


def trainer_arguments():
    return {"accelerator": StandInAccelerator(), "strategy": SingleDeviceStrategy(DEVICE)}


@contextmanager
def stand_in():
    """Gives an object that counts the device's `operations`, and the `uploads` to it."""
    with _Functions(), _Operators() as operators:
        yield operators
