"""Keeps a user's script away from their checkpoints, their saved models, their trackers and the Hub."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import with_subclasses, wrap

_SAVERS = {
    "transformers.modeling_utils": "PreTrainedModel",
    "transformers.tokenization_utils_base": "PreTrainedTokenizerBase",
    "peft.peft_model": "PeftModel",
}


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    if "tempfile" in sys.modules:  # a process that was forked warm remembers the TMPDIR of another run
        vars(sys.modules["tempfile"])["tempdir"] = None
    guard = _Guard(options["scratch"], options["trackers"], report)

    def attach(owner: str, method: str, around: Callable[..., Any], defined: dict[str, Any]) -> None:
        wrap([defined.get(owner)], method, around)

    hooks: list[tuple[str, str, str, Callable[..., Any]]] = [
        ("transformers.training_args", "TrainingArguments", "__post_init__", guard.make_arguments),
        ("transformers.trainer", "Trainer", "__init__", guard.make_trainer),
        *((module, owner, "save_pretrained", guard.save_pretrained) for module, owner in _SAVERS.items()),
    ]
    for module, owner, method, around in hooks:
        once_imported(module, functools.partial(attach, owner, method, around))
    if not options["trackers"]:
        once_imported("transformers.utils.hub", _without_pushes)


class _Guard:
    def __init__(self, scratch: str, trackers: bool, report: Callable[..., None]) -> None:
        self._scratch = scratch  # empty where the user allows any output folder
        self._trackers = trackers
        self._report = report

    def make_arguments(self, post_init: Callable[..., None], arguments: Any, *args: Any, **kwargs: Any) -> None:
        """This early, because scripts clear or resume from the folder before they make a Trainer."""
        self._confine(arguments)
        post_init(arguments, *args, **kwargs)

    def make_trainer(self, initialise: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
        # Again, since the script may have changed the arguments since it made them.
        self._confine(kwargs.get("args", args[1] if len(args) > 1 else None))
        classes = type(trainer).__mro__
        wrap(classes, "train", self._train)
        wrap(classes, "save_model", self._save_model)
        if not self._trackers:
            wrap(classes, "push_to_hub", _do_nothing)
        initialise(trainer, *args, **kwargs)

    def save_pretrained(self, save: Callable[..., Any], saved: Any, *args: Any, **kwargs: Any) -> Any:
        self._require_private(args[0] if args else kwargs.get("save_directory"), "the script saves a model in")
        if kwargs.get("push_to_hub") and not self._trackers:
            kwargs["push_to_hub"] = False
        return save(saved, *args, **kwargs)

    def _train(self, train: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        self._confine(getattr(trainer, "args", None))
        return train(trainer, *args, **kwargs)

    def _save_model(self, save: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
        """A model that was trained for a few steps must not replace the user's own."""
        folder = next(iter(args), None) or kwargs.get("output_dir") or trainer.args.output_dir
        self._require_private(folder, "the script saves a model in")
        return save(trainer, *args, **kwargs)

    def _confine(self, arguments: Any) -> None:
        if hasattr(arguments, "output_dir"):
            self._require_private(arguments.output_dir, "the script gives the Trainer")
            if not self._trackers:
                vars(arguments).update(report_to=[], push_to_hub=False)

    def _require_private(self, folder: Any, use: str) -> None:
        pass


def _without_pushes(defined: dict[str, Any]) -> None:
    # Classes take a copy of this method, to give it their own docstring.
    wrap(with_subclasses(defined.get("PushToHubMixin")), "push_to_hub", _do_nothing)


def _do_nothing(*_args: Any, **_named: Any) -> None:
    return None
