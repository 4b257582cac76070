// The list of findings, its filters, and the one that is open. The report comes ranked.
const STATUSES = ["new", "worse", "known", "not_run", "fixed"];
const SILENT = ["stray_write", "input_changed", "wrong_value", "unwritten"];
const FILTERS = ["search", "status", "op", "cause"];
const PAGE = 100;
const findings = report.findings.map((finding) => ({ status: "new", ...finding }));
const view = { matching: [], listed: 0, chosen: undefined };

const filterState = () => Object.fromEntries(FILTERS.map((key) => [key, byId(key).value]));
const causeOf = (f) => words(f.cause) + (f.operand ? ` of ${text(f.operand)}` : "");
const statusChip = (f) => h(`span.chip.${STATUSES.includes(f.status) ? f.status : "other"}`, words(f.status));

function matches(f, state) {
  if (FILTERS.slice(1).some((key) => state[key] && state[key] !== text(f[key]))) return false;
  const all = [f.id, f.target, f.op, f.backend, f.cause, f.symptom, f.message, f.note, f.scope, f.source?.file].map(text).join(" ").toLowerCase();
  return state.search.toLowerCase().split(" ").every((word) => all.includes(word));
}

function fillChoices(key) {
  const counts = new Map(key === "status" ? STATUSES.map((status) => [status, 0]) : []);
  for (const f of findings) counts.set(text(f[key]), (counts.get(text(f[key])) ?? 0) + 1);
  const names = key === "status" ? [...counts.keys()] : [...counts.keys()].sort();
  fill(byId(key), [new Option("all", ""), names.map((name) => new Option(`${name} (${grouped(counts.get(name))})`, name))]);
}

function listUpTo(count) {
  const state = filterState();
  for (const f of view.matching.slice(view.listed, count))
    byId("list").append(h("li", h("a", { href: linkTo({ ...state, finding: f.id }), tabindex: -1 },
      h("div", statusChip(f), h("b", text(f.target))),
      h("div", text(f.message)),
      h("small", `${text(f.op)} · ${causeOf(f)} · ${words(f.symptom)}`))));
  view.listed = byId("list").children.length;
  byId("more").hidden = view.listed === view.matching.length;
}

function remarks(f) {
  const link = text(f.link);
  const isWeb = /^https?:\/\//.test(link);
  return [
    f.status === "fixed" && h("p", "Its case ran and passed. What follows is how it failed before."),
    f.status === "not_run" && h("p.banner", "Not run: ", text(f.reason) || "this run did not replay its case."),
    f.status !== "not_run" && f.reason && h("p.banner", text(f.reason)),
    (f.note || link) && h("p.banner", h("b", "Note: "), text(f.note), " ", isWeb ? h("a", { href: link, rel: "noreferrer" }, link) : link),
  ];
}

const fileAndLine = (source) => code(`${text(source.file)}:${text(source.line)}`);
function sourceLines(source) {
  return isObject(source) && [
    h("p", fileAndLine(source), ` ${text(source.does) || "makes the access"}.`), source.text && h("pre", text(source.text)),
    isObject(source.other) && [h("p", fileAndLine(source.other), " makes the other access."), source.other.text && h("pre", text(source.other.text))],
  ];
}

function explanation({ rule, threshold, counts, error, output, source }) {
  const amiss = entries(counts).map(([kind, count]) => `${grouped(count)} ${kind}`).join(", ");
  return [
    amiss && h("p", `Elements amiss: ${amiss}.`),
    sourceLines(source),
    rule && !source?.follows_rule && h("p", "The access to ", code(text(rule.operand) + brackets(rule.index)),
      ` belongs at position ${grouped(rule.should)} of its buffer, and went to ${grouped(rule.went)}.`),
    threshold && h("p", code(threshold.of), ` passes at ${grouped(threshold.passes)} and fails at ${grouped(threshold.fails)}`,
      threshold.limit ? `, where it reaches ${text(threshold.limit)}.` : "."),
    error && [h("h4", "Error"), h("pre", text(error))],
    output && [h("h4", "It printed"), h("pre", text(output))],
  ];
}

