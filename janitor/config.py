"""Reading and validating janitor.toml. Each Struct is a table, and each field is a key."""

import difflib
import os
import re
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field

from janitor import rules
from janitor.core import Series, pattern, text
from janitor.core.errors import ConfigError
from janitor.core.limits import LONGEST_NAME, MOST_EXCEPTIONS, can_be_listed
from janitor.core.units import DAY, Duration, Size, Space, Value
from janitor.rules.policy import Action, Policy
from janitor.rules.rule import Settings
from janitor.spool.roots import Volume

DEFAULT_FILE = Path("/etc/janitor/janitor.toml")
MAX_BYTES = 2**20
# Words that have a meaning of their own in HTCondor's ClassAd language.
_NO_ATTRIBUTE = {"true", "false", "undefined", "error", "is", "isnt", "my", "target", "parent"}

S = TypeVar("S", bound=Struct)


class Mode(StrEnum):
    DRY_RUN = "dry-run"
    COMMIT = "commit"


class Address(Value):
    """An address to listen on, written as "host:port". An empty string means not to listen."""

    def __init__(self, written: str) -> None:
        self._written = written.strip()
        match = re.fullmatch(r"(?:\[([^]]+)\]|([^:\s/]+)):([0-9]{1,5})", self._written)
        if self._written and not (match and int(match[3]) < 2**16):
            raise ValueError(
                f'{written!r} is not an address. Write it like "127.0.0.1:9817", or write "" to '
                "open no port"
            )
        if match and match[2]:
            try:
                # Binding a socket also encodes the host this way, and would fail on the same names.
                match[2].encode("idna")
            except UnicodeError:
                raise ValueError(f"{match[2]!r} is not a host name or an address") from None
        self.endpoint = (match[1] or match[2], int(match[3])) if match else None

    def __str__(self) -> str:
        return self._written


def _default_state_dir() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/janitor")
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(home) / "janitor"


class Retention(Struct, frozen=True):
    retention: Duration = Duration("3d")
    min_free: Space = Space("5%")


class Schedd(Struct, frozen=True):
    timeout: Duration = Duration("60s")
    condor_config: Path | None = None
    local_name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_]*$")] = ""


class Metrics(Struct, frozen=True):
    listen: Address = Address("127.0.0.1:9817")
    textfile: Path | None = None


class SeriesTable(Series, frozen=True):
    patterns: tuple[str, ...] = field(name="pattern")
    constraint: str = "true"


class Publish(Struct, frozen=True):
    enabled: bool = False
    min_size: Size = Size("100MB")


class Limits(Struct, frozen=True):
    owner: Size | None = None
    keep_free: Space | None = None
    wait: Duration | None = None
    job: Size | None = None
    by: str = "Owner"
    owners: dict[str, Size] = {}

    @property
    def refuses_submissions(self) -> bool:
        return bool(self.owner or self.keep_free or self.owners)

    @property
    def flag_for_a_name(self) -> str:
        """The flag of `janitor usage` that selects the jobs which count against one limit."""
        return "--owner" if self.by.lower() == "owner" else "--counts-for"

    def spare_on(self, volume: Volume) -> int | None:
        """The free space above keep_free, which can be negative. None without keep_free."""
        return volume.free - self.keep_free.of(volume.size) if self.keep_free else None

    def of(self, name: str) -> int | None:
        """The limit of this owner or group in bytes, or None if it has none."""
        limit = self.owners.get(name, self.owner)
        return limit.bytes if limit else None


class Reserve(Struct, frozen=True):
    size: Size | None = None

    @property
    def bytes(self) -> int:
        return self.size.bytes if self.size else 0


class Config(Struct, frozen=True):
    mode: Mode = Mode.DRY_RUN
    interval: Duration = Duration("5m")
    state_dir: Path = field(default_factory=_default_state_dir)
    policy: Policy = Policy()
    quarantine: Retention = Retention()
    schedd: Schedd = Schedd()
    metrics: Metrics = Metrics()
    series: tuple[SeriesTable, ...] = ()
    # There is a table for each rule that can be turned on. The rule's own file defines its keys.
    rules: dict[str, Settings] = field(default_factory=rules.default_tables)
    publish: Publish = Publish()
    limits: Limits = field(default_factory=Limits)
    reserve: Reserve = Reserve()

    def wanted_free(self, volume_size: int) -> int:
        """The free space below which the quarantine gives way.

        It lies above `limits.keep_free`, so that janitor purges before a submission is refused.
        """
        levels = filter(None, (self.quarantine.min_free, self.limits.keep_free))
        return sum(level.of(volume_size) for level in levels)

    def deleting(self) -> "Config":
        """The same configuration, except that policy.action is "delete"."""
        policy = msgspec.structs.replace(self.policy, action=Action.DELETE)
        return msgspec.structs.replace(self, policy=policy)


