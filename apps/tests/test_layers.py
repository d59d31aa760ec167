"""apps/lib is in layers. A file includes only from its own and those below, and no header leads back."""

import graphlib
import re
from pathlib import Path

import pytest

LIB = Path(__file__).parents[1] / "lib"
BELOW = {
    "base": set(),
    "record": {"base"},
    "trace": {"base", "record"},
    "io": {"base"},
    "net": {"base", "io"},
    "workload": {"base", "record", "io", "net"},
}


def module(path):
    """sink_uring.c is a part of the module sink."""
    return Path(path).stem.partition("_")[0]


def faults(sources):
    """`sources` has each file's text under its path, such as base/stop.c."""
    layer_of = {Path(path).name: Path(path).parent.name for path in sources}
    includes = {Path(path): re.findall(r'^#include "(.*)"', text, re.M) for path, text in sources.items()}
    found = [
        f"{path} includes {header}"
        for path, headers in includes.items()
        for header in headers
        if layer_of[header] not in {path.parent.name, *BELOW[path.parent.name]}
    ]
    modules = {module(path): set() for path in includes}
    for path, headers in includes.items():
        modules[module(path)] |= set(map(module, headers)) - {module(path)}
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as circle:
        found.append(" -> ".join(circle.args[1]))
    return found


@pytest.fixture
def sources():
    return {str(path.relative_to(LIB)): path.read_text() for path in LIB.rglob("*.[ch]")}


def test_the_layers_hold(sources):
    graphlib.TopologicalSorter(BELOW).prepare()
    assert faults(sources) == []


@pytest.mark.parametrize(("path", "header"), [("io/uring.c", "table.h"), ("base/stop.c", "files.h")])
def test_a_step_up_or_a_circle_would_be_found(sources, path, header):
    sources[path] += f'#include "{header}"\n'
    assert faults(sources)
