"""Signing in to the web app. The gateway makes each code and cookie, and the projects service keeps their digests."""

from offshift_contracts.access import Person, ProjectsRequest, Secret
from offshift_contracts.message import Done
from offshift_contracts.people import Account

LINK_SECONDS = 10 * 60
SIGN_IN_SECONDS = 14 * 24 * 3600
OIDC_PLATFORM = "oidc"


class IssueSignInLink(ProjectsRequest[Done]):
    """For the person whose token this is. The sign-in lasts no longer than the token."""

    token: Secret
    code: Secret


class SignInByLink(ProjectsRequest[Done]):
    code: Secret
    cookie: Secret


class SignInByAccount(ProjectsRequest[Done]):
    """The first of these OIDC accounts that is linked to a user. The sign-in lasts no longer than that link."""

    accounts: tuple[Account, ...]
    cookie: Secret


class Visitor(Person):
    admin: bool


class GetVisitor(ProjectsRequest[Visitor]):
    """Refused with 401 `signed_out` unless this cookie is signed in now."""

    cookie: Secret


class SignOut(ProjectsRequest[Done]):
    cookie: Secret
