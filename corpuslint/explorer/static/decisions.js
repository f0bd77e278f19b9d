import { post } from "./api.js";
import { byId, count } from "./dom.js";
import { inTurn, placeOf, refresh, say, shown, step } from "./screen.js";
import { chosenRow, view } from "./view.js";

const DONE = { keep: "Kept", drop: "Dropped", edit: "Edited", withdraw: "Cleared the decision on" };
const TICKETS_KEPT = 1000;

// They belong to this tab, and outlast a reload.
const store = `undo ${view().get("token")}`;
const tickets = JSON.parse(sessionStorage.getItem(store) ?? "[]");

function keepTickets() {
  sessionStorage.setItem(store, JSON.stringify(tickets.slice(-TICKETS_KEPT)));
  byId("undo").disabled = !tickets.length;
}
keepTickets();

function tell(outcome, done) {
  if (outcome.ticket) tickets.push(outcome.ticket);
  keepTickets();
  const refused = outcome.refused > 1 ? `${count(outcome.refused, "row")} were left alone. ` : "";
  say([outcome.done || !outcome.refused ? `${done} ` : "", refused, outcome.reason].join("").trim(), outcome.refused > 0);
}

async function record(decision, goesOn) {
  const { row, id } = shown.row;
  const place = placeOf(row);
  const following = place < 0 ? undefined : shown.page.rows[place + 1]?.row;
  const outcome = await post("decide", {}, { row, note: byId("note").value, ...decision });
  tell(outcome, `${decision.rule ? `Accepted ${decision.rule} on` : DONE[decision.action]} \u2068${id}\u2069.`);
  if (outcome.refused) return;
  byId("editor").hidden = true;
  byId("note").value = "";
  if (!goesOn || place < 0) {
    await refresh(() => row);
    return;
  }
  // Under a filter on decisions the row leaves the list, and another takes its place.
  await refresh((rows) => [following, row].find((each) => rows.includes(each)) ?? rows[Math.min(place, rows.length - 1)]);
  if (chosenRow() === row) await step(1);
}

export const decide = (decision, goesOn = true) => inTurn(() => shown.row && record(decision, goesOn));

export const undo = () =>
  inTurn(async () => {
    if (!tickets.length) return say("There is nothing to undo in this tab.");
    const outcome = await post(`undo/${tickets.pop()}`).finally(keepTickets);
    tell(outcome, `Undid the decision on ${count(outcome.done, "row")}.`);
    return refresh((rows) => outcome.row ?? chosenRow() ?? rows[0]);
  });

export const edit = () =>
  inTurn(() => {
    if (!shown.row) return;
    byId("editor").hidden = false;
    Object.assign(byId("new-text"), { value: shown.row.decision.editable, dir: shown.row.direction }).focus();
  });

export const decideAll = () =>
  inTurn(() => {
    const [dialog, query, { total }] = [byId("all"), view(), shown.page];
    const [form, rules] = [dialog.querySelector("form"), query.getAll("rule")];
    form.reset();
    byId("all-title").textContent = `Decide on the ${count(total, "row")} of this filter`;
    byId("only-rule").hidden = rules.length !== 1;
    byId("only-rule").querySelector("span").textContent = `Let a keep accept only ${rules[0]}`;
    form.onsubmit = ({ submitter: { value: action } }) => {
      if (!action) return;
      const rule = action === "keep" && rules.length === 1 && form.elements.only.checked ? rules[0] : null;
      const decision = { action, rule, total, note: form.elements.note.value };
      inTurn(async () => {
        say("Recording…");
        const outcome = await post("decide", query, decision).finally(() => refresh((rows) => rows[0]));
        tell(outcome, `${DONE[action]} ${count(outcome.done, "row")}.`);
      });
    };
    dialog.showModal();
  });

export const apply = () =>
  inTurn(async () => {
    say("Applying the decisions…");
    const overview = await post("apply");
    shown.applies += 1;
    await refresh();
    say(`The report and its clean copies are written anew. ${overview.headline}`);
  });
