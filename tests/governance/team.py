"""A server's people. Sam and Uma may upload, Ann and Abe ask, Olu and Ora review, and nobody knows Zed."""

import json
from dataclasses import dataclass

import pytest

from fivelock import Pending, Refused, Workspace
from fivelock.governance import User

GROUPS = {"ann": ("north", "research"), "abe": ("research",)}


def make_server(folder, readable, officers=("olu", "ora")):
    (folder / "config.toml").write_text(
        f"""
        uploaders = ["sam", "uma"]
        officers = {json.dumps(officers)}
        allowed_folders = [{json.dumps(str(readable))}]
        [datasets.staff]
        analysts = ["group:research", "email:eve@example.org"]
        [auth]
        server_metadata_url = "https://id.example.org/.well-known/openid-configuration"
        client_id = "fivelock"
        client_secret = "a secret"
        redirect_uri = "https://fivelock.example.org/oauth2callback"
        cookie_secret = "{"c" * 32}"
        """,
        encoding="utf-8",
    )
    return Workspace(folder, actor="root")


@dataclass
class Team:
    server: Workspace

    def workspace(self, who):
        return self.server.acting_as(User(who, who.title(), GROUPS.get(who, ())))

    def __call__(self, who, name="staff"):
        return self.workspace(who).dataset(name)


def refusal(call, *arguments, **options):
    """The codes with which a call is refused."""
    with pytest.raises(Refused) as raised:
        call(*arguments, **options)
    return [finding.code for finding in raised.value.findings]


def pending(call, *arguments):
    with pytest.raises(Pending) as raised:
        call(*arguments)
    return raised.value.id
