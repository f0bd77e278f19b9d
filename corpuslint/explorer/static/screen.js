// Keeps the screen in step with the URL and the server.

import { get, latestOnly, report } from "./api.js";
import { byId, fill, isolated, make, sentence } from "./dom.js";
import { closeEditor, editor, hasUnsavedText } from "./editor.js";
import { showFilters } from "./filters.js";
import { markChosen, showList } from "./list.js";
import { showRow, showTexts } from "./pane.js";
import { draftOf, remember, tab } from "./tab.js";
import { allowGlance, hooks, inTurn, isBusy, noteTypingAstray, say } from "./turns.js";
import { chosenRow, go, offset, order, view } from "./view.js";

const READING_MS = 1200; // for why a decision was refused, before the next press overrules that

// `place` is where the chosen row is in the list, or was before a decision took it out.
// `lastNoticed` is the stamp from before a change that came unasked, and that a listener may have missed.
export const shown = { overview: null, page: { rows: [], total: 0 }, row: null, place: 0, lastNoticed: null, applies: 0 };
export const handlers = {
  onChoose: (row) => inTurn(() => choose(row)),
  onSort: (column, sort) => filter({ sort: sort ?? (shown.overview.worstIfHigh.includes(column) ? `-${column}` : column) }),
};

async function recover(error) {
  say(error.message, true);
  if (!error.isOutdated) return;
  if (error.isReplaced) go({ row: null }, { replace: true });
  await refresh().catch((again) => say(again.message, true));
  editor.row &&= shown.row ?? editor.row; // the person has been told, and may now save over it
  allowGlance(READING_MS);
}
hooks.onError = recover;

function showControls() {
  const [row, undo, isFree] = [shown.row, shown.overview?.undo, !editor.row];
  for (const id of ["edit", "next"]) byId(id).disabled = !row;
  // While an edit is open, any other decision would leave its text behind.
  for (const each of document.querySelectorAll("#keep, #drop, .decides")) each.disabled = !row || !isFree;
  byId("clear").disabled = !row?.decision.hasLines || !isFree;
  Object.assign(byId("undo"), { disabled: !undo || !isFree, title: undo ? `Undo ${undo.label}` : "" });
}

editor.onChange = () => {
  if (shown.row) showTexts(shown.row);
  showControls();
};

const getOverview = () => get("report", [["since", tab.since ?? ""], ...tab.passed.map((each) => ["passed", each])]);

function showBanner(id, text, element = byId(id)) {
  element.textContent = text;
  byId(id).hidden = !text;
}

async function showOverview() {
  const overview = (shown.overview = await getOverview());
  if (overview.changes !== null) remember({ since: Math.min(tab.since ?? Infinity, overview.changes) });
  document.title = `${overview.name} · corpuslint`;
  byId("name").textContent = overview.name;
  byId("headline").textContent = overview.headline;
  const decisions = overview.problem ? "" : overview.decisions + (overview.applied ? "" : ", not all applied");
  Object.assign(byId("decisions"), { textContent: decisions, title: overview.file });
  showBanner("problem", overview.problem);
  showBanner("caution", overview.caution);
  showBanner("offer", overview.offer, byId("offer").firstElementChild);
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

export const placeOf = (row) => shown.page.rows.findIndex((each) => each.row === row);

// Unsaved text holds its row on the screen, also when a later run has given the row another number.
async function rowBeingEdited() {
  const { row, key, edition, stamp } = editor.row;
  if (edition === report.edition) return row;
  const found = (await get("find", { key })).row;
  if (found !== null) editor.row = { ...(await get(`rows/${found}`)), stamp };
  else say(`The new report has no row like ${isolated(editor.row.id)}. You had typed: ${draftOf(editor.row)}`, true);
  return found;
}

export async function choose(wanted) {
  const before = shown.row;
  const row = (hasUnsavedText() ? await rowBeingEdited() : null) ?? wanted;
  if (row !== wanted && !byId("said").matches(".error")) say("Save or cancel the edit before you go to another row.", true);
  shown.lastNoticed = null;
  go({ row }, { replace: true });
  markChosen();
  if (placeOf(row) >= 0 || row !== before?.row) shown.place = Math.max(placeOf(row), 0);
  try {
    shown.row = row === null ? null : await get(`rows/${row}`);
  } catch (error) {
    // No key may act on the row before. An open edit stays, so that it can be saved or copied.
    if (row !== editor.row?.row) shown.row = null;
    throw error;
  } finally {
    if (editor.row && (editor.row.row !== shown.row?.row || editor.row.key !== shown.row.key)) {
      closeEditor({ keepsDraft: true });
      noteTypingAstray();
    }
    showRow(shown.row, `${report.edition} ${shown.applies}`, handlers);
    showControls();
  }
}

export function showSearch() {
  byId("search").value = view().get("q") ?? "";
}

// `pick` names the row to show, given those of the new page.
export async function refresh(pick = (rows) => chosenRow() ?? rows[0]) {
  await showOverview();
  if (document.activeElement !== byId("search")) showSearch();
  if (document.activeElement !== byId("sort")) {
    const columns = Object.keys(shown.overview.columns).map((name) => new Option(`By ${name}`, name));
    fill(byId("sort"), new Option("Worst first", "worst"), columns).value = order().replace(/^-/, "");
  }
  await showPage();
  await choose(pick(shown.page.rows.map((each) => each.row)) ?? null);
  showFacets().catch(recover);
}

export async function refreshIfChanged() {
  if (JSON.stringify(await getOverview()) === JSON.stringify(shown.overview)) return;
  const [before, { lastNoticed }] = [shown.row, shown];
  await refresh();
  const isSameRow = shown.row?.key === before?.key;
  shown.lastNoticed = isSameRow ? (lastNoticed ?? before?.stamp) : "";
  if (isSameRow && shown.row?.stamp !== before?.stamp) say("This row has been changed elsewhere. This is how it stands now.", true, false);
}

// A spreadsheet may be saved while this window keeps the focus, or never gets it.
export async function watchForErasure() {
  const overview = document.hidden || isBusy() ? null : await getOverview().catch(() => null);
  if (overview && overview.offer !== shown.overview?.offer) inTurn(refreshIfChanged, { moves: false });
}

// `changes` may be a function, to build on the changes that are still under way.
export function filter(changes, options) {
  const show = () => {
    go({ from: null, row: null, ...(changes instanceof Function ? changes() : changes) }, options);
    say("");
    return refresh();
  };
  return inTurn(show, { always: true });
}

export async function step(by) {
  const place = placeOf(chosenRow());
  // Where the chosen row has left the list, the next one has taken its place.
  const next = shown.page.rows[place < 0 ? Math.min(shown.place + Math.min(by, 0), shown.page.rows.length - 1) : place + by];
  if (next) return choose(next.row);
  const from = offset() + by * shown.page.size;
  if ((by < 0 && !offset()) || from >= shown.page.total) return undefined;
  go({ from: Math.max(from, 0) || null }, { replace: true });
  await showPage();
  return choose(shown.page.rows.at(by < 0 ? -1 : 0)?.row ?? null);
}
