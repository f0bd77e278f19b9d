const search = document.getElementById("search");
const grade = document.getElementById("grade");
const rules = [...document.querySelectorAll(".rule")];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  document.body.classList.toggle("filtered", words.length > 0);
  for (const rule of rules) {
    const examples = [...rule.querySelectorAll("article")];
    for (const example of examples) {
      const text = `${rule.id} ${example.textContent}`.toLowerCase();
      const wrongGrade = grade.value !== "" && example.dataset.grade !== grade.value;
      example.hidden = wrongGrade || !words.every((word) => text.includes(word));
    }
    rule.hidden = examples.every((example) => example.hidden);
  }
  document.getElementById("nothing").hidden = rules.some((rule) => !rule.hidden);
}

search?.addEventListener("input", filter);
grade?.addEventListener("change", filter);
for (const rule of rules) {
  rule.querySelector("button")?.addEventListener("click", () => rule.classList.add("open"));
}
