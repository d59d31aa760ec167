"""Hunts, tunings and `repeats = "auto"`, on a board whose runs are made up by a rule that the test knows."""

import json
import random
import tomllib
from pathlib import Path

import pytest
from fake_board import study as study
from run_builder import US, edit_json, write_json
from trace_builder import TASK, Thread, traced_run

from wcrt.model.errors import WcrtError
from wcrt.model.units import HOUR
from wcrt.study import definition, stages
from wcrt.study.runner import Runner
from wcrt.study.search import stages as search
from wcrt.targets.target import TargetOptions

STUDY = """
[load_commands]
backup = "tar -cf /dev/null 'my files'"
[[workloads]]
script = "watch"
command = ["controller"]
options = { duration = "1s" }
"""
RIVAL = Thread("irq/58-eth0", 57, 9)


class World:
    """`rule` gives a job's worst case in µs, or None if it fails. The task loses that time to RIVAL."""

    def __init__(self, folder, rule):
        self.folder, self.rule, self.jobs, self.interrupt_at = folder, rule, [], None

    def run(self, runner, jobs):
        for job in (job for job in jobs if not runner._store.is_done(job)):
            if len(self.jobs) == self.interrupt_at:
                raise KeyboardInterrupt
            self.jobs.append(job)
            parts = {part.split(":")[0].split("@")[0] for part in job.options["load"].split("+")}
            if (worst_us := self.rule(job, parts)) is None:
                runner._on_failure(job, "it would not run")
            else:
                self._make(runner._store, job, round(worst_us * random.Random(job.name).uniform(1, 1.1)))

    def _make(self, store, job, worst_us):
        def stall(trace):
            trace.release()
            trace.wake(49, RIVAL, cpu=0)
            trace.switch(50, RIVAL)
            trace.switch(worst_us - 50, TASK, "S")
            trace.sleep(worst_us)

        run = traced_run(store.incoming(job), stall, [worst_us])
        edit_json(run / "probe.json", load={"kind": job.options["load"]}, written_bytes=1 << 20)
        (run / "system/before").mkdir(parents=True)
        (run / "system/before/interrupts").write_text(" 58:   5   0  GICv2 189 Level     eth0\n")
        manifest = json.loads((run / "run.json").read_text())
        manifest["tables"]["cycles"]["deadline_ns"] = 1000 * US
        write_json(run / "run.json", manifest | {"format": 2, "tasks": {"cycles": {"table": "cycles"}}})
        store.accept(job, run, complete=True, as_asked=True)

    def request(self, **more):
        return stages.Request("pi", TargetOptions(**{"yes": True} | more), self.folder / "out", "wcrt")

    def study(self, text):
        (self.folder / "study.toml").write_text(text)
        return definition.load(self.folder / "study.toml")

    def search(self, how, text=STUDY, runs=70, **more):
        """The limit on writing ends it, since that does not depend on the clock."""
        how(self.study(text), self.request(**more), search.Limits(10 * HOUR, runs << 20))

    @property
    def settings(self):
        return (self.folder / "out/settings/overlay/etc/wcrt-tuning.conf").read_text().splitlines()[1:]


@pytest.fixture
def world(study, monkeypatch):
    study.add_switch("stock")
    made = World(study.folder, None)
    for name, value in study.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Runner, "run", lambda runner, jobs: made.run(runner, jobs))
    monkeypatch.setattr("wcrt.report.write", lambda *_, **__: None)
    return made


def test_a_hunt_finds_the_parts_that_hurt_together_and_resumes(world, capsys):
    world.rule = lambda _, parts: None if "memory" in parts else 5000 if {"backup", "timer"} <= parts else 110
    world.interrupt_at = 20
    with pytest.raises(KeyboardInterrupt):
        world.search(search.run_hunt)
    world.interrupt_at = None
    world.search(search.run_hunt)
    said = capsys.readouterr().out
    hunted, idle = tomllib.loads((world.folder / "out/hunted.toml").read_text())["workloads"]
    assert [part.split(":")[0].split("@")[0] for part in hunted["loads"][0].split("+")] == ["backup", "timer"]
    assert idle["loads"] == ["none"] and "went to preemption" in said and "irq/58-eth0" in said
    assert len({job.name for job in world.jobs}) == len(world.jobs)
    assert 40 < len(list((world.folder / "out").rglob("run.json"))) <= 70
    confirming = [job for job in world.jobs if job.repeat <= 5]
    assert confirming == world.jobs[-10:]
    assert "it would not run" in said.partition("Some runs failed")[2]
    replay = definition.load(world.folder / "out/hunted.toml")
    assert list(replay.load_commands) == ["backup"]
    stages.run_study(replay, world.request())
    assert world.jobs[-10:] == confirming


def test_a_tuning_keeps_what_the_cause_calls_for(world, capsys):
    world.rule = lambda job, parts: 5000 if "net" in parts and "--irq=eth0::79" not in job.flags else 110
    world.search(search.run_tune, runs=160)
    assert world.settings == ["kernel stock", "governor performance", "irq - 79 eth0"]
    assert "Hunted again with those, the worst case found is 1" in capsys.readouterr().out


def test_two_changes_that_help_only_together_are_found(world):
    def rule(job, parts):
        is_cured = job.boot.kernel == "rt" and "--irq=eth0::79" in job.flags
        return 5000 if "net" in parts and not is_cured else 110

    world.rule = rule
    world.search(search.run_tune, runs=180)
    assert world.settings == ["kernel rt", "governor performance", "irq - 79 eth0"]


def test_a_users_variant_is_a_change(world):
    world.rule = lambda job, parts: 5000 if "net" in parts and job.command == ("controller",) else 110
    second = STUDY[STUDY.index("[[workloads]]") :].replace('"controller"]', '"mended"]\nlabel = "mended"')
    world.search(search.run_tune, STUDY + second, runs=160)
    assert "Ship the variant stock mended" in (world.folder / "out/settings/README.txt").read_text()
    assert definition.load(world.folder / "out/tuned.toml").workloads[0].command == ["mended"]


def test_luck_on_the_screening_seeds_changes_nothing(world, capsys):
    world.rule = lambda job, _: 110 if "--irq=eth0::79" in job.flags and job.repeat in (3003, 3004) else 5000
    world.search(search.run_tune, runs=160)
    assert world.settings == ["kernel stock", "governor performance"]
    assert "Not keeping the interrupt eth0 at priority 79" in capsys.readouterr().out


def test_it_asks_before_it_restarts_a_program_and_keeps_a_users_file(world):
    with pytest.raises(WcrtError, match="--yes"):
        world.search(search.run_hunt, yes=False)
    Path(world.folder, "out").mkdir(exist_ok=True)
    Path(world.folder, "out/hunted.toml").write_text("mine")
    with pytest.raises(WcrtError, match="not wcrt's own"):
        world.search(search.run_hunt)
    assert not world.jobs


@pytest.mark.parametrize(
    ("repeats", "said"), [('"auto"', "Better: rt"), ("3", "repeats of each would show it")]
)
def test_auto_goes_on_until_it_can_tell(world, capsys, repeats, said):
    world.rule = lambda job, _: 110 if job.boot.kernel == "rt" else (1500, 19_000 / 1.1, 4000)[job.repeat % 3]
    stages.run_study(world.study(f"repeats = {repeats}" + STUDY), world.request())
    assert said in " ".join(capsys.readouterr().out.split())
    assert (len(world.jobs) == 6) if repeats == "3" else (6 < len(world.jobs) < 30)
