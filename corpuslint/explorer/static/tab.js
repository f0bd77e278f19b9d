// What belongs to this tab, and outlasts a reload.

const store = `corpuslint ${new URLSearchParams(location.search).get("token")}`;
const name = crypto.getRandomValues(new Uint32Array(2)).join("-");

// `since` counts the changes that were made before it was opened, and `passed` has those that it could not undo.
export const tab = JSON.parse(sessionStorage.getItem(store)) ?? { name, since: null, passed: [] };

export function remember(changes) {
  sessionStorage.setItem(store, JSON.stringify(Object.assign(tab, changes)));
}

// The "text" or the "note" that was typed for a row and not saved. It also outlasts a restart on the same port.
export const draftOf = (row, kind = "text") => sessionStorage.getItem(`${kind} ${row.key}`);

export function setDraft(row, text, kind = "text") {
  if (text) sessionStorage.setItem(`${kind} ${row.key}`, text);
  else sessionStorage.removeItem(`${kind} ${row.key}`);
}
