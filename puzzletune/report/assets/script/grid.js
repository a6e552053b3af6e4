// The grid of rollouts: its controls, and its usual layout, with a row for each task.

const RUNS_AT_ONCE = 1500;
const ROWS_AT_ONCE = 120;
const PHASES = { run: "Run", test: "Held-out test", search: "Search (training tasks)" };

const changeGrid = (changes, options) => changeView({ at: "rollouts", pages: "", ...changes }, options);
const pagesOf = (view) => Math.max(1, Number.parseInt(view.pages) || 1);
const nameMatches = (task, view) => task.name.toLowerCase().includes(view.find.trim().toLowerCase());

// A layout has `noun`, `total`, `filters` and `columns`, and makes the `items` and each `row`.
// A filter has a `key`, a `label` and a test, `keeps`. A column with a `value` can be sorted by.
function taskLayout(grid) {
  const challengers = grid.arms.filter((arm) => arm.compared);
  const changed = (word, sign) =>
    challengers.map((arm) => ({
      key: `${word}:${arm.name}`,
      label: `Where ${arm.label} did ${word}`,
      keeps: (task) => sign * gainOf(grid, task, arm) > TIE,
    }));
  const armColumns = (arm) => [
    { key: `score:${arm.name}`, label: arm.label, value: (task) => scoreOf(task, arm) },
    arm.compared && {
      key: `gain:${arm.name}`,
      label: "Points",
      title: `Points of ${arm.label} above the baseline`,
      className: "gain",
      value: (task) => gainOf(grid, task, arm),
    },
  ];
  return {
    noun: "task",
    total: grid.tasks.length,
    filters: [
      grid.arms.length > 1 && { key: "differ", label: "Where arms differ", keeps: armsDiffer },
      ...changed("worse", -1),
      ...changed("better", 1),
    ].filter(Boolean),
    columns: [{ key: "task", label: "Task", value: (task) => task.name }, ...grid.arms.flatMap(armColumns)].filter(Boolean),
    items: (view) => grid.tasks.filter((task) => nameMatches(task, view)),
    runs: allRuns,
    row: (task, view) => taskRow(grid, task, view),
  };
}

function taskRow(grid, task, view) {
  const cells = grid.arms.flatMap((arm) => [armCell(task, arm, view), arm.compared && gainCell(gainOf(grid, task, arm))]);
  return make("tr", {}, make("th", { scope: "row" }, task.name), cells);
}

function armCell(task, arm, view) {
  const failures = runsOf(task, arm).filter((run) => run.score !== null && run.outcome !== "passed");
  const classes = [...new Set(failures.map((run) => run.outcome))].join(", ");
  const summary = [task.cells[arm.index]?.text, classes].filter(Boolean).join(" · ");
  return make("td", {}, squares(task, arm, view), make("small", {}, summary));
}

function gainCell(gain) {
  const colour = gain > TIE ? "up" : gain < -TIE ? "down" : "quiet";
  const text = gain === null ? "" : (gain > 0 ? "+" : "") + (100 * gain).toFixed(0);
  return make("td", { className: `gain ${colour}` }, text);
}

function squares(task, arm, view) {
  const isDimmed = (run) => view.show.startsWith("with:") && view.show !== `with:${run.outcome}`;
  const square = (run) =>
    make("button", {
      type: "button",
      className: `run ${kindOf(run)}${isDimmed(run) ? " dimmed" : ""}`,
      tabIndex: -1,
      title: describe(run),
      ariaLabel: `${task.name}, ${arm.label}. ${describe(run)}`,
      onclick: () => changeView({ at: "rollouts", task: task.name, arm: arm.name, run: run.run }),
    });
  return make("span", { className: "runs" }, runsOf(task, arm).map(square));
}

function outcomeFilters(grid, layout, view) {
  const outcomes = new Set(grid.tasks.flatMap(allRuns).map((run) => run.outcome));
  return [...outcomes].sort().map((outcome) => ({
    key: `with:${outcome}`,
    label: `With: ${outcome}`,
    keeps: (item) => layout.runs(item, view).some((run) => run.outcome === outcome),
  }));
}

