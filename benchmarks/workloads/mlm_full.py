"""`mlm --size full`: the run that upstream's run_mlm.py makes with bert-base-uncased on WikiText-2."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import AutoTokenizer

from . import compat, sources, training
from .masking import Vocabulary
from .mlm_recipe import Recipe
from .protocol import Request, Unavailable

# The published run's settings, and run_mlm.py's defaults where it names none.
_MODEL = "google-bert/bert-base-uncased"
_DATASET = ("Salesforce/wikitext", "wikitext-2-raw-v1")
_BATCH, _EVAL_BATCH, _EPOCHS, _LENGTH, _LEARNING_RATE = 24, 8, 3, 512, 5e-5
_LINES_PER_GROUP = 1000
# A row of 512 tokens holds about 1 GB of fp32 activations, so a batch of 24 would not fit most hosts.
_CPU_BATCH = 4


def recipe(request: Request) -> Recipe:
    train_lines, eval_lines = sources.file_text(request.data) if request.data else sources.hub_text(*_DATASET)
    name = request.model or _MODEL
    folder = sources.model_folder(name, training.weight_patterns())
    compat.check_architecture(name, sources.model_type(folder))
    tokenizer = AutoTokenizer.from_pretrained(str(folder))
    if tokenizer.mask_token_id is None:
        raise Unavailable(f"the tokenizer of {name} has no mask token", next_step="name a masked language model")
    model = compat.load_masked_lm(folder)

    length = min(_LENGTH, tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", _LENGTH))
    train_rows, eval_rows = (_rows(lines, tokenizer, length) for lines in (train_lines, eval_lines))
    batch, eval_batch = (_BATCH, _EVAL_BATCH) if request.device.is_gpu else (_CPU_BATCH, _CPU_BATCH)
    if len(train_rows) < batch or not len(eval_rows):
        raise Unavailable(
            f"the text gives {len(train_rows)} training and {len(eval_rows)} evaluation rows of {length} tokens",
            next_step=f"give --data enough for {batch} and 1 (the last twentieth of its lines is for evaluation)",
        )

    notes = [] if batch == _BATCH else [f"On a CPU the batch is {batch}, not the reference run's {_BATCH}."]
    if request.max_steps is not None and len(eval_rows) > request.max_steps * eval_batch:
        if request.wants("eval_loss", "perplexity"):
            notes.append(f"--max-steps limits evaluation to {request.max_steps * eval_batch} of {len(eval_rows)} rows.")
        eval_rows = eval_rows[: request.max_steps * eval_batch]
    steps = request.max_steps or _EPOCHS * len(train_rows) // batch
    return Recipe(
        model=model,
        # Rows are full, so nothing is padding.
        vocabulary=Vocabulary(len(tokenizer), tokenizer.mask_token_id, tuple(tokenizer.all_special_ids), padding=None),
        train_rows=_shuffled_epochs(train_rows, steps * batch),
        eval_rows=eval_rows,
        batch=batch,
        eval_batch=eval_batch,
        learning_rate=_LEARNING_RATE,
        notes=tuple(notes),
    )


def _rows(lines: list[str], tokenizer: Any, length: int) -> NDArray[Any]:
    """As run_mlm.py does it: join each group of lines, cut it into rows, and drop what is left over."""
    kept: list[int] = []
    for start in range(0, len(lines), _LINES_PER_GROUP):
        encoded = tokenizer(lines[start : start + _LINES_PER_GROUP], verbose=False)["input_ids"]
        tokens = list(itertools.chain.from_iterable(encoded))
        kept += tokens[: len(tokens) // length * length]
    return np.array(kept, dtype=np.int64).reshape(-1, length)


def _shuffled_epochs(rows: NDArray[Any], count: int) -> NDArray[Any]:
    random = np.random.RandomState(0)
    epochs = [random.permutation(len(rows)) for _ in range(count // len(rows) + 1)]
    return rows[np.concatenate(epochs)[:count]]
