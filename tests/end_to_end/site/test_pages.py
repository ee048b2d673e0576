import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlparse

from tests.results import BROKEN, GROUP, HOME, MACHINE, commit, search, store
from trainbisect.commands.publish import publish
from trainbisect.report.site.search_page import standalone
from trainbisect.store.searches import load_search, save_search
from trainbisect.values.records.profile import Hunk
from trainbisect.values.records.search import Reversal

MARKUP = "</title></svg><b id=injected>$\\x$ \"'&amp;"


def click_through_to_the_culprit(page):
    page.locator("#fixed article", has_text="loss_scale").get_by_text("see the search").first.click()
    assert page.inner_text("h1") == f"Found {commit(BROKEN).label}"
    assert page.get_attribute(".blame .revision a", "href") == commit(BROKEN).url
    page.get_by_role("link", name="Overview").click()
    return page.inner_text("h1")


def test_the_overview_leads_to_the_culprit_from_a_file(page, swept):
    page.goto((swept / "index.html").as_uri())
    assert click_through_to_the_culprit(page) == "1 open regression, 2 fixed"


def test_the_overview_leads_to_the_culprit_when_served_under_a_sub_path(page, swept, tmp_path):
    shutil.copytree(swept, tmp_path / "some/path")
    (tmp_path / "index.html").touch()
    command = [sys.executable, "-m", "trainbisect", "serve", "--output", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http://\S+", server.stdout.readline())[0] + "some/path/")
            assert click_through_to_the_culprit(page) == "1 open regression, 2 fixed"
        finally:
            server.terminate()
    assert server.returncode == 0


def test_every_link_has_a_target_and_every_page_fits_a_phone(page, swept):
    page.set_viewport_size({"width": 340, "height": 700})
    links = set()
    for path in swept.rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
        links.update(page.evaluate("[...document.querySelectorAll('a')].map(a => a.href.baseVal ?? a.href)"))
    inside = [urlparse(link) for link in links if not link.startswith(HOME)]
    assert len(inside) > 10
    for link in inside:
        text = Path(unquote(link.path)).read_text()
        targets = (
            [f"<option>{name}<" for name in link.fragment.split("..")]
            if ".." in link.fragment
            else [f'id="{link.fragment}"']
        )
        assert not link.fragment or all(target in text for target in targets)


def test_plots_follow_dark_mode(page, swept):
    page.goto(next(swept.glob("benchmarks/*")).as_uri())
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.querySelector('.chart text')).fill"))
    assert len(colours) == 2


def test_a_standalone_search_links_to_no_other_file(page, tmp_path):
    (tmp_path / "search.html").write_text(standalone(search(0, 20, 7)))
    page.goto((tmp_path / "search.html").as_uri())
    assert page.locator("figure").first.locator(".point").count() == len(search(0, 20, 7).measurements)
    assert page.locator(f"a:not([href^='{HOME}'])").count() == 0


def test_the_hunks_of_a_culprit_show_as_a_diff_that_fits_a_phone(page, tmp_path):
    record, added = search(0, 20, 7), f"+    if {MARKUP * 3}:"
    hunk = Hunk("src/trainer.py", 568, f"@@ -568 +568 @@\n-    if a:\n{added}\n")
    record = replace(record, changes=(replace(record.changes[0], reversal=Reversal((hunk,), "", 65536.0, 3)),))
    (tmp_path / "search.html").write_text(standalone(load_search(save_search(tmp_path, record))))
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto((tmp_path / "search.html").as_uri())
    assert "Undoing 1 of its 3 hunks gives 65536" in page.inner_text(".hunks")
    assert page.text_content(".added") == added + "\n"
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.eval_on_selector(".diff", "box => box.scrollWidth <= box.clientWidth")


def test_unproved_hunks_are_folded_away(page, tmp_path):
    record, hunk = search(0, 20, 7), Hunk("src/trainer.py", 5, "@@ -5 +5 @@\n-a\n+b\n")
    record = replace(record, changes=(replace(record.changes[0], unproved_hunks=(hunk,)),))
    (tmp_path / "search.html").write_text(standalone(record))
    page.goto((tmp_path / "search.html").as_uri())
    assert not page.is_visible(".diff")
    page.get_by_text("Unproved:").click()
    assert page.is_visible(".diff")


def test_markup_in_the_names_of_releases_and_metrics_stays_text_where_they_are_compared(page, tmp_path):
    for n, loss in enumerate([1.0] * 3 + [2.0] * 3):
        store(tmp_path / "results", commit(n), {f"loss </script>{MARKUP}": loss}, release=f"<b id=x{n // 2}>")
    publish(tmp_path / "results", tmp_path / "site")
    page.goto((tmp_path / "site/releases.html").as_uri())
    assert MARKUP in page.inner_text("#worse h3")
    assert "Nearest release without it: <b id=x0> (earlier)" in page.inner_text("#worse")
    assert page.locator("b").count() == 0


def test_markup_shows_as_text_and_names_stay_inside_the_site(page, tmp_path):
    results, site = tmp_path / "results", tmp_path / "deep/site"
    group, machine = replace(GROUP, name=f"../../{MARKUP}"), replace(MACHINE, name="NAME")
    for n, loss in enumerate([1.0] * 3 + [2.0] * 3):
        revision = replace(commit(n), subject=MARKUP, author=MARKUP, url="javascript:void(0)")
        others = {"machine": machine, "group": group, "release": f"<b id=x{n // 3}>", "notes": (MARKUP,)}
        path = store(results, revision, {f"loss {MARKUP}": loss}, device=MARKUP, **others)
        path.write_text(path.read_text().replace("NAME", "<b id=injected>"))
    save_search(results, replace(search(0, 4, 3, metric=MARKUP), workload=MARKUP, command=MARKUP, history=MARKUP))
    publish(results, site)
    assert [path.name for path in site.parent.iterdir()] == ["site"]
    pages = list(site.rglob("*.html"))
    assert len(pages) == 5
    for path in pages:
        page.goto(path.as_uri())
        assert page.locator("b, [href^=javascript]").count() == 0
        assert MARKUP in page.inner_text("main") or path.name == "releases.html"
    page.goto(next(site.glob("benchmarks/*")).as_uri())
    assert "<b id=x0>" in page.text_content(".chart")
    assert MARKUP in page.get_attribute(".point", "data-tip")
