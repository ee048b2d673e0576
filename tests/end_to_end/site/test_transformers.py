"""What the site says about a real sweep: transformers_results.tar.xz."""

import json
import re

import pytest
from markupsafe import Markup

from tests.end_to_end.site.conftest import events_of


def text_of(path):
    return Markup(path.read_text().partition("<main")[2].partition("<script")[0]).striptags()


def event_at(site, culprit, metric):
    (event,) = [
        each
        for each in events_of(site)
        if each["culprit"] == culprit and not each["expected"] and metric in {one["metric"] for one in each["series"]}
    ]
    return event


def test_a_slowdown_of_one_release_is_an_event_and_is_on_its_card(page, transformers):
    event = event_at(transformers, "4.38.0", "samples_per_second")
    assert (event["state"], event["releases"]) == ("fixed", ["4.38.0", "4.38.1", "4.38.2"])
    page.goto((transformers / "index.html").as_uri())
    card = page.inner_text(f"article:has(a[href='{event['page']}'])")
    assert re.search(r"Training speed in sft: [\d.]+ → 12.22", card)


def test_what_a_search_ruled_out_is_no_event(transformers):
    unfixed = [each for each in events_of(transformers) if each["state"] == "open"]
    assert [each["culprit"] for each in unfixed] == ["4.40.0", "5.14.0", "4.48.0", "4.46.0", "4.46.0"]
    assert "not bisected yet" not in text_of(transformers / "index.html")


def test_each_series_has_its_own_state(page, transformers):
    assert event_at(transformers, "4.46.0", "operators")["state"] == "open"
    reads = event_at(transformers, "4.46.0", "host_reads")
    assert (reads["state"], {each["fix"]["culprit"] for each in reads["series"]}) == ("fixed", {"4.46.2"})
    page.goto((transformers / "index.html").as_uri())
    rows = page.locator("#searches .row", has_text="4.45.0..4.46.0").locator("p", has_text="host_reads")
    assert {text.split("host_reads")[0].strip() for text in rows.all_text_contents()} == {"✓ fixed in 4.46.2"}


def test_fp16_stands_where_it_has_since_the_fix_and_its_loss_carries_the_warning(page, transformers):
    page.goto(next(transformers.glob("benchmarks/mlm-*")).as_uri())
    speed, loss = (page.locator(f"section:has(h2:has-text('{name}'))") for name in ("samples_per", "eval_loss"))
    assert speed.locator("figure", has_text="fp16").locator(".level").inner_text().startswith("319")
    assert "fp16 †" in loss.locator("figcaption", has_text="fp16").inner_text()
    assert "the arithmetic stays fp32" in loss.locator(".note").inner_text()


def test_a_loss_that_rose_beside_another_metrics_fix_is_a_regression_as_its_search_says(transformers):
    assert event_at(transformers, "4.47.0", "eval_loss")["title"].endswith("gradient accumulation is wrong")


def test_events_are_titled_in_plain_words_with_their_releases_and_their_culprits(transformers):
    text = text_of(transformers / "index.html")
    assert re.search(r"Gradient accumulation is broken .*? It should be 0\. Affects 5.2.0 to 5.5.3\.", text)
    assert re.search(r"lost its loss scaling .*?Affects at least 4.26.0 .*?bcc069ddb .*?Fixed by d35f72964", text)
    assert re.search(r"Broken by 4.47.0 .*?Fixed by 4.48.1", text)


def test_someone_who_goes_from_4_45_to_5_3_learns_what_is_broken_and_what_to_pin(page, transformers):
    page.goto((transformers / "releases.html").as_uri() + "#4.45.0..5.3.0")
    broken = page.locator("#broken article").first
    assert broken.locator("h3").inner_text() == "Gradient accumulation is broken"
    assert "Nearest release without it: 5.1.0 (earlier) or 5.5.4 (later)" in broken.inner_text()
    assert "The memory of a step" in page.locator("#worse h3").all_inner_texts()
    assert "No longer so: Two processes train differently from one" in page.locator("#better h3").all_inner_texts()
    broken.get_by_role("link", name="5.5.4").click()
    page.get_by_text("Nothing that was measured is broken in 5.5.4").wait_for()
    page.get_by_label("From").select_option("4.37.0")
    page.get_by_label("To", exact=True).select_option("4.38.0")
    page.get_by_role("heading", name="Training speed", exact=True).wait_for()
    assert page.url.endswith("releases.html#4.37.0..4.38.0")


@pytest.mark.parametrize(
    ("choice", "verdict"),
    [
        ("4.49..v4.50", "1 thing is broken in 4.50.0"),
        ("5.3", "2 things are broken in 5.3.0."),
        ("5.3..", "Nothing that was measured is broken in 5.27.1. From 5.3.0"),
        ("4.45.0..9.9%", "These results say nothing about 9.9%"),
        ("4.25.0..5.3.0", "Nothing was measured at both it and 4.25.0"),
    ],
)
def test_the_address_of_two_releases_may_be_short_or_wrong(page, transformers, choice, verdict):
    page.goto((transformers / "releases.html").as_uri() + f"#{choice}")
    assert verdict in page.inner_text(".verdict")


