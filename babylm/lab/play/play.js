// The page's behaviour. `state` holds all that the user has chosen, and is kept in the address.
// Each panel sends part of it to the server, and draws the answer. panels.py computes the answers.
//
// Text only ever enters the page through `make`, as a text node, so it can never become markup.
"use strict";

const FIELDS = ["sentence", "good", "bad", "start", "phrase"];
const DARKEST = 12; // nats
const PAUSE = 120; // milliseconds after a key, before the server is asked
const SPECIAL = { "<s>": "(start)", "</s>": "(end)", "": "(space)" };

let runs = [];
let example = {};
let state = {};

// Small helpers.

const byId = (id) => document.getElementById(id);
const spoken = (word) => (Object.hasOwn(SPECIAL, word) ? SPECIAL[word] : word);
const signed = (x) => (Math.abs(x) < 0.005 ? "0.00" : (x > 0 ? "+" : "−") + Math.abs(x).toFixed(2));
const percent = (p) => (p < 0.001 ? "<0.1%" : `${(100 * p).toFixed(p < 0.1 ? 1 : 0)}%`);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(2));
  return node;
}

const make = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const headerRow = (names) => make("tr", {}, names.map((name) => make("th", { scope: "col" }, name)));
const row = (name, cells) => make("tr", {}, make("th", { scope: "row" }, name), cells);

// A wide table scrolls by itself, so that the page does not. It can be scrolled by keyboard.
const scrolling = (label, table) =>
  make("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, table);

// The state, and the address.

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  state = { age: given.get("age") ?? "", seed: Math.abs(parseInt(given.get("seed"))) || 0 };
  for (const name of FIELDS) byId(name).value = state[name] = given.get(name) ?? example[name];
  state.off = runs.map((_, n) => given.getAll(`off${n}`).filter((head) => /^\d+\.\d+$/.test(head)));
  state.map = given.get("map") ?? "";
  const bads = given.getAll("kept-bad");
  state.kept = given.getAll("kept-good").map((good, n) => [good, bads[n] ?? ""]);

  const ages = [...new Set(runs.flatMap((run) => run.ages))];
  byId("age").replaceChildren(...ages.map((age) => make("option", {}, age)));
  byId("age").value = ages.includes(state.age) ? state.age : runs[0].ages.at(-1);
}

function writeAddress() {
  const parts = new URLSearchParams(FIELDS.map((name) => [name, state[name]]));
  if (state.age) parts.set("age", state.age);
  if (state.map) parts.set("map", state.map);
  if (state.seed) parts.set("seed", state.seed);
  state.off.forEach((heads, n) => heads.forEach((head) => parts.append(`off${n}`, head)));
  for (const [good, bad] of state.kept) {
    parts.append("kept-good", good);
    parts.append("kept-bad", bad);
  }
  history.replaceState(null, "", `#${parts}`);
}

function change(values) {
  Object.assign(state, values);
  for (const name of FIELDS) if (name in values) byId(name).value = values[name];
  writeAddress();
  update();
}

// Asking the server.

async function ask(path, question, signal) {
  try {
    const response = await fetch(path, { method: "POST", body: JSON.stringify(question), signal });
    const answer = await response.json();
    byId("trouble").hidden = true;
    return answer;
  } catch (error) {
    if (signal?.aborted) return null;
    byId("trouble").textContent =
      "The model has stopped. Start it again with “python -m babylm play”, and reload this page.";
    byId("trouble").hidden = false;
    return { message: "The model has stopped. The note at the top says what to do.", failed: true };
  }
}

const headsOff = (n) => state.off[n].map((head) => head.split(".").map(Number));

