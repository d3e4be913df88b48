// The box in which to try an event.
"use strict";

let hasOwnEvent = false;

// A typical event of the commonest class, to start from.
function suggestEvent({ classes, tokens, numbers }) {
  if (hasOwnEvent || !classes || $("event") === document.activeElement) return;
  const valueOf = ({ field, values }) => {
    const telling = classes[0].telling.find((own) => own.field === field);
    return [field, telling?.value ?? values.toSorted(([, a], [, b]) => b[0] - a[0])[0][0]];
  };
  const meanOf = ({ field, means }) => [field, Number(means[0].toPrecision(3))];
  // A field that has had both text and numbers gets the commoner kind.
  const isUsual = ({ field, counts }) => sum(counts) > (tokens.find((own) => own.field === field)?.total ?? 0);
  const fields = [...new Map([...tokens.map(valueOf), ...numbers.filter(isUsual).map(meanOf)])].slice(0, 20);
  $("event").value = JSON.stringify(Object.fromEntries(fields), null, 2);
}

// A share of the log odds, as the factor by which it multiplies the odds for the answer, or against.
function effect(share, largest) {
  if (share === null) return "decisive"; // Infinite, which JSON cannot say.
  const factor = Math.exp(Math.abs(share));
  const times = factor > 1e6 ? "1 million+" : factor.toLocaleString("en", { maximumSignificantDigits: 3 });
  return shareBar(Math.abs(share) / largest, `×${times} ${share < 0 ? "against" : "for"}`, share < 0 ? "warning" : "");
}

function reasonParts({ explained, prior, features, rest }) {
  const reasons = [
    ...features.map(({ what, share }) => [what, share]),
    ...(rest.count ? [[`${plural(rest.count, "smaller reason")} together`, rest.share]] : []),
    ["how common each class is, before any evidence", prior],
  ];
  const largest = Math.max(1e-9, ...reasons.map(([, share]) => Math.abs(share)));
  const [label, rival] = explained.map((name) => shortened(name, 40));
  return [
    element("h3", {}, `Why “${label}” rather than “${rival}”`),
    table(["Evidence", "#Multiplies the odds"],
      reasons.map(([what, share]) => [named(what), effect(share, largest)])),
  ];
}

function answerParts(answer) {
  const { label, probabilities, all_classes, version, explained, features, ignored, all_ignored, notes } = answer;
  const note = (text) => (text ? [element("p", { class: "note" }, text)] : []);
  const silence = "Nothing in this event is known to the model, so it answers by how common each class is.";
  return [
    element("h3", {}, label === null ? "No label" : `“${label}”`, element("small", {}, ` from version ${whole(version)}`)),
    ...(features.length || explained[1] === null ? [] : [element("p", {}, leveled("warning", silence))]),
    ...note(notes.join(" ")),
    table(["Class", "#Probability"], probabilities.map(([name, p]) => [named(name), shareBar(p)])),
    ...note(cutNote(probabilities.length, all_classes, "likeliest")),
    ...(explained[1] === null ? [] : reasonParts(answer)),
    ...(ignored.length ? [
      element("h3", {}, "Ignored, or new to the model"),
      table(["Field", "Why"], ignored.map(([field, why]) => [named(field), why])),
      ...note(cutNote(ignored.length, all_ignored, "first")),
    ] : []),
  ];
}

async function tryEvent(submission) {
  submission.preventDefault();
  hasOwnEvent = true;
  let answer;
  const slow = "Scoring… The first time on a machine, code has to be compiled, which can take a minute.";
  const notice = setTimeout(() => fill($("answer"), empty(slow)), 700);
  try {
    answer = await (await fetch(route("try"), { method: "POST", body: $("event").value })).json();
  } catch {
    answer = { refusal: "the monitor does not answer" };
  }
  clearTimeout(notice);
  const refusal = () => element("p", {}, leveled("bad", `Not scored: ${answer.refusal}.`));
  fill($("answer"), answer.refusal ? refusal() : answerParts(answer));
}

$("try").addEventListener("submit", tryEvent);
$("event").addEventListener("input", () => (hasOwnEvent = true));
$("event").addEventListener("keydown", (key) => {
  if (key.key === "Enter" && (key.ctrlKey || key.metaKey)) $("try").requestSubmit();
});
