// One class by its own probability: what a threshold would do, and whether the probability is true.
"use strict";

const chosenThresholds = new Map(); // By class. A place on the slider would move as figures come.
let showCut = () => {};

function thresholdCard(onClass) {
  const slider = element("input", { id: "threshold", type: "range", min: 0, step: 1 });
  const choice = element("select", { id: "threshold-class" });
  slider.addEventListener("input", () => showCut(Number(slider.value)));
  choice.addEventListener("change", () => onClass(choice.value));
  return element("div", { class: "card" },
    element("div", { class: "heading" },
      element("h3", {}, element("label", { for: "threshold" }, "Try a threshold")),
      element("label", {}, "Class ", choice)),
    element("div", { id: "threshold-parts" },
      slider,
      element("dl", { id: "cut", class: "figures" }),
      element("p", { id: "cut-option", class: "note" }),
      element("div", { id: "threshold-chart", class: "chart short" })),
    element("p", { id: "threshold-note", class: "note" }));
}

// `inUse` has a threshold to start from, for some classes.
function showThresholds(quality, name, inUse) {
  const curve = quality.curves.find((own) => own.name === name) ??
    quality.curves.find((own) => own.name === quality.focus);
  fillSelect($("threshold-class"), quality.ranked_classes.map((own) => [own, own]), curve?.name);
  $("threshold-parts").hidden = !curve;
  fill($("threshold-note"), (curve?.rows ?? 0) === quality.judged ? "" :
    `This covers ${whole(curve?.rows ?? 0)} of ${plural(quality.judged, "row")}. It lacks answers cut by ` +
    "--top, those of earlier releases, and those of a model with over 1,000 classes.");
  showCalibration(quality, curve);
  if (!curve) return;

  const { cuts } = curve;
  showCut = (place) => {
    if (place !== undefined) chosenThresholds.set(curve.name, cuts[place][0]);
    const wanted = chosenThresholds.get(curve.name) ?? inUse.get(curve.name) ?? 0.5;
    const gaps = cuts.map(([own]) => Math.abs(Math.log(own / wanted)));
    place ??= gaps.indexOf(Math.min(...gaps));
    const [threshold, flagged, precision, recall] = cuts[place];
    Object.assign($("threshold"), { max: cuts.length - 1, value: place, ariaValueText: String(threshold) });
    fill($("cut"),
      figure("cut-threshold", "Threshold", decimal(threshold)),
      figure("cut-precision", "Precision", percent(precision)),
      figure("cut-recall", "Recall", percent(recall)),
      figure("cut-flagged", "Flagged", whole(flagged)));
    fill($("cut-option"), `Of ${plural(curve.rows, "row")}. To use it: `,
      element("code", {}, `--threshold ${forShell(`${curve.name}=${threshold}`)}`));
    const flagging = cuts.filter(([, count]) => count);
    const traces = [
      { x: flagging.map((own) => own[3]), y: flagging.map((own) => own[2]), mode: "lines", hoverinfo: "skip",
        line: { color: seriesColour(0), width: 2 } },
      { x: [recall], y: [precision], mode: "markers", hoverinfo: "skip", cliponaxis: false,
        marker: { color: seriesColour(1), size: 11 } },
    ];
    const layout = { xaxis: shareAxis("recall"), yaxis: shareAxis("precision"), showlegend: false };
    draw($("threshold-chart"), "Precision against recall", { traces, layout });
  };
  showCut();
}

const figure = (id, title, value) => element("div", {}, element("dt", {}, title), element("dd", { id }, value));
const forShell = (text) => (/^[\w.=+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// Without a curve, this shows the most probable class, of which every report has figures.
function showCalibration(quality, curve) {
  const own = quality.classes.find(({ name }) => name === curve?.name);
  const bins = curve?.reliability ?? quality.reliability;
  const most = sum(bins.map((bin) => bin.rows));
  const top = Math.min(1, 1.1 * Math.max(1e-6, ...bins.flatMap((bin) => [bin.confidence, bin.accuracy])));
  const ideal = {
    name: "perfectly calibrated", x: [0, top], y: [0, top], mode: "lines", hoverinfo: "skip",
    line: { color: colour("muted"), dash: "dot", width: 1.5 },
  };
  const found = {
    name: "model", mode: "lines+markers", cliponaxis: false,
    x: bins.map((bin) => bin.confidence), y: bins.map((bin) => bin.accuracy),
    customdata: bins.map((bin) => bin.rows), line: { color: seriesColour(0), width: 2 },
    marker: { size: bins.map((bin) => 5 + 10 * Math.sqrt(bin.rows / most)), opacity: 1 },
    hovertemplate: "%{customdata:,} rows, %{x:.2~%} foretold, %{y:.2~%} came<extra></extra>",
  };
  const scaled = (title) => axis(title, { range: [-0.02 * top, 1.03 * top], tickformat: ".2~%" });
  const error = percent((own ?? quality).calibration_error);
  fill($("reliability-note"), own
    ? `The probabilities of “${own.name}” foretold ${whole(own.expected)} rows, and are off by ${error} of the class.`
    : `The probability of the likeliest class is off by ${error}.`);
  draw($("reliability-chart"), `Calibration: off by ${error}`, {
    traces: [found, ideal],
    layout: { xaxis: scaled("probability given"), yaxis: scaled("share that came true"), hovermode: "closest" },
  });
}
