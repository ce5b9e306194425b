"""What a server with sign-in adds to Streamlit, whose own login protects nothing but `st.user`."""

import logging
import traceback

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FILES = ("/media/", "/_stcore/upload_file/")


def files_need_sign_in(app: ASGIApp) -> ASGIApp:
    """Streamlit would hand a download to anyone who has its address, and hold anyone's upload in memory."""
    from streamlit.web.server.server_util import AUTH_COOKIE_NAME, get_cookie_secret
    from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value

    def signed_in(scope: Scope) -> bool:
        cookie = Request(scope).cookies.get(AUTH_COOKIE_NAME, "").encode("latin-1")
        return bool(cookie) and decode_signed_value(get_cookie_secret(), AUTH_COOKIE_NAME, cookie) is not None

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        shut = scope["type"] == "http" and scope["path"].startswith(_FILES) and not signed_in(scope)
        await (PlainTextResponse("Sign in first.", 403) if shut else app)(scope, receive, send)

    return guarded


def cookies_need_tls(app: ASGIApp) -> ASGIApp:
    """Streamlit leaves `Secure` off the cookie that holds a sign-in, so a browser would send it in the clear too."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                cookies = headers.getlist("set-cookie")
                del headers["set-cookie"]
                for cookie in cookies:
                    headers.append("set-cookie", cookie if "; secure" in cookie.lower() else f"{cookie}; Secure")
            await send(message)

        await app(scope, receive, secured)

    return guarded


def without_its_message(record: logging.LogRecord) -> bool:
    """Logs where a page crashed, but not the error's own words: they could quote a cell, and logs travel."""
    if record.exc_info and (error := record.exc_info[1]):
        frames = "".join(traceback.format_tb(error.__traceback__))
        record.exc_info, record.exc_text = None, f"{frames}{type(error).__name__} (its message is withheld)"
    return True
