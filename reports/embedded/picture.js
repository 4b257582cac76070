// A finding's buffers and tensors. Each kind of fault has a mark and a border as well as a colour.
const MARKS = new Map([
  ["wrong", ["✗", "wrong value"]],
  ["unwritten", ["?", "never written"]],
  ["stray", ["!", "stray write"]],
  ["changed", ["~", "input changed"]],
]);
const CHARACTER_PIXELS = 7.6;

function placeOf(cell, length) {
  if (cell.index) return "view";
  return cell.position < 0 || cell.position >= length ? "margin" : "gap";
}

// A canary's value says nothing, so an untouched gap is a dot.
const expectedText = (cell) => (cell.index ? text(cell.want) : "·");

function actualText(cell) {
  if (!cell.kind) return cell.index ? text(cell.got) : "·";
  const mark = MARKS.get(cell.kind)?.[0] ?? "✗";
  return cell.kind === "unwritten" ? mark : `${mark} ${text(cell.got)}`;
}

function actualCell(cell, place) {
  if (!cell.kind) return h(`td.${place}`, actualText(cell));
  const kind = MARKS.has(cell.kind) ? cell.kind : "wrong";
  const title = `${MARKS.get(cell.kind)?.[1] ?? text(cell.kind)}: it holds ${text(cell.got)}`;
  return h(`td.amiss.${kind}`, { title, "aria-label": title }, actualText(cell));
}

function columnOf(cell, length) {
  const place = placeOf(cell, length);
  const nodes = [
    h("td.label", grouped(cell.position)),
    h("td.label", cell.index ? brackets(cell.index).replaceAll(" ", "") : ""),
    h(`td.${place}`, { title: place === "view" ? "in the view" : place }, expectedText(cell)),
    actualCell(cell, place),
  ];
  const longest = Math.max(3, ...nodes.map((node) => node.textContent.length));
  return { nodes, width: 22 + CHARACTER_PIXELS * longest };
}

const jumpColumn = () => ({ nodes: [0, 1, 2, 3].map(() => h("td.label", "…")), width: 40 });

// Memory from left to right, wrapped to `width` pixels.
function drawBuffer(name, buffer, width) {
  const cells = list(buffer.cells);
  const columns = cells.flatMap((cell, i) => [
    ...(i > 0 && cell.position !== cells[i - 1].position + 1 ? [jumpColumn()] : []),
    columnOf(cell, buffer.length),
  ]);
  if (buffer.cut) columns.push(jumpColumn());
  const lines = [];
  let room = 0;
  for (const column of columns) {
    if (column.width > room) {
      lines.push([]);
      room = width - 70;
    }
    lines.at(-1).push(column);
    room -= column.width;
  }
  const strips = lines.map((line) =>
    h("table.strip", ["position", "element", "expected", "actual"].map((label, row) =>
      h("tr", h("th", { scope: "row" }, label), line.map((column) => column.nodes[row])))));
  const size = buffer.length === undefined ? "the first elements amiss" : `${grouped(buffer.length)} elements`;
  return [h("h4", "Buffer of ", code(name), " ", h("small", size)), h("div.scroll", strips)];
}

// A huge case has no picture of its own; its mismatches give one.
function buffersOf(finding) {
  if (entries(finding.buffers).length) return entries(finding.buffers);
  const buffers = new Map();
  for (const m of list(finding.mismatches)) {
    if (typeof m.position !== "number") continue;
    if (!buffers.has(m.operand)) buffers.set(m.operand, { cells: [] });
    buffers.get(m.operand).cells.push({ ...m, index: list(m.index).length ? m.index : undefined });
  }
  for (const { cells } of buffers.values()) cells.sort((a, b) => a.position - b.position);
  return [...buffers];
}

function drawBuffers(finding, width) {
  const pictures = buffersOf(finding).map(([name, buffer]) => drawBuffer(name, buffer, width));
  const key = (classes, mark, label) => h("span", h(`b.key.${classes}`, mark), " ", label);
  return pictures.length > 0 && [
    pictures,
    h("p.legend", key("view", "", "view"), key("gap", "·", "gap"), key("margin", "·", "outside the buffer"),
      [...MARKS].map(([kind, [mark, label]]) => key(`amiss.${kind}`, mark, label))),
  ];
}

// A new row starts wherever the last coordinate is 0.
function drawGrid(caption, cells, drawCell) {
  const rows = [];
  for (const cell of cells) {
    if (!rows.length || !list(cell.index).at(-1)) rows.push(h("tr", h("th", { scope: "row" }, brackets(cell.index))));
    rows.at(-1).append(drawCell(cell));
  }
  return h("div.scroll", h("table.grid", h("caption", caption), rows));
}

function drawValues(finding) {
  const expected = (cell) => h("td.view", text(cell.want));
  return entries(finding.values).map(([name, values]) => {
    const tensor = finding.case?.tensors?.[name];
    const cells = list(values);
    const numel = list(tensor?.shape).reduce((product, extent) => product * number(extent), 1);
    const part = numel > cells.length ? ` (the first ${cells.length} of ${grouped(numel)})` : numel ? "" : " (empty)";
    if (!tensor?.output) return drawGrid(name + part, cells, expected);
    return h("div.pair", drawGrid(`${name}, expected${part}`, cells, expected),
      drawGrid(`${name}, actual`, cells, (cell) => actualCell(cell, "view")));
  });
}
