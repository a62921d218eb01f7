"""From `storage_options` to obstore's stores."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from batchmill.storage.secrets import WITHHELD

# How pandas (through s3fs, gcsfs and adlfs) and polars spell what obstore calls otherwise.
_SPELLINGS = {
    "anon": "skip_signature",
    "endpoint_url": "endpoint",
    "headers": "default_headers",
    "key": "access_key_id",
    "profile_name": "profile",
    "region_name": "region",
    "requester_pays": "request_payer",
    "sas_token": "sas_key",
    "secret": "secret_access_key",
}
_BY_SERVICE = {
    "s3": {"token": "session_token"},
    "gs": {"endpoint": "base_url", "token": "application_credentials"},
}
_OF_THE_CONNECTION = re.compile(
    r"allow_(http|invalid_certificates)|default_headers|(http[12]|pool|proxy)_.*|root_certificate"
    r"|(connect_|read_)?timeout|randomize_addresses|user_agent"
)
# pandas sends every option as a header. These are the names that cannot be a bucket's option.
_HEADER = re.compile(r"[A-Z][a-z0-9]*|\w+(-\w+)+|(?i:authorization|cookie|accept|referer|apikey)")
_OURS = ("max_retries", "profile", "project", WITHHELD)

# Azure's ways to sign in, by the names of their options.
_AZURE_KEYS = {
    "access_key": re.compile(r"(azure_storage_)?(account|access|master)_key"),
    "sas_token": re.compile(r"(azure_storage_)?sas_(key|token)"),
    "token": re.compile(r"(azure_storage_|bearer_)?token"),
}


def normalised(root: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options in obstore's spelling."""
    scheme = root.partition(":")[0]
    given = {**options.get("client_kwargs", {}), **options.get("client_options", {}), **options}
    found: dict[str, Any] = {}
    for name, value in given.items():
        if scheme.startswith("http") and _HEADER.fullmatch(name):
            found["default_headers"] = {**found.get("default_headers", {}), name: value}
        elif value is not None and name not in ("client_kwargs", "client_options"):
            name = name.lower().removeprefix("aws_")
            name = _SPELLINGS.get(name, name)
            name = _BY_SERVICE.get(scheme, {}).get(name, name)
            is_anonymous = (name, value) == ("application_credentials", "anon")
            found |= {"skip_signature": True} if is_anonymous else {name: value}
    return found


def with_credentials(root: str, options: dict[str, Any]) -> dict[str, Any]:
    """With what the options leave open about S3 filled in, as the AWS SDKs would."""
    if given := _given_keys(root, options):
        # obstore would mix them with those of the environment, which are for another service.
        options = options | {"credential_provider": lambda: given | {"expires_at": None}}
    if not root.startswith("s3:"):
        return options
    from batchmill.storage.remote.aws import settings

    is_anonymous = str(options.get("skip_signature")).lower() == "true"
    signs = not is_anonymous and "credential_provider" not in options
    found = settings(root, options.get("profile"), signs)
    return options | found | {n: options[n] for n in options.keys() & {"region", "endpoint"}}


def _given_keys(root: str, options: dict[str, Any]) -> dict[str, Any]:
    """As a credential provider gives them."""
    if "credential_provider" in options:
        return {}
    if root.startswith("s3:") and "access_key_id" in options:
        if "secret_access_key" not in options:
            raise ValueError("storage_options have a key's id, but not its secret")
        names = ("access_key_id", "secret_access_key")
        return {name: options[name] for name in names} | {"token": options.get("session_token")}
    for kind, spellings in _AZURE_KEYS.items() if root.startswith("az:") else ():
        for name in filter(spellings.fullmatch, options):
            return {kind: options[name]}
    return {}


def make_store(root: str, options: dict[str, Any], patience: float, retries: int) -> Any:
    """A request fails once nothing has arrived for `patience` seconds."""
    from obstore import exceptions, store

    connection: Any = {
        "allow_http": True,  # It takes an endpoint that says http://.
        "connect_timeout": timedelta(seconds=patience),
        "read_timeout": timedelta(seconds=patience),
        "timeout": timedelta(days=1),
    }
    config: Any = {}
    for name, value in options.items():
        if _OF_THE_CONNECTION.fullmatch(name):
            connection[name] = value
        elif name not in _OURS and not root.startswith("http"):
            config[name] = value
    if "endpoint" in config and root.startswith("s3:"):  # Or AWS_ENDPOINT_URL_S3 would win.
        config["config"] = {"aws_endpoint_url_s3": config["endpoint"]}
    settings = {"client_options": connection, "retry_config": {"max_retries": retries}} | config
    try:
        if root.startswith("http"):
            return store.HTTPStore(root, **settings)
        kind = {"s3": store.S3Store, "gs": store.GCSStore, "az": store.AzureStore}[root[:2]]
        return kind(root.partition("://")[2], **settings)
    except exceptions.BaseError as error:
        cause = str(error).partition("\n")[0].replace(root, "the URL")
    raise ValueError(f"storage_options do not fit {root.partition(':')[0]}://: {cause}")
