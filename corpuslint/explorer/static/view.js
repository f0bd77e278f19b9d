// The URL holds the whole view: the filters, the order, the page and the chosen row.

export const view = () => new URLSearchParams(location.search);

export function go(changes, { replace = false, fresh = false } = {}) {
  const next = fresh ? new URLSearchParams({ token: view().get("token") }) : view();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values ?? []].flat()) next.append(name, value);
  }
  if (`${next}` !== `${view()}`) history[replace ? "replaceState" : "pushState"](null, "", `?${next}`);
}

export const chosenRow = () => (/^\d+$/.test(view().get("row")) ? Number(view().get("row")) : null);
export const offset = () => Number(view().get("from") ?? 0);
export const order = () => view().get("sort") ?? "worst";
