import pytest

from trainbisect.runner.cache_code import cache_lines


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("if not os.path.isfile(args.cache):\n torch.save(make(), args.cache)", {1}),
        ("if cache.exists():\n x = cache.read_bytes()\nelse:\n cache.write_bytes(make())", {1}),
        ("def f():\n if os.path.exists(p):\n  return np.load(p)\n np.save(p, make())", {2}),
        ("try:\n x = pd.read_pickle('f.pkl')\nexcept OSError:\n make().to_pickle('f.pkl')", {2}),
        ("if os.path.exists(start):\n x = torch.load(start)\nelse:\n torch.save(x, other)", set()),
        ("if os.path.exists(p):\n x = torch.load(p)\ntorch.save(x, p)", set()),
        ("if not os.path.exists(p):\n open(p, 'wb').write(requests.get(url).content)", set()),
        ("if (", set()),
    ],
)
def test_code_that_makes_a_file_only_if_it_is_absent_is_recognised(tmp_path, code, lines):
    (tmp_path / "train.py").write_text(code)
    assert cache_lines(str(tmp_path / "train.py")) == lines
