import subprocess
import sys
from contextlib import ExitStack
from datetime import datetime, timezone

import pytest
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from tests.indexes import sdist, serve_index, wheel
from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.history.index import archives
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.indexes.settings import IndexSettings

RELEASES = [
    wheel("demo", "1.10.0", uploaded="2023-05-01"),
    wheel("demo", "1.2.0", uploaded="2023-01-01"),
    wheel("demo", "1.2.1", uploaded="2023-06-01"),
    wheel("demo", "1.3.0", uploaded="2023-02-01", yanked=True),
    wheel("demo", "1.4.0rc1", uploaded="2023-03-01"),
    wheel("demo", "2.0.0a1", uploaded="2023-07-01"),
]


@pytest.fixture
def serve(cache):
    with ExitStack() as stack:

        def start(*files, **options):
            index = stack.enter_context(serve_index(*files, **options))
            history = ReleaseHistory("demo", cache, IndexSettings(index.url))
            stack.callback(history.close)
            return history, index

        yield start


def latest_source(history):
    return history.source(history.resolve("latest"))


@pytest.mark.parametrize("html_only", [False, True])
def test_releases_are_in_version_order_with_yanked_ones_and_with_early_ones_only_as_ends(serve, html_only):
    history, _ = serve(*RELEASES, html_only=html_only)
    line = history.between("v1.2", "latest")
    assert [release.id for release in line] == ["1.2.0", "1.2.1", "1.3.0", "1.10.0"]
    assert [release.parents for release in line[1:]] == [("1.2.0",), ("1.2.1",), ("1.3.0",)]
    assert [release.id for release in history.between("1.3", "2.0a1")] == ["1.3.0", "1.10.0", "2.0.0a1"]


def test_a_date_stands_for_the_newest_ordinary_release_by_then(serve):
    history, _ = serve(*RELEASES)
    assert [release.id for release in history.between("2023-05-01", "2023-08-01")][::3] == ["1.2.0", "1.10.0"]
    with pytest.raises(SetupError, match="nothing from before 2022-01-01"):
        history.between("2022-01-01", "latest")


def test_dates_are_upload_times(serve):
    history, _ = serve(*RELEASES)
    assert history.resolve("1.2").date == datetime(2023, 1, 1, tzinfo=timezone.utc)
    assert history.first_date(SpecifierSet(">1.2.0")) == datetime(2023, 5, 1, tzinfo=timezone.utc)
    assert history.first_date(SpecifierSet("==1.3")) == datetime(2023, 2, 1, tzinfo=timezone.utc)
    assert history.first_date(SpecifierSet(">3")) is None


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("1.2.5", "latest", "nearest are 1.2.0, 1.2.1, 1.10.0"),
        ("main", "latest", "--repo"),
        ("1.10", "1.2", r"try: 1\.2\.\.1\.10"),
        ("1.2", "1.2.0", "is empty"),
    ],
)
def test_bad_ends_are_explained(serve, good, bad, message):
    with pytest.raises(SetupError, match=message):
        serve(*RELEASES)[0].between(good, bad)


def test_an_unknown_package_and_an_unreachable_index_are_explained_without_credentials(cache):
    with serve_index() as index:
        url = index.url.replace("//", "//user:s3cret@")
        with pytest.raises(SetupError, match='no package "demo"') as unknown:
            ReleaseHistory("demo", cache, IndexSettings(url)).resolve("1.0")
    with pytest.raises(SetupError, match=r"(?s)cannot reach.*refused") as unreachable:
        ReleaseHistory("other", cache, IndexSettings(url)).resolve("1.0")
    assert "s3cret" not in f"{unknown.value}{unreachable.value}"


def test_a_wheel_is_downloaded_once_and_stays_pristine(serve):
    history, index = serve(wheel("demo", "1.0", {"demo/a.py": "x = 1", "demo-1.0.data/purelib/extra.py": ""}))
    source = latest_source(history)
    assert (source.packages, source.import_roots, source.install) == (("demo", "extra"), (source.tree,), None)
    assert (source.tree / "demo-1.0.dist-info/METADATA").is_file()
    before = set(source.tree.rglob("*"))
    for harm in ({"demo/out/file": ""}, {"demo/a.py": "x = 2"}, {"extra.py": None}, {"../manifest.json": "{"}):
        write_files(source.tree, harm)
        assert set(latest_source(history).tree.rglob("*")) == before
        assert (source.tree / "demo/a.py").read_text() == "x = 1"
    assert len(index.downloads) == 1


