// The keyboard, and the count of what is selected. Every action is a plain form, which also works without this script.
// A control names its key in data-key. Rows are marked with data-item, and a row's own controls come first.
const items = [...document.querySelectorAll("[data-item]")];
const confirming = document.getElementById("confirm");
const currentItem = () => document.activeElement?.closest("[data-item]");
const boxesNamed = (name) => [...document.querySelectorAll(`input[type=checkbox][name=${name}]`)];
const checked = (name) => boxesNamed(name).filter((box) => box.checked);
let isLeaving = false;
let isConfirmed = false;
// A key that bounces must not judge the pair that has just come up.
const SETTLING_MILLISECONDS = 500;
let settledAt = 0;

function focusItem(item) {
  (item?.querySelector("[data-focus]") ?? item)?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const at = items.indexOf(currentItem());
  focusItem(items[at < 0 ? 0 : Math.min(Math.max(at + step, 0), items.length - 1)]);
}

function tell(text) {
  Object.assign(document.getElementById("news"), { textContent: text, hidden: false });
}

function hasEnough(button) {
  const { needs, least = 1 } = button.dataset;
  if (!needs || checked(needs).length >= least) return true;
  tell(`Select ${least > 1 ? "two or more" : "a row"} first.`);
  return false;
}

// A verdict is final, so it is asked about first. With nothing selected, a key means the row that the focus is in.
function ask(button) {
  const { needs } = button.dataset;
  const own = needs && !checked(needs).length && currentItem()?.querySelector(`[name=${needs}]`);
  if (own) own.click();
  const letGo = () => own && own.click();
  if (!hasEnough(button)) return letGo();
  const chosen = needs ? checked(needs) : [];
  const one = `"${chosen[0]?.ariaLabel.replace("Select ", "")}"`;
  const what = chosen.length === 1 ? one : `${chosen.length} ${needs === "records" ? "traces" : "suggestions"}`;
  const note = confirming.querySelector("input");
  confirming.querySelector("h2").textContent = button.dataset.ask.replace("#", () => what);
  note.value = button.form.elements.notes.value;
  confirming.returnValue = "";
  confirming.onclose = () => {
    if (confirming.returnValue !== "yes") return letGo();
    button.form.elements.notes.value = note.value;
    isConfirmed = true;
    button.form.requestSubmit(button);
    isConfirmed = false;
  };
  confirming.showModal();
}

function controlFor(key) {
  const keyed = [...document.querySelectorAll("[data-key]")].filter((control) => control.dataset.key === key);
  const itemOf = (control) => control.closest("[data-item]");
  return keyed.find((one) => itemOf(one) && itemOf(one) === currentItem()) ?? keyed.find((one) => !itemOf(one));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") currentItem() ? focusItem(currentItem()) : event.target.blur();
    return;
  }
  const control = controlFor(event.key);
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
  else if (!control && "sdx".includes(event.key) && !currentItem()) move(1);
  // A key that is held down must not work its way through the list.
  else if (!control || event.repeat || isLeaving || ("sd".includes(event.key) && Date.now() < settledAt)) return;
  else if (control.matches("textarea, input:not([type=checkbox])")) control.focus();
  else if (control.dataset.ask) ask(control);
  else control.click();
  event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isLeaving || (event.submitter?.dataset.ask && !isConfirmed)) {
    event.preventDefault();
    return isLeaving || ask(event.submitter);
  }
  isLeaving = true;
  const chosen = document.querySelector("[data-item] input[type=checkbox]:checked");
  const at = items.indexOf(event.target.closest("[data-item]") ?? chosen?.closest("[data-item]"));
  sessionStorage.setItem("place", JSON.stringify([location.pathname, at]));
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const all of document.querySelectorAll("[data-all]")) {
  const boxes = boxesNamed(all.dataset.all);
  all.closest("label").hidden = false;
  document.addEventListener("change", (event) => {
    if (event.target === all) boxes.forEach((box) => (box.checked = all.checked));
    const count = checked(all.dataset.all).length;
    Object.assign(all, { checked: count === boxes.length, indeterminate: count > 0 && count < boxes.length });
    all.form.querySelector("[data-selected]").textContent = count ? `${count} selected` : "Select all";
  });
}

const showKeys = document.getElementById("show-keys");
if (showKeys) Object.assign(showKeys, { hidden: false, onclick: () => document.getElementById("keys").showModal() });

// After an action, the focus goes to the row that has taken the place of the one that was acted on.
const [lastPage, lastPlace] = JSON.parse(sessionStorage.getItem("place") ?? "[]");
sessionStorage.removeItem("place");
if (lastPage === location.pathname && lastPlace >= 0) {
  focusItem(items[Math.min(lastPlace, items.length - 1)]);
  settledAt = Date.now() + SETTLING_MILLISECONDS;
}
