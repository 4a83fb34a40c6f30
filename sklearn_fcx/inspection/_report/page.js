// Shows one person at a time. It only looks numbers up: the model has computed all of them.
// Users' text enters the page as text nodes, and never as markup.
"use strict";

const { people, columns, scoreName } = JSON.parse(document.getElementById("data").textContent);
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

function shown(score, moreDigits = 0) {
  const digits = moreDigits + (Math.abs(score) < 10 ? 3 : Math.abs(score) < 1000 ? 1 : 0);
  return score.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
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
  const steps = stages.slice(1).map((stage, at) => {
    const gain = stage.score - stages[at].score;
    const figure = (gain < 0 ? "−" : "+") + shown(Math.abs(gain));
    return line(stage, stage.name, place(stages[at].score), gain < 0 ? "impossible" : "own", figure);
  });
  const [first, last] = [stages[0], stages.at(-1)];
  return make(
    "table", { class: "waterfall" },
    line(first, first.name, 0, "not_found", shown(first.score)),
    ...steps,
    line(last, "With all of these", 0, "found", shown(last.score)),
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
    const verdict = curve.works[at] ? "works" : curve.passes[at] ? "fails another condition" : "not enough";
    output.replaceChildren(
      make("b", {}, `${curve.name}: ${curve.labels[at]}`),
      ` gives ${shown(curve.scores[at], 1)}, `,
      make("b", { class: curve.works[at] ? "works" : "fails" }, verdict),
    );
    input.setAttribute("aria-valuetext", output.textContent);
  };
  input.addEventListener("input", update);
  update();
  const ends = [curve.labels[0], curve.labels.at(-1)].map((label) => make("span", {}, label));
  const axis = make("div", { class: "axis muted", style: `margin-inline:max(0px, ${50 / n}% - 4px)` }, ...ends);
  return make("div", { class: "curve" }, output, picture, input, axis);
}

function option({ facts, stages, curves }, rank) {
  const help = "Each slider moves one step, and keeps the others as advised. Green marks what works.";
  return make(
    "section", { class: "option" },
    make("h4", {}, `Option ${rank + 1} `, make("span", { class: "muted" }, facts)),
    make("p", { class: "muted" }, `What each step adds to ${scoreName}. A dashed line is the cut-off.`),
    waterfall(stages),
    ...(curves.length ? [make("p", { class: "muted help" }, help)] : []),
    ...curves.map(slider),
  );
}

function show(person) {
  const values = columns.map((name, at) => make("div", {}, make("dt", {}, name), make("dd", {}, person.values[at])));
  byId("person").replaceChildren(
    make("h3", {}, `Row ${person.label} `, make("span", { class: "muted" }, person.outcome)),
    ...(person.notice ? [make("h4", {}, "The notice"), make("div", { class: "letter" }, person.notice)] : []),
    ...person.options.map(option),
    make("h4", {}, "Their values"),
    make("dl", { class: "values" }, ...values),
  );
  for (const other of people) other.row.removeAttribute("aria-current");
  person.row.setAttribute("aria-current", "true");
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const status = byId("filter").value;
  for (const person of people) {
    const fits = words.every((word) => person.text.includes(word));
    person.row.hidden = !fits || (status !== "" && status !== person.status);
  }
  const nShown = people.filter((person) => !person.row.hidden).length;
  byId("shown").textContent = `${nShown} of ${people.length} shown`;
}

function sort(button) {
  const heading = button.parentElement;
  const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
  const key = button.dataset.sort;
  // Someone with no option has no cost, and comes last either way.
  const compare = (a, b) => (a[key] === null) - (b[key] === null) || way * ((a[key] > b[key]) - (a[key] < b[key]));
  byId("list").tBodies[0].append(...[...people].sort(compare).map((person) => person.row));
}

people.forEach((person, at) => {
  person.order = at;
  person.row = byId("list").tBodies[0].rows[at];
  person.text = [person.label, person.notice, ...person.values].join(" ").toLowerCase();
  person.row.addEventListener("click", () => {
    show(person);
    byId("person").focus({ preventScroll: true });
    byId("person").scrollIntoView();
  });
});
for (const button of document.querySelectorAll("[data-sort]")) button.addEventListener("click", () => sort(button));
for (const id of ["search", "filter"]) byId(id).addEventListener("input", filter);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
filter();
show(people.find((person) => person.options.length) ?? people[0]);
