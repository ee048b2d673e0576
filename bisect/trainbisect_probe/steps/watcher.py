"""Follows each call of `train` on a user's Trainer, or else their own loop, and reports what its steps did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.ending import end_now
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.loops.watcher import LoopWatcher, wait_for_ranks
from trainbisect_probe.steps.events import StepEvents
from trainbisect_probe.steps.progress import CountingFeed, ProgressFile
from trainbisect_probe.steps.record import TrainingRecord
from trainbisect_probe.wrapping import wrap


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    """With `ends_the_run`, nothing follows the last step: neither an evaluation nor a shell's next command."""
    progress = ProgressFile(options["progress"], options["stop_after_steps"], options["ends_if_long"])
    watcher = _TrainerWatcher(options["stop_after_steps"], options["ends_the_run"], progress, report)
    once_imported("transformers.trainer", lambda defined: wrap([defined.get("Trainer")], "__init__", watcher.make))


class _EndingFeed(CountingFeed):
    """Calls `end` in place of the step that follows the last one allowed, which has been logged by then."""

    def __init__(self, trainer: Any, events: StepEvents, progress: ProgressFile, end: Callable[[], None]) -> None:
        super().__init__(trainer, events, progress)
        self._end = end

    def on_step_end(self, args: Any, state: Any, control: Any, **_named: Any) -> None:
        self.stopped_early = self._events.step_ended(state.global_step) and not control.should_training_stop

    def on_step_begin(self, *_others: Any, **_named: Any) -> None:
        if self.stopped_early:
            self._end()


class _TrainerWatcher:
    def __init__(
        self, stop_after: int | None, ends_the_run: bool, progress: ProgressFile, report: Callable[..., None]
    ) -> None:
        self._stop_after, self._ends_the_run = stop_after, ends_the_run
        self._progress, self._report = progress, report
        self._training: set[int] = set()
        self._loop = LoopWatcher(stop_after, progress, self._leave, report)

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
        record = TrainingRecord(self._loop.loaders, self._stop_after, self._progress)

        def tell(stopped: bool) -> None:
            args = trainer.args
            self._report(
                "training",
                rank=int(args.process_index if hasattr(args, "process_index") else max(0, args.local_rank)),
                world=int(args.world_size),
                loss_scale=first_step and first_step.loss_scale,
                fp16=bool(args.fp16),
                stopped=stopped,
                total=self._progress.total,
                **record.fields(),
            )

        def end() -> None:
            tell(stopped=True)
            self._leave()

        given = trainer, record.events, self._progress
        feed = _EndingFeed(*given, end) if self._ends_the_run else CountingFeed(*given)
        with contextlib.closing(feed):
            feed.feed_losses()
            first_step = _first_step_of(trainer)
            result = train()
        tell(stopped=feed.stopped_early and not self._ends_the_run)
        return result

    def _leave(self) -> None:
        def last() -> None:
            with contextlib.suppress(Exception):
                wait_for_ranks()
            if self._ends_the_run:
                self._progress.wait_to_be_ended()

        end_now(last)


def _first_step_of(trainer: Any) -> Any:
    try:
        from trainbisect_probe.training import FirstStep
    except ImportError:  # torch before 1.12
        return None
    # Counting matmuls would make torch.compile trace the user's model a second time.
    return FirstStep(trainer, matmuls=False)
