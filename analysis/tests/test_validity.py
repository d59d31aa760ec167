"""Plant each finding in a run that would otherwise be met, and see it reported."""

import json

import pytest
from run_builder import MS, US, add_window, edit_json, make_run
from wcrt_command import stats_of, wcrt

WATCH = "uptime_s,temperature_mc,clock_khz,undervoltage\n2,50000,1500000,0\n"
DROP = "[ 91.2] hwmon hwmon1: Undervoltage detected!\n"
TASKS = "18 fifo 99 0 migration/0\n57 fifo 50 0 irq/58-DMA IRQ\n415 fifo 80 3 netio_thread\n"


@pytest.fixture
def run(tmp_path):
    path = make_run(tmp_path, [100 * US] * 6000, period_ns=100 * MS, probes="events")
    system(**{"watch.csv": WATCH, "before/tasks": TASKS})(path)
    return path


def system(**files):
    def plant(run):
        for name, text in files.items():
            (run / "system" / name).parent.mkdir(parents=True, exist_ok=True)
            (run / "system" / name).write_text(text)

    return plant


def record(name, **changes):
    return lambda run: edit_json(run / name, **changes)


def granted(policy, priority):
    return record("run.json", threads=[{"role": "task", "tid": 415, "policy": policy, "priority": priority}])


def totals(**changes):
    def plant(run):
        cycles = json.loads((run / "end.json").read_text())["tables"]["cycles"]
        edit_json(run / "end.json", tables={"cycles": cycles | changes})

    return plant


def both(*plants):
    return lambda run: [plant(run) for plant in plants]


CLOCK_FELL = system(**{"watch.csv": WATCH + "4,50000,600000,0\n"})
PI_3_PLUS = record("run.json", host={"board": "Raspberry Pi 3 Model B Plus Rev 1.3"})


def firmware(*flags):
    rows = "".join(f"{n},61000,1400000,0,{flag}\n" for n, flag in enumerate(flags))
    return system(**{"watch.csv": "uptime_s,temperature_mc,clock_khz,undervoltage,throttled\n" + rows})


PLANTS = [
    ("heat", "invalid", both(PI_3_PLUS, firmware("", ""))),
    ("throttled", "invalid", firmware(0, 0x80008, 0x80000)),
    ("throttled", "invalid", firmware(0, 0x40000)),
    ("under-voltage", "invalid", firmware(0, 0x10000)),
    ("no-sensor", "doubt", both(PI_3_PLUS, system(**{"watch.csv": ""}))),
    ("under-voltage", "invalid", system(**{"watch.csv": WATCH + "4,50000,1500000,1\n"})),
    ("under-voltage", "invalid", system(**{"after/voltage-log": DROP})),
    ("under-voltage", "invalid", system(**{"after/sensors": "/sys/class/hwmon/hwmon1/in0_lcrit_alarm:1\n"})),
    ("under-voltage", "doubt", system(**{"before/voltage-log": DROP, "after/voltage-log": DROP})),
    ("heat", "invalid", system(**{"watch.csv": WATCH + "4,82000,1500000,\n"})),
    ("heat", "invalid", system(**{"after/sensors": "/sys/class/thermal/thermal_zone0/temp:84000\n"})),
    ("clock", "doubt", CLOCK_FELL),
    ("clock", "invalid", both(CLOCK_FELL, record("probe.json", governor="performance"))),
    ("priority", "invalid", granted("other", 0)),
    ("priority", "invalid", granted("fifo", 60)),
    ("priority", "doubt", both(granted("other", 0), record("run.json", options={"policy": "other"}))),
    ("memory", "doubt", record("run.json", memory_locked=False)),
    ("rivals", "doubt", system(**{"after/tasks": TASKS + "601 rr 80 0-3 multipathd\n"})),
    ("rivals", "doubt", system(**{"after/tasks": TASKS + "90 deadline 0 0-3 sugov:0\n"})),
    ("load", "invalid", record("probe.json", load={"kind": "disk", "survived": False})),
    ("load", "invalid", record("probe.json", load={"kind": "disk", "survived": True, "worked": False})),
    ("heat", "invalid", system(**{"watch.csv": (WATCH + "4,82000,1500000,\n").replace("\n", "\r\n")})),
    ("under-voltage", "invalid", system(**{"after/sensors": "/sys/hwmon1/in0_lcrit_alarm:1\r\n"})),
    ("damaged", "invalid", lambda run: (run / "probe.json").write_text("")),
    ("script", "invalid", record("probe.json", outcome="running")),
    ("lost-events", "doubt", lambda run: add_window(run, [], "kernel", lost=12)),
    ("lost-samples", "invalid", totals(rows=6010, lost=10)),
    ("failed", "invalid", totals(failed=2)),
    ("skipped", "doubt", totals(skipped=2)),
    ("warning", "doubt", record("end.json", facts={"warning": "3 calls never returned."})),
    ("spool", "doubt", record("run.json", spool={"on_device_under_test": True})),
    ("cut-short", "invalid", record("end.json", complete=False, reason="interrupted by SIGINT")),
    ("cut-short", "invalid", lambda run: (run / "end.json").unlink()),
]


def test_the_run_is_met_before_anything_is_planted(run):
    assert stats_of(run)["findings"] == []
    assert wcrt("check", run).status == 0


@pytest.mark.parametrize(
    ("kind", "severity", "plant"), PLANTS, ids=[f"{kind} {grade}" for kind, grade, _ in PLANTS]
)
def test_a_planted_finding_is_reported_first(run, kind, severity, plant):
    plant(run)
    (finding,) = stats_of(run)["findings"]
    assert (finding["kind"], finding["severity"]) == (kind, severity)
    assert " ".join(wcrt("compare", run).out.split()).startswith(f"{severity}: {finding['message']}")
    is_a_miss = kind in ("failed", "skipped")
    assert wcrt("check", run).status == (1 if is_a_miss else 3 if severity == "invalid" else 0)


def test_the_page_puts_a_finding_above_its_figures(run):
    system(**{"after/voltage-log": DROP})(run)
    wcrt("compare", run, "-o", run / "report.html")
    page = (run / "report.html").read_text()
    assert page.index("supply voltage") < page.index("100 µs")


@pytest.mark.parametrize("plant", [firmware("", ""), both(PI_3_PLUS, firmware(0x50000, 0x50000))])
def test_warmth_that_slows_nothing_is_no_finding(run, plant):
    plant(run)
    assert stats_of(run)["findings"] == []
