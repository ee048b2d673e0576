// A plot again, as wide as the window: drawn from the values of a stretch of its points, which the address keeps.
const svgElement = (name, attributes, text = "") => {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
};

const UNITS = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};
const unitFor = (value, unit) => UNITS[unit]?.find(([size]) => Math.abs(value) >= size) ?? UNITS[unit]?.at(-1) ?? [1, ""];

function tickText(value, [size, name], digits = 8) {
  const number = Number((value / size).toPrecision(digits));
  return `${Math.abs(number) >= 1e7 ? number.toExponential() : number} ${name}`.trim();
}

// Round values between the two, each with its label.
function ticks(low, high, unit, isLogarithmic) {
  if (isLogarithmic && high / low >= 10) {
    const [first, last] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high))];
    const stride = Math.ceil((last - first + 1) / 7), multiples = last - first < 3 ? [1, 2, 5] : [1];
    const powers = Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, n) => 10 ** (first + n * stride));
    const values = powers.flatMap((power) => multiples.map((each) => each * power)).filter((each) => low <= each && each <= high);
    return values.map((value) => [value, tickText(value, unitFor(value * 1.001, unit), 3)]);
  }
  const scale = unitFor(Math.max(-low, high), unit);
  if (!(high - low > Math.abs(high) * 1e-7)) return [[low, tickText(low, scale)]];
  const rough = (high - low) / scale[0] / 6, power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].find((each) => each * power >= rough) * power * scale[0];
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, n) => [(first + n) * gap, tickText((first + n) * gap, scale)]);
}

function enlarged(small, points, width, isLogarithmic) {
  const height = Math.max(180, Math.min(innerHeight * 0.5, width * 0.7)), left = 72, right = width - 10, top = 26, bottom = height - 30;
  const chart = svgElement("svg", { class: "chart large", viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": small.getAttribute("aria-label") });
  const values = points.map((point) => point.value).filter(Number.isFinite);
  const [low, high, first, last] = [Math.min(...values), Math.max(...values), points[0], points.at(-1)];
  const share = (value, from, to) => (to > from ? (value - from) / (to - from) : 0.5);
  const scaled = isLogarithmic ? Math.log : (value) => value;
  const x = (place) => left + (right - left) * Math.min(1, Math.max(0, share(place, first.x, last.x)));
  const y = (value) => (Number.isFinite(value) ? bottom - (bottom - top) * share(scaled(value), scaled(low), scaled(high)) : 8);

  for (const band of small.querySelectorAll(".step")) {
    const start = band.x.baseVal.value, [from, to] = [x(start), x(start + band.width.baseVal.value)];
    if (to - from > 0.5) chart.append(svgElement("rect", { class: band.getAttribute("class"), x: from, y: 0, width: to - from, height: bottom }));
  }
  for (const [value, text] of values.length ? ticks(low, high, small.dataset.unit, isLogarithmic) : []) {
    chart.append(svgElement("path", { class: "rule", d: `M${left} ${y(value)}H${right}` }));
    chart.append(svgElement("text", { class: "tick", x: left - 8, y: y(value) + 4, "text-anchor": "end" }, text));
  }
  // The second line of a tip is the revision and its day. A phone has room for only the first.
  const name = (point) => (width > 600 ? point.text.split("\n")[1].split(", ").slice(0, 2).join(", ") : point.at);
  chart.append(svgElement("text", { x: left, y: height - 4 }, name(first)), svgElement("text", { x: right, y: height - 4, "text-anchor": "end" }, name(last)));
  const line = points.filter((point) => point.circle.matches(".value")).map((point) => `${x(point.x)},${y(point.value)}`);
  chart.append(svgElement("polyline", { points: line.join(" ") }));
  const drawn = points.map((point) => {
    const place = { x: x(point.x), y: y(point.value) };
    const circle = svgElement("circle", { class: point.circle.getAttribute("class"), cx: place.x, cy: place.y, r: 3 });
    chart.append(circle);
    return { ...point, ...place, circle };
  });
  makeSelectable(chart, drawn);
  return chart;
}

function enlarge({ chart, points }, view = {}) {
  hideTip();
  const label = chart.getAttribute("aria-label"), holder = make("figure"), last = points.length - 1;
  const slider = (value, fallback) => make("input", { type: "range", min: 0, max: last, value: value < 0 ? fallback : value, oninput: redraw });
  const from = slider(points.findIndex((point) => point.at === view.from), 0);
  const to = slider(points.findLastIndex((point) => point.at === view.to), last);
  const logarithmic = make("input", { type: "checkbox", checked: Boolean(view.log), oninput: redraw });
  const dialog = make("dialog", { className: "card", ariaLabel: label });
  dialog.onclose = () => {
    hideTip();
    watcher.disconnect();
    dialog.remove();
    keepInAddress({ plot: "", from: "", to: "", log: "" });
  };
  const heading = make("div", { className: "heading" }, make("h2", {}, label), make("button", { onclick: () => dialog.close() }, "Close"));
  dialog.append(heading, make("label", {}, "From", from), make("label", {}, "To", to));
  dialog.append(make("label", { className: "switch" }, logarithmic, "Logarithmic axis"), holder);
  function redraw() {
    if (!dialog.open) return;
    const [low, high] = [from.valueAsNumber, to.valueAsNumber].sort((one, other) => one - other);
    const shown = points.slice(low, high + 1);
    logarithmic.disabled = shown.some((point) => point.value <= 0);
    const isLogarithmic = logarithmic.checked && !logarithmic.disabled;
    for (const each of [from, to]) each.ariaValueText = points[each.valueAsNumber].at;
    hideTip();
    holder.replaceChildren(enlarged(chart, shown, holder.clientWidth, isLogarithmic));
    keepInAddress({ plot: chart.dataset.name, from: low ? points[low].at : "", to: high < last ? points[high].at : "", log: isLogarithmic ? "1" : "" });
  }
  document.body.append(dialog);
  dialog.showModal();
  redraw();
  // Only a new width counts: a phone's bars come and go as it scrolls, and drawing again would lose the chosen point.
  const watcher = new ResizeObserver(() => holder.firstChild.viewBox.baseVal.width === holder.clientWidth || requestAnimationFrame(redraw));
  watcher.observe(holder);
}

for (const plot of plots.filter(({ points }) => points.length > 1)) {
  const button = make("button", { className: "enlarge", onclick: () => enlarge(plot) }, "Enlarge");
  plot.chart.closest("figure").querySelector("figcaption").prepend(button);
  if (inAddress("plot") === plot.chart.dataset.name && !document.querySelector("dialog")) {
    enlarge(plot, { from: inAddress("from"), to: inAddress("to"), log: inAddress("log") });
  }
}