function drawGrid(asked) {
  const grid = gridOf(asked);
  const layout = grid.name === "search" ? candidateLayout(grid) : taskLayout(grid);
  const everything = { key: "", label: `All ${layout.noun}s`, keeps: () => true };
  const filters = [everything, ...layout.filters, ...outcomeFilters(grid, layout, asked)];
  const filter = filters.find(({ key }) => key === asked.show) ?? everything;
  const column = layout.columns.find(({ key }) => key === asked.sort) ?? layout.columns[0];
  const view = { ...asked, show: filter.key, sort: column.key };

  fillSelect(byId("phase"), grids.map(({ name }) => [name, PHASES[name]]), grid.name);
  fillSelect(byId("outcome"), filters.map(({ key, label }) => [key, label]), filter.key);
  if (byId("find").value !== view.find) byId("find").value = view.find;

  const items = layout.items(view).filter(filter.keeps).sort(orderBy(column, view.order));
  const rows = firstRows(layout, items, view);
  const table = byId("grid");
  table.className = `by-${layout.noun}`;
  table.tHead.replaceChildren(make("tr", {}, layout.columns.map((each, index) => heading(each, index, view))));
  table.tBodies[0].replaceChildren(...rows);
  table.querySelector(".run")?.setAttribute("tabindex", "0");
  byId("shown").textContent = `${rows.length} of ${count(layout.total, layout.noun)}`;
  byId("more").textContent = `Show more ${layout.noun}s`;
  byId("more").hidden = rows.length === items.length;
}

function firstRows(layout, items, view) {
  const rows = [];
  let room = RUNS_AT_ONCE * pagesOf(view);
  for (const item of items.slice(0, ROWS_AT_ONCE * pagesOf(view))) {
    if (room <= 0) break;
    rows.push(layout.row(item, view));
    room -= layout.runs(item, view).length;
  }
  return rows;
}

// Rows without a value come last in either direction.
function orderBy(column, order) {
  const direction = order === "descending" ? -1 : 1;
  return (a, b) => {
    const [x, y] = [a, b].map(column.value);
    if (x === null || y === null) return (x === null) - (y === null);
    return direction * (typeof x === "string" ? x.localeCompare(y, "en", { numeric: true }) : x - y);
  };
}

function heading({ key, label, title = "", className = "", value }, index, view) {
  if (!value) return make("th", { scope: "col" }, label);
  const order = key === view.sort ? (view.order === "descending" ? "descending" : "ascending") : null;
  const descendNext = order ? order === "ascending" : index > 0;
  const onclick = () => changeGrid({ sort: key, order: descendNext ? "descending" : "" });
  const button = make("button", { type: "button", id: `sort-${index}`, title, ariaLabel: title || null, onclick }, label);
  return make("th", { scope: "col", className, ariaSort: order }, button);
}

// The grid is one stop for Tab, and the arrow keys move within it.
function moveInGrid(event) {
  if (!event.target.matches(".run") || event.altKey || event.metaKey) return;
  const row = event.target.closest("tr");
  const squaresIn = (parent) => [...(parent?.querySelectorAll(".run") ?? [])];
  const index = squaresIn(row).indexOf(event.target);
  const nearest = (other) => squaresIn(other)[index] ?? squaresIn(other).at(-1);
  const next = {
    ArrowLeft: squaresIn(row)[index - 1],
    ArrowRight: squaresIn(row)[index + 1],
    ArrowUp: nearest(row.previousElementSibling),
    ArrowDown: nearest(row.nextElementSibling),
  }[event.key];
  if (!next) return;
  event.preventDefault();
  byId("grid").querySelector('.run[tabindex="0"]').tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

function connectGrid() {
  byId("phase-choice").hidden = grids[0].name === "run";
  byId("phase").onchange = (event) => changeGrid({ ...cleared(GRID_KEYS), phase: event.target.value });
  byId("outcome").onchange = (event) => changeGrid({ show: event.target.value });
  // A whole search term is one step for Back, however many keys it took.
  byId("find").oninput = ({ target }) =>
    changeGrid({ find: target.value }, { replace: Boolean(currentView().find && target.value) });
  byId("more").onclick = () => changeGrid({ pages: pagesOf(currentView()) + 1 }, { replace: true });
  byId("grid").onkeydown = moveInGrid;
}
