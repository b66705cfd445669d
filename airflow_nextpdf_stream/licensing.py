"""Licences, for those who offer this as a service: Ed25519-signed JSON Web Tokens, checked offline."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import jwt
import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from jwt.algorithms import OKPAlgorithm

from airflow_nextpdf_stream.core.errors import LicenseError

EVALUATION_WATERMARK = "EVALUATION"

_ALGORITHM = "EdDSA"
_AUDIENCE = "nextpdf-stream"
"""Keeps a token that the same key signed for another purpose from passing as a licence."""


class _Claims(msgspec.Struct):
    sub: str
    exp: int
    edition: Literal["paid", "evaluation"]
    aud: str = _AUDIENCE


class EntitlementEvaluator:
    """Checks licences against the issuer's public key, given as PEM or as a key object."""

    def __init__(self, public_key: str | bytes | Ed25519PublicKey) -> None:
        key: object = public_key
        if isinstance(public_key, str | bytes):
            with suppress(ValueError, UnsupportedAlgorithm):
                key = serialization.load_pem_public_key(_as_bytes(public_key))
        if not isinstance(key, Ed25519PublicKey):
            raise LicenseError(_wrong_key("public"))
        self._key = _as_jwk(key)

    def watermark_for(self, license: str | None, now: datetime) -> str | None:  # noqa: A002
        """The text that every page must carry, None for a paid licence, or ``LicenseError``."""
        token = (license or "").strip()
        if not token:
            return EVALUATION_WATERMARK
        try:
            # PyJWT would hold the expiry against the host's clock, not the run's.
            payload = jwt.decode(token, self._key, [_ALGORITHM], {"verify_exp": False}, audience=_AUDIENCE)
            claims = msgspec.convert(payload, _Claims)
        except jwt.InvalidSignatureError:
            raise LicenseError("the licence is altered, or signed with another key; ask its issuer") from None
        except (jwt.PyJWTError, ValueError):
            raise LicenseError("the licence is unreadable; give the whole token that its issuer sent") from None
        if now.timestamp() >= claims.exp:
            expiry = datetime.fromtimestamp(claims.exp, UTC)
            raise LicenseError(f"the licence of {claims.sub} expired at {expiry:%Y-%m-%d %H:%M} UTC; ask for a new one")
        return None if claims.edition == "paid" else EVALUATION_WATERMARK


def issue_license(
    private_key: str | bytes | Ed25519PrivateKey, licensee: str, expires: datetime, *, evaluation: bool = False
) -> str:
    """Makes a licence that is valid until ``expires``, which is taken as UTC if it has no time zone."""
    key: object = private_key
    if isinstance(private_key, str | bytes):
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            key = serialization.load_pem_private_key(_as_bytes(private_key), None)
    if not isinstance(key, Ed25519PrivateKey):
        raise LicenseError(_wrong_key("private"))
    expiry = int(expires.replace(tzinfo=expires.tzinfo or UTC).timestamp())
    claims = _Claims(licensee, expiry, "evaluation" if evaluation else "paid")
    return jwt.encode(msgspec.structs.asdict(claims), _as_jwk(key), _ALGORITHM)


def generate_keys() -> tuple[str, str]:
    """A new private key and its public key, as PEM."""
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public.decode()


def _as_jwk(key: Ed25519PublicKey | Ed25519PrivateKey) -> jwt.PyJWK:
    """PyJWT 3 will take only a key that is bound to its algorithm, and earlier releases warn of that."""
    return jwt.PyJWK(OKPAlgorithm.to_jwk(key, as_dict=True), _ALGORITHM)


def _as_bytes(pem: str | bytes) -> bytes:
    return pem.encode() if isinstance(pem, str) else pem


def _wrong_key(half: str) -> str:
    return f"the {half} key for licences is not an Ed25519 {half} key in PEM; 'nextpdf-stream license keygen' makes one"
