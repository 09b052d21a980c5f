"""The server's settings. Each is a flag of `duckshare serve` and a `DUCKSHARE_*` variable."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from server.base.logs import LogFormat, LogLevel

MIB = 1024 * 1024


def _split_at_commas(given: str | list[str]) -> list[str]:
    """A variable is one text, and a repeated flag a list of them."""
    return [item.strip() for text in ([given] if isinstance(given, str) else given) for item in text.split(",")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DUCKSHARE_", frozen=True, env_ignore_empty=True)

    data_dir: Path = Field(default=Path("duckshare-data"), description="The folder that holds everything.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=5433, ge=0, le=65535, description="The Postgres port; 0 picks a free one.")
    http_port: int = Field(default=8433, ge=0, le=65535, description="The HTTP port; 0 picks a free one.")
    admin_password: SecretStr | None = Field(
        default=None, description="The first admin's password, on an empty folder."
    )

    tls_cert: Path | None = Field(default=None, description="The TLS certificate chain, as PEM.")
    tls_key: Path | None = Field(default=None, description="The TLS private key, as PEM.")
    allow_plaintext: bool = Field(
        default=False, description="Accept connections without TLS on a non-loopback address."
    )
    trusted_proxies: str | None = Field(
        default=None, description="Addresses or networks that open each Postgres connection with a PROXY v2 header."
    )

    oidc_issuer: str | None = Field(default=None, description="The OpenID Connect provider's URL, for single sign-on.")
    oidc_client_id: str | None = Field(default=None, description="This server's client id at the provider.")
    oidc_client_secret: SecretStr | None = Field(default=None, description="This server's secret at the provider.")
    oidc_name: str | None = Field(default=None, description="The provider's name on the button; by default its host.")
    oidc_allow: str | None = Field(
        default=None, description="claim=value, …: only someone with one of these may sign in."
    )
    oidc_roles: str | None = Field(default=None, description="group=role, …: the roles that groups give.")
    oidc_attributes: str | None = Field(
        default=None, description="claim=attribute, …: the attributes that claims give."
    )
    oidc_audience: str | None = Field(
        default=None, description="Let the HTTP API take the provider's access tokens that have this audience."
    )
    oidc_vouch_seconds: float = Field(
        default=3600,
        ge=2,
        le=30 * 86400,
        description="Time for which access lasts after the provider last confirmed it.",
    )
    oidc_token_seconds: float = Field(
        default=8 * 3600, ge=1, le=30 * 86400, description="Time for which a token from `duckshare login` lasts."
    )
    oidc_user_claim: str = Field(default="preferred_username", description="The claim that names a new user.")
    oidc_groups_claim: str = Field(default="groups", description="The claim that lists a person's groups.")
    oidc_verified_claim: str = Field(default="email_verified", description="The claim that says the email is verified.")
    oidc_scopes: str = Field(default="openid profile email offline_access", description="The scopes to ask for.")
    oidc_parameters: str = Field(
        default="prompt=consent", description="name=value, …: more parameters for the provider's sign-in page."
    )

    catalog_url: str | None = Field(
        default=None, repr=False, description="postgresql://…, to keep the catalog there and not in the folder."
    )
    snapshot_url: str | None = Field(
        default=None, description="A shared folder or s3://bucket/prefix, where snapshots are published for replicas."
    )
    publish_seconds: float = Field(
        default=1, ge=0, description="Time for which commits gather before an automatic share is published."
    )
    primary_address: str | None = Field(
        default=None, description="On the primary: the host:port that replicas name to those who try to write."
    )
    replica: bool = Field(default=False, description="Serve readers from published snapshots, and take no writes.")
    replica_cache_mib: int = Field(default=32768, gt=0, description="Disk space for a replica's snapshots.")

    allow_source: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas)] = Field(
        default=(), description="A folder, bucket or PostgreSQL server that builders may mirror. It can be repeated."
    )
    source_timeout_seconds: float = Field(default=30, gt=0, description="Time for which a source may not answer.")
    secret_key_file: Path | None = Field(
        default=None, description="The key that encrypts the secrets of sources; by default one in the data folder."
    )

    log_format: LogFormat = Field(default="json", description="json, for one object a line, or text.")
    log_level: LogLevel = Field(default="info", description="info, warning or error. Connections are logged at info.")

    max_connections: int = Field(default=1000, gt=0, description="Logged-in connections, in all.")
    max_connections_per_user: int = Field(default=600, gt=0, description="Logged-in connections of one user.")
    max_pending_logins: int = Field(default=200, gt=0, description="Connections that have not logged in yet.")
    login_timeout_seconds: float = Field(default=10, gt=0, description="Time from connecting to being logged in.")
    max_failed_logins: int = Field(
        default=20, gt=0, description="Failed logins a minute, for one name from one address."
    )
    max_message_bytes: int = Field(default=64 * MIB, gt=0, description="One protocol message, after login.")
    max_statement_bytes: int = Field(default=8 * MIB, gt=0, description="The SQL text of one message.")
    max_statement_tokens: int = Field(
        default=250_000, gt=0, description="Words, values, symbols and comments in the SQL of one message."
    )
    max_builder_statement_tokens: int = Field(
        default=1_500_000, gt=0, description="The same for a builder, whose scripts and secure views can be long."
    )
    max_nesting_depth: int = Field(default=100, gt=0, le=500, description="Nested brackets in one statement.")
    max_parameters: int = Field(default=65535, gt=0, le=65535, description="Parameters of one statement.")
    max_prepared_statements: int = Field(default=2000, gt=0, description="Prepared statements of one connection.")
    max_portals: int = Field(default=64, gt=0, description="Open portals and cursors of one connection.")
    max_prepared_bytes: int = Field(
        default=256 * MIB, gt=0, description="Memory of one connection's prepared statements and portals."
    )
    max_temporary_mib: int = Field(default=64, ge=0, description="Temporary objects of one reader's connection.")
    total_temporary_mib: int = Field(default=1024, ge=0, description="Temporary objects of all readers together.")
    max_attached_shares: int = Field(default=100, gt=0, description="Shares attached to one connection.")
    max_statement_seconds: float = Field(default=3600, gt=0, description="Time that one statement may run.")
    max_idle_transaction_seconds: float = Field(default=3600, gt=0, description="Time that a transaction may sit idle.")
    max_stalled_write_seconds: float = Field(
        default=600, gt=0, description="Time that a client may leave a reply unread."
    )
    max_running_statements_per_user: int = Field(
        default=64, gt=0, description="Statements that one user runs at once. More wait."
    )

    max_engines: int = Field(default=200, gt=0, description="Engine processes that run at once.")
    total_memory_mib: int | None = Field(
        default=None, ge=256, description="Memory of all engines together; by default 80% of the machine's or cgroup's."
    )
    engine_memory_mib: int = Field(default=4096, ge=64, description="DuckDB's memory limit in one engine.")
    engine_spill_mib: int = Field(default=65536, ge=0, description="Temporary disk space of one engine.")
    direct_path: bool = Field(
        default=True, description="Let simple secure views be read in place. Off, each is first copied to a slice."
    )
    engine_slices_mib: int = Field(
        default=16384, ge=0, description="Disk space for one engine's stored slices; 0 stores none."
    )
    result_cache_mib: int = Field(default=256, ge=0, description="Memory for cached results, in all; 0 caches none.")
    engine_idle_seconds: float = Field(default=600, gt=0, description="Time after which an unused engine stops.")
    max_disk_per_builder_mib: int = Field(
        default=1024 * 1024, gt=0, description="A builder's databases, snapshots and files."
    )

    history_days: float = Field(default=90, gt=0, le=36500, description="How long access and policy history is kept.")
    history_log: Path | None = Field(
        default=None, description="A file to which both histories are added as JSON lines, or - for standard output."
    )
