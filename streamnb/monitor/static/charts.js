// Plotly, in the page's colours.
"use strict";

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = (place) => colour("series").split(" ")[place];
const faded = (hex, opacity) => hex + Math.round(255 * opacity).toString(16).padStart(2, "0");

// Plotly reads a subset of HTML, links included, in every text.
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const isNarrow = () => innerWidth < 600;

// Each name in at most this many lines of this width.
const tickLabels = (names, width, lines) =>
  distinctlyShortened(names, width * lines).map((name) =>
    name.match(new RegExp(`.{1,${width + (lines === 1 ? 5 : 0)}}`, "gsu")).map(plain).join("<br>"));

// Plotly knows no time zones, and shows a date as it is written.
function localDate(time) {
  const date = new Date(1000 * time);
  return new Date(date - 60000 * date.getTimezoneOffset()).toISOString().slice(0, -1);
}

function axis(title, more = {}) {
  const line = colour("line");
  const style = { gridcolor: line, linecolor: line, zeroline: false, automargin: true };
  return { title: { text: title, standoff: 8 }, fixedrange: true, ...style, ...more };
}

const shareAxis = (title) => axis(title, { range: [-0.02, 1.03], tickformat: ".0%" });

// What the charts over time share: `x`, its axis, and marks where something changed.
function timeline(x, xaxis, marks = []) {
  const shapes = (kinds) =>
    marks.filter((mark) => [...kinds, "command"].includes(mark.kind)).map((mark) => ({
      type: "line", x0: mark.x, x1: mark.x, yref: "paper", y0: 0, y1: 1, name: "drift",
      line: { color: colour(mark.level), width: 1.5, dash: "dash" },
    }));
  const isEarly = (mark) => mark.x < x[x.length >> 1];
  // Several captions would overlap, so only the latest mark of the first of these kinds has one.
  const caption = (kinds, y) =>
    kinds.flatMap((kind) => marks.filter((mark) => mark.kind === kind).slice(-1)).slice(0, 1).map((mark) => ({
      text: plain(mark.title), x: mark.x, xanchor: isEarly(mark) ? "left" : "right", yref: "paper", y, showarrow: false,
      font: { color: colour(mark.level), size: 11 }, bgcolor: colour("card"), xshift: isEarly(mark) ? 2 : -2,
    }));
  return {
    x,
    layout: (yaxis, ...kinds) => ({
      xaxis: axis(xaxis.title, { showgrid: false, nticks: isNarrow() ? 4 : 5, tickangle: 0, ...xaxis.more }),
      yaxis,
      shapes: shapes(kinds),
      annotations: [...caption(kinds, 0.04), ...caption(["command"], 0.16)],
    }),
  };
}

// The line breaks where there is no data, so a point with no neighbour needs a marker to be seen.
function line(name, x, y, color, format, style = {}) {
  const has = (step) => (y[step] ?? null) !== null;
  const points = y.filter((_, step) => has(step)).length;
  const isSparse = points < 15;
  // A lone point would look like an empty chart, so it has its figure beside it.
  const textposition = y.findIndex((_, step) => has(step)) < y.length / 2 ? "middle right" : "middle left";
  const texttemplate = y.map((_, step) => (points === 1 && has(step) && y[step] ? ` %{y:${format}} ` : " "));
  const size = y.map((_, step) => (has(step - 1) || has(step + 1) ? 5 * isSparse : 7));
  return {
    name, x, y, mode: points === 1 ? "markers+text" : "lines+markers", textposition, texttemplate,
    cliponaxis: false, hovertemplate: `%{y:${format}}`,
    line: { color, width: 2, ...style }, marker: { size, opacity: 1, line: { width: 0 } },
  };
}

const drawings = new Map();

// Charts that are out of sight wait, which keeps a phone cool.
const sight = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => {
    drawings.get(target).isNear = isIntersecting;
    paint(target);
  }),
  { rootMargin: "1500px" },
);
const sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => paint(target)));

function paint(target) {
  const drawing = drawings.get(target);
  if (!drawing.isNear || !drawing.figure || !target.clientWidth) return;
  const size = { width: target.clientWidth, height: target.clientHeight };
  const text = JSON.stringify([drawing.figure, size]);
  if (text === drawing.painted) return;
  drawing.painted = text;
  const [{ traces, layout }] = JSON.parse(text); // A copy, as Plotly writes in what it is given.
  Plotly.react(target, traces, { ...layout, ...size }, { displayModeBar: false });
}

// `figure` has traces and a layout. Without traces, `whenEmpty` is shown.
function draw(target, description, figure, whenEmpty) {
  if (!drawings.has(target)) {
    drawings.set(target, {});
    sight.observe(target);
    sizes.observe(target);
  }
  const drawing = drawings.get(target);
  if (!figure.traces.length) {
    if (drawing.painted) Plotly.purge(target);
    drawing.figure = drawing.painted = null;
    target.removeAttribute("role");
    fill(target, empty(whenEmpty));
    return;
  }
  if (!drawing.figure) target.replaceChildren();
  target.setAttribute("role", "img");
  target.setAttribute("aria-label", description);
  const font = { family: "system-ui, sans-serif", size: 11.5, color: colour("faint") };
  const layout = {
    font, paper_bgcolor: "transparent", plot_bgcolor: "transparent", dragmode: false,
    margin: { l: 48, r: 12, t: 6, b: 40 }, hovermode: "x unified", showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: {
      bgcolor: colour("card"), bordercolor: colour("line"), namelength: -1,
      font: { ...font, color: colour("text") },
    },
    uirevision: "kept",
  };
  drawing.figure = { traces: figure.traces, layout: { ...layout, ...figure.layout } };
  paint(target);
}

const onThemeChange = (redraw) =>
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
