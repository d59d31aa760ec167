"""The space of loads that a hunt draws from."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wcrt.changes.offer import Offer
from wcrt.model.errors import WcrtError

_STRESSORS = (
    "switch",
    "futex",
    "pipe",
    "sock",
    "udp",
    "epoll",
    "mmap",
    "dentry",
    "procfs",
    "clone",
    "hrtimers",
)
"""Each loads another part of the kernel, and none changes its settings or fills a disk."""
_ANY_STRESSOR = "stress-ng"
_SIZES = (1, 2, 3, 3, 4, 4, 5)
_DUTIES = (100, 100, 100, 50)
_MORE_COPIES, _PLACED = 0.2, 0.25
"""How often a part gets that."""


@dataclass(frozen=True)
class Load:
    parts: tuple[str, ...] = ()
    duty: int = 100

    @property
    def text(self) -> str:
        return "+".join(self.parts) or "none"

    def __str__(self) -> str:
        return self.text + (f" at {self.duty}%" if self.parts and self.duty < 100 else "")

    def without(self, part: str) -> "Load":
        return replace(self, parts=tuple(other for other in self.parts if other != part))

    def kept_off(self, isolated: int | None) -> "Load":
        """Nothing else is put on an isolated CPU, so a part that was runs on the others."""
        return replace(self, parts=tuple(part.removesuffix(f"@{isolated}") for part in self.parts))


def kinds_to_draw(offer: Offer, own: Sequence[str], wanted: Sequence[str]) -> list[str]:
    kinds = [*offer.loads, *own, *[_ANY_STRESSOR] * offer.has_stress_ng]
    if unknown := [kind for kind in wanted if kind not in ("none", *kinds)]:
        raise WcrtError(f"--draw cannot be {unknown[0]!r} (give {' or '.join(['none', *kinds])})")
    return [kind for kind in kinds if kind in wanted or not wanted]


def draws(kinds: Sequence[str], own: Sequence[str], cpus: int, seed: str) -> Iterator[Load]:
    """Kinds are dealt as from a pack of cards, so that each comes up before any comes up often."""
    chance = random.Random(seed)
    if not kinds:
        yield from itertools.repeat(Load())
    pack, stressors = (_dealt(cards, chance) for cards in (kinds, _STRESSORS))
    while True:
        parts = []
        for kind in sorted(set(itertools.islice(pack, chance.choice(_SIZES)))):
            part = f"{kind}.{next(stressors)}" if kind == _ANY_STRESSOR else kind
            part += f":{2 * cpus}" * (kind not in own and chance.random() < _MORE_COPIES)
            parts.append(part + f"@{chance.randrange(cpus)}" * (cpus > 1 and chance.random() < _PLACED))
        yield Load(tuple(parts), chance.choice(_DUTIES))


def _dealt(cards: Sequence[str], chance: random.Random) -> Iterator[str]:
    while True:
        yield from chance.sample(cards, len(cards))
