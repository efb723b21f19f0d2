"""A viser server that answers only its own page, and whose page talks only to it."""

import io
import ipaddress
import json
import os
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch
from urllib.parse import urlsplit

import viser
from viser import _messages
from websockets.asyncio import server as websockets
from websockets.http11 import Request, Response

from pcdreamer.errors import InputError

MAX_UPLOAD = 500_000_000  # bytes
TOO_LARGE = (
    f"the file is over the upload limit of {MAX_UPLOAD // 10**6} MB; run `pcdreamer view FILE` instead"
)

# viser's page connects to any server that its address names (?websocket=), and would upload there.
_POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"

Responder = Callable[[websockets.ServerConnection, Request], Response | None]


class Address:
    """A port that is held from the start. viser itself would move on to another, or hang on a bad host."""

    def __init__(self, host: str, port: int) -> None:
        if not 0 <= port <= 65_535:
            raise InputError(f"the port must be from 0 to 65535, not {port}")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server(
                (socket.getaddrinfo(host, port, family)[0][4][0], port), family=family
            )
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else "no such host"
            raise InputError(
                f"cannot listen on {host}:{port}: {cause}; try another --host or --port"
            ) from error
        bound, self.port = self.socket.getsockname()[:2]
        place = ipaddress.ip_address(bound)
        self.is_loopback = place.is_loopback
        self.names = {"localhost", host.lower()}
        if not self.is_loopback:
            self.names.add(socket.gethostname().lower())
        shown = "localhost" if place.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def admits(self, request: Request) -> bool:
        """Whether a request comes from the viewer's own page, or from no page at all.

        Any site may open a websocket to any port, and may point a name of its own at this machine.
        """
        with suppress(LookupError, ValueError):
            host = request.headers["Host"]
            if (name := urlsplit(f"//{host}").hostname or "") not in self.names:
                ipaddress.ip_address(name)
            return all(urlsplit(origin).netloc == host for origin in request.headers.get_all("Origin"))
        return False


def _guarded(respond: Responder, address: Address) -> Responder:
    """viser's answers, for admitted requests only, and with `page.html` added to its page."""
    addition = (Path(__file__).parent / "page.html").read_text("utf-8")
    addition = addition.replace("$MAX_UPLOAD", str(MAX_UPLOAD)).replace("$TOO_LARGE", json.dumps(TOO_LARGE))

    def answer(connection: websockets.ServerConnection, request: Request) -> Response | None:
        if not address.admits(request):
            return connection.respond(HTTPStatus.FORBIDDEN, f"Open the viewer at {address.url}\n")
        request.headers.pop("Accept-Encoding", None)
        response = respond(connection, request)
        if response is not None and response.status_code == HTTPStatus.OK:
            response.body = bytes(response.body) + addition.encode()
            del response.headers["Content-Length"]
            response.headers["Content-Length"] = str(len(response.body))
            response.headers["Content-Security-Policy"] = _POLICY
        return response

    return answer


@contextmanager
def serving(address: Address) -> Iterator[viser.ViserServer]:
    """viser has no hook for its socket or its handshake, so its one call of `serve` is wrapped."""
    serve = websockets.serve

    def serve_guarded(handler: Any, *_: Any, process_request: Responder, **options: Any) -> Any:
        options["ping_timeout"] = None  # The answer to a ping waits behind a long upload.
        return serve(
            handler, sock=address.socket, process_request=_guarded(process_request, address), **options
        )

    with patch.object(websockets, "serve", serve_guarded), redirect_stdout(io.StringIO()):
        server = viser.ViserServer("127.0.0.1", 0, label="pcdreamer", verbose=False)
    try:
        warnings.filterwarnings("ignore", "Queued .* on a closed connection")  # A tab may close during a job.
        server._websock_server.unregister_handler(_messages.ShareUrlRequest)  # It opens a public tunnel.
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        yield server
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def limit_uploads(client: viser.ClientHandle, refuse: Callable[[str], None]) -> None:
    """Drop a client's uploads once they pass MAX_UPLOAD. The page refuses such files before it sends them."""

    def check(client_id: viser.infra.ClientId, _: _messages.FileTransferPart) -> None:
        uploads = client.gui._current_file_upload_states.values()
        if sum(max(upload["total_bytes"], upload["transferred_bytes"]) for upload in uploads) > MAX_UPLOAD:
            client.gui._drop_uploads_from_client(client_id)
            refuse(TOO_LARGE)

    client._websock_connection.register_handler(_messages.FileTransferPart, check)
