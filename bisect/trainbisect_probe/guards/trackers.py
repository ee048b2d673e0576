"""Keeps experiment trackers off, whatever mode or address the script gives them.

The tool turns them off with variables. A script can overrule those, in its environment or with an argument.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap, wrap_function


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    trackers = _Trackers(options["variables"])
    trackers.restore_variables()  # a shell script may have exported its own
    once_imported("wandb", trackers.wandb)
    once_imported("swanlab", trackers.swanlab)
    once_imported("neptune", trackers.neptune)
    once_imported("comet_ml", trackers.comet)
    once_imported("clearml", _keep_clearml_offline)
    once_imported("mlflow.tracking._tracking_service.utils", trackers.mlflow_addresses)
    once_imported("mlflow.tracking._model_registry.utils", trackers.mlflow_addresses)
    once_imported("mlflow.store.tracking.file_store", trackers.mlflow_store)
    once_imported("transformers.training_args", _quiet_arguments)
    once_imported("transformers.trainer", _quiet_trainer)


class _Trackers:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    def restore_variables(self) -> None:
        os.environ.update({name: value for name, value in self._variables.items() if os.environ.get(name) != value})

    def wandb(self, wandb: dict[str, Any]) -> None:
        wrap_function(wandb, "init", self._forcing(mode="disabled"))
        for name in ("login", "setup"):
            wrap_function(wandb, name, self._forcing())

    def swanlab(self, swanlab: dict[str, Any]) -> None:
        wrap_function(swanlab, "init", self._forcing(mode="disabled"))

    def neptune(self, neptune: dict[str, Any]) -> None:
        in_memory = self._forcing(mode="debug")

        def connect(initialise: Callable[..., None], *args: Any, **kwargs: Any) -> None:
            if kwargs.get("mode") == "read-only":
                initialise(*args, **kwargs)
            else:
                in_memory(initialise, *args, **kwargs)

        wrap([neptune.get(name) for name in ("Run", "Model", "ModelVersion", "Project")], "__init__", connect)

    def comet(self, comet: dict[str, Any]) -> None:
        wrap_function(comet, "start", self._forcing(online=False))
        wrap([comet.get("Experiment")], "__init__", self._forcing(disabled=True))

    def mlflow_addresses(self, module: dict[str, Any]) -> None:
        """Every client asks these, whether its address came from an argument, a variable or `set_tracking_uri`."""
        for name in ("get_tracking_uri", "_resolve_tracking_uri", "get_registry_uri", "_resolve_registry_uri"):
            if getattr(module.get(name), "__module__", None) == module["__name__"]:
                wrap_function(module, name, self._own_store)

    def mlflow_store(self, module: dict[str, Any]) -> None:
        # An experiment may name a bucket for its artifacts, even in a store that is a folder.
        wrap([module.get("FileStore")], "create_experiment", self._forcing(artifact_location=None))

    def _own_store(self, *_args: Any, **_kwargs: Any) -> str:
        self.restore_variables()
        return self._variables["MLFLOW_TRACKING_URI"]

    def _forcing(self, **forced: object) -> Callable[..., Any]:
        """Makes a call with the tool's variables, and with these arguments in place of the script's."""

        def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            import inspect  # not before the tracker has

            self.restore_variables()
            by_position = list(inspect.signature(function).parameters)[: len(args)]
            positional = [forced.get(name, value) for name, value in zip(by_position, args)]
            named = {name: value for name, value in {**kwargs, **forced}.items() if name not in by_position}
            return function(*positional, *args[len(positional) :], **named)

        return call


def _keep_clearml_offline(clearml: dict[str, Any]) -> None:
    task: Any = clearml.get("Task")
    if hasattr(task, "set_offline"):
        task.set_offline(True)  # it reads its variable as it loads, and the script may have changed that
        task.set_offline = staticmethod(lambda offline_mode=False: None)


def _quiet_arguments(module: dict[str, Any]) -> None:
    def make(post_init: Callable[..., None], arguments: Any, *args: Any, **kwargs: Any) -> None:
        _report_to_none(arguments)
        post_init(arguments, *args, **kwargs)

    wrap([module.get("TrainingArguments")], "__post_init__", make)


def _quiet_trainer(module: dict[str, Any]) -> None:
    def make(initialise: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
        # Again, since the script may have changed the arguments since it made them.
        _report_to_none(kwargs.get("args", args[1] if len(args) > 1 else None))
        initialise(trainer, *args, **kwargs)

    wrap([module.get("Trainer")], "__init__", make)


def _report_to_none(arguments: Any) -> None:
    """The Trainer knows more trackers than this file does.

    Its pushes would be stopped anyway, but they hash each checkpoint in the background while steps are timed.
    """
    if hasattr(arguments, "report_to"):
        vars(arguments).update(report_to=[], push_to_hub=False)
