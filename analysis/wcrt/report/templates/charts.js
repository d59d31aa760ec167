"use strict";

// Each figure holds a Vega-Lite spec for a wide page. This lays it out for the width at hand, and gives it
// controls in plain HTML, which a keyboard and a screen reader can work.

const NARROW = 640;
const partsOf = (spec) => spec.concat ?? spec.hconcat ?? spec.vconcat;
const plotsOf = (spec) => partsOf(spec)?.flatMap(plotsOf) ?? [spec];
const layersOf = (spec) => (partsOf(spec) ?? spec.layer)?.flatMap(layersOf) ?? [spec];

function wrapped(text, columns) {
  const line = new RegExp(`\\S.{0,${columns - 1}}(?=\\s|$)|\\S+`, "g");
  return [text].flat().flatMap((one) => one.match(line) ?? []);
}

function wrapTitles(spec, room) {
  if (spec.title) {
    const title = typeof spec.title === "string" ? { text: spec.title } : spec.title;
    const subtitle = wrapped(title.subtitle ?? [], Math.floor(room / 6.2));
    spec.title = { ...title, text: wrapped(title.text, Math.floor(room / (0.56 * (title.fontSize ?? 14)))) };
    if (subtitle.length) spec.title.subtitle = subtitle;
  }
  partsOf(spec)?.forEach((part) => wrapTitles(part, room - 60));
}

function columnsOf(spec) {
  const parts = partsOf(spec);
  return parts && !spec.vconcat ? Math.min(parts.length, spec.columns ?? parts.length) : 1;
}

function stack(spec) {
  const parts = partsOf(spec);
  if (!parts) return;
  for (const key of ["concat", "hconcat", "columns"]) delete spec[key];
  spec.vconcat = parts;
  parts.forEach(stack);
}

// By the field that they tell apart: each name's colour and dash.
function keysOf(spec) {
  const keys = new Map();
  for (const { encoding: { color, strokeDash } = {} } of layersOf(spec)) {
    if (!color?.scale?.domain || color.legend === null) continue;
    color.scale.domain.forEach((name, at) => {
      if (color.legend?.values && !color.legend.values.includes(name)) return;
      const dash = strokeDash?.scale.range[at] ?? keys.get(name)?.dash;
      keys.set(name, { field: color.field, colour: color.scale.range[at], dash });
    });
  }
  return keys;
}

function swatch({ colour, dash }) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("aria-hidden", "true");
  svg.innerHTML = `<rect width="12" height="12"/>${dash ? '<path d="M15 6h22" stroke-width="2"/>' : ""}`;
  Object.assign(svg.style, { width: dash ? "37px" : "12px", fill: colour, stroke: colour });
  svg.lastChild.setAttribute("stroke-dasharray", dash?.join(" ") ?? "");
  return svg;
}

class Chart {
  constructor(figure) {
    this.figure = figure;
    this.box = figure.querySelector(".chart");
    this.source = JSON.parse(figure.querySelector("script").textContent);
    this.keys = keysOf(this.source);
    this.hidden = new Set();
    this.whole = this.source.params?.find((param) => param.name === "shown")?.value;
    this.shown = this.whole;
    this.drawing = Promise.resolve();
    this.addLegend();
    if (this.whole) this.addZoom();
    for (const one of figure.querySelectorAll("[data-save]")) one.onclick = () => this.save(one.dataset.save);
    figure.querySelector(".figures").addEventListener("toggle", () => this.listFigures(), { once: true });
  }

  // Without the hidden series' rows, nothing of them is left to answer a tooltip.
  spec() {
    const spec = structuredClone(this.source);
    const isShown = (row) => ![...this.hidden].some((name) => row[this.keys.get(name).field] === name);
    for (const name in spec.datasets) spec.datasets[name] = spec.datasets[name].filter(isShown);
    if (this.whole) spec.params.find((param) => param.name === "shown").value = this.shown;
    return spec;
  }

  draw() {
    return (this.drawing = this.drawing.then(() => this.fit()));
  }

  async fit() {
    const room = document.querySelector("main").clientWidth;
    const spec = this.spec();
    for (const { encoding } of layersOf(spec))
      for (const channel of ["color", "shape", "strokeDash"]) if (encoding?.[channel]?.field) encoding[channel].legend = null;
    spec.config.aria = false;
    wrapTitles(spec, room - 16);
    if (room < NARROW) {
      stack(spec);
      spec.config.axis.labelLimit = 110;
      for (const plot of plotsOf(spec)) plot.width = room - 70;
    }
    for (let attempt = 0; attempt < 3; attempt++) {
      this.view?.finalize();
      this.view = (await vegaEmbed(this.box, spec, { renderer: "svg", actions: false })).view;
      this.box.querySelector("svg").setAttribute("aria-hidden", "true");
      const excess = this.box.querySelector("svg").getAttribute("width") - room;
      if (excess <= 0) break;
      for (const plot of plotsOf(spec)) plot.width -= Math.ceil(excess / columnsOf(spec)) + 2;
    }
  }

