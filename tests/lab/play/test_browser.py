"""The page in a real browser. These need Playwright, and a Chromium on the PATH."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import tiny_flags, write

import babylm as package
from babylm.evaluation.read_pairs import read_suite

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="There is no Chromium.")]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with playwright.sync_playwright() as started:
        yield started.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def visit(page, address):
    page.goto(address)
    expect(page.locator("#heard-answer > div").first).to_have_attribute("aria-busy", "false")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def test_typing_shows_the_models_own_numbers(page, serve, gpt):
    server, asked = serve(gpt), []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, server.address)
    expect(page.locator(".message")).to_have_count(0)
    page.get_by_label("Type a sentence").fill("The zebra is big")
    [scored] = package.load(gpt).score("The zebra is big")
    cells = [f"{w['surprisal']:.1f}" + "†" * (w["word"] == "zebra") for w in scored["words"]]
    last_row = page.locator("#sentence-answer tr").last.locator("td")
    expect(last_row).to_have_text([*cells, f"{scored['surprisal']:.1f}"])
    assert all(url.startswith(server.address) for url in asked)

    for text, said in (("", "Type a sentence."), ("dog " * 99, "too long")):
        page.get_by_label("Type a sentence").fill(text)
        expect(page.locator("#sentence-answer")).to_contain_text(said)


def test_no_preference_is_called_learned_before_its_words_were_heard(page, serve, gpt):
    visit(page, serve(gpt).address)
    verdict = page.locator("#pair-answer .verdict")
    expect(verdict).to_contain_text(re.compile("age [23]"))  # Age 1 has no `the` or `are`.
    page.get_by_label("Second, a bad one").fill("the zebra are happy .")
    expect(verdict).to_contain_text(re.compile("^It never heard: zebra.*luck"))


def test_a_head_is_switched_off_by_keyboard_and_the_address_keeps_it(page, browser, serve, gpt):
    visit(page, serve(gpt).address)
    page.get_by_label("Second, a bad one").fill("the dog are happy & 100% #1 ?")
    page.get_by_label("Look inside at").select_option("age 2")
    expect(page.locator("#inside-answer .verdict")).to_contain_text("(age 2)")
    page.get_by_role("button", name="Keep this pair").click()
    page.get_by_role("button", name="head 1.1").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="2.0 is off")).to_be_focused()

    model, pair = package.load(gpt, 2), ["the dogs are happy .", "the dog are happy & 100% #1 ?"]
    with model.ablate((2, 0)):
        good, bad = model.surprisal(pair)
    expect(page.locator("#inside-answer .verdict")).to_contain_text(
        f"{abs(bad - good):.2f} (age 2)"
    )
    expect(page.locator("#pair-answer")).to_contain_text("heads off")
    page.get_by_label("Enlarge head").select_option("1.1")
    bookmarked = browser.new_page()
    visit(bookmarked, page.url)
    for part in ("#inside-answer", "#pair-answer", "#kept"):
        assert bookmarked.inner_text(part) == page.inner_text(part)
    bookmarked.close()


def test_kept_pairs_are_saved_as_a_file_that_pairs_reads(page, serve, gpt):
    visit(page, serve(gpt).address)
    pairs = [('"Oh, the café is big"', "=1+1 is big"), ("a dog .", "a dogs ."), ("no .", "yes .")]
    for good, bad in pairs:
        page.get_by_label("First, a good sentence").fill(good)
        page.get_by_label("Second, a bad one").fill(bad)
        page.locator("#keep").click()
    page.get_by_role("button", name="Remove").last.click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save kept pairs").click()
    download.value.save_as("pairs.csv")
    [found] = read_suite(Path("pairs.csv")).values()
    assert [(pair.good, pair.bad) for pair in found] == pairs[:2]
    assert ",=" not in Path("pairs.csv").read_text("utf-8")


def test_a_slow_answer_never_replaces_a_newer_one(page, serve, gpt):
    # This fetch cannot be cancelled, and holds back the answer about `slow` until it is let go.
    page.add_init_script("""
        const plain = fetch;
        window.fetch = async (path, { signal, ...options }) => {
            const response = await plain(path, options);
            if (options.body.includes("slow")) await new Promise((go) => (window.letGo = go));
            return response;
        };""")
    visit(page, serve(gpt).address)
    page.get_by_label("Type a sentence").fill("slow")
    while not page.evaluate("() => Boolean(window.letGo)"):
        page.wait_for_timeout(20)
    page.get_by_label("Type a sentence").fill("quick")
    expect(page.locator("#sentence-answer")).to_contain_text("quick")
    page.evaluate("() => letGo()")
    page.wait_for_timeout(300)
    assert "quick" in page.inner_text("#sentence-answer")


def test_two_runs_fit_a_phone_and_their_text_stays_text(babylm, page, serve, gpt):
    lines = "".join(f"look <img src=x> at dog {n} .\n" for n in range(40))
    flags = tiny_flags(write(Path("age_1.txt"), lines), {"model.kind": "lstm"})
    babylm("train", *flags, "--run-dir", "a&amp;b")
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, serve(gpt, "a&amp;b").address + "#phrase=img&kept-good=<img src=x>&kept-bad=b")
    expect(page.locator("#heard-answer .run-name").last).to_have_text("a&amp;b")
    expect(page.locator("#heard-answer")).to_contain_text("look < img src = x > at dog")
    expect(page.locator("#kept")).to_contain_text("<img src=x>")
    expect(page.locator("#inside-answer")).to_contain_text("has no attention heads")
    expect(page.locator("#continuations-answer")).to_contain_text("cannot go on by itself")
    assert page.locator("img").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_a_stopped_server_gets_a_message(page, serve, gpt):
    visit(page, (server := serve(gpt)).address)
    server.shutdown()
    server.server_close()
    page.get_by_label("Type a sentence").fill("hello")
    expect(page.get_by_role("alert")).to_contain_text("The model has stopped")
