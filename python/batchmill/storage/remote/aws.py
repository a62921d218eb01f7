"""S3's endpoint, region and keys, as botocore finds them in the variables and the files."""

import os
from datetime import UTC, datetime, timedelta
from typing import Any

from botocore.configprovider import ConfiguredEndpointProvider
from botocore.exceptions import BotoCoreError
from botocore.session import Session


def settings(root: str, profile: str | None, signs: bool) -> dict[str, Any]:
    """As obstore's options. Keys are looked for only if it `signs`."""
    try:
        session = Session(profile=profile)
        endpoints = ConfiguredEndpointProvider(
            session.full_config, session.get_scoped_config(), "s3"
        )
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
        found = {"endpoint": endpoints.provide(), "region": region}
        if signs and session.get_credentials():
            found["credential_provider"] = _Keys(session, profile)
        elif signs:
            found["skip_signature"] = True
    except BotoCoreError as error:
        raise ValueError(f"{root}: {error}") from None
    return {name: value for name, value in found.items() if value}


class _Keys:
    """botocore renews keys that expire. Those in a file are read again when the file changes."""

    def __init__(self, session: Session, profile: str | None) -> None:
        self._session, self._profile = session, profile
        names = ("credentials_file", "config_file")
        self._files = [os.path.expanduser(session.get_config_variable(name)) for name in names]
        self._times = self._look()

    def _look(self) -> list[int]:
        return [os.stat(path).st_mtime_ns for path in self._files if os.path.exists(path)]

    def __call__(self) -> dict[str, Any]:
        if (times := self._look()) != self._times:
            renewed = Session(profile=self._profile)
            if renewed.get_credentials():  # Or the file is half written.
                self._session, self._times = renewed, times
        credentials = self._session.get_credentials()
        keys = credentials.get_frozen_credentials()
        # With so little time left, obstore asks again before a request, at most every 100 ms.
        soon = datetime.now(UTC) + timedelta(minutes=1)
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": None if credentials.method == "env" else soon,
        }
