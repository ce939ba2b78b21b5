import shutil
from urllib.parse import urlencode

import pytest

# Neither browser may look up a host. Playwright turns off their updates and telemetry.
BROWSERS = {
    "chromium": (
        ("chromium", "chromium-browser", "google-chrome"),
        {
            "args": [
                "--disable-background-networking",
                "--disable-quic",
                "--host-resolver-rules=MAP * ~NOTFOUND",
            ]
        },
    ),
    # This channel drives an ordinary Firefox, by WebDriver BiDi.
    "firefox": (
        ("firefox-esr", "firefox"),
        {
            "channel": "moz-firefox",
            "firefox_user_prefs": {
                "network.dns.disabled": True,
                "network.trr.mode": 5,
                "network.captive-portal-service.enabled": False,
                "dom.push.connection.enabled": False,
                # Dark. A test cannot switch Firefox's colours, as it does Chromium's.
                "layout.css.prefers-color-scheme.content-override": 0,
            },
        },
    ),
}


# Not for the whole session: while Playwright is open, its event loop keeps other tests from running theirs.
@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    playwright = pytest.importorskip("playwright.sync_api")
    programs, options = BROWSERS[request.param]
    program = next(filter(None, map(shutil.which, programs)), None)
    if program is None:
        pytest.skip(f"{request.param} is not on the PATH")
    with playwright.sync_playwright() as driver:
        launched = getattr(driver, request.param).launch(executable_path=program, **options)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    """One for all of a file's tests, as opening a tab takes longer than most of them."""
    from playwright.sync_api import Error

    try:
        page = browser.new_page()
    except Error as error:
        if "unknown command" not in error.message:
            raise
        pytest.skip("this Playwright needs a newer Firefox; '.ci/full firefox' takes an older Playwright")
    page.set_default_timeout(120_000)
    return page


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page in a state. At the test's end, it must have logged nothing and asked only for itself."""
    complaints, opened = [], []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
        "dialog": lambda dialog: complaints.append(dialog),
        "request": lambda asked: asked.url.startswith((*opened, "data:")) or complaints.append(asked.url),
    }

    def open_page(html, state=None, width=1400):
        path = tmp_path / f"page{len(opened)}.html"
        path.write_text(html if isinstance(html, str) else html.to_html(), encoding="utf-8")
        opened.append(path.as_uri())
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(path.as_uri() + (f"#{urlencode(state)}" if state else ""))
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
