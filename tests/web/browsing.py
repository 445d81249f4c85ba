"""A browser tab on the service's pages."""

import json
import re
from urllib.parse import urlencode

from tests.support.programs import require_node_file

PATIENCE_MS = 20_000
SMALL_PHONE = {"width": 320, "height": 640}
PHONE = {"width": 390, "height": 720}
LAPTOP = {"width": 1280, "height": 800}
MARKUP = """<img src=x onerror="alert(1)"> & it's $(echo) `x`"""

_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
_OWN_PATHS = ("/v1/", "/static/", "/vendor/", "/openapi.json")
# A field's path, a route or a pattern: the service's words, which the pages must not pass on.
_PROGRAMMERS_WORDS = re.compile(r"\b[a-z]+_[a-z_]+\b|\w\[\d+\]|/v1/|\^\[|\de-\d|\bnull\b|\bfile \d")
_OPEN_FOLDS = "el => { while ((el = el.parentElement.closest('details'))) el.open = true }"
_LEAKED_VALUES = r"""() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(walker.currentNode.data);
    return texts.filter(text => /^(true|false|null)$|undefined|NaN|Infinity|\[object /.test(text.trim()));
}"""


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

    def ask(self, question):
        """Open the calculator on a question."""
        return self.open(q=json.dumps(question))

    def settled(self):
        self.page.wait_for_selector("body:not(:has([aria-busy=true])) :is(#answer, #report, #page)")
        self.faults += [f"a script's value is shown: {text}" for text in self.page.evaluate(_LEAKED_VALUES)]
        return self.page

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def type(self, **texts):
        """Type in the controls whose fields have these names, opening their folds first."""
        for name, text in texts.items():
            self.control(name).fill(text)
        self.settled()

    def choose(self, **values):
        for name, value in values.items():
            self.control(name).select_option(value)
        self.settled()

    def control(self, name):
        control = self.page.locator(f'#question :is([name="{name}"], [name$=".{name}"])').first
        control.evaluate(_OPEN_FOLDS)
        return control

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def marks(self):
        """What stands beside each control that is marked, by the control's label."""
        return self.page.evaluate(
            """() => Object.fromEntries([...document.querySelectorAll('[aria-describedby$=-mark]')].map(el =>
                [el.labels[0].innerText, document.getElementById(`${el.id}-mark`).innerText]))"""
        )

    def costs(self, column=-1):
        """The last column has the cost over the verdict's period. With a horizon, a month's comes before."""
        has_more = self.page.locator('[aria-label="More options"]').count()
        rows = self.rows("Options") | (self.rows("More options") if has_more else {})
        return {name: cells[column] for name, cells in rows.items()}

    def programmers_words(self, selector):
        return _PROGRAMMERS_WORDS.findall(" ".join(self.page.locator(selector).all_inner_texts()))

    def is_in_view(self, selector):
        """Whether the element is wholly in the window, with nothing over its middle."""
        return self.page.locator(selector).first.evaluate(
            """el => {
                const { top, bottom, left, width, height } = el.getBoundingClientRect();
                const onTop = document.elementFromPoint(left + width / 2, top + height / 2);
                return top >= 0 && bottom <= innerHeight && el.contains(onTop);
            }"""
        )

    def accessibility_faults(self):
        self.page.evaluate(require_node_file("axe-core/axe.min.js"))
        return self.page.evaluate(
            """async () => (await axe.run({ resultTypes: ["violations"] })).violations
                .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
        )

    def last_sent(self, path):
        return next(each for each in reversed(self.requests) if each.url.endswith(path)).post_data_json

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def rows(self, label):
        """The lines of text in each cell of a table, by the first line of the row's heading."""
        table = self.page.get_by_role("table", name=label, exact=True, include_hidden=True)
        table.evaluate(_OPEN_FOLDS)
        cells = table.evaluate(
            "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.innerText))"
        )
        return {row[0].splitlines()[0]: [" ".join(cell.split()) for cell in row[1:]] for row in cells}

    def chart(self, title):
        """What a chart was given to draw: its lines by label, and its marks."""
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
        self.settled()

    def save_as(self, name):
        self.press("Save as a report")
        self.page.get_by_role("dialog").get_by_label("Name").fill(name)
        self.page.keyboard.press("Enter")

    def report(self):
        """Wait for a save to lead to its report."""
        self.page.wait_for_url("**/report#scenario=*")
        return self.settled()

    def printed_pages(self):
        return len(re.findall(rb"/Type\s*/Page\b", self.page.pdf(format="A4")))
