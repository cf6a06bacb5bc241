"""The page in a browser, against what the commands say of the same campaign."""

import json
import re
from random import Random

import pytest
from playwright.sync_api import expect

from coach_plugins.findings.records import Finding, Frame, Kind, Needs, Stack, Symptom
from coverage_coach import to_data

FILE = "src/handle_publish.c"


def addresses(campaign):
    *_, newest = campaign.rows("SELECT scenario FROM corpus ORDER BY id")
    region = next(campaign.deficits())
    line = f"source/{region['file']}:{region['line']}"
    return ["", "regions", "source", line, "scenarios", f"scenarios/{newest[0]}", "ledger"]


def test_the_overview_agrees_with_status(visit, report, campaign):
    status, page = campaign.status(), visit(report)
    lines = status["lines"]
    before, after = (f"{lines[name] / lines['total']:.1%}" for name in ("baseline", "covered"))
    expect(page.locator("h1")).to_have_text(f"Line coverage rose from {before} to {after}")
    legend = page.locator(".total .legend").first
    clean = lines["covered_without_faults"]
    expect(legend).to_contain_text(f"{lines['baseline']:,}covered at the start")
    expect(legend).to_contain_text(f"{clean - lines['baseline']:,}closed here")
    for name, found in status["predictions"].items():
        row = page.locator(".classes tr", has=page.get_by_role("link", name=name, exact=True))
        figures = found["closed"], found["lines"] - found["closed"]
        expect(row.locator(".number")).to_have_text([f"{each:,}" for each in figures])
    expect(page.locator(".count b")).to_have_text([f"{n:,}" for n in status["verdicts"].values()])
    expect(page.locator("details.ranked", has_text="to your corpus")).to_have_count(1)
    expect(page.locator(".chart path.clean")).to_be_visible()


def test_the_map_sizes_files_by_lines_and_leads_to_their_source(visit, report, campaign):
    page = visit(report, "source")
    sizes = dict(campaign.rows("SELECT file, count(*) FROM lines GROUP BY 1"))
    expect(page.locator(".tile")).to_have_count(len(sizes))
    tiles = {name: page.locator(f".tile[title^='{name}:']") for name in ("src/conf.c", FILE)}
    boxes = {name: tile.bounding_box() for name, tile in tiles.items()}
    large, small = (box["width"] * box["height"] / sizes[name] for name, box in boxes.items())
    assert small == pytest.approx(large, rel=0.02)
    tiles[FILE].click()
    expect(page.locator("h1")).to_contain_text(FILE)
    expect(page.locator(".line[data-line]")).to_have_count(sizes[FILE])


def test_a_line_says_what_explain_says(visit, report, campaign):
    tried = campaign.decisions("outcome != 'skipped' AND kind != 'branch'")
    places = [f"{each['file']}:{each['line']}" for each in tried][:4]
    every = [f"{file}:{number}" for file, number in campaign.rows("SELECT file, number FROM lines")]
    places += Random(0).sample(every, 8)
    page = visit(report)
    panel = page.locator(".panel")
    for place, told in zip(places, campaign.explain(places), strict=True):
        page.evaluate("place => { location.hash = `#/source/${place}` }", place)
        expect(panel.locator("h2")).to_have_text(place)
        line = page.locator(".line[aria-current]")
        expect(line).to_be_in_viewport()
        assert line.locator(".text").text_content().strip() == told["text"]
        state = panel.locator(".verdict b").text_content()
        assert (state not in ("Open", "Unreachable")) == told["covered"]
        assert ("fault" in state) == told["needs_fault"]
        words = panel.text_content()
        if told["predicted"]:
            before_any_operand = re.split("['\"]", told["reason"])[0]
            assert before_any_operand.replace("`", "") in words
            assert f"Attempts ({len(told['attempts'])})" in words
        for guard in (told["guard"], told["frontier"] and told["frontier"]["guard"]):
            assert not guard or guard["text"] in words
        assert not told["scenario"] or f"coach replay {told['scenario']}" in words


def test_a_diagram_shows_what_a_replay_does(visit, report, finished, campaign):
    ((identity, parent),) = campaign.rows(
        "SELECT scenario, parent FROM corpus WHERE parent != '' AND NOT injects_fault"
        " AND scenario IN (SELECT scenario FROM executions JOIN replies ON execution = id"
        " GROUP BY id HAVING sum(size) < 500) ORDER BY new_lines DESC LIMIT 1"
    )
    page = visit(report, f"scenarios/{identity}")
    _, *words, _, folder = page.locator(".command code").text_content().split()
    assert folder == str(finished.campaign)
    played = re.findall(r"^  (\w+) (->|<-) ([A-Z]+)", finished(*words).stdout, re.MULTILINE)
    arrows = [each.text_content() for each in page.locator(".arrow.packet").all()]
    drawn = [re.match(r"(From|To) (\w+): ([A-Z]*)", arrow).groups() for arrow in arrows]
    assert played
    assert [(name, "->" if way == "From" else "<-", kind) for way, name, kind in drawn] == played
    expect(page.locator(".card", has_text="Launch")).to_contain_text("allow_anonymous")
    page.locator(".chain a").first.click()
    expect(page.locator("h1")).to_contain_text(parent)


