// Compares the two releases of the address, as in releases.html#4.45.0..5.3.0. A release goes by its rank in the list.
const { releases, series: allSeries } = JSON.parse(document.getElementById("at-releases").textContent);
const choices = ["from", "to"].map((id) => document.getElementById(id));
const MOST_ROWS = 4; // of one card, before the rest are folded

const holds = ({ span: [first, last] }, rank) => first <= rank && rank <= last;
const stretchAt = (series, rank) => series.stretches.find((stretch) => holds(stretch, rank));
const plural = (count, one, many) => `${count} ${count === 1 ? one : many}`;
const factorOf = (before, after) => (before.value * after.value > 0 ? Math.abs(Math.log(after.value / before.value)) : Math.log(10));

// "worse", "better", "other" for a metric with no direction, or "same".
function outcome(series, before, after) {
  if (before.value === null || after.value === null) return before.value !== null ? "worse" : after.value !== null ? "better" : "same";
  const move = after.value - before.value;
  if (Math.abs(move) <= series.least * Math.min(Math.abs(before.value), Math.abs(after.value))) return "same";
  return series.worse === 0 ? "other" : move * series.worse > 0 ? "worse" : "better";
}

function relativeText(before, after) {
  const ratio = after.value / before.value;
  if (!(before.value > 0 && after.value > 0)) return "";
  if (ratio >= 3 || ratio <= 1 / 3) return `${Number(Math.max(ratio, 1 / ratio).toPrecision(2))}× ${ratio > 1 ? "higher" : "lower"}`;
  return `${ratio > 1 ? "+" : "−"}${Number(Math.abs(100 * (ratio - 1)).toPrecision(2))}%`;
}

const faultsAt = releases.map((_, rank) => [...new Set(allSeries.map((series) => stretchAt(series, rank)?.fault).filter(Boolean))]);

// The nearest release on each side of the target that passes the test, as links. One that is broken otherwise says so.
function nearestWithout(from, to, passes) {
  const ranks = releases.map((_, rank) => rank).filter(passes);
  const sides = [[ranks.findLast((rank) => rank < to), "earlier"], [ranks.find((rank) => rank > to), "later"]].filter(([rank]) => rank !== undefined);
  const warning = (rank) => (faultsAt[rank].length ? `, but ${plural(faultsAt[rank].length, "thing is", "things are")} broken there` : "");
  const links = sides.flatMap(([rank, side], n) => [n ? " or " : "", make("a", { href: `#${releases[from]}..${releases[rank]}` }, releases[rank]), ` (${side}${warning(rank)})`]);
  return links.length ? ["Nearest release without it: ", ...links, "."] : ["No measured release is without it."];
}

function row({ series, before, after }, from, to, advice) {
  const values = before && before.text !== after.text ? `${before.text} → ${after.text}` : after.text;
  const item = make("li", {}, make("span", { className: "movement" }, values), " ");
  if (before && before.text !== after.text) item.append(make("span", { className: "relative" }, relativeText(before, after)), " ");
  item.append(make("a", { href: series.page, className: "quiet" }, series.name));
  if (advice) item.append(make("p", { className: "pin" }, ...advice));
  for (const event of series.events.filter((each) => holds(each, to) && (after.fault || (advice && !holds(each, from))))) {
    const meant = event.meant ? ` Expected: ${event.meant}` : "";
    item.append(make("p", { className: "quiet" }, "See ", make("a", { href: event.page }, event.name), ".", meant));
  }
  return item;
}

function card(kind, title, rows, lead, rowOf) {
  const list = (some) => make("ul", { className: "ways" }, ...some.map(rowOf));
  const article = make("article", { className: `card ${kind}` }, make("h3", {}, title), ...lead);
  article.append(make("p", { className: "quiet" }, rows[0].series.description), list(rows.slice(0, MOST_ROWS)));
  const rest = rows.slice(MOST_ROWS);
  if (rest.length) article.append(make("details", { className: "more" }, make("summary", {}, `${rest.length} more`), list(rest)));
  return article;
}

function groupedBy(rows, titleOf) {
  const groups = new Map();
  for (const each of rows) groups.set(titleOf(each), [...(groups.get(titleOf(each)) ?? []), each]);
  return [...groups];
}

function brokenCard([title, rows], from, to) {
  const isSound = (rank) => rows.every(({ series }) => stretchAt(series, rank)?.fault === null);
  const age = rows.some(({ before }) => before?.fault) ? `${releases[from]} has this too. ` : "";
  const advice = make("p", { className: "pin" }, from === to ? "" : age, make("strong", {}, ...nearestWithout(from, to, isSound)));
  return card("regression", title, rows, [advice], (each) => row(each, from, to));
}

function changeCard(kind, [title, rows], from, to) {
  const advice = ({ series, before }) => {
    const isNoWorse = (rank) => stretchAt(series, rank) && outcome(series, before, stretchAt(series, rank)) !== "worse";
    return kind === "regression" && nearestWithout(from, to, isNoWorse);
  };
  return card(kind, title, rows, [], (each) => row(each, from, to, advice(each)));
}