def test_memory_that_creeps_is_told_where_it_rose_and_noise_in_a_speed_is_not_told(page, transformers):
    def rows(choice):
        page.goto("about:blank")
        page.goto((transformers / "releases.html").as_uri() + choice)
        return " ".join(page.locator("#comparison li").all_text_contents())

    assert not re.search("peak_memory_bytes|per_second", rows("#4.37..4.39"))
    assert re.search(r"35\d\S* MiB → 38\d\S* MiB \S+ sft · peak_memory_bytes", rows("#4.39..5.27.1"))


def test_a_benchmark_that_lacks_one_of_the_releases_is_named_with_its_nearest(page, transformers):
    page.goto((transformers / "releases.html").as_uri() + "#4.25.0..5.3.0")
    line = page.locator("#comparison > p", has_text="invariants")
    assert line.inner_text() == "invariants has no value at 4.25.0. See 4.36.0..5.3.0."


def test_a_commit_that_was_proved_for_another_benchmark_is_not_called_the_cause(page, transformers):
    page.goto((transformers / event_at(transformers, "4.47.0", "train_loss")["page"]).as_uri())
    assert "invariants" in page.inner_text("article.finding")
    assert "65753d606" not in page.inner_text("article.finding")
    assert page.locator("section:has-text('65753d606') > h2").all_inner_texts() == [
        "The cause in other benchmarks and settings"
    ]


def test_each_search_that_an_event_links_to_links_back(transformers):
    for event in transformers.glob("events/*"):
        for search in set(re.findall(r'href="\.\./(searches/[^"#]+)', event.read_text())):
            assert f"events/{event.name}" in (transformers / search).read_text(), (event.name, search)


def test_a_benchmark_and_its_metrics_are_explained_and_its_plots_have_releases_and_fit_a_phone(page, transformers):
    page.set_viewport_size({"width": 340, "height": 700})
    for name in ("index.html", "releases.html", "events/4-45-0-*", "benchmarks/sft-*"):
        page.goto(next(transformers.glob(name)).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, name
    assert page.inner_text(".lead").startswith("Fine-tuning a Llama")
    meanings = page.locator(".meaning").all_inner_texts()
    assert len(set(meanings)) == len(meanings) == page.locator("h2.metric").count()
    assert {"4.36.0", "5.27.1"} <= set(page.locator(".chart").first.locator("text").all_text_contents())


def test_an_event_shows_its_proved_hunk_and_links_to_the_search_which_links_back(page, transformers):
    address = (transformers / event_at(transformers, "4.47.0", "train_loss")["page"]).as_uri()
    page.goto(address)
    cause = page.locator("article:has(.hunks)", has_text="65753d606")
    assert "loss_kwargs" in cause.locator(".diff").first.inner_text()
    assert re.fullmatch(
        r"https://github.com/huggingface/transformers/pull/\d+", cause.get_by_text("#").first.get_attribute("href")
    )
    cause.get_by_role("link", name="its search").click()
    page.get_by_role("link", name="See the event").first.click()
    page.wait_for_url(address)
    with_hunks = [path for path in transformers.glob("events/*") if "Undoing" in text_of(path)]
    assert len(with_hunks) == 6


def test_the_benchmarks_are_a_few_presses_of_tab_away_and_above_the_searches(page, transformers):
    page.goto((transformers / "index.html").as_uri())
    for key in ["Tab"] * 7 + ["Enter", "Tab"]:
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.matches('#benchmarks summary')")
    assert page.locator("#benchmarks ~ #searches details:not([open])").count() == 1


def test_the_filter_finds_releases_parameters_ranges_and_names_as_the_site_prints_them(page, transformers):
    page.goto((transformers / "index.html").as_uri())

    def found(words):
        page.get_by_role("searchbox").fill(words)
        return page.locator("article:visible h3").all_inner_texts(), page.locator(".tile:visible").count()

    assert "Gradient accumulation is broken" in found("5.3.0")[0]
    assert found("5.1.0..5.2.0") == (["Gradient accumulation is broken"], 0)
    assert found("precision=fp16")[0] == ["fp16 training has lost its loss scaling"]
    assert found("precision=fp16")[1] > 3
    for name in ("mlm · loss_scale · xla-cpu · fp16", "mlm.Mlm.track_loss_scale"):
        assert found(name) == (["fp16 training has lost its loss scaling"], 1)


def test_no_command_names_the_interpreter_of_the_machine_that_measured(transformers):
    assert not [path for path in transformers.rglob("*.*") if path.is_file() and "torch-only" in path.read_text()]
    assert "--with torch==2.13.0" in text_of(next(transformers.glob("searches/4-46-0-4-47-0-*")))
    assert json.loads((transformers / "data/results.json").read_text())["schema"] == 1
