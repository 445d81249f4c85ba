"""Prints docs/warnings.md, from `breakeven.codes`. `make warnings` writes it."""

from breakeven.codes import Code

INTRODUCTION = """\
# Warnings

<!-- `make warnings` writes this page from service/breakeven/codes.py. -->

These are the codes of an answer's warnings, of its reasons, and of a request's mistakes. Each comes with a
`detail` that gives the figures or the cure. A `decisive` one could change the verdict or move a bill by a
tenth, so clients always show it, while they fold a `note` away. Codes are never renamed, and new ones may
appear.

| Code | Severity | Meaning |
|---|---|---|
"""


def page():
    return INTRODUCTION + "".join(
        f"| `{code}` | {code.severity} | {code.meaning} |\n" for code in sorted(Code)
    )


if __name__ == "__main__":
    print(page(), end="")
