// The search, and the panel of the chosen tool. Names and requests enter the page only as text nodes.
"use strict";

const LISTED_MATCHES = 20;
const ROWS_AT_FIRST = 5;
const ADDRESS = "#tool=";
const byId = (id) => document.getElementById(id);
const tools = JSON.parse(byId("tools").textContent);
const [field, panel] = [byId("search"), byId("neighbours")];
const nodes = [...document.querySelectorAll(".node")];
const edges = [...document.querySelectorAll(".edge")];
const ends = (edge) => [Number(edge.dataset.before), Number(edge.dataset.after)];
const figure = (value) => value.toLocaleString("en");
let chosen = null;
let matches = null;
// What had the focus before the panel took it.
let opener = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const note = (...children) => element("p", "note", ...children);
const placeOf = (name) => tools.findIndex((tool) => tool.name === name && !tool.isBuiltIn);

function toolButton(index) {
  const { name, isBuiltIn } = tools[index];
  if (isBuiltIn) return element("span", "", `${name} (built in)`);
  const button = element("button", "tool", name);
  button.dataset.tool = index;
  return button;
}

function side(title, { rows: neighbours, tools: count }, columns, whyEmpty) {
  const box = element("div", "side folded", element("h3", "", title));
  if (count === 0) {
    box.append(note(whyEmpty));
    return box;
  }
  const rows = neighbours.map(([index, ...figures], at) => {
    const cells = figures.map((value) => element("td", "figure", figure(value)));
    const row = element("tr", "", element("td", "", toolButton(index)), ...cells);
    row.hidden = at >= ROWS_AT_FIRST;
    return row;
  });
  const headings = [element("th", "", "Tool"), ...columns.map((column) => element("th", "figure", column))];
  box.append(
    element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows)),
  );
  const isCut = count > rows.length;
  if (rows.length > ROWS_AT_FIRST) {
    box.append(element("button", "unfold", isCut ? `Show ${rows.length}` : `Show all ${count}`));
  }
  if (isCut) box.append(element("span", "note", ` of ${figure(count)} tools`));
  return box;
}

function aroundWorkingCalls([before, after]) {
  const columns = ["Count", "Share", "Sessions"];
  return element(
    "div",
    "sides worked",
    side("Called before", before, columns, "No call that worked came before one of its own."),
    side("Called after", after, columns, "No call that worked came after one of its own."),
    note(
      "Count is pairs of calls that worked, in one step and the next, so two calls followed by three count as six. ",
      "Share is the row's part of all the counts on its side. Under “Called after” it is the score of ",
      element("code", "", "toolcue next"),
      ". Sessions is how many had the pair at all.",
    ),
  );
}

function aroundFailedCalls([before, after]) {
  const columns = ["Failed calls"];
  return element(
    "div",
    "sides failed",
    side("Before it failed", before, columns, "No earlier step is recorded."),
    side("After it failed", after, columns, "No later step is recorded."),
    note(
      "How many of its failed calls had each tool in the step before, and in the step after. ",
      element("code", "", "toolcue next"),
      " leaves failed calls out.",
    ),
  );
}

