"""Reading the name before a number, and telling a metric's name from the rest of a log line."""

import functools
import re

from trainbisect.values.quantity import meaning_of
from trainbisect.values.units import read_unit

# Room for "Total train batch size (w. parallel, distributed & accumulation)" and its like.
LONGEST_NAME = 120
# More words than this before a number are a sentence, whose last words name it.
_MOST_WORDS = 6
COUNTER = r"(?:global[_ ])?(?:step|iter|iteration|epoch|batch|update|episode)"  # a regular expression

# These two match the text backwards from the separator, so that each has a single place to start.
_QUOTED_BACKWARDS = re.compile(r"""(["'])([^"'\n]+?)\\?\1""")
_WORD_BACKWARDS = r"(?:\)\()?\w(?:[\w./@\ufffd-]*\w)?"
_PHRASE_BACKWARDS = re.compile(rf"(?:(?:\)[^()\n]+\(|\][^][\n]+\[) ?)?{_WORD_BACKWARDS}(?: {_WORD_BACKWARDS})*")
_WORDS_AND_REMARK = re.compile(r"((?:[^([]|\(\))*(?:[^([ ]|\(\)))(.*)")
_AT_A_STEP = re.compile(rf"(?i) (?:at|after|for|of|on|in) {COUNTER} [0-9]{{1,12}}$")
_SENTENCE = re.compile(r"(?i)(?:^|[,;|\]] )((?:[a-z][\w-]* ){1,2}?)(?:of|on|for|over) [\w -]+$")
_UNIT_IN_NAME = re.compile(r".*[(\[]([^\s()]+)[)\]]")

_LOG_LEVEL = re.compile(
    r"TRACE|DEBUG|INFO|NOTICE|SUCCESS|WARN|WARNING|ERROR|CRITICAL|FATAL|[Ii]nfo|[Ww]arning|\w+(?:Error|Warning|Exception)"
)
_LOG_PREFIX = re.compile(rf"{_LOG_LEVEL.pattern}|[AP]M|UTC|__\w+__|.*\.py|[0-9].*[0-9Z]|[0-9]+|[IWEF][0-9]{{4}}")
_SPLIT = re.compile(r"(?i)train(?:ing)?|eval(?:uation)?|val(?:id(?:ation)?)?|dev|test")
_NEVER_A_METRIC = re.compile(
    r"(?i)(?:.*[ _./-])?(?:version|timestamp|date|datetime|pid|port|lineno|levelno)|python3?|ts|created|line"
    r"|.*\.(?:py|pyx|cc|cpp|cu|h|c|rs|go|js|txt|log|json|yaml)"
)
_HOST_OR_DEVICE = re.compile(r"(?i)cuda|cpu|gpu|xla|tpu|mps|localhost|sha256|.*\..*")
_A_MOMENT = re.compile(r"(?i)(?:^|[ _./-])(?:at|now|start|started|end|ended|finished|current|local|utc)(?:$|[ _./-])")
_A_DURATION = re.compile(r"(?i)runtime|elapsed|duration|took|eta\b|remaining|wall|total|[ _./-]time")


@functools.lru_cache(maxsize=1024)  # A log repeats the same few names.
def read_name(before: str) -> tuple[str, str] | None:
    """The name that ends this text, and the text that comes before the name."""
    before = _AT_A_STEP.sub("", before)
    backwards = before[::-1]
    if quoted := _QUOTED_BACKWARDS.match(backwards):
        name, lead = quoted[2][::-1].removesuffix("\\").strip(), before[: -quoted.end()]
    elif phrase := _PHRASE_BACKWARDS.match(backwards):
        name = _name_in(phrase[0][::-1])
        lead = before[: len(before) - len(name)]
    else:
        return None
    is_flag = lead.endswith("--")
    if is_flag or not re.search(r"[^\W\d_]", name) or _LOG_LEVEL.fullmatch(name) or _NEVER_A_METRIC.fullmatch(name):
        return None
    return name, lead


def _name_in(phrase: str) -> str:
    match = _WORDS_AND_REMARK.fullmatch(phrase)
    assert match is not None
    words: list[str] = []
    for word in reversed(match[1].split(" ")[-_MOST_WORDS:]):
        # An identifier is a whole name, but "train step_ms" and "eval step_ms" are two metrics.
        is_whole = words and "_" in words[0] and not _SPLIT.fullmatch(word)
        if is_whole or _LOG_PREFIX.fullmatch(word):
            break
        words.insert(0, word)
    return " ".join(words) + match[2] if words else ""


@functools.lru_cache(maxsize=1024)
def measured_sentence(before: str) -> str | None:
    """A name that starts with what is measured, as in "Accuracy of the network on the 10000 test images"."""
    sentence = _SENTENCE.search(before)
    if sentence is None or not meaning_of(sentence[1]).quantity:
        return None
    return " ".join(word for word in before[sentence.start(1) :].split() if not word.isdigit())


def short_name(name: str) -> str | None:
    """The last word of a name of several, by which a user is as likely to ask for it."""
    words = re.split(r"\((?!\))|\[", name)[0].split()
    if not words or words == [name] or "per" in words or "/" in words:
        return None
    return words[-1]


def unit_in(name: str) -> str:
    """The MB of "Peak memory (MB)"."""
    remark = _UNIT_IN_NAME.fullmatch(name)
    if remark is None:
        return ""
    unit = read_unit(remark[1])
    # "Loss (min)" is the least loss.
    is_unit = unit.is_rate or unit.is_memory or remark[1] == "%" or (unit.is_time and remark[1] != "min")
    return remark[1] if is_unit else ""


def rate_name(unit: str) -> str:
    """The name of a rate that has none: its unit, without a prefix that may change from run to run."""
    top, _, below = unit.partition("/")
    counted = read_unit(top)
    if counted.size != 1 or counted.unsure_prefix or not below:
        top = counted.of
    return f"{top}/{below or 's'}" if top else "rate"


def is_address(name: str, lead: str, number: str, after: str) -> bool:
    """For `name:number` with no space: whether it is a host and port, a device, or a log record's origin."""
    if lead.endswith(":") and _LOG_LEVEL.fullmatch(re.split(r"\W", lead[:-1])[-1]):
        return True  # INFO:logger:3 files
    is_origin = after.startswith((":", " -")) or (lead.endswith(("[", "|")) and after[:1] == "]")
    return number.isdigit() and (is_origin or _HOST_OR_DEVICE.fullmatch(name.split()[-1]) is not None)


def is_duration(name: str, clock: str) -> bool | None:
    """Whether hours:minutes:seconds under this name is a length of time; None where it may be the time of day."""
    if _A_MOMENT.search(name):
        return False
    hours = clock.partition(":")[0]
    # Clocks pad the hour to two digits; timedelta does not.
    return True if len(hours) != 2 or int(hours) > 23 or _A_DURATION.search(name) else None
