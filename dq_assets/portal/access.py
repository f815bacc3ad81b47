"""Who may ask. On loopback that is this machine's people and programs, but no other site that is open in a browser."""

import hmac
from collections.abc import Awaitable, Callable
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

MAX_BODY = 64_000
COOKIE = "dq_portal"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "form-action 'self'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def cookie_for(token: str) -> str:
    """Cookies go to every port of a host, so the token itself is not in it."""
    return hmac.new(token.encode(), b"portal", sha256).hexdigest()


def same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def is_signed_in(request: Request, token: str | None) -> bool:
    header, cookie = request.headers.get("authorization", ""), request.cookies.get(COOKIE, "")
    return not token or same(header, f"Bearer {token}") or same(cookie, cookie_for(token))


def guard(token: str | None) -> Callable[[Request, Callable[[Request], Awaitable[Response]]], Awaitable[Response]]:
    async def middleware(request: Request, next_: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await next_(request)
        response.headers.update(_HEADERS)
        return response

    return middleware


def _refusal(request: Request, token: str | None) -> Response | None:
    headers, path = request.headers, request.url.path
    # Another site can point its own name at 127.0.0.1, and is then of the same origin.
    if not token and not is_loopback(request.url.hostname):
        return _no(403, "Without a token, the portal answers only as localhost or 127.0.0.1.")
    if request.method not in ("GET", "HEAD"):
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site not in ("same-origin", "none") if site else origin and urlsplit(origin).netloc != headers.get("host"):
            return _no(403, "Another site may not write to the portal.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return _no(413, f"A request needs a Content-Length of at most {MAX_BODY:,} bytes.")
    if is_signed_in(request, token) or path == "/login" or path.startswith("/static/"):
        return None
    if path.startswith(("/api/", "/openapi")):
        return _no(401, "Send the token as `Authorization: Bearer …`.")
    return RedirectResponse(f"/login?{urlencode({'to': path})}", 303)


def _no(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
