// Building the page. Whatever comes from the report goes in as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const digest = JSON.parse(byId("digest").textContent);

// A report from another release may lack a key, or give it another type.
const isObject = (value) => typeof value === "object" && value !== null;
const list = (value) => (Array.isArray(value) ? value.filter((item) => item !== null) : []);
const entries = (value) => (isObject(value) ? Object.entries(value).filter(([, v]) => v !== null) : []);
const text = (value) => (isObject(value) ? JSON.stringify(value) : String(value ?? ""));
const number = (value) => (typeof value === "number" ? value : 0);
const total = (counts) => entries(counts).reduce((sum, [, count]) => sum + number(count), 0);
const groupedFormat = new Intl.NumberFormat("en");
const compactFormat = new Intl.NumberFormat("en", { notation: "compact" });
const grouped = (value) => groupedFormat.format(number(value));
const brackets = (value) => `[${list(value).map(text).join(", ")}]`;
const words = (name) => text(name).replaceAll("_", " ");

// h("a.tile.new", {href}, child, ...). Children that are false or missing are left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object)
    for (const [name, value] of Object.entries(children.shift())) node.setAttribute(name, value);
  fill(node, children);
  return node;
}

function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child || child === 0) node.append(child instanceof Node ? child : text(child));
}

function table(headings, rows) {
  const head = h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((row) => h("tr", row.map((cell) => h("td", [cell]))));
  return h("div.scroll", h("table.plain", h("thead", head), h("tbody", body)));
}

const code = (value) => h("code", text(value));

function copyable(value) {
  const line = h("pre", text(value));
  const button = h("button", { type: "button" }, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(line);
    const copied = await navigator.clipboard?.writeText(line.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  };
  return h("div.command", line, button);
}

// The filters and the chosen finding live in the address, so that any view can be linked to.
const linkTo = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
