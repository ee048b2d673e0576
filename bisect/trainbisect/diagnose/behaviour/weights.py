"""Compares the dtypes of the weights of two sides' models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from trainbisect.values.records.explanation import Aspect, Difference

WeightDtypes = Mapping[str, Mapping[str, str]]  # by the class of a module, and the name of a parameter in it


def weight_differences(good: WeightDtypes, bad: WeightDtypes) -> Iterator[Difference]:
    """For the model that holds the most changes, and so holds the others."""
    changes = {model: _changes(good[model], bad[model]) for model in bad if model in good}
    model = max(changes, key=lambda each: (sum(map(len, changes[each].values())), len(bad[each])), default="")
    for (before, after), names in changes.get(model, {}).items():
        summary = (
            f"{len(names)} of the {len(bad[model])} weights of {model} {'are' if len(names) > 1 else 'is'} now {after} "
            f"in place of {before}, starting with {names[0]}."
        )
        yield Difference(Aspect.DTYPE, summary, before, after, names[0].rpartition(".")[0])


def _changes(good: Mapping[str, str], bad: Mapping[str, str]) -> dict[tuple[str, str], list[str]]:
    names = defaultdict(list)
    for name, dtype in bad.items():
        if good.get(name, dtype) != dtype:
            names[good[name], dtype].append(name)
    return names
