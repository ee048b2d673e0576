"""Whether a name and its value make a secret. In training code most tokens and keys are none."""

import re
from functools import lru_cache

# Every name that can be a secret's holds one of these.
KEYWORD = re.compile(r"(?i)token|secret|pass|pw|key|cred|auth|cookie|bearer|jwt|pat(?![a-z])")

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These three match a name whose parts are in lower case, each with "_" before it.
_ALWAYS = re.compile(
    r"pass_?(?:word|wd|phrase)(?:_|$)|secrets?(?:_|$)|_cred(?:ential)?s?$|_authorization$|_cookie$|_[a-z]+_pwd?$"
    r"|_(?:api|access|secret|private|auth|license|account|subscription|signing|encryption|master|client|app|wandb"
    r"|openai|anthropic|comet|neptune|hf|hub|aws)_?keys?(?:_|$)|_(?:api|access|auth|hf|hub)_?tokens?$"
)
_UNLESS_A_NUMBER = re.compile(
    r"(?:token|_pass|_pwd?|_pat|_auth|_bearer|_jwt)(?:_(?:read|write|ro|rw|prod|dev|test|ci|value|str|string|b))?$"
)
_NEVER = re.compile(
    r"^_no_|_(?:file|path|dir|name|env|var|stdin|len|length|type|error|exception|warning)$"
    r"|_(?:[be]os|eo[dtm]|pad|padding|unk|sep|cls|mask|stop|start|end|special|image|video|audio|blank|delimiter|prefix"
    r"|suffix|placeholder|initializer|class|instance|per|next|last|first|max|min|num|new|sub|unknown|unexpected)_?token$"
    r"|_(?:forward|backward|first|second|single|one|two|multi|per|low|high)_pass$|_(?:cache|public)_key$"
)
# A switch, a reference to a secret that is kept elsewhere, or a line of code in a traceback.
_NO_VALUE = re.compile(
    r"(?i:true|false|none|null|yes|no|on|off)|\*+|\$[A-Z_][A-Z\d_]*|\$[({].{0,80}|\{\w*\}?|[\[{(|>]|\S{1,200}\.(?:py|sh)"
    r"|(?:self|args|os|config|cfg)\.[a-z_]+(?:[(\[].{0,80})?|token"
)
_NUMBER_OR_MARKUP = re.compile(r"[-+]?(?:\d{1,5}|\d*\.\d+|nan|inf)(?:e[-+]?\d+)?(?:%|m?s)?|<.{0,40}>|\[[A-Z]+\]?|.")
_RUN = re.compile(r"[A-Za-z\d]{10,}")
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
# Names hold digits too, as in Wav2Vec2ForPreTraining, but seldom in three places.
_FEWEST_NUMBERS, _SHORTEST_GENERATED = 3, 16


def is_secret(name: str, value: str) -> bool:
    parts = _parts(name)
    if not value or _NEVER.search(parts) or is_no_value(value):
        return False
    if _ALWAYS.search(parts):
        return True
    if _UNLESS_A_NUMBER.search(parts) or (name.isupper() and name.endswith("_KEY")):
        return name != "PWD" and not _NUMBER_OR_MARKUP.fullmatch(value)
    return bool(re.search(r"_token(?:_|$)|_keys?$", parts)) and looks_random(value)


def is_plainly_secret(name: str, value: str) -> bool:
    """Whatever stands around it, and however ordinary the value: a password, but not a token, which may be a word."""
    return is_secret(name, value) and bool(_ALWAYS.search(_parts(name))) and not _NUMBER_OR_MARKUP.fullmatch(value)


def names_a_secret(name: str) -> bool:
    """Unlike `run_key`, whose value has to tell."""
    return is_secret(name.lower() if name.isupper() else name, "a word")


def is_no_value(value: str) -> bool:
    return _NO_VALUE.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Unlike a word, a number, a path or the name of a model."""
    if value.startswith(("/", "./", "~")):
        return False
    return bool(_UUID.search(value)) or any(not (run.isalpha() or run.isdigit()) for run in _RUN.findall(value))


def is_generated(value: str) -> bool:
    """Stricter than `looks_random`: it is a key or a digest, and no name such as imagenet21k."""
    runs = (run for run in _RUN.findall(value) if len(run) >= _SHORTEST_GENERATED)
    mixed = any(len(re.findall(r"\d+", run)) >= _FEWEST_NUMBERS for run in runs)
    return looks_random(value) and (mixed or bool(_UUID.search(value)))


@lru_cache(maxsize=1024)
def _parts(name: str) -> str:
    return "".join(f"_{part.lower()}" for part in _PART.findall(name))