  addLegend() {
    for (const [name, key] of this.keys) {
      const button = document.createElement("button");
      button.append(swatch(key), name);
      button.setAttribute("aria-pressed", "true");
      button.onclick = () => {
        if (!this.hidden.delete(name)) this.hidden.add(name);
        button.setAttribute("aria-pressed", !this.hidden.has(name));
        this.draw();
      };
      this.figure.querySelector(".legend").append(button);
    }
  }

  // Scales the span about a point of it, and then moves it. Both are shares of the span.
  move(scale, shift, about = 0.5) {
    const [[from, to], [first, last]] = [this.shown, this.whole];
    const length = Math.min(last - first, Math.max(1, (to - from) * scale));
    const wanted = from + (to - from - length) * about + shift * length;
    const start = Math.max(first, Math.min(last - length, wanted));
    this.shown = [start, start + length];
    this.box.dataset.shown = this.shown.join(" ");
    this.view.signal("shown", this.shown).runAsync();
  }

  addZoom() {
    const moves = { "+": [0.5, 0], "=": [0.5, 0], "-": [2, 0], ArrowLeft: [1, -0.25], ArrowRight: [1, 0.25], 0: [Infinity, 0] };
    for (const one of this.figure.querySelectorAll("[data-key]")) one.onclick = () => this.move(...moves[one.dataset.key]);
    this.box.addEventListener("keydown", (event) => {
      if (!moves[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.move(...moves[event.key]);
    });
    const onWheel = (event) => {
      const left = this.box.getBoundingClientRect().left + this.view.origin()[0] + this.source.config.padding;
      event.preventDefault();
      this.move(2 ** (event.deltaY / 300), 0, Math.max(0, Math.min(1, (event.clientX - left) / this.view.width())));
    };
    this.box.addEventListener("wheel", onWheel, { passive: false });
    let lastX;
    this.box.addEventListener("pointerdown", (event) => (lastX = event.clientX));
    this.box.addEventListener("pointermove", (event) => {
      if (event.buttons && lastX !== undefined) this.move(1, (lastX - event.clientX) / this.view.width());
      lastX = event.buttons ? event.clientX : undefined;
    });
  }

  async save(format) {
    const { view } = await vegaEmbed(document.createElement("div"), this.spec(), { actions: false });
    const picture = await view.toImageURL(format, format === "png" ? 2 : 1);
    view.finalize();
    download(`${this.figure.dataset.name}.${format}`, picture);
  }

  // What the tooltips hold; or for a plot that has none, what it draws.
  listFigures() {
    const listed = new Set();
    for (const plot of plotsOf(this.source)) {
      const layers = layersOf(plot);
      const told = layers.filter((layer) => layer.encoding?.tooltip);
      for (const { encoding, data = plot.data ?? this.source.data } of told.length ? told : layers.slice(0, 1)) {
        const columns = [encoding.tooltip ?? Object.values(encoding)].flat().filter((one) => one.field);
        const key = JSON.stringify([data.name, columns]);
        const rows = this.source.datasets[data.name];
        if (rows.length && !listed.has(key)) this.addTable(plot.title?.text ?? plot.title, columns, rows);
        listed.add(key);
      }
    }
  }

  addTable(title, columns, rows) {
    const table = document.createElement("table");
    if (title) table.createCaption().textContent = title;
    const head = table.createTHead().insertRow();
    for (const { title, axis, field } of columns) {
      const name = (title ?? axis?.title ?? field) + (field === "us" && title !== "µs" ? " (µs)" : "");
      head.appendChild(document.createElement("th")).textContent = name;
    }
    const body = table.createTBody();
    for (const row of rows) {
      const cells = body.insertRow();
      for (const { field } of columns) cells.insertCell().textContent = row[field]?.toLocaleString("en", { maximumFractionDigits: 6 }) ?? "";
    }
    this.figure.querySelector(".figures .scroll").append(table);
  }
}

const charts = [...document.querySelectorAll("figure")].map((figure) => new Chart(figure));
let drawnFor;

async function drawAll() {
  const room = document.querySelector("main").clientWidth;
  if (room === drawnFor) return;
  drawnFor = room;
  delete document.body.dataset.drawn;
  for (const chart of charts) if (room === drawnFor) await chart.draw();
  if (room === drawnFor) document.body.dataset.drawn = "all";
}

addEventListener("resize", drawAll);
drawAll();
