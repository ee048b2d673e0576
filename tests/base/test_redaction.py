import pickle
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.spellings import ANY_VALUE, HARMLESS, ONE_WORD, words_of
from trainbisect.base.errors import RevisionSetupError
from trainbisect.base.redaction import command_text, has_credentials, redact, redact_source, without_credentials


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://u:p@ss@host/a@b", "https://host/a@b"),
        ("https://u:p/ss@host/a", "https://host/a"),
        ("https://host:80/a@b", "https://host:80/a@b"),
        ("u:pass@host/a", "host/a"),
        ("ssh://git:p@host/a", "ssh://git@host/a"),
        ("git@host:a/b.git", "git@host:a/b.git"),
        ("https://host/a?private_token=abc", "https://host/a"),
    ],
)
def test_credentials_are_dropped_from_urls(url, shown):
    assert without_credentials(url) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("cannot fetch https://u:p/ss@host/a", "cannot fetch https://host/a"),
        ("--repo ssh://git@host/a", "--repo ssh://git@host/a"),
        ("https://host/a?private_token=abc", "https://host/a?private_token=***"),
        ("--hub_token abc --max_tokens 512", "--hub_token *** --max_tokens 512"),
    ],
)
def test_text_loses_the_same_credentials_as_an_address(text, shown):
    assert redact(text) == shown


@given(st.text("az_%3${}+[;\x1b取", max_size=30))
def test_a_password_is_hidden_whatever_comes_before_its_address(before):
    assert redact(f"{before}https://bob:secret@host/a") == f"{before}https://host/a"


def test_an_error_holds_no_credentials_and_survives_the_trip_from_a_cluster():
    error = pickle.loads(pickle.dumps(RevisionSetupError("no https://u:p@host/a", "--token abc", next_step="again")))
    assert (type(error), str(error)) == (RevisionSetupError, "no https://host/a\n  --token ***\n  try: again")


@pytest.mark.parametrize(
    ("spelling", "secret"),
    [(each, "madeup") for each in ANY_VALUE + ONE_WORD] + [(each, "madeup, open sesame!") for each in ANY_VALUE],
)
def test_a_secret_is_hidden_in_a_command_and_wherever_it_is_repeated(spelling, secret):
    words = ["run", *words_of(spelling, secret), "--last"]
    shown = command_text(words)
    assert len(shlex.split(shown)) == len(words)
    assert command_text(shlex.split(shown)) == shown
    for text in (shown, redact(shlex.join(words), words), redact(repr(words), words)):
        assert "madeup" not in text
        assert "sesame" not in text
        assert "--last" in text


@pytest.mark.parametrize("spelling", ANY_VALUE + ONE_WORD)
def test_a_spelling_is_known_in_a_log_with_no_command_to_go_by(spelling):
    assert "madeup" not in redact("+ " + spelling.replace("SECRET", "madeup"))


@pytest.mark.parametrize("spelling", HARMLESS)
def test_what_only_looks_like_a_secret_stays_whole(spelling):
    words = words_of(spelling)
    assert command_text(words) == shlex.join(words)
    assert redact(spelling) == spelling


@pytest.mark.parametrize(
    "line",
    [
        "KeyError: 'weights'",
        "tokenize.TokenError: EOF in multi-line statement",
        "ValueError: the token is not in the vocabulary",
        "ValueError: Asking to pad but the tokenizer does not have a padding token. Set `tokenizer.pad_token = x`",
        "    model = from_pretrained(name, token=args.token)",
        "Basic usage: give a Bearer token",
        "pass: 0.25 loss: 3",
        "hf_hub_download failed in sk-learn-compatible-estimators",
    ],
)
def test_an_ordinary_error_stays_readable(line):
    assert redact(line) == line


@pytest.mark.parametrize("prefix", ["hf_", "ghp_", "github_pat_", "glpat-", "sk-proj-", "xoxb-", "AIza", "wandb_v1_"])
def test_a_token_is_known_by_its_prefix_even_in_source_code(prefix):
    assert redact_source(f'token = tokens[0] or "{prefix}{"MadeUp0" * 5}"') == 'token = tokens[0] or "***"'


def test_a_short_password_does_not_blank_out_longer_words():
    assert redact("rain in training", ["--password", "rain"]) == "*** in training"


def test_variables_are_judged_by_the_same_names(monkeypatch):
    variables = {"MYSQL_PWD": "made-up-one", "DB_URL": "db://a:made-up-two@host", "EOS_TOKEN": "<|endoftext|>"}
    for name, value in {**variables, "PWD": "/home/someone"}.items():
        monkeypatch.setenv(name, value)
    assert redact("made-up-one made-up-two <|endoftext|> /home/someone") == "*** *** <|endoftext|> /home/someone"


def test_the_names_of_packages_are_no_credentials():
    assert not has_credentials("google-auth==2.0\nsecret==1\ntoken @ https://host/token.whl")


@settings(max_examples=300)
@given(st.data())
def test_any_command_loses_its_secrets_and_nothing_else(data):
    spelling = data.draw(st.sampled_from(ANY_VALUE + ONE_WORD))
    alphabet = "abXY019_-+." + " /@:=,;&!#%é()" * (spelling in ANY_VALUE and "\n" not in spelling)
    secret = f"Qq{data.draw(st.text(alphabet, min_size=2, max_size=20))}Zz"
    harmless = st.lists(st.sampled_from(HARMLESS).map(words_of), max_size=3)
    before, after = ([word for each in data.draw(harmless) for word in each] for _ in range(2))
    words = ["run", *before, *words_of(spelling, secret), *after]
    shown = shlex.split(command_text(words))
    assert shown[1 : 1 + len(before)] + shown[len(shown) - len(after) :] == before + after
    for text in (" ".join(shown), redact(f"Error: {words!r}", words)):
        assert "Qq" not in text
        assert "Zz" not in text
    if spelling in ANY_VALUE:
        assert redact(f"ValueError: {secret} was refused", words) == "ValueError: *** was refused"


# No time is asserted. Work that grew with the square of the length would take hours, and meet the suite's timeout.
@pytest.mark.parametrize(
    "piece",
    ["a", "a:", "a=b:", "://", "://a:/@", "@a.", "token", "key=", "token=$(", '"token=', "curl ", "\\", " ", "eyJ"],
)
def test_a_long_line_takes_no_more_than_its_share(piece):
    assert redact(f"--token {piece * (2**16 // len(piece))}@\n--password madeup").endswith("--password ***")
