// Taking changes back: by Undo, from the list of all changes, or after another program has erased some.

import { get, post } from "./api.js";
import { tell } from "./decisions.js";
import { byId, count, fill, make, when } from "./dom.js";
import { isEditing } from "./editor.js";
import { refresh, shown } from "./screen.js";
import { remember, tab } from "./tab.js";
import { allowGlance, inTurn, isAtRest, refuseHaste, say } from "./turns.js";
import { chosenRow } from "./view.js";

const PASSED_KEPT = 100;

async function undoChange({ id, label }) {
  const outcome = await post(`undo/${id}`);
  if (!outcome.done) remember({ passed: [...tab.passed, id].slice(-PASSED_KEPT) });
  await refresh((rows) => outcome.row ?? chosenRow() ?? rows[0]);
  tell({ ...outcome, reason: outcome.done ? outcome.reason : `Could not undo ${label}. ${outcome.reason}` }, `Undid ${label}.`);
  allowGlance();
}

export function undo() {
  if (!isAtRest()) refuseHaste();
  else if (!isEditing()) inTurn(() => (shown.overview.undo ? undoChange(shown.overview.undo) : say("There is nothing to undo.")));
}

function listed(change) {
  const onclick = () => inTurn(() => undoChange(change));
  return make(
    "article",
    {},
    change.undone ? make("button", { disabled: true }, "Undone") : make("button", { onclick }, "Undo"),
    make("b", {}, change.label),
    make("small", {}, when(change.time)),
  );
}

export const showHistory = () =>
  inTurn(async () => {
    const { changes } = await get("changes");
    fill(byId("history").querySelector("div"), changes.length ? changes.map(listed) : make("p", { className: "quiet" }, "Nothing has been decided yet."));
    byId("history").showModal();
  });

export function answerOffer(answer) {
  const { digest } = shown.overview;
  inTurn(async () => {
    const outcome = await post(`erased/${answer}`, { digest });
    await refresh();
    const rows = count(outcome.done, "row");
    say(answer === "restore" ? `Restored the decisions on ${rows}.` : `The file stays as it is. History still has what was decided about ${rows}.`);
    allowGlance();
  });
}
