"""Attaches to whatever Trainer a user's script makes, and keeps it away from their checkpoints and trackers."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trainbisect_probe.import_hooks import around_import
from trainbisect_probe.refusals import is_private, output_refusal, refuse


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    if "tempfile" in sys.modules:  # a process that was forked warm remembers the TMPDIR of another run
        vars(sys.modules["tempfile"])["tempdir"] = None
    attachment = _Attachment(options, report)
    around_import(["transformers.training_args", "transformers.trainer"], attachment.after_import)


class _Attachment:
    def __init__(self, options: Mapping[str, Any], report: Callable[..., None]) -> None:
        self._scratch = options["scratch"]  # empty where the user allows any output folder
        self._trackers = options["trackers"]
        self._stop_after = options["stop_after_steps"]
        self._report = report

    @contextlib.contextmanager
    def after_import(self, name: str) -> Iterator[None]:
        yield
        defined = vars(sys.modules[name])
        if name.endswith("training_args"):
            _wrap(defined.get("TrainingArguments"), "__post_init__", self._check_arguments)
            return
        _wrap(defined.get("Trainer"), "train", self._train)
        _wrap(defined.get("Trainer"), "save_model", self._save_model)
        if not self._trackers:
            _wrap(defined.get("Trainer"), "push_to_hub", lambda *_args, **_named: None)

    def _check_arguments(self, post_init: Callable[..., None], arguments: Any, *args: Any, **kwargs: Any) -> None:
        """This early, because scripts clear or resume from the folder before they make a Trainer."""
        self._require_private(getattr(arguments, "output_dir", None))
        if not self._trackers:
            vars(arguments).update(report_to=[], push_to_hub=False)
        post_init(arguments, *args, **kwargs)

    def _train(self, train: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        from trainbisect_probe.training_log import TrainingLog

        self._require_private(trainer.args.output_dir)
        if not hasattr(type(trainer.args), "world_size"):  # before 4.4 a Trainer lacks what the log relies on
            return train(trainer, *args, **kwargs)
        self._report("trainer")
        with contextlib.closing(TrainingLog(trainer, self._stop_after)) as log:
            result = train(trainer, *args, **kwargs)
        self._report("training", **log.summary())
        return result

    def _save_model(self, save: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        """A model that was trained for a few steps must not replace the user's own."""
        self._require_private(next(iter(args), None) or kwargs.get("output_dir") or trainer.args.output_dir)
        return save(trainer, *args, **kwargs)

    def _require_private(self, folder: Any) -> None:
        if self._scratch and folder is not None and not is_private(os.path.expanduser(folder), self._scratch):
            refuse(output_refusal(f"the script gives the Trainer {os.fspath(folder)!r}"), self._report)


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    method = getattr(owner, name, None)
    if method is not None:

        @functools.wraps(method)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(method, *args, **kwargs)

        setattr(owner, name, wrapper)
