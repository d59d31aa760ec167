"""The JSON that other programs read. Its keys are a promise: add to them, never change them."""

from dataclasses import asdict, replace
from typing import Any

from wcrt.model.distribution import PERCENTS, Distribution
from wcrt.model.group import Group
from wcrt.model.run import RUN_FOLDER, TaskRun
from wcrt.model.units import SECOND, to_us
from wcrt.stats import figures, validity
from wcrt.stats.analysis import Analysis, Contrast
from wcrt.stats.differences import config_differences, differences
from wcrt.stats.functions import function_timings
from wcrt.stats.saves import overlap
from wcrt.stats.trials import CONFIRMATION, TRIAL, Trial
from wcrt.stats.verdict import Result, Verdict

Json = dict[str, Any]


def distribution_json(distribution: Distribution) -> Json:
    return {
        "samples": distribution.samples,
        "max_us": to_us(distribution.max_ns),
        "max_at_least_us": to_us(
            distribution.max_at_least_ns if distribution.proven_ns is None else distribution.proven_ns
        ),
        "max_is_bound": distribution.proven_ns is not None,
        **{f"p{p}_us".replace(".", "_"): to_us(distribution.percentile_ns(p)) for p in PERCENTS},
        "min_us": to_us(distribution.min_ns),
        "binned_samples": distribution.binned,
        "overflows": distribution.overflows,
        "lost": distribution.lost,
    }


def run_json(run: TaskRun) -> Json:
    rate = figures.iops(run)
    return {
        "path": str(run.path),
        "format": run.format,
        **_setting(run),
        **distribution_json(run.jobs.distribution),
        **({"iops": rate} if rate is not None or run.jobs.name == "operations" else {}),
        **_misses(run.deadline_ns, figures.total_misses([run])),
        "period_us": to_us(run.jobs.period_ns),
        "length_s": _seconds(run.length_ns),
        "cut_short": any(finding.kind == "cut-short" for finding in validity.findings(run)),
        "findings": [asdict(finding) for finding in validity.findings(run)],
        "tables": {
            name: {"measures": table.measures, **distribution_json(table.distribution)}
            for name, table in run.tables.items()
        },
        "deferred": _deferred([run]),
        "functions": _functions([run]),
        "saves": _saves(run),
    }


def _saves(run: TaskRun) -> Json | None:
    if not (found := overlap(run)):
        return None
    return {
        "count": found.saves,
        "during": distribution_json(found.during),
        "others": distribution_json(found.others),
    }


def analysis_json(analysis: Analysis) -> Json:
    return {
        "emulated": analysis.emulated,
        "groups": [_group(analysis, group) for group in analysis.groups],
        "comparisons": [_contrast(one) for contrasts in analysis.contrasts.values() for one in contrasts],
        "remedies": [
            _trial(trial, stage)
            for proof in analysis.proofs
            for stage, trials in ((TRIAL, proof.trials), (CONFIRMATION, [proof.confirmation]))
            for trial in filter(None, trials)
        ],
        "differences": [
            {"measures": measurement.measures, "what": one.what, "values": one.values}
            for measurement in analysis.ranked_measurements
            for one in (*differences(measurement), *config_differences(measurement))
        ],
    }


def verdicts_json(analysis: Analysis) -> list[Json]:
    groups, others = analysis.judged()
    return [
        _verdict(analysis, group, analysis.verdicts[group])
        | {"not_judged": [one.runs[0].task for one in others if one.runs[0].path == group.runs[0].path]}
        for group in groups
    ]


