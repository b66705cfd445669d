"""A real SMTP server on loopback."""

from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


class Mailbox:
    """It refuses addresses that start with ``gone``, and puts off those in ``busy``."""

    def __init__(self):
        self.mails, self.busy, self.on_mail = [], set(), lambda: None

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("gone") or address in self.busy:
            return "451 Later" if address in self.busy else "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        self.on_mail()
        return "250 OK"

    @property
    def recipients(self):
        return [address for addresses, _ in self.mails for address in addresses]


@contextmanager
def mail_server(host="127.0.0.1", **options):
    mailbox = Mailbox()
    controller = Controller(
        mailbox, host, mailbox.__dict__.setdefault("port", free_port()), server_hostname="test", **options
    )
    mailbox.url = f"smtp://{host}:{mailbox.port}"
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
