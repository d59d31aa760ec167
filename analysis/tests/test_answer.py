"""The first screen, and the terminal's summary."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from run_builder import MS, US, edit_json, make_run, make_study, responses, write_json
from trace_builder import DISK, TASK, Thread, traced_run
from wcrt_command import wcrt

from wcrt.cli import app
from wcrt.diagnosis import explain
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
    assert "1 of the 2 setups missed. The worst setup, netio on stock, took 130 ms" in deadline
    assert ship.startswith("Ship netio on rt.")
    assert (
        "under 1 in 3,004 cycles" in sure
        and "one miss in 5.01 min" in sure
        and "clearly shorter than with netio on stock" in sure
    )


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
    assert re.search("do not ship.*Worth a study under every load.*netio on stock", told(tmp_path)[1])
    setup(tmp_path, "stock", 2 * MS, variant="netio load=disk", load="disk")
    assert "did not all meet the same loads" in told(tmp_path)[1]


def test_one_setup_does_not_compete_with_itself(tmp_path):
    setup(tmp_path / "monday", "rt", 25 * MS)
    setup(tmp_path / "tuesday", "rt", 130 * MS)
    (found,) = answer.answers(Analysis(read_all(sorted(tmp_path.iterdir()))))
    assert (found.parts[0].headline, len(found.choice.setups)) == ("No", 1)


def test_the_baseline_is_not_what_ships(tmp_path):
    setup(tmp_path / "old", "rt", 25 * MS)
    setup(tmp_path / "new", "rt", 130 * MS)
    assert "do not ship" in wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old").out


def test_two_boards_are_not_ranked(tmp_path):
    setup(tmp_path, "stock", 25 * MS, board="Raspberry Pi 5")
    setup(tmp_path, "rt", 50 * MS)
    assert "different boards" in told(tmp_path)[1]


def test_a_setup_that_crashed_is_never_the_advice(tmp_path):
    setup(tmp_path, "stock", 130 * MS, time="instruction-counted")
    setup(tmp_path, "rt", 25 * MS, time="instruction-counted")
    edit_json(tmp_path / "rt-netio-2/end.json", complete=False, reason="SIGSEGV")
    deadline, ship, sure = told(tmp_path)
    assert deadline.startswith("Not proven.") and "130 ms" in deadline
    assert ship == "Nothing yet: prove it first." and "SIGSEGV" in sure


def test_a_failed_remedy_counts_against_the_setup_that_it_repeats(tmp_path):
    setup(tmp_path, "stock", 130 * MS)
    setup(tmp_path, "rt", 25 * MS)
    for kernel, remedy in (("stock", None), ("rt", "the kernel rt")):
        setup(tmp_path, kernel, 140 * MS, variant="trial")
        for path in tmp_path.glob(f"{kernel}-trial-*/study.json"):
            edit_json(path, subject="stock netio", stage="trial", remedy=remedy)
    assert "do not ship" in told(tmp_path)[1]


def test_programs_stand_in_for_each_other_only_if_they_have_the_same_tasks(tmp_path):
    for name, worst_ns in {"blinker": MS, "motor": 130 * MS}.items():
        setup(tmp_path, "rt", worst_ns, variant=name)
        for path in tmp_path.glob(f"rt-{name}-*/run.json"):
            edit_json(path, format=2, tasks={name: {"table": "cycles"}})
    assert [one.parts[0].headline for one in answer.answers(Analysis(read_all([tmp_path])))] == ["Yes", "No"]


def test_a_part_of_a_program_is_no_ground_to_ship_it():
    stored = Path(__file__).with_name("format-2")
    first, *others = (run.task for run in read_all([stored]))
    (found,) = answer.answers(Analysis(read_all([stored])[:1]))
    assert list(found.choice.left_out) == others and first not in others
    assert any(sentence.startswith("This leaves out") for sentence in found.parts[0].sentences)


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


def test_advice_gives_way_to_remedies_that_were_measured(traced):
    assert "Worth trying" in next(answer.causes(answer.answers(traced)[0].choice))
    run = traced.runs[0].path
    labels = {"kernel": "rt", "variant": "netio", "repeat": 1, "subject": "rt netio", "stage": "trial"}
    write_json(run / "study.json", labels)
    (cause,) = answer.causes(answer.answers(Analysis(read_all([run])))[0].choice)
    assert "waiting for the disk" in cause and "Worth trying" not in cause


def test_one_cycle_has_one_time(traced):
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
