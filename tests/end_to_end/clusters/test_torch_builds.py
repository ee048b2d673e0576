import json

import pytest

from tests.command_line import assert_refused, trainbisect
from tests.end_to_end.clusters.conftest import HELPER, RELEASES, SEARCH, found
from tests.end_to_end.clusters.gpus import with_gpu
from tests.indexes import serve_index, wheel

pytestmark = pytest.mark.usefixtures("home")

PUBLIC = [wheel("torch", version) for version in ("2.10.0", "2.11.0")]
BUILDS = [wheel("torch", f"2.11.0+{build}") for build in ("cpu", "cu126", "cu128", "cu130")]


@pytest.mark.parametrize(
    ("gpu", "pin", "variables", "expected"),
    [
        (None, "torch", {}, "2.11.0+cpu"),
        (("580.1", "9.0"), "torch", {}, "2.11.0"),
        (("550.1", "9.0"), "torch", {}, "2.11.0+cu128"),
        (("580.1", "7.0"), "torch", {}, "2.11.0+cu126"),
        (("550.1", "9.0"), "torch", {"TRAINBISECT_TORCH_INDEX": ""}, "2.10.0"),
        (("580.1", "9.0"), "torch==2.11.0+cu126", {}, "2.11.0+cu126"),
        (None, "torch", {"UV_TORCH_BACKEND": "cu128"}, "2.11.0+cu128"),
        (("580.1", "9.0"), "torch", {"PIP_EXTRA_INDEX_URL": "{}/cu126"}, "2.11.0+cu126"),
    ],
    ids=["no GPU", "fits", "old driver", "old card", "no other build", "pin", "backend", "pip's index"],
)
def test_the_build_of_torch_suits_the_machine_and_what_was_asked(tmp_path, gpu, pin, variables, expected):
    with serve_index(HELPER, *RELEASES, *PUBLIC) as index, serve_index(*BUILDS, html_only=True) as builds:
        root = builds.url.replace("simple", "whl")
        variables = {"TRAINBISECT_TORCH_INDEX": root} | {name: each.format(root) for name, each in variables.items()}
        variables |= with_gpu(tmp_path / "driver", *gpu) if gpu else {"CUDA_VISIBLE_DEVICES": ""}
        answer = found("--index-url", index.url, "--with", pin, **variables)
    assert [each["packages"]["torch"] for each in answer["environments"]] == [expected]
    assert all("torch" in path for path in builds.requests)


def test_a_card_that_is_newer_than_the_range_gets_a_torch_that_knows_it(tmp_path):
    torches = wheel("torch", "2.2.0"), wheel("torch", "2.8.0", uploaded="2025-08-06")
    with serve_index(HELPER, *RELEASES, *torches) as index:
        options = ("--json", "--index-url", index.url, "--with", "torch", *SEARCH[1:])
        done = trainbisect("compare", "1.0", "2.0", *options, variables=with_gpu(tmp_path / "driver", "570.1", "12.0"))
    assert json.loads(done.stdout)["environments"][0]["packages"]["torch"] == "2.8.0"


def test_a_pinned_build_that_no_index_has_is_refused():
    with serve_index(HELPER, *RELEASES, *PUBLIC) as index, serve_index() as builds:
        variables = {"TRAINBISECT_TORCH_INDEX": builds.url.replace("simple", "whl")}
        done = trainbisect(
            "find", "--index-url", index.url, "--with", "torch==2.11.0+cu126", *SEARCH, variables=variables
        )
    assert_refused(done, "no index has torch 2.11.0+cu126")


def test_a_torch_index_with_a_password_serves_a_later_offline_search_and_no_lock_holds_the_password(home):
    with serve_index(HELPER, *RELEASES, *PUBLIC) as index, serve_index(*BUILDS, password="me:hunter2") as builds:
        root = builds.url.replace("simple", "whl").replace("://", "://me:hunter2@")
        variables = {"TRAINBISECT_TORCH_INDEX": root, "UV_TORCH_BACKEND": "cpu"}
        options = ("--index-url", index.url, "--with", "torch")
        done = trainbisect("prepare", *options, *SEARCH, variables=variables)
        assert done.returncode == 0, done.stderr
    assert found(*options, "--offline", **variables)["environments"][0]["packages"]["torch"] == "2.11.0+cpu"
    assert not any("hunter2" in path.read_text() for path in home.parent.glob("cache/trainbisect/locks/*"))


def test_an_index_of_torch_also_serves_what_no_other_has():
    with serve_index(*RELEASES) as index, serve_index(HELPER) as builds:
        found("--index-url", index.url, UV_INDEX=builds.url.replace("simple", "whl/cu126"))
    assert not any("secret" in path for path in builds.requests)
