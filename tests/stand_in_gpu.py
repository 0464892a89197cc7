"""Two make-believe GPUs, so that the CUDA path can be tested on any machine.

Everything is computed on the CPU. Each storage carries a label that says which device it is meant
to be on, and CUDA's rules are enforced: no operation mixes devices, a GPU's tensor has no numpy
view, and random numbers on a GPU come from that GPU's own generator.
"""

from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
aten = torch.ops.aten
# CUDA lets these take a tensor from the CPU: a copy's source, and the indices in x[indices].
MAY_MIX = (aten.copy_, aten.index, aten.index_put_, aten._index_put_impl_)


def label_of(tensor):
    return getattr(tensor.untyped_storage(), "stand_in_device", CPU)


def labelled(tensor, device):
    tensor.untyped_storage().stand_in_device = device
    return tensor


class Gpus:
    """What torch.cuda knows."""

    def __init__(self):
        self.current = 0
        self.generators = [torch.Generator(), torch.Generator()]

    def resolve(self, device):
        device = torch.device(device)
        if device.type == "cuda" and device.index is None:
            return torch.device("cuda", self.current)
        return device

    @contextmanager
    def device(self, device):
        before, self.current = self.current, self.resolve(device).index
        yield
        self.current = before

    def functions(self):
        def generator(device):
            return self.generators[self.resolve(device).index]

        return {
            "is_available": lambda: True,
            "device_count": lambda: 2,
            "current_device": lambda: self.current,
            "device": self.device,
            "get_device_capability": lambda device=None: (8, 0),
            "get_device_name": lambda device=None: "stand-in GPU",
            "get_arch_list": lambda: ["sm_75", "sm_80"],
            "is_bf16_supported": lambda *_, **__: True,
            "is_current_stream_capturing": lambda: False,
            "manual_seed": lambda seed: self.generators[self.current].manual_seed(seed),
            "get_rng_state": lambda device: generator(device).get_state(),
            "set_rng_state": lambda state, device: generator(device).set_state(state),
        }


class Rules(TorchDispatchMode):
    """Sees every kernel, in the backward pass too, and hands its inputs' label to its outputs."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        devices = [label_of(x) for x in tensors if x.ndim or label_of(x) != CPU]
        if func.overloadpacket in MAY_MIX:
            devices = [label_of(args[0])]
        if len(set(devices)) > 1:
            raise RuntimeError(f"{func} expected all tensors to be on the same device")
        device = devices[0] if devices else CPU
        if device != CPU and any(a.name == "generator" for a in func._schema.arguments):
            if kwargs.get("generator") is not None:
                raise RuntimeError(f"{func} expected a 'cuda' device type for generator")
            kwargs["generator"] = self.gpus.generators[device.index]
        result = func(*args, **kwargs)
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor) and device != CPU:
                labelled(x, device)
        return result


class Placement(TorchFunctionMode):
    """Sees calls from Python, and plays along with those that name a device or ask for one."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cuda", "is_cpu"):
            device = label_of(args[0])
            answers = {"device": device, "is_cuda": device != CPU, "is_cpu": device == CPU}
            return answers[func.__self__.__name__]
        if name == "pin_memory":
            return args[0]
        if name in ("numpy", "__array__") and label_of(args[0]) != CPU and not kwargs.get("force"):
            raise TypeError("can't convert a cuda tensor to numpy. Use Tensor.cpu() first.")
        if name == "cpu":
            return self.moved(args[0], CPU)
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **_without(kwargs, "copy"))
            if args[1:] and isinstance(args[1], torch.Tensor):
                device = label_of(args[1])
            converted = args[0].to(dtype or args[0].dtype, copy=kwargs.get("copy", False))
            return self.moved(converted, device) if device else converted
        if kwargs.get("device") is not None and name != "_parse_to":
            return self.moved(func(*args, **kwargs | {"device": CPU}), kwargs["device"])
        return func(*args, **kwargs)

    def moved(self, tensor, device):
        device = self.gpus.resolve(device)
        return tensor if label_of(tensor) == device else labelled(tensor.clone(), device)


def _without(options, name):
    return {key: value for key, value in options.items() if key != name}


@contextmanager
def stand_in_gpus():
    gpus = Gpus()
    with pytest.MonkeyPatch.context() as patch:
        for name, function in gpus.functions().items():
            patch.setattr(torch.cuda, name, function)
        with Rules(gpus), Placement(gpus):
            yield
