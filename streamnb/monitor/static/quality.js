// The quality charts, which the dashboard and the report share.
"use strict";

const BASELINES = { majority: "baseline: commonest label", repeat_last: "baseline: latest label" };
let showQualityAgain = () => {};
let thresholdClass = null;

function buildQuality(parent, onClass) {
  const card = (kind, title, id, inner, control = null) =>
    element("div", { class: `card ${kind}` },
      element("div", { class: "heading" }, element("h3", {}, title), control),
      element("div", { id, class: inner }),
      element("p", { id: `${id.replace("-chart", "")}-note`, class: "note" }));
  const choice = element("label", {}, "Show ", element("select", { id: "class-choice" }));
  choice.addEventListener("change", () => showQualityAgain());
  parent.append(
    element("div", { class: "grid" }, element("div", { class: "card whole" })),
    element("div", { class: "grid thirds" },
      card("double", "Accuracy", "accuracy-chart", "chart", choice),
      card("", "Log loss", "loss-chart", "chart")),
    element("div", { class: "grid" },
      card("whole", "By class, the lowest recall first", "classes", "scroll"),
      thresholdCard((name) => onClass((thresholdClass = name))),
      card("", "Calibration", "reliability-chart", "chart square")),
    element("div", { class: "grid" },
      card("", "Confusion", "confusion-chart", "chart square"),
      card("", "Commonest mistakes", "mistakes", "scroll")),
  );
}

// `onClass` is called when the reader wants the thresholds of another class.
function showQuality(parent, quality, over, { whenEmpty, thresholds, onClass }) {
  showQualityAgain = () => showQuality(parent, quality, over, { whenEmpty, thresholds, onClass });
  if (!parent.firstChild) buildQuality(parent, onClass);
  const [placeholder, ...grids] = parent.children;
  fill(placeholder.firstChild, empty(whenEmpty));
  placeholder.hidden = quality.judged > 0;
  for (const grid of grids) grid.hidden = !quality.judged;
  if (!quality.judged) return;

  const { series } = quality;
  fillSelect($("class-choice"), [["", "all classes"], ...quality.charted.map((name) => [name, name])]);
  const summary = `${percent(quality.accuracy)}, against a baseline of ${percent(quality.baseline)}`;
  draw($("accuracy-chart"), `Accuracy over time: ${summary}`, accuracyFigure(quality, over));
  draw($("loss-chart"), `Log loss over time: ${decimal(quality.log_loss)}`, {
    traces: [
      line("model", over.x, series.log_loss, seriesColour(3), ".3f"),
      line("baseline: class shares", over.x, series.baselines.log_loss, colour("muted"), ".3f", { dash: "dot" }),
    ],
    layout: over.layout(axis("log loss (lower is better)", { rangemode: "tozero" }), "error"),
  });
  showThresholds(quality, thresholdClass, new Map(thresholds));
  showConfusion(quality);
  const byRecall = quality.classes.toSorted((a, b) => (a.recall ?? 2) - (b.recall ?? 2));
  fillLiveTable($("classes"),
    ["Class", "#Rows", "#Precision", "#Recall", "#ROC-AUC", "#Average precision", "#Calibration error"],
    byRecall.map((own) => [
      named(own.name), whole(own.examples), shareBar(own.precision), shareBar(own.recall),
      fixed(own.roc_auc), fixed(own.average_precision), percent(own.calibration_error),
    ]),
    "There are too many classes to tell apart.");
}

function accuracyFigure({ series, charted }, over) {
  const place = charted.indexOf($("class-choice").value);
  const baselines = Object.entries(BASELINES).filter(([name]) => name in series.baselines)
    .map(([name, title], n) =>
      line(title, over.x, series.baselines[name], n ? seriesColour(1) : colour("muted"), ".1%", { dash: "dot" }));
  const traces = place < 0
    ? [line("accuracy", over.x, series.accuracy, seriesColour(0), ".1%"), ...baselines]
    : [line("precision", over.x, series.precision[place], seriesColour(0), ".1%"),
      line("recall", over.x, series.recall[place], seriesColour(1), ".1%")];
  return { traces, layout: over.layout(shareAxis("share right"), "error", "recall", "classes", "confidence") };
}
