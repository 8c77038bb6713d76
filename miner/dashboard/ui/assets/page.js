// What the whole page needs from the browser: redraws that wait for the user, and presses that count once.

// A redraw waits this long after a press, so that it neither moves the target nor interrupts the action.
const QUIET_MILLISECONDS = 700;
// After a redraw the page rests for as long as it took, up to this, so that a slow machine is not always drawing.
const LONGEST_REST_MILLISECONDS = 5000;
const ACTION_BUTTON = "[class*=st-key-action-] button, button[data-action]";
let quietFrom = 0;
let askedAt = 0;
let pointerIsDown = false;
let redraw;

function redrawIfDue() {
  const app = document.querySelector(".stApp");
  // Streamlit tells only its own root whether the theme is light or dark. Dialogs sit outside it.
  document.body.style.colorScheme = getComputedStyle(app).colorScheme;
  if (app.dataset.testScriptState !== "notRunning" || pointerIsDown || Date.now() < quietFrom) return;
  for (const button of document.querySelectorAll("button[aria-busy]")) button.ariaBusy = null;
  if (document.querySelector(".pm-plot[aria-busy=true]")) return;
  if (askedAt) {
    quietFrom = Date.now() + Math.min(Date.now() - askedAt - QUIET_MILLISECONDS, LONGEST_REST_MILLISECONDS);
    askedAt = 0;
    return;
  }
  // Streamlit hides a dialog while the page is redrawn, so the page behind an open one waits.
  const front = document.querySelector("[data-testid=stDialog]") ?? document;
  if (document.hidden || !front.querySelector(".pm-outdated")) return;
  askedAt = Date.now();
  quietFrom = askedAt + QUIET_MILLISECONDS;
  redraw();
}

function notePress(event) {
  if (event.type !== "keydown") pointerIsDown = event.type === "pointerdown" && event.button === 0;
  quietFrom = Date.now() + QUIET_MILLISECONDS;
}

// The second click of a double click, or a held key, would act on whatever the first one brought up.
function dropRepeat(event) {
  const button = event.target.closest?.(ACTION_BUTTON);
  const isShortcut = /^([a-z0-9 ]|Enter)$/i.test(event.key ?? "") && !event.target.closest("input, textarea");
  if (event.type === "click" ? button && event.detail > 1 : event.repeat && isShortcut) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.type === "click" && button) button.ariaBusy = "true";
}

for (const type of ["pointerdown", "pointerup", "pointercancel", "keydown"]) addEventListener(type, notePress, true);
for (const type of ["click", "keydown"]) addEventListener(type, dropRepeat, true);
setInterval(() => redraw && redrawIfDue(), 250);

export default function ({ setTriggerValue }) {
  redraw = () => setTriggerValue("redraw", Date.now());
  redrawIfDue();
}
