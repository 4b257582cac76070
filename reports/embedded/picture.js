// A finding's buffers and tensors. Each kind of fault has a mark and a border as well as a colour.
const MARKS = new Map([
  ["wrong", ["✗", "wrong value"]],
  ["unwritten", ["?", "never written"]],
  ["stray", ["!", "stray write"]],
  ["changed", ["~", "input changed"]],
]);
const CHARACTER_PIXELS = 7.6;
const FAR = 100000;
const LONGEST_GAP = 8;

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

const jumpColumn = () => ({ nodes: ["…", "", "…", "…"].map((dots) => h("td.label", dots)), width: 40 });

// Memory from left to right, wrapped to `width` pixels. Each column has a node for each label.
function drawStrips(cells, labels, nodesOf, width) {
  const columns = cells.flatMap((cell, i) => {
    const index = cell.index ? brackets(cell.index).replaceAll(" ", "") : "";
    const nodes = [h("td.label", grouped(cell.position)), h("td.label", index), ...nodesOf(cell)];
    const longest = Math.max(3, ...nodes.map((node) => node.textContent.length));
    const column = { nodes, width: 18 + CHARACTER_PIXELS * longest };
    return i > 0 && cell.position !== cells[i - 1].position + 1 ? [jumpColumn(), column] : [column];
  });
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
  return h("div.scroll", lines.map((line) =>
    h("table.strip", ["position", "element", ...labels].map((label, row) =>
      h("tr", h("th", { scope: "row" }, label), line.map((column) => column.nodes[row]))))));
}

function drawBuffer(name, buffer, width) {
  const nodesOf = (cell) => {
    const place = placeOf(cell, buffer.length);
    return [h(`td.${place}`, { title: place }, expectedText(cell)), actualCell(cell, place)];
  };
  // Far positions take room, so there an idle cell is drawn only next to one that matters.
  const matters = (cell) => cell && (cell.index || cell.kind);
  const cells = list(buffer.cells).filter((cell, i, all) =>
    Math.abs(cell.position) < FAR || all.slice(Math.max(i - 1, 0), i + 2).some(matters));
  const size = buffer.length === undefined ? "the first elements amiss" : `${grouped(buffer.length)} elements`;
  return [
    h("h4", "Buffer of ", code(name), " ", h("small", size, buffer.cut && ", of which a part is drawn")),
    drawStrips(cells, ["expected", "actual"], nodesOf, width),
  ];
}

// An input that was read in the wrong place is unharmed, and so has no picture in the report.
function drawMisread({ rule, values, case: smallest }, width) {
  if (!rule || smallest?.tensors?.[rule.operand]?.output) return false;
  const found = new Map(list(values?.[rule.operand]).map((cell) => [cell.position, cell]));
  const positions = [...new Set([...found.keys(), rule.should, rule.went].map(number))].sort((a, b) => a - b);
  const cells = positions.flatMap((position, i) => {
    const gap = i > 0 ? position - positions[i - 1] - 1 : 0;
    const before = Array.from({ length: gap <= LONGEST_GAP ? gap : 0 }, (_, k) => ({ position: position - gap + k }));
    return [...before, found.get(position) ?? { position }];
  });
  const nodesOf = (cell) => [
    h(`td.${placeOf(cell, Infinity)}`, expectedText(cell)),
    cell.position === rule.went ? h("td.amiss.wrong", "✗ went here") : h("td", cell.position === rule.should && "↑ belongs here"),
  ];
  return [
    h("h4", "Buffer of ", code(rule.operand), " ", h("small", "and the read of ", code(text(rule.operand) + brackets(rule.index)))),
    drawStrips(cells, ["value", "the read"], nodesOf, width),
  ];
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
    drawMisread(finding, width), pictures,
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
