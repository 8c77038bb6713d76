// Shows HTML that the server has escaped. Its links and fields change the address, which the server only reads.

// For this long, an input keeps the user's value against drawings that do not have it yet.
const ECHO_MILLISECONDS = 5000;

function addressWith(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  }
  return address.href;
}

// Streamlit follows the browser's history, so this draws the address without loading the page again.
function go(address) {
  if (address !== location.href) history.pushState({}, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

// Changes only what differs, which keeps the focus, open menus and loaded images.
function patchChildren(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
  children.forEach((child, place) => {
    const old = shown.childNodes[place];
    if (!old) shown.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old.nodeType === Node.TEXT_NODE) old.data = child.data;
    else if (!old.isEqualNode(child)) {
      for (const name of old.getAttributeNames()) {
        if (!child.hasAttribute(name) && name !== "open" && name !== "href") old.removeAttribute(name);
      }
      if (child.hasAttribute("aria-disabled")) old.removeAttribute("href");
      for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patchChildren(old, child);
    }
  });
}

function showDrawnValue(input) {
  const [now, drawn] = input.type === "checkbox" ? ["checked", "defaultChecked"] : ["value", "defaultValue"];
  if (input.editing || (input[now] !== input[drawn] && Date.now() < input.changedAt + ECHO_MILLISECONDS)) return;
  input.changedAt = 0;
  input[now] = input[drawn];
  showOutput(input);
}

function showOutput(input) {
  const output = input.closest(".pm-slider")?.querySelector("output");
  if (output) output.textContent = input.value;
}

function commit(input, block) {
  Object.assign(input, { editing: false, changedAt: Date.now() });
  setTimeout(() => showDrawnValue(input), ECHO_MILLISECONDS + 50);
  const { parameter, resets } = input.dataset;
  if (!parameter) return block.report(input.value);
  const ticked = [...block.querySelectorAll("input:checked")].map((box) => box.value).join("/");
  const removed = Object.fromEntries(resets.split(" ").map((name) => [name, ""]));
  go(addressWith({ ...removed, [parameter]: input.type === "checkbox" ? ticked : input.value }));
}

function pointLinks(block) {
  for (const link of block.querySelectorAll("a[data-to]")) link.href = addressWith(JSON.parse(link.dataset.to));
}

function onClick(event, block) {
  if (event.target.closest("[data-copy]")) return copyAddress(event.target.closest("[data-copy]"));
  if (event.target.closest("[data-action]")) return block.report(event.target.closest("[data-action]").value);
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  pointLinks(block);
  link.closest("details")?.removeAttribute("open");
  if (link.dataset.scroll === "page") document.querySelector(".pm-header").scrollIntoView();
  else if (link.dataset.scroll && block.getBoundingClientRect().top < 0) block.scrollIntoView();
  go(link.href);
}

async function copyAddress(button) {
  await navigator.clipboard.writeText(location.href);
  const label = button.dataset.copy;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 2000);
}

function newBlock(parent) {
  const block = parent.appendChild(Object.assign(document.createElement("div"), { className: "pm-block" }));
  block.onclick = (event) => onClick(event, block);
  block.onpointerenter = () => pointLinks(block); // the address may have changed since they were drawn
  block.onchange = ({ target }) => commit(target, block);
  block.oninput = ({ target }) => {
    target.editing = true;
    showOutput(target);
    if (target.type === "search" && !target.value) commit(target, block);
  };
  block.addEventListener("focusout", ({ target }) => (target.editing = false));
  return block;
}

function onKey(event, block) {
  if (event.key === "Escape") block.querySelector("details[open]")?.removeAttribute("open");
  const typing = event.target.closest("input:not([type=checkbox]), textarea, select");
  const covered = document.querySelector("[role=dialog]") !== block.closest("[role=dialog]");
  if (typing || covered || event.altKey || event.ctrlKey || event.metaKey) return;
  const pressed = (target) => target.dataset.key.toLowerCase() === event.key.toLowerCase();
  [...block.querySelectorAll("[data-key]:is([href], :enabled)")].find(pressed)?.click();
}

export default function ({ data, parentElement, setTriggerValue }) {
  const block = (parentElement.block ??= newBlock(parentElement));
  block.version = data.version;
  block.report = (value) => setTriggerValue("given", { value, version: data.version });
  if (block.shown !== data.html) {
    const template = Object.assign(document.createElement("template"), { innerHTML: data.html });
    patchChildren(block, template.content);
    block.shown = data.html;
    pointLinks(block);
    block.querySelectorAll("input").forEach(showDrawnValue);
  }

  block.listening?.abort();
  const listening = (block.listening = new AbortController());
  const closeMenu = ({ target }) => block.contains(target) || block.querySelector("details[open]")?.removeAttribute("open");
  document.addEventListener("keydown", (event) => onKey(event, block), { signal: listening.signal });
  document.addEventListener("pointerdown", closeMenu, { signal: listening.signal });
  return () => listening.abort();
}
