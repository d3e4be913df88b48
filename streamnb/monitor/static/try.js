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
  const fields = [...tokens.map(valueOf), ...numbers.map(meanOf)].slice(0, 20);
  $("event").value = JSON.stringify(Object.fromEntries(fields), null, 2);
}

function answerParts({ probabilities, prior, features, rest, version }) {
  const [[label], rival] = probabilities;
  const parts = [
    element("h3", {}, `Probabilities, from version ${whole(version)}`),
    table(["Class", "#Probability"], probabilities.slice(0, 6).map(([name, p]) => [named(name), shareBar(p)])),
  ];
  if (!rival) return parts;
  const reasons = [
    ...features.map(({ field, token, share }) => [token === null ? field : `${field}: ${token}`, share]),
    ...(rest.count ? [[`${whole(rest.count)} others`, rest.share]] : []),
    ["the prior", prior],
  ];
  const largest = Math.max(1e-9, ...reasons.map(([, share]) => Math.abs(share)));
  const weight = (share) => share === null
    ? "decisive" // Infinite, which JSON cannot say.
    : shareBar(Math.abs(share) / largest, `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(2)}`,
      share < 0 ? "warning" : "");
  return [
    ...parts,
    element("h3", {}, `Why “${shortened(label, 40)}” and not “${shortened(rival[0], 40)}”`),
    table(["Evidence", "#Share of the log odds"], reasons.map(([what, share]) => [named(what), weight(share)])),
    ...(features.length ? [] : [empty("The model knows none of this event's values.")]),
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
