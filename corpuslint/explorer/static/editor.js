// The field in which a transcript is corrected. What is typed there stays until it is saved or cancelled.

import { byId } from "./dom.js";
import { draftOf, setDraft } from "./tab.js";

// `row` is the one that is edited, as it was when the person last saw it.
// While it is opening, `typedAhead` collects the letters that are meant for it.
export const editor = { row: null, typedAhead: null, onChange: null };
export const isEditing = () => editor.typedAhead !== null || editor.row !== null;
export const hasUnsavedText = () => editor.row !== null && draftOf(editor.row) !== null;

export function openEditor(row) {
  const field = byId("new-text");
  if (!editor.row) {
    editor.row = row;
    Object.assign(field, { value: draftOf(row) ?? row.decision.editable, dir: row.direction });
    field.oninput = () => setDraft(row, field.value === row.decision.editable ? null : field.value);
    field.value += editor.typedAhead ?? "";
    field.oninput();
    byId("editor").hidden = false;
    editor.onChange();
  }
  field.focus({ preventScroll: true });
  // Clear of the text and the buttons, which stay at the top.
  byId("editor").style.scrollMarginTop = `${byId("head").offsetHeight}px`;
  const isCovered = field.getBoundingClientRect().top < byId("head").getBoundingClientRect().bottom;
  byId("editor").scrollIntoView({ block: isCovered ? "start" : "nearest" });
}

export function closeEditor({ keepsDraft = false } = {}) {
  if (!editor.row) return;
  if (!keepsDraft) setDraft(editor.row, null);
  const hadFocus = byId("editor").contains(document.activeElement);
  editor.row = null;
  byId("editor").hidden = true;
  if (hadFocus) goHome();
  editor.onChange();
}

// To where the keys do their work.
export const goHome = () => byId(editor.row ? "new-text" : "scroller").focus({ preventScroll: true });
