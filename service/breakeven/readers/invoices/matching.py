"""Which deployment a row of an invoice belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from breakeven.catalog.deployment import InvoiceRows
from breakeven.errors import InvalidError

_NO_VALUE = "true"
"""FOCUS's value for a key that has none."""
_LONGEST_QUOTED = 200


class Matcher:
    """Tags' keys and resources' ids match in any letter case, since Azure changes it. Values do not."""

    def __init__(self, rules: Mapping[str, InvoiceRows]) -> None:
        self._by_resource: dict[str, list[str]] = defaultdict(list)
        self._by_first_tag: dict[tuple[str, str], list[tuple[str, dict[str, str]]]] = defaultdict(list)
        for deployment, rule in rules.items():
            for resource in rule.resource_ids or ():
                self._by_resource[resource.lower()].append(deployment)
            if wanted := dict(_pairs(rule.tags or {})):
                # The longest value is likely to be the rarest, and so to pass the fewest rows as candidates.
                first = max(wanted.items(), key=lambda tag: (tag[1] != _NO_VALUE, len(tag[1])))
                self._by_first_tag[first].append((deployment, wanted))

    @property
    def resources(self) -> list[str]:
        """In lower case."""
        return list(self._by_resource)

    @property
    def keys(self) -> list[str]:
        """Those of all the tags that any deployment asks for."""
        return sorted({key for rules in self._by_first_tag.values() for _, wanted in rules for key in wanted})

    @property
    def words(self) -> list[str]:
        """The tags of a row that matches hold one of these, in some letter case."""
        return sorted({key if value == _NO_VALUE else value for key, value in self._by_first_tag})

    def owner(self, tag_columns: list[str | None], resource: str | None) -> str | None:
        """The deployment of a row with these tags, each as JSON, and this resource in lower case."""
        tags = {key: value for text in tag_columns if text for key, value in _pairs(_parsed(text))}
        owners = set(self._by_resource.get(resource or "", ()))
        for tag in tags.items() & self._by_first_tag.keys():
            owners.update(name for name, wanted in self._by_first_tag[tag] if wanted.items() <= tags.items())
        if len(owners) > 1:
            row = " and ".join(filter(None, [resource, *tag_columns]))[:_LONGEST_QUOTED]
            raise InvalidError(
                f"has a row that matches the deployments {' and '.join(sorted(owners))}, with {row}. A cost "
                "can belong to only one: narrow the tags or the resources in their invoice settings"
            )
        return owners.pop() if owners else None


def _parsed(text: str) -> Mapping[str, Any]:
    """FOCUS has an object. Google Cloud has a list of objects, each with a key and a value."""
    try:
        tags = msgspec.json.decode(text)
        if isinstance(tags, list):
            entries = ({name.lower(): value for name, value in entry.items()} for entry in tags)
            return {entry["key"]: entry.get("value") for entry in entries}
        return {**tags}
    except (msgspec.DecodeError, RecursionError, AttributeError, KeyError, TypeError):
        detail = f"has Tags that are not a JSON object: {text[:_LONGEST_QUOTED]}. Export it again"
        raise InvalidError(detail) from None


def _pairs(tags: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in tags.items():
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        yield str(key).lower(), _NO_VALUE if value is None or value == "" else text
