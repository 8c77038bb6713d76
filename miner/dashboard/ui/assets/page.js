// Asks for the redraw of an outdated page, at a moment that suits the user.

// A redraw waits this long after a press, so that it neither moves the target nor interrupts the action.
const QUIET_MILLISECONDS = 700;
// After a redraw the page rests for as long as it took, up to this, so that a slow machine is not always drawing.
const LONGEST_REST_MILLISECONDS = 5000;
let quietFrom = 0;
let askedAt = 0;
let pointerIsDown = false;
let redraw;

function redrawIfDue() {
  const app = document.querySelector(".stApp");
  // Streamlit tells only its own root whether the theme is light or dark. Dialogs sit outside it.
  document.body.style.colorScheme = getComputedStyle(app).colorScheme;
  if (app.dataset.testScriptState !== "notRunning" || pointerIsDown || Date.now() < quietFrom) return;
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

for (const type of ["pointerdown", "pointerup", "pointercancel", "keydown"]) addEventListener(type, notePress, true);
setInterval(() => redraw && redrawIfDue(), 250);

export default function ({ setTriggerValue }) {
  redraw = () => setTriggerValue("redraw", Date.now());
  redrawIfDue();
}
