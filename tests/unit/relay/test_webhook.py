import hashlib
import logging
import ssl
import subprocess
import traceback
from decimal import Decimal

import pytest

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.relay.delivery import SinkDownError
from airflow_nextpdf_stream.relay.loop import Relay, RelaySummary
from airflow_nextpdf_stream.relay.webhook import WebhookSink
from tests.support.outbox import FakeOutbox, InstantClock, event, events, ids
from tests.support.servers import free_port
from tests.support.webhook import DROP, HANG, SECRET, webhook_receiver

TOKEN = "dummy-url-token"


@pytest.fixture
def receiver():
    with webhook_receiver() as receiver:
        yield receiver


def drain(outbox, url, *, clock=None, secret=SECRET, **settings):
    return Relay(outbox, WebhookSink(url, secret, **settings), clock=clock or InstantClock()).drain()


def test_every_event_arrives_signed(receiver):
    assert drain(FakeOutbox(events(300)), receiver.url) == RelaySummary(300, 0)
    assert sorted(receiver.event_ids) == sorted(ids(events(300)))


def test_any_text_travels_in_the_body_and_its_hash_in_the_header(receiver):
    sent = event(1, run_id="한글\r\nX-Other: 1.", metadata={"total": Decimal("19.90")})
    drain(FakeOutbox([sent]), receiver.url, headers={"X-Team": "billing"})
    [(_, headers)] = receiver.requests
    assert receiver.events == [sent.to_dict()]
    assert headers["webhook-id"] == hashlib.sha256(sent.event_id.encode()).hexdigest()
    assert (headers["content-type"], headers["x-team"]) == ("application/json", "billing")


@pytest.mark.parametrize("status", [400, 413, 422])
def test_these_answers_park_the_event(receiver, status):
    receiver.script = lambda sent: status if sent["sourceOffset"] == 1 else 200
    outbox = FakeOutbox(events(3))
    assert drain(outbox, f"{receiver.url}/{TOKEN}") == RelaySummary(2, 1)
    assert outbox.parked == {
        event(1).event_id: f"the webhook at {receiver.url.removesuffix('/events')} answered {status}"
    }


@pytest.mark.parametrize("answer", [401, 404, 409, 429, 500, 503, DROP, HANG, (307, {"Location": "/elsewhere"})])
def test_any_other_answer_leaves_events_pending_and_shows_no_secret(receiver, answer, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.script = lambda sent: answer
    outbox = FakeOutbox(events(100))
    url = f"{receiver.url.replace('://', f'://user:{TOKEN}@')}/{TOKEN}?key={TOKEN}"
    with pytest.raises(SinkDownError) as raised:
        drain(outbox, url, timeout=0.1 if answer == HANG else 15)
    assert len(outbox.waiting) == 100
    assert len(receiver.requests) <= 7
    assert {path for path, _ in receiver.requests} == {f"/events/{TOKEN}?key={TOKEN}"}
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + caplog.text


def test_a_login_in_the_url_becomes_basic_authentication(receiver):
    drain(FakeOutbox(events(1)), receiver.url.replace("://", "://ana:p%40ss@"))
    assert receiver.requests[0][1]["authorization"] == "Basic YW5hOnBAc3M="


def test_a_closed_port_is_down():
    with pytest.raises(SinkDownError, match=r"cannot be reached \(Connection refused\)"):
        drain(FakeOutbox(events(1)), f"http://127.0.0.1:{free_port()}/{TOKEN}")


def test_a_wrong_secret_is_named(receiver):
    with pytest.raises(SinkDownError, match="401; check the signing secret"):
        drain(FakeOutbox(events(1)), receiver.url, secret="b3Ro" * 8)


@pytest.mark.parametrize(("value", "slept"), [("20", 20), ("soon", 0.25), ("Thu, 01 Jan 1998 00:00:00 GMT", 0.25)])
def test_retry_after_is_honoured(receiver, value, slept):
    answers, clock = iter([(429, {"Retry-After": value}), 204]), InstantClock()
    receiver.script = lambda sent: next(answers)
    assert drain(FakeOutbox(events(1)), receiver.url, clock=clock).delivered == 1
    assert clock.slept == slept


def test_a_long_retry_after_fails_at_once(receiver):
    receiver.script = lambda sent: (503, {"Retry-After": "3600"})
    with pytest.raises(SinkDownError, match="pause of 3600 s"):
        drain(FakeOutbox(events(1)), receiver.url)
    assert len(receiver.requests) == 1


def test_a_confirmation_stands_if_its_body_never_ends(receiver):
    receiver.script = lambda sent: (200, {"Content-Length": 10**9})
    assert drain(FakeOutbox(events(2)), receiver.url, timeout=0.5, concurrency=1).delivered == 2


def test_the_environments_proxy_is_used(receiver, monkeypatch):
    monkeypatch.setenv("http_proxy", receiver.url.removesuffix("/events"))
    url = f"http://127.0.0.1:{free_port()}/behind"
    drain(FakeOutbox(events(1)), url)
    assert receiver.requests[0][0] == url


def test_certificates_are_checked(tmp_path, monkeypatch):
    request = (
        "req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with webhook_receiver(tls=tls) as receiver:
        with pytest.raises(SinkDownError, match=r"CERTIFICATE_VERIFY_FAILED.*SSL_CERT_FILE"):
            drain(FakeOutbox(events(1)), receiver.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert drain(FakeOutbox(events(1)), receiver.url).delivered == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"secret": None}, "NEXTPDF_STREAM_WEBHOOK_SECRET"),
        ({"secret": "b3Ro" * 7}, "fewer than 24 bytes"),
        ({"url": f"http://127.0.0.1:{TOKEN}/"}, "URL cannot be used"),
        ({"headers": {"Authorization": f"{TOKEN}\n"}}, "one line"),
    ],
)
def test_wrong_settings_are_refused_without_being_quoted(settings, message):
    with pytest.raises(SettingsError, match=message) as raised:
        WebhookSink(**{"url": "http://127.0.0.1:9/", "secret": SECRET} | settings)
    assert TOKEN not in "".join(traceback.format_exception(raised.value))
