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
const shortened = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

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
const named = (text) => element("span", { class: "name", title: text }, text);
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
  const row = (cells) => element("tr", {}, cells.map((cell, n) => element("td", kind(n), cell)));
  const head = element("thead", {}, element("tr", {}, headings.map(heading)));
  return element("table", {}, head, element("tbody", {}, rows.map(row)));
}

function fillTable(parent, headings, rows, whenEmpty) {
  fill(parent, rows.length ? table(headings, rows) : empty(whenEmpty));
  parent.tabIndex = rows.length ? 0 : -1; // So that the keyboard can scroll it.
}

function tile(id, title, value, detail) {
  const parts = [element("dt", {}, title), element("dd", { id }, value), element("dd", {}, detail)];
  return element("div", {}, parts);
}

// Keeps the reader's choice, and does not disturb the list while it is open.
function fillSelect(select, options) {
  if (select === document.activeElement && select.length) return;
  const chosen = select.value;
  fill(select, options.map(([value, text]) => element("option", { value }, shortened(text, 40))));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}
