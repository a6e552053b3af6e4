// The grid's layout for a search. Most candidates ran on only a few tasks, so each gets a row
// that lists those, and the winner's row comes first.

function candidateLayout(grid) {
  const tasksOf = (arm, view) => grid.tasks.filter((task) => runsOf(task, arm).length && nameMatches(task, view));
  const runs = (arm, view = { find: "" }) => tasksOf(arm, view).flatMap((task) => runsOf(task, arm));
  const fates = [
    { key: "kept", label: "Kept", keeps: (arm) => !arm.dropped },
    { key: "dropped", label: "Dropped", keeps: (arm) => arm.dropped },
  ];
  return {
    noun: "candidate",
    total: grid.arms.filter((arm) => runs(arm).length).length,
    filters: grid.arms.some((arm) => arm.dropped) ? fates : [],
    columns: [
      { key: "rank", label: "Candidate", title: "Candidates, the best first", value: (arm) => arm.index },
      { key: "rollouts", label: "Rollouts", value: (arm) => runs(arm).length },
    ],
    items: (view) => grid.arms.filter((arm) => tasksOf(arm, view).length),
    runs,
    row: (arm, view) => candidateRow(arm, tasksOf(arm, view), view),
  };
}

function candidateRow(arm, tasks, view) {
  const anchor = `candidate-${arm.name}`;
  const name = byId(anchor) ? make("a", { href: `#${new URLSearchParams({ at: anchor })}` }, arm.label) : arm.label;
  const about = make(
    "th",
    { scope: "row" },
    name,
    arm.dropped && make("span", { className: "tag dropped" }, "dropped"),
    arm.change && make("div", {}, arm.change),
    make("small", {}, arm.decision),
  );
  const tried = tasks.map((task) => make("span", { className: "tried" }, squares(task, arm, view), make("small", {}, task.name)));
  return make("tr", {}, about, make("td", {}, make("div", { className: "tried-tasks" }, tried)));
}
