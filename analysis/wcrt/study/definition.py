"""The study file: its schema, and errors that name the field."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from wcrt.builtin import STUDIES
from wcrt.model.arguments import is_digest
from wcrt.model.errors import WcrtError
from wcrt.model.group import unique
from wcrt.model.units import parse_duration
from wcrt.readers.files import MIB, read_text

_OWN_FLAGS = {
    "out",
    "name",
    "detach",
    "follow",
    "export",
    "stop",
    "help",
    "list-lines",
    "dry-run",
    "describe",
}
_OUR_LOADS = (
    "none",
    "mixed",
    "cpu",
    "disk",
    "net",
    "cache",
    "bandwidth",
    "memory",
    "fork",
    "timer",
    "stress-ng",
)
_OWN_KEYS = {"load": "loads", "probes": "probes"}


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("the list is empty")
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice (to run it more often, raise repeats)")
    return values


def _named_apart(files: list[str]) -> list[str]:
    if len({Path(file).name for file in files}) < len(files):
        raise ValueError("two files have the same name, and share one folder on the board (rename one)")
    return files


def _duration(text: str) -> str:
    try:
        parse_duration(text)
    except WcrtError as error:
        raise ValueError(str(error)) from None
    return text


def _flags(options: dict[str, list["Value"]]) -> dict[str, list["Value"]]:
    flags = {key.lstrip("-").replace("_", "-"): values for key, values in options.items()}
    for flag in flags:
        if flag in _OWN_KEYS:
            raise ValueError(f"'{flag}' is not an option here: set {_OWN_KEYS[flag]} beside script")
        if flag in _OWN_FLAGS or not flag:
            raise ValueError(f"a study sets '{flag}' itself: leave it out")
    return flags


def _whole_flags(words: list[str]) -> list[str]:
    for word in words:
        if not re.match(r"--\w", word):
            raise ValueError(f"'{word}' is no flag: write each as --NAME=VALUE")
        _flags({word.partition("=")[0]: []})
    return words


def _spelled_out(command: list[str]) -> list[str]:
    if any(map(is_digest, command)):
        raise ValueError(
            "wcrt does not keep a program's arguments (copy the file, and put them in place of args:…)"
        )
    return command


def _repeats(value: object) -> object:
    if value != "auto" and not (type(value) is int and 1 <= value <= 1000):
        raise ValueError('give a whole number from 1 to 1000, or "auto"')
    return value


def _load_names(commands: dict[str, str]) -> dict[str, str]:
    for name, command in commands.items():
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name) or name in _OUR_LOADS:
            raise ValueError(
                f"'{name}' cannot name a load: use a-z, 0-9 and '-', and none of wcrt's own names"
            )
        if not command.strip():
            raise ValueError(f"the load {name} has no command")
    return commands


Value = bool | int | float | str
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.+-]*$")]
Repeats = Annotated[int, Field(ge=1, le=1000)]
Names = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_distinct)]
Files = Annotated[list[str], BeforeValidator(_listed), AfterValidator(_named_apart)]
Axis = Annotated[list[Value], BeforeValidator(_listed), AfterValidator(_distinct)]
Options = Annotated[dict[str, Axis], AfterValidator(_flags)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Interrupt(_Table):
    name: Word
    cpus: str | int = ""
    priority: Annotated[int, Field(ge=1, le=99)] | None = None


class Tuning(_Table):
    cmdline: str = ""
    isolate: Annotated[int, Field(ge=0)] | None = None
    governor: str | None = None
    idle_latency: str | None = None
    irqs: list[Interrupt] = []


class Workload(_Table):
    script: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.+-]*$|(^|/)[A-Za-z0-9][\w.+-]*\.sh$")]
    """One of the board's by name, or the path of the study's own."""
    label: str | None = None
    optional: bool = False
    """Left out, and not refused, where the target cannot probe functions."""
    engines: Names | None = None
    probes: Literal["none", "events", "functions"] | None = None
    events: Names | None = None
    probe: Names | None = None
    flags: Annotated[list[str], BeforeValidator(_listed), AfterValidator(_whole_flags)] = []
    repeats: Repeats | None = None
    loads: Names | None = None
    options: Options = {}
    quick: Options = {}
    emulator: Options = {}
    copies: Annotated[Files, Field(alias="copy")] = []
    command: Annotated[list[str], AfterValidator(_spelled_out)] = []

    @property
    def brings_its_script(self) -> bool:
        return self.script.endswith(".sh")

    @property
    def probes_functions(self) -> bool:
        flags = {*self.options, *(flag[2:].partition("=")[0] for flag in self.flags)}
        return bool(self.probes == "functions" or self.probe or flags & {"function", "line", "probe"})

    @property
    def uses(self) -> set[str]:
        """What the target must have for it."""
        kinds = {
            "traces": self.probes != "none" or self.name == "watch",
            "functions": self.probes == "functions",
        }
        return {self.name, *(kind for kind, is_used in kinds.items() if is_used)}

    @property
    def name(self) -> str:
        return Path(self.script).name.removesuffix(".sh")


class Study(_Table):
    name: str = ""
    deadline: Annotated[str, AfterValidator(_duration)] | None = None
    repeats: Annotated[Repeats | Literal["auto"], BeforeValidator(_repeats)] = 3
    kernels: Names | None = None
    loads: Names = ["none"]
    load_commands: Annotated[dict[str, str], AfterValidator(_load_names)] = {}
    governor: str | None = None
    idle_latency: str | None = None
    remedies: bool = False
    unlike_variants: bool = False
    tunings: dict[str, Tuning] = {}
    workloads: Annotated[list[Workload], Field(min_length=1)]

    @property
    def is_sequential(self) -> bool:
        return self.repeats == "auto"

    @property
    def first_repeats(self) -> int:
        return self.repeats if isinstance(self.repeats, int) else 3

    @property
    def deadline_ns(self) -> int | None:
        return parse_duration(self.deadline) if self.deadline else None


def locate(name: str) -> Path:
    """A file, or else the built-in study of that name."""
    if name in STUDIES and not Path(name).is_file():
        return STUDIES[name]
    if not Path(name).is_file():
        raise WcrtError(f"{name}: no such study (give a TOML file, or one of: {', '.join(STUDIES)})")
    return Path(name)


def from_tables(tables: dict[str, Any]) -> Study:
    try:
        return Study.model_validate(tables)
    except ValidationError as error:
        raise WcrtError(_complaint(error)) from None


def load(path: Path) -> Study:
    try:
        study = Study.model_validate(tomllib.loads(read_text(path, MIB)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WcrtError(f"{path}: is not valid TOML: {error} (docs/studies.md has an example)") from None
    except ValidationError as error:
        raise WcrtError(f"{path}: {_complaint(error)}") from None
    workloads = []
    for workload in study.workloads:
        names = [*workload.copies, *[workload.script] * workload.brings_its_script]
        workloads.append(
            workload.model_copy(update={"copies": unique(_file_to_copy(path, name) for name in names)})
        )
    return study.model_copy(update={"name": study.name or path.stem, "workloads": workloads})


def _file_to_copy(study: Path, name: str) -> str:
    file = study.parent / name
    if "\0" in name or not file.is_file():
        raise WcrtError(
            f"{study}: cannot copy {file}: no such file (paths start from the study file's folder)"
        )
    return str(file.absolute())


def _complaint(error: ValidationError) -> str:
    # A misspelt key also makes a required one missing. The spelling is what to report.
    first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
    parts = [part for part in first["loc"] if part not in ("bool", "int", "float", "str")]
    field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    if first["type"] == "extra_forbidden":
        known = [
            field.alias or key
            for table in _Table.__subclasses__()
            for key, field in table.model_fields.items()
        ]
        near = [key for key in difflib.get_close_matches(str(parts[-1]), known, n=1) if key != parts[-1]]
        cure = f"did you mean '{near[0]}'?" if near else "docs/studies.md lists the keys"
        return f"{field}: no such key here ({cure})"
    if first["type"] == "string_pattern_mismatch":
        return f"{field}: {first['input']!r} is not a name (use letters and digits, as in netio or mmc0)"
    if first["type"] == "missing":
        return f"{field} is missing (docs/studies.md has an example)"
    return f"{field}: {first['msg'].removeprefix('Value error, ')}"
