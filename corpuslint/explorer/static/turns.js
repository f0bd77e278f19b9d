// Requests go one after another, and a decision counts only for a row that the person has had time to see.

import { byId } from "./dom.js";

// Nobody reads a row in less, but the second half of a double tap comes within it.
const GLANCE_MS = 300;
const TYPING_PAUSE_MS = 600;

let turn = Promise.resolve();
let [waiting, moving, asked, abandoned] = [0, 0, 0, 0];
let [glance, glanceEnds, typingEnds] = [null, 0, 0];
export const hooks = { onError: null };

const showBusy = () => (document.body.ariaBusy = `${waiting > 0 || glance !== null}`);
export const isBusy = () => waiting > 0;
export const isAtRest = () => !moving && glance === null;

export function say(text, isBad = false, hasFailed = isBad) {
  Object.assign(byId("said"), { textContent: text, className: isBad ? "error" : "quiet" });
  if (hasFailed) abandoned = asked; // what was typed ahead counted on success
}

// For a row that has come before the person's eyes without their asking for it.
export function allowGlance(milliseconds = GLANCE_MS) {
  clearTimeout(glance);
  glanceEnds = Math.max(glanceEnds, performance.now() + milliseconds);
  glance = setTimeout(() => {
    glance = null;
    showBusy();
  }, glanceEnds - performance.now());
  showBusy();
}

// `moves` says that the task may put another row on the screen. `always` runs whatever has failed before it.
export function inTurn(task, { moves = true, always = false } = {}) {
  const number = (asked += 1);
  waiting += 1;
  moving += moves;
  showBusy();
  turn = turn
    .then(() => (always || number > abandoned) && task())
    .catch((error) => hooks.onError(error))
    .finally(() => {
      waiting -= 1;
      moving -= moves;
      showBusy();
    });
  return turn;
}

// Words that are typed where no field takes them must not be carried out letter by letter.
export const isTypingAstray = () => performance.now() < typingEnds;

export function noteTypingAstray() {
  typingEnds = performance.now() + TYPING_PAUSE_MS;
  allowGlance(TYPING_PAUSE_MS);
}

const TOO_SOON = " A press came before the row could be seen, and did nothing.";

export function refuseHaste() {
  noteTypingAstray();
  const mention = () => byId("said").textContent.endsWith(TOO_SOON) || byId("said").append(TOO_SOON);
  inTurn(mention, { moves: false, always: true });
}
