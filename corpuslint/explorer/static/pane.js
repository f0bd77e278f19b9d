// The chosen row: its texts, findings, players and measurements.

import { latestOnly } from "./api.js";
import { byId, fill, make, sentence } from "./dom.js";
import { Player } from "./player.js";

export let players = [];
let playing = "";
const load = latestOnly((wanted) => Promise.all(wanted.map((each) => each.load())));

const verdict = (row) => make("b", { className: row.kept ? "fixed" : "error" }, row.kept ? "Kept" : "Dropped");
const text = (row, ...runs) => make("p", { className: "transcript", dir: row.direction, lang: "" }, runs);
const marked = (runs) => runs.map(([run, isFaulty]) => (isFaulty ? make("mark", {}, run) : run));
const labelled = (label, element) => [make("h2", {}, label), element];

function standing({ action, accepts, note, waits }) {
  const rules = accepts.filter((each) => each !== "*");
  return [
    action && [" ", make("span", { className: "decision" }, action)],
    rules.length > 0 && ` accepts ${rules.join(", ")}`,
    waits && make("span", { className: "quiet" }, action ? " not applied yet" : " Its decision is cleared, but that is not applied yet."),
    note && [" ", make("q", { dir: "auto" }, note)],
  ];
}

function showTexts(row) {
  const sides = { written: "del", heard: "ins" };
  const heard = row.heard?.map(([run, side]) => (sides[side] ? [make(sides[side], {}, run.trimEnd()), " "] : run));
  fill(
    byId("texts"),
    make("p", { className: "place" }, make("bdi", {}, row.id), " · ", make("bdi", {}, row.place)),
    make("p", { id: "verdict" }, verdict(row), standing(row.decision)),
    row.runs.length ? text(row, marked(row.runs)) : make("p", { className: "quiet" }, "It has no transcript."),
    row.decision.edit && labelled("Your edit", text(row, row.decision.edit)),
    row.asRead && labelled("As it was read", text(row, marked(row.asRead))),
    heard && labelled("What was heard instead", text(row, heard)),
  );
}

function finding(each, row, onAccept) {
  const isAccepted = row.decision.action !== "drop" && row.decision.accepts.some((name) => ["*", each.rule].includes(name));
  const accept = { title: `Accept only ${each.rule} on this row`, disabled: isAccepted, onclick: () => onAccept(each.rule) };
  return make(
    "article",
    {},
    each.acceptable && make("button", accept, isAccepted ? "Accepted" : "Accept"),
    make(
      "details",
      {},
      make("summary", {}, make("b", { className: each.grade }, each.rule), make("small", {}, ` ${each.grade}`)),
      make("p", { className: "quiet" }, each.about),
    ),
    make("p", {}, sentence(each.message)),
  );
}

function beside(row, partner, player, onChoose) {
  const options = row.partners.map((each, index) => new Option(`${each.why}: ${each.place}`, index, false, each === partner));
  const choice = make("select", { ariaLabel: "The other row", onchange: () => showPlayers(row, onChoose, choice.selectedIndex) }, options);
  return make(
    "figure",
    {},
    make("h2", {}, options.length > 1 ? choice : make("span", { className: "clipped" }, `The other row: ${partner.why}`)),
    player.element,
    make(
      "figcaption",
      {},
      text(partner, partner.text),
      make("p", { className: "place" }, verdict(partner), " ", make("bdi", {}, partner.id), " · ", make("bdi", {}, partner.place)),
      make("button", { onclick: () => onChoose(partner.row) }, "Go to this row"),
    ),
  );
}

function showPlayers(row, onChoose, partnerIndex = 0) {
  const partner = row.partners[partnerIndex];
  for (const each of players) each.close();
  players = [new Player(row, partner ? [] : row.words), ...(partner ? [new Player(partner)] : [])];
  players[0].startsAtOnce = byId("autoplay").checked;
  fill(
    byId("players"),
    make("figure", {}, partner && make("h2", {}, "This row"), players[0].element),
    partner && beside(row, partner, players[1], onChoose),
  );
  load(players);
}

export function showRow(row, version, { onChoose, onAccept }) {
  byId("row").hidden = !row;
  for (const id of ["keep", "drop", "edit", "next"]) byId(id).disabled = !row;
  byId("clear").disabled = !row?.decision.action;
  const wanted = row ? `${version} ${row.row}` : "";
  if (wanted !== playing) {
    // A decision or a refresh does not interrupt the clip, nor what is being typed.
    playing = wanted;
    byId("editor").hidden = true;
    byId("note").value = "";
    if (row) showPlayers(row, onChoose);
    else for (const each of players.splice(0)) each.close();
  }
  if (!row) return;
  byId("row").dataset.row = row.row;
  showTexts(row);
  const findings = row.findings.map((each) => finding(each, row, onAccept));
  fill(byId("findings"), findings.length ? findings : make("p", { className: "quiet" }, "It has no findings."));
  fill(byId("facts"), row.facts.map(([name, value]) => make("div", { className: value.length > 16 ? "wide" : "" }, make("dt", {}, name), make("dd", {}, make("bdi", {}, value)))));
}