// The benchmarks that have no value at one of the two, each with the nearest releases at which it has.
function leftOut(from, to) {
  const hasAny = (its, rank) => its.some((series) => stretchAt(series, rank));
  const nearest = (its, rank) => releases.map((_, each) => each).filter((each) => hasAny(its, each)).sort((one, other) => Math.abs(one - rank) - Math.abs(other - rank))[0];
  const benchmarks = groupedBy(allSeries, (series) => series.benchmark).map(([name, its]) => ({ name, its, ends: [nearest(its, from), nearest(its, to)] }));
  return benchmarks.filter(({ ends }) => ends[0] !== from || ends[1] !== to);
}

function leftOutLine({ name, its, ends }, from, to) {
  const lacking = [...new Set([from, to].filter((rank, n) => ends[n] !== rank))].map((rank) => releases[rank]);
  const range = ends.map((rank) => releases[rank]).join("..");
  const isOfUse = (from === to || ends[0] !== ends[1]) && its.some((series) => ends.every((rank) => stretchAt(series, rank)));
  const link = isOfUse ? [" See ", make("a", { href: `#${range}` }, range), "."] : [];
  return make("p", { className: link.length ? "note" : "quiet" }, `${name} has no value at ${lacking.join(" or ")}.`, ...link);
}

function compare(from, to) {
  const atTarget = allSeries.map((series) => ({ series, before: stretchAt(series, from), after: stretchAt(series, to) })).filter(({ after }) => after);
  const pairs = atTarget.filter(({ before }) => before).sort((one, other) => factorOf(other.before, other.after) - factorOf(one.before, one.after));
  const severity = ({ after }) => Math.abs(after.value ?? Number.MAX_VALUE);
  const broken = groupedBy(atTarget.filter(({ after }) => after.fault).sort((one, other) => severity(other) - severity(one)), ({ after }) => after.fault);
  const [worse, better, other] = ["worse", "better", "other"].map((wanted) => {
    const rows = pairs.filter(({ series, before, after }) => !after.fault && outcome(series, before, after) === wanted);
    return groupedBy(rows, ({ series, before }) => (before.fault ? `No longer so: ${before.fault}` : series.title));
  });
  const section = (id, heading, cards) => (cards.length ? [make("section", { id }, make("h2", {}, heading), ...cards)] : []);
  document.getElementById("comparison").replaceChildren(
    make("p", { className: "quiet" }, `${pairs.length} of ${allSeries.length} series have a value at both releases, and ${atTarget.length} at ${releases[to]}.`),
    ...leftOut(from, to).map((each) => leftOutLine(each, from, to)),
    ...section("broken", `Broken in ${releases[to]}`, broken.map((each) => brokenCard(each, from, to))),
    ...section("worse", "Gets worse", worse.map((each) => changeCard("regression", each, from, to))),
    ...section("better", "Gets better", better.map((each) => changeCard("improvement", each, from, to))),
    ...section("other", "Changes, for better or worse", other.map((each) => changeCard("change", each, from, to))),
  );
  if (!atTarget.length) return `Nothing was measured at ${releases[to]}.`;
  const faults = `${broken.length ? plural(broken.length, "thing is", "things are") : "Nothing that was measured is"} broken in ${releases[to]}.`;
  if (from === to) return faults;
  if (!pairs.length) return `${faults} Nothing was measured at both it and ${releases[from]}.`;
  const rest = broken.length ? "other " : "";
  return `${faults} From ${releases[from]}, ${plural(worse.length, `${rest}metric gets`, `${rest}metrics get`)} worse and ${better.length} better.`;
}

// "5.3" means 5.3.0, and a tag's "v" may be left out.
function rankOf(name) {
  const plain = (each) => each.replace(/^v/, "").replace(/(\.0)+$/, "");
  return releases.includes(name) ? releases.indexOf(name) : releases.findIndex((each) => plain(each) === plain(name));
}

function follow() {
  const names = new URLSearchParams(`range=${location.hash.slice(1).replaceAll("+", "%2B")}`).get("range").split("..");
  const newest = releases.length - 1;
  const oldest = Math.min(newest - 1, ...allSeries.filter((series) => stretchAt(series, newest)).map(({ stretches }) => stretches[0].span[0]));
  // An end that is left out is the oldest or the newest. One name alone is a release, or else a place on the page.
  const alone = names.length === 1 ? rankOf(names[0]) : -1;
  const ranks = names.length === 2 ? names.map((name, n) => (name ? rankOf(name) : [oldest, newest][n])) : alone < 0 ? [oldest, newest] : [alone, alone];
  const unknown = names.filter((_, n) => ranks[n] < 0);
  ranks.forEach((rank, n) => (choices[n].selectedIndex = rank));
  if (unknown.length) document.getElementById("comparison").replaceChildren();
  document.querySelector(".verdict").textContent = unknown.length ? `These results say nothing about ${unknown.join(" or ")}. Choose another release.` : compare(...ranks);
}

for (const choice of choices) {
  choice.onchange = () => choices.every((each) => each.selectedIndex >= 0) && (location.hash = choices.map((each) => releases[each.selectedIndex]).join(".."));
}
addEventListener("hashchange", follow);
document.querySelector(".choice").hidden = false;
follow();
