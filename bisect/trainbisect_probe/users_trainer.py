"""Attaches a log, and the early stop, to whatever Trainer a user's script makes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    attachment = _Attachment(options["stop_after_steps"], report)
    once_imported("transformers.trainer", lambda defined: wrap([defined.get("Trainer")], "__init__", attachment.make))


class _Attachment:
    def __init__(self, stop_after: int | None, report: Callable[..., None]) -> None:
        self._stop_after = stop_after
        self._report = report
        self._training: set[int] = set()

    def make(self, initialise: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
        """Only now is the script's own subclass known, whose `train` need not call that of the Trainer."""
        wrap(type(trainer).__mro__, "train", self._train)
        initialise(trainer, *args, **kwargs)

    def _train(self, train: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        from trainbisect_probe.training_log import TrainingLog

        # Before 4.4 a Trainer lacks what the log relies on.
        if id(trainer) in self._training or not hasattr(type(getattr(trainer, "args", None)), "world_size"):
            return train(trainer, *args, **kwargs)
        self._report("trainer")
        self._training.add(id(trainer))
        try:
            with contextlib.closing(TrainingLog(trainer, self._stop_after)) as log:
                result = train(trainer, *args, **kwargs)
        finally:
            self._training.remove(id(trainer))
        self._report("training", **log.summary())
        return result
