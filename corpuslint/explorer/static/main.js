// What each control and key does.

import { apply, decide, decideAll, edit, save } from "./decisions.js";
import { byId } from "./dom.js";
import { closeEditor, editor, goHome, isEditing } from "./editor.js";
import { answerOffer, showHistory, undo } from "./history.js";
import { players } from "./pane.js";
import { filter, handlers, refresh, refreshIfChanged, showSearch, shown, step, watchForErasure } from "./screen.js";
import { inTurn, isBusy, isTypingAstray, noteTypingAstray, refuseHaste } from "./turns.js";
import { offset, order, view } from "./view.js";

const SEEK_SECONDS = 2;
const TYPING_PAUSE_MS = 200;
const WATCH_MS = 3000;
const MODIFIERS = ["Shift", "CapsLock", "AltGraph", "Tab"];

const isLetter = (event) => [...event.key].length === 1;
const turnPage = (by) => filter({ from: Math.max(offset() + by * shown.page.size, 0) || null });
const move = (by) => inTurn(() => step(by));
const toggle = (index) => inTurn(() => players[index]?.toggle(), { moves: false });

const playerInUse = () => players.find((each) => !each.audio.paused) ?? players[0];
const zoom = (factor) => playerInUse()?.timeline?.zoomBy(factor);

function seek(by) {
  if (playerInUse()) playerInUse().audio.currentTime += by * SEEK_SECONDS;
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
  queue: () => filter({ severity: null, decision: "unsettled", sort: null }),
  reset: () => filter({}, { fresh: true }),
  reverse: () => filter({ sort: order().startsWith("-") ? order().slice(1) : `-${order()}` }),
  "cancel-edit": () => closeEditor(),
  "restore-erased": () => answerOffer("restore"),
  "decline-erased": () => answerOffer("decline"),
  "open-all": decideAll,
  "open-history": showHistory,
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
  " ": () => toggle(0),
  o: () => toggle(1),
  w: () => inTurn(() => players[0]?.startNextDoubtful(), { moves: false }),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  "/": () => byId("search").select(),
  "?": BUTTONS["open-keys"],
};

function onKeyInField(event) {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  goHome();
}

// Wherever the last click was, the key is meant for the text.
function onKeyInEdit(event) {
  const isPress = ["Enter", " "].includes(event.key) && event.target.matches("button, summary, input");
  if (isPress || event.isComposing || MODIFIERS.includes(event.key)) return;
  if (!editor.row) {
    event.preventDefault();
    if (isLetter(event)) editor.typedAhead += event.key;
    return;
  }
  goHome();
  if (["Enter", "Escape"].includes(event.key)) event.preventDefault();
  if (byId("new-text").readOnly) {
    if (isLetter(event)) refuseHaste();
  } else if (event.key === "Escape") closeEditor();
  else if (event.key === "Enter" && !event.repeat) save();
}

function onCommand(event) {
  // On a layout of another script, a key counts by its place.
  const key = (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const isOwn = key === " " ? "button, summary, input, audio, select" : key.startsWith("arrow") ? "audio, select" : "select";
  if (event.target.matches(isOwn)) return;
  const isKnown = Object.hasOwn(KEYS, key);
  if (isKnown) event.preventDefault();
  if (isLetter(event) && (!isKnown || isTypingAstray())) noteTypingAstray();
  // A key that is held down must not decide on rows that nobody has seen.
  else if (isKnown && (!event.repeat || (/^(arrow|[np]$)/.test(key) && !isBusy()))) KEYS[key]();
}

function onKey(event) {
  if (event.repeat && event.key === "Enter" && event.target.matches("button:not(.repeats)")) event.preventDefault();
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox])")) onKeyInField(event);
  else if (!event.ctrlKey && !event.metaKey && !event.altKey) (isEditing() ? onKeyInEdit : onCommand)(event);
  else if (editor.row && !["Control", "Meta", "Alt", "c"].includes(event.key)) goHome(); // what is selected elsewhere may be copied
}

function onClick(event) {
  // What is under the pointer may have changed between the two halves of a double click.
  if (event.detail > 1 && event.target.closest("button:not(.repeats, .choice, th button)")) {
    event.preventDefault();
    event.stopPropagation();
  }
  // After a click, Space is to play, and not to press the same button again.
  if (event.detail && event.target.closest("button, summary, .word, [type=checkbox]") && !event.target.closest("dialog")) goHome();
}

// A menu and the browser's own player keep every key to themselves, so they give the focus back once used.
function onUsed({ target, type, key }) {
  const isClosed = () => CSS.supports("selector(:open)") && !target.matches(":open");
  const isUsed = () =>
    target.matches("select") ? type === "change" || key === "Escape" || ((type === "click" || key === "Enter") && isClosed()) : type === "focusin" && target.matches("audio:hover");
  if (target.matches?.("select, audio")) setTimeout(() => target === document.activeElement && isUsed() && goHome());
}

let typing;
function search() {
  clearTimeout(typing);
  const q = byId("search").value || null;
  if (q !== view().get("q")) filter({ q }, { replace: view().has("q") });
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", () => action());
handlers.onAccept = (rule) => decide({ action: "keep", rule }, false);
handlers.onRestore = (change) => decide({ action: "restore", change }, false);
byId("sort").onchange = ({ target }) => handlers.onSort(target.value);
byId("add-measure").onchange = ({ target }) => target.value && filter({ [target.value]: ".." });
byId("editor").onsubmit = (event) => {
  event.preventDefault();
  save();
};

byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
};
byId("search").onchange = search;

addEventListener("click", onClick, { capture: true });
for (const type of ["change", "keyup", "click", "focusin"]) addEventListener(type, onUsed, { capture: true });
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = goHome;
addEventListener("keydown", onKey);
addEventListener("popstate", () => {
  clearTimeout(typing);
  showSearch();
  inTurn(() => refresh(), { always: true });
});
// Another tab or a spreadsheet may have decided.
addEventListener("focus", () => inTurn(refreshIfChanged, { moves: false }));
setInterval(watchForErasure, WATCH_MS);

const wide = matchMedia("(min-width: 1100px)");
(wide.onchange = () => (byId("sidebar").open = wide.matches))();
inTurn(() => refresh());
