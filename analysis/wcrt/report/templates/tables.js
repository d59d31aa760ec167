"use strict";

async function drawCharts() {
  for (const source of document.querySelectorAll("script.spec")) {
    const actions = { export: true, source: false, compiled: false, editor: false };
    await vegaEmbed(source.previousElementSibling, JSON.parse(source.textContent), { renderer: "svg", actions });
  }
  document.body.dataset.drawn = "all";
}

function sortRows(heading) {
  const descending = heading.getAttribute("aria-sort") !== "descending";
  const body = heading.closest("table").tBodies[0];
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/[≥,]/g, "")) || 0;
  const order = heading.classList.contains("number")
    ? (a, b) => number(a) - number(b)
    : (a, b) => text(a).localeCompare(text(b), "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => (descending ? order(b, a) : order(a, b))));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const button of document.querySelectorAll(".sheet th button")) {
  button.addEventListener("click", () => sortRows(button.parentElement));
}
drawCharts();
