"""An authorization server for the mock, on the mock's own port. It agrees to every login.

The keys of its spec:

    lifetime  of an access token, in seconds
    revoked   a file that lists the tokens that no longer work
    denies    the user refuses
    keeps     it refuses to revoke a token
    pkce      the methods that it advertises

It gives each client a secret, checks PKCE, and takes a refresh token once. `erase` needs the scope `write`.
"""

import base64
import hashlib
import json
import secrets
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

Json = dict[str, Any]

CLIENT_ID, CLIENT_SECRET = "the-client", "the-client-secret"
BASIC = "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()


class AuthorizationServer:
    def __init__(self, spec: Json) -> None:
        self.spec = spec
        # What each code or token was given for.
        self.grants: dict[str, Json] = {}

    def refusal(self, request: BaseHTTPRequestHandler, message: Json) -> tuple[int, str] | None:
        grant = self.grant_of(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not grant:
            return 401, f'Bearer scope="read", resource_metadata="http://{request.headers["Host"]}/resource"'
        if (message.get("params") or {}).get("name") == "erase" and "write" not in grant["scope"]:
            return 403, 'Bearer error="insufficient_scope", scope="write"'
        return None

    def grant_of(self, token: str) -> Json | None:
        revoked = Path(self.spec.get("revoked", ""))
        return None if revoked.is_file() and token in revoked.read_text() else self.grants.get(token)

    def answer(self, request: BaseHTTPRequestHandler, journal: Callable[[Json], None]) -> bool:
        """Tells whether the request was for the authorization server."""
        url, base = urlsplit(request.path), f"http://{request.headers['Host']}"
        if url.path == "/mcp":
            return False
        body = request.rfile.read(int(request.headers.get("Content-Length", 0))).decode()
        status, headers, reply = 200, {"Content-Type": "application/json"}, Json()
        match url.path:
            case "/resource":
                reply = {"resource": f"{base}/mcp", "authorization_servers": [base]}
            case "/.well-known/oauth-authorization-server":
                paths = {"authorization": "authorize", "token": "token", "registration": "register"}
                paths["revocation"] = "revoke"
                reply = {f"{name}_endpoint": f"{base}/{path}" for name, path in paths.items()}
                reply |= {"issuer": base, "code_challenge_methods_supported": self.spec.get("pkce", ["S256"])}
                reply["token_endpoint_auth_methods_supported"] = ["client_secret_basic"]
            case "/register":
                reply = {**json.loads(body), "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
            case "/authorize":
                asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
                self.grants[code] = asked
                outcome = {"error": "access_denied"} if self.spec.get("denies") else {"code": code}
                status = 302
                headers["Location"] = (
                    f"{asked['redirect_uri']}?{urlencode({**outcome, 'state': asked['state']})}"
                )
            case "/token":
                asked = dict(parse_qsl(body))
                reply = self.tokens(asked, request.headers["Authorization"])
                status = 400 if "error" in reply else 200
                journal({"grant": asked["grant_type"], **reply})
            case "/revoke" if self.spec.get("keeps") or request.headers["Authorization"] != BASIC:
                status = 401
            case "/revoke":
                journal({"revoked": dict(parse_qsl(body))["token"]})
            case _:
                status = 404
        request.send_response(status)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(json.dumps(reply).encode())
        return True

    def tokens(self, asked: Json, credentials: str) -> Json:
        if credentials != BASIC:
            return {"error": "invalid_client"}
        names, grant = ["access_token"], Json(asked)
        if asked["grant_type"] != "client_credentials":
            given = asked.get("code") or asked["refresh_token"]
            names, grant = ["access_token", "refresh_token"], self.grant_of(given) or {}
            self.grants.pop(given, None)
        digest = hashlib.sha256(asked.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if not grant or ("code" in asked and grant["code_challenge"] != challenge):
            return {"error": "invalid_grant"}
        tokens = {name: secrets.token_hex() for name in names}
        self.grants.update(dict.fromkeys(tokens.values(), grant))
        return {
            **tokens,
            "token_type": "Bearer",
            "expires_in": self.spec.get("lifetime", 3600),
            "scope": grant["scope"],
        }
