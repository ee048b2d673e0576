import pickle
import pprint
import random
import shlex
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.spellings import ANY_VALUE, HARMLESS, ONE_WORD, words_of
from trainbisect.base.errors import RevisionSetupError
from trainbisect.base.redaction import (
    command_text,
    has_credentials,
    redact,
    redact_diff,
    redact_source,
    secrets_of,
    without_credentials,
)
from trainbisect.base.redaction.known import learn_from, learn_variables

KEY = "0a1b2c3d4e" * 2 + "5f6a7b8c9d" * 2
COMMIT = "9f8e7d6c5b4a" * 3 + "3f2e"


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


@pytest.mark.parametrize(
    "layout",
    [
        "  hub_token .......... SECRET",
        "hub_token..........SECRET",
        "| wandb_api_key | SECRET |",
        "│ db_password   │ SECRET │",
        "db_password     SECRET",
        "db_password\tSECRET",
        "api_key -> SECRET",
        "\x1b[36mapi_key\x1b[0m: \x1b[32mSECRET\x1b[0m",
        "['--hub_token',\n 'SECRET']",
    ],
)
@pytest.mark.parametrize("secret", [KEY, "madeup"])
def test_a_table_of_arguments_loses_its_secret_and_nothing_else(layout, secret):
    table = f"| lr | 0.1 |\n{layout}\n| revision | {COMMIT} |"
    assert redact(table.replace("SECRET", secret)) == table.replace("SECRET", "***")


@pytest.mark.parametrize(
    "line",
    [
        "| token | count |",
        "echo $DB_PASSWORD | base64",
        "| secret_loss | 0.5 |",
        "  max_tokens .......... 512",
        "  hub_token .......... None",
        "  eos_token .......... </s>",
        "  tokenizer_name ...... Qwen2VLTokenizer",
        f"load(name, token=True, revision='{COMMIT}')",
        f"hub_token\nrevision {COMMIT}",
    ],
)
def test_the_other_rows_of_a_table_stay_whole(line):
    assert redact(line) == line


@settings(max_examples=100, derandomize=True)
@given(st.integers(), st.integers(12, 90), st.sampled_from(["Bearer KEY", "KEY KEY", b"KEY"]))
def test_no_piece_is_left_of_a_key_that_pprint_cuts_into_lines(seed, width, form):
    key = random.Random(seed).randbytes(20).hex()
    value = form.replace("KEY", key) if isinstance(form, str) else key.encode()
    shown = redact(pprint.pformat({"api_key": value, "revision": COMMIT}, width=width))
    assert not [at for at in range(len(key) - 3) if key[at : at + 4] in shown.replace(COMMIT, "")]
    assert f"'revision': '{COMMIT}'" in shown


@pytest.mark.parametrize("width", range(8, 40, 5))
def test_a_known_key_is_hidden_where_it_is_wrapped_or_cut_short(width):
    with secrets_of([]):
        learn_variables({"WANDB_API_KEY": KEY})
        assert redact(f"refused {KEY[:width]}... at {COMMIT}") == f"refused ***... at {COMMIT}"
        assert max(map(len, redact(textwrap.fill(KEY, width)).split())) < 8
    assert redact(KEY) == KEY


def test_a_cell_that_goes_on_in_the_next_row_is_hidden_whole():
    assert redact(f"│ api_key │ {KEY[:25]} │\n│         │ {KEY[25:]}   │") == "│ api_key │ ***\n***   │"


def test_what_may_be_a_name_or_a_commit_is_not_learned_as_a_secret():
    text = f"eval_loss on imagenet21k is something at {COMMIT}"
    with secrets_of([]):
        learn_variables({"METRIC_KEY": "eval_loss", "RUN_KEY": COMMIT, "DATA_KEY": "imagenet21k"})
        learn_from(f"data_key: imagenet21k\nrun_key: {COMMIT}\nsecret: something\napi_key: {KEY}")
        assert redact(f"{text} {KEY}") == f"{text} ***"


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.yaml", "db_password: madeup"),
        ("a.yaml", f"- name: WANDB_API_KEY\n  value: {KEY}"),
        ("a.sh", f"export HF_TOKEN={KEY}"),
        ("Dockerfile", f"ENV WANDB_API_KEY {KEY}"),
        ("a.py", "password = 'madeup'"),
        ("a.py", f"api_key: Optional[str] = '{KEY}'"),
        ("a.py", f"parser.add_argument('--hub_token', type=str, default='{KEY}')"),
        ("a.py", f"os.environ.get('WANDB_API_KEY', '{KEY}')"),
        ("a.py", f"wandb.login(key='{KEY}')"),
    ],
)
@pytest.mark.parametrize("sign", " +-")
def test_a_secret_in_a_hunk_is_hidden(path, line, sign):
    diff = "@@ -1,2 +1,2 @@\n" + "".join(f"{sign}{each}\n" for each in line.split("\n"))
    assert redact_diff(diff, path) == diff.replace(KEY, "***").replace("madeup", "***")


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "token = tokens[0]"),
        ("a.py", "token = 'hello'"),
        ("a.py", "scores = q[:,0]@k/2"),
        ("a.py", "def login(api_key: str, password=default_password):"),
        ("a.py", "api_key = os.environ['WANDB_API_KEY']"),
        ("a.py", "data_key = 'imagenet21k'"),
        ("a.py", "token = base64decoded(text)"),
        ("a.yaml", "secret_weight: 0.5"),
        ("a.yaml", "api_key: ${oc.env:WANDB_API_KEY}"),
        ("a.yaml", f"revision: {COMMIT}"),
    ],
)
def test_code_and_settings_that_only_mention_a_secret_stay_whole(path, line):
    assert redact_diff(f"-{line}\n", path) == f"-{line}\n"


# No time is asserted. Work that grew with the square of the length would take hours, and meet the suite's timeout.
@pytest.mark.parametrize(
    "piece",
    [
        "a",
        "a:",
        "a=b:",
        "://",
        "://a:/@",
        "@a.",
        "token",
        "key=",
        "token=$(",
        '"token=',
        "curl ",
        "\\",
        " ",
        "eyJ",
        "token|",
        "token ... ",
        "token  ",
        "'\n '",
        "a.",
    ],
)
def test_a_long_line_takes_no_more_than_its_share(piece):
    assert redact(f"--token {piece * (2**16 // len(piece))}@\n--password madeup").endswith("--password ***")