def test_searches_at_once_share_the_download_but_not_the_tree(serve, cache):
    history, index = serve(wheel("demo", "1.0"))
    other = ReleaseHistory("demo", cache, IndexSettings(index.url))
    assert latest_source(history).tree != latest_source(other).tree
    other.close()
    assert len(index.downloads) == 1


def test_a_download_damaged_in_the_cache_is_made_again(serve, cache):
    history, _ = serve(wheel("demo", "1.0"))
    module = latest_source(history).tree / "demo/__init__.py"
    module.unlink()
    next(cache.glob("downloads/*/archive")).write_bytes(b"damaged")
    latest_source(history)
    assert "1.0" in module.read_text()


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (wheel("demo", "1.0", sha256="0" * 64), "does not match the hash"),
        (wheel("demo", "1.0", {"../../../escaped": ""}), "outside its folder"),
        (sdist("demo", "1.0", {"../../../../escaped": ""}), "outside its folder"),
        (wheel("demo", "1.0", {"large": "x" * 2000}), "unpacks to more than"),
    ],
)
def test_an_unsound_file_is_refused(serve, tmp_path, monkeypatch, file, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(SetupError, match=message):
        latest_source(serve(file)[0])
    assert not list(tmp_path.rglob("escaped"))


def test_extras_come_from_markers_and_other_markers_stay(serve):
    requires = [
        "a (>=1)",
        "b ; python_version < '3.8'",
        "c ; extra == 'Big_One'",
        "d ; (os_name == 'nt' or os_name == 'posix') and extra == 'big-one'",
        "e ; python_version < '3.8' and (extra == 'big-one' or extra == 'other')",
    ]
    history, _ = serve(wheel("demo", "1.0", requires=requires, requires_python=">=3.7"))
    project = latest_source(history).project
    assert (project.name, project.version, project.requires_python) == ("demo", "1.0", ">=3.7")
    assert project.requirements == ("a>=1", 'b; python_version < "3.8"')
    assert project.extras == {
        "big-one": ("c", 'd; os_name == "nt" or os_name == "posix"', 'e; python_version < "3.8"'),
        "other": ('e; python_version < "3.8"',),
    }


def test_a_release_with_only_platform_wheels_is_installed(serve):
    compiled = wheel("demo", "1.0", {"other.abi3.so": ""}, tag="cp38-abi3-manylinux2014_x86_64")
    source = latest_source(serve(compiled, sdist("demo", "1.0", {}))[0])
    assert (source.install, source.import_roots, source.packages) == ("demo==1.0", (), ("other",))


def test_a_source_release_is_described_like_a_tree(serve):
    script = "import setuptools; setuptools.setup(name='demo', install_requires=['a'])"
    source = latest_source(serve(sdist("demo", "1.0", {"setup.py": script, "src/demo/__init__.py": ""}))[0])
    assert (source.import_roots, source.project.requirements) == ((source.tree / "src",), ("a",))


@pytest.mark.parametrize(
    ("metadata", "url"),
    [
        (["Home-page: https://github.com/a/b"], "https://github.com/a/b"),
        (
            ["Home-page: https://a.example", "Project-URL: Bugs, https://github.com/a/b/issues"],
            "https://github.com/a/b",
        ),
        (["Home-page: https://a.example", "Project-URL: Funding, https://github.com/sponsors/a"], None),
    ],
)
def test_the_repository_is_found_among_the_project_urls(serve, metadata, url):
    history, _ = serve(wheel("demo", "1.0", metadata=metadata))
    assert history.repository_url(history.resolve("1.0")) == url


def test_uv_installs_from_the_test_index_as_of_a_date(serve, tmp_path):
    _, index = serve(*RELEASES)
    options = ["--no-config", "--no-cache", "--python", sys.executable, "--target", tmp_path / "site"]
    command = [find_uv_bin(), "pip", "install", *options, "--default-index", index.url, "--exclude-newer", "2023-04-01"]
    subprocess.run([*command, "demo"], check=True)
    assert "1.2.0" in (tmp_path / "site/demo/__init__.py").read_text()
