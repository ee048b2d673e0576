"""Follows each call of `train` on a user's Trainer, or else their own loop, and reports what its steps did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.watcher import LoopWatcher
from trainbisect_probe.steps.record import TrainingRecord
from trainbisect_probe.steps.trainer import TrainerFeed
from trainbisect_probe.wrapping import wrap


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    watcher = _TrainerWatcher(options["stop_after_steps"], report)
    once_imported("transformers.trainer", lambda defined: wrap([defined.get("Trainer")], "__init__", watcher.make))


class _TrainerWatcher:
    def __init__(self, stop_after: int | None, report: Callable[..., None]) -> None:
        self._stop_after = stop_after
        self._report = report
        self._training: set[int] = set()
        self._loop = LoopWatcher(stop_after, report)

    def make(self, initialise: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
        """Only now is the script's own subclass known, whose `train` need not call that of the Trainer."""
        wrap(type(trainer).__mro__, "train", self._train)
        initialise(trainer, *args, **kwargs)

    def _train(self, train: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        # Before 4.4 a Trainer lacks what the feed relies on.
        if id(trainer) in self._training or not hasattr(type(getattr(trainer, "args", None)), "world_size"):
            return train(trainer, *args, **kwargs)
        self._report("trainer")
        self._loop.stand_down()
        self._training.add(id(trainer))
        try:
            return self._follow(trainer, lambda: train(trainer, *args, **kwargs))
        finally:
            self._training.remove(id(trainer))

    def _follow(self, trainer: Any, train: Callable[[], Any]) -> Any:
        record = TrainingRecord(self._loop.loaders, self._stop_after)
        with contextlib.closing(TrainerFeed(trainer, record.events)) as feed:
            feed.feed_losses()
            first_step = _first_step_of(trainer)
            result = train()
        args = trainer.args
        self._report(
            "training",
            rank=int(args.process_index if hasattr(args, "process_index") else max(0, args.local_rank)),
            world=int(args.world_size),
            loss_scale=first_step and first_step.loss_scale,
            fp16=bool(args.fp16),
            stopped=feed.stopped_early,
            **record.fields(),
        )
        return result


def _first_step_of(trainer: Any) -> Any:
    try:
        from trainbisect_probe.training import FirstStep
    except ImportError:  # torch before 1.12
        return None
    # Counting matmuls would make torch.compile trace the user's model a second time.
    return FirstStep(trainer, matmuls=False)
