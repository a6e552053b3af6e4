"use strict";
// Text from a rollout reaches the page only through `make`, as text nodes.

const RUNS_AT_ONCE = 1500;
const TASKS_AT_ONCE = 120;
const TIE = 0.01 + 1e-9;
const PHASES = { run: "Run", test: "Held-out test", search: "Search (training tasks)" };

const byId = (id) => document.getElementById(id);
const { redacted, grids } = JSON.parse(byId("grids").textContent);
const state = { grid: grids[0], sort: "task", descending: false, pages: 1 };
let traces = null; // Parsed when first needed: it is most of the file.

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function kindOf(run) {
  if (run.score === null) return "unscored";
  if (run.outcome === "passed") return "passed";
  return run.score > 0 ? "partial" : "failed";
}

function describe(run) {
  const share = kindOf(run) === "partial" ? `, score ${(100 * run.score).toFixed(1)}%` : "";
  return `Run ${run.run}: ${run.outcome}${share}`;
}

function gain(task) {
  const [before, after] = task.cells.map((cell) => cell.score);
  return before === null || after === null ? null : after - before;
}

function armsDiffer(task) {
  const scores = task.cells.map((cell) => cell.score).filter((score) => score !== null);
  return Math.max(...scores) - Math.min(...scores) > TIE;
}

const runsOf = (task) => task.cells.flatMap((cell) => cell.runs);

// The grid

function choosePhase(grid) {
  Object.assign(state, { grid, sort: "task", descending: false, pages: 1 });
  const outcomes = new Set(grid.tasks.flatMap(runsOf).map((run) => run.outcome));
  byId("outcome").replaceChildren(
    new Option("All tasks", "all"),
    ...(grid.arms.length > 1 ? [new Option("Where arms differ", "differ")] : []),
    ...[...outcomes].sort().map((outcome) => new Option(`With: ${outcome}`, `is ${outcome}`)),
  );
  const columns = [["task", "Task"], ...grid.arms.entries()];
  if (grid.arms.length === 2) columns.push(["gain", "Points"]);
  byId("grid").tHead.replaceChildren(make("tr", {}, columns.map(heading)));
  drawGrid();
}

function heading([key, name]) {
  const cell = make("th", { scope: "col", ariaSort: key === state.sort ? "ascending" : null });
  function onclick() {
    state.descending = state.sort === key ? !state.descending : key !== "task";
    state.sort = key;
    for (const other of cell.parentNode.children) other.ariaSort = null;
    cell.ariaSort = state.descending ? "descending" : "ascending";
    drawGrid();
  }
  cell.append(make("button", { type: "button", onclick }, name));
  return cell;
}

function inOrder(a, b) {
  const direction = state.descending ? -1 : 1;
  if (state.sort === "task") return direction * a.name.localeCompare(b.name, "en", { numeric: true });
  const [x, y] = [a, b].map((task) => (state.sort === "gain" ? gain(task) : task.cells[state.sort].score));
  return x === null || y === null ? (x === null) - (y === null) : direction * (x - y);
}

const hasChosenOutcome = (run) => byId("outcome").value === `is ${run.outcome}`;

function isWanted(task) {
  const choice = byId("outcome").value;
  if (!task.name.toLowerCase().includes(byId("find").value.trim().toLowerCase())) return false;
  return choice === "all" || (choice === "differ" ? armsDiffer(task) : runsOf(task).some(hasChosenOutcome));
}

function drawGrid() {
  const wanted = state.grid.tasks.filter(isWanted).sort(inOrder);
  const rows = [];
  let room = RUNS_AT_ONCE * state.pages;
  for (const task of wanted.slice(0, TASKS_AT_ONCE * state.pages)) {
    if (room <= 0) break;
    rows.push(taskRow(task));
    room -= runsOf(task).length;
  }
  byId("grid").tBodies[0].replaceChildren(...rows);
  byId("grid").querySelector(".run")?.setAttribute("tabindex", "0");
  byId("shown").textContent = `${rows.length} of ${state.grid.tasks.length} tasks`;
  byId("more").hidden = rows.length === wanted.length;
}

function taskRow(task) {
  const row = make("tr", {}, make("th", { scope: "row" }, task.name));
  task.cells.forEach((cell, arm) => {
    const failures = cell.runs.filter((run) => run.score !== null && run.outcome !== "passed");
    const classes = [...new Set(failures.map((run) => run.outcome))].join(", ");
    const squares = make("span", { className: "runs" }, cell.runs.map((run) => square(task, arm, run)));
    const remark = make("small", {}, [cell.text, classes].filter(Boolean).join(" · "));
    row.append(make("td", {}, squares, remark));
  });
  if (task.cells.length === 2) {
    const change = gain(task);
    const className = change > TIE ? "up" : change < -TIE ? "down" : "quiet";
    const text = change === null ? "" : (change > 0 ? "+" : "") + (100 * change).toFixed(0);
    row.append(make("td", { className }, text));
  }
  return row;
}