def _verdict(analysis: Analysis, group: Group, verdict: Verdict) -> Json:
    is_open = verdict.result is Result.INCONCLUSIVE
    elsewhere = sum(table.misses for table in verdict.elsewhere)
    return {
        "label": group.label,
        "paths": [str(run.path) for run in group.runs],
        **_setting(group.runs[0]),
        "verdict": verdict.result.value,
        "samples": verdict.samples,
        "max_us": to_us(verdict.max_ns),
        "max_is_bound": verdict.proven_ns is not None,
        "margin_us": to_us(verdict.margin_ns),
        **_misses(verdict.deadline_ns, replace(verdict.misses, count=verdict.misses.count + elsewhere)),
        "missed_tables": [
            {
                "table": one.name,
                "deadline_us": to_us(one.deadline_ns),
                "misses": one.misses,
                "max_us": to_us(one.worst_ns),
            }
            for one in verdict.elsewhere
        ],
        "stalls": verdict.bursts.stalls if verdict.bursts else 0 if verdict.is_clean else None,
        "longest_burst": verdict.bursts.longest if verdict.bursts else 0 if verdict.is_clean else None,
        "length_s": _seconds(verdict.length_ns),
        "miss_rate_bound": verdict.miss_rate_bound,
        "stalls_per_hour_bound": None,  # no bound holds where stalls cluster or boots differ
        "reasons": list(verdict.obstacles),
        "samples_needed": verdict.samples_needed if is_open else None,
        "length_needed_s": _seconds(verdict.length_needed_ns) if is_open else None,
        "findings": _findings(analysis, group),
    }


def _group(analysis: Analysis, group: Group) -> Json:
    verdict = analysis.verdicts.get(group)
    return {
        "label": group.label,
        "paths": [str(run.path) for run in group.runs],
        "baseline": group.is_baseline,
        **_setting(group.runs[0]),
        **distribution_json(group.distribution),
        "repeat_max_us": [to_us(table.distribution.max_ns) for table in group.tables],
        **_misses(analysis.deadline_of(group), verdict.misses if verdict else None),
        "verdict": verdict.result.value if verdict else None,
        "findings": _findings(analysis, group),
        "deferred": _deferred(list(group.runs)),
    }


def _contrast(contrast: Contrast) -> Json:
    result = contrast.comparison
    return {
        "baseline": contrast.baseline.label,
        "candidate": contrast.candidate.label,
        "task": contrast.candidate.runs[0].task,
        "measures": contrast.candidate.measures,
        "result": result.outcome.value,
        "reason": result.reason,
        "tail_ratio": asdict(result.tail) if result.tail else None,
        "peaks_ratio": asdict(result.peaks) if result.peaks else None,
        "maxima_ratio": asdict(result.maxima) if result.maxima else None,
    }


def _setting(run: TaskRun) -> Json:
    return {
        "task": run.task,
        "measures": run.jobs.measures,
        "emulated": run.emulated,
        "workload": run.manifest.workload or None,
        "kernel": run.kernel or None,
        "variant": run.study.variant if run.study else None,
        "probes": run.probe.probes if run.probe else "none" if run.format == RUN_FOLDER else None,
    }


def _misses(deadline_ns: int | None, misses: figures.Misses | None) -> Json:
    return {
        "deadline_us": to_us(deadline_ns),
        "misses": misses.count if misses and misses.exact else None,
        "misses_at_least": misses.count if misses else None,
    }


def _findings(analysis: Analysis, group: Group) -> list[Json]:
    return [asdict(finding) for finding, runs in analysis.findings.items() if set(runs) & set(group.runs)]


def _deferred(runs: list[TaskRun]) -> list[Json]:
    return [
        {
            "table": work.table,
            "until": work.until,
            "peak_backlog": work.peak_backlog,
            **distribution_json(work.distribution),
        }
        for work in figures.deferred(runs)
    ]


def _functions(runs: list[TaskRun]) -> Json:
    return {
        timing.name: {
            **distribution_json(timing.distribution),
            "probe_cost_us": to_us(timing.probe_cost_ns),
            "nested_calls": timing.nested_calls,
            "too_small": timing.too_small,
        }
        for timing in function_timings(runs)
    }


def _seconds(ns: int | None) -> float | None:
    return None if ns is None else ns / SECOND


def _trial(trial: Trial, stage: str) -> Json:
    return {
        "subject": trial.unchanged.label,
        "task": trial.unchanged.runs[0].task,
        "stage": stage,
        "remedy": trial.remedy,
        "result": "disqualified" if trial.flaw else trial.comparison.outcome.value,
        "reason": trial.flaw or trial.comparison.reason,
        "max_us": to_us(trial.changed.distribution.max_ns),
        "unchanged_max_us": to_us(trial.unchanged.distribution.max_ns),
        "repeats": len(trial.changed.runs),
    }
