"""The built-in study `paper`: its claim table for each kernel, and its seven figures."""

from collections.abc import Iterator

from wcrt.builtin.claims import claim_sheets, judge_all, tally
from wcrt.builtin.paper.experiments import by_setting
from wcrt.builtin.paper.figures import figures
from wcrt.builtin.paper.judges import CLAIMS
from wcrt.model.group import partition
from wcrt.model.units import counted
from wcrt.report import selection
from wcrt.report.section import Block, Section
from wcrt.report.tables.sheet import Sheet
from wcrt.report.text import wording
from wcrt.stats.analysis import Analysis

_SOURCE = "Paper (Pi 3, 600 MHz, Linux 4.14)"
_INTRODUCTION = (
    "Tessele, de Oliveira and Koliver measured what file writes, a mutex and malloc cost a real-time task "
    "(“Do Impacto das Syscalls Linux em Tarefas de Tempo Real”). These are their experiments, run again. "
    "A verdict says whether the effect showed in these runs, not whether the numbers are equal."
)


def sections(analysis: Analysis) -> Iterator[Section]:
    runs = [run for run in selection.own_runs(analysis) if run.study and run.study.study == "paper"]
    machines = partition(runs, lambda run: (run.manifest.host.board, run.emulated))
    for (board, emulated), alike in machines.items():
        where = f" on {board}" if len(machines) > 1 else ""
        settings = by_setting(alike)
        tables: list[Block] = []
        rules: list[Sheet] = []
        headlines = []
        for name, evidence in settings.items():
            judged = judge_all(CLAIMS, evidence)
            table, *rules = claim_sheets(f"The claims, with {name}", _SOURCE, judged, emulated=emulated)
            tables.append(table)
            if evidence.left_out:
                tables.append(
                    "Where a variant ran with several settings, those with the most samples are taken. "
                    f"That leaves out {counted(len(evidence.left_out), 'run')}: see Worst cases."
                )
            headlines.append(f"Of the paper's claims{where}, with {name}: {tally(judged)}.")
        blocks = [_INTRODUCTION, *tables, *rules, *figures(settings, emulated)]
        title = wording.marked_title(analysis, emulated, f"The paper{where}")
        yield Section(title, blocks, wording.marked(analysis, emulated, headlines), leads=True)
