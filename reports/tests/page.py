"""Uses the HTML page in Chromium. Arguments: a second night, an awkward page and a traced one."""

import sys

from browser import Browser


def check_first_screen(browser):
    assert browser.texts("#headline")[0].startswith("1 new finding in ")
    assert browser.texts("#list .chip") == ["new", "known", "fixed"]
    assert browser.texts("#detail h3") == ["out is written as if dense: its strides are ignored"]
    assert browser.texts("#detail .strip td.stray") == ["! 1.5"]
    assert browser.texts("#detail .strip td.unwritten") == ["?"]
    assert browser.texts("#detail .strip td.gap") == ["·"]
    assert browser.texts("#detail .command pre")[0].startswith("strideck replay fill-f32-")


def check_source_lines(browser):
    assert "k.cu:3 makes the access." in browser.texts("#detail p")
    assert "k.cu:2 makes the other access." in browser.texts("#detail p")
    assert "a<b>c" in browser.texts("#detail pre")


def check_matrix(browser):
    columns = browser.texts("#matrix thead tr:last-child th")
    rows = browser.texts("#matrix tbody th")
    assert [row.split()[0] for row in rows] == ["exp", "fill", "gather"]
    exp, fill = (
        dict(zip(columns, browser.texts(f"#matrix tbody tr:nth-child({n}) td"), strict=True))
        for n in (1, 2)
    )
    assert exp["small"].startswith("✓") and fill["small"].startswith("✗")
    assert fill["huge"] == fill["broadcast"] == "–" != fill["stepped"]


def check_keyboard_and_links(browser, page):
    browser.press("j")
    assert browser.texts("#list [aria-current] .chip") == ["known"]
    assert browser.texts("#detail .banner a") == ["https://example.org/7"]
    assert "✗ went here" in browser.texts("#detail .strip td.wrong")
    browser.open(page, browser.ask("location.hash"))
    assert browser.texts("#list [aria-current] .chip") == ["known"]

    browser.press("/", *["Tab"] * 5)
    assert browser.ask("document.activeElement.matches('#list [aria-current]')")
    browser.press("ArrowDown")
    assert browser.texts("#list :focus .chip") == ["fixed"]
    browser.press("/", *"gath")
    assert browser.texts("#list .chip") == ["known"]
    assert browser.texts("#shown") == ["1 of 3"]
    browser.ask("document.querySelector('.tile.fixed').click()")
    assert browser.texts("#list .chip") == ["fixed"]


def check_themes_and_width(browser):
    colours = []
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        colours.append(browser.ask("getComputedStyle(document.body).backgroundColor"))
    browser.ask("document.getElementById('theme').click()")
    assert browser.ask("getComputedStyle(document.body).backgroundColor") == colours[0]
    assert colours[0] != colours[1]
    browser.resize(400, 800)
    assert browser.ask("document.documentElement.scrollWidth <= innerWidth")
    browser.resize(1360, 900)


def check_awkward_report(browser):
    assert "</script><b id=leak>" in browser.texts("#list b")[0]
    assert browser.ask("document.querySelectorAll('#leak, a[href^=javascript]').length") == 0
    browser.press("j")
    assert browser.texts("#list [aria-current] .chip") == ["snoozed"]
    assert browser.texts("#gaps td")[:3] == ["idle", "neg", "no driver"]


with Browser() as chromium:
    chromium.open(sys.argv[1])
    check_first_screen(chromium)
    check_matrix(chromium)
    assert not chromium.problems(), chromium.problems()
    check_keyboard_and_links(chromium, sys.argv[1])
    check_themes_and_width(chromium)
    assert not chromium.problems(), chromium.problems()
    chromium.open(sys.argv[2])
    check_awkward_report(chromium)
    assert not chromium.problems(), chromium.problems()
    chromium.open(sys.argv[3])
    check_source_lines(chromium)
    assert not chromium.problems(), chromium.problems()
