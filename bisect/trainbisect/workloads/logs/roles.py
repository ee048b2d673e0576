"""Tells the results of a run from the other numbers that it prints: its configuration, paths, warnings and hardware."""

import re

from trainbisect.values.quantity import is_setting
from trainbisect.workloads.logs.pairs import NamedNumber, Role

_CONFIG = r"(?i:config(?:uration)?s?|cfg|arg(?:ument)?s|hparams|hyper[-_ ]?param(?:eter)?s|options|settings|flags)"
_MENTIONS_CONFIG = re.compile(r"config|cfg|arg|param|options|settings|flags|namespace")
_CONFIG_OBJECT = re.compile(rf"""(?:{_CONFIG}|Namespace)["']?(?:(?=\()|(?: ?[:=] ?| )(?=\{{)|[:=] ?\w{{0,40}}(?=\())""")
_BRACKET = re.compile(r"""[({\[]|[)}\]]|"[^"]{0,200}"|'[^']{0,200}'""")
# The Trainer's arguments are not indented, but each ends with a comma.
_INSIDE_AN_OBJECT = re.compile(r"""[\s"')}\]]|\w{1,80}=.*,$|$""")
_CONFIG_IN_A_LINE = re.compile(rf"(?<![a-z]){_CONFIG}: {{1,8}}(?=\w{{1,40}} ?[:=])")
_HEADING = re.compile(rf"(?<![a-z]){_CONFIG}(?: ?:| ?[-=*#]{{3,80}}) {{0,80}}$")
_ENTRY = re.compile(r"[\w.-]{1,80} {0,80}[:=]|- |#")

# A warning, an error, or a layer of a printed model.
_REMARK = re.compile(r"[a-z](?:Warning|Error|Exception): |^ {2,80}\(\w{1,80}\): [\w ]{1,80}\(")
_MAY_QUOTE = re.compile(r"[`/\\]|\.[a-z]{2}")
_FILE_ENDING = r"\.(?:ckpt|pth?|bin|safetensors|h5|pkl|np[yz]|onnx|jsonl?|ya?ml|csv|txt|log|png|tar|parquet)\b"
_REST_OF_A_PATH = re.compile(rf"""[^\s"',;|]{{0,200}}(?:{_FILE_ENDING}|/(?![^\s"',]))""")
_START_OF_A_PATH = re.compile(r"(?:[~.]{0,2}/|[A-Z]:\\|\w{1,8}://)")
_LONGEST_PATH = 200
_HARDWARE = re.compile(r"(?i) (?:[a-z]{3} )?(?:[cghint]pus?|cores?|devices?|workers?|threads?|process(?:es)?|nodes?)\b")
_HARDWARE_COUNT = re.compile(r"(?i)(?:.* )?(?:using|found|available|detected)")
_RESULTS = re.compile(r"(?i)result|metrics|summary|final")
_LEARNING_RATE = re.compile(r"(?i).*(?:lr|rate)")


class Roles:
    """Is given every line in turn, since a printed configuration takes many."""

    def __init__(self) -> None:
        self._depth = 0  # of the brackets of a printed configuration
        self._entries: int | None = None  # how many have followed a heading such as "Config:"
        self._is_indented = False

    def assign(self, line: str, pairs: list[NamedNumber]) -> None:
        may_be_config = _MENTIONS_CONFIG.search(line.lower()) is not None
        is_an_entry = self._entries is not None and self._continues_entries(line)
        if may_be_config and _HEADING.search(line):
            self._entries = 0
        if may_be_config or self._depth:
            self._mark_objects(line, pairs)
        if pairs:
            _mark_mentions(line, pairs)
            heading = _CONFIG_IN_A_LINE.search(line) if may_be_config else None
            _mark_settings(line, pairs, 0 if is_an_entry else heading.end() if heading else len(line))

    def _continues_entries(self, line: str) -> bool:
        if not line.strip() and not self._entries:
            return False
        is_indented = line[:1] in (" ", "\t")
        if not self._entries:
            self._is_indented = is_indented
        goes_on = is_indented or (not self._is_indented and _ENTRY.match(line) is not None)
        self._entries = (self._entries or 0) + 1 if goes_on else None
        return goes_on

    def _mark_objects(self, line: str, pairs: list[NamedNumber]) -> None:
        if not _INSIDE_AN_OBJECT.match(line):  # a log may never close its brackets
            self._depth = 0
        position, waiting = 0, pairs[::-1]
        while position < len(line):
            if not self._depth:
                opening = _CONFIG_OBJECT.search(line, position)
                if opening is None:
                    return
                position = opening.end()
            start, position = position, self._end_of_object(line, position)
            while waiting and waiting[-1].start < position:
                if (pair := waiting.pop()).start >= start:
                    pair.role = Role.MENTION

    def _end_of_object(self, line: str, start: int) -> int:
        for bracket in _BRACKET.finditer(line, start):
            self._depth += (bracket[0] in "({[") - (bracket[0] in ")}]")
            if self._depth <= 0:
                return bracket.end()
        return len(line)


def _mark_mentions(line: str, pairs: list[NamedNumber]) -> None:
    remark = _REMARK.search(line)
    may_quote = "=" in line and _MAY_QUOTE.search(line)
    for pair in pairs:
        counts_hardware = (
            pair.text.isdigit() and _HARDWARE.match(line, pair.end) and _HARDWARE_COUNT.fullmatch(pair.name)
        )
        if counts_hardware or (remark and pair.start > remark.start()) or (may_quote and _is_quoted(line, pair)):
            pair.role = Role.MENTION


def _is_quoted(line: str, pair: NamedNumber) -> bool:
    """Whether it is part of a path, or of code between backticks."""
    before = line[max(pair.start - _LONGEST_PATH, 0) : pair.start]
    if not before.endswith("="):
        return False
    word = re.split(r"""[\s"',;|(]""", before)[-1]
    if word.startswith("`") or _START_OF_A_PATH.match(word) or "=/" in word or _REST_OF_A_PATH.match(line, pair.end):
        return True
    return "/" in word and re.match(r"/[^\W\d]\w*(?![\w=/])", line[pair.end : pair.end + _LONGEST_PATH]) is not None


def _mark_settings(line: str, pairs: list[NamedNumber], start: int) -> None:
    """By their names; and from `start` on, or among mostly settings, all that are not measurements."""
    settings = [pair for pair in pairs if is_setting(pair.name)]
    if not settings and start > pairs[-1].start:
        return
    has_a_measurement = any(pair.is_measured for pair in pairs)
    if len(settings) > len(pairs) / 2 and not has_a_measurement and not _RESULTS.search(line, 0, pairs[0].start):
        start = 0
    # Beside a loss, the learning rate is part of what a step reports.
    chosen = [pair for pair in settings if not (has_a_measurement and _LEARNING_RATE.fullmatch(pair.name))]
    for pair in (*chosen, *(pair for pair in pairs if pair.start >= start and not pair.is_measured)):
        pair.role = min(pair.role, Role.SETTING)
