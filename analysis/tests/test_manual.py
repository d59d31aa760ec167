"""The tutorial and the guide to figures, as written, in a fresh clone. The Pi is the emulated board."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from browser import chromium, faults_in_print

TOP = Path(__file__).parents[2]


def script(page):
    """A command may fail only as its comment says."""
    for language, block in re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "toml":
            yield f"printf %s {shlex.quote(block)} >{block.split()[1]}"
        elif language == "python":
            yield f"uv run --frozen --no-dev --inexact python -c {shlex.quote(block)} || exit"
        for line in block.splitlines() if language == "sh" else ():
            allowed = "|".join(re.findall(r"\b\d\b", line.partition("# exits with")[2])) or "0"
            yield f"echo + {shlex.quote(line)}\n{line}\ncase $? in {allowed}) ;; *) exit 1 ;; esac"


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_the_tutorial_and_the_guide_work_as_written(boot_board, tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", TOP, clone], check=True)
    steps = [step for page in ("tutorial", "figures") for step in script(clone / f"docs/{page}.md")]
    tools = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}:{TOP / 'build/uv/bin'}"
    environment = os.environ | tools | {"PI": "emulator", "PATH": path}
    subprocess.run(["sh", "-c", "\n".join(steps)], cwd=clone, env=environment, check=True)
    figures = list(clone.glob("*.svg"))
    assert len(figures) == 4 and (clone / "table.tex").read_text().count("\\begin{tabular}") == 4
    with chromium(tmp_path) as browser:
        assert [fault for figure in figures for fault in faults_in_print(browser, figure)] == []


def test_every_link_of_the_manual_leads_somewhere():
    pages = [TOP / "README.md", TOP / "CHANGELOG.md", *TOP.glob("docs/*.md")]
    links = [
        (page, *link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {name}"
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{page.name}: {name}#{anchor}"
    assert len(links) > 100
