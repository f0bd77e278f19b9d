// The chosen row: its texts, findings, players and measurements.

import { latestOnly } from "./api.js";
import { byId, fill, make, sentence, when } from "./dom.js";
import { draftOf, setDraft } from "./tab.js";
import { Player } from "./player.js";
import { makePlayable } from "./shared/timeline.js";

export let players = [];
let [playing, noted] = ["", null];
const load = latestOnly((wanted) => Promise.all(wanted.map((each) => each.load())));

const verdict = (row) => make("b", { className: row.kept ? "fixed" : "error" }, row.kept ? "Kept" : "Dropped");
const text = (row, ...runs) => make("p", { className: "transcript", dir: row.direction, lang: "" }, runs);
const marked = (runs) => runs.map(([run, how]) => (how.kind ? word(run, how) : how ? make("mark", {}, run) : run));
const labelled = (label, element) => [make("h2", {}, label), element];

function word(runs, { kind, doubtful, title, start, end }) {
  const element = make(doubtful ? "mark" : "span", { className: `word ${kind}${doubtful ? " doubtful" : ""}`, title }, marked(runs));
  Object.assign(element.dataset, { start, end });
  return element;
}

function standing({ action, note, waits }) {
  return [
    action && [" ", make("span", { className: "decision" }, action)],
    waits && make("span", { className: "quiet" }, action ? " not applied yet" : " Its decision is cleared, but that is not applied yet."),
    note && [" ", make("q", { dir: "auto" }, note)],
  ];
}

export function showTexts(row) {
  const sides = { written: "del", heard: "ins" };
  const heard = row.heard?.map(([run, side]) => (sides[side] ? [make(sides[side], {}, run.trimEnd()), " "] : run));
  const draft = byId("editor").hidden && draftOf(row);
  const transcript = text(row, marked(row.runs));
  makePlayable(transcript, (times) => players[0].start(times));
  fill(
    byId("texts"),
    make("p", { className: "place" }, make("bdi", {}, row.id), " · ", make("bdi", {}, row.place)),
    make("p", { id: "verdict" }, verdict(row), standing(row.decision)),
    row.runs.length ? transcript : make("p", { className: "quiet" }, "It has no transcript."),
    row.decision.edit && labelled("Your edit", text(row, row.decision.edit)),
    draft && labelled("Your unsaved text, which E opens again", text(row, draft)),
    row.asRead && labelled("As it was read", text(row, marked(row.asRead))),
    heard && labelled("What was heard instead", text(row, heard)),
  );
}

const STANDINGS = { settled: ", settled", outdated: ", ended by a decision" };

function finding(each, onAccept) {
  const accept = { className: "decides", title: `Accept only ${each.rule} on this row`, onclick: () => onAccept(each.rule) };
  return make(
    "article",
    {},
    each.acceptable && make("button", accept, "Accept"),
    make(
      "details",
      {},
      make("summary", {}, make("b", { className: each.standing in STANDINGS ? "quiet" : each.grade }, each.rule), make("small", {}, ` ${each.grade}${STANDINGS[each.standing] ?? ""}`)),
      make("p", { className: "quiet" }, each.about),
    ),
    make("p", {}, sentence(each.message)),
  );
}

function earlier(each, row, onRestore) {
  return make(
    "article",
    {},
    make("button", { className: "decides", onclick: () => onRestore(each.change) }, "Restore"),
    make("p", {}, make("b", {}, each.what), make("small", {}, ` until ${when(each.time)}`), each.note && [" ", make("q", { dir: "auto" }, each.note)]),
    each.text && make("p", { dir: row.direction, lang: "" }, each.text),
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
  players = [new Player(row, row.words), ...(partner ? [new Player(partner)] : [])];
  players[0].startsAtOnce = byId("autoplay").checked;
  fill(
    byId("players"),
    make("figure", {}, partner && make("h2", {}, "This row"), players[0].element),
    partner && beside(row, partner, players[1], onChoose),
  );
  load(players);
}

// A long transcript scrolls. Not scrollIntoView, which would move the page too.
function revealDoubtful() {
  const [box, word] = [byId("texts"), byId("texts").querySelector(".doubtful")].map((each) => each?.getBoundingClientRect());
  if (word?.bottom > box.bottom) byId("texts").scrollTop = word.top - box.top - box.height / 2;
}

// A note stays with its row, unless it is being typed as the next row arrives.
function showNote(row) {
  const field = byId("note");
  if (noted?.key === row.key) return;
  if (field !== document.activeElement) field.value = draftOf(row, "note") ?? "";
  else if (noted) setDraft(noted, null, "note");
  noted = row;
  (field.oninput = () => setDraft(row, field.value, "note"))();
}

export function showRow(row, version, { onChoose, onAccept, onRestore }) {
  byId("row").hidden = byId("texts").hidden = !row;
  const wanted = row ? `${version} ${row.row}` : "";
  const isNew = wanted !== playing;
  if (isNew) {
    // A decision or a refresh does not interrupt the clip.
    playing = wanted;
    byId("pane").scrollTop = byId("texts").scrollTop = 0;
    if (row) showPlayers(row, onChoose);
    else for (const each of players.splice(0)) each.close();
  }
  if (!row) return;
  showNote(row);
  byId("row").dataset.row = row.row;
  showTexts(row);
  if (isNew) revealDoubtful();
  const findings = row.findings.map((each) => finding(each, onAccept));
  fill(byId("findings"), findings.length ? findings : make("p", { className: "quiet" }, "It has no findings."));
  fill(byId("earlier-decisions"), row.earlier.length > 0 && labelled("Earlier decisions", row.earlier.map((each) => earlier(each, row, onRestore))));
  fill(byId("facts"), row.facts.map(([name, value]) => make("div", { className: value.length > 16 ? "wide" : "" }, make("dt", {}, name), make("dd", {}, make("bdi", {}, value)))));
}
