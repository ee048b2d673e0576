import pytest
import trustme

from tests.command_line import assert_refused, find, only_change, trainbisect
from tests.end_to_end.clusters.conftest import HELPER, RELEASES, SEARCH, found
from tests.indexes import serve_index, wheel
from tests.repos import write_files

pytestmark = pytest.mark.usefixtures("home")

PLACES = {
    "pip.conf": ({"home/pip/pip.conf": "[global]\nindex-url = {url}\nextra-index-url =\n"}, {}),
    "the user's uv.toml": ({"home/uv/uv.toml": "[[index]]\nurl = '{url}'\ndefault = true"}, {}),
    "the project's uv.toml": ({"desk/uv.toml": "[pip]\nindex-url = '{url}'"}, {}),
    "pyproject.toml": ({"desk/pyproject.toml": "[[tool.uv.index]]\nname = 'corp'\nurl = '{url}'"}, {}),
    "UV_INDEX": ({}, {"UV_INDEX": "{url}"}),
    "a name and its password": (
        {},
        {"UV_DEFAULT_INDEX": "my-corp={bare}", "UV_INDEX_MY_CORP_USERNAME": "me", "UV_INDEX_MY_CORP_PASSWORD": "p@ss"},
    ),
    "netrc": ({"netrc": "machine 127.0.0.1 login me password p@ss"}, {"PIP_INDEX_URL": "{bare}", "NETRC": "../netrc"}),
}


@pytest.mark.parametrize("place", PLACES)
def test_the_index_and_its_password_are_found_where_pip_or_uv_would_find_them(tmp_path, place):
    with serve_index(HELPER, *RELEASES, password="me:p@ss") as index:
        urls = {"url": index.url.replace("//", "//me:p%40ss@"), "bare": index.url}
        files, variables = ({name: text.format(**urls) for name, text in each.items()} for each in PLACES[place])
        write_files(tmp_path, files)
        answer = found(**{name: value.replace("..", str(tmp_path)) for name, value in variables.items()})
    cache = tmp_path / "cache/trainbisect"
    stored = [file.read_bytes() for kind in ("locks", "pages") for file in (cache / kind).iterdir()]
    assert not any(b"p%40ss" in each or b"p@ss" in each for each in [*stored, str(answer).encode()])


@pytest.mark.parametrize("variable", ["UV_INDEX", "PIP_EXTRA_INDEX_URL"])
def test_with_two_indexes_each_package_comes_from_the_one_that_has_it(variable):
    with serve_index(*RELEASES) as private, serve_index(HELPER) as public:
        found("--index-url", public.url, **{variable: private.url})
    assert public.downloads
    # pip asks every index about every package, and uv stops at the first that has it.
    assert any("secret" in path for path in public.requests) == (variable == "PIP_EXTRA_INDEX_URL")


def test_a_folder_of_wheels_serves_in_place_of_any_index(tmp_path):
    write_files(tmp_path / "wheels", {file.filename: file.content for file in (HELPER, *RELEASES)})
    found(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path / "wheels"))


def test_a_folder_of_wheels_gives_no_old_revision_a_newer_dependency(tmp_path):
    write_files(tmp_path / "wheels", {(new := wheel("helper", "9.0")).filename: new.content})
    with serve_index(HELPER, *RELEASES) as index:
        answer = found("--index-url", index.url, PIP_FIND_LINKS=str(tmp_path / "wheels"))
    assert answer["environments"][0]["packages"] == {"helper": "1.0"}


def test_the_proxy_of_pip_is_used(home):
    with serve_index(HELPER, *RELEASES) as proxy:
        (home / "pip/pip.conf").write_text(f"[global]\nproxy={proxy.url.removesuffix('/simple')}\nextra-index-url=")
        found("--index-url", "http://index.invalid/simple")
    assert "http://index.invalid/simple/helper/" in proxy.requests


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"])
def test_a_private_authority_needs_naming_in_one_place_only(tmp_path, variable):
    write_files(tmp_path, {"trusted/corp.pem": (authority := trustme.CA()).cert_pem.bytes()})
    place = tmp_path / "trusted" / ("" if variable == "SSL_CERT_DIR" else "corp.pem")
    with serve_index(HELPER, *RELEASES, authority=authority) as index:
        found("--index-url", index.url, **{variable: str(place)})


def test_an_unknown_authority_is_refused_unless_the_host_is_trusted():
    with serve_index(HELPER, *RELEASES, authority=trustme.CA()) as index:
        assert_refused(trainbisect("find", "--index-url", index.url, *SEARCH), "certificate", "SSL_CERT_FILE")
        found("--index-url", index.url, PIP_TRUSTED_HOST="127.0.0.1")


@pytest.mark.parametrize("asked_by", ["/simple/secret", "/simple/helper"], ids=["our client", "uv"])
def test_a_401_is_about_credentials(asked_by):
    with serve_index(HELPER, *RELEASES) as index:
        index.refusals += [(asked_by, 401)] * 50
        done = trainbisect("find", "--index-url", index.url, *SEARCH)
    assert_refused(done, "refuses the credentials", ".netrc")


