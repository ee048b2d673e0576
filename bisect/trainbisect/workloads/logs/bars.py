"""Names the rate of a progress bar, as tqdm, rich and Keras draw them."""

import re

from trainbisect.values.units import SECOND, read_unit
from trainbisect.workloads.logs.names import rate_name
from trainbisect.workloads.logs.numbers import Number
from trainbisect.workloads.logs.pairs import NamedNumber, Role

_BAR = re.compile(r"[0-9]{1,3}%\||[0-9]\w{0,12} \[[0-9:]{5,9}[<,]|\| [0-9]{1,9}/\? \[|[━╸╺]{3}|\[[=>.]{10}")
_LONGEST_TITLE = 100
# These bars count the steps of the training itself, and their titles change as it goes on.
_TRAINING = re.compile(r"(?i)(?:(?:train(?:ing)?|epochs?|steps?|iter(?:ation)?s?) ?)*|.*[:=|].*")
# Libraries draw these, and often only while a cache is cold.
_CHORE = re.compile(
    r"(?i)(?:(?:down|up)?loading|fetching|resolving|extracting|saving|writing|creating|casting|flattening"
    r"|generating \w+ split|map|filter|sanity|running tokenizer|grouping texts)\b.*|\S+\.\w+"
)


def bar_title(line: str) -> str | None:
    """Without its counters; None if the line is no progress bar."""
    bar = _BAR.search(line)
    if bar is None:
        return None
    title = re.sub(r"\([^()]*\)|\[[^][]*\]", " ", line[: bar.start()][-_LONGEST_TITLE:]).rstrip("0123456789.: ")
    title = " ".join(word for word in title.split() if re.match(r"[^\W\d]|.*[:=|]", word))
    return "" if _TRAINING.fullmatch(title) else title


def bar_rate(title: str, number: Number, start: int, end: int) -> NamedNumber | None:
    """Always as a rate, though a slow bar shows the seconds for each step."""
    if read_unit(number.unit).is_time:
        rate = number.in_unit(f"{number.unit.partition('/')[2]}/{SECOND}")
        if rate is None:
            return None
        number = rate
    is_chore = _CHORE.fullmatch(title) or read_unit(number.unit).of == "B"
    name = f"{title} {rate_name(number.unit)}".strip()
    return NamedNumber(name, number, start, end, Role.MENTION if is_chore else Role.PROGRESS)
