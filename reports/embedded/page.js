// The summary, the run's record, and the wiring of address and keys.
function drawSummary() {
  const tile = (tone, count, label, href) => h(`a.tile.${count ? tone : "none"}`, { href }, h("b", grouped(count)), label);
  document.title = `strideck: ${digest.headline}`;
  fill(byId("headline"), [digest.headline, h("small", digest.totals)]);
  if (report.run.complete !== true)
    byId("headline").after(h("p.banner", "This run is incomplete: it was stopped, a device failed, or a shard is missing."));
  fill(byId("tiles"), [
    STATUSES.map((status) => tile(status, findings.filter((f) => f.status === status).length, words(status), linkTo({ status }))),
    tile("passed", report.summary.passed, "cases passed", "#coverage"),
    tile("skipped", report.summary.skipped, "cases skipped", "#coverage"),
    tile("skipped", digest.untested.length, "targets untested", "#coverage"),
  ]);
}

function drawRun() {
  const run = report.run;
  const facts = [run.version, run.started, run.preset, run.seed, run.shards?.count ?? 1].map(text);
  const machines = list(run.devices).map((d) =>
    [`${text(d.backend)}:${text(d.index)}`, text(d.name), text(d.driver), `${(number(d.memory) / 2 ** 30).toFixed(1)} GiB`]);
  const sources = h("details", h("summary", "Targets and the hashes of their sources"));
  sources.addEventListener("toggle", () => sources.append(table(["Target", "Op", "Origin", "Source hash", "Numerics"],
    list(run.targets).map((t) => [text(t.name), text(t.op), text(t.origin), code(t.source_hash), code(t.numerics)]))), { once: true });
  byId("run").append(copyable(run.command), table(["Version", "Started", "Preset", "Seed", "Shards"], [facts]),
    h("h4", "Devices"), table(["Device", "Name", "Driver", "Memory"], machines), sources);
}

function followAddress(isFirst) {
  const isSection = location.hash.length > 1 && !location.hash.includes("=");
  if (isSection && !isFirst) return;
  const state = new URLSearchParams(location.hash.slice(1));
  const changed = FILTERS.some((key) => byId(key).value !== (state.get(key) ?? ""));
  for (const key of FILTERS) byId(key).value = state.get(key) ?? "";
  if (changed || isFirst) applyFilters();
  choose(state.get("finding"));
  if (!isFirst && byId("findings").getBoundingClientRect().top < 0) byId("findings").scrollIntoView();
}

function onFilter() {
  history.replaceState(null, "", linkTo(filterState()));
  applyFilters();
  choose();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const arrows = byId("list").contains(event.target) ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const by = { j: 1, k: -1, ...arrows }[event.key];
  if (by) step(by);
  else if (event.key === "/") byId("search").focus();
  else return;
  event.preventDefault();
}

byId("theme").onclick = () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
};
byId("clear").onclick = () => {
  for (const key of FILTERS) byId(key).value = "";
  onFilter();
};
byId("more").onclick = () => listUpTo(view.listed + 5 * PAGE);
for (const key of FILTERS) byId(key).oninput = onFilter;
for (const id of ["filters", "side"]) byId(id).hidden = findings.length === 0;
addEventListener("hashchange", () => followAddress(false));
addEventListener("keydown", onKey);
addEventListener("resize", () => view.chosen && !byId("detail").querySelector("details[open]") && drawChosen());

FILTERS.slice(1).forEach(fillChoices);
drawSummary();
followAddress(true);
drawCoverage();
drawRun();
