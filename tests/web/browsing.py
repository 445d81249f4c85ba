"""A browser tab on the service's pages."""

import re
from urllib.parse import urlencode

PATIENCE_MS = 90_000
PHONE = {"width": 320, "height": 640}
MARKUP = """<img src=x onerror="alert(1)"> & it's $(echo) `x`"""

_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
_OWN_PATHS = ("/v1/", "/static/", "/vendor/", "/openapi.json")


def dollars(amount):
    return f"${amount:,.2f}"


class Tab:
    def __init__(self, context, origin):
        context.set_default_timeout(PATIENCE_MS)
        self.page = context.new_page()
        self.origin = origin
        self.faults = []
        self.expected_statuses = set()
        """Refusals that the test brings about. The browser logs each as a console error."""
        self.requests = []
        self.page.on("request", self._note_request)
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))

    def _note_request(self, request):
        self.requests.append(request)
        paths = ("/",) if request.is_navigation_request() else _OWN_PATHS
        if not request.url.startswith(("data:", "blob:", *(self.origin + path for path in paths))):
            self.faults.append(f"a request to {request.url}")

    def _note_message(self, message):
        refusal = _REFUSAL.match(message.text)
        if message.type == "error" and not (refusal and int(refusal[1]) in self.expected_statuses):
            self.faults.append(f"{message.text} at {message.location['url']}")

    def open(self, path="/", **state):
        self.page.goto(f"{path}#{urlencode(state)}" if state else path)
        return self.settled()

    def settled(self):
        self.page.wait_for_selector(":is(#answer, #report)[aria-busy=false]")
        return self.page

    def last_sent(self, path):
        return next(each for each in reversed(self.requests) if each.url.endswith(path)).post_data_json

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def rows(self, label):
        """The lines of text in each cell of a table, by the first line of the row's heading."""
        cells = self.page.get_by_role("table", name=label, exact=True).evaluate(
            "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.innerText))"
        )
        return {row[0].splitlines()[0]: [" ".join(cell.split()) for cell in row[1:]] for row in cells}

    def chart(self, title):
        """What a chart was given to draw: its lines by label, its marks and its bands."""
        return self.page.get_by_role("img", name=title).evaluate(
            """canvas => {
                const { data, config } = Chart.getChart(canvas);
                const lines = data.datasets.map(line => [line.label, line.data.map(({x, y}) => [x, y])]);
                return { lines: Object.fromEntries(lines), ...config.options.plugins.marks };
            }"""
        )

    def sideways_scroll(self):
        return self.page.evaluate("document.documentElement.scrollWidth - innerWidth")

    def drop(self, files):
        """Drop files, given as {name: text}, on the page."""
        transfer = self.page.evaluate_handle(
            """files => {
                const transfer = new DataTransfer();
                for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
                return transfer;
            }""",
            files,
        )
        self.page.dispatch_event("h1", "drop", {"dataTransfer": transfer})

    def save_as(self, name):
        self.page.get_by_role("button", name="Save as a report").click()
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_role("button", name="Save and open").click()

    def printed_pages(self):
        return len(re.findall(rb"/Type\s*/Page\b", self.page.pdf(format="A4")))
