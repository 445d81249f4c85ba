"""Finds the changes to a contract that would break a client written against an earlier one."""

import re

_LOWER = "minimum", "minLength", "minItems"
_UPPER = "maximum", "maxLength", "maxItems", "maxProperties"


def breaking_changes(old, new):
    """A request that was valid must stay valid and mean the same, and a reply must stay readable."""
    # A generated client names its classes after the shapes.
    renamed = old["components"]["schemas"].keys() - new["components"]["schemas"].keys()
    return sorted({*_Comparison(old, new).operations(), *(f"shape {name}: removed" for name in renamed)})


def not_in_changelog(breaks, changes):
    """The breaks whose field, parameter, shape or path is not named in code style in these changes.

    A break of a parameter is also listed by the path of its route.
    """
    named = {word for code in re.findall(r"`([^`]+)`", changes) for word in re.findall(r"[\w/{}-]+", code)}
    return [each for each in breaks if not _names(each) & named]


def _names(change):
    """`GET /v1/models.query:q: removed` gives the path and `q`, and a break inside a body only its field."""
    place = change.rpartition(": ")[0]
    words = re.findall(r"[\w/{}-]+", place)
    is_in_body = place.count(" ") > 1
    return {words[-1]} if is_in_body else {words[1], words[-1]}


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def operations(self):
        for path, methods in self.old["paths"].items():
            for method, was in methods.items():
                place = f"{method.upper()} {path}"
                if now := self.new["paths"].get(path, {}).get(method):
                    yield from self.operation(place, was, now)
                else:
                    yield f"{place}: removed"

    def operation(self, place, was, now):
        for key in "operationId", "tags", "x-access":  # a generated client takes its names from the first two
            if was[key] != now[key]:
                yield f"{place}: {key} changed"
        if any(scheme not in now["security"] for scheme in was["security"]):
            yield f"{place}: a way to send the key is gone"
        yield from self.schema(place, _parameters(was), _parameters(now), request=True)
        old_body, new_body = was.get("requestBody", {}), now.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield f"{place}: the body is now required"
        yield from self.content(f"{place} body", old_body, new_body, request=True)
        for status, reply in was["responses"].items():
            if status in now["responses"]:
                replies = _follow(self.old, reply), _follow(self.new, now["responses"][status])
                yield from self.content(f"{place} {status}", *replies, request=False)
        if {s for s in was["responses"] if s < "400"} != {s for s in now["responses"] if s < "400"}:
            yield f"{place}: the statuses of success changed"

    def content(self, place, was, now, request):
        for kind, described in was.get("content", {}).items():
            if kind in now.get("content", {}):
                yield from self.schema(place, described["schema"], now["content"][kind]["schema"], request)
            else:
                yield f"{place}: {kind} is gone"

    def schema(self, place, was, now, request):
        was, now = _follow(self.old, was), _follow(self.new, now)
        if request and "default" in was and was["default"] != now.get("default"):
            yield f"{place}: the default changed"
        if "anyOf" not in was and "anyOf" not in now:
            yield from self.plain(place, was, now, request)
            return
        # Whatever one side may send, the other must have a member that takes it.
        olds, news = was.get("anyOf", [was]), now.get("anyOf", [now])
        for sent in olds if request else news:
            pairs = [(sent, new) for new in news] if request else [(old, sent) for old in olds]
            yield from min((list(self.schema(place, *pair, request)) for pair in pairs), key=len)

    def plain(self, place, was, now, request):
        sent, taken = (was, now) if request else (now, was)
        types = sent.get("type"), taken.get("type")
        if types[1] not in (None, types[0]) and types != ("integer", "number"):
            yield f"{place}: the type changed"
            return
        if request:
            yield from _tightened(place, was, now)
        for name in set(taken.get("required", ())) - set(sent.get("required", ())):
            yield f"{place}.{name}: {'now' if request else 'no longer'} required"
        for name, field in was.get("properties", {}).items():
            if name in now.get("properties", {}):
                yield from self.schema(f"{place}.{name}", field, now["properties"][name], request)
            else:
                yield f"{place}.{name}: removed"
        for key in "items", "additionalProperties":
            if isinstance(was.get(key), dict) and isinstance(now.get(key), dict):
                yield from self.schema(f"{place}[]", was[key], now[key], request)


def _tightened(place, was, now):
    if "enum" in now and not set(was.get("enum", [None])) <= set(now["enum"]):
        yield f"{place}: the allowed values changed"
    for key in (*_LOWER, *_UPPER, "pattern", "format"):
        if key in now and now[key] != was.get(key):
            loosened = key in was and (
                now[key] < was[key] if key in _LOWER else key in _UPPER and now[key] > was[key]
            )
            if not loosened:
                yield f"{place}: {key} is stricter"


def _parameters(operation):
    """An operation's parameters, as the schema of one object."""
    named = {f"{p['in']}:{p['name']}": p for p in operation.get("parameters", ())}
    required = [name for name, parameter in named.items() if parameter.get("required")]
    return {"properties": {name: p["schema"] for name, p in named.items()}, "required": required}


def _follow(contract, node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return contract["components"][section][name] | {key: node[key] for key in node if key != "$ref"}
