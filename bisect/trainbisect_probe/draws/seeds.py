"""Shifts every seed that a script gives to Python, NumPy or torch, so that its run is another draw of the same work."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap, wrap_function

# Scripts add an epoch or a rank to their seed, so neighbouring shifts must lie far apart.
_STRIDE = 1_000_003
_SEEDS = 2**32  # NumPy takes no larger one


def shift_seeds(shift: int) -> None:
    """All ranks get the same shift, so seeds that were equal stay equal."""

    def with_shift(seeding: Callable[..., Any], *args: Any, **named: Any) -> Any:
        return seeding(
            *(_shifted(shift, each) for each in args), **{name: _shifted(shift, each) for name, each in named.items()}
        )

    def of_python(seeding: Callable[..., Any], generator: Any, a: Any = None, *others: Any, **named: Any) -> Any:
        return seeding(generator, _shifted(shift, a), *others, **named)

    def in_python(random: dict[str, Any]) -> None:
        wrap([random["Random"]], "seed", of_python)
        wrap_function(random, "seed", lambda _seeding, *args, **named: random["_inst"].seed(*args, **named))

    def in_numpy(numpy: dict[str, Any]) -> None:
        for name in ("seed", "default_rng"):
            wrap_function(numpy, name, with_shift)
        numpy["RandomState"] = _shifting(numpy["RandomState"], "numpy.random", ("__init__", "seed"), with_shift)

    def in_torch(torch: dict[str, Any]) -> None:
        wrap_function(torch, "manual_seed", with_shift)
        for name in ("manual_seed", "manual_seed_all"):
            wrap_function(vars(torch["cuda"]), name, with_shift)
        torch["Generator"] = _shifting(torch["Generator"], "torch", ("manual_seed",), with_shift)

    once_imported("random", in_python)
    once_imported("numpy.random", in_numpy)
    once_imported("torch", in_torch)


def _shifted(shift: int, seed: Any) -> Any:
    if isinstance(seed, numbers.Integral):
        return (int(seed) + shift * _STRIDE) % _SEEDS
    if type(seed) in (list, tuple):
        return type(seed)(_shifted(shift, each) for each in seed)
    return f"{seed} {shift}" if isinstance(seed, str) else seed


def _shifting(compiled: Any, home: str, methods: tuple[str, ...], with_shift: Callable[..., Any]) -> Any:
    """A compiled class cannot be changed. This subclass takes its place, also for `isinstance`."""

    def method(name: str) -> Callable[..., Any]:
        return lambda generator, *args, **named: with_shift(getattr(compiled, name), generator, *args, **named)

    checks = {"__instancecheck__": lambda _class, instance: isinstance(instance, compiled)}
    metaclass = type("Shifting", (type(compiled),), checks)
    return metaclass(compiled.__name__, (compiled,), {"__module__": home, **{name: method(name) for name in methods}})
