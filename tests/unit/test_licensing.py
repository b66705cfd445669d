from datetime import UTC, datetime, timedelta

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from airflow_nextpdf_stream.core.errors import LicenseError
from airflow_nextpdf_stream.licensing import (
    EVALUATION_WATERMARK,
    EntitlementEvaluator,
    generate_keys,
    issue_license,
)

PRIVATE, PUBLIC = generate_keys()
NOW = datetime(2020, 7, 3, tzinfo=UTC)
END = NOW + timedelta(days=1)
PAID = issue_license(PRIVATE, "Acme", END)
TRIAL = issue_license(PRIVATE, "Acme", END, evaluation=True)
CLAIMS = jwt.decode(PAID, options={"verify_signature": False})


@pytest.mark.parametrize("token", [PAID, f" {PAID}\n"], ids=["bare", "padded"])
@pytest.mark.parametrize("key", [PUBLIC, PUBLIC.encode()], ids=["text", "bytes"])
def test_a_paid_licence_needs_no_watermark(key, token):
    assert EntitlementEvaluator(key).watermark_for(token, NOW) is None


def test_keys_may_be_objects():
    key = Ed25519PrivateKey.generate()
    assert EntitlementEvaluator(key.public_key()).watermark_for(issue_license(key, "Acme", END), NOW) is None


@pytest.mark.parametrize("token", [TRIAL, None, ""], ids=["evaluation", "none", "empty"])
def test_any_other_is_watermarked(token):
    assert EntitlementEvaluator(PUBLIC).watermark_for(token, NOW) == EVALUATION_WATERMARK


@pytest.mark.parametrize("token", [PAID, TRIAL], ids=["paid", "evaluation"])
def test_a_licence_expires_by_the_clock_of_the_run(token):
    with pytest.raises(LicenseError, match="Acme expired at 2020-07-04 00:00 UTC"):
        EntitlementEvaluator(PUBLIC).watermark_for(token, END)


FORGED = {
    "another key": issue_license(generate_keys()[0], "Acme", END),
    "altered": PAID.rpartition(".")[0] + "." + TRIAL.rpartition(".")[2],
    "unsigned": jwt.encode(CLAIMS, None, "none"),
    "another algorithm": jwt.encode(CLAIMS, "k" * 32, "HS256"),
    "another purpose": jwt.encode(CLAIMS | {"aud": "login"}, PRIVATE, "EdDSA"),
    "no expiry": jwt.encode({key: CLAIMS[key] for key in CLAIMS.keys() - {"exp"}}, PRIVATE, "EdDSA"),
    "cut short": PAID[:40],
}


@pytest.mark.parametrize("kind", FORGED)
def test_a_forged_licence_is_refused_and_not_quoted(kind):
    with pytest.raises(LicenseError, match=r"altered|unreadable") as caught:
        EntitlementEvaluator(PUBLIC).watermark_for(FORGED[kind], NOW)
    assert FORGED[kind] not in str(caught.value)


def test_the_wrong_half_of_a_key_is_refused():
    with pytest.raises(LicenseError, match="not an Ed25519 public key"):
        EntitlementEvaluator(PRIVATE)
    with pytest.raises(LicenseError, match="not an Ed25519 private key"):
        issue_license(PUBLIC, "Acme", END)
