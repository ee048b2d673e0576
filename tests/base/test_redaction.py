import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.base.errors import RevisionSetupError
from trainbisect.base.redaction import redact, without_credentials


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
