// Keeps the screen in step with the URL and the server.

import { get, latestOnly, report } from "./api.js";
import { byId, fill, make, sentence } from "./dom.js";
import { showFilters } from "./filters.js";
import { markChosen, showList } from "./list.js";
import { showRow } from "./pane.js";
import { chosenRow, go, offset, order, view } from "./view.js";

export const shown = { overview: null, page: { rows: [], total: 0 }, row: null, applies: 0 };
export const handlers = { onChoose: (row) => inTurn(() => choose(row)), onSort: (sort) => filter({ sort }) };
let turn = Promise.resolve();
let [waiting, asked, abandoned] = [0, 0, 0];

export function say(text, isBad = false) {
  Object.assign(byId("said"), { textContent: text, className: isBad ? "error" : "quiet" });
  if (isBad) abandoned = asked; // what was typed ahead was meant for other rows
}

// One after another, so that keys that are typed ahead act on the rows that follow.
export function inTurn(task) {
  const number = (asked += 1);
  waiting += 1;
  document.body.ariaBusy = "true";
  turn = turn
    .then(() => number > abandoned && task())
    .catch(recover)
    .finally(() => {
      waiting -= 1;
      document.body.ariaBusy = `${waiting > 0}`;
    });
  return turn;
}

async function recover(error) {
  say(error.message, true);
  if (!error.isReplaced) return;
  go({ row: null }, { replace: true });
  await refresh().catch((again) => say(again.message, true));
}

async function showOverview() {
  const overview = (shown.overview = await get("report"));
  document.title = `${overview.name} · corpuslint`;
  byId("name").textContent = overview.name;
  byId("headline").textContent = overview.headline;
  const decisions = overview.problem ? "" : overview.decisions + (overview.applied ? "" : ", not all applied");
  Object.assign(byId("decisions"), { textContent: decisions, title: overview.file });
  Object.assign(byId("problem"), { textContent: overview.problem, hidden: !overview.problem });
  byId("apply").disabled = overview.applied;
  byId("open-remarks").textContent = overview.urgent ? `Notes (${overview.urgent})` : "Notes";
  byId("open-remarks").className = overview.urgent ? "warning" : "";
  fill(
    byId("remarks").querySelector("div"),
    overview.remarks.map(([title, lines]) => [make("h2", {}, title), make("ul", {}, lines.map((line) => make("li", {}, sentence(line))))]),
  );
  const isReplaced = report.edition && report.edition !== overview.edition;
  report.edition = overview.edition;
  if (!isReplaced) return;
  go({ row: null }, { replace: true });
  say("A later run has replaced the report, so nothing was done. This is the new one.", true);
}

const showFacets = latestOnly(async () => {
  showFilters(await get("facets", view()), shown.overview, { onFilter: filter, onError: recover });
});

export async function showPage() {
  let page = await get("rows", view());
  if (!page.rows.length && offset()) {
    go({ from: Math.max(Math.floor((page.total - 1) / page.size), 0) * page.size || null }, { replace: true });
    page = await get("rows", view());
  }
  shown.page = page;
  showList(page, handlers);
}

export async function choose(row) {
  go({ row }, { replace: true });
  markChosen();
  shown.row = null; // if the request fails, no key may act on the row before
  try {
    shown.row = row === null ? null : await get(`rows/${row}`);
  } finally {
    showRow(shown.row, `${report.edition} ${shown.applies}`, handlers);
  }
}

// `pick` names the row to show, given those of the new page.
export async function refresh(pick = (rows) => chosenRow() ?? rows[0]) {
  await showOverview();
  if (document.activeElement !== byId("search")) byId("search").value = view().get("q") ?? "";
  const columns = Object.keys(shown.overview.columns).map((name) => new Option(`By ${name}`, name));
  fill(byId("sort"), new Option("Worst first", "worst"), columns).value = order().replace(/^-/, "");
  await showPage();
  await choose(pick(shown.page.rows.map((each) => each.row)) ?? null);
  showFacets().catch(recover);
}

export async function refreshIfChanged() {
  if (JSON.stringify(await get("report")) !== JSON.stringify(shown.overview)) await refresh();
}

export function filter(changes, options) {
  return inTurn(() => {
    go({ from: null, row: null, ...changes }, options);
    say("");
    return refresh();
  });
}

export const placeOf = (row) => shown.page.rows.findIndex((each) => each.row === row);

export async function step(by) {
  const place = placeOf(chosenRow());
  const next = shown.page.rows[place < 0 ? 0 : place + by];
  if (next) return choose(next.row);
  const from = offset() + by * shown.page.size;
  if ((by < 0 && !offset()) || from >= shown.page.total) return undefined;
  go({ from: Math.max(from, 0) || null }, { replace: true });
  await showPage();
  return choose(shown.page.rows.at(by < 0 ? -1 : 0)?.row ?? null);
}
