// Shows one person at a time. It only looks texts up, and draws numbers that the model has computed.
// Users' text enters the page as text nodes, and never as markup.
"use strict";

const { people, columns, scoreName, lineName } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const SVG_TAGS = new Set(["svg", "rect", "polyline", "line"]);

function make(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Returns a function from a number to its place, from 0 to 100, on an axis that holds these.
function axisFor(numbers) {
  const known = numbers.filter((number) => number !== null);
  const low = Math.min(...known);
  const span = Math.max(...known) - low || 1;
  return (number) => 8 + (84 * (number - low)) / span;
}

function waterfall(stages) {
  const place = axisFor(stages.flatMap((stage) => [stage.score, ...stage.cutoffs]));
  const line = (stage, name, from, kind, figure) => {
    const [left, right] = [from, place(stage.score)].sort((a, b) => a - b);
    const bar = make("span", { class: `bar ${kind}`, style: `left:${left}%;width:${right - left}%` });
    const cutoffs = stage.cutoffs
      .filter((cutoff) => cutoff !== null)
      .map((cutoff) => make("span", { class: "cutoff", style: `left:${place(cutoff)}%` }));
    return make(
      "tr", {},
      make("th", { scope: "row" }, name),
      make("td", { class: "lane" }, bar, ...cutoffs),
      make("td", { class: "figure" }, figure),
    );
  };
  const steps = stages
    .slice(1)
    .map((stage, at) => line(stage, stage.name, place(stages[at].score), stage.helps ? "own" : "impossible", stage.gain));
  const [first, last] = [stages[0], stages.at(-1)];
  return make(
    "table", { class: "waterfall" },
    line(first, first.name, 0, "not_found", first.text),
    ...steps,
    line(last, "With all of these", 0, "found", last.text),
  );
}

function slider(curve) {
  const n = curve.scores.length;
  const place = axisFor([...curve.scores, ...curve.cutoffs.flat()]);
  const x = (at) => (100 * (at + 0.5)) / n;
  const y = (score) => 100 - place(score);
  const path = (scores, kind) =>
    make("polyline", { class: kind, points: scores.map((score, at) => `${x(at)},${y(score)}`).join(" ") });
  const bands = curve.works.flatMap((works, at) =>
    works ? [make("rect", { x: (100 * at) / n, width: 100 / n + 0.1, y: 0, height: 100 })] : []);
  const marker = make("line", { class: "marker" });
  const picture = make(
    "svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    ...bands,
    ...curve.cutoffs.map((cutoffs) => path(cutoffs, "limit")),
    path(curve.scores, "scores"),
    marker,
  );

  const input = make("input", { type: "range", min: 0, max: n - 1, value: curve.chosen, "aria-label": curve.name });
  // The thumb is about 16 pixels wide. This puts its middle under the marker.
  input.style.width = `calc(${100 - 100 / n}% + 16px)`;
  input.style.marginLeft = `calc(${50 / n}% - 8px)`;
  const output = make("output", {});
  const update = () => {
    const at = input.valueAsNumber;
    for (const end of "12") {
      marker.setAttribute(`x${end}`, x(at));
      marker.setAttribute(`y${end}`, y(curve.scores[at]));
    }
    output.replaceChildren(
      make("b", {}, curve.labels[at]),
      " gives ", make("span", { class: "figure" }, curve.texts[at]), ", ",
      make("b", { class: curve.works[at] ? "works" : "fails" }, curve.verdicts[at]),
    );
    input.setAttribute("aria-valuetext", output.textContent);
  };
  input.addEventListener("input", update);
  update();
  const ends = [curve.labels[0], curve.labels.at(-1)].map((label) => make("span", {}, label));
  const axis = make("div", { class: "axis muted", style: `margin-inline:max(0px, ${50 / n}% - 4px)` }, ...ends);
  return make("div", { class: "curve" }, picture, input, axis, output);
}

function option({ facts, stages, curves }, rank) {
  const hasLine = stages[0].cutoffs.some((cutoff) => cutoff !== null);
  const help = "Each slider moves one step, and keeps the others as advised. Green marks what works.";
  return make(
    "section", { class: "option" },
    make("h4", {}, `Option ${rank + 1} `, make("span", { class: "muted" }, facts)),
    make("p", { class: "muted" }, `What each step does to ${scoreName}.${hasLine ? ` A dashed line is ${lineName}.` : ""}`),
    waterfall(stages),
    ...(curves.length ? [make("p", { class: "muted help" }, help)] : []),
    ...curves.map(slider),
  );
}

function valueList(kind, pairs) {
  const entry = ([name, ...texts]) => make("div", {}, make("dt", {}, name), make("dd", {}, texts.join(" → ")));
  return make("dl", { class: kind }, ...pairs.map(entry));
}

function nearest({ changes, text }) {
  const lead = changes.length ? "" : "No allowed change brings this row nearer. ";
  return make(
    "section", { class: "option", id: "nearest" },
    make("h4", {}, "The nearest allowed row ", make("span", { class: "muted" }, "(not an offer)")),
    make("p", {}, lead + text),
    valueList("changes", changes),
  );
}

let current = null;

function show(person) {
  current?.row.removeAttribute("aria-current");
  current = person;
  if (!person) return byId("person").replaceChildren(make("p", { class: "muted" }, "Choose someone from the list."));
  const back = make("button", { class: "back" }, "Back to the list");
  back.addEventListener("click", backToList);
  byId("person").replaceChildren(
    back,
    make("h3", {}, `Row ${person.label} `, make("span", { class: "muted" }, person.outcome)),
    ...(person.notice ? [make("h4", {}, "The notice"), make("div", { class: "letter" }, person.notice)] : []),
    ...person.options.map(option),
    ...(person.nearest ? [nearest(person.nearest)] : []),
    make("h4", {}, "Their values"),
    valueList("values", columns.map((name, at) => [name, person.values[at]])),
  );
  person.row.setAttribute("aria-current", "true");
}

function backToList() {
  current?.button.focus();
}

let order = { key: "order", way: 1 };
let listed = [];

function compare(a, b) {
  const [first, second] = [a, b].map((person) => person[order.key]?.number ?? person[order.key]);
  // Someone with no such figure comes last either way.
  return (first === null) - (second === null) || order.way * ((first > second) - (first < second));
}

// Brings the list and the pane into line with the controls.
function refresh() {
  const query = byId("search").value.trim().toLowerCase();
  const statuses = byId("filter").value;
  const isNamed = (person) => person.label.toLowerCase() === query;
  const fits = (person) =>
    query.split(/\s+/).every((word) => person.text.includes(word)) &&
    (statuses === "" || statuses.split(" ").includes(person.status));
  const sorted = [...people].sort((a, b) => isNamed(b) - isNamed(a) || compare(a, b));
  listed = sorted.filter(fits);
  for (const person of people) person.row.hidden = !listed.includes(person);
  byId("list").tBodies[0].append(...sorted.map((person) => person.row));
  byId("shown").textContent = `${listed.length} of ${people.length} shown`;

  // The pane must never hold the letter of someone who is not listed.
  const chosen = listed.find(isNamed) ?? listed.find((person) => person === current) ?? null;
  if (chosen !== current) show(chosen);
}

function sort(button) {
  const heading = button.parentElement;
  order = { key: button.dataset.sort, way: heading.getAttribute("aria-sort") === "ascending" ? -1 : 1 };
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order.way > 0 ? "ascending" : "descending");
  refresh();
}

function onKey(event, person) {
  const step = { ArrowUp: -1, ArrowDown: 1, ArrowRight: 0 }[event.key];
  if (step === undefined || event.altKey) return;
  event.preventDefault();
  show(listed[listed.indexOf(person) + step] ?? person);
  (step ? current.button : byId("person")).focus();
}

people.forEach((person, at) => {
  person.order = at;
  person.row = byId("list").tBodies[0].rows[at];
  person.button = person.row.querySelector("button");
  person.text = [person.label, person.notice, ...person.values].join(" ").toLowerCase();
  person.row.addEventListener("keydown", (event) => onKey(event, person));
  person.row.addEventListener("click", () => {
    show(person);
    person.button.focus({ preventScroll: true }); // the keyboard keeps its place in the list
    byId("person").scrollIntoView();
  });
});
for (const button of document.querySelectorAll("[data-sort]")) button.addEventListener("click", () => sort(button));
for (const id of ["search", "filter"]) byId(id).addEventListener("input", refresh);
byId("person").addEventListener("keydown", (event) => event.key === "Escape" && backToList());
addEventListener("pageshow", () => setTimeout(refresh)); // after Back, a browser may refill the controls
show(people.find((person) => person.options.length) ?? people[0]);
refresh();
