import { count, make } from "./dom.js";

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

export function histogram(name, meaning, counts, range, onRange) {
  const limits = limitsOf(range);
  const field = (side, placeholder) =>
    make("input", {
      type: "number",
      step: "any",
      name: `${name} ${side}`,
      ariaLabel: `${side === "low" ? "Lowest" : "Highest"} ${name}`,
      placeholder,
      value: limits[side],
      onchange: ({ target }) => {
        const { low, open, high } = { ...limits, [side]: target.value, ...(side === "high" && { open: "" }) };
        onRange(`${low}..${open}${high}`);
      },
    });
  const remove = make("button", { ariaLabel: `Remove the filter on ${name}`, onclick: () => onRange(null) }, "×");
  return make(
    "section",
    { className: "histogram", ariaLabel: name },
    make("h2", { title: meaning }, name, range !== null && remove),
    counts ? bars(counts, limits, onRange) : make("p", { className: "quiet" }, "No row has it."),
    counts && make("div", { className: "limits" }, field("low", counts.edges[0]), field("high", counts.edges.at(-1))),
  );
}
