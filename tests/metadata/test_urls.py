import pytest

from trainbisect.metadata.urls import forge_of


@pytest.mark.parametrize(
    ("origin", "subject", "link"),
    [
        ("git@github.com:a/b.git", "Merge pull request #5 from c/d", "https://github.com/a/b/pull/5"),
        ("ssh://git@github.com:22/a/b", "Fix (#5)", "https://github.com/a/b/pull/5"),
        ("https://github.com/a/b/", "Fix #5", None),
        ("https://gitlab.com/a/b/c.git", "Fix (!5)", "https://gitlab.com/a/b/c/-/merge_requests/5"),
        ("https://gitlab.com/a/b.git", "Fix (#5)", None),
    ],
)
def test_pull_requests_are_linked_from_the_origin(origin, subject, link):
    assert forge_of(origin).pull_request_url(subject) == link