function smallestCase(c) {
  const params = Object.entries(isObject(c?.params) ? c.params : {}).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  const rows = entries(c?.tensors).map(([name, t]) =>
    (t.present === false ? [name, "left out", "", "", "", ""]
      : [name, t.shared_with ?? t.view, t.dtype ?? c.dtype, brackets(t.shape), brackets(t.stride), t.offset]).map(code));
  return [
    h("h4", "Smallest case ", h("small", [text(c?.dtype), ...params].join(", "))),
    table(["Operand", "View", "Dtype", "Shape", "Stride", "Offset"], rows),
  ];
}

function detailOf(f, width) {
  const evidence = list(f.evidence).map((e) =>
    [e.result === "passes" ? h("span.chip.passed", "✓ passes") : h("span.chip", `✗ ${text(e.result)}`), text(e.change)]);
  const mismatches = list(f.mismatches).map((m) =>
    [text(m.operand) + brackets(m.index), m.position, m.kind, m.want, m.got, m.bound].map(code));
  const facts = [text(f.target), `${text(f.op)} on ${text(f.backend)}`, f.count && `${grouped(f.count)} failing case${f.count === 1 ? "" : "s"}`,
    f.first_seen && `first seen ${text(f.first_seen).slice(0, 10)}`];
  return [
    h("h3", text(f.message)),
    h("p", statusChip(f), SILENT.includes(f.symptom) && h("span.chip.stray", "silent corruption"),
      h("span.chip", words(f.symptom)), h("span.chip", `cause: ${causeOf(f)}`), f.flaky && h("span.chip.known", "flaky"),
      f.scope && h("span.chip", `${words(f.scope)} the problem's shapes and layouts`)),
    h("p.quiet", facts.filter(Boolean).join(" · "), " · ", h("a", { href: linkTo({ finding: f.id }), title: "A link to this finding" }, code(f.id))),
    remarks(f), drawBuffers(f, width), explanation(f), smallestCase(f.case),
    evidence.length > 0 && [h("h4", "Evidence ", h("small", "the smallest case, with one thing changed")), table(["Result", "When"], evidence)],
    h("h4", "Replay ", h("small", text(f.device))), copyable(f.replay),
    entries(f.values).length > 0 && h("details", h("summary", "Tensors, expected beside actual"), drawValues(f)),
    mismatches.length > 0 && h("details", h("summary", "First mismatches"), table(["Element", "Position", "Kind", "Expected", "Actual", "Bound"], mismatches)),
  ];
}

function drawChosen(wanted) {
  const detail = byId("detail");
  const absence = wanted ? `This report has no finding ${wanted}.` : findings.length ? "No finding matches these filters." : "Nothing failed.";
  fill(detail, view.chosen ? detailOf(view.chosen, detail.clientWidth - 40) : [h("p", absence)]);
}

// Only the open finding is a tab stop, so that Tab leaves a long list at once.
function choose(id) {
  const wasFocused = byId("list").contains(document.activeElement);
  view.chosen = id ? findings.find((f) => f.id === id) ?? findings.find((f) => f.id.startsWith(id)) : view.matching[0];
  const at = view.matching.indexOf(view.chosen);
  listUpTo(Math.max(PAGE, at + 2));
  for (const link of byId("list").querySelectorAll("[tabindex='0']")) {
    link.removeAttribute("aria-current");
    link.tabIndex = -1;
  }
  drawChosen(id);
  const link = byId("list").children[Math.max(at, 0)]?.firstChild;
  if (!link) return;
  link.tabIndex = 0;
  if (at >= 0) link.setAttribute("aria-current", "true");
  const side = byId("side");
  side.scrollTop = Math.min(link.offsetTop, Math.max(side.scrollTop, link.offsetTop + link.offsetHeight - side.clientHeight));
  if (wasFocused) link.focus({ preventScroll: true });
}

function applyFilters() {
  const state = filterState();
  view.matching = findings.filter((f) => matches(f, state));
  view.listed = 0;
  byId("list").replaceChildren();
  byId("shown").textContent = `${grouped(view.matching.length)} of ${grouped(findings.length)}`;
}

function step(by) {
  const next = view.matching[view.matching.indexOf(view.chosen) + by];
  if (!next) return;
  history.replaceState(null, "", linkTo({ ...filterState(), finding: next.id }));
  choose(next.id);
}
