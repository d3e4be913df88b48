// Asking the monitor for news, and the top of the page.
"use strict";

const STATE_EVERY_MS = 1000;
const MODEL_EVERY_MS = 2000;
const PATIENCE_MS = 10000;

const choices = new URLSearchParams(location.search);
let shown = null;
let latestModel = null; // It goes on changing while the page is paused.

// Not relative to the page's address, in which fetch would refuse a password.
const route = (name) => new URL(`page/${name}`, location.origin + location.pathname);
const isPaused = () => $("pause").ariaPressed === "true";

async function ask(name, options = {}) {
  const response = await fetch(route(name), options);
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

function showVerdict([first, ...others]) {
  const title = (finding) => finding.title + (finding.time ? ` at ${clock(finding.time)}` : "");
  $("verdict").className = `verdict ${first.level}`;
  fill($("verdict-title"), title(first));
  fill($("verdict-detail"), first.detail);
  fill($("findings"), others.map((own) =>
    element("li", { class: own.level }, element("strong", {}, `${title(own)}. `), own.detail)));
  document.title = `${first.title} · ${shown?.name ?? "streamnb"}`;
}

function showTiles({ totals, services, server_rate, quality, model, now }) {
  const rate = (service) => `${perSecond(services[service]?.rate ?? 0)} a second`;
  const [slowest, own] = Object.entries(services).sort(([, a], [, b]) => b.lag - a.lag)[0] ?? [];
  const baseline = quality.judged ? `baseline ${percent(quality.baseline)}` : "nothing judged in this period";
  fill($("tiles"),
    tile("accuracy", "Accuracy", percent(quality.accuracy), baseline),
    tile("examples", "Examples learnt", whole(totals["learner.used"] ?? 0), rate("learner")),
    tile("scored", "Predictions", whole((totals["scorer.used"] ?? 0) + (totals["server.used"] ?? 0)),
      `${perSecond((services.scorer?.rate ?? 0) + server_rate)} a second`),
    tile("lag", "Lag", whole(own?.lag), own?.lag ? `offsets, in the ${slowest}` : "nothing waits"),
    tile("age", "Model age", duration(model?.learnt_at && now - model.learnt_at),
      model ? `version ${whole(model.version)}` : "no model yet"),
    tile("dead", "Dead letters", whole(totals.refused ?? 0), `${whole(shown.change.refused ?? 0)} in this period`));
}

function lateLabelsNote({ awaited, labelled, expired, waiting }) {
  return awaited
    ? ` Of ${plural(awaited, "prediction")} so far, ${whole(labelled)} got a label, ${whole(waiting)} wait ` +
      `for one, and ${whole(expired)} expired without.`
    : "";
}

function whyNoQuality({ sources, change, late_labels, totals }) {
  if (totals["predicted.without_model"] && late_labels.labelled && !sources.includes("served")) {
    return "Labels have come, but there was no model yet when their events were scored, so there is nothing to judge.";
  }
  if (change["learner.used"] && !sources.length) return "There was no model yet to test the first example on.";
  return sources.length
    ? "No labels came in this period. Choose a longer one at the top."
    : "Quality appears once labelled examples come. Try: streamnb send examples FILE";
}

function qualityNote({ source, quality, totals, change, late_labels }) {
  const abstained = quality.abstained ? ` The scorer abstained on ${whole(quality.abstained)}.` : "";
  const early = totals["predicted.without_model"];
  const waiting = lateLabelsNote(late_labels) + (early && late_labels.awaited
    ? ` There was no model yet for ${plural(early, "event")}, so those cannot be judged.`
    : "");
  if (source === "served") {
    return `Served predictions, each judged when its label came: ${whole(quality.judged)} ` +
      `in this period.${abstained}${waiting}`;
  }
  if (!quality.judged) return `Test-then-train: the learner scores examples before it learns them.${waiting}`;
  const learnt = change["learner.used"] ?? 0;
  const sample = learnt - quality.judged > Math.max(1, learnt / 100)
    ? `a sample of ${whole(quality.judged)} of the ${whole(learnt)} examples in this period`
    : `${plural(quality.judged, "example")} in this period`;
  return `Test-then-train: the learner scored ${sample} before learning them.${waiting}`;
}

// Each step is drawn at its middle. A young stream gets some room, so that a first point is not lost.
function timeAxis({ times, now, drifts, changes, source }) {
  const edges = [...times, Math.max(now, (times.at(-1) ?? 0) + 1)];
  const [start, end] = [Math.min(edges[0], now - 10), edges.at(-1)];
  const formats = [[4 * 86400, "%e %b"], [86400, "%H:%M<br>%e %b"], [600, "%H:%M"], [0, "%H:%M:%S"]];
  const [, tickformat] = formats.find(([span]) => end - start > span);
  const more = { type: "date", range: [start, end].map(localDate), tickformat, hoverformat: "%e %b %H:%M:%S" };
  const commands = changes.filter(({ time }) => time >= start).toReversed()
    .map(({ time, command }) => ({ time, kind: "command", level: "faint", title: command }));
  const marks = [...drifts.filter((own) => (own.source ?? source) === source), ...commands]
    .map((own) => ({ ...own, x: localDate(own.time) }));
  const middles = times.map((time, step) => localDate((time + edges[step + 1]) / 2));
  return {
    ...timeline(middles, { title: "local time", more }, marks),
    edges: edges.map(localDate),
    widths: times.map((time, step) => 1000 * (edges[step + 1] - time)),
  };
}

function show(state) {
  shown = state;
  document.body.classList.toggle("stale", !state.is_current);
  fill($("name"), state.name === "streamnb" ? "" : state.name);
  if ($("period") !== document.activeElement) $("period").value = state.period;
  $("source").value = state.source;
  $("source-choice").hidden = state.sources.length < 2;
  $("figures").hidden = !state.has_figures;
  showTiles(state);

  const over = timeAxis(state);
  fill($("quality-note"), qualityNote(state));
  showQuality($("quality"), state.quality, over, {
    whenEmpty: whyNoQuality(state), thresholds: state.thresholds, onClass: (name) => choose("class", name),
  });
  fill($("classes-note"), state.most_classes
    ? `The ${state.most_classes} largest classes are told apart, each since it became one of them.`
    : "");
  $("tenants-part").hidden = !state.tenants;
  if (state.tenants) {
    showTenants(state.tenants,
      `The figures are of each tenant's latest ${whole(state.tenants.latest_rows)} rows or so, whatever the period.`,
      choices.get("tenant") ? `No judged tenant has “${choices.get("tenant")}” in its name.` : "No tenant has been judged yet.");
  }
  showInputs(state);
  showDrift(state, over);
  showFlow(state, over);
  showModelFacts(state.model);
  showChanges(state);
  showRecords(state);
  const gap = state.has_gap ? " Some reports expired before a monitor read them, so totals are too low." : "";
  fill($("updated"), `Updated at ${clock(state.now, true)}.${gap}`);
}

// Pausing holds the figures still, but never the verdict.
async function refresh(isAskedFor = false) {
  const asked = String(choices);
  let state;
  try {
    state = await ask(`state?${asked}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  } catch (error) {
    document.body.classList.add("stale");
    const since = shown ? ` The figures are from ${clock(shown.now, true)}.` : "";
    const detail = `${error.message}. The page keeps trying.${since}`;
    return showVerdict([{ level: "bad", title: "The monitor does not answer", detail }]);
  }
  latestModel = state.model;
  if (asked === String(choices) && (isAskedFor || !isPaused())) show(state);
  showVerdict(state.findings);
  showTablesAge(latestModel);
  fill($("paused"), isPaused() && shown ? `Paused: the figures below are from ${clock(shown.now, true)}.` : "");
}

async function refreshModel(isAskedFor = false) {
  if (!isAskedFor && (isPaused() || !isDescriptionDue(latestModel))) return;
  const latest = await ask("model").catch(() => undefined); // `refresh` reports an outage.
  if (latest === undefined) return;
  showModel(latest);
  showTablesAge(latestModel);
  if (latest) suggestEvent(latest);
}

function choose(name, value) {
  choices.set(name, value);
  history.replaceState(null, "", `?${choices}`);
  refresh(true);
}

async function repeat(task, pause) {
  try {
    if (!document.hidden) await task();
  } finally {
    setTimeout(repeat, pause, task, pause);
  }
}

for (const name of ["period", "source"]) $(name).addEventListener("change", () => choose(name, $(name).value));
$("tenant").value = choices.get("tenant") ?? "";
$("tenant").addEventListener("input", () => choose("tenant", $("tenant").value.trim()));
$("update-tables").addEventListener("click", () => refreshModel(true));
$("pause").addEventListener("click", () => ($("pause").ariaPressed = String(!isPaused())));
onThemeChange(() => shown && show(shown));
showModel(null);
searchModel();
repeat(refresh, STATE_EVERY_MS);
repeat(refreshModel, MODEL_EVERY_MS);
