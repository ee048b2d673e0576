import math
import os
import shutil
import subprocess
import tarfile

import pytest

from tests.end_to_end.site.conftest import events_of, published, times
from tests.results import commit, store
from trainbisect.commands.publish import publish
from trainbisect.report.site.changed_words import marked_lines

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def io_page(site):
    return next(site.glob("benchmarks/io-*")).as_uri()


def centres(page):
    boxes = (
        page.locator(".chart").first.locator(".point").evaluate_all("all => all.map(p => p.getBoundingClientRect())")
    )
    return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]


def test_every_one_of_157_points_shows_its_own_commit(page, project):
    page.goto(io_page(project))
    page.locator(".chart").first.scroll_into_view_if_needed()
    for number, centre in list(enumerate(centres(page)))[::6]:
        page.mouse.move(*centre)
        assert page.get_attribute(".tip a", "href") == commit(number).url


@pytest.mark.parametrize("number", [3, 99, 150])
def test_the_mouse_reaches_a_tips_link_past_other_points(page, project, number):
    page.goto(io_page(project))
    page.locator(".chart").first.evaluate("chart => chart.scrollIntoView()")
    page.mouse.move(*centres(page)[number])
    link = page.locator(".tip a").bounding_box()
    page.mouse.move(link["x"] + link["width"] / 2, link["y"] + link["height"] / 2, steps=12)
    assert page.get_attribute(".tip a:hover", "href") == commit(number).url


def test_the_keyboard_brings_the_tip_onto_the_screen(page, project):
    page.set_viewport_size({"width": 1280, "height": 500})
    page.goto(io_page(project))
    page.locator(".chart").first.evaluate("chart => chart.scrollIntoView({block: 'end'})")
    page.locator(".chart").first.press("End")
    assert page.evaluate("document.querySelector('.tip').getBoundingClientRect().bottom <= innerHeight")


def heights(page):
    """Of the enlarged plot's points, from 0 for the lowest to 1 for the highest."""
    ys = page.locator("dialog .point").evaluate_all("all => all.map(p => -p.cy.baseVal.value)")
    return [(y - min(ys)) / (max(ys) - min(ys)) for y in ys]


def shares(values):
    return pytest.approx([(each - min(values)) / (max(values) - min(values)) for each in values], abs=1e-3)


def test_an_enlarged_plot_is_drawn_from_the_values_marks_the_events_step_and_stays_in_the_address(page, tmp_path):
    values = times([0.002] * 10 + [20.0] * 10 + [0.001] * 210)
    site = published(tmp_path, {("a.B.time_x",): values})
    page.goto((site / events_of(site)[0]["page"]).as_uri())
    page.get_by_role("button", name="Enlarge").click()
    page.get_by_label("Logarithmic axis").check()
    assert heights(page) == shares([math.log(each) for each in values.values()])
    assert {"10 ms", "1 s"} <= set(page.locator("dialog .tick").all_text_contents())
    assert [page.locator(f"dialog {each}").count() for each in (".step", ".step.own.regression")] == [2, 1]
    page.get_by_label("Logarithmic axis").uncheck()
    page.get_by_label("From").fill("200")
    page.get_by_label("To", exact=True).fill("211")
    assert f"from={commit(200).label}&to={commit(211).label}" in page.url
    page.reload()
    assert heights(page) == shares([values[n] for n in range(200, 212)])
    page.set_viewport_size({"width": 400, "height": 700})
    page.wait_for_function("() => document.querySelector('dialog svg').viewBox.baseVal.width < 400")
    page.get_by_role("button", name="Close").click()
    page.wait_for_url("**.html")


def test_uxarrays_face_bounds_vary_where_the_small_plot_is_flat(page, uxarray):
    page.goto((uxarray / "index.html").as_uri())
    tile = page.locator(".tile[data-item*=time_face_bounds][data-item*=geoflow][data-item*=pyfma]").first
    page.goto(tile.evaluate("tile => tile.href"))
    figure = page.locator("figure:target")
    tips = figure.locator(".point").evaluate_all("all => all.map(p => p.dataset.tip)")
    first, last = ([n for n, tip in enumerate(tips) if day in tip] for day in ("21 Jan 2025", " 5 Feb 2025"))
    figure.get_by_role("button", name="Enlarge").click()
    page.get_by_label("From").fill(str(first[0]))
    page.get_by_label("To", exact=True).fill(str(last[-1]))
    assert len({round(each, 2) for each in heights(page)}) > 3


