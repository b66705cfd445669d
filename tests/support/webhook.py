"""A loopback webhook that checks signatures with the standardwebhooks library, and answers by a script.

with webhook_receiver() as receiver:
    receiver.script = lambda event: 503  # or (429, {"Retry-After": "1"}), or HANG, or DROP
    ...  # relay to receiver.url, with SECRET
receiver.events  # those that it confirmed, as dicts, in order of arrival
"""

import json
import threading
from http.server import ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.serving import QuietHandler, serving

SECRET = "whsec_ZHVtbXktc2lnbmluZy1zZWNyZXQtZm9yLXRlc3Rz"
HANG, DROP = "hang", "drop"


class Receiver(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script, port, tls):
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/events"
        self.script = script
        self.events = []
        self.requests = []
        """The path and the headers of every request, confirmed or not."""
        self.stopped = threading.Event()

    @property
    def event_ids(self):
        return [event["eventId"] for event in self.events]


def webhook_receiver(script=lambda event: 204, *, port=0, tls=None):
    return serving(Receiver(script, port, tls))


class _Handler(QuietHandler):
    def do_POST(self):  # noqa: N802
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers))
        try:
            Webhook(SECRET).verify(body, dict(self.headers))
        except WebhookVerificationError:
            answer = 401
        else:
            answer = DROP if self.server.stopped.is_set() else self.server.script(json.loads(body))
        if answer == HANG:
            self.server.stopped.wait()
        if answer in (HANG, DROP):
            self.close_connection = True
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if 200 <= status < 300:
            self.server.events.append(json.loads(body))
        # Like many error pages, this one repeats the URL.
        page = b"" if status == 204 else f"{status} for {self.path}".encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(page), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(page)