def test_a_busy_index_is_asked_again():
    with serve_index(HELPER, *RELEASES) as index:
        index.refusals += [("/simple/secret", 429), ("/files/secret-2", 503), ("/simple/helper", 429)]
        found("--index-url", index.url)
    assert not index.refusals


def test_a_download_that_keeps_failing_ends_the_search_and_makes_no_suspect():
    with serve_index(HELPER, *RELEASES) as index:
        index.refusals += [("/files/secret-2", 503)] * 6
        assert_refused(trainbisect("find", "--index-url", index.url, *SEARCH), "503")
        assert found("--index-url", index.url)["reused"]


def test_a_new_index_or_constraint_is_resolved_anew(desk):
    def helper(**variables):
        return found("--index-url", index.url, "--fresh", **variables)["environments"][0]["packages"]["helper"]

    with serve_index(HELPER, wheel("helper", "2.0"), *RELEASES) as index, serve_index(wheel("helper", "3.0")) as other:
        (desk / "limits.txt").write_text("helper<2")
        assert [helper(), helper(UV_CONSTRAINT="limits.txt"), helper(UV_INDEX=other.url)] == ["2.0", "1.0", "3.0"]


def test_a_mirror_without_upload_times_is_named_in_the_report():
    with serve_index(HELPER, wheel("helper", "2.0", uploaded="2025-01-01"), *RELEASES, html_only=True) as index:
        (note,) = (each for each in found("--index-url", index.url)["notes"] if "upload times" in each)
        pinned = found("--index-url", index.url, "--with", "helper==1.0")
    assert "no upload times for helper" in note
    assert "--with" in note
    assert pinned["environments"][0]["packages"] == {"helper": "1.0"}


def test_a_private_index_without_upload_times_leaves_the_public_packages_dated():
    public_files = (HELPER, wheel("helper", "2.0", uploaded="2025-01-01"), *RELEASES)
    with serve_index(wheel("ours", "1.0"), html_only=True) as private, serve_index(*public_files) as public:
        answer = find("--index-url", public.url, "--with", "ours", *SEARCH, variables={"UV_INDEX": private.url})
    assert only_change(answer)["revision"] == "2.0"
    assert answer["environments"][0]["packages"] == {"helper": "1.0", "ours": "1.0"}


@pytest.mark.parametrize(("name", "text"), [("pip/pip.conf", "index-url = http://me:hunter2@x"), ("uv/uv.toml", "=")])
def test_broken_settings_name_their_file(home, name, text):
    write_files(home, {name: text})
    done = trainbisect("find", *SEARCH)
    assert_refused(done, name)
    assert "hunter2" not in done.stderr


def test_doctor_shows_each_index_and_whether_it_answers():
    with (
        serve_index(wheel("torch", "2.0")) as good,
        serve_index(wheel("torch", "2.0"), html_only=True) as undated,
        serve_index(password="me:right") as locked,
    ):
        extra = f"{undated.url} {locked.url.replace('//', '//me:wrong@')} http://127.0.0.1:9/simple"
        shown = trainbisect("doctor", "--index-url", good.url, variables={"UV_INDEX": extra}).stdout
    assert f"{good.url} answers\n" in shown
    assert f"{undated.url} answers, but gives no upload times" in shown
    assert f"{locked.url} refuses the credentials" in shown
    assert "cannot reach the package index http://127.0.0.1:9/simple" in shown
    assert "wrong" not in shown


def test_an_explicit_index_is_asked_about_its_own_package_alone(desk):
    with serve_index(HELPER) as public, serve_index(*RELEASES, wheel("helper", "9.0")) as own:
        index = f'[[tool.uv.index]]\nname = "own"\nurl = "{own.url}"\nexplicit = true\n'
        sources = '[tool.uv.sources]\nsecret = { index = "own" }\ninner = { index = "own" }\n'
        (desk / "pyproject.toml").write_text(index + sources)
        found("--index-url", public.url)
        assert_refused(
            trainbisect("find", "--index-url", public.url, "--with", "inner", *SEARCH), "explicit", "--python"
        )
    assert all("secret" in path for path in own.requests)
    assert all("helper" in path for path in public.requests)


def test_the_flag_leaves_out_a_further_index_of_pip_s_file(home):
    (home / "pip/pip.conf").write_text("[global]\nextra-index-url = http://127.0.0.1:9/simple\nfind-links =\n")
    with serve_index(HELPER, *RELEASES) as index:
        found("--index-url", index.url)


def test_an_address_without_a_scheme_is_refused_and_its_password_is_not_shown():
    done = trainbisect("find", *SEARCH, variables={"PIP_INDEX_URL": "me:hunter2@127.0.0.1:9/simple"})
    assert_refused(done, "no https://")
    assert "hunter2" not in done.stderr