// For each panel: its question about run n, and the function that draws the answer.
const PANELS = {
  sentence: [() => ({ text: state.sentence }), drawSentence],
  pair: [(n) => ({ good: state.good, bad: state.bad, off: headsOff(n) }), drawPair],
  inside: [(n) => ({ good: state.good, bad: state.bad, off: headsOff(n), age: state.age }), drawInside],
  guesses: [() => ({ text: state.start }), drawGuesses],
  continuations: [() => ({ text: state.start, seed: state.seed }), drawContinuations],
  heard: [() => ({ text: state.phrase }), drawHeard],
};
const latest = new Map(); // for each place on the page, the last question that was asked for it
const answers = Object.fromEntries(Object.keys(PANELS).map((name) => [name, []])); // for each run
const answered = (name) => answers[name].filter((answer) => answer && !answer.message);

function update() {
  for (const name of Object.keys(PANELS)) runs.forEach((_, n) => updatePanel(name, n));
  drawKept();
  byId("all-on").disabled = !state.off.flat().length;
}

async function updatePanel(name, n) {
  const [questionFor] = PANELS[name];
  const place = byId(`${name}-answer`).children[n];
  const question = { run: n, ...questionFor(n) };
  const mine = { key: JSON.stringify(question), request: new AbortController() };
  if (latest.get(place)?.key === mine.key) return;
  latest.get(place)?.request.abort();
  latest.set(place, mine);

  place.setAttribute("aria-busy", true);
  const answer = await ask(name, question, mine.request.signal);
  if (latest.get(place) !== mine) return; // A slow answer must not replace a newer one.
  if (answer.failed) latest.delete(place);
  answers[name][n] = answer;
  place.setAttribute("aria-busy", false);
  drawPanel(name);
}

