// What passes through the services: rates, lag, shifts in the predictions, and recent records.
"use strict";

const MOST_STACKED_CLASSES = 7;
const MOST_CLASS_ROWS = 14;
const DASHES = ["solid", "dash", "dot"]; // Services often keep the same pace.
const addedUp = (rows) => rows[0].map((_, step) => sum(rows.map((counts) => counts[step])));

// `parts` are each a name, a count for each step, and a colour.
function stackedShares(parts, over, kind) {
  const totals = parts.length ? addedUp(parts.map(([, counts]) => counts)) : [];
  const traces = parts.map(([name, counts, color]) => ({
    type: "bar", name, x: over.x, marker: { color }, width: over.widths,
    y: counts.map((count, step) => (totals[step] ? count / totals[step] : null)),
    hovertemplate: "%{y:.1%}",
  }));
  const layout = { ...over.layout(shareAxis("share of predictions"), kind), barmode: "stack" };
  return { traces: sum(totals) ? traces : [], layout };
}

// Colours cannot tell many classes apart, so each gets a row. Those that moved most come first.
function classRows(classes, over) {
  const totals = addedUp(classes.map(([, counts]) => counts));
  const surprise = (counts) => {
    const share = sum(counts) / sum(totals);
    return sum(counts.map((n, step) => (n - share * totals[step]) ** 2 / (share * totals[step] + 5)));
  };
  const shown = classes.map(([name, counts]) => ({ name, counts, moved: surprise(counts) }))
    .sort((a, b) => b.moved - a.moved).slice(0, MOST_CLASS_ROWS);
  const heatmap = {
    type: "heatmap", x: over.edges, showscale: false, zmin: 0, ygap: 2, hoverongaps: false,
    z: shown.map(({ counts }) => counts.map((n, step) => (totals[step] ? n / totals[step] : null))),
    colorscale: [[0, faded(colour("accent"), 0.04)], [1, colour("accent")]],
    hovertemplate: "%{z:.1%} of predictions<extra></extra>",
  };
  const yaxis = axis(shown.length < classes.length ? `the ${shown.length} classes that moved most` : "class", {
    tickvals: shown.map((_, row) => row), ticktext: tickLabels(shown.map(({ name }) => name), 22, 1),
    tickfont: { size: 10 }, autorange: "reversed", showgrid: false,
  });
  const layout = { ...over.layout(yaxis, "classes"), hovermode: "closest", showlegend: false };
  return { traces: [heatmap], layout };
}

function whyNoPredictions(change) {
  const [early, abstained] = ["without_model", "abstained"].map((name) => change[`predicted.${name}`]);
  if (abstained) return `The scorer abstained on ${plural(abstained, "event")}, and gave no label in this period.`;
  if (early) return `There was no model yet, so ${plural(early, "event")} got no label.`;
  return "No predictions in this period. Try: streamnb send events FILE";
}

function showDrift({ predicted, drifts, change, sources }, over) {
  const whenEmpty = whyNoPredictions(change);
  const names = tickLabels(predicted.classes.map(([name]) => name), 36, 1);
  const classes = predicted.classes.map(([, counts], place) => [names[place], counts, seriesColour(place)]);
  const figure = classes.length > MOST_STACKED_CLASSES
    ? classRows(predicted.classes, over)
    : stackedShares(classes, over, "classes");
  draw($("predicted-chart"), "The share of each predicted class over time", figure, whenEmpty);

  const bands = [["90% and over", 9, 10, 1], ["70–90%", 7, 9, 0.65], ["50–70%", 5, 7, 0.4], ["under 50%", 0, 5, 0.18]];
  const confidence = (predicted.bins.length ? bands : []).map(([name, from, to, opacity]) =>
    [name, addedUp(predicted.bins.slice(from, to)), faded(colour("accent"), opacity)]);
  draw($("confidence-chart"), "How sure the predictions were over time",
    stackedShares(confidence, over, "confidence"), whenEmpty);

  fillLiveTable($("drifts"), ["When", "What", "How much"],
    drifts.toReversed().map((drift) => [
      unbroken(clock(drift.time, true)), leveled(drift.level, drift.title),
      element("span", { class: "wrapped" }, drift.detail,
        drift.source && sources.length > 1 ? ` (${drift.source.replaceAll("_", "-")})` : ""),
    ]),
    "No drift in this period.");
}

function showFlow({ throughput, lag, services, scorers, now }, over) {
  const figure = (series, title, format) => ({
    traces: Object.entries(over.x.length ? series : {}).map(([service, values], place) =>
      line(service, over.x, values, seriesColour(place), format, { dash: DASHES[place] })),
    layout: over.layout(axis(title,
      Object.values(series).flat().some(Boolean) ? { rangemode: "tozero" } : { range: [0, 1], dtick: 1 })),
  });
  const idle = "No worker has reported yet. Start them with: streamnb up";
  draw($("throughput-chart"), "Throughput over time", figure(throughput, "records a second", ",.1f"), idle);
  draw($("lag-chart"), "Lag over time", figure(lag, "offsets behind, at most", ","), idle);

  const stateOf = ({ runs, is_stuck, lag: behind }) => {
    if (!runs) return leveled(behind ? "bad" : "waiting", "stopped");
    return is_stuck ? leveled("bad", "stuck") : leveled("good", "running");
  };
  fillTable($("services"), ["Service", "State", "#Records a second", "#Lag"],
    Object.entries(services).map(([service, own]) => [
      service, stateOf(own), perSecond(own.rate), whole(own.lag),
    ]),
    "The broker has not answered yet.");

  const standing = (scorer) => {
    if (!services.scorer?.runs) return leveled("waiting", "stopped");
    if (scorer.pinned) return leveled("waiting", "pinned file");
    if (scorer.behind < 10) return leveled("good", "current");
    return leveled("warning", `${duration(scorer.behind)} behind`);
  };
  fillTable($("scorers"), ["Scorer", "Partitions", "#Version", "#Age", "State"],
    scorers.map((scorer) => [
      named(scorer.worker), scorer.partitions.join(", "), whole(scorer.version),
      duration(scorer.learnt_at && now - scorer.learnt_at), standing(scorer),
    ]),
    "No scorer has reported yet. Start one with: streamnb score");
}

function showRecords({ predictions, letters, refused, totals }) {
  fillLiveTable($("predictions"), ["When", "Id", "Label", "#Probability"],
    predictions.map((own) => [
      clock(own.time, true), own.id === null ? NONE : named(own.id),
      own.label === null ? leveled("waiting", "no label") : named(own.label),
      shareBar(own.confidence),
    ]),
    "No predictions yet.");
  fill($("refused"), refused.map(([service, kind, count]) =>
    element("span", {}, element("small", {}, `${service} `), `${kind.replaceAll("_", " ")}: ${whole(count)}`)));
  fillLiveTable($("letters"), ["When", "Reason, record and source"],
    letters.map((own) => [
      unbroken(clock(own.time, true)),
      [
        element("span", { class: "wrapped" }, own.reason),
        element("code", { class: "wrapped" }, own.value),
        element("small", { class: "note" }, `${own.service}, partition ${own.partition}, offset ${own.offset}`),
      ],
    ]),
    "No record has been refused.");
  fill($("letters-note"), letters.length < totals.refused
    ? `These are ${whole(letters.length)} of ${whole(totals.refused)}: the latest, and a few of each kind. ` +
      "For all of them: streamnb tail dead-letters"
    : "");
}
