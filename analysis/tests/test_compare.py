import gzip
from collections import Counter

import numpy as np
import pytest
import trials
from run_builder import MS, US, add_cyclictest, edit_json, make_run, make_study, responses
from wcrt_command import refusal, wcrt

from wcrt.readers import read, read_all
from wcrt.stats.analysis import Analysis
from wcrt.stats.comparison import Outcome, compare, risk_share, tail_level_ns


def repeats(folder, typical_us, seed=0, count=5, **details):
    rng = np.random.default_rng(seed)
    for repeat in range(count):
        make_run(folder / str(repeat), responses(rng, 2000, typical_us * US, stalls=0), **details)
    return folder


def labels(*arguments):
    return {
        group["label"]: len(group["paths"]) for group in wcrt("compare", *arguments, "--json").json["groups"]
    }


def test_error_rates_in_a_small_version_of_the_trials():
    total = sum(
        (trials.run_trials(family, 12, 100_000, truth_repeats=30) for family in trials.FAMILIES), Counter()
    )
    assert total["trials"] == 96
    assert total["false_alarms"] <= 9  # 5% and two standard errors
    assert total["found"] >= 87
    assert min(total[interval] for interval in ("tail", "peaks", "maxima", "doubled")) >= 91


def test_lone_bursty_runs_are_rarely_called_different():
    rng = np.random.default_rng(0)
    pairs = ([trials.repeats([trials.bursty_heavy(rng, 20_000)]) for _ in "ab"] for _ in range(100))
    assert sum(compare(*pair).outcome is not Outcome.CANNOT_TELL for pair in pairs) <= 5


def test_the_tail_level_is_the_geometric_mean_of_the_worst_hundredth():
    (table,) = trials.repeats([[1] * 198 + [10, 1000]])
    assert tail_level_ns(table.distribution) == pytest.approx(100 * US)


def test_chunks_do_not_change_a_comparison(tmp_path):
    def result(chunk_rows):
        sides = [
            repeats(tmp_path / f"{chunk_rows}-{seed}", 100, seed, 2, chunk_rows=chunk_rows) for seed in (1, 2)
        ]
        return compare(*([read(run).jobs for run in sorted(side.iterdir())] for side in sides))

    assert result(333) == result(2000)


def test_a_longer_run_is_not_worse_for_its_higher_maximum():
    rng = np.random.default_rng(0)
    short, long = (trials.repeats(trials.heavy(rng, count) for _ in range(5)) for count in (2000, 200_000))
    result = compare(short, long)
    assert (result.outcome, result.maxima) == (Outcome.CANNOT_TELL, None)
    assert "sample counts differ" in result.reason


def test_a_lower_tail_is_not_better_beside_a_far_worse_stall():
    rng = np.random.default_rng(0)
    steady, fast = ([scale * trials.light(rng, 10_000) for _ in range(5)] for scale in (2, 1))
    assert compare(trials.repeats(steady), trials.repeats(fast)).outcome is Outcome.BETTER
    fast[0][7] = 35_000
    assert compare(trials.repeats(steady), trials.repeats(fast)).outcome is Outcome.CANNOT_TELL


def test_a_study_is_compared_one_change_at_a_time_and_within_its_kind(tmp_path):
    found = wcrt("compare", make_study(tmp_path), "--json").json
    assert [(one["baseline"], one["candidate"], one["result"]) for one in found["comparisons"]] == [
        ("stock, sync", "rt, sync", "worse"),
        ("stock, uring", "rt, uring", "better"),
        ("stock, sync", "stock, uring", "cannot tell"),
        ("rt, sync", "rt, uring", "better"),
        ("stock, cyclictest", "rt, cyclictest", "cannot tell"),
    ]
    kinds = Counter((group["measures"], group["probes"], len(group["paths"])) for group in found["groups"])
    assert kinds == {
        ("response time", "events", 3): 4,
        ("wake-up latency", "events", 1): 2,
        ("response time", "functions", 1): 2,
    }


