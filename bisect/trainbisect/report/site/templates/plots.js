// Without this script a point still has the browser's own tooltip, and is a link to its commit.
const svgElement = (name, attributes, text = "") => {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
};

const tip = make("div", { className: "tip", hidden: true, role: "status" });
document.body.append(tip);
let selected = null; // { chart, point, isPinned }

function hideTip() {
  selected?.point.circle.classList.remove("selected");
  selected = null;
  tip.hidden = true;
}

function showTip(chart, point, isPinned) {
  hideTip();
  selected = { chart, point, isPinned };
  point.circle.classList.add("selected");
  tip.replaceChildren(point.text, ...(point.url ? ["\n", make("a", { href: point.url, textContent: "Open the commit" })] : []));
  // Next to its plot, so that Tab goes from the plot to the link.
  chart.after(tip);
  tip.hidden = false;
  tip.style.left = "0";
  const around = tip.offsetParent.getBoundingClientRect();
  const at = point.circle.getBoundingClientRect();
  const left = Math.min(at.left - around.left - tip.offsetWidth / 2, around.width - tip.offsetWidth - 4);
  tip.style.left = `${Math.max(2, left)}px`;
  // Below the plot, where it hides no point and the pointer can reach it.
  tip.style.top = `${chart.getBoundingClientRect().bottom - around.top - 4}px`;
}

function nearest(chart, points, event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
  // Height only decides between runs of one revision: neighbours can be two pixels apart.
  const distance = (point) => Math.abs(point.x - at.x) + Math.abs(point.y - at.y) / 500;
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
}

function makeSelectable(chart, points) {
  if (!points.length) return;
  chart.setAttribute("tabindex", "0");
  chart.setAttribute("aria-description", "The arrow keys choose a point.");
  chart.addEventListener("pointermove", (event) => {
    const isHeld = selected?.isPinned && selected.chart === chart && event.pointerType === "mouse" && event.offsetY > chart.clientHeight * 0.85;
    if (!isHeld) showTip(chart, nearest(chart, points, event), event.pointerType !== "mouse");
  });
  chart.addEventListener("click", (event) => showTip(chart, nearest(chart, points, event), true));
  chart.addEventListener("keydown", (event) => {
    const now = selected?.chart === chart ? points.indexOf(selected.point) : -1;
    const last = points.length - 1;
    const next = { ArrowRight: now + 1, ArrowLeft: now < 0 ? last : now - 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    showTip(chart, points[Math.max(0, Math.min(next, last))], true);
  });
}

function takePoints(chart) {
  const points = [...chart.querySelectorAll(".point")].map((circle) => {
    const link = circle.closest("a");
    const point = { circle, x: circle.cx.baseVal.value, y: circle.cy.baseVal.value, text: circle.textContent, url: link?.getAttribute("href") };
    circle.replaceChildren();
    circle.dataset.tip = point.text;
    link?.replaceWith(circle);
    return point;
  });
  return points.sort((one, other) => one.x - other.x);
}

// The same points again, as wide as the window and stretched to fill it.
function enlarged(points, label, width) {
  const height = Math.min(innerHeight * 0.5, width * 0.7), left = 14, top = 26, bottom = height - 42;
  const chart = svgElement("svg", { class: "chart large", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": label });
  const isNumber = (point) => point.circle.matches(".value, .off_branch");
  const byHeight = points.filter(isNumber).sort((one, other) => one.y - other.y);
  const [highest, lowest, first, last] = [byHeight[0], byHeight.at(-1), points[0], points.at(-1)];
  const share = (value, from, to) => (to > from ? (value - from) / (to - from) : 0.5);
  const x = (point) => left + (width - 2 * left) * share(point.x, first.x, last.x);
  const y = (point) => (isNumber(point) ? top + 14 + (bottom - top - 14) * share(point.y, highest.y, lowest.y) : 8);
  const line = (point, number) => point.text.split("\n")[number] ?? "";
  for (const [point, shift] of highest ? [[highest, -7], [lowest, 16]] : []) {
    chart.append(svgElement("path", { class: "rule", d: `M0 ${y(point)}H${width}` }), svgElement("text", { x: 0, y: y(point) + shift }, line(point, 0)));
  }
  const day = (point) => line(point, 1).split(", ")[1] ?? "";
  chart.append(svgElement("text", { x: 0, y: height - 4 }, day(first)), svgElement("text", { x: width, y: height - 4, "text-anchor": "end" }, day(last)));
  chart.append(svgElement("polyline", { points: points.filter((point) => point.circle.matches(".value")).map((point) => `${x(point)},${y(point)}`).join(" ") }));
  const drawn = points.map((point) => {
    const circle = svgElement("circle", { class: point.circle.getAttribute("class"), cx: x(point), cy: y(point), r: 3 });
    chart.append(circle);
    return { ...point, circle, x: x(point), y: y(point) };
  });
  makeSelectable(chart, drawn);
  return chart;
}

function enlarge(points, label) {
  hideTip();
  const holder = make("figure");
  const slider = (value) => make("input", { type: "range", min: 0, max: points.length - 1, value, oninput: redraw });
  const [from, to] = [slider(0), slider(points.length - 1)];
  const dialog = make("dialog", { className: "card", ariaLabel: label, onclose: () => (hideTip(), dialog.remove()) });
  const heading = make("div", { className: "heading" }, make("h2", {}, label), make("button", { onclick: () => dialog.close() }, "Close"));
  dialog.append(heading, make("label", {}, "From", from), make("label", {}, "To", to), holder);
  function redraw() {
    const [low, high] = [from.valueAsNumber, to.valueAsNumber].sort((one, other) => one - other);
    hideTip();
    holder.replaceChildren(enlarged(points.slice(low, high + 1), label, holder.clientWidth));
  }
  document.body.append(dialog);
  dialog.showModal();
  redraw();
}

for (const chart of document.querySelectorAll(".chart")) {
  const points = takePoints(chart);
  makeSelectable(chart, points);
  const button = make("button", { className: "enlarge", onclick: () => enlarge(points, chart.getAttribute("aria-label")) }, "Enlarge");
  if (points.length > 1) chart.closest("figure").querySelector("figcaption").prepend(button);
}
document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
document.addEventListener("pointerdown", ({ target }) => target.closest(".chart, .tip") || hideTip());
document.addEventListener("pointerover", ({ target }) => selected?.isPinned || target.closest(".chart, .tip") || hideTip());
