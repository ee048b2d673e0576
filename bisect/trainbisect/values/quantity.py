"""What a metric measures, going by its unit and its name. Whatever is not sure is left open."""

import functools
import re
from dataclasses import dataclass
from enum import Enum

from trainbisect.values.units import TIME_UNIT, read_unit


class Quantity(Enum):
    TIME = "time"
    RATE = "rate"
    MEMORY = "memory"
    COST = "cost"  # a loss or an error
    SCORE = "score"


@dataclass(frozen=True)
class Meaning:
    quantity: Quantity | None
    reason: str  # a phrase for a report, such as 'its name has "loss"'
    is_sure: bool = True  # False where the name has more to it: the spread of a time, or the weight of a loss


def _words(pattern: str) -> re.Pattern[str]:
    """Matches whole words of a name as `_spaced` gives it."""
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


_SECOND = r"s|sec|second|ms|min|minute|h|hr|hour"
_COUNTED = r"it|its|iters|iterations|samples|examples|toks?|tokens|steps|imgs?|images|batches|frames|words|[kmgt]i?b"
_SPLIT = r"train|training|eval|evaluation|val|valid|validation|dev|test"
_TERMS = {
    Quantity.RATE: rf"per (?:{_SECOND})|(?:{_COUNTED}) (?:s|sec)|throughput|speed|bandwidth|[tfqwius]ps|tflops"
    r"|[mh]fu",
    Quantity.TIME: r"time(?! series)|timeraw|runtime|walltime|latency|duration|elapsed|ttft|tpot"
    r"|(?:milli|micro|nano)?seconds|[mun]?secs?|minutes|hours|(?:s|ms|us|ns)(?= per |$)|ms(?! ssim| marco| coco)",
    Quantity.MEMORY: r"mem|peakmem|memory|vram|rss|bytes|[kmg]i?b",
    Quantity.COST: r"loss(?! scale)|losses|perplexity|ppl|err|errors?|wer|cer|r?mse|rmsle|mae|s?mape|nll|bp[bcd]"
    r"|logloss|cross ?entropy|xent|neg(?:ative)? log likelihood|bits per \w+|brier|fid|lpips|ece|eer|edit distance"
    r"|nonfinite|compilations|mixed matmuls|matmul bits",
    Quantity.SCORE: r"loss scale|speedup|accuracy|accuracies|acc\d*|f1|(?:sacre)?bleu\d?|rouge\w*|meteor|chrf"
    r"|recall|precision|auc|auroc|auprc|rewards?|m?iou|dice|jaccard|exact match|mean ap|m?ap\d+|ndcg|mrr|psnr|ssim"
    r"|mcc|matthews correlation|pearsonr?|spearmanr?|r2|pass \d+|(?:success|win) rate|(?:bert|clip|inception) ?score",
}
_TERM = _words("|".join(f"(?P<{quantity.name}>{pattern})" for quantity, pattern in _TERMS.items()))
# Words that say which value it is, and not what it measures.
_PLAIN = _words(rf"{_SPLIT}|mean|avg|average|median|best|final|last|total|overall|macro|micro|epoch|step|top\d*|\d+")
# Scores only where nothing else stands beside them: `val_map` and `score`, but not `device_map` or `anomaly_score`.
_SCORE_IF_ALONE = _words(r"score|map|ap|em")
_NEVER_JUDGED = _words(r"std|stdev|stddev|stderr|remaining|eta")
_CHANGES_THE_MEANING = _words(r"free|avail(?:able)?|headroom|improvement|saved|savings?|efficiency|util\w*")
_AFTER_THE_TERM = _words(
    r"var|variance|ratio|drop|gain|reduction|decrease|degradation|margins?|left|norm|scaling"
    r"|factor"
)
_DIFFERENCE = _words(r"delta|(?<=\S )(?:diff|difference|gap|change|increase)(?= \d|$)")
_NEGATED = _words(r"neg|negative|negated|minus|inverse")
_COMPLEMENT = re.compile(r"(?<![a-z0-9@.-])1 ?- ?(?=(\w+))")
_LONGER_IS_BETTER = _words(r"survival|alive|(?:to|between) failures?")
_OF_THE_WORSE_ANSWER = _words(r"rejected")
# As in `time/iterations`, where a logger groups its counters under "time".
_GROUPED_COUNT = re.compile(r"(?i)time/(?:\w*_)?(?:(?:time)?steps|iterations|episodes|epochs|updates)")
_UNWANTED = _words(r"errors?|failures?|faults?|misses|drops|retries")
_PREPOSITION = _words(r"to|until|of|per|at|for|on|in|after|before|by|with|without")
_COUNT_UNTIL = re.compile(r"(?:steps|epochs|iters|iterations|samples|tokens) (?:to|until) ")
_SETTING = re.compile(
    r"(?:.* )?(?:lr|learning rate|seed|batch size|micro batch|bs|bsz|block size|vocab size|hidden size|world size"
    r"|seq(?:uence)? len(?:gth)?|weight decay|wd|momentum|dropout|beta ?[12]|eps|epsilon|warmup(?: \w+)?(?<!time)"
    r"|(?:grad|gradient) (?:acc|accum|accumulation|clip)(?: steps)?|(?:acc|accum|accumulation|optimization) steps"
    r"|(?:local|global|node) rank|(?:mixed|half|matmul) precision|v num|log every(?: \w+)*"
    r"|(?:max|num|n) (?:train )?(?:epochs|steps|iters|workers|layers?|heads?|embd|gpus|devices|nodes|classes|threads)"
    r"|(?:eval|save|logging|decay) (?:steps|iters)"
    r"|weight|coef|coeff|coefficient|lambda|threshold|limit|budget|timeout|patience|tolerance|interval)"
    r"|rank|epochs|workers|target (?:loss|acc|accuracy)"
)


