"""OpenID Connect's code flow. All that an attempt must remember is one secret in the browser's cookie."""

import hashlib
import hmac
import re
from base64 import b64encode
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote_plus

import aiohttp
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from yarl import URL

from offshift_chassis.bots.calling import client
from offshift_contracts.ids import derived_id
from offshift_contracts.problems import Refusal
from offshift_gateway.settings import GatewaySettings

ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
CLOCK_SKEW_SECONDS = 60


class Attempt(NamedTuple):
    secret: str
    redirect_uri: str

    def value(self, purpose: str) -> str:
        return hmac.new(self.secret.encode(), purpose.encode(), hashlib.sha256).hexdigest()


class Provider:
    def __init__(self, settings: GatewaySettings) -> None:
        self._settings, self._client_id = settings, settings.oidc_client_id

    async def address_for(self, attempt: Attempt) -> str:
        address: str = prepare_grant_uri(
            (await self._discover())["authorization_endpoint"],
            self._client_id,
            "code",
            attempt.redirect_uri,
            "openid email",
            attempt.value("state"),
            nonce=attempt.value("nonce"),
            code_challenge=create_s256_code_challenge(attempt.value("verifier")),
            code_challenge_method="S256",
        )
        return address

    async def accounts_from(self, attempt: Attempt, answer: Mapping[str, str]) -> tuple[str, ...]:
        """Whom the provider vouches for, from the query that it sent the browser back with."""
        state = answer.get("state", "").encode()
        if not (attempt.secret and hmac.compare_digest(state, attempt.value("state").encode())):
            raise _refused("this sign-in was not started in this browser, or took too long")
        if "code" not in answer:
            raise _refused(f"the provider did not sign you in: {answer.get('error', 'it sent no code')[:100]}")
        metadata = await self._discover()
        tokens = await self._exchange(metadata, attempt, answer["code"])
        keys = await self._call("GET", metadata["jwks_uri"])
        expected = {"iss": metadata["issuer"], "aud": self._client_id}
        sent = {"nonce": attempt.value("nonce"), "client_id": self._client_id}
        try:
            registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
            token = jwt.decode(tokens["id_token"], KeySet.import_key_set(keys), registry=registry)
            options: Any = {name: {"essential": True, "value": value} for name, value in expected.items()}
            claims = CodeIDToken(token.claims, token.header, options, sent | {"access_token": tokens["access_token"]})
            claims.validate(leeway=CLOCK_SKEW_SECONDS)
        except (JoseError, KeyError, ValueError) as error:
            raise _refused(f"the provider's ID token is not valid ({error})") from None
        return accounts_of(claims)

    async def _discover(self) -> Any:
        issuer = self._settings.oidc_issuer.strip().rstrip("/")
        metadata = await self._call("GET", f"{issuer}/.well-known/openid-configuration")
        needed = {"issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"}
        if not needed <= set(metadata) or metadata["issuer"].rstrip("/") != issuer:
            raise _failed(f"{issuer} does not describe itself as that OpenID provider; check OFFSHIFT_OIDC_ISSUER")
        return metadata

    async def _exchange(self, metadata: Any, attempt: Attempt, code: str) -> Any:
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": attempt.redirect_uri}
        form["code_verifier"] = attempt.value("verifier")
        secret, headers = self._settings.oidc_client_secret, {}
        methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if secret and "client_secret_basic" in methods:
            pair = f"{quote_plus(self._client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        else:
            form |= {"client_id": self._client_id} | ({"client_secret": secret} if secret else {})
        return await self._call("POST", metadata["token_endpoint"], data=form, headers=headers)

    async def _call(self, method: str, address: str, **options: Any) -> Any:
        url = URL(address)
        if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "::1"):
            raise _failed(f"the sign-in provider must be reached by https, and {address} is not")
        try:
            async with (
                client(self._settings, address) as session,
                session.request(method, url, allow_redirects=False, **options) as response,
            ):
                body = await response.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise _failed(f"the sign-in provider at {url.host} is not answering ({type(error).__name__})") from None
        if response.status != HTTPStatus.OK or not isinstance(body, dict):
            reason = body.get("error", "") if isinstance(body, dict) else ""
            raise _failed(f"the sign-in provider at {url.host} answered {response.status} {reason}".strip())
        return body


def accounts_of(claims: Mapping[str, Any]) -> tuple[str, ...]:
    """Linked accounts ignore case and a subject does not, so it goes by a digest. An email counts only if verified."""
    subject = f"sub-{derived_id(claims['iss'], claims['sub'])}{derived_id(claims['sub'], claims['iss'])}"
    email = str(claims.get("email", ""))
    is_vouched_for = claims.get("email_verified") is True and re.fullmatch(r"(?=.*@)[!-~]{3,200}", email)
    return (subject, email) if is_vouched_for else (subject,)


def _refused(detail: str) -> Refusal:
    return Refusal("sign_in_refused", detail, HTTPStatus.FORBIDDEN)


def _failed(detail: str) -> Refusal:
    return Refusal("sign_in_failed", detail, HTTPStatus.BAD_GATEWAY)
