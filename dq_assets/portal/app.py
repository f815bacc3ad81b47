"""The web application: the pages, their forms, and the API, behind the guard."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated

from fastapi import BackgroundTasks, FastAPI, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse

from dq_assets.errors import DqError
from dq_assets.operations.feedback import give_feedback
from dq_assets.portal import access, api
from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.pages import page_at
from dq_assets.portal.pages.table import day_of
from dq_assets.portal.rendering import Page, Site, static_files

Field = Annotated[str, Form(max_length=2000)]
Name = Annotated[str, Form(max_length=200)]


def create_app(portal: Portal, token: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=portal.keep_up, args=[stopped := threading.Event()], daemon=True).start()
        threading.Thread(target=portal.resume, daemon=True).start()  # What the last process left.
        yield
        stopped.set()

    # The interactive docs would load their code from a CDN.
    app = FastAPI(title="dq-assets", version=version("dq-assets"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.portal, site, files = portal, Site(), static_files()
    app.middleware("http")(access.guard(token))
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
        return explain(request, DqError(" ".join(f"`{each['loc'][-1]}`: {each['msg']}." for each in error.errors())))

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> Response:
        if name not in files:
            raise NotFound("There is no such file.")
        return FileResponse(files[name], headers={"Cache-Control": "max-age=3600"})

    @app.get("/login", include_in_schema=False)
    def ask_for_token(to: str = "/") -> Response:
        return HTMLResponse(site.render(portal, "login", Page("login", {"to": to, "wrong": False}, public=True)))

    @app.post("/login", include_in_schema=False)
    def log_in(request: Request, given: Field, to: Field = "/") -> Response:
        if not token or not access.same(given, token):
            return HTMLResponse(
                site.render(portal, "login", Page("login", {"to": to, "wrong": True}, public=True)), 401
            )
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
        done = portal.waive(table, day_of(table, key), reason, by, attempt)
        later.add_task(portal.resume)
        return RedirectResponse(f"/tables/{table.name}/days/{done.partition_key or 'all'}", 303)

    @app.get("/{path:path}", include_in_schema=False)
    def page(path: str) -> Response:
        found = page_at(portal, path)
        if isinstance(found, str):
            return Response(found, media_type="text/csv", headers={"Content-Disposition": "attachment"})
        return HTMLResponse(site.render(portal, path, found))

    return app
