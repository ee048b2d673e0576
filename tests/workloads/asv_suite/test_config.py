import json

import pytest

from trainbisect.base.errors import SetupError
from trainbisect.workloads.asv_suite.config import read_config


@pytest.fixture
def read(tmp_path):
    def read(document, encoding="utf-8"):
        path = tmp_path / "asv.conf.json"
        path.write_text(document if isinstance(document, str) else json.dumps(document), encoding=encoding)
        return read_config(path, path.name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_and_trailing_commas_are_read(read, tmp_path, encoding):
    config = read('{ // a\n"project_url": "https://a.test//", /* b */ "benchmark_dir": "../suite/",\n}', encoding)
    assert config.benchmarks == tmp_path.parent / "suite"
    assert (config.requirements, config.timeout, config.notes) == ((), 60, ())


def test_the_first_combination_of_the_matrix_is_taken_and_said(read):
    needs = {"numpy": ["1.26.4", "2.0"], "scipy": [], "six": [None, ""], "pip+emcee": "", "dask": [">=2024"]}
    config = read({"matrix": {"req": needs, "env": {"A": ["1"]}, "env_nobuild": {"B": "2", "C": None}}})
    assert config.requirements == ("numpy==1.26.4", "scipy", "emcee", "dask>=2024")
    assert config.variables == {"A": "1", "B": "2"}
    assert config.notes == ("Of the matrix in asv.conf.json, only this was measured: numpy 1.26.4, six left out.",)


def test_an_excluded_combination_is_passed_over(read):
    rules = [{"python": "3.1.", "numpy": r"1\..*"}, {"sys_platform": "win32"}, {"req": {"six": None}}]
    config = read({"pythons": ["3.12"], "matrix": {"numpy": ["1.26", "2.0"], "six": [None, ""]}, "exclude": rules})
    assert config.requirements == ("numpy==2.0", "six")


def test_condas_names_and_versions_are_put_as_pip_has_them(read):
    matrix = {"pytables": [], "numpy": ["1.26"], "libpython": [], "pip+odfpy": ["1.4"]}
    config = read({"environment_type": "conda", "matrix": matrix})
    assert config.requirements == ("tables", "numpy==1.26.*", "odfpy==1.4")


@pytest.mark.parametrize("key", ["pip+git+https://a.test/b/tool.git@v1", "pip+git+https://a.test/b/c@v1#egg=tool"])
def test_a_repository_is_a_requirement(read, key):
    (requirement,) = read({"matrix": {key: [""]}}).requirements
    assert requirement.replace(" ", "").startswith("tool@git+https://a.test/b/")
    assert requirement.endswith("@v1")


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ("", "not valid JSON"),
        ([], "must be an object"),
        ({"matrix": ["numpy"]}, '"matrix" must be an object'),
        ({"matrix": {"req": ["numpy"]}}, '"req" must be an object'),
        ({"matrix": {"num py": []}}, "'num py'"),
        ({"benchmark_dir": 3}, '"benchmark_dir" must be a string'),
        ({"exclude": [{"python": ".*"}]}, "leaves nothing"),
        ({"exclude": [{"python": "("}]}, "missing )"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(read, document, words):
    with pytest.raises(SetupError) as error:
        read(document)
    assert error.value.cause.startswith("asv.conf.json")
    assert words in error.value.cause