@functools.lru_cache(maxsize=1024)
def is_setting(name: str) -> bool:
    """Whether the name is of something that one chooses for a run, such as `grad_acc` or `loss_weight`."""
    spaced = _spaced(name.partition("(")[0])
    return _SETTING.fullmatch(spaced) is not None and not _is_measured_for_a_setting(spaced)


@functools.lru_cache(maxsize=1024)
def is_loss(name: str) -> bool:
    return meaning_of(name) == Meaning(Quantity.COST, 'its name has "loss"')


@functools.lru_cache(maxsize=1024)
def is_gradient_norm(name: str) -> bool:
    return re.search(r"(?<!\S)g(?:rad(?:ient)?)? ?norm(?!\S)", _spaced(name)) is not None


def _is_measured_for_a_setting(spaced: str) -> bool:
    """As in "time per interval", "loss at threshold" and `warmup_seconds`."""
    preposition = _PREPOSITION.search(spaced)
    if preposition and _TERM.search(spaced[: preposition.start()]):
        return True
    return "warmup" in spaced and _TERM.search(spaced) is not None


@functools.lru_cache(maxsize=4096)
def meaning_of(name: str, unit: str = "") -> Meaning:
    """A unit says more than a name: `speed: 12 ms` is a time."""
    spaced = _spaced(name)
    meaning = _by_unit(unit) or _by_name(name, spaced)
    if meaning.quantity is None:
        return meaning
    if is_setting(name):
        return Meaning(None, "its name is that of a setting")
    if doubt := _doubt(spaced, unit, meaning.quantity):
        return _unsure(meaning.quantity, doubt[0])
    return meaning


def _doubt(spaced: str, unit: str, quantity: Quantity) -> re.Match[str] | None:
    if quantity is Quantity.TIME:  # "free time", of a call to free(), is a time like any other, but "time saved" is not
        term = _TERM.search(spaced)
        after = term and _CHANGES_THE_MEANING.search(spaced, term.end())
        return _NEVER_JUDGED.search(spaced) or _LONGER_IS_BETTER.search(spaced) or after
    if quantity is Quantity.SCORE and (rejected := _OF_THE_WORSE_ANSWER.search(spaced)):
        return rejected
    unwanted = _UNWANTED.search(f"{spaced} {_spaced(unit)}") if quantity is Quantity.RATE else None
    return _NEVER_JUDGED.search(spaced) or _CHANGES_THE_MEANING.search(spaced) or unwanted


def _unsure(quantity: Quantity, word: str) -> Meaning:
    return Meaning(quantity, f'"{word.strip()}" leaves open which way is better', is_sure=False)


def _by_unit(text: str) -> Meaning | None:
    unit = read_unit(text)
    if unit.is_time:
        return Meaning(Quantity.TIME, "its unit is a time")
    if unit.is_rate:
        return Meaning(Quantity.RATE, "its unit is a rate")
    return Meaning(Quantity.MEMORY, "its unit is a size in bytes") if unit.is_memory else None


