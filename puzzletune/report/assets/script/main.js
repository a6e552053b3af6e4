// Draws the page from its address, and connects the controls that are outside the grid.

let drawnGrid = null;

function draw() {
  if (!grids.length) return;
  const view = currentView();
  // An unchanged grid keeps its elements, so that closing a rollout returns the focus to its square.
  const wanted = JSON.stringify(GRID_KEYS.map((key) => view[key]));
  keepingFocus(() => {
    if (wanted !== drawnGrid) drawGrid(view);
    drawRollout(view);
  });
  drawnGrid = wanted;
}

function reveal(id) {
  const target = id && byId(id);
  if (!target) return;
  for (let each = target; each; each = each.parentElement) {
    if (each.matches("details")) each.open = true;
  }
  target.scrollIntoView();
}

// A link changes only the parts of the view that it names, so a filter survives it.
function followLink(event) {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = viewIn(link.getAttribute("href"));
  changeView("phase" in changes && gridOf(changes) !== gridOf(currentView()) ? { ...cleared(GRID_KEYS), ...changes } : changes);
  reveal(changes.at);
}

async function copyPrompt(button) {
  const prompt = button.closest(".prompt").querySelector("code");
  try {
    await navigator.clipboard.writeText(prompt.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that come over plain HTTP.
    getSelection().selectAllChildren(prompt);
    button.textContent = "Selected: press Ctrl-C";
  }
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

byId("theme").onclick = switchTheme;
for (const button of document.querySelectorAll(".copy")) {
  button.onclick = () => copyPrompt(button);
  button.onblur = () => (button.textContent = "Copy");
}
if (grids.length) {
  connectGrid();
  connectRollout();
}
addEventListener("click", followLink);
addEventListener("viewchange", draw);
addEventListener("hashchange", ({ oldURL }) => {
  draw();
  if (currentView().at !== viewIn(new URL(oldURL).hash).at) reveal(currentView().at);
});
draw();
reveal(currentView().at);
