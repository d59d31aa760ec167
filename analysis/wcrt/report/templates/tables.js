"use strict";

const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, min: 6e10, h: 3.6e12, days: 8.64e13 };
const FIGURE = /^(?:[≥≤] |at least |at most )?(-?[\d,]*\.?\d+(?:e[-+]?\d+)?)(?: (ns|µs|ms|s|min|h|days)\b)?(?![\w.])/;

function download(name, href) {
  Object.assign(document.createElement("a"), { download: name, href }).click();
}

// Of several figures in a cell, the largest.
function valueOf(text) {
  const figures = text.split(" / ").map((part) => part.match(FIGURE));
  const values = figures.filter(Boolean).map(([, digits, unit]) => digits.replaceAll(",", "") * (UNITS[unit] ?? 1));
  return Math.max(...values);
}

function compare(a, b) {
  return valueOf(a) - valueOf(b) || a.localeCompare(b, "en", { numeric: true });
}

function sortRows(heading) {
  const descending = heading.getAttribute("aria-sort") !== "descending";
  const body = heading.closest("table").tBodies[0];
  const text = (row) => row.cells[heading.cellIndex].textContent;
  body.append(...[...body.rows].sort((a, b) => compare(text(a), text(b)) * (descending ? -1 : 1)));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const sheet of document.querySelectorAll(".sheet")) {
  const body = sheet.querySelector("tbody");
  const places = new Map([...body.rows].map((row, at) => [row, at]));
  for (const button of sheet.querySelectorAll("th button")) button.onclick = () => sortRows(button.parentElement);
  for (const button of sheet.querySelectorAll("[data-save]")) {
    button.onclick = () => {
      const { head, rows, between, tail } = JSON.parse(sheet.querySelector("script").textContent)[button.dataset.save];
      const text = head + [...body.rows].map((row) => rows[places.get(row)]).join(between) + tail;
      download(`${sheet.dataset.name}.${button.dataset.save}`, URL.createObjectURL(new Blob([text])));
    };
  }
}
