"""After any steps through the calculator, the question that it sent is the one on the screen."""

import random
import re

import pytest

from tests.web.questions import export, sweep

STEPS = 16
TYPED = {
    "requests_per_s": (0.2, 0.7),
    "output_tokens": (120, 256),
    "ttft_ms": (8000, 20_000),
    "price_per_hour": (1.25, 12),
    "input_per_million": (0.35, 2),
    "discount": (5, 12.5),
    "spare_replicas": (1, 2),
    "per_month": (300, 4500),
}
CONTROLS = """() => [...document.querySelectorAll('#question :is(input[type=text], select)')]
    .filter(el => !/[$]|[.]reading[.]/.test(el.name))
    .map(el => ({ path: el.name, text: el.value, label: el.labels[0].textContent,
        words: el.selectedOptions?.[0].textContent, isChoice: el.tagName == 'SELECT' }))"""
COLLECTIONS = {"profile": "profiles", "hardware": "hardware-prices", "price": "hosted-prices"}


class Walk:
    """Takes the steps, and keeps its own note of what they should have left."""

    def __init__(self, tab, site, seed):
        self.tab, self.site, self.draw, self.name = tab, site, random.Random(seed), f"walk-{seed}"
        self.searches = False
        self.exported_models = None
        self.saved = None
        self.records = {}

    def start_from_a_model(self):
        self.tab.press("A model")
        self.tab.choose(**{"search.model": "llama-3.1-8b", "search.accelerators": "h100-sxm"})
        self.searches = True

    def start_from_a_formula(self):
        self.tab.press("A formula")
        self.searches = False

    def drop_a_sweep(self):
        self.tab.drop(sweep(self.draw.choice([1, 2])))
        self.searches = False

    def drop_an_export(self):
        self.exported_models = self.draw.sample(["gpt-4o", "gpt-4o-mini"], self.draw.randint(1, 2))
        self.tab.drop(
            {f"{each}.csv": export(each, self.draw.randint(300, 900)) for each in self.exported_models}
        )

    def type_a_figure(self):
        paths = [each["path"] for each in self.controls() if each["path"].split(".")[-1] in TYPED]
        path = self.draw.choice(paths)
        self.tab.type(**{path: str(self.draw.choice(TYPED[path.split(".")[-1]]))})

    def reload(self):
        before = self.controls()
        self.tab.page.reload()
        self.tab.settled()
        assert self.controls() == before

    def save_and_reopen(self):
        self.tab.save_as(self.name)
        self.tab.report()
        self.saved = self.site.ok("GET", f"/v1/scenarios/{self.name}")
        self.reopen()

    def reopen(self):
        self.tab.page.goto("about:blank")
        self.tab.page.goto("/report")
        self.tab.page.evaluate("sessionStorage.clear()")
        self.tab.requests.clear()
        self.tab.open(scenario=self.name)

    def controls(self):
        return self.tab.page.evaluate(CONTROLS)

    def fill_in_what_is_missing(self):
        """A setup needs its GPUs and a server before it is part of the comparison."""
        if self.tab.settled().get_by_text("To price your setup").count():
            self.tab.field("I rent").check()
        while missing := self.tab.settled().locator("#question [aria-invalid]").all():
            assert set(self.tab.marks().values()) == {"Fill this in."}
            missing[0].fill("1")
            if self.tab.settled().get_by_text("To price your setup").count():
                self.tab.field("I rent").check()

    def question(self):
        """The last that was sent, or else that of the report whose answer is shown."""
        sent = [each.post_data_json for each in self.tab.requests if "/comparisons" in each.url]
        return sent[-1] if sent else self.saved["request"]

    def value_at(self, question, path):
        """What the service takes a field to be: typed, or else from the record that is named."""
        value, overrides, last = question, {}, None
        for key in re.findall(r"[^.\[\]]+", path):
            if isinstance(value, str):
                value = self.record(COLLECTIONS[last], value) | overrides if last in COLLECTIONS else None
            if key.isdigit():
                value = value[int(key)] if value and int(key) < len(value) else None
            else:
                typed = (value or {}).get(f"{key}_overrides") or {}
                overrides = {name: figure for name, figure in typed.items() if figure is not None}
                value = (value or {}).get(key)
            last = key
        return value

    def record(self, collection, reference):
        if (collection, reference) not in self.records:
            self.records[collection, reference] = self.site.ok("GET", f"/v1/{collection}/{reference}")
        return self.records[collection, reference]

    def check(self):
        question, controls = self.question(), self.controls()
        assert bool(question.get("search")) == self.searches
        assert len(question["self_hosted"]) == (0 if self.searches else 1)
        if self.exported_models:
            assert sorted(each["name"] for each in question["workloads"]) == sorted(self.exported_models)
        for part in "workloads", "self_hosted", "hosted":
            shown = {
                each["path"].partition(".")[0] for each in controls if each["path"].startswith(f"{part}[")
            }
            assert len(shown) == len(question[part]), part
        for control in controls:
            path, text = control["path"], control["text"]
            sent = self.value_at(question, path)
            if path.split(".")[-1] in TYPED and not text:
                assert not sent, path
            elif control["isChoice"] and isinstance(sent, str):
                assert (text or control["words"]) in (sent, sent.partition("@")[0]), path
            elif not control["isChoice"] and re.fullmatch(r"[\d.]+", text):
                assert sent == pytest.approx(float(text) / (100 if "%" in control["label"] else 1)), path


@pytest.mark.parametrize("seed", [1, 2])
def test_the_question_sent_is_the_one_on_the_screen(tab, site, seed):
    tab.expected_statuses = {400, 422}
    walk = Walk(tab, site, seed)
    kinds = [
        *(walk.start_from_a_model, walk.start_from_a_formula, walk.drop_a_sweep, walk.drop_an_export),
        *(walk.type_a_figure, walk.type_a_figure, walk.reload, walk.save_and_reopen),
    ]
    steps = walk.draw.sample(kinds * (STEPS // len(kinds)), STEPS)
    tab.open()
    for step in steps:
        print(step.__name__)  # A failure shows the steps that led to it.
        step()
        walk.fill_in_what_is_missing()
        walk.check()
