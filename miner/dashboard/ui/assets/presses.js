// Each press of an action's button acts once, and in its turn.
//
// Of requests that come close together, Streamlit may drop or reorder some. So presses are sent one at a time, and
// one is sent again if the server falls idle without having counted it. The server acts once for each count.

const ACTION_BUTTON = "[class*=st-key-action-] button, button[data-action]";
const PATIENCE_MILLISECONDS = 1000;
let sent; // the press that the server has yet to count
const waiting = [];
let sending = false;
let focused;

// What the button does, and how many of its presses the server had counted when it drew it.
function describe(button) {
  const holder = button.closest("[class*=st-key-action-], [class*=st-key-html-]");
  const key = [...holder.classList].find((name) => name.startsWith("st-key-"));
  const block = button.closest(".pm-block");
  const [action, count] = block ? [`${key} ${button.value}`, block.version] : key.match(/(.*)-(\d+)$/).slice(1);
  const name = `${location.pathname} ${new URLSearchParams(location.search).get("run")} ${action}`;
  return { name, count, button, holder, at: Date.now() };
}

function find({ name }) {
  const buttons = [...document.querySelectorAll(ACTION_BUTTON)];
  return buttons.find((button) => describe(button).name === name && !button.disabled && button.checkVisibility());
}

function forgetIfCounted() {
  const button = sent && find(sent);
  if (!sent || (button && describe(button).count === sent.count)) return;
  sent.button.ariaBusy = null;
  sent = undefined;
}

function send(button) {
  sent = describe(button);
  sending = true;
  button.click();
  sending = false;
}

function sendNext() {
  const idle = document.querySelector(".stApp").dataset.testScriptState === "notRunning";
  forgetIfCounted();
  if (sent && !idle) sent.at = Date.now();
  if (sent && Date.now() > sent.at + PATIENCE_MILLISECONDS) send(find(sent));
  while (!sent && waiting.length && (idle || find(waiting[0]))) {
    const press = waiting.shift();
    // If its button has gone, the press was about something that the earlier one has replaced.
    find(press) ? send(find(press)) : (press.button.ariaBusy = null);
  }
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// The second click of a double click, or a held key, would act on whatever the first one brought up.
function onClick(event) {
  const button = event.target.closest?.(ACTION_BUTTON);
  if (!button || sending) return;
  forgetIfCounted();
  const [press, last] = [describe(button), waiting.at(-1) ?? sent];
  if (event.detail > 1 || press.name === last?.name) return drop(event);
  button.ariaBusy = "true";
  if (!last) return void (sent = press);
  waiting.push(press);
  drop(event);
}

function onKey(event) {
  const isShortcut = /^([a-z0-9 ]|Enter)$/i.test(event.key ?? "") && !event.target.closest("input, textarea");
  if (event.repeat && isShortcut) drop(event);
  if (document.activeElement.matches(ACTION_BUTTON)) {
    const { name, button, holder } = describe(document.activeElement);
    focused = { name, button, row: holder.parentElement, place: [...holder.parentElement.children].indexOf(holder) };
  }
}

// A pressed button is drawn anew. The keyboard's focus goes to it, or to the one that took its place.
function keepFocus() {
  if (!focused || focused.button.isConnected) return;
  const button = find(focused) ?? focused.row.children[focused.place]?.querySelector(ACTION_BUTTON);
  if (document.activeElement !== document.body) focused = undefined;
  else if (button?.isConnected) {
    button.focus({ preventScroll: true });
    focused.button = button;
  }
}

addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);
addEventListener("pointerdown", () => (focused = undefined), true);
setInterval(() => (sendNext(), keepFocus()), 100);

export default function () {}
