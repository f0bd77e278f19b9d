const SHOWN_AT_FIRST = 3;
const search = document.getElementById("search");
const grade = document.getElementById("grade");
const rules = [...document.querySelectorAll(".rule")];
let expanded = new Set();

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function show() {
  const words = folded(search.value).split(/\s+/).filter(Boolean);
  for (const rule of rules) {
    const examples = [...rule.querySelectorAll("article")];
    const matches = examples.filter((example) => {
      const text = folded(`${rule.id} ${example.textContent}`);
      return ["", example.dataset.grade].includes(grade.value) && words.every((word) => text.includes(word));
    });
    const more = words.length ? [] : matches.slice(SHOWN_AT_FIRST);
    const isExpanded = expanded.has(rule.id);
    for (const example of examples) {
      example.hidden = !matches.includes(example) || (more.includes(example) && !isExpanded);
      if (example.hidden) example.querySelector("audio")?.pause();
    }
    rule.hidden = !matches.length;

    // The button stays in front of what it reveals, so that it keeps the focus and Tab leads on from it.
    const button = rule.querySelector(".more");
    if (more.length && button.nextElementSibling !== more[0]) more[0].before(button);
    button.hidden = !more.length;
    button.textContent = isExpanded ? "Show fewer" : `Show ${more.length} more`;
    button.setAttribute("aria-expanded", isExpanded);
  }
  document.getElementById("nothing").hidden = rules.some((rule) => !rule.hidden);
}

// Each entry of the history holds its own view, which Back and a reload bring back.
const view = () => ({ search: search.value, grade: grade.value, expanded: [...expanded] });

function change() {
  show();
  history.replaceState(view(), "");
}

function restore() {
  search.value = history.state?.search ?? "";
  grade.value = history.state?.grade ?? "";
  expanded = new Set(history.state?.expanded);
  show();
}

function follow(event) {
  event.preventDefault();
  const { hash } = event.currentTarget;
  const rule = document.getElementById(decodeURIComponent(hash.slice(1)));
  history.pushState(rule.hidden ? { expanded: [...expanded] } : view(), "", hash); // no filter may hide it
  restore();
  rule.focus({ preventScroll: true });
  rule.scrollIntoView();
}

search.addEventListener("input", change);
grade.addEventListener("change", change);
addEventListener("popstate", restore);
for (const link of document.querySelectorAll("a.bar")) link.addEventListener("click", follow);
for (const rule of rules) {
  rule.querySelector(".more").addEventListener("click", () => {
    if (!expanded.delete(rule.id)) expanded.add(rule.id);
    change();
  });
}
restore();
