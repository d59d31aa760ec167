"""What a probe script's `--describe` prints: its options, those of its workload, and its loads."""

import difflib
import re
from collections.abc import Collection, Mapping

from pydantic import Field

from wcrt.model.errors import WcrtError
from wcrt.model.records import Record


class Option(Record):
    takes: str = ""
    """Empty for a bare flag."""
    choices: tuple[str, ...] = ()


class OfferedRemedy(Record):
    kind: str
    title: str
    sets: str = ""
    unless: str = ""

    @property
    def options(self) -> dict[str, str]:
        return dict(word.partition("=")[::2] for word in self.sets.split())


class Program(Record):
    options: dict[str, Option] = Field(default_factory=dict)
    engine: str | None = None
    remedies: tuple[OfferedRemedy, ...] = ()


class Offer(Program):
    workload: Program
    loads: tuple[str, ...]
    """The kinds that it has by itself."""
    has_stress_ng: bool = False

    def engine_flag(self, script: str) -> str:
        if self.workload.engine is None:
            raise WcrtError(f"{script} has no engines (leave out `engines`)")
        return self.workload.engine

    def check_load(self, load: str, own: Collection[str]) -> None:
        known = ["mixed", *self.loads, *own]
        for part in load.split("+") if load != "none" else ():
            shape = re.fullmatch(r"(stress-ng\.)?([\w-]+)(:[1-9]\d?)?(@(all|[\d,-]+))?", part)
            if shape and shape[1] and not self.has_stress_ng:
                raise WcrtError(f"the load {part} needs stress-ng (install it on the target)")
            if not shape or not (shape[1] or shape[2] in known):
                kinds = " or ".join(["none", *known])
                raise WcrtError(
                    f"load cannot be {part!r} (give {kinds}; docs/netio.md says how they combine)"
                )

    def check(self, script: str, options: Mapping[str, list[bool | int | float | str]]) -> None:
        known = self.workload.options | self.options
        for name, values in options.items():
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                cure = f"did you mean '{near[0]}'?" if near else "its --help lists them"
                raise WcrtError(f"{script} has no option '{name}' ({cure})")
            option = known[name]
            for value in (value for value in values if value is not False):
                if (value is True) == bool(option.takes):
                    raise WcrtError(
                        f"{script}: {name} takes {option.takes or 'true or false'}, not {value!r}"
                    )
                if option.choices and value not in option.choices:
                    raise WcrtError(
                        f"{script}: {name} cannot be {value!r} (give {' or '.join(option.choices)})"
                    )
