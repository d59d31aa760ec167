"""What a probe script's `--describe` prints: its options, and those of its workload and of the load."""

import difflib
from collections.abc import Mapping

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
    load: Program

    def engine_flag(self, script: str) -> str:
        if self.workload.engine is None:
            raise WcrtError(f"{script} has no engines (leave out `engines`)")
        return self.workload.engine

    def check(self, script: str, options: Mapping[str, list[bool | int | float | str]]) -> None:
        known = self.workload.options | self.options | {"load": self.load.options.get("kind", Option())}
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
