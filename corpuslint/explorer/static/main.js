// What each control and key does.

import { apply, decide, decideAll, edit, undo } from "./decisions.js";
import { byId } from "./dom.js";
import { players } from "./pane.js";
import { filter, handlers, inTurn, refresh, refreshIfChanged, shown, step } from "./screen.js";
import { offset, order, view } from "./view.js";

const SEEK_SECONDS = 2;
const TYPING_PAUSE_MS = 200;

const toRows = () => byId("scroller").focus({ preventScroll: true });
const turnPage = (by) => filter({ from: Math.max(offset() + by * shown.page.size, 0) || null });
const move = (by) => inTurn(() => step(by));

function seek(by) {
  const player = players.find((each) => !each.audio.paused) ?? players[0];
  if (player) player.audio.currentTime += by * SEEK_SECONDS;
}

const BUTTONS = {
  keep: () => decide({ action: "keep" }),
  drop: () => decide({ action: "drop" }),
  clear: () => decide({ action: "withdraw" }, false),
  edit,
  undo,
  apply,
  next: () => move(1),
  earlier: () => turnPage(-1),
  later: () => turnPage(1),
  queue: () => filter({ severity: ["error", "warning"], decision: "undecided", sort: null }),
  reset: () => filter({}, { fresh: true }),
  reverse: () => filter({ sort: order().startsWith("-") ? order().slice(1) : `-${order()}` }),
  "cancel-edit": () => (byId("editor").hidden = true),
  "open-all": decideAll,
  "open-keys": () => byId("keys").showModal(),
  "open-remarks": () => byId("remarks").showModal(),
};

const KEYS = {
  k: BUTTONS.keep,
  d: BUTTONS.drop,
  c: BUTTONS.clear,
  e: edit,
  u: undo,
  n: () => move(1),
  p: () => move(-1),
  arrowdown: () => move(1),
  arrowup: () => move(-1),
  arrowleft: () => seek(-1),
  arrowright: () => seek(1),
  " ": () => inTurn(() => players[0]?.toggle()),
  o: () => inTurn(() => players[1]?.toggle()),
  "/": () => byId("search").select(),
  "?": BUTTONS["open-keys"],
};

function onKeyInField(event) {
  const isEditing = event.target === byId("new-text");
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (isEditing && event.key === "Enter") byId("editor").requestSubmit();
  else if (isEditing) byId("editor").hidden = true;
  toRows();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("textarea, input:not([type=checkbox])")) return onKeyInField(event);
  // On a layout of another script, a key counts by its place.
  const key = (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const isOwn = key === " " ? "button, summary, input, audio, select" : key.startsWith("arrow") ? "audio, select" : "select";
  if (!Object.hasOwn(KEYS, key) || event.target.matches(isOwn)) return;
  event.preventDefault();
  // A key that is held down must not decide on rows that nobody has seen.
  if (!event.repeat || (/^(arrow|[np]$)/.test(key) && document.body.ariaBusy !== "true")) KEYS[key]();
}

let typing;
function search() {
  clearTimeout(typing);
  const q = byId("search").value || null;
  if (q !== view().get("q")) filter({ q }, { replace: view().has("q") });
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", () => action());
handlers.onAccept = (rule) => decide({ action: "keep", rule }, false);
byId("sort").onchange = ({ target }) => filter({ sort: target.value });
byId("add-measure").onchange = ({ target }) => target.value && filter({ [target.value]: ".." });
byId("editor").onsubmit = (event) => {
  event.preventDefault();
  decide({ action: "edit", transcript: byId("new-text").value });
};

byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
};
byId("search").onchange = search;

// After a click, Space is to play, and not to press the same button again.
addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button, summary, [type=checkbox]") && !event.target.closest("dialog")) toRows();
}, { capture: true });
addEventListener("keydown", onKey);
addEventListener("popstate", () => inTurn(() => refresh()));
addEventListener("focus", () => inTurn(refreshIfChanged)); // another tab or a spreadsheet may have decided

const wide = matchMedia("(min-width: 1100px)");
(wide.onchange = () => (byId("sidebar").open = wide.matches))();
inTurn(() => refresh());