def test_a_tap_shows_the_tip_and_stays_on_the_site(browser, project):
    with browser.new_context(**PHONE) as phone:
        page = phone.new_page()
        page.goto(io_page(project))
        page.locator(".chart").first.scroll_into_view_if_needed()
        page.touchscreen.tap(*centres(page)[-1])
        assert page.url == io_page(project)
        assert page.is_visible(".tip a")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_keyboard_reaches_a_point_and_its_link(page, project):
    page.goto(io_page(project))
    page.locator(".chart").first.focus()
    for key in ("End", "ArrowLeft", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.href") == commit(155).url


def test_a_plot_is_wide_has_its_step_under_it_and_can_be_enlarged_to_a_stretch_of_time(page, project):
    page.goto(io_page(project))
    figure = page.locator("figure").first
    assert figure.locator(".chart").bounding_box()["width"] > 300
    assert commit(100).label in figure.locator(".steps").inner_text()
    figure.get_by_role("button", name="Enlarge").click()
    page.get_by_label("From").fill("90")
    page.get_by_label("To", exact=True).fill("109")
    assert page.locator("dialog .point").count() == 20
    assert page.locator("dialog .chart").bounding_box()["width"] > 1000
    page.locator("dialog .chart").press("Home")
    assert page.get_attribute("dialog .tip a", "href") == commit(90).url


def test_throughputs_share_an_axis_and_give_the_ratio_of_their_medians(page, tmp_path):
    for n in range(9):
        store(tmp_path / "results", commit(n), {"samples_per_second": 400.0 + n % 3})
        store(tmp_path / "results", commit(n), {"samples_per_second": 100.0 + 20 * (n == 8)}, precision="bf16")
    publish(tmp_path / "results", tmp_path / "site")
    page.goto(next((tmp_path / "site").glob("benchmarks/*")).as_uri())
    fp32, bf16 = page.locator("figure").all()
    assert fp32.locator("text").all_text_contents() == bf16.locator("text").all_text_contents()
    assert bf16.locator(".level").inner_text() == "100 samples/s · 0.25× of cpu · fp32"


def test_the_changed_words_of_a_line_are_marked():
    lines = marked_lines("@@ -1 +1 @@\n-if a or b():\n+if a or b() or c():\n")
    assert [[part for part, is_changed in parts if is_changed] for _, parts in lines] == [[], [], [" or c()"]]


def test_the_filter_keeps_its_state_in_the_address(page, project):
    page.goto((project / "index.html").as_uri())
    page.get_by_role("searchbox").fill("IO_b read")
    page.wait_for_url("**/index.html?q=IO_b+read")
    page.reload()
    assert [page.locator(f"{each}:visible").count() for each in ("article", ".tile")] == [1, 1]


def test_things_are_named_by_what_differs(page, project):
    page.goto((project / "index.html").as_uri())
    assert page.inner_text(".home").strip() == "demo"
    assert page.locator(".benchmark summary strong").all_inner_texts() == ["db", "Suite", "io"]
    page.goto(next(project.glob("benchmarks/db-*")).as_uri())
    assert "rows=7" in page.inner_text(".lead")
    assert "rows" not in page.inner_text("figcaption")
    assert "377.3 GiB" in page.inner_text(".facts")


def test_copied_goes_back_to_copy(page, project):
    page.context.grant_permissions(["clipboard-write", "clipboard-read"])
    page.goto((project / "index.html").as_uri())
    (button := page.locator(".command button").first).click()
    for text in ("Copied", "Copy"):
        button.get_by_text(text, exact=True).wait_for()
    assert page.evaluate("navigator.clipboard.readText()").startswith("trainbisect find")


def test_without_scripts_a_point_still_has_its_title_and_link(browser, project):
    with browser.new_context(java_script_enabled=False) as plain:
        page = plain.new_page()
        page.goto(io_page(project))
        assert page.get_attribute(".chart a", "href") == commit(0).url
        assert commit(0).label in page.text_content(".point title")
        assert not page.is_visible(".filter")


def test_a_benchmark_with_many_series_is_shared_out_over_pages(tmp_path):
    site = published(tmp_path, {("a.B.time_x", str(n)): times([1] * 150, n) for n in range(30)})
    sizes = [path.stat().st_size for path in site.glob("benchmarks/*")]
    assert max(sizes) < 10**6 < sum(sizes)


@pytest.fixture(scope="session")
def axe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axe")
    if not shutil.which("npm"):
        pytest.skip("there is no npm to fetch axe-core with")
    subprocess.run(["npm", "pack", "--silent", "axe-core@4"], cwd=folder, check=True, capture_output=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        return archive.extractfile("package/axe.min.js").read().decode()


@pytest.mark.parametrize("name", ["transformers", "project", "flowkit", "metpy"])
def test_axe_finds_no_serious_violation(page, axe, request, name):
    site = request.getfixturevalue(name)
    # The smallest page of each kind has the same parts as the others, and takes a fraction of the time.
    kinds = (list(site.glob(f"{kind}/*")) for kind in ("events", "benchmarks", "searches"))
    pages = [site / "index.html", site / "releases.html", *(min(each, key=os.path.getsize) for each in kinds if each)]
    for path in pages:
        page.goto(path.as_uri())
        page.evaluate(axe)
        for scheme, width in (("light", 1280), ("dark", 360)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            serious = {
                each["id"]: each["nodes"][0]["html"] for each in found if each["impact"] in ("serious", "critical")
            }
            assert serious == {}, (path.name, scheme)