def test_different_hardware_is_never_pooled(tmp_path):
    for name, board in {"a": "Pi 3", "b": "Pi 4", "c": "Pi 4"}.items():
        make_run(tmp_path / name, [US], variant="sync", board=board)
    assert labels(tmp_path) == {"stock (Pi 3), sync": 1, "stock (Pi 4), sync": 2}
    assert labels(tmp_path, "--label", "x") == {"x (Pi 3)": 1, "x (Pi 4)": 2}


def test_emulated_and_real_runs_are_not_ranked_together(tmp_path):
    runs = [make_run(tmp_path / time, [US] * 2000, time=time) for time in ("real", "instruction-counted")]
    assert wcrt("compare", *runs, "--json").json["comparisons"] == []


def test_runs_made_by_hand_group_by_their_options(tmp_path):
    for at, io in enumerate(["sync", "uring", "sync"]):
        make_run(
            tmp_path / str(at), [US], options={"io": io, "out": str(at), "file": f"/wcrt-scratch.x{at}/f"}
        )
    assert labels(tmp_path) == {"6.12-stock, io=sync": 2, "6.12-stock, io=uring": 1}
    assert labels(tmp_path / "0", tmp_path / "2") == {"0": 1, "2": 1}
    assert "named twice" in refusal("compare", tmp_path, tmp_path / "0")
    assert "labels for" in refusal("compare", tmp_path, "--label", "a", "--label", "b")


def test_all_else_that_differed_is_shown(tmp_path):
    for name, (config, count) in {
        "a": ("CONFIG_HZ=250\nCONFIG_X=y\n", 5),
        "b": ("CONFIG_HZ=1000\nCONFIG_X=y\n", 9),
    }.items():
        run = make_run(tmp_path / name, [US] * count, board=f"Pi {name}", probes="events")
        edit_json(run / "probe.json", load={"kind": name})
        (run / "system/before").mkdir(parents=True)
        (run / "system/before/config.gz").write_bytes(gzip.compress(config.encode()))
        (run / "system/before/cmdline").write_text(f"isolcpus={count}\n")
    found = {
        one["what"]: one["values"]
        for one in wcrt("compare", tmp_path / "a", tmp_path / "b", "--json").json["differences"]
    }
    assert set(found) == {"board", "kernel command line", "load", "samples in a run", "CONFIG_HZ"}
    assert found["CONFIG_HZ"] == {"250": ["a"], "1000": ["b"]}


@pytest.mark.parametrize(
    ("typical_us", "flags", "status"),
    [
        (100, [], 0),
        (50, [], 0),
        (130, [], 1),
        (130, ["--tolerance", "10"], 1),
        (130, ["--tolerance", "50"], 0),
    ],
)
def test_the_regression_gate(tmp_path, typical_us, flags, status):
    old, new = repeats(tmp_path / "old", 100), repeats(tmp_path / "new", typical_us)
    assert wcrt("compare", new, "--baseline", old, *flags).status == status


def test_the_gate_matches_each_variant_with_its_own_baseline(tmp_path):
    for side, slow_us in {"old": 300, "new": 200}.items():
        repeats(tmp_path / side / "a", 100, variant="fast")
        repeats(tmp_path / side / "b", slow_us, variant="slow")
    ended = wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old", "--json")
    assert ended.status == 0
    assert [one["result"] for one in ended.json["comparisons"]] == ["cannot tell", "better"]


def test_the_gate_does_not_pass_what_it_could_not_weigh(tmp_path):
    old, new = repeats(tmp_path / "old", 100), repeats(tmp_path / "new", 50, probes="none")
    edit_json(new / "0/probe.json", load={"kind": "mixed", "survived": False})
    assert wcrt("compare", new, "--baseline", old).status == 3
    assert wcrt("compare", make_run(tmp_path / "short", [9 * MS] * 10), "--baseline", old).status == 3
    assert wcrt("compare", repeats(tmp_path / "other", 100, time="emulated"), "--baseline", old).status == 3


