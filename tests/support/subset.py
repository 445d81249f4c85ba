"""Comparing a reply with a part of it."""

import math


def differences(part, whole, tolerance=0.0, place="$", whole_lists=True):
    """Where `whole` lacks or contradicts `part`. It may have more fields, and longer lists if allowed."""
    if isinstance(part, dict) and isinstance(whole, dict):
        pairs = [(f"{place}.{key}", value, whole.get(key, "(absent)")) for key, value in part.items()]
    elif isinstance(part, list) and isinstance(whole, list):
        if len(whole) < len(part) or (whole_lists and len(whole) > len(part)):
            return [f"{place}: {len(whole)} items, not {len(part)}"]
        pairs = [(f"{place}[{i}]", item, whole[i]) for i, item in enumerate(part)]
    else:
        numbers = {type(part), type(whole)} <= {int, float}
        same = math.isclose(part, whole, rel_tol=tolerance) if numbers else part == whole
        return [] if same else [f"{place}: {whole!r}, not {part!r}"]
    return [
        found for at, one, other in pairs for found in differences(one, other, tolerance, at, whole_lists)
    ]
