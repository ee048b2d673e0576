// Without this script a point still has the browser's own tooltip, and is a link to its commit.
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
  tip.replaceChildren(point.text, ...(point.url ? ["\n", make("a", { href: point.url, textContent: `Open ${point.at}` })] : []));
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

// Whether the pointer lies between the place where it chose a point and that point's tip.
function isOnWayToTip(start, event) {
  const box = tip.getBoundingClientRect();
  const share = (event.clientY - start.y) / (box.top - start.y);
  const edge = (x) => start.x + (x - start.x) * share;
  return share > 0 && event.clientX >= edge(box.left) - 2 && event.clientX <= edge(box.right) + 2;
}

function isRightOn(point, event) {
  const box = point.circle.getBoundingClientRect();
  return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY) < 1;
}

function makeSelectable(chart, points) {
  if (!points.length) return;
  chart.setAttribute("tabindex", "0");
  chart.setAttribute("aria-description", "The arrow keys choose a point.");
  let start = null, resting = null;
  const choose = (event) => {
    start = { x: event.clientX, y: event.clientY };
    showTip(chart, nearest(chart, points, event), event.pointerType !== "mouse");
  };
  chart.addEventListener("pointermove", (event) => {
    clearTimeout(resting);
    const isPassing = event.pointerType === "mouse" && start && selected?.chart === chart && isOnWayToTip(start, event);
    // On its way to the tip's link the mouse passes other points. They are chosen only if it comes to rest.
    if (isPassing && !isRightOn(nearest(chart, points, event), event)) resting = setTimeout(choose, 600, event);
    else choose(event);
  });
  chart.addEventListener("pointerleave", () => clearTimeout(resting));
  chart.addEventListener("click", (event) => showTip(chart, nearest(chart, points, event), true));
  chart.addEventListener("keydown", (event) => {
    const now = selected?.chart === chart ? points.indexOf(selected.point) : -1;
    const last = points.length - 1;
    const next = { ArrowRight: now + 1, ArrowLeft: now < 0 ? last : now - 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    showTip(chart, points[Math.max(0, Math.min(next, last))], true);
    tip.scrollIntoView({ block: "nearest" });
  });
}

function takePoints(chart) {
  const points = [...chart.querySelectorAll(".point")].map((circle) => {
    const link = circle.closest("a");
    const point = { circle, x: circle.cx.baseVal.value, y: circle.cy.baseVal.value, at: circle.dataset.at, value: Number(circle.dataset.value), text: circle.textContent, url: link?.getAttribute("href") };
    circle.replaceChildren();
    circle.dataset.tip = point.text;
    link?.replaceWith(circle);
    return point;
  });
  return points.sort((one, other) => one.x - other.x);
}

const plots = [...document.querySelectorAll(".chart")].map((chart) => ({ chart, points: takePoints(chart) }));
for (const { chart, points } of plots) makeSelectable(chart, points);
document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTip());
document.addEventListener("pointerdown", ({ target }) => target.closest(".chart, .tip") || hideTip());
document.addEventListener("pointerover", ({ target }) => selected?.isPinned || target.closest(".chart, .tip") || hideTip());
