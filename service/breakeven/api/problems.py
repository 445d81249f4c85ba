"""Errors as RFC 9457 problem documents."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any, Self

import structlog
from litestar import Request
from litestar.exceptions import ClientException, MethodNotAllowedException, NotFoundException
from msgspec import Meta

from breakeven import errors
from breakeven.api.responses import JsonResponse
from breakeven.codes import Code
from breakeven.errors import BreakevenError
from breakeven.values import Value

PROBLEM_JSON = "application/problem+json"
RETRY_AFTER_S = 2
_METHODS = "GET", "POST", "DELETE", "PUT"

_STATUSES: dict[type[Exception], int] = {
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.StaleVersionError: 412,
    errors.TooLargeError: 413,
    errors.InvalidError: 422,
    errors.UnavailableError: 503,
}
# Python's own names for 413 and 422 differ between its versions.
_TITLES = {413: "Request Entity Too Large", 422: "Unprocessable Entity"}
_CODES_OF_STATUSES = {400: Code.INVALID, 413: "too_large", 422: Code.INVALID}


class Mistake(Value, frozen=True, kw_only=True):
    """One thing that is wrong with a request."""

    code: Annotated[
        str,
        Meta(
            description="required, unknown_field, wrong_type, wrong_format, wrong_length, out_of_range, "
            "not_a_choice, malformed_id, unknown_id, invalid, or the status's name, such as not_found; "
            "an open set."
        ),
    ]
    field: (
        Annotated[str, Meta(description="A path such as workloads[0].slo, a parameter or a header.")] | None
    )
    detail: str
    minimum: Annotated[float, Meta(description="In the field's unit, or its length for wrong_length.")] | None
    maximum: float | None
    choices: Annotated[tuple[str, ...], Meta(description="The values allowed, or the nearest ids.")]


class Problem(Value, frozen=True, kw_only=True):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: Annotated[str, Meta(description="What is wrong, where, and what to do.")]
    field: Annotated[str, Meta(description="The field, parameter or header at fault.")] | None
    request_id: str
    errors: Annotated[
        tuple[Mistake, ...], Meta(description="Every mistake that was found, from the one in `detail` on.")
    ]

    @classmethod
    def of(cls, status: int, mistakes: Sequence[BreakevenError], request_id: str) -> Self:
        return cls(
            title=_TITLES.get(status) or HTTPStatus(status).phrase,
            status=status,
            detail=str(mistakes[0]),
            field=mistakes[0].field,
            request_id=request_id,
            errors=tuple(_as_data(mistake, status) for mistake in mistakes),
        )


class RefusalError(BreakevenError):
    """A request that is turned away before it reaches a use case."""

    def __init__(self, status: int, detail: str, *, allow: str | None = None, **about: Any) -> None:
        super().__init__(detail, **about)
        self.status = status
        self.allow = allow

    @classmethod
    def for_breach(cls, first: BreakevenError, *others: BreakevenError, status: int = 400) -> Self:
        """The refusal of these breaches of the contract."""
        about = {name: getattr(first, name) for name in ("field", "code", "minimum", "maximum", "choices")}
        rest = [*first.others, *(each for other in others for each in (other, *other.others))]
        return cls(status, first.detail, **about).along_with(rest)


def status_of(error: Exception) -> int:
    if isinstance(error, RefusalError):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def _in_our_words(error: Exception) -> Exception:
    """Reword the three refusals that Litestar's router makes."""
    if isinstance(error, NotFoundException):
        return RefusalError(404, "there is no such route: see /docs")
    if isinstance(error, MethodNotAllowedException):
        routed = (error.headers or {})["allow"].split(", ")
        allowed = ", ".join(method for method in _METHODS if method in routed)
        return RefusalError(405, f"this route takes {allowed}", allow=allowed)
    if type(error) is ClientException:
        return RefusalError(403, "is not a host name: send the name that you reach it by", field="Host")
    return error


def problem_response(request: Request[Any, Any, Any], error: Exception) -> JsonResponse[Problem]:
    """An error that is not one of ours is logged, and shown as a bare 500."""
    error, request_id = _in_our_words(error), request.state.request_id
    status = status_of(error)
    if status != 500 and isinstance(error, BreakevenError):
        mistakes = request.state.get("mistakes") or [error, *error.others]
    else:
        structlog.get_logger().error("request_failed", exc_info=error)
        detail = f"the service failed: its log has the cause, under request id {request_id}"
        mistakes = [BreakevenError(detail)]
    headers = {}
    if status == 401:
        # No Basic challenge: a browser would keep the password, and send it for other sites' pages too.
        headers["www-authenticate"] = 'Bearer realm="breakeven"'
    if status == 503:
        headers["retry-after"] = str(RETRY_AFTER_S)
    if isinstance(error, RefusalError) and error.allow:
        headers["allow"] = error.allow
    problem = Problem.of(status, mistakes, request_id)
    return JsonResponse(problem, status_code=status, headers=headers, media_type=PROBLEM_JSON)


def _as_data(error: BreakevenError, status: int) -> Mistake:
    return Mistake(
        code=error.code or _CODES_OF_STATUSES.get(status) or HTTPStatus(status).name.lower(),
        field=error.field,
        detail=error.detail,
        minimum=error.minimum,
        maximum=error.maximum,
        choices=error.choices,
    )