// Runs share their charts' scales, so a new answer for one run redraws them all.
function drawPanel(name) {
  const [, draw] = PANELS[name];
  const focused = byId(`${name}-answer`).contains(document.activeElement) && document.activeElement.id;
  answers[name].forEach((answer, n) => {
    const title = runs.length > 1 ? [make("p", { class: "run-name" }, runs[n].name)] : [];
    const message = () => [make("p", { class: "message", role: "status" }, answer.message)];
    const parts = answer.message ? message() : draw(answer, n);
    byId(`${name}-answer`).children[n].replaceChildren(...title, ...parts);
  });
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// A sentence.

function drawSentence({ rows, note }) {
  const cell = ({ surprisal, unheard }) => {
    const style = { background: `rgba(230, 159, 0, ${Math.min(1, surprisal / DARKEST)})` };
    const text = surprisal.toFixed(1) + (unheard ? "†" : "");
    return make("td", { style, class: unheard ? "unheard" : "" }, text);
  };
  const header = headerRow(["", ...rows[0].words.map(({ word }) => spoken(word)), "total"]);
  const lines = rows.map(({ age, words, total }) =>
    row(age, [words.map(cell), make("td", {}, total.toFixed(1))]));
  const table = make("table", { class: "numbers shaded" }, header, lines);
  return [scrolling("Surprisal by age", table), make("p", { class: "note" }, note)];
}

// Which is better?

const SERIES = {
  model: { label: "model", mark: "●", colour: "#0072b2", dashes: "" },
  without: { label: "heads off", mark: "✕", colour: "#b34700", dashes: "7 4" },
  trigram: { label: "trigram", mark: "▲", colour: "#666666", dashes: "2 4" },
};

function drawPair(answer, n) {
  const { ages, read_as: [first, second] } = answer;
  const names = Object.keys(SERIES).filter((name) => answer[name]);
  const lines = names.map((name) => {
    const line = row(`${SERIES[name].mark} ${SERIES[name].label}`,
      answer[name].map((margin) => make("td", {}, signed(margin))));
    line.firstChild.style.color = SERIES[name].colour;
    return line;
  });
  const table = make("table", { class: "numbers margins" }, headerRow(["", ...ages]), lines);
  const width = Math.min(620, byId("pair-answer").children[n].clientWidth);
  return [
    make("p", { class: "verdict", role: "status" }, verdict(answer)),
    marginChart(ages, names.map((name) => ({ ...SERIES[name], values: answer[name] })), width),
    scrolling("Margins by age", table),
    make("p", { class: "note" }, `It read them as “${first}” and “${second}”.`),
  ];
}

function verdict({ ages, model: margins, unheard, all_heard_at }) {
  const last = margins.at(-1);
  if (ages.at(-1) === "untrained") return "It has learned nothing yet, so any preference is luck.";
  const when = ages.at(-1) === "trained" ? "Once trained" : `At ${ages.at(-1)}`;
  if (Math.abs(last) < 0.005) return `${when}, it has no preference.`;
  const preference = `it prefers the ${last > 0 ? "first" : "second"} sentence`;
  if (unheard.length) {
    return `It never heard: ${unheard.join(", ")}. ${when}, ${preference}, but that may be luck.`;
  }
  // A preference from before it had heard the words is luck too. Every word is new when untrained.
  const lastOther = margins.findLastIndex((margin) => margin * last <= 0);
  const since = Math.max(lastOther + 1, all_heard_at > 1 ? all_heard_at : 0);
  if (since && since === ages.length - 1) return `${when}, ${preference}.`;
  if (since) return `From ${ages[since]} on, ${preference}.`;
  return `At every age, ${preference}. It did so even untrained, by luck or because it is ` +
    `shorter. Learning took the margin from ${signed(margins[0])} to ${signed(last)}.`;
}

function marginChart(ages, series, width) {
  const [height, left, right, top, bottom] = [260, 40, 20, 24, 52];
  const values = answered("pair").flatMap((own) => Object.keys(SERIES).flatMap((name) => own[name] ?? []));
  const places = Math.max(...runs.map((run) => run.ages.length));
  const span = Math.max(1, ...values) - Math.min(-1, ...values);
  const step = [0.5, 1, 2, 5, 10, 20, 50, 100, 1000].find((size) => span / size <= 6);
  const low = step * Math.floor(Math.min(-1, ...values) / step);
  const high = step * Math.ceil(Math.max(1, ...values) / step);
  const x = (n) => left + ((n + 0.5) / places) * (width - left - right);
  const y = (value) => top + ((high - value) / (high - low)) * (height - top - bottom);
  const text = (at, level, anchor, words, more = {}) =>
    shape("text", { x: at, y: level, dy: "0.35em", "text-anchor": anchor, ...more }, words);

  const parts = [];
  for (let value = low; value <= high; value += step) {
    const stroke = value === 0 ? "#1a1a1a" : "#e6e6e6";
    parts.push(shape("line", { x1: left, x2: width - right, y1: y(value), y2: y(value), stroke }));
    parts.push(text(left - 6, y(value), "end", String(value).replace("-", "−")));
  }
  parts.push(text(left, top - 12, "start", "↑ prefers the first"));
  parts.push(text(left, height - bottom + 14, "start", "↓ prefers the second"));
  const label = (age) => (width < 520 ? age.replace(/^(age|stage) /, "") : age);
  ages.forEach((age, n) => parts.push(text(x(n), height - 12, "middle", label(age))));
  for (const { values: own, colour, dashes, mark } of series.toReversed()) {
    const points = own.map((value, n) => `${x(n)},${y(value)}`).join(" ");
    const line = { points, fill: "none", stroke: colour, "stroke-width": 2 };
    parts.push(shape("polyline", { ...line, "stroke-dasharray": dashes }));
    own.forEach((value, n) => parts.push(text(x(n), y(value), "middle", mark, { style: { fill: colour } })));
  }
  const about = "The margin against age. The table below has the same numbers.";
  return shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": about }, parts);
}

function drawKept() {
  const isKept = state.kept.some(([good, bad]) => good === state.good && bad === state.bad);
  byId("keep").disabled = [state.good, state.bad].some((text) => !text.trim() || text.length > 300);
  byId("keep").textContent = isKept ? "This pair is kept" : "Keep this pair";
  byId("save").disabled = !state.kept.length;
  if (byId("kept").dataset.shown === JSON.stringify(state.kept)) return;
  byId("kept").dataset.shown = JSON.stringify(state.kept);
  byId("kept").replaceChildren(...state.kept.map(([good, bad], n) => {
    const remove = () => {
      change({ kept: state.kept.toSpliced(n, 1) });
      byId("keep").focus();
    };
    return make("li", {}, `“${good}” and “${bad}”`,
      make("button", { type: "button", onclick: () => change({ good, bad }) }, "Show"),
      make("button", { type: "button", onclick: remove }, "Remove"));
  }));
}

function keepPair() {
  const others = state.kept.filter(([good, bad]) => good !== state.good || bad !== state.bad);
  change({ kept: [...others, [state.good, state.bad]] });
}

async function savePairs() {
  const { csv } = await ask("csv", { pairs: state.kept });
  if (!csv) return;
  // The byte-order mark tells Excel that the file is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
  make("a", { href, download: "pairs.csv" }).click();
}

// Inside.

function drawInside({ age, tokens, weights, margin, without, changes, off: asked }, n) {
  const maps = new Map(weights.flatMap((heads, layer) =>
    heads.map((own, head) => [`${layer + 1}.${head}`, own])));
  const choose = (values) => {
    change(values);
    drawPanel("inside");
  };
  const button = (name) => {
    const isOff = state.off[n].includes(name);
    const off = isOff ? state.off[n].filter((other) => other !== name) : [...state.off[n], name];
    const onclick = () => choose({ off: state.off.with(n, off), map: name });
    const attributes = { type: "button", class: "head", id: `head-${n}-${name}`, onclick };
    return make("button", { ...attributes, "aria-pressed": isOff },
      thumbnail(maps.get(name)), isOff ? `${name} is off` : `head ${name}`,
      name in changes ? make("b", {}, signed(changes[name])) : "");
  };
  const count = weights[0].length;
  const style = { gridTemplateColumns: `repeat(${count}, minmax(0, 76px))` };
  const grid = make("div", { class: count > 5 ? "heads many" : "heads", style }, [...maps.keys()].map(button));

  const shown = maps.has(state.map) ? state.map : "1.0";
  const onchange = (event) => choose({ map: event.target.value });
  const menu = make("select", { id: `map-${n}`, onchange },
    [...maps.keys()].map((name) => make("option", {}, name)));
  menu.value = shown;
  const map = make("div", {},
    make("label", { class: "inline" }, "Enlarge head ", menu),
    make("p", { class: "note" }, "A row shows where its word looks, in percent."),
    attentionTable(shown, tokens, maps.get(shown)));

  let result = `With every head on, the margin is ${signed(margin)} (${age}).`;
  if (without !== null) {
    const heads = `head${asked.length > 1 ? "s" : ""} ${asked.map((head) => head.join(".")).join(", ")}`;
    result = `Without ${heads}, the margin goes from ${signed(margin)} to ${signed(without)} (${age}).`;
  }
  return [
    make("p", { class: "verdict", role: "status" }, result),
    make("div", { class: "inside" }, grid, map),
  ];
}

function thumbnail(weights) {
  const canvas = make("canvas", { width: weights.length, height: weights.length });
  const pen = canvas.getContext("2d");
  weights.forEach((line, from) => line.forEach((weight, to) => {
    pen.fillStyle = `rgba(0, 80, 130, ${weight})`;
    pen.fillRect(to, from, 1, 1);
  }));
  return canvas;
}

function attentionTable(name, tokens, weights) {
  const cell = (weight) => {
    const style = { background: `rgba(86, 180, 233, ${weight})` };
    return make("td", { style }, weight < 0.005 ? "" : String(Math.round(100 * weight)));
  };
  const lines = weights.map((line, from) => row(spoken(tokens[from]), line.map(cell)));
  const table = make("table", { class: "numbers shaded map" }, headerRow(["", ...tokens.map(spoken)]), lines);
  return scrolling(`Attention of head ${name}`, table);
}

// What comes next?

function drawGuesses({ rows }) {
  const guess = ({ word, probability }) => {
    const share = `${100 * probability}%`;
    const style = { background: `linear-gradient(to right, #bfe1f6 ${share}, #fff ${share})` };
    return make("span", { class: "guess", style }, spoken(word), make("small", {}, percent(probability)));
  };
  const lines = rows.map(({ age, words }) => row(age, make("td", {}, words.map(guess))));
  return [make("table", { class: "lines" }, lines)];
}

function drawContinuations({ rows }) {
  const lines = rows.map(({ age, texts }) =>
    row(age, make("td", {}, texts.map((text) => make("div", {}, text.replaceAll("\ufffd", "") || "(nothing)")))));
  return [make("table", { class: "lines" }, lines)];
}

// Where did it hear that?

function drawHeard({ phrase, rows }) {
  const most = Math.max(...answered("heard").map((own) => own.rows.at(-1).total));
  if (!rows.at(-1).total) {
    return [make("p", { class: "verdict", role: "status" }, `It never heard exactly “${phrase}”.`)];
  }
  const marked = (text) => {
    const [first, ...others] = ` ${text} `.split(` ${phrase} `);
    return make("div", {}, first, others.map((rest) => [" ", make("mark", {}, phrase), " ", rest]));
  };
  const lines = rows.map(({ age, total, examples }) => {
    const bar = make("div", { class: "bar", style: { width: `${(100 * total) / most}%` } });
    const count = make("td", { class: "count" }, total.toLocaleString("en"), bar);
    return row(age, [count, make("td", {}, examples.map(marked))]);
  });
  const header = headerRow(["", "Times heard by then", "Examples from that age"]);
  return [make("table", { class: "lines heard" }, header, lines)];
}

// Starting up.

async function start() {
  const answer = await ask("about", {});
  if (answer.message) {
    byId("runs").append(make("p", { class: "message" }, answer.message));
    return;
  }
  ({ runs, example } = answer);
  document.body.classList.toggle("several", runs.length > 1);
  byId("runs").append(...runs.map(({ name, kind, notes }) =>
    make("p", { class: "note" }, "The model ", make("b", {}, name), ` ${kind}. `, notes.join(" "))));
  if (new Set(runs.map((run) => run.kind)).size > 1) {
    byId("runs").after(make("p", {}, "A model that fills in hidden words sees both sides of each " +
      "word, so it is less surprised. Compare which sentence each model prefers, and not the numbers."));
  }
  for (const name of Object.keys(PANELS)) {
    byId(`${name}-answer`).append(...runs.map(() => make("div", {})));
  }
  byId("going-on").hidden = !runs.some((run) => run.continues);
  byId("start-label").textContent = runs.every((run) => run.causal)
    ? "Type the start of a sentence"
    : "Type a sentence, with ___ for the word to guess";

  let timer;
  for (const name of FIELDS) {
    Object.assign(byId(name), { autocomplete: "off", autocapitalize: "off", spellcheck: false });
    byId(name).addEventListener("input", () => {
      state[name] = byId(name).value;
      clearTimeout(timer);
      timer = setTimeout(() => change({}), PAUSE);
    });
  }
  byId("age").addEventListener("change", () => change({ age: byId("age").value }));
  byId("all-on").addEventListener("click", () => change({ off: runs.map(() => []) }));
  byId("again").addEventListener("click", () => change({ seed: state.seed + 1 }));
  byId("keep").addEventListener("click", keepPair);
  byId("save").addEventListener("click", savePairs);
  addEventListener("hashchange", () => {
    readAddress();
    update();
  });
  readAddress();
  update();
}

start();
