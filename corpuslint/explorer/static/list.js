import { byId, commas, count, fill, make, refill } from "./dom.js";
import { chosenRow, offset, order, view } from "./view.js";

function heading(label, column, className, onSort) {
  const way = { [column]: "ascending", [`-${column}`]: "descending" }[order()];
  const onclick = () => onSort(column, { ascending: `-${column}`, descending: column }[way]);
  return make("th", { className, ariaSort: way ?? null }, make("button", { name: column, onclick }, label));
}

function line(row, onChoose) {
  const element = make(
    "tr",
    { onclick: () => onChoose(row.row) },
    make(
      "td",
      { className: "words-cell" },
      make("p", { className: "clipped", dir: row.direction, lang: "" }, row.transcript || "\u00a0"),
      make("p", { className: "name", title: row.id }, make("bdi", { dir: "ltr" }, row.id)),
    ),
    make(
      "td",
      { className: "findings", title: row.rules.map(([rule]) => rule).join(", ") },
      row.rules.slice(0, 2).map(([rule, grade], index) =>
        make("p", { className: `clipped rule ${grade}` }, index && row.rules.length > 2 ? `and ${row.rules.length - 1} more` : rule),
      ),
    ),
    row.extra.map((value) => make("td", { className: "extra clipped", title: value }, make("bdi", {}, value))),
    make("td", { className: "number" }, row.duration),
    make(
      "td",
      { className: "verdict" },
      make("p", { className: row.kept ? "quiet" : "error" }, row.kept ? "kept" : "dropped"),
      row.decision && make("p", {}, make("span", { className: "decision" }, row.decision)),
    ),
  );
  element.dataset.row = row.row;
  return element;
}

export function showList(page, { onChoose, onSort }) {
  const headings = [
    ["Transcript", "transcript", ""],
    ["Findings", "worst", "findings"],
    ...page.extra.map((name) => [name, name, "extra"]),
    ["Secs", "duration", "number"],
    ["Verdict", "kept", "verdict"],
  ];
  refill(document.querySelector("thead"), make("tr", {}, headings.map((each) => heading(...each, onSort))));
  fill(document.querySelector("tbody"), page.rows.map((row) => line(row, onChoose)));
  const [first, last] = [offset() + 1, offset() + page.rows.length];
  const total = count(page.total, "row");
  byId("total").textContent = page.total > page.size ? `${commas(first)}–${commas(last)} of ${total}` : total;
  byId("earlier").disabled = first === 1;
  byId("later").disabled = last >= page.total;
  byId("open-all").disabled = !page.total;
  byId("nothing").hidden = page.total > 0;
  byId("nothing").textContent =
    ["undecided", "unsettled"].includes(view().get("decision")) ? "No row of this filter is left to decide." : "No row matches.";
}

export function markChosen() {
  for (const element of document.querySelectorAll("tbody tr")) {
    const isChosen = Number(element.dataset.row) === chosenRow();
    element.ariaCurrent = isChosen ? "true" : null;
    if (!isChosen) continue;
    // Not scrollIntoView, which on a narrow screen would also move the page away from the player.
    const scroller = byId("scroller");
    const [box, own] = [scroller.getBoundingClientRect(), element.getBoundingClientRect()];
    const top = box.top + document.querySelector("thead").offsetHeight;
    scroller.scrollTop += Math.min(own.top - top, 0) + Math.max(own.bottom - box.bottom, 0);
  }
}
