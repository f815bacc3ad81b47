"""The web application: the pages, their forms, and the API, behind access control."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated

from fastapi import BackgroundTasks, FastAPI, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse

from dq_assets.errors import DqError
from dq_assets.operations.drift import give_feedback
from dq_assets.portal import access, api
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.pages import page_at
from dq_assets.portal.pages.table import parse_url_key
from dq_assets.portal.rendering import Page, Site, static_files

Field = Annotated[str, Form(max_length=2000)]
Name = Annotated[str, Form(max_length=200)]


def create_app(portal: Portal, token: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stopped = threading.Event()
        threading.Thread(target=portal.keep_fresh, args=[stopped], daemon=True).start()
        threading.Thread(target=portal.resume, daemon=True).start()  # What the last process left.
        yield
        stopped.set()

    # The interactive docs would load their code from a CDN.
    app = FastAPI(title="dq-assets", version=version("dq-assets"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.portal, site, files = portal, Site(), static_files()
    app.middleware("http")(access.middleware(token))
    app.include_router(api.router)

    @app.exception_handler(DqError)
    def explain(request: Request, error: DqError) -> Response:
        status = 404 if isinstance(error, NotFound) else 400
        if request.url.path.startswith("/api/"):
            return JSONResponse({"error": str(error)}, status)
        page = Page("error", {"message": str(error)}, public=not access.is_signed_in(request, token))
        return HTMLResponse(site.render(portal, "error", page), status)

    @app.exception_handler(RequestValidationError)
    def explain_request(request: Request, error: RequestValidationError) -> Response:
        sentences = (f"`{detail['loc'][-1]}`: {detail['msg']}." for detail in error.errors())
        return explain(request, DqError(" ".join(sentences)))

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> Response:
        if name not in files:
            raise NotFound("There is no such file.")
        return FileResponse(files[name], headers={"Cache-Control": "max-age=3600"})

    def login_page(to: str, wrong: bool) -> Response:
        page = Page("login", {"to": to, "wrong": wrong}, public=True)
        return HTMLResponse(site.render(portal, "login", page), 401 if wrong else 200)

    @app.get("/login", include_in_schema=False)
    def ask_for_token(to: str = "/") -> Response:
        return login_page(to, wrong=False)

    @app.post("/login", include_in_schema=False)
    def log_in(request: Request, given: Field, to: Field = "/") -> Response:
        if not token or not access.is_same_secret(given, token):
            return login_page(to, wrong=True)
        response = RedirectResponse("/" + to.lstrip("/\\ \t\r\n"), 303)
        response.set_cookie(
            access.COOKIE, access.cookie_for(token), httponly=True, secure=request.url.scheme == "https"
        )
        return response

    @app.post("/incidents/{id_}", include_in_schema=False)
    def feedback(id_: int, feedback: Field, by: Name = "") -> Response:
        give_feedback(portal.project, portal.incident(id_).id, feedback, by or "portal")
        return RedirectResponse(f"/incidents/{id_}", 303)

    @app.post("/tables/{name}/days/{key}", include_in_schema=False)
    def waive(
        name: str, key: str, attempt: Field, later: BackgroundTasks, reason: Field = "", by: Name = ""
    ) -> Response:
        table = portal.table(name)
        waived = portal.waive(table, parse_url_key(table, key), reason, by, attempt)
        later.add_task(portal.resume)
        return RedirectResponse(f"/tables/{table.name}/days/{waived.partition_key or 'all'}", 303)

    @app.get("/{path:path}", include_in_schema=False)
    def page(path: str) -> Response:
        content = page_at(portal, path)
        if isinstance(content, str):
            return Response(content, media_type="text/csv", headers={"Content-Disposition": "attachment"})
        return HTMLResponse(site.render(portal, path, content))

    return app
