// Search and neighbours for the follows graph. Names and requests enter the page only as text nodes.
"use strict";

const LISTED_MATCHES = 20;
const byId = (id) => document.getElementById(id);
const tools = JSON.parse(byId("tools").textContent);
const nodes = [...document.querySelectorAll(".node")];
const edges = [...document.querySelectorAll(".edge")];
const ends = (edge) => [Number(edge.dataset.before), Number(edge.dataset.after)];
const figure = (value) => value.toLocaleString("en");
let chosen = null;
let matches = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function toolButton(index) {
  const button = element("button", "tool", tools[index].name);
  button.dataset.tool = index;
  return button;
}

function side(title, { strongest, tools: count, total }) {
  const rows = strongest.map(([index, times]) => {
    const share = element("span", "share joint", `${Math.round((100 * times) / total)}%`);
    return element("tr", "", element("td", "", toolButton(index)), element("td", "figure", figure(times), share));
  });
  const rest = count - strongest.length;
  const note = count === 0 ? "Nothing." : rest > 0 ? `And ${figure(rest)} more.` : "";
  const table = element("table", "", element("tbody", "", ...rows));
  return element("div", "", element("h3", "", title), element("div", "side", table, element("p", "note", note)));
}

function describe(index) {
  const { name, calls, failures, requests, before, after } = tools[index];
  const subject = element(
    "div",
    "subject",
    element("h3", "", name),
    element("p", "note", `Calls: ${figure(calls)} · Failed: ${figure(failures)}`),
    ...requests.map((request) => element("blockquote", "", request)),
  );
  byId("neighbours").replaceChildren(side("Called before", before), subject, side("Called after", after));
}

function highlight() {
  const drawn = edges.slice(0, Number(byId("strength")?.value ?? edges.length));
  const linked = new Set(drawn.flatMap(ends));
  const touching = drawn.filter((edge) => ends(edge).includes(chosen));
  const lit = touching.length ? new Set(touching.flatMap(ends)) : matches && new Set(matches);
  for (const edge of edges) {
    edge.classList.toggle("gone", !drawn.includes(edge));
    edge.classList.toggle("chosen", touching.includes(edge));
    edge.classList.toggle("faint", lit !== null && !touching.includes(edge));
  }
  for (const node of nodes) {
    const index = Number(node.dataset.tool);
    node.classList.toggle("gone", !linked.has(index));
    node.classList.toggle("chosen", index === chosen);
    node.classList.toggle("faint", lit !== null && !lit.has(index));
  }
}

function choose(index) {
  chosen = index;
  highlight();
  if (index === null) return;
  describe(index);
  byId("neighbours").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (index) => words.every((word) => tools[index].name.toLowerCase().includes(word));
  matches = words.length ? [...tools.keys()].filter(fits) : null;
  const listed = (matches ?? []).slice(0, LISTED_MATCHES);
  const rest = (matches?.length ?? 0) - listed.length;
  const note = matches?.length === 0 ? "No tool matches." : rest > 0 ? `and ${figure(rest)} more` : "";
  byId("matches").replaceChildren(...listed.map(toolButton), note);
  choose(null);
}

function activate({ target }) {
  const { tool, name } = target.closest(".node, .tool")?.dataset ?? {};
  const index = tool === undefined ? tools.findIndex((other) => other.name === name) : Number(tool);
  if (index >= 0) choose(index);
  else if (target.closest("#graph svg")) choose(null);
}

document.addEventListener("click", activate);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose(null);
  else if (event.key === "Enter" && event.target.matches(".node")) activate(event);
  else if (event.key === "Enter" && event.target.id === "search" && matches?.length) choose(matches[0]);
});
byId("search").addEventListener("input", search);
byId("strength")?.addEventListener("input", highlight);
describe(0);
