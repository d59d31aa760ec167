"""The report as one HTML file that needs no network."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version

import jinja2
import vl_convert
from markupsafe import Markup

from wcrt.model.errors import WcrtError
from wcrt.model.group import Measurement, program_name, unique
from wcrt.model.run import EMULATED, Severity
from wcrt.model.table import WAKE_UP
from wcrt.model.units import counted, format_duration
from wcrt.report.charts import theme
from wcrt.report.files import cache_folder, write_atomically
from wcrt.report.section import Block, Figure, Section, SectionBuilder
from wcrt.report.sections import SECTIONS
from wcrt.report.tables import formats
from wcrt.report.tables.sheet import shown
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis

_SNIPPET = "window.vegaEmbed = vegaEmbed;"
_MOST_DOUBTS = 3


@theme.unchecked()
def render(analysis: Analysis, extra: SectionBuilder | None = None) -> str:
    """`extra` gives the sections of particular studies. They go before or after the general ones."""
    environment = _environment(analysis)
    own = list(extra(analysis)) if extra else []
    answer, *general, validity, method = (list(build(analysis)) for build in SECTIONS)
    sections = [
        *answer,
        *(section for section in own if section.leads),
        *(section for some in general for section in some),
        *(section for section in own if not section.leads),
        *validity,
        *method,
    ]
    doubts = [item for item in analysis.findings.items() if item[0].severity is Severity.DOUBT]
    headlines = [sentence for section in sections for sentence in section.headlines]
    headlines += [
        f"Doubt: {one.message} ({wording.which_runs(analysis, runs)})" for one, runs in doubts[:_MOST_DOUBTS]
    ]
    if more := len(doubts[_MOST_DOUBTS:]):
        headlines.append(f"{counted(more, 'more doubt is', 'more doubts are')} under Validity.")
    return environment.get_template("page.html").render(
        title=title(analysis),
        subtitle=subtitle(analysis),
        emulated=EMULATED if analysis.emulated else "",
        headlines=headlines,
        sections=[(section, _body(environment, section)) for section in sections],
        vega=Markup(_vega().replace("</script", r"<\/script")),
        version=version("wcrt"),
    )


def _vega() -> str:
    """Bundling takes longer than the rest of a small page, so the bundle is kept."""
    kept = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, UnicodeError):
        if "vegaEmbed" in (bundle := kept.read_text("utf-8"))[-1000:]:
            return bundle
    bundle = vl_convert.javascript_bundle(_SNIPPET)
    with suppress(WcrtError):
        write_atomically(kept, bundle.encode())
    return bundle


def subjects(analysis: Analysis) -> list[Measurement]:
    """What the page is about. cyclictest beside a workload is only its yardstick."""
    measurements = analysis.ranked_measurements
    return [measurement for measurement in measurements if measurement.measures != WAKE_UP] or measurements


def title(analysis: Analysis) -> str:
    measurement, *others = subjects(analysis)
    if any(other.measures != measurement.measures for other in others):
        names = unique(program_name(one.runs[0]) for one in (measurement, *others))
        return f"Worst cases of {wording.listed(names)}" if all(names) else "Worst cases"
    workloads = unique(run.manifest.workload for run in measurement.runs)
    return f"Worst-case {measurement.measures}" + (
        f" of {program_name(measurement.runs[0])}" if workloads[0] and len(workloads) == 1 else ""
    )


def subtitle(analysis: Analysis) -> str:
    runs = [run for measurement in subjects(analysis) for run in measurement.runs]
    boards = unique(run.manifest.host.board for run in runs if run.manifest.host.board)
    loads = unique(run.probe.load.kind for run in runs if run.probe)
    periods = unique(run.jobs.period_ns for run in runs if run.jobs.period_ns)
    parts = [
        " and ".join(boards),
        f"a cycle every {format_duration(periods[0])}" if len(periods) == 1 else "",
        f"load: {', '.join(loads)}" if loads else "",
        counted(len({run.path for run in analysis.runs}), "run"),
    ]
    return " · ".join(filter(None, parts))


def _body(environment: jinja2.Environment, section: Section) -> Markup:
    return Markup(environment.get_template(section.template).render(section=section, **section.context))


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())) or "table"


def _environment(analysis: Analysis) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wcrt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    taken: Counter[str] = Counter()

    def file_name(title: str) -> str:
        taken[name := _slug(title)[:80]] += 1
        return name if taken[name] == 1 else f"{name}.{taken[name]}"

    def show(block: Block) -> Markup:
        if isinstance(block, str):
            return Markup("<p>{}</p>").format(block)
        block = replace(block, emulated=analysis.emulated) if block.emulated is None else block
        if isinstance(block, Figure):
            spec, label = theme.spec(block.chart, emulated=bool(block.emulated)), theme.name_of(block.chart)
            parts = {"spec": spec, "caption": block.caption, "label": label, "name": file_name(label)}
            return Markup(environment.get_template("figure.html").render(parts))
        if not block.rows:
            return Markup()
        exports = {suffix[1:]: asdict(write(block)) for suffix, write in formats.WRITERS.items()}
        template = environment.get_template("sheet.html")
        return Markup(template.render(sheet=block, name=file_name(block.title), exports=exports))

    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.globals |= {"show": show, "analysis": analysis, "change": wording.change}
    environment.filters |= {
        "shown": shown,
        "duration": format_duration,
        "worst_case": wording.worst_case,
        "slug": _slug,
        "unbroken": lambda text: re.sub(r"(\d) (ns|µs|ms|s)\b", "\\1\u00a0\\2", text),
    }
    return environment
