// Search and neighbours for the follows graph. Names and requests enter the page only as text nodes.
"use strict";

const LISTED_MATCHES = 20;
const ROWS_AT_FIRST = 6;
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

function side(title, { strongest, tools: count }, sessions) {
  const side = element("div", "side folded", element("h3", "", title));
  if (count === 0) {
    side.append(element("p", "note", "Nothing."));
    return side;
  }
  const rows = strongest.map(([index, together, steps], at) => {
    const figures = [`${figure(together)} of ${figure(sessions)}`, figure(steps)];
    const cells = figures.map((text) => element("td", "figure", text));
    const row = element("tr", "", element("td", "", toolButton(index)), ...cells);
    row.hidden = at >= ROWS_AT_FIRST;
    return row;
  });
  const headings = [element("th", "", "Tool"), element("th", "figure", "Sessions"), element("th", "figure", "Steps")];
  side.append(element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows)));
  const isCut = count > rows.length;
  if (rows.length > ROWS_AT_FIRST) {
    side.append(element("button", "unfold", isCut ? `Show ${rows.length}` : `Show all ${count}`));
  }
  if (isCut) side.append(element("span", "note", ` of ${figure(count)} tools`));
  return side;
}

function describe(index) {
  const { name, tokens, sessions, calls, failures, requests = [], before, after } = tools[index];
  const facts = calls
    ? [`Sessions: ${figure(sessions)}`, `Calls: ${figure(calls)}`, `Failed: ${figure(failures)}`]
    : ["Never called"];
  if (tokens !== null) facts.push(`Tokens: ${figure(tokens)}`);
  const subject = element(
    "div",
    "subject",
    element("h3", "", name),
    element("p", "note", facts.join(" · ")),
    ...requests.map((request) => element("blockquote", "", request)),
  );
  subject.tabIndex = -1;
  const sides = calls ? [side("Called before", before, sessions), side("Called after", after, sessions)] : [];
  byId("neighbours").replaceChildren(subject, ...sides);
  return subject;
}

// The button goes, so the focus moves to the first row that it has shown.
function unfold(button) {
  const rows = [...button.closest(".folded").querySelectorAll("tr[hidden]")];
  for (const row of rows) row.hidden = false;
  rows[0].tabIndex = -1;
  rows[0].focus();
  button.replaceWith(element("span", "note", `Showing ${figure(rows[0].parentElement.rows.length)}`));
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
  describe(index).focus({ preventScroll: true });
  byId("neighbours").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function search() {
  const typed = byId("search").value.trim();
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  // The exact name comes first, then the same in another case, then the same on a server.
  const closeness = (index) => {
    const [name, lower] = [tools[index].name, typed.toLowerCase()];
    return [name.toLowerCase().endsWith(`__${lower}`), name.toLowerCase() === lower, name === typed].lastIndexOf(true);
  };
  const fits = (index) => words.every((word) => tools[index].name.toLowerCase().includes(word));
  matches = words.length ? [...tools.keys()].filter(fits).sort((a, b) => closeness(b) - closeness(a)) : null;
  const listed = (matches ?? []).slice(0, LISTED_MATCHES);
  const rest = (matches?.length ?? 0) - listed.length;
  const note = matches?.length === 0 ? "No tool matches." : rest > 0 ? `and ${figure(rest)} more` : "";
  byId("matches").replaceChildren(...listed.map(toolButton), note);
  choose(null);
}

function activate({ target }) {
  if (target.matches(".unfold")) return unfold(target);
  const { tool, name } = target.closest(".node, .tool")?.dataset ?? {};
  const index = tool === undefined ? tools.findIndex((other) => other.name === name) : Number(tool);
  if (index >= 0) choose(index);
  else if (target.closest("#graph svg")) choose(null);
}

document.addEventListener("click", activate);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose(null);
  else if (event.key === "Enter" && event.target.id === "search" && matches?.length) choose(matches[0]);
  else if (["Enter", " "].includes(event.key) && event.target.matches(".node")) {
    // Space would scroll the page.
    event.preventDefault();
    activate(event);
  }
});
byId("search").addEventListener("input", search);
byId("strength")?.addEventListener("input", highlight);
describe(0);
