// Searching the model by word and by class.
"use strict";

const TYPING_PAUSE_MS = 300;
let searchTimer;

const searched = () => String(new URLSearchParams({ word: $("word").value.trim(), class: $("label").value.trim() }));

async function searchModel() {
  clearTimeout(searchTimer);
  const [asked, word, label] = [searched(), $("word").value.trim(), $("label").value.trim()];
  const showOnly = (text) => {
    fill($("search-note"));
    fill($("search-classes"));
    fillTable($("matches"), [], [], text);
  };
  if (!word && !label) return showOnly("Type a word, a class, or both.");
  const found = await ask(`search?${asked}`).catch(() => ({ refusal: "the monitor does not answer" }));
  if (asked !== searched()) return;
  if (!found || found.refusal) return showOnly(found ? `Not searched: ${found.refusal}.` : NO_MODEL);
  if (!found.all_classes) return showOnly(`No class has “${label}” in its name.`);

  const more = found.all_classes - found.classes.length;
  fill($("search-classes"), label
    ? [...found.classes.map(([name, count]) => classButton(name, ` ${amount(count)}`)), more ? `and ${whole(more)} more` : ""]
    : []);
  fillTable($("matches"), ["Value", "Field", "Class", "#Count in it", "#Elsewhere", "#Strength"],
    found.matches.map((own) => [
      named(own.value), own.field, classButton(own.label), amount(own.count), amount(own.elsewhere),
      signed(own.strength),
    ]),
    word ? `The model has counted nothing with “${word}” in it${label ? " for that class" : ""}.` : "It has no features.");
  fill($("search-note"), found.matches.length
    ? `${cutNote(found.matches.length, found.all_matches, "strongest")} Strength is how many standard errors ` +
      `commoner a value is in the class than elsewhere, as of version ${whole(found.version)}.`
    : "");
}

const classButton = (name, more = "") =>
  element("button", { type: "button", class: "link", "data-class": name }, breakable(name), element("small", {}, more));

$("search").addEventListener("submit", (submission) => (submission.preventDefault(), searchModel()));
$("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(searchModel, TYPING_PAUSE_MS);
});
$("model-section").addEventListener("click", ({ target }) => {
  const name = target.closest("[data-class]")?.dataset.class;
  if (name === undefined) return;
  $("label").value = name;
  $("search").scrollIntoView({ block: "nearest" });
  searchModel();
});
