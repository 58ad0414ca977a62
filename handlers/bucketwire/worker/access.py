"""A client for reading objects with other credentials, or from another store, than the rest."""

from typing import Any

from bucketwire.aws import client_config
from bucketwire.errors import ConfigError


def s3_client(*, profile: str | None, role_arn: str | None, endpoint_url: str | None) -> Any:
    from botocore import credentials
    from botocore.session import Session

    try:
        session = Session(profile=profile)
        if role_arn:
            fetcher = credentials.AssumeRoleCredentialFetcher(
                session.create_client,
                session.get_credentials(),
                role_arn,
                extra_args={"RoleSessionName": "bucketwire-worker"},
            )
            # A role's credentials last an hour, and a worker longer.
            assumed = credentials.DeferredRefreshableCredentials(
                fetcher.fetch_credentials, method="assume-role"
            )
            assumed.get_frozen_credentials()
            session = Session(profile=profile)
            session.register_component("credential_provider", _Given(assumed))
        return session.create_client("s3", endpoint_url=endpoint_url, config=client_config("s3"))
    except Exception as error:
        raise ConfigError(f"The client for reading objects cannot be made: {error}") from error


class _Given:
    def __init__(self, credentials: Any) -> None:
        self._credentials = credentials

    def load_credentials(self) -> Any:
        return self._credentials
