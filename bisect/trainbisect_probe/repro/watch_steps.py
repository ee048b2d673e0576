"""Notes the time, the loss and the loss scale of each PyTorch training step, and can end the training early.

repro.sh has Python import this at start-up, so the training script needs no edit. measure.py reads what it writes.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Callable


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Calls of that method go to `around(method, ...)`."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(method, *args, **kwargs)

    setattr(owner, name, wrapper)


class StepWatcher:
    """A step is the backward passes up to an update by the first optimizer."""

    def __init__(self, folder: str, steps: int, go_on: bool) -> None:
        self.folder, self.last_step, self.go_on = Path(folder), steps, go_on
        self.step, self.scale = 0, 1.0
        self.losses: list[float] = []
        self.optimizer: Any = None
        self.watched_classes: set[type] = set()

    def watch_torch(self, torch: Any) -> None:
        wrap(torch.Tensor, "backward", self.backward)
        wrap(torch.optim.Optimizer, "__init__", self.new_optimizer)
        scaler = getattr(getattr(torch, "amp", None), "GradScaler", None) or torch.cuda.amp.GradScaler
        wrap(scaler, "scale", self.scale_loss)
        wrap(scaler, "step", self.scaled_update)

    def watch_trainer(self, callbacks: Any) -> None:
        def on_step_end(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            control = method(*args, **kwargs)
            control.should_training_stop |= self.go_on and 0 < self.last_step <= self.step
            return control

        wrap(callbacks.CallbackHandler, "on_step_end", on_step_end)

    def backward(self, method: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Any:
        if 0 < self.last_step <= self.step:  # only now, so that the script could log its last step
            (self.folder / "stopped").touch()
            time.sleep(0.5)  # for measure.py to end the command, before a shell goes on to its next line
            os._exit(0)  # a script may catch an exception
        result = method(loss, *args, **kwargs)
        if loss.numel() == 1:
            self.losses.append(loss.item() / self.scale if self.scale else float("nan"))
        return result

    def new_optimizer(self, method: Callable[..., Any], optimizer: Any, *args: Any, **kwargs: Any) -> None:
        method(optimizer, *args, **kwargs)
        self.optimizer = None  # a new training may begin
        if type(optimizer) not in self.watched_classes:
            self.watched_classes.add(type(optimizer))
            wrap(type(optimizer), "step", self.update)

    def scale_loss(self, method: Callable[..., Any], scaler: Any, *args: Any, **kwargs: Any) -> Any:
        self.scale = scaler.get_scale()
        return method(scaler, *args, **kwargs)

    def update(self, method: Callable[..., Any], optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(optimizer, *args, **kwargs)
        self.optimizer = self.optimizer or optimizer
        if optimizer is self.optimizer:
            self.end_step()
        return result

    def scaled_update(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """After an overflow the scaler leaves the optimizer out, and that is a step too."""
        result = method(*args, **kwargs)
        self.end_step()
        return result

    def end_step(self) -> None:
        if not self.losses:
            return
        self.step += 1
        cuda = sys.modules["torch"].cuda
        gpu_bytes = cuda.max_memory_allocated() if cuda.is_initialized() else 0
        step = {"time": time.monotonic(), "loss": sum(self.losses), "scale": self.scale, "gpu_bytes": gpu_bytes}
        self.losses = []
        if os.environ.get("RANK", "0") == "0":
            with (self.folder / "steps").open("a") as file:
                print(json.dumps(step), file=file)


class AfterImport:
    """Acts once the script has imported a module. To import it sooner could change what the script does."""

    def __init__(self, name: str, act: Callable[[Any], None]) -> None:
        self.name, self.act, self.is_looking = name, act, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.is_looking:
            return None
        self.is_looking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_looking = False
        if spec is not None:
            wrap(spec.loader, "exec_module", self.execute)
        return spec

    def execute(self, method: Callable[[Any], None], module: Any) -> None:
        method(module)
        self.act(module)


if "REPRO_WATCH" in os.environ:
    watcher = StepWatcher(**json.loads(os.environ["REPRO_WATCH"]))
    sys.meta_path.insert(0, AfterImport("torch", watcher.watch_torch))
    sys.meta_path.insert(0, AfterImport("transformers.trainer_callback", watcher.watch_trainer))
