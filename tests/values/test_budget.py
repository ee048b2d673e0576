from trainbisect.values.budget import Budget


def test_further_searches_share_one_limit():
    whole = Budget(10)
    whole.rest().spend(7)
    second = whole.rest()
    assert second.limit == 3
    second.spend(5)
    assert (second.left, whole.left, whole.used) == (0, 0, 12)


def test_an_allowance_counts_from_the_start_and_stays_within_the_limit():
    budget = Budget(10, used=4)
    assert [budget.left_of(allowance) for allowance in (3, 6, 50)] == [0, 2, 6]