def locate(option: Path | None) -> Path | None:
    """The file to read: --config, else $JANITOR_CONFIG, else the default file if it exists."""
    if option:
        return option
    if named := os.environ.get("JANITOR_CONFIG"):
        return Path(named)
    try:
        DEFAULT_FILE.lstat()
    except FileNotFoundError:
        return None
    except OSError:
        # The file may exist, so janitor must not silently use the defaults. Return its path, and
        # `load` will report why it cannot be read.
        pass
    return DEFAULT_FILE


def load(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        with path.open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1))
    except OSError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'Use straight quotes and plain spaces, as in settle = "5m".'
        raise ConfigError(f"{path} is not valid TOML: {error}. {hint}") from error
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from error


def parse(data: bytes) -> Config:
    if len(data) > MAX_BYTES:
        raise ValueError("the file is larger than 1 MiB, which is too large for a configuration")
    table = _normalise(tomllib.loads(text.decode(data)), Config, "")
    given = table.pop("rules", {})
    if not isinstance(given, dict):
        raise ValueError("rules: write a table for each rule, such as [rules.NAME]")
    tables = {
        name: _convert(given.get(name, {}), kind, f"rules.{name}")
        for name, kind in _rule_tables().items()
    }
    config = msgspec.structs.replace(_convert(table, Config, ""), rules=tables)
    for key, duration in (("interval", config.interval), ("schedd.timeout", config.schedd.timeout)):
        if not duration.seconds:
            raise ValueError(f"{key}: must be longer than 0s")
    for index, rule in enumerate(config.series):
        try:
            pattern.validate(rule)
        except ValueError as error:
            raise ValueError(f"series[{index}]: {error}") from error
    _validate_limits(config.limits, config.reserve)
    if config.limits.job:
        # The ceiling judges a job by the size that janitor publishes in its ad.
        publish = msgspec.structs.replace(config.publish, enabled=True)
        return msgspec.structs.replace(config, publish=publish)
    return config


def _validate_limits(limits: Limits, reserve: Reserve) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", limits.by) or limits.by.lower() in _NO_ATTRIBUTE:
        raise ValueError(
            f'limits.by: {limits.by!r} is not the name of a job attribute, such as "AcctGroup"'
        )
    if limits.wait and not limits.refuses_submissions:
        raise ValueError("limits.wait: has no effect without limits.owner or limits.keep_free")
    if limits.wait and not 1 <= limits.wait.seconds <= 5 * DAY:
        raise ValueError(
            "limits.wait: must be between 1s and 5d. An owner may wait for all jobs before "
            "fetching any results, and HTCondor deletes results after ten days"
        )
    if len(limits.owners) > MOST_EXCEPTIONS:
        raise ValueError(f"limits.owners: there can be at most {MOST_EXCEPTIONS} exceptions")
    for name in limits.owners:
        if not can_be_listed(name):
            raise ValueError(
                f"limits.owners: janitor cannot pass the name {name!r} to HTCondor. A name must "
                f"have 1 to {LONGEST_NAME} printable characters, and no backslash at its end or "
                "before a quote"
            )
    sizes = [limits.owner, limits.job, reserve.size, *limits.owners.values()]
    kept_free = limits.keep_free.of(0) if limits.keep_free else 0
    if max([kept_free, *(size.bytes for size in sizes if size)]) >= 2**63:
        raise ValueError("a size under [limits] or [reserve] must be less than 9 EB")
    for key, size in (("limits.job", limits.job), ("reserve.size", reserve.size)):
        if size and size.bytes < 1000:
            raise ValueError(f"{key}: must be at least 1kB; leave the key out to turn it off")


def _convert(table: Any, kind: type[S], table_name: str) -> S:
    try:
        return msgspec.convert(table, kind, dec_hook=_from_text)
    except msgspec.ValidationError as error:
        # msgspec's message ends with the key's name, unless the whole table has the wrong type.
        found = re.fullmatch(r"(.*) - at `\$\.(.*)`", str(error), re.DOTALL)
        problem, key_in_table = found.groups() if found else (str(error), "")
        key = ".".join(filter(None, [table_name, key_in_table]))
        raise ValueError(f"{key}: {problem}") from error


def keys(kind: type[Struct] = Config, prefix: str = "") -> list[str]:
    """The name of every key, prefixed with its table, such as "policy.settle"."""
    return list(key_types(kind, prefix))


