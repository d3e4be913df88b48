// Building the page. Users' text only ever goes into text nodes and attributes.
"use strict";

const $ = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

// Leaves what has not changed alone, so that a selection in it lasts.
function fill(parent, ...children) {
  const next = parent.cloneNode(false);
  next.append(...children.flat());
  if (!parent.isEqualNode(next)) parent.replaceChildren(...next.childNodes);
}

const NONE = "–";
const orNone = (format) => (value) => (value === null || value === undefined ? NONE : format(value));
const whole = orNone((n) => Math.round(n).toLocaleString("en"));
const percent = orNone((share) => `${(100 * share).toFixed(1)}%`);
const decimal = orNone((n) => n.toLocaleString("en", { maximumSignificantDigits: 4 }));
const perSecond = (rate) => (rate > 0 && rate < 10 ? rate.toFixed(1) : whole(rate));
const plural = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const fixed = orNone((n) => n.toFixed(3));
const amount = (count) => (count < 1000 ? decimal : whole)(count);
const signed = (n) => `${n < 0 ? "−" : "+"}${Math.abs(n).toFixed(1)}`;
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const cutNote = (shown, all, which) => (shown < all ? `These are the ${whole(shown)} ${which} of ${whole(all)}.` : "");

// Names that begin alike often end differently, so it is the middle that goes.
function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const tail = Math.ceil((most - 1) / 2);
  return `${letters.slice(0, most - 1 - tail).join("")}…${letters.slice(-tail).join("")}`;
}

// Any that would then look alike also get a number.
function distinctlyShortened(texts, most) {
  const short = texts.map((text) => shortened(text, most));
  return short.map((text, n) => (short.indexOf(text) === short.lastIndexOf(text) ? text : `${text} #${n + 1}`));
}

const duration = orNone((seconds) => {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([own]) => seconds >= 2 * own) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
});

function clock(time, withSeconds = false) {
  const date = new Date(1000 * time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en-GB", {
    ...(isToday ? {} : { day: "numeric", month: "short" }),
    hour: "2-digit",
    minute: "2-digit",
    ...(withSeconds ? { second: "2-digit" } : {}),
  });
}

const empty = (text) => element("p", { class: "empty" }, text);
// A long name breaks between its parts, where it can.
const breakable = (text) => text.split(/(?<=[_./])/).flatMap((part, n) => (n ? [element("wbr"), part] : [part]));
const named = (text) => element("span", { class: "name" }, breakable(text));
const unbroken = (text) => element("span", { class: "number" }, text);
const leveled = (level, text) => element("span", { class: `level ${level}` }, text);

function shareBar(share, text = percent(share), level = "") {
  const bar = element("i", { style: `--share: ${100 * (share ?? 0)}%` });
  return element("span", { class: `share ${level}` }, text, bar);
}

// A heading that starts with # is that of a column of numbers.
function table(headings, rows) {
  const kind = (column) => (headings[column].startsWith?.("#") ? { class: "number" } : {});
  const heading = (text, column) =>
    element("th", { scope: "col", ...kind(column) }, text.replace?.(/^#/, "") ?? text);
  const title = (column) => ({ "data-title": headings[column].replace(/^#/, "") });
  const row = (cells) => element("tr", {}, cells.map((cell, n) => element("td", { ...kind(n), ...title(n) }, cell)));
  const head = element("thead", {}, element("tr", {}, headings.map(heading)));
  return element("table", {}, head, element("tbody", {}, rows.map(row)));
}

function fillTable(parent, headings, rows, whenEmpty) {
  fill(parent, rows.length ? table(headings, rows) : empty(whenEmpty));
  parent.tabIndex = rows.length ? 0 : -1; // So that the keyboard can scroll it.
}

// Rows that come and go wait while a mouse is on them, so that they can be read.
function fillLiveTable(parent, ...content) {
  const isHeld = matchMedia("(hover: hover)").matches && parent.querySelector("table:hover") !== null;
  parent.parentNode.classList.toggle("held", isHeld);
  if (!isHeld) fillTable(parent, ...content);
}

function tile(id, title, value, detail) {
  const parts = [element("dt", {}, title), element("dd", { id }, value), element("dd", {}, detail)];
  return element("div", {}, parts);
}

// Keeps the reader's choice, and does not disturb the list while it is open.
function fillSelect(select, options, chosen = select.value) {
  if (select === document.activeElement && select.length) return;
  const texts = distinctlyShortened(options.map(([, text]) => text), 60);
  fill(select, options.map(([value], n) => element("option", { value }, texts[n])));
  // Left to itself, the browser would select the last option that `fill` moved in.
  select.selectedIndex = Math.max(0, options.findIndex(([value]) => value === chosen));
}
