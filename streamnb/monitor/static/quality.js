// The quality charts, which the dashboard and the report share.
"use strict";

const MOST_NUMBERED_CLASSES = 10;
const MOST_NAMED_CLASSES = 24;
let showQualityAgain = () => {};

function buildQuality(parent) {
  const card = (kind, title, id, inner, control = null) =>
    element("div", { class: `card ${kind}` },
      element("div", { class: "heading" }, element("h3", {}, title), control),
      element("div", { id, class: inner }));
  const choice = element("label", {}, "Show ", element("select", { id: "class-choice" }));
  choice.addEventListener("change", () => showQualityAgain());
  parent.append(
    element("div", { class: "grid thirds" },
      card("double", "Accuracy", "accuracy-chart", "chart", choice),
      card("", "Log loss", "loss-chart", "chart")),
    element("div", { class: "grid" },
      card("", "Confusion", "confusion-chart", "chart square"),
      card("", "By class, the lowest recall first", "classes", "scroll"),
      card("", "Commonest mistakes", "mistakes", "scroll"),
      card("", "Reliability", "reliability-chart", "chart square")),
  );
}

function showQuality(parent, quality, over, whenEmpty) {
  showQualityAgain = () => showQuality(parent, quality, over, whenEmpty);
  if (!parent.firstChild) {
    parent.append(element("div", { class: "grid" }, element("div", { class: "card whole" })));
    buildQuality(parent);
  }
  const [placeholder, ...grids] = parent.children;
  fill(placeholder.firstChild, empty(whenEmpty));
  placeholder.hidden = quality.judged > 0;
  for (const grid of grids) grid.hidden = !quality.judged;
  if (!quality.judged) return;

  const options = quality.classes.map((own) => [own.name, own.name]);
  fillSelect($("class-choice"), [["", "all classes"], ...options]);
  const summary = `${percent(quality.accuracy)}, against a baseline of ${percent(quality.baseline)}`;
  draw($("accuracy-chart"), `Accuracy over time: ${summary}`, accuracyFigure(quality, over));
  draw($("loss-chart"), `Log loss over time: ${decimal(quality.log_loss)}`, {
    traces: [line("log loss", over.x, quality.series.log_loss, seriesColour(3), ".3f")],
    layout: over.layout(axis("log loss (lower is better)", { rangemode: "tozero" }), null, "error"),
  });
  draw($("reliability-chart"), `Reliability: off by ${percent(quality.calibration_error)}`,
    reliabilityFigure(quality));
  showConfusion(quality);
  const byRecall = quality.classes.toSorted((a, b) => (a.recall ?? 2) - (b.recall ?? 2));
  fillTable($("classes"), ["Class", "#Rows", "#Precision", "#Recall"],
    byRecall.map((c) => [named(c.name), whole(c.rows), shareBar(c.precision), shareBar(c.recall)]),
    "There are too many classes to tell apart.");
}

function accuracyFigure({ series, classes, commonest }, over) {
  const place = classes.findIndex((own) => own.name === $("class-choice").value);
  const baseline = `baseline: always “${plain(shortened(commonest ?? "", 22))}”`;
  const traces = place < 0
    ? [line("accuracy", over.x, series.accuracy, seriesColour(0), ".1%"),
      line(baseline, over.x, series.baseline, colour("muted"), ".1%", { dash: "dot" })]
    : [line("precision", over.x, series.precision[place], seriesColour(0), ".1%"),
      line("recall", over.x, series.recall[place], seriesColour(1), ".1%")];
  return { traces, layout: over.layout(shareAxis("share right"), "error", "classes", "confidence") };
}

function reliabilityFigure({ reliability, judged, calibration_error: error }) {
  const ideal = {
    name: "perfectly calibrated", x: [0, 1], y: [0, 1], mode: "lines", hoverinfo: "skip",
    line: { color: colour("muted"), dash: "dot", width: 1.5 },
  };
  const found = {
    name: `model: off by ${percent(error)}`, mode: "lines+markers", cliponaxis: false,
    x: reliability.map((bin) => bin.confidence), y: reliability.map((bin) => bin.accuracy),
    customdata: reliability.map((bin) => bin.rows), line: { color: seriesColour(0), width: 2 },
    marker: { size: reliability.map((bin) => 5 + 13 * Math.sqrt(bin.rows / judged)), opacity: 1 },
    hovertemplate: "%{customdata:,} rows, %{x:.0%} sure, %{y:.0%} right<extra></extra>",
  };
  const axes = { xaxis: shareAxis("confidence"), yaxis: shareAxis("share right") };
  return { traces: [found, ideal], layout: { ...axes, hovermode: "closest" } };
}

function showConfusion({ classes, confusion }) {
  const names = classes.map((own) => own.name);
  const target = $("confusion-chart");
  const isLarge = names.length > MOST_NAMED_CLASSES;
  const isNarrow = innerWidth < 600;
  target.classList.toggle("large", isLarge);
  target.closest(".grid").classList.toggle("many", isLarge);

  const ticks = {
    tickvals: names.map((_, place) => place), showgrid: false, showline: false, ticks: "",
    ticktext: names.map((name) => plain(shortened(name, isLarge ? 30 : isNarrow ? 9 : 16))),
    tickfont: { size: isLarge ? 9 : 11 },
  };
  const shares = confusion.map((row, a) => row.map((n) => n / (classes[a].rows || 1)));
  const accent = colour("accent");
  const heatmap = {
    type: "heatmap", zmin: 0, zmax: 1, showscale: false, hoverinfo: "text",
    // The root keeps a rare mistake visible beside the diagonal.
    z: shares.map((row) => row.map(Math.sqrt)),
    colorscale: [[0, faded(accent, 0.04)], [1, faded(accent, isLarge ? 1 : 0.7)]],
    xgap: isLarge ? 0 : 2, ygap: isLarge ? 0 : 2,
    hovertext: confusion.map((row, a) => row.map((n, b) =>
      `true: ${plain(shortened(names[a], 50))}<br>predicted: ${plain(shortened(names[b], 50))}` +
      `<br>${plural(n, "row")}, ${percent(shares[a][b])} of the true class`)),
  };
  if (names.length <= MOST_NUMBERED_CLASSES) {
    heatmap.text = confusion.map((row) => row.map((n) => (n ? whole(n) : "")));
    Object.assign(heatmap, { texttemplate: "%{text}", textfont: { color: colour("text") } });
  }
  const across = isLarge ? "predicted class, in the same order" : "predicted class";
  draw(target, "The confusion matrix. The table of mistakes has its largest entries.", {
    traces: names.length ? [heatmap] : [],
    layout: {
      xaxis: axis(across, { ...ticks, showticklabels: !isLarge }),
      yaxis: axis("true class", {
        ...ticks, autorange: "reversed", showticklabels: !(isLarge && isNarrow),
      }),
      hovermode: "closest", showlegend: false, margin: { l: 30, r: 4, t: 4, b: 30 },
    },
  }, "There are too many classes to tell apart.");

  const mistakes = confusion
    .flatMap((row, a) => row.map((count, b) => ({ a, b, count })))
    .filter(({ a, b, count }) => count && a !== b)
    .sort((one, other) => other.count - one.count);
  fillTable($("mistakes"), ["True", "Predicted", "#Rows", "#Share"],
    mistakes.slice(0, 30).map(({ a, b, count }) =>
      [named(names[a]), named(names[b]), whole(count), percent(shares[a][b])]),
    "No mistakes.");
}