def test_the_ledger_is_filtered_and_the_back_button_undoes_it(visit, report, campaign):
    decisions = list(campaign.decisions())
    chosen = next(each for each in decisions if each["outcome"] == "rejected")
    plugin, page = chosen["plugins"][-1], visit(report, "ledger")
    shown = [decisions]

    def leaves(test):
        shown.append([each for each in shown[-1] if test(each)])
        expect(page.get_by_role("status")).to_have_text(re.compile(f"^{len(shown[-1]):,} of"))

    page.get_by_role("button", name="Rejected").click()
    leaves(lambda each: each["outcome"] == "rejected")
    page.get_by_label("Class").select_option(chosen["predicted"])
    leaves(lambda each: each["predicted"] == chosen["predicted"])
    page.get_by_label("Plugin").select_option(plugin)
    leaves(lambda each: plugin in each["plugins"])
    page.get_by_role("searchbox").fill(f"{chosen['deficit'].upper()} rejected")
    leaves(lambda each: each["deficit"] == chosen["deficit"])
    page.reload()
    expect(page.locator("tbody tr").last).to_contain_text(f"{chosen['file']}:{chosen['line']}")
    page.go_back()
    del shown[-2:]
    leaves(lambda _: True)


def test_back_returns_to_the_same_place(visit, report):
    page = visit(report)
    onward = page.get_by_role("link", name=re.compile(r"All .* scenarios"))
    onward.click()
    expect(page.locator("h1")).to_have_text("Scenarios")
    page.go_back()
    expect(onward).to_be_in_viewport()


def test_the_keyboard_alone_finds_an_open_line(visit, report, campaign):
    page = visit(report, "regions")
    page.keyboard.press("/")
    page.keyboard.type(f"{FILE}:")
    page.locator("tbody a").first.press("Enter")
    expect(page.locator(".line[aria-current]")).to_be_focused()
    for key in ("n", "ArrowDown", "p"):
        page.keyboard.press(key)
    expect(page.locator(".verdict b")).to_have_text("Open")
    assert not campaign.explain([page.url.partition("#/source/")[2]])[0]["covered"]
    page.keyboard.press("Enter")
    expect(page.locator(".panel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".line[aria-current]")).to_have_count(0)


def test_every_view_fits_a_narrow_window(visit, report, campaign):
    visit(report).set_viewport_size({"width": 360, "height": 700})
    for address in (*addresses(campaign), "findings"):
        page = visit(report, address)
        assert page.locator("h1").text_content() != "Not found"
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_the_theme_follows_the_system_until_it_is_switched(visit, report):
    page = visit(report, "findings")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_label("Switch between light and dark").click()
    assert page.evaluate(background) == light


def test_an_address_that_names_nothing_says_so(visit, report):
    for address in ("nowhere", "source/no.c:1", "scenarios/constructor", "source/%E0%A4%"):
        expect(visit(report, address).locator("h1")).to_have_text("Not found")


def test_coverage_that_needs_a_fault_is_shown_apart(visit, altered, campaign):
    ((line, number),) = campaign.rows(
        "SELECT id, number FROM lines JOIN clean_closures ON line = id"
        " WHERE file = ? AND blocker LIMIT 1",
        FILE,
    )
    report = altered(
        ("DELETE FROM clean_closures WHERE line = ?", line),
        ("UPDATE progress SET lines_without_faults = lines_without_faults - 1 WHERE id > 1",),
    )
    lines = campaign.status()["lines"]
    apart = lines["covered"] - lines["covered_without_faults"] + 1
    page = visit(report)
    expect(page.locator(".heading")).to_contain_text("without injected faults")
    expect(page.locator(".total").first).to_contain_text(f"{apart:,}closed by an injected fault")
    page = visit(report, f"source/{FILE}:{number}")
    expect(page.locator(".verdict b")).to_have_text("Closed by an injected fault")


def test_a_finding_leads_to_its_source_and_its_scenario(visit, altered, campaign):
    ((scenario,),) = campaign.rows("SELECT max(scenario) FROM corpus")
    frames = Frame("free", "libc.so.6"), Frame("handle__publish", FILE, 100)
    symptom = Symptom(Kind.CRASH, "SIGSEGV", ("f1",), frames[1], (Stack("at", frames),))
    needs = Needs(faults=("malloc fails",))
    finding = Finding("f1", symptom, scenario, 3.0, (), "b", "", (), needs, (), True, 10, 9)
    report = altered(
        ("INSERT INTO triages VALUES (99, '[]')",),
        (
            "INSERT INTO findings VALUES (NULL, 99, 'f1', 'crash', ?, '[]', 3, 10, 9, 0, ?)",
            *(scenario, json.dumps(to_data(finding))),
        ),
    )
    page = visit(report)
    page.locator(".notice", has_text="Found 1 crash.").get_by_role("link").click()
    card = page.locator(".finding")
    for words in ("SIGSEGV in handle__publish", "malloc fails", "9 of 10", "coach replay f1"):
        expect(card).to_contain_text(words)
    expect(card.get_by_role("link")).to_have_text([f"{FILE}:100", scenario])
    card.get_by_role("link", name=scenario).click()
    expect(page.locator(".diagram")).to_be_visible()
