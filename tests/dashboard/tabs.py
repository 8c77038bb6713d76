"""Browser tabs for the tests. Loading one takes longer than most tests, so they hand one on."""

from tests.dashboard.browser import DRAWN

VIEWPORT = {"width": 1280, "height": 800}
PATIENCE_MILLISECONDS = 120_000

# Without a GPU, drawing an endless animation takes a third of a core.
END_ANIMATIONS = """addEventListener("DOMContentLoaded", () => document.head.insertAdjacentHTML("beforeend",
    "<style>*, ::before, ::after { animation-duration: 0s !important; animation-iteration-count: 1 !important }</style>"
))"""
# As the pages' own links do.
GO = """(address) => { history.pushState({}, "", address); dispatchEvent(new PopStateEvent("popstate")); }"""
IS_BLANK = """() => document.querySelector("[data-test-script-state=notRunning] .blank")
    && !document.querySelector(".pm-header, [role=dialog]")"""


class Tabs:
    """No tab may throw, show an error that was not asked for, or reach another host."""

    def __init__(self, browser, server):
        self._browser, self._server = browser, server
        self._spare, self._open, self._faults = None, [], []
        browser.add_init_script(END_ANIMATIONS)

    def visit(self, path, *, load=False):
        """A tab that shows `path` and remembers nothing. With `load`, or as a test's second, it is loaded anew."""
        address, spare, self._spare = f"{self._server}/{path}", self._spare, None
        self._open.append(tab := spare or self._new_tab())
        if spare and not load:
            tab.evaluate(GO, address)
        else:
            tab.goto(address)
        tab.wait_for_function(DRAWN)
        return tab

    def end_test(self):
        """Keeps the first tab for the next test, and returns the faults of all."""
        tabs, self._open = self._open, []
        try:
            for tab in tabs:
                self._faults += tab.locator(".stException, .pm-error").all_inner_texts()
            if tabs:
                self._blank(tabs[0])
                self._spare = tabs.pop(0)
        finally:
            for tab in tabs:
                tab.close()
        faults, self._faults = self._faults, []
        return faults

    def _blank(self, tab):
        tab.evaluate(GO, "?blank=1")
        tab.wait_for_function(IS_BLANK)
        tab.mouse.move(0, 0)
        tab.set_viewport_size(VIEWPORT)
        tab.emulate_media(color_scheme="light")

    def _new_tab(self):
        tab = self._browser.new_page()
        tab.set_default_timeout(PATIENCE_MILLISECONDS)
        tab.on("pageerror", lambda error: self._faults.append(error))
        own = self._server, "data:", "blob:"
        tab.on("request", lambda sent: sent.url.startswith(own) or self._faults.append(sent.url))
        return tab
