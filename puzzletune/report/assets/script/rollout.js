// The dialog that shows a rollout beside another of the same task.

// No arm can have this name, since an arm's name is also a folder's.
const NOTHING = "/";

const closeRollout = () => changeView(cleared(ROLLOUT_KEYS));

// The nearest ancestor that ran the task. For the baseline, the first other arm that did.
function usualPartner(grid, arm, tried) {
  const seen = new Set([arm]);
  let ancestor = armNamed(grid, arm.parent);
  while (ancestor && !seen.has(ancestor)) {
    if (tried.includes(ancestor)) return ancestor;
    seen.add(ancestor);
    ancestor = armNamed(grid, ancestor.parent);
  }
  return tried.find((other) => other !== arm);
}

// If the address names no run, the one that best shows how the arm differs from the other.
function chosenRun(task, arm, other, number) {
  const runs = runsOf(task, arm);
  const sign = other && scoreOf(task, arm) < scoreOf(task, other) ? 1 : -1;
  const telling = runs.toSorted((a, b) => (a.score === null) - (b.score === null) || sign * (a.score - b.score));
  return runs.find((run) => String(run.run) === number) ?? telling[0];
}

function drawRollout(view) {
  const dialog = byId("view");
  const grid = gridOf(view);
  const task = grid.tasks.find(({ name }) => name === view.task);
  if (!task) return dialog.close();

  const tried = grid.arms.filter((each) => runsOf(task, each).length);
  const arm = tried.find(({ name }) => name === view.arm) ?? tried[0];
  const named = tried.find(({ name }) => name === view.beside);
  const partner = view.beside === NOTHING ? undefined : (named ?? usualPartner(grid, arm, tried));
  const run = chosenRun(task, arm, partner, view.run);
  const sides = [side(task, arm, run, "run")];
  if (partner) {
    const another = runsOf(task, arm).find((each) => each !== run) ?? run;
    const number = view.besideRun || (partner === arm ? String(another.run) : view.run);
    sides.unshift(side(task, partner, chosenRun(task, partner, arm, number), "besideRun"));
    if (partner.parent === arm.name) sides.reverse();
  }

  const label = (each) => each.label + (each === arm ? " (another run)" : grid.name === "search" && each.name === arm.parent ? " (parent)" : "");
  const others = tried.filter((each) => each !== arm || runsOf(task, arm).length > 1);
  const choices = [[NOTHING, "Nothing"], ...others.map((each) => [each.name, label(each)])];
  fillSelect(byId("beside"), choices, partner?.name);
  byId("beside-choice").hidden = !others.length;
  byId("view-title").textContent = task.name;
  byId("view-body").replaceChildren(statementOf(task), make("div", { className: "columns" }, sides));
  if (!dialog.open) {
    dialog.showModal();
    dialog.scrollTop = 0;
  }
}

function statementOf(task) {
  const { statements } = traces();
  const text = Object.hasOwn(statements, task.name) && statements[task.name];
  return text ? folded("Statement", text.length < 1500, verbatim(text)) : "";
}

// `key` is the part of the address that holds this side's run.
function side(task, arm, run, key) {
  const onchange = ({ target }) => changeView({ [key]: target.value }, { replace: true });
  const choice = make("select", { id: `choose-${key}`, ariaLabel: "Run", onchange });
  fillSelect(choice, runsOf(task, arm).map((each) => [each.run, describe(each)]), run.run);
  const head = make("div", { className: "side-head" }, make("h3", {}, arm.label), choice);
  const className = key === "run" ? "card clicked" : "card";
  return make("article", { className }, head, arm.change && remark(arm.change), rolloutParts(run));
}

function connectRollout() {
  const dialog = byId("view");
  byId("beside").onchange = ({ target }) => changeView({ beside: target.value, besideRun: "" }, { replace: true });
  byId("close").onclick = closeRollout;
  dialog.oncancel = closeRollout;
  dialog.onclick = (event) => {
    if (event.target === dialog) closeRollout();
  };
}
