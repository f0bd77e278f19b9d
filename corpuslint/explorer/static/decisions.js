// Deciding on the row that is shown, or on all the rows of the filter.

import { post } from "./api.js";
import { byId, commas, count, isolated } from "./dom.js";
import { closeEditor, editor, isEditing, openEditor } from "./editor.js";
import { placeOf, refresh, shown, step } from "./screen.js";
import { setDraft } from "./tab.js";
import { allowGlance, inTurn, isAtRest, noteTypingAstray, refuseHaste, say } from "./turns.js";
import { chosenRow, view } from "./view.js";

const DONE = { keep: "Kept", drop: "Dropped", edit: "Edited", withdraw: "Cleared the decision on", restore: "Restored the decision on" };

export function tell(outcome, done) {
  const parts = [
    (outcome.done || !outcome.refused) && done,
    outcome.leftAlone && `Left alone, for having another decision: ${count(outcome.leftAlone, "row")}.`,
    outcome.refused > 1 && `${count(outcome.refused, "row")} were left alone.`,
    outcome.reason,
  ];
  say(parts.filter(Boolean).join(" "), outcome.refused > 0);
}

function tellOfRow(outcome, decision, id) {
  const done = `${decision.rule ? `Accepted ${decision.rule} on` : DONE[decision.action]} ${isolated(id)}`;
  const left = outcome.left.map(([rule]) => rule).join(", ");
  const hasError = outcome.left.some(([, isAcceptable]) => !isAcceptable);
  if (outcome.refused || !left || decision.action === "withdraw") tell(outcome, `${done}.`);
  else if (decision.action !== "edit") say(`${done}. It still has ${left}.`);
  else if (hasError) say(`${done}, but that does not mend it: it has ${left}. Edit it again, or drop it.`, true);
  else say(`${done}, but it still has ${left}. Keep it to accept that.`);
}

// `seen` is the row as the person had it before them.
async function record(seen, decision, goesOn) {
  const place = placeOf(seen.row);
  const following = place < 0 ? undefined : shown.page.rows[place + 1]?.row;
  const outcome = await post("decide", { edition: seen.edition }, { row: seen.row, stamp: seen.stamp, ...decision });
  tellOfRow(outcome, decision, seen.id);
  if (outcome.refused) return;
  closeEditor();
  setDraft(seen, null, "note");
  byId("note").value = byId("note").value.replace(decision.note, ""); // more may have been typed, for the next row
  if (!goesOn || outcome.left.length || (place < 0 && !view().has("decision"))) {
    await refresh(() => seen.row);
  } else {
    // Under a filter on decisions the row leaves the list, and another takes its place.
    const at = place < 0 ? shown.place : place;
    await refresh((rows) => [following, seen.row].find((each) => rows.includes(each)) ?? rows[Math.min(at, rows.length - 1)]);
    if (chosenRow() === seen.row) await step(1);
  }
  allowGlance();
}

// A refresh that was under way may have shown something else since the press.
const ifStillShown = (seen, task) => () => (shown.row?.key === seen.key && shown.row.row === seen.row ? task() : refuseHaste());

export function decide(decision, goesOn = true) {
  const [seen, note] = [shown.row && { ...shown.row, stamp: shown.lastNoticed ?? shown.row.stamp }, byId("note").value];
  if (!isAtRest()) refuseHaste();
  else if (seen && !isEditing()) inTurn(ifStillShown(seen, () => record(seen, { note, ...decision }, goesOn)));
}

export function edit() {
  if (editor.row || (isAtRest() && shown.row)) return openEditor(shown.row);
  editor.typedAhead = "";
  return inTurn(() => shown.row && openEditor(shown.row), { moves: false }).then(() => {
    editor.typedAhead = null;
    if (!editor.row) noteTypingAstray();
  });
}

export async function save() {
  const [seen, field] = [editor.row, byId("new-text")];
  if (!seen || field.readOnly) return;
  if (!isAtRest()) {
    refuseHaste();
    return;
  }
  const decision = { action: "edit", transcript: field.value, note: byId("note").value };
  field.readOnly = true;
  await inTurn(ifStillShown(seen, () => record(seen, decision, true)));
  field.readOnly = false;
}

function askAboutAll() {
  const [dialog, query, page] = [byId("all"), view(), shown.page];
  const [form, rules] = [dialog.querySelector("form"), query.getAll("rule")];
  const { only, replace, note, clear } = form.elements;
  form.reset();
  note.onkeydown = (event) => event.key !== "Enter"; // it would press Cancel
  byId("all-title").textContent = `Decide on the ${count(page.total, "row")} of this filter`;
  byId("only-rule").hidden = rules.length !== 1;
  byId("only-rule").querySelector("span").textContent = `Let a keep accept only ${rules[0]}`;
  byId("also-decided").hidden = !page.decided;
  byId("also-decided").querySelector("span").textContent = `Also replace or clear the ${commas(page.decided)} that are decided, edits included`;
  (replace.onchange = () => (clear.disabled = !replace.checked))();
  form.onsubmit = ({ submitter: { value: action } }) => {
    if (!action) return;
    const rule = action === "keep" && rules.length === 1 && only.checked ? rules[0] : null;
    const decision = { action, rule, note: note.value, stamp: page.stamp, replaces: replace.checked ? page.digest : null };
    inTurn(async () => {
      say("Recording…");
      const outcome = await post("decide", query, decision);
      tell(outcome, `${DONE[action]} ${count(outcome.done, "row")}.`);
      await refresh((rows) => rows[0]);
      allowGlance();
    });
  };
  dialog.showModal();
}

export const decideAll = () => inTurn(askAboutAll);

export const apply = () =>
  inTurn(async () => {
    say("Applying the decisions…");
    const overview = await post("apply");
    shown.applies += 1;
    await refresh();
    say(`The report is written anew. ${overview.headline} ${overview.copies}`);
  });
