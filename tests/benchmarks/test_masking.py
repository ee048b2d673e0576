import numpy as np
from benchmarks.workloads.generated_text import VOCABULARY, sentences
from benchmarks.workloads.masking import IGNORED, masked
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(max_examples=30, derandomize=True, deadline=None)
texts = given(count=st.integers(1, 40), length=st.integers(8, 64), seed=st.integers(0, 1000))


@quick
@texts
def test_every_row_has_a_word_to_predict_and_no_special_token_is_one(count, length, seed):
    rows = sentences(count, length, seed)
    labels = masked(rows, VOCABULARY, seed)["labels"]
    predicted = labels != IGNORED
    assert predicted.any(axis=1).all()
    assert (labels[predicted] == rows[predicted]).all()
    assert not np.isin(labels, VOCABULARY.special).any()


@quick
@texts
def test_only_predicted_words_change_and_only_padding_is_unattended(count, length, seed):
    rows = sentences(count, length, seed)
    batch = masked(rows, VOCABULARY, seed)
    assert (batch["input_ids"] == rows)[batch["labels"] == IGNORED].all()
    assert (batch["attention_mask"] == (rows != VOCABULARY.padding)).all()
    assert batch["input_ids"].max() < VOCABULARY.size


@quick
@texts
def test_a_shorter_run_trains_on_the_start_of_a_longer_one(count, length, seed):
    short, long = (masked(sentences(rows, length, seed), VOCABULARY, seed) for rows in (count, count + 9))
    assert all((short[column] == long[column][:count]).all() for column in short)


def test_words_are_predicted_and_hidden_at_the_rates_of_bert():
    rows = sentences(500, 128, seed=0)
    batch = masked(rows, VOCABULARY, seed=1)
    predicted = batch["labels"] != IGNORED
    assert 0.14 < predicted[~np.isin(rows, VOCABULARY.special)].mean() < 0.16
    assert 0.78 < (batch["input_ids"][predicted] == VOCABULARY.mask).mean() < 0.82
