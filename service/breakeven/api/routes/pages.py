"""The web pages. They need no key, since they hold no record: their scripts ask /v1 for those."""

from litestar import Controller, Response, get

from breakeven import shipped
from breakeven.api.operations import Terms
from breakeven.api.routes.files import POLICY


class PagesController(Controller):
    tags = ("service",)
    opt = Terms(access="public", text_replies=("text/html",))

    @get("/", operation_id="open_calculator", summary="Open the calculator")
    async def calculator(self) -> Response[bytes]:
        return _page("index.html", "/")

    @get(
        "/report",
        operation_id="open_report",
        summary="Open a saved scenario's report, as /report#scenario=ID",
    )
    async def report(self) -> Response[bytes]:
        return _page("report.html", "/report")

    @get("/deployments", operation_id="open_deployments", summary="Open the page of the fleets that run")
    async def deployments(self) -> Response[bytes]:
        return _page("deployments.html", "/deployments")

    @get("/catalog", operation_id="open_catalog", summary="Open the page of stored prices and profiles")
    async def catalog(self) -> Response[bytes]:
        return _page("catalog.html", "/catalog")

    @get("/docs", operation_id="open_docs", summary="Open this contract as a page")
    async def docs(self) -> Response[bytes]:
        return _page("docs.html", "/docs")


def _page(name: str, path: str) -> Response[bytes]:
    """The page under the masthead that all pages share, in which the link to `path` is marked."""
    page, masthead = ((shipped.WEB / each).read_text("utf-8") for each in (name, "masthead.html"))
    masthead = masthead.replace(f'<a href="{path}"', f'<a href="{path}" aria-current="page"')
    return Response(
        page.replace("<!-- masthead.html -->", masthead).encode(), media_type="text/html", headers=POLICY
    )
