import { count, fill, make } from "./dom.js";

// A range is written low..high. With "<" it leaves out its upper end, as a bar does.
function limitsOf(text) {
  const [, low = "", open = "", high = ""] = /^(.*?)\.\.(<?)(.*)$/.exec(text ?? "") ?? [];
  return { low, open, high };
}

function bars({ edges, kept, dropped }, limits, onRange) {
  const tallest = Math.max(1, ...kept.map((rows, index) => rows + dropped[index]));
  const [low, high] = [Number(limits.low || -Infinity), Number(limits.high || Infinity)];
  const elements = kept.map((rows, index) => {
    const total = rows + dropped[index];
    const isInside = edges[index + 1] > low && (limits.open ? edges[index] < high : edges[index] <= high);
    const parts = [make("i", { className: "lost" }), make("i")];
    // On a square-root scale, since the rare rows are those that one is looking for.
    const height = total && Math.max(100 * Math.sqrt(total / tallest), 6);
    [dropped[index], rows].forEach((part, at) => (parts[at].style.height = `${(height * part) / (total || 1)}%`));
    const title = `${edges[index]} to ${edges[index + 1]}: ${count(total, "row")}`;
    return make("span", { title, className: isInside ? "" : "outside" }, parts);
  });
  const chart = make("div", { className: "chart" }, elements);
  const barAt = (event) => {
    const box = chart.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) / box.width) * kept.length);
    return Math.min(Math.max(index, 0), kept.length - 1);
  };
  let start = null;
  const span = (event) => [start, barAt(event)].sort((one, other) => one - other);
  chart.onpointerdown = (event) => {
    start = barAt(event);
    chart.setPointerCapture(event.pointerId);
  };
  chart.onpointermove = (event) => {
    if (start === null) return;
    const [first, last] = span(event);
    elements.forEach((each, index) => each.classList.toggle("outside", index < first || index > last));
  };
  chart.onpointerup = (event) => {
    if (start === null) return;
    const [first, last] = span(event);
    start = null;
    onRange(`${first ? edges[first] : ""}..${last < kept.length - 1 ? `<${edges[last + 1]}` : ""}`);
  };
  return chart;
}

// It outlasts a refresh, so that a limit that is being typed stays, and so does the cursor.
export class Histogram {
  constructor(name, meaning, onRange) {
    Object.assign(this, { onRange, chart: make("div"), open: "", isTyped: false });
    const field = (side, label) =>
      make("input", {
        type: "number",
        step: "any",
        name: `${name} ${side}`,
        ariaLabel: `${label} ${name}`,
        oninput: () => (this.isTyped = true),
        onchange: () => this.submit(side),
      });
    [this.low, this.high] = [field("low", "Lowest"), field("high", "Highest")];
    this.limits = make("div", { className: "limits" }, this.low, this.high);
    this.remove = make("button", { ariaLabel: `Remove the filter on ${name}`, onclick: () => this.choose(null) }, "×");
    const title = make("h2", { title: meaning }, name, this.remove);
    this.element = make("section", { className: "histogram", ariaLabel: name }, title, this.chart, this.limits);
  }

  submit(side) {
    this.isTyped = false;
    if (side === "high") this.open = "";
    this.choose(`${this.low.value}..${this.open}${this.high.value}`);
  }

  async choose(range) {
    const own = (this.asked = this.onRange(range));
    await own;
    if (this.asked === own) this.asked = null;
  }

  show(counts, range) {
    const limits = limitsOf(range);
    this.remove.hidden = range === null;
    this.limits.hidden = !counts;
    fill(this.chart, counts ? bars(counts, limits, (each) => this.choose(each)) : make("p", { className: "quiet" }, "No row has it."));
    [this.low.placeholder, this.high.placeholder] = [counts?.edges[0] ?? "", counts?.edges.at(-1) ?? ""];
    if (this.asked) return; // the address does not hold the latest limits yet
    this.open = limits.open;
    for (const side of ["low", "high"]) {
      const isBeingTyped = this.isTyped && this[side] === document.activeElement;
      if (!isBeingTyped && this[side].value !== limits[side]) this[side].value = limits[side];
    }
  }
}
