// What belongs to this tab, and outlasts a reload.

const store = `corpuslint ${new URLSearchParams(location.search).get("token")}`;
const name = crypto.getRandomValues(new Uint32Array(2)).join("-");

// `since` counts the changes that were made before it was opened, and `passed` has those that it could not undo.
export const tab = JSON.parse(sessionStorage.getItem(store)) ?? { name, since: null, passed: [], drafts: {} };

export function remember(changes) {
  sessionStorage.setItem(store, JSON.stringify(Object.assign(tab, changes)));
}

// What was typed for a row, and neither saved nor cancelled.
export const draftOf = (row) => (Object.hasOwn(tab.drafts, row.key) ? tab.drafts[row.key] : null);

export function setDraft(row, text) {
  if (text === null) delete tab.drafts[row.key];
  else tab.drafts[row.key] = text;
  remember();
}
