"""Access control. On loopback, this machine's users and programs may ask, but no other site open in a browser."""

import hmac
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.middleware.base import DispatchFunction, RequestResponseEndpoint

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


def is_same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def is_signed_in(request: Request, token: str | None) -> bool:
    header, cookie = request.headers.get("authorization", ""), request.cookies.get(COOKIE, "")
    return not token or is_same_secret(header, f"Bearer {token}") or is_same_secret(cookie, cookie_for(token))


def middleware(token: str | None) -> DispatchFunction:
    async def dispatch(request: Request, next_: RequestResponseEndpoint) -> Response:
        response = _refusal(request, token) or await next_(request)
        response.headers.update(_HEADERS)
        return response

    return dispatch


def _refusal(request: Request, token: str | None) -> Response | None:
    headers, path = request.headers, request.url.path
    # Another site can point its own name at 127.0.0.1, and is then of the same origin.
    if not token and not is_loopback(request.url.hostname):
        return _error(403, "Without a token, the portal answers only as localhost or 127.0.0.1.")
    if request.method not in ("GET", "HEAD"):
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        other_origin = origin and urlsplit(origin).netloc != headers.get("host")
        cross_site = site not in ("same-origin", "none") if site else other_origin
        if cross_site:
            return _error(403, "Another site may not write to the portal.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return _error(413, f"A request needs a Content-Length of at most {MAX_BODY:,} bytes.")
    if is_signed_in(request, token) or path == "/login" or path.startswith("/static/"):
        return None
    if path.startswith(("/api/", "/openapi")):
        return _error(401, "Send the token as `Authorization: Bearer …`.")
    return RedirectResponse(f"/login?{urlencode({'to': path})}", 303)


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
