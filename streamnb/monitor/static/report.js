// The page that `streamnb evaluate --report` writes.
"use strict";

function showReport() {
  const { examples, delay, rows, quality, thresholds, comparison, tenant, tenants } = JSON.parse($("data").textContent);
  const { baselines } = quality;
  const rare = quality.classes.find(({ name }) => name === quality.focus);
  fill($("tiles"),
    tile("examples", "Examples", whole(examples), plural(quality.classes.length, "class", "classes")),
    tile("accuracy", "Accuracy", percent(quality.accuracy), `${whole(quality.abstained)} abstained`),
    tile("baseline", "Baseline", percent(baselines.majority), "the commonest label so far"),
    tile("repeat", "Baseline", percent(baselines.repeat_last), "the latest label"),
    tile("loss", "Log loss", decimal(quality.log_loss), `baseline ${decimal(baselines.log_loss)}`),
    tile("calibration", "Calibration error", percent(quality.calibration_error),
      rare ? `${percent(rare.calibration_error)} for “${shortened(rare.name, 40)}”` : "over ten bins"));
  const winner = Object.keys(BASELINES).find((name) => baselines[name] > (quality.accuracy ?? 1));
  fill($("quality-note"), `Test-then-train: each row was scored ${delay} before its label was learnt. `,
    tenant === null ? "" : `The figures are those of the tenant “${tenant}”, from ${plural(quality.judged, "row")}. `,
    winner ? leveled("warning", `The ${BASELINES[winner].split(": ")[1]} is right more often than the model.`) : "");
  const offered = thresholds.filter(([, own]) => own.threshold).map(([name, own]) => [name, own.threshold]);
  for (const [name, { threshold, flagged, precision, recall }] of thresholds) {
    const cuts = threshold && quality.curves.find((curve) => curve.name === name)?.cuts;
    if (!cuts) continue;
    cuts.push([threshold, flagged, precision, recall]); // So that the slider starts just there.
    cuts.sort(([a], [b]) => a - b);
  }
  showQuality($("quality"), quality, timeline(rows, { title: "rows read", more: { rangemode: "tozero" } }), {
    whenEmpty: "No row came after a label had been learnt.", thresholds: offered, onClass: showReport,
  });

  $("tenants").parentNode.hidden = !tenants;
  if (tenants) showTenants(tenants, "For all the figures of one, give evaluate --for-tenant.", "No row has a tenant.");
  $("targets").parentNode.hidden = !thresholds.length;
  fillTable($("targets"), ["Class", "Target", "#Threshold", "#Precision", "#Recall", "#Flagged"],
    thresholds.map(([name, own]) => [
      named(name), own.target, String(own.threshold ?? "none reaches it"),
      percent(own.precision), percent(own.recall), whole(own.flagged),
    ]));
  $("comparison").parentNode.hidden = !comparison;
  fillTable($("comparison"), ["Options", "#Log loss", "#Accuracy"], (comparison?.runs ?? []).map((run) => [
    run.options === comparison.best ? leveled("good", `${run.options} (best)`) : run.options,
    decimal(run.log_loss), percent(run.accuracy),
  ]));
}

showReport();
onThemeChange(showReport);
