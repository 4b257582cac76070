// The matrix: a row for each op and target, and a column for each device, scale and layout.
const SCALES = ["small", "long", "model", "wide", "huge"];
const LAYOUTS = ["dense", "permuted", "padded", "stepped", "broadcast", "flipped", "offset", "misaligned",
  "overlapping", "free_stride", "in_place"];
const FIRST_ROWS = 200;

const deviceOf = (row) => `${text(row.backend)}:${number(row.device)}`;
const distinct = (values) => [...new Set(values)];
const devices = distinct([
  ...list(report.run.devices).map((d) => deviceOf({ backend: d.backend, device: d.index })),
  ...report.coverage.map(deviceOf),
]);
const scales = distinct([...SCALES, ...report.coverage.map((row) => text(row.scale))]);
const layouts = distinct([...LAYOUTS, ...report.coverage.flatMap((row) => entries(row.layouts).map(([name]) => name))]);

// A target without coverage gets a row too: that is how untested shows.
function groupRows() {
  const groups = new Map();
  const groupOf = (target, op) => {
    const key = JSON.stringify([target, op]);
    if (!groups.has(key)) groups.set(key, { target: text(target), op: text(op), rows: [] });
    return groups.get(key);
  };
  for (const target of list(report.run.targets)) groupOf(target.name, target.op);
  for (const row of report.coverage) groupOf(row.target, row.op).rows.push(row);
  return [...groups.values()].sort((a, b) => a.op.localeCompare(b.op) || a.target.localeCompare(b.target));
}

const sum = (rows, count) => rows.reduce((all, row) => all + number(count(row)), 0);
const untestedCell = () => h("td.untested", { title: "untested", "aria-label": "untested" }, "–");

function outcomeCell(rows) {
  const passed = sum(rows, (row) => row.passed);
  const failed = sum(rows, (row) => row.failed);
  const skipped = sum(rows, (row) => total(row.skipped));
  if (!passed && !failed && !skipped) return untestedCell();
  const reasons = distinct(rows.flatMap((row) => entries(row.skipped).map(([reason]) => reason)));
  const title = [`${grouped(passed)} passed, ${grouped(failed)} failed, ${grouped(skipped)} skipped`, ...reasons].join("\n");
  const ran = compactFormat.format(passed + failed);
  return h(`td.${failed ? "failed" : passed ? "passed" : "skipped"}`, { title, "aria-label": title },
    failed ? `✗ ${compactFormat.format(failed)}/${ran}` : passed > 0 && `✓ ${ran}`,
    skipped > 0 && h("span", ` ⊘ ${compactFormat.format(skipped)}`));
}

function layoutCell(rows, layout) {
  const ran = sum(rows, (row) => row.layouts?.[layout]);
  return ran ? h("td.view", { title: `${grouped(ran)} cases` }, compactFormat.format(ran)) : untestedCell();
}

function matrixRow({ target, op, rows }) {
  const device = byId("device").value;
  const chosen = rows.filter((row) => !device || deviceOf(row) === device);
  const name = [h("b", op), " ", target];
  const dtypes = distinct(rows.filter((row) => row.passed || row.failed).map((row) => text(row.dtype))).join(" ");
  return h("tr",
    h("th", { scope: "row", title: `${op}, ${target}\n${dtypes}` },
      rows.some((row) => row.failed) ? h("a", { href: linkTo({ op, search: target }) }, name) : name),
    devices.map((each) => outcomeCell(rows.filter((row) => deviceOf(row) === each))),
    scales.map((scale) => outcomeCell(chosen.filter((row) => row.scale === scale))),
    layouts.map((layout) => layoutCell(chosen, layout)));
}

function drawMatrix(most) {
  const groups = groupRows();
  const columns = [["Device", devices], ["Scale", scales], ["Layout", layouts]].filter(([, names]) => names.length);
  fill(byId("matrix"), [h("table",
    h("thead",
      h("tr", h("th", { scope: "col", rowspan: 2 }, "Op and target"),
        columns.map(([title, names]) => h("th", { scope: "colgroup", colspan: names.length }, title))),
      h("tr", columns.map(([title, names]) =>
        names.map((name) => h("th", { scope: "col" }, title === "Layout" ? h("span.upright", name) : name))))),
    h("tbody", groups.slice(0, most).map(matrixRow)))]);
  byId("more-rows").hidden = groups.length <= most;
}

function drawGaps() {
  const untested = digest.untested.map((t) => [text(t.target), text(t.op), text(t.reason)]);
  const skips = entries(digest.skips).sort((a, b) => b[1] - a[1]).map(([reason, count]) => [grouped(count), reason]);
  const notes = list(report.run.targets)
    .flatMap((t) => [t.note, t.warning].filter(Boolean).map((remark) => [text(t.name), text(remark)]));
  const leftOut = list(report.run.left_out).map((file) => [text(file?.path), text(file?.reason)]);
  const unchecked = digest.unchecked.map((t) => [t.target, t.op, t.dtype, t.reason].map(text));
  const sensitivities = digest.sensitivities.filter((row) => "sensitivity" in row)
    .map((row) => [row.target, row.op, row.dtype, `${row.sensitivity ?? "none"}`].map(text));
  const part = (title, headings, rows) =>
    rows.length > 0 && h("details", rows.length <= 10 ? { open: "" } : {}, h("summary", `${title} (${grouped(rows.length)})`), table(headings, rows));
  fill(byId("gaps"), [
    part("Not tested at all", ["Target", "Op", "Why"], untested),
    part("Files left out", ["File", "Why"], leftOut),
    part("No element checked", ["Target", "Op", "Dtype", "Why"], unchecked),
    part("Sensitivity", ["Target", "Op", "Dtype", "Least relative error that would have shown"], sensitivities),
    part("Reasons for skips", ["Cases", "Why"], skips),
    part("Not watched", ["Stray accesses and races that could not have shown"], digest.unseen.map((what) => [text(what)])),
    part("Limits of the check", ["Target", "Note"], notes),
  ]);
}

function drawCoverage() {
  fill(byId("device"), [new Option("every device", ""), devices.map((name) => new Option(name, name))]);
  byId("device").onchange = () => drawMatrix(FIRST_ROWS);
  byId("more-rows").onclick = () => drawMatrix(Infinity);
  drawGaps();
  drawMatrix(FIRST_ROWS);
}
