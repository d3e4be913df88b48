// The page that `streamnb evaluate --report` writes.
"use strict";

function showReport() {
  const { examples, delay, rows, quality } = JSON.parse($("data").textContent);
  const always = `always “${shortened(quality.commonest ?? NONE, 30)}”`;
  fill($("tiles"),
    tile("examples", "Examples", whole(examples), plural(quality.classes.length, "class", "classes")),
    tile("accuracy", "Accuracy", percent(quality.accuracy), `${whole(quality.abstained)} abstained`),
    tile("baseline", "Baseline", percent(quality.baseline), always),
    tile("loss", "Log loss", decimal(quality.log_loss), "lower is better"),
    tile("calibration", "Calibration error", percent(quality.calibration_error), "over ten bins"));
  const when = delay ? `${plural(delay, "row")} before` : "just before";
  fill($("quality-note"), `Test-then-train: each row was scored ${when} its label was learnt.`);
  const over = timeline(rows, { title: "rows read", more: { rangemode: "tozero" } });
  showQuality($("quality"), quality, over, "No row came after a label had been learnt.");
}

showReport();
onThemeChange(showReport);
