// The fields of the events.
"use strict";

function showInputs({ inputs, totals }) {
  const events = (totals["scorer.used"] ?? 0) + (totals["server.used"] ?? 0);
  const sample = inputs.sampled < events ? ` from a sample, so far ${whole(inputs.sampled)} of ${whole(events)}` : "";
  const cut = inputs.is_cut ? " The events have more fields than are followed, and the rest are left out." : "";
  fill($("inputs-note"), `The fields of the latest events${sample}. This needs no labels.${cut}`);
  const state = (own) => {
    if (own.change) return leveled(own.is_harmful ? "bad" : "warning", own.change);
    return own.learnt === 0 && !own.known ? leveled("waiting", "not learnt") : "as usual";
  };
  fillTable($("inputs"), ["Field", "State", "Type", "#In events", "#In examples", "#Values known"],
    inputs.fields.map((own) => [
      named(own.name), state(own), own.type ?? NONE, shareBar(own.present),
      own.learnt === 0 ? "under 5%" : percent(own.learnt), shareBar(own.present ? own.known : null),
    ]),
    "No event has been scored yet. Try: streamnb send events FILE");
}
