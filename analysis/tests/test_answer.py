"""The first screen, and the terminal's summary."""

import re
import shlex
import subprocess

import numpy as np
import pytest
from run_builder import MS, US, edit_json, make_run, make_study, responses
from trace_builder import DISK, TASK, Thread, traced_run
from wcrt_command import wcrt

from wcrt.cli import app
from wcrt.model.records import StudyRecord
from wcrt.readers import read_all
from wcrt.report.sections import distributions
from wcrt.report.text import answer, commands
from wcrt.report.text.explanation import cycles_sheet
from wcrt.stats.analysis import Analysis
from wcrt.stats.differences import differences


def setup(folder, kernel, worst_ns, *, variant="netio", cycles=3000, load="mixed", seed=1, **more):
    for repeat in (1, 2, 3):
        durations = np.minimum(responses(np.random.default_rng(repeat), cycles, stalls=0), worst_ns)
        durations[::100] = worst_ns - repeat * US + US
        path = folder / f"{kernel}-{variant}-{repeat}"
        make_run(path, durations, kernel=kernel, variant=variant, repeat=repeat, period_ns=100 * MS, **more)
        (path / "probe.json").write_text("{}")
        edit_json(path / "probe.json", load={"kind": load, "seed": seed + repeat})


def told(folder):
    (found,) = answer.answers(Analysis(read_all([folder])))
    return [" ".join([f"{part.headline}.", *part.sentences]) for part in found.parts]


def test_met(tmp_path):
    setup(tmp_path, "stock", 130 * MS)
    setup(tmp_path, "rt", 25 * MS)
    deadline, ship, sure = told(tmp_path)
    assert deadline.startswith("Yes") and "a margin of 75 ms (75%)" in deadline
    assert "1 of the 2 setups missed. The worst seen was 130 ms" in deadline
    assert ship.startswith("Ship netio on rt.")
    assert "under 1 in 3,004 cycles" in sure and "clearly faster than netio on stock" in sure


def test_missed(tmp_path):
    setup(tmp_path, "stock", 130 * MS)
    setup(tmp_path, "rt", 110 * MS)
    deadline, ship, sure = told(tmp_path)
    assert deadline.startswith("No") and "10 ms over its deadline of 100 ms" in deadline
    assert "do not ship" in ship and "90 of 9,000 samples missed" in sure


@pytest.mark.parametrize(
    ("more", "why"),
    [({"cycles": 500}, "too few"), ({"time": "instruction-counted"}, "confirm it on a real Pi")],
)
def test_inconclusive(tmp_path, more, why):
    setup(tmp_path, "stock", 130 * MS, **more)
    setup(tmp_path, "rt", 25 * MS, **more)
    deadline, ship, sure = told(tmp_path)
    assert deadline.startswith("Not proven") and why in sure
    assert "netio on rt" in ship and not ship.startswith("Ship")


def test_nobody_is_told_to_ship_a_lighter_load(tmp_path):
    setup(tmp_path, "rt", MS, variant="netio load=none", load="none")
    setup(tmp_path, "rt", 130 * MS, variant="netio load=mixed")
    assert "do not ship" in told(tmp_path)[1]
    setup(tmp_path, "stock", 2 * MS, variant="netio load=none", load="none")
    assert "did not all meet the same loads" in told(tmp_path)[1]


def test_a_setup_that_is_proven_comes_before_a_faster_one_that_is_not(tmp_path):
    setup(tmp_path, "stock", 50 * MS)
    setup(tmp_path, "rt", MS, cycles=500)
    assert told(tmp_path)[1].startswith("Ship netio on stock")


def test_what_differed_has_the_load_seeds(tmp_path):
    setup(tmp_path, "stock", MS)
    setup(tmp_path, "rt", MS, seed=10)
    found = {one.what: one.values for one in differences(Analysis(read_all([tmp_path])).measurements[0])}
    assert list(found["load seeds"]) == ["2, 3, 4", "11, 12, 13"]


@pytest.fixture
def traced(tmp_path):
    worker = Thread("kworker/u4:1", 77)

    def stall(trace):
        trace.release()
        trace.switch(50, worker, "D", DISK)
        trace.wake(8950, TASK)
        trace.switch(8960, TASK, "I")
        trace.sleep(9000)

    run = traced_run(tmp_path / "run", stall, [9000])
    edit_json(run / "end.json", start_ns=50 * 1000 * MS - 20 * MS)
    return Analysis(read_all([run]))


def test_the_cause_needs_no_kernel_knowledge(traced):
    (cause,) = answer.causes(answer.answers(traced)[0].choice)
    assert "of 9 ms went to waiting for the disk" in cause and not re.search("kworker|folio", cause)


def test_one_cycle_has_one_time(traced):
    from wcrt.diagnosis import explain

    (run,), (section,) = traced.runs, distributions.sections(traced)
    assert section.blocks[-1].rows[0][2] == cycles_sheet(run, explain(run)).rows[0][1] == "0.120000 s"


def test_the_terminal_says_the_same_in_80_columns(tmp_path):
    printed = wcrt("compare", make_study(tmp_path)).out
    assert max(map(len, printed.splitlines())) <= 80
    for part in answer.answers(Analysis(read_all([tmp_path])))[0].parts:
        assert " ".join([f"{part.headline}.", *part.sentences]) in " ".join(printed.split())


@pytest.mark.parametrize("typed", ["", "-o 'my runs/'", "--output=my\\ runs", "-o'my runs'"])
def test_a_study_is_repeated_into_a_new_folder(typed):
    study = StudyRecord(study="s", command=f"wcrt watch {typed} --target pi -- ./loop args:0123456789abcdef")
    show = f"wcrt() {{ printf '%s\\n' \"$@\"; }}; ARGUMENTS='-o x'; {commands.of_study(study)}"
    words = subprocess.check_output(["sh", "-c", show], text=True).splitlines()
    assert re.fullmatch(r"(my runs|out/s)-\d{4}-\d{6}", words.pop(2))
    assert shlex.join(words) == "watch -o --target pi -- ./loop -o x"


@pytest.mark.parametrize("command", [one.callback.__name__ for one in app.registered_commands])
def test_a_plain_flag_shows_no_type(command):
    shown = wcrt(command, "--help").out
    assert "--help" in shown and "bool" not in shown.lower()
