import { tab } from "./tab.js";

const token = new URLSearchParams(location.search).get("token");

// The server refuses a row's number that dates from another edition of the report.
export const report = { edition: "" };

export function address(path, query) {
  const parameters = new URLSearchParams(query);
  parameters.set("token", token);
  parameters.set("tab", tab.name);
  if (report.edition && !parameters.has("edition")) parameters.set("edition", report.edition);
  return `api/${path}?${parameters}`;
}

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The explorer does not answer. If you have started it again, copy any unsaved text and open its new URL.");
  });
  const answer = await response.json().catch(() => ({ error: `The explorer answered ${response.statusText}.` }));
  if (answer.error) throw Object.assign(new Error(answer.error), { isReplaced: answer.replaced, isOutdated: response.status === 409 });
  return answer;
}

export const get = (path, query) => ask(address(path, query));
export const post = (path, query, body) => ask(address(path, query), { method: "POST", body: JSON.stringify(body) });

// Runs one at a time. Of the calls that come meanwhile, only the last is still of use.
export function latestOnly(task) {
  let [isRunning, waiting] = [false, null];
  return async (...values) => {
    waiting = values;
    if (isRunning) return;
    isRunning = true;
    try {
      while (waiting) {
        [values, waiting] = [waiting, null];
        await task(...values);
      }
    } finally {
      isRunning = false;
    }
  };
}