@pytest.mark.parametrize(
    ("spike_us", "repeats_with_it", "status"), [(900, 5, 3), (1500, 5, 1), (35_000, 1, 3)]
)
def test_the_gate_stops_a_lower_tail_with_a_far_higher_worst_case(
    tmp_path, spike_us, repeats_with_it, status
):
    rng = np.random.default_rng(0)
    for repeat in range(5):
        durations = responses(rng, 20_000, 50 * US, stalls=0)
        durations[7] = spike_us * US + repeat if repeat < repeats_with_it else durations[7]
        make_run(tmp_path / f"new/{repeat}", durations)
        make_run(tmp_path / f"old/{repeat}", responses(rng, 20_000, 100 * US, stalls=0))
    ended = wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old")
    assert ended.status == status, ended.out


def test_an_invalid_baseline_does_not_switch_the_gate_off(tmp_path):
    old, new = repeats(tmp_path / "old", 100), repeats(tmp_path / "new", 900)
    edit_json(old / "0/end.json", complete=False)
    assert wcrt("compare", new, "--baseline", old).status in (1, 3)


@pytest.mark.parametrize(
    ("changes", "cmdline", "told"),
    [
        ({"load": {"kind": "mixed", "duty": 1}}, "quiet", "load-duty=1"),
        ({"command": ["netio.sh", "--irq", "eth:1"]}, "quiet", "irq=eth:1"),
        ({"governor": "powersave"}, "quiet", "governor powersave"),
        ({}, "quiet isolcpus=3", "(isolcpus=3)"),
    ],
)
def test_runs_under_other_conditions_are_no_repeats(tmp_path, changes, cmdline, told):
    for name, words in {"a": "quiet", "b": "quiet", "c": cmdline}.items():
        (make_run(tmp_path / name, [US], probes="none") / "system/before").mkdir(parents=True)
        (tmp_path / name / "system/before/cmdline").write_text(words)
    edit_json(tmp_path / "c/probe.json", **changes)
    assert {told in label: count for label, count in labels(tmp_path).items()} == {False: 2, True: 1}


def test_cyclictest_beside_a_probed_workload_does_not_take_its_place(tmp_path):
    for side, typical_us in {"old": 100, "new": 900}.items():
        repeats(tmp_path / side, typical_us, probes="functions")
        add_cyclictest(make_run(tmp_path / side / "cyclictest", [], probes="none"), [9 * US] * 100)
    assert wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old").status == 1
    assert Analysis(read_all([tmp_path / "new"])).ranked_measurements[0].measures == "response time"


@pytest.mark.parametrize("family", trials.UNSTEADY)
def test_lone_runs_are_called_only_beyond_what_a_reboot_does(family):
    assert trials.calls(family, 40, 10_000, 1)[Outcome.CANNOT_TELL] >= 38
    assert trials.calls(family, 10, 10_000, 1, factor=100)[Outcome.WORSE] == 10


def test_the_gate_does_not_pass_new_misses_as_noise(tmp_path):
    rng = np.random.default_rng(0)
    for repeat in range(3):
        make_run(tmp_path / f"old/{repeat}", responses(rng, 20_000, stalls=0))
        durations = responses(rng, 20_000, stalls=0)
        durations[:30] = 2700 * US if repeat == 0 else durations[:30]
        make_run(tmp_path / f"new/{repeat}", durations)
    ended = wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old")
    assert ended.status == 3 and "missed the deadline" in ended.out


def test_the_gate_names_the_groups_that_were_not_run_again(tmp_path):
    for side, variants in {"old": "ab", "new": "a"}.items():
        for variant in variants:
            repeats(tmp_path / side / variant, 100, variant=variant)
    ended = wcrt("compare", tmp_path / "new", "--baseline", tmp_path / "old")
    assert ended.status == 3 and "1 of the baseline's groups (baseline stock, b)" in ended.out


def test_the_looks_of_a_sequential_study_take_no_more_than_the_whole_risk():
    assert 0.999 < sum(map(risk_share, range(3, 10_000))) <= 1
