// The confusion matrix, and the list of the commonest mistakes.
"use strict";

const MOST_NUMBERED_CLASSES = 10;
const MOST_NAMED_CLASSES = 24;

function showConfusion({ classes, charted: names, confusion, mistakes, all_mistakes }) {
  const target = $("confusion-chart");
  const isLarge = names.length > MOST_NAMED_CLASSES;
  const rows = new Map(classes.map((own) => [own.name, own.examples]));
  target.classList.toggle("large", isLarge);
  target.closest(".grid").classList.toggle("many", isLarge);

  // Long names do not fit across the page, so there they go by the numbers that they have down it.
  const isNumbered = !isLarge && names.join("").length > (isNarrow() ? 20 : 50);
  const lines = isLarge ? 1 : Math.max(1, Math.min(3, Math.floor(18 / names.length)));
  const down = tickLabels(names, isNarrow() ? 16 : 28, lines);
  const ticks = {
    tickvals: names.map((_, place) => place), showgrid: false, showline: false, ticks: "",
    tickfont: { size: isLarge ? 9 : 11 },
  };
  const shares = confusion.map((row, a) => row.map((n) => n / (rows.get(names[a]) || 1)));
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
  const across = isLarge || isNumbered ? "predicted class, in the same order" : "predicted class";
  draw(target, "The confusion matrix. The table of mistakes has its largest entries.", {
    traces: names.length ? [heatmap] : [],
    layout: {
      xaxis: axis(across, {
        ...ticks, showticklabels: !isLarge, tickangle: 0,
        ticktext: names.map((name, place) => (isNumbered ? `(${place + 1})` : plain(name))),
      }),
      yaxis: axis("true class", {
        ...ticks, autorange: "reversed", showticklabels: !isLarge || (!isNarrow() && names.length <= 90),
        ticktext: down.map((text, place) => (isNumbered ? `${text} (${place + 1})` : text)),
      }),
      hovermode: "closest", showlegend: false, margin: { l: 30, r: 4, t: 4, b: 30 },
    },
  }, "There are too many classes to tell apart.");
  fill($("confusion-note"), cutNote(names.length, classes.length, "largest classes"));

  fillLiveTable($("mistakes"), ["True", "Predicted", "#Rows", "#Share"],
    mistakes.map(([truth, chosen, count, share]) => [named(truth), named(chosen), whole(count), percent(share)]),
    "No mistakes.");
  fill($("mistakes-note"), cutNote(mistakes.length, all_mistakes, "commonest"));
}
