"""The report as one HTML file that needs no network."""

import base64
import re
from dataclasses import replace
from importlib.metadata import version

import jinja2
import vl_convert
from markupsafe import Markup

from wcrt.model.group import League, unique
from wcrt.model.run import EMULATED, Severity
from wcrt.model.table import WAKE_UP
from wcrt.model.units import counted, format_duration
from wcrt.report import theme, wording
from wcrt.report.section import Block, Figure, Section
from wcrt.report.sections import SECTIONS
from wcrt.report.sheet import Sheet, shown
from wcrt.stats.survey import Survey

_SNIPPET = "window.vegaEmbed = vegaEmbed;"


@theme.unchecked()
def render(survey: Survey) -> str:
    environment = _environment(survey)
    sections = [section for build in SECTIONS for section in build(survey)]
    doubts = [item for item in survey.findings.items() if item[0].severity is not Severity.NOTE]
    return environment.get_template("page.html").render(
        title=title(survey),
        subtitle=subtitle(survey),
        emulated=EMULATED if survey.emulated else "",
        doubts=[(finding, wording.which_runs(survey, runs)) for finding, runs in doubts],
        sections=[(section, _body(environment, section)) for section in sections],
        vega=Markup(vl_convert.javascript_bundle(_SNIPPET).replace("</script", r"<\/script")),
        version=version("wcrt"),
    )


def subjects(survey: Survey) -> list[League]:
    """What the page is about. cyclictest beside a workload is only its yardstick."""
    leagues = survey.ranked_leagues
    return [league for league in leagues if league.measures != WAKE_UP] or leagues


def title(survey: Survey) -> str:
    league, *others = subjects(survey)
    if any(other.measures != league.measures for other in others):
        names = unique(run.manifest.workload for one in (league, *others) for run in one.runs)
        return f"Worst cases of {wording.listed(names)}" if all(names) else "Worst cases"
    workloads = unique(run.manifest.workload for run in league.runs)
    return f"Worst-case {league.measures}" + (
        f" of {workloads[0]}" if workloads[0] and len(workloads) == 1 else ""
    )


def subtitle(survey: Survey) -> str:
    runs = [run for league in subjects(survey) for run in league.runs]
    boards = unique(run.manifest.host.board for run in runs if run.manifest.host.board)
    loads = unique(run.probe.load.kind for run in runs if run.probe)
    periods = unique(run.headline.period_ns for run in runs)
    samples = [run.headline.distribution.samples for run in runs]
    parts = [
        " and ".join(boards),
        f"a cycle every {format_duration(periods[0])}" if len(periods) == 1 and periods[0] else "",
        f"load: {', '.join(loads)}" if loads else "",
        counted(len(runs), "run"),
        "" if None in samples else counted(sum(count or 0 for count in samples), "sample"),
    ]
    return " · ".join(filter(None, parts))


def _body(environment: jinja2.Environment, section: Section) -> Markup:
    return Markup(environment.get_template(section.template).render(section=section, **section.context))


def _environment(survey: Survey) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wcrt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def show(block: Block) -> Markup:
        if isinstance(block, Figure):
            spec = theme.spec(
                block.chart, emulated=survey.emulated if block.emulated is None else block.emulated
            )
            return Markup(environment.get_template("figure.html").render(spec=spec, caption=block.caption))
        if isinstance(block, Sheet):
            sheet = replace(block, emulated=survey.emulated) if block.emulated is None else block
            return Markup(environment.get_template("sheet.html").render(sheet=sheet) if sheet.rows else "")
        return Markup("<p>{}</p>").format(block)

    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"show": show, "survey": survey, "change": wording.change}
    environment.filters |= {
        "shown": shown,
        "duration": format_duration,
        "worst_case": wording.worst_case,
        "slug": lambda text: "-".join(re.findall(r"[a-z0-9]+", text.lower())) or "table",
        "base64": lambda text: base64.b64encode(text.encode(errors="replace")).decode(),
    }
    return environment
