"""Where the bad end fails, the culprit is the commit since which the script has not worked."""

import pytest

from tests.in_process import InProcess, culprits
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.search import Verdict


def search(history):
    """Each letter is a commit: a dot works, and any other fails with an error of that name."""

    def run(revision, launcher):
        error = history[int(revision.id)]
        return {"loss": 2.0} if error == "." else Failure(FailureKind.CRASH, error)

    return (call := InProcess(run, "loss", seed="1")).find(len(history) - 1), len(call.measurements)


@pytest.mark.parametrize("first", [1, 7, 100, 180])
@pytest.mark.parametrize("errors", ["a" * 60 + "b" * 40, "ab", "aabbbbcccd"])
def test_the_first_of_several_errors_is_named(first, errors):
    result, runs = search("." * first + errors)
    assert (result.verdict, culprits(result), result.changes[0].after.signature) == (Verdict.FOUND, [first], "a")
    assert f"the bad end fails in another way: {errors[-1]}" in " ".join(result.notes)
    assert runs < 50


@pytest.mark.parametrize("before", range(1, 40, 6))
def test_an_error_that_was_mended_is_not_named(before):
    history = "." * before + "a" * 20 + "." * 3 + "b" * 10
    assert culprits(search(history)[0]) == [history.index("b")]
