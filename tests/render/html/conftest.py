import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. At the test's end, it must have logged nothing and asked for nothing but itself."""
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    complaints = []

    def open_page(html, **media):
        path = tmp_path / f"page{len(context.pages)}.html"
        path.write_text(html if isinstance(html, str) else html.to_html(), encoding="utf-8")
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.emulate_media(**media)
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert complaints == []