def key_types(kind: Any = Config, prefix: str = "") -> dict[str, Any]:
    """Maps the full name of every key to the type of its value."""
    found: dict[str, Any] = {}
    for name, outer in _keys_of_table(kind).items():
        inner = get_args(outer)[0] if get_origin(outer) is tuple else outer
        if _keys_of_table(inner):
            found |= key_types(inner, f"{prefix}{name}.")
        else:
            found[prefix + name] = outer
    return found


def _keys_of_table(kind: Any) -> dict[str, Any]:
    """Maps each key of a table to its type. Returns {} if `kind` is not the type of a table."""
    if kind == dict[str, Settings]:
        return _rule_tables()
    if not (isinstance(kind, type) and issubclass(kind, Struct)):
        return {}
    return {f.encode_name: f.type for f in msgspec.structs.fields(kind)}


def _rule_tables() -> dict[str, type[Settings]]:
    return {name: type(defaults) for name, defaults in rules.default_tables().items()}


def _normalise(value: Any, kind: Any, key: str) -> Any:
    """Prepares parsed TOML for msgspec, and gives clear errors for unknown keys and choices.

    A choice may be spelt loosely: "Dry_Run" becomes "dry-run". One pattern becomes a list.
    """
    if get_origin(kind) is tuple and isinstance(value, list):
        return [_normalise(item, get_args(kind)[0], key) for item in value]
    if kind in (Mode, Action) and isinstance(value, str):
        choice = re.sub(r"[\s_]+", "-", value.strip().lower())
        if choice not in list(kind):
            raise ValueError(f"{key}: {value!r} is neither {' nor '.join(kind)}")
        return choice
    if kind == dict[str, Size] and isinstance(value, dict):
        return _sizes_by_name(value, key)
    if isinstance(value, str) and any("\udc80" <= c <= "\udcff" for c in value):
        raise ValueError(f"{key}: the value is not UTF-8; save the file as UTF-8")
    if not (isinstance(value, dict) and (types := _keys_of_table(kind))):
        return value
    prefix = f"{key}." if key else ""
    if unknown := sorted(value.keys() - types.keys()):
        raise ValueError(f"unknown key {prefix}{unknown[0]}{_suggestion(unknown[0], prefix)}")
    if kind is SeriesTable and "pattern" in value:
        patterns = value["pattern"] if isinstance(value["pattern"], list) else [value["pattern"]]
        if not patterns or not all(isinstance(each, str) for each in patterns):
            raise ValueError(f"{prefix}pattern: give a pattern in quotes, or a list of them")
        value = value | {"pattern": patterns}
    return {name: _normalise(item, types[name], prefix + name) for name, item in value.items()}


def _sizes_by_name(table: dict[str, Any], key: str, prefix: str = "") -> dict[str, Any]:
    """Checks each size, and joins the parts of a name such as jo.smith, which TOML has split."""
    sizes: dict[str, Any] = {}
    for part, value in table.items():
        name = prefix + part
        if isinstance(value, dict):
            found = _sizes_by_name(value, key, f"{name}.")
        else:
            try:
                _from_text(Size, value)
            except ValueError as error:  # msgspec's own message would not say whose size it is.
                raise ValueError(f"{key}.{name}: {error}") from error
            found = {name: value}
        if repeated := sizes.keys() & found.keys():
            raise ValueError(f"{key}.{min(repeated)}: this name is given twice")
        sizes |= found
    return sizes


def _suggestion(name: str, prefix: str) -> str:
    """A "did you mean" hint for an unknown key, or "" if no key or table has a similar name.

    Several tables can have a key of the same name, such as `constraint`. The hint then names the
    key in the table `prefix`, or else the key that is defined first.
    """
    ranked = [*reversed(keys()), *(key for key in keys() if prefix and key.startswith(prefix))]
    known = {key.rpartition(".")[2]: key for key in ranked}
    for table in {key.rpartition(".")[0] for key in ranked} - {""}:
        known |= dict.fromkeys(table.split("."), f"[{table}]")
    known["rules"] = "[rules.NAME]"
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return f" (did you mean {known[close[0]]}?)" if close else ""


def _from_text(kind: type, value: object) -> object:
    """Converts a string to a type that msgspec does not know, such as Duration or Path."""
    if not isinstance(value, str):
        with_unit = " with its unit," if kind in (Duration, Space, Size) else ""
        raise ValueError(f"write the value{with_unit} in quotes, not as {value!r}")
    if kind is Path and (not os.path.isabs(value) or "\0" in value):
        raise ValueError(f"{value!r} is not an absolute path")
    return kind(value)