def _by_name(name: str, spaced: str) -> Meaning:
    if _GROUPED_COUNT.fullmatch(name) or (
        _COUNT_UNTIL.search(spaced) and not _TERM.search(spaced.partition(" to ")[0])
    ):
        return Meaning(None, "its name is that of a count")
    terms = _deciding_terms(spaced)
    if not terms:
        alone = _SCORE_IF_ALONE.fullmatch(_PLAIN.sub("", spaced).strip())
        if score := re.search(r"(?<![a-z])mAP(?![a-z])", name) or alone:
            return Meaning(Quantity.SCORE, f'its name has "{score[0]}"')
        return Meaning(None, "neither its name nor its unit tells")
    term = _head(terms)
    if term is None:
        return Meaning(None, f'its name has both "{terms[0][0]}" and "{terms[-1][0]}"')
    # A difference in time or memory is what something took.
    other = None if term.lastgroup in ("TIME", "MEMORY") else _DIFFERENCE.search(spaced)
    other = other or _AFTER_THE_TERM.search(term.string, term.end())
    if term.lastgroup in ("COST", "SCORE"):
        other = other or _NEGATED.search(spaced[: term.start()]) or _complement(name)
    if other:
        return _unsure(_quantity(term), other[0])
    is_rate = re.fullmatch(rf"per .*|(?:{_COUNTED}) (?:s|sec)", term[0])
    return Meaning(_quantity(term), "its name is that of a rate" if is_rate else f'its name has "{term[0]}"')


def _complement(name: str) -> re.Match[str] | None:
    """As in `1-acc`, and not in `top-1-acc` or `1-shot accuracy`."""
    one = _COMPLEMENT.search(name.lower())
    return one if one and _TERM.match(_spaced(one[1])) and "top" not in name.lower() else None


def _deciding_terms(spaced: str) -> list[re.Match[str]]:
    """Those before a preposition, as in `time_to_accuracy`, unless the name goes on to a rate or ends in a unit."""
    terms = list(_TERM.finditer(spaced))
    if rates := [term for term in terms if term[0].startswith("per ")]:
        return rates
    if terms and re.fullmatch(rf"{TIME_UNIT}|[kmg]i?b|bytes", terms[-1][0]) and terms[-1].end() == len(spaced):
        # A bare "s" may as well stand for "small".
        return terms if terms[-1][0] == "s" and _quantity(terms[0]) is Quantity.SCORE else terms[-1:]
    for preposition in _PREPOSITION.finditer(spaced):
        if before := list(_TERM.finditer(spaced[: preposition.start()].rstrip())):
            return before
    return terms


def _head(terms: list[re.Match[str]]) -> re.Match[str] | None:
    """The term that the others only qualify: the loss of `reward_model_loss`, and of `loss/reward_model`."""
    first, last = terms[0], terms[-1]
    ends_the_name = not _PLAIN.sub("", last.string[last.end() :]).strip()
    if ends_the_name and _quantity(last) is not Quantity.SCORE:
        return last
    if len({_quantity(term) in (Quantity.RATE, Quantity.SCORE) for term in terms}) == 1:
        return last
    return first if first[0] == "loss" and not re.match(r"acc|prec", last[0]) else None


def _quantity(term: re.Match[str]) -> Quantity:
    return Quantity[str(term.lastgroup)]


def _spaced(name: str) -> str:
    """The name's words in lower case, with "per" for a slash that divides and none for one that groups."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    name = re.sub(rf"(?<![a-z])(time|{_SPLIT}|perf) ?/ ?(?=(?:{_SECOND})(?![a-z]))", r"\1 ", name)
    name = re.sub(r"(?<![a-z])(s|sec|seconds|ms|us|ns) ?/ ?(?=[a-z])(?<!/s/)(?<!/sec/)", r"\1 per ", name)
    name = re.sub(r"/ ?(?=(?:s|sec|second)(?![a-z]|[ _-][a-z]))", " per ", name)
    name = re.sub(r"(?<=[a-z]s) ?/ ?(?=(?:min|minute|hour)$)(?<!loss/)(?<!rewards/)", " per ", name)
    return " ".join(re.findall(r"[a-z0-9]+", name))