function describe({ name, tokens, sessions, calls, failures = 0, requests = [], worked, failed }) {
  const facts = calls
    ? [
        `Sessions: ${figure(sessions)}`,
        `Calls: ${figure(calls)}`,
        `Failed: ${failures === calls ? "all" : figure(failures)}`,
      ]
    : ["Never called"];
  if (tokens !== null) facts.push(`Tokens: ${figure(tokens)}`);
  const close = element("button", "close", "Close (Esc)");
  const subject = element("div", "subject", element("h3", "", name), note(facts.join(" · ")), close);
  subject.tabIndex = -1;
  panel.replaceChildren(subject, ...requests.map((request) => element("blockquote", "", request)));
  if (calls > failures) panel.append(aroundWorkingCalls(worked));
  if (failures > 0) panel.append(aroundFailedCalls(failed));
  panel.scrollTop = 0;
  subject.focus({ preventScroll: true });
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

function show(index) {
  if (index === chosen) return;
  const hadFocus = panel.contains(document.activeElement);
  if (!hadFocus) opener = document.activeElement;
  chosen = index;
  panel.hidden = index === null;
  highlight();
  if (index !== null) describe(tools[index]);
  else if (hadFocus) opener?.focus({ preventScroll: true });
}

// Each choice is an entry in the browser's history, so that Back undoes it. An empty fragment would scroll to the top.
function choose(index) {
  if (index === chosen) return panel.querySelector(".subject")?.focus({ preventScroll: true });
  location.hash = ADDRESS + (index === null ? "" : encodeURIComponent(tools[index].name));
  show(index);
}

function followAddress() {
  const index = placeOf(new URLSearchParams(location.hash.slice(1)).get("tool"));
  show(index < 0 ? null : index);
}

// Case and separators do not count, so that read-file, read_file and readFile find each other.
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const letters = tools.map(({ name }) => wordsOf(name).join(""));

function matchesOf(typed) {
  const words = wordsOf(typed);
  const phrase = words.join("");
  const fits = (index) =>
    phrase ? words.every((word) => letters[index].includes(word)) : tools[index].name.includes(typed);
  // The exact name comes first, then the same spelt otherwise, then the same on a server, then the words in order.
  const closeness = (index) => {
    const own = letters[index];
    return [
      own.includes(phrase),
      own.endsWith(phrase),
      own === phrase,
      tools[index].name === typed,
    ].lastIndexOf(true);
  };
  return [...tools.keys()]
    .filter((index) => !tools[index].isBuiltIn && fits(index))
    .toSorted((a, b) => closeness(b) - closeness(a));
}

function search() {
  const typed = field.value.trim();
  matches = typed ? matchesOf(typed) : null;
  const listed = (matches ?? []).slice(0, LISTED_MATCHES);
  const rest = (matches?.length ?? 0) - listed.length;
  byId("matches").replaceChildren(...listed.map(toolButton));
  if (matches?.length === 0) byId("matches").append("No tool matches.");
  if (rest > 0) byId("matches").append(`and ${figure(rest)} more`);
  highlight();
}

// The list goes, so a match that has the focus hands it back to the field.
function endSearch() {
  if (byId("matches").contains(document.activeElement)) field.focus();
  matches = null;
  byId("matches").replaceChildren();
  highlight();
}

function activate({ target }) {
  if (target.matches(".unfold")) return unfold(target);
  const { tool, name } = target.closest(".node, .tool, .dot")?.dataset ?? {};
  const index = tool === undefined ? placeOf(name) : Number(tool);
  if (index >= 0) {
    endSearch();
    choose(index);
  } else if (target.closest("#graph svg, .close")) choose(null);
}

function moveInSearch(by) {
  const stops = [field, ...byId("matches").children];
  stops[stops.indexOf(document.activeElement) + by]?.focus();
}

// Returns what a key does here, if anything.
function actionOf({ key, target }) {
  if (key === "Escape") return matches ? endSearch : () => choose(null);
  if (key === "/" && target !== field) {
    return () => {
      field.focus();
      field.select();
    };
  }
  if (key === "Enter" && target === field) {
    return () => {
      search();
      byId("matches").firstElementChild?.click();
    };
  }
  if (target.closest("#finder") && ["ArrowDown", "ArrowUp"].includes(key))
    return () => moveInSearch(key === "ArrowDown" ? 1 : -1);
  if (["Enter", " "].includes(key) && target.matches(".node")) return () => activate({ target });
}

document.addEventListener("click", activate);
document.addEventListener("keydown", (event) => {
  const action = event.isComposing || event.metaKey || event.ctrlKey ? undefined : actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
for (const kind of ["focusin", "pointerdown"]) {
  document.addEventListener(kind, ({ target }) => matches && !target.closest("#finder") && endSearch());
}
field.addEventListener("input", search);
byId("strength")?.addEventListener("input", highlight);
window.addEventListener("hashchange", followAddress);
followAddress();
