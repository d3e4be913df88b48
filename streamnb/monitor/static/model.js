// What the model holds.
"use strict";

let description = null;

function showModelFacts(model) {
  if (!model) return fill($("model-note"), "There is no model yet.");
  const cap = shareBar(model.keys / model.max_keys);
  fill($("model-note"),
    `Version ${whole(model.version)} of ${model.id}, in ${model.mode} mode: ` +
    `${plural(model.examples, "example")} of ${plural(model.classes, "class", "classes")}. ` +
    `${whole(model.keys)} of at most ${plural(model.max_keys, "key")}: `, cap);
}

function showChanges({ changes, all_changes }) {
  $("changes-card").hidden = !changes.length;
  fillTable($("changes"), ["When", "Command", "What"],
    changes.map((own) => [
      unbroken(clock(own.time, true)), own.command, element("span", { class: "wrapped" }, own.summary),
    ]));
  fill($("changes-note"), cutNote(changes.length, all_changes, "latest"));
}

const isAnotherModel = (model) => model?.id !== description?.id || model?.epoch !== description?.epoch;

// Rows must not move under a reader, so in sight the tables wait until the model is much changed.
function isDescriptionDue(model) {
  if (isAnotherModel(model)) return Boolean(description || model?.classes);
  if (model?.version === description?.version) return false;
  const { top, bottom } = $("model-tables").getBoundingClientRect();
  const isInSight = top < innerHeight && bottom > 0;
  return !isInSight || model.examples >= 2 * description.examples || model.classes !== description.all_classes;
}

function showTablesAge(model) {
  $("tables-age").hidden = !description || model?.version === description.version;
  fill($("tables-version"), `The tables are of version ${whole(description?.version)}.`);
}

function showModel(latest) {
  const isAnother = isAnotherModel(latest);
  const hadModel = description !== null;
  description = latest;
  if (isAnother) {
    searchModel();
    if (hadModel) fill($("answer"), empty("The probabilities and their reasons appear here."));
  }
  const { classes = [], tokens = [], numbers = [] } = latest ?? {};
  const hasOneField = new Set([...tokens, ...numbers].map(({ field }) => field)).size === 1;
  const chip = ({ field, value }) =>
    element("span", { title: `${field}: ${value}` },
      hasOneField ? null : element("small", {}, `${field} `), value);
  const rows = classes.map((own) => [
    classButton(own.label), amount(own.count),
    shareBar(own.prior), element("div", { class: "chips" }, own.telling.slice(0, 7).map(chip)),
  ]);
  const cut = cutNote(classes.length, latest?.all_classes, "largest classes");
  fill($("priors-note"), cut && `${cut} Search for any other.`);
  fillTable($("priors"), ["Class", "#Count", "#Prior", "Most telling"], rows, NO_MODEL);
  $("field-choice").hidden = !tokens.length && !numbers.length;
  fillSelect($("field"), [
    ...tokens.map(({ field }) => [`tokens:${field}`, field]),
    ...numbers.map(({ field }) => [`number:${field}`, `${field} (number)`]),
  ]);
  showProbabilityTable();
}

const NO_MODEL = "Nothing has been learnt yet.";
const PROBABILITY = {
  multinomial: "P(value | class)",
  bernoulli: "P(a row has the value | class)",
  complement: "P(value | the other classes)",
};

function omittedFields() {
  const { tokens, numbers, all_fields } = description;
  const omitted = all_fields - tokens.length - numbers.length;
  return omitted ? ` The list leaves out ${plural(omitted, "field")}: search for their values.` : "";
}

// Classes go down the side, where there is room for any number of them.
function showProbabilityTable() {
  const chosen = $("field").value;
  const tokens = description?.tokens?.find(({ field }) => chosen === `tokens:${field}`);
  const number = description?.numbers?.find(({ field }) => chosen === `number:${field}`);
  const rows = (cells) => description.classes.map((own, n) => [named(own.label), ...cells(n)]);
  if (tokens) {
    const highest = Math.max(1e-9, ...tokens.values.flatMap(([, shares]) => shares));
    const cell = (share) =>
      element("span", { class: "shaded", style: `--share: ${(50 * share) / highest}%` }, percent(share));
    fill($("table-note"), `${PROBABILITY[tokens.formula]}, for the commonest ` +
      `${tokens.values.length} of ${plural(tokens.distinct, "value")}. Search for any other.${omittedFields()}`);
    fillTable($("table"), ["Class", ...tokens.values.map(([text]) => `#“${shortened(text, 16)}”`)],
      rows((n) => tokens.values.map(([, shares]) => cell(shares[n]))));
  } else if (number) {
    fill($("table-note"), `How the number is spread in each class.${omittedFields()}`);
    fillTable($("table"), ["Class", "#Rows", "#Mean", "#Standard deviation"],
      rows((n) => [whole(number.counts[n]), ...[number.means, number.deviations].map((own) =>
        decimal(number.counts[n] ? own[n] : null))]));
  } else {
    fill($("table-note"));
    fillTable($("table"), [], [], description?.classes ? "The examples have no fields." : NO_MODEL);
  }
}

$("field").addEventListener("change", showProbabilityTable);