function square(task, arm, run) {
  const dimmed = byId("outcome").value.startsWith("is ") && !hasChosenOutcome(run);
  return make("button", {
    type: "button",
    className: `run ${kindOf(run)}${dimmed ? " dimmed" : ""}`,
    tabIndex: -1,
    title: describe(run),
    ariaLabel: `${task.name}, ${state.grid.arms[arm]}. ${describe(run)}`,
    onclick: () => openRollout(task, arm, run),
  });
}

// The grid is one stop for Tab, and the arrow keys move within it.
function moveInGrid(event) {
  if (!event.target.matches(".run")) return;
  const row = event.target.closest("tr");
  const squares = (parent) => [...(parent?.querySelectorAll(".run") ?? [])];
  const index = squares(row).indexOf(event.target);
  const nearest = (other) => squares(other)[index] ?? squares(other).at(-1);
  const next = {
    ArrowLeft: squares(row)[index - 1],
    ArrowRight: squares(row)[index + 1],
    ArrowUp: nearest(row.previousElementSibling),
    ArrowDown: nearest(row.nextElementSibling),
  }[event.key];
  if (!next) return;
  event.preventDefault();
  byId("grid").querySelector('.run[tabindex="0"]').tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

// The rollout view

function openRollout(task, arm, run) {
  traces ??= JSON.parse(byId("traces").textContent);
  const partner = task.cells.findIndex((cell, index) => index !== arm && cell.runs.length);
  const arms = partner < 0 ? [arm] : [arm, partner].sort((a, b) => a - b);
  const statement = Object.hasOwn(traces.statements, task.name) && traces.statements[task.name];
  byId("view-title").textContent = task.name;
  byId("view-body").replaceChildren(
    statement
      ? make("details", { open: statement.length < 1500 }, make("summary", {}, "Statement"), prose(statement))
      : "",
    make("div", { className: "columns" }, arms.map((each) => side(task, each, run.run, each === arm))),
  );
  byId("view").showModal();
  byId("view").scrollTop = 0;
}

function side(task, arm, number, clicked) {
  const { runs } = task.cells[arm];
  const body = make("div");
  const choice = make("select", { ariaLabel: "Run" }, runs.map((run) => new Option(describe(run))));
  choice.selectedIndex = Math.max(0, runs.findIndex((run) => run.run === number));
  choice.onchange = () => body.replaceChildren(...rolloutParts(runs[choice.selectedIndex]));
  choice.onchange();
  const head = make("div", { className: "side-head" }, make("h3", {}, state.grid.arms[arm]), choice);
  return make("article", { className: clicked ? "card clicked" : "card" }, head, body);
}

const prose = (text) => make("pre", { className: "prose" }, text);
const remark = (text) => make("p", { className: "quiet" }, text);
const titled = (title, content) => [make("h4", {}, title), content];
const pairs = (entries) =>
  make("dl", { className: "pairs" }, entries.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));

function rolloutParts(run) {
  const trace = traces.rollouts[run.id];
  const feedback = trace?.feedback ?? run.feedback;
  const parts = [
    make("p", { className: "outcome" }, make("span", { className: `run ${kindOf(run)}` }), describe(run)),
    remark(run.facts),
  ];
  if (run.expected !== null) parts.push(pairs([["Answer", run.answer ?? "(none)"], ["Key", run.expected]]));
  if (feedback) parts.push(...titled("Feedback", prose(feedback)));
  if (!trace) {
    const why = redacted ? "Texts and traces are left out of this report." : "This trace is in the results folder only.";
    return [...parts, remark(why)];
  }
  if (trace.milestones.length) parts.push(...titled("Milestones", pairs(trace.milestones.map(milestone))));
  if (trace.details.length) parts.push(...titled("Details", pairs(trace.details)));
  const steps = make("ol", { className: "steps" }, trace.steps.map(step));
  return [...parts, ...titled("Steps", trace.steps.length ? steps : remark("None is stored, or the trace is too large."))];
}

function milestone([description, value, reached]) {
  const status = reached === null ? "Not checked" : reached ? "Reached" : "Missed";
  return [status, value ? `${description} (${value})` : description];
}

function step({ number, thought, command, output, exit }) {
  return make(
    "li",
    { value: number },
    thought && prose(thought),
    command === null ? remark("No usable command.") : make("pre", { className: "command" }, command),
    output && make("pre", { className: "output" }, output),
    exit && make("p", { className: "down" }, typeof exit === "number" ? `exit code ${exit}` : exit),
  );
}

// Wiring

byId("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};
byId("close").onclick = () => byId("view").close();
byId("view").onclick = (event) => {
  if (event.target === byId("view")) byId("view").close();
};
for (const link of document.querySelectorAll(".tree a")) {
  link.onclick = () => {
    document.querySelector(link.getAttribute("href")).open = true;
  };
}
if (grids.length) {
  byId("phase").append(...grids.map((grid) => new Option(PHASES[grid.name])));
  byId("phase-choice").hidden = grids[0].name === "run";
  byId("phase").onchange = () => choosePhase(grids[byId("phase").selectedIndex]);
  byId("find").oninput = byId("outcome").onchange = drawGrid;
  byId("more").onclick = () => {
    state.pages += 1;
    drawGrid();
  };
  byId("grid").onkeydown = moveInGrid;
  choosePhase(grids[0]);
}
