"""What `compare`, `check` and `explain` return. Each `json` is what the command prints with --json."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wcrt import builtin, report
from wcrt.api.notebook import Shown, as_html, warnings_of
from wcrt.diagnosis import explain, story
from wcrt.model.errors import WcrtError
from wcrt.model.run import TaskRun
from wcrt.report import export
from wcrt.report.text import explanation as told
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis
from wcrt.stats.gate import gate
from wcrt.stats.verdict import overall

if TYPE_CHECKING:
    from wcrt.report.charts.theme import AnyChart


class Comparison(Shown):
    def __init__(self, analysis: Analysis) -> None:
        self._all = analysis
        self.json: dict[str, Any] = export.analysis_json(analysis)

    def gate(self, tolerance: float = 0) -> str:
        """`met`, `missed` or `inconclusive`, against the baseline. The tolerance is in percent."""
        if not self._all.has_baseline:
            raise WcrtError("there is nothing to gate against: give compare a baseline")
        return gate(self._all, 1 + tolerance / 100)[0].value

    def chart(self) -> "AnyChart":
        """The worst cases, histograms and tails, as an Altair chart."""
        from wcrt.report import picture

        return _themed(picture.chart(self._all), self._all.emulated)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """As `-o`."""
        report.write(self._all, Path(path), builtin.sections, overwrite=overwrite)

    def _analysis(self) -> Analysis:
        return self._all

    def __repr__(self) -> str:
        lines = (
            line
            for measurement in self._all.ranked_measurements
            for line in wording.measurement_summary(measurement)
        )
        return "\n".join([*warnings_of(self._all), *lines])


class Check:
    def __init__(self, analysis: Analysis) -> None:
        groups, passed_over = analysis.judged()
        self.verdict: str = overall(analysis.verdicts[group].result for group in groups).value
        self.json: list[dict[str, Any]] = export.verdicts_json(analysis)
        self._lines = [
            *warnings_of(analysis),
            *(" ".join(wording.verdict_lines(group, analysis.verdicts[group])) for group in groups),
            *(wording.not_judged(analysis, group) for group in passed_over),
        ]

    def __bool__(self) -> bool:
        """So that `if wcrt.check(run):` cannot pass a miss."""
        return self.verdict == "met"

    def _repr_html_(self) -> str:
        return as_html(self._lines)

    def __repr__(self) -> str:
        return "\n".join(self._lines)


class Explanation:
    def __init__(self, run: TaskRun) -> None:
        self._run, self._found = run, explain(run)
        self.summary = story.sentence(self._found)
        self.json: dict[str, Any] = told.as_json(run, self._found)
        self._lines = [*warnings_of(Analysis([run])), self.summary, *self._found.notes]

    def chart(self) -> "AnyChart":
        """The worst cycles in their parts, as an Altair chart."""
        from wcrt.report.charts import cycles as cause_charts

        return _themed(cause_charts.stacked_bars(self._found), self._run.emulated)

    def _repr_html_(self) -> str:
        import vl_convert

        svg = vl_convert.vegalite_to_svg(self.chart().to_dict())
        return (
            as_html(
                [
                    *self._lines,
                    *(sheet(self._run, self._found) for sheet in (told.causes_sheet, told.hazards_sheet)),
                ]
            )
            + svg
        )

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def _themed(chart: "AnyChart", emulated: bool) -> "AnyChart":
    from wcrt.report.charts import theme

    return type(chart).from_dict(theme.spec(chart, emulated=emulated))
