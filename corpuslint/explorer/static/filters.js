import { get, latestOnly } from "./api.js";
import { byId, commas, fill, make, refill } from "./dom.js";
import { Histogram } from "./histogram.js";
import { view } from "./view.js";

const TITLES = {
  severity: "Severity",
  rule: "Rule",
  verdict: "Verdict",
  decision: "Decision",
  input: "Input",
  split: "Split",
  speaker: "Speaker",
};
const SEARCHABLE = ["input", "split", "speaker"];
const VALUES_LISTED = 8;
const [groups, charts] = [new Map(), new Map()];

function showValues(name, counts, onFilter) {
  const chosen = view().getAll(name);
  const toggled = (now, value) => (now.includes(value) ? now.filter((each) => each !== value) : [...now, value]);
  const toggle = (value) => onFilter(() => ({ [name]: toggled(view().getAll(name), value) }));
  const absent = chosen.filter((value) => !counts.some(([each]) => each === value)).map((value) => [value, value, 0]);
  const buttons = [...counts, ...absent]
    .filter(([value, , rows]) => rows || chosen.includes(value) || ["verdict", "decision"].includes(name))
    .map(([value, label, rows]) =>
      make(
        "button",
        { className: "choice", name: value, title: label, ariaPressed: chosen.includes(value), onclick: () => toggle(value) },
        make("span", { className: SEARCHABLE.includes(name) ? "tail" : "clipped" }, make("bdi", {}, label)),
        make("small", {}, commas(rows)),
      ),
    );
  refill(groups.get(name).values, buttons.length ? buttons : make("p", { className: "quiet" }, "None"));
}

// A group outlasts a refresh, so that what is being typed into it stays.
function groupOf(name, actions) {
  if (!groups.has(name)) {
    const finder = make("input", { type: "search", placeholder: "Find…", ariaLabel: `Find by ${name}`, hidden: true });
    const find = latestOnly(async () => {
      const query = view();
      query.set("part", finder.value);
      showValues(name, (await get(`values/${name}`, query)).counts, actions.onFilter);
    });
    finder.oninput = () => find().catch(actions.onError);
    const values = make("div");
    const element = make("section", { ariaLabel: TITLES[name] }, make("h2", {}, TITLES[name]), finder, values);
    groups.set(name, { element, finder, values });
    byId("choices").append(element);
  }
  return groups.get(name);
}

export function showFilters({ counts, histograms }, overview, actions) {
  for (const name of Object.keys(TITLES)) {
    const { element, finder } = groupOf(name, actions);
    element.hidden = !counts[name];
    if (!counts[name]) continue;
    if (SEARCHABLE.includes(name) && counts[name].length >= VALUES_LISTED) finder.hidden = false;
    if (finder.value) finder.oninput();
    else showValues(name, counts[name], actions.onFilter);
  }
  const drawn = overview.measures.filter((name) => histograms[name] || view().has(name));
  for (const name of overview.measures) {
    if (!charts.has(name)) {
      charts.set(name, new Histogram(name, overview.columns[name], (range) => actions.onFilter({ [name]: range })));
      byId("histograms").append(charts.get(name).element);
    }
    charts.get(name).element.hidden = !drawn.includes(name);
    if (drawn.includes(name)) charts.get(name).show(histograms[name], view().get(name));
  }
  const others = overview.measures.filter((name) => !drawn.includes(name));
  fill(byId("add-measure"), new Option("Another measure…", ""), others.map((name) => new Option(name)));
}
