"""Takes the data out of weights, so that none is made, downloaded or saved."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

import torch

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.meta.assumptions import assume, refuse
from trainbisect_probe.meta.storages import own_state, state_of
from trainbisect_probe.wrapping import wrap, wrap_function

_OF_LOADING = {"torch_dtype", "dtype", "attn_implementation", "use_flash_attention_2", "output_loading_info"}
_OF_FILES = ("max_memory", "low_cpu_mem_usage", "use_safetensors", "ignore_mismatched_sizes")
_OF_QUANTIZING = ("quantization_config", "load_in_4bit", "load_in_8bit")


def empty_the_weights() -> None:
    make = torch.nn.Parameter.__new__

    @functools.wraps(make)
    def made(kind: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
        return make(kind, _without_values(data), *args, **kwargs)

    torch.nn.Parameter.__new__ = made
    for name in ("trunc_normal_", "orthogonal_"):  # which read what they have drawn
        wrap_function(vars(torch.nn.init), name, _unless_blank)
    once_imported("transformers.modeling_utils", _load_only_configurations)
    wrap([torch.Tensor], "__reduce_ex__", _pickled)
    once_imported("safetensors.torch", lambda defined: wrap_function(defined, "save_file", _saved))


def _without_values(data: Any) -> Any:
    if type(data) is not torch.Tensor or data.is_meta or not data.is_floating_point() or data.layout != torch.strided:
        return data
    if not (state := own_state(data)).has_values:
        return data
    state.has_values = False  # for the moment: the script may go on using it
    try:
        return torch.empty_like(data)
    finally:
        state.has_values = True


def _unless_blank(initialise: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
    return initialise(tensor, *args, **kwargs) if state_of(tensor).has_values else tensor


def _load_only_configurations(defined: dict[str, Any]) -> None:
    models = defined["PreTrainedModel"]
    load = models.from_pretrained.__func__

    @functools.wraps(load)
    def from_pretrained(kind: Any, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """The revision's own code still chooses the dtype. To it, every weight is missing."""
        name, config = pretrained_model_name_or_path, kwargs.pop("config", None)
        loading = {key: kwargs.pop(key) for key in _OF_LOADING if key in kwargs}
        places = kwargs.pop("device_map", None)
        kwargs = {key: value for key, value in kwargs.items() if key not in _OF_FILES}
        if not hasattr(config, "model_type"):
            config, kwargs = kind.config_class.from_pretrained(config or name, return_unused_kwargs=True, **kwargs)
        if any(map(kwargs.get, _OF_QUANTIZING)) or getattr(config, "quantization_config", None):
            refuse("loads a quantized model, whose kernels are not torch's")
        assume("from_pretrained reads only the configuration")
        kwargs["state_dict"] = {"unused": torch.zeros(1)}
        model = load(kind, None, *args, config=config, **loading, **kwargs)
        loaded = model[0] if isinstance(model, tuple) else model
        loaded.name_or_path = loaded.config.name_or_path = str(name)
        if places is not None and torch.cuda.is_available() and str(places) not in ("cpu", "{'': 'cpu'}"):
            assume("a device_map puts the whole model on one GPU")
            loaded.to("cuda")
        return model

    models.from_pretrained = classmethod(from_pretrained)
    for name in filter(re.compile(r"_init_added_\w+_with_mean").fullmatch, list(vars(models))):
        setattr(models, name, lambda *_args, **_named: None)  # these test the old rows' values, to draw the new ones


def _pickled(reduce: Callable[..., Any], tensor: Any, protocol: int) -> Any:
    """One element that is repeated gives a small file, which `load_state_dict` can still read."""
    return reduce(
        tensor.to("cpu") if state_of(tensor).has_values else _zeros(tensor, ()).expand(tensor.shape), protocol
    )


def _saved(save: Callable[..., Any], tensors: Any, *args: Any, **kwargs: Any) -> Any:
    small = {
        name: each.to("cpu") if state_of(each).has_values else _zeros(each, (0,)) for name, each in tensors.items()
    }
    return save(small, *args, **kwargs)


def _zeros(like: Any, shape: tuple[int, ...]) -> Any:
    assume("a tensor with no values is saved without any")
    return torch.zeros(shape, dtype=like.dtype, device="cpu")
