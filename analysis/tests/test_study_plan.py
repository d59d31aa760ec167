import functools
import itertools
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wcrt.changes.offer import Offer
from wcrt.model.errors import WcrtError
from wcrt.study import definition, plan
from wcrt.study.plan import reboots, script_of

PROBES = Path(__file__).parents[2] / "probes"
STUDY = """
deadline = "1ms"
repeats = 3
loads = ["none", "disk"]

[tunings.plain]

[tunings.isolated]
isolate = 3
cmdline = "threadirqs"
governor = "powersave"
irqs = [{ name = "mmc0", cpus = "0", priority = 90 }]

[[workloads]]
script = "netio"
engines = ["sync", "uring"]
options = { period = "1ms", cycles = 1000, durable = true }
quick = { cycles = 10 }
"""


@pytest.fixture(scope="module", autouse=True)
def built(bin_dir):
    pass


@functools.cache
def offer_of(name):
    described = subprocess.run([PROBES / f"{name}.sh", "--describe"], capture_output=True, check=True)
    return Offer.model_validate_json(described.stdout)


def make_plan(study, kernels, **settings):
    scripts = [script_of(workload) for workload in study.workloads]
    known = {one: offer_of(one.name if (PROBES / f"{one.name}.sh").exists() else "netio") for one in scripts}
    return plan.make_plan(study, kernels, known, **settings)


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "study.toml"
    path.write_bytes(text.encode(encoding))
    return definition.load(path)


def test_the_plan_is_the_product_of_the_lists(tmp_path):
    jobs = make_plan(load(tmp_path, STUDY), ["stock", "rt"])
    assert len({job.name for job in jobs}) == len(jobs) == 2 * 2 * 2 * 2 * 3
    (job,) = [job for job in jobs if job.label == "rt isolated netio uring load=disk" and job.repeat == 2]
    assert (job.boot.words, job.boot.isolate, job.length_ns) == (("threadirqs",), 3, 1_000_000_000)
    assert set(job.flags) == {
        "--load-seed=2", "--probes=events", "--governor=powersave", "--cpu=3", "--io=uring", "--period=1ms",
        "--cycles=1000", "--durable", "--load=disk", "--irq=mmc0:0:90",
    }  # fmt: skip


def test_flags_that_repeat_reach_the_script_whole(tmp_path):
    lists = 'events = ["a:b", "a:c"]\nprobe = "f"\nflags = ["--line=1", "--line=2"]\n'
    job = make_plan(load(tmp_path, STUDY + lists), ["rt"])[0]
    assert job.flags[-5:] == ["--event=a:b", "--event=a:c", "--probe=f", "--line=1", "--line=2"]
    for word, cure in (("line", "--NAME=VALUE"), ("--", "--NAME=VALUE"), ("--out=x", "sets 'out' itself")):
        with pytest.raises(WcrtError, match=cure):
            load(tmp_path, f'{STUDY}flags = ["{word}"]')


def test_repeats_are_interleaved_with_the_fewest_reboots(tmp_path):
    jobs = make_plan(load(tmp_path, STUDY), ["stock", "rt"])
    assert [repeat for repeat, _ in itertools.groupby(job.repeat for job in jobs)] == [1, 2, 3]
    assert reboots(jobs) == 4 + 3 + 3


def test_a_changed_setting_is_another_run(tmp_path):
    study = load(tmp_path, STUDY)
    names = [{job.name for job in make_plan(study, ["rt"], quick=quick)} for quick in (False, True)]
    assert not names[0] & names[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, STUDY.replace("\n", "\r\n"), encoding) == load(tmp_path, STUDY)


@pytest.mark.parametrize("name", ["demo", "paper", "io"])
def test_the_built_in_studies_have_plans(name):
    assert make_plan(definition.load(definition.locate(name)), ["stock", "rt"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeat", "did you mean 'repeats'"),
        ("= 3\nloads", "= 0\nloads", "repeats: .* from 1 to 1000"),
        ('deadline = "1ms"', 'deadline = "1"', "deadline: .* a unit"),
        ('"disk"', '"heavy"', "load cannot be 'heavy'"),
        ('"uring"', '"sync"', "listed twice"),
        ('"netio"', '"../x"', r"workloads\[1\].script: '../x' is not a name"),
        ("durable = true", 'out = "x"', "sets 'out' itself"),
        ("cycles = 1000", "cylces = 50", "no option 'cylces' .did you mean 'cycles'"),
        ("{ cycles = 10 }", "{ cylces = 10 }", "no option 'cylces'"),
        ('"uring"', '"libaio"', "io cannot be 'libaio'"),
        ("durable = true", 'durable = "yes"', "takes true or false"),
        ('"netio"', '"cyclictest"', "has no engines"),
        ("[[workloads]]", "[[workloads]", "line 14"),
        ("quick = { cycles = 10 }", 'copy = "absent"', "cannot copy"),
        ("quick = { cycles = 10 }", STUDY[STUDY.index("[[") :], "give each a label"),
        ("repeats = 3", 'kernels = ["vendor"]', "it has: stock, rt"),
        ("repeats = 3", "repeats = 1000", "more than 10,000 runs"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(WcrtError, match=message):
        make_plan(load(tmp_path, STUDY.replace(old, new)), ["stock", "rt"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, len(STUDY)), st.integers(0, 8), st.text(max_size=6))
def test_a_damaged_file_is_planned_or_refused(tmp_path_factory, at, cut, patch):
    try:
        jobs = make_plan(load(tmp_path_factory.getbasetemp(), STUDY[:at] + patch + STUDY[at + cut :]), ["rt"])
    except WcrtError as error:
        assert str(error)
    else:
        assert all(flag.startswith("--") for job in jobs for flag in job.flags)


def test_a_rebuilt_program_is_another_run(tmp_path):
    def names(content):
        (tmp_path / "program").write_text(content)
        return {job.name for job in make_plan(load(tmp_path, STUDY + 'copy = "program"'), ["rt"])}

    assert names("old") == names("old")
    assert not names("old") & names("new")
    with pytest.raises(WcrtError, match="same name"):
        load(tmp_path, STUDY + 'copy = ["program", "new/program"]')


@pytest.mark.parametrize(
    ("script", "flag"), [("iobench", "engine"), ("tiffgen", "io"), ("echobench", "backend")]
)
def test_engines_set_each_workloads_own_flag(tmp_path, script, flag):
    (job,) = make_plan(
        load(tmp_path, f'repeats = 1\n[[workloads]]\nscript = "{script}"\nengines = "uring"'), ["rt"]
    )
    assert f"--{flag}=uring" in job.flags


def test_the_order_of_options_changes_no_run(tmp_path):
    turned = STUDY.replace('period = "1ms", cycles = 1000', 'cycles = 1000, period = "1ms"')
    first, second = (
        {job.order for job in make_plan(load(tmp_path, text), ["rt"])} for text in (STUDY, turned)
    )
    assert first == second
