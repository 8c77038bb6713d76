// Draws the map on a plain canvas. Plotly would need WebGL for this many dots, which remote desktops often lack.

const MOVE_MILLISECONDS = 500;
const MOST_DOTS_ANIMATED = 30_000;
const REACH = 12; // in pixels, from the pointer to the dot that it means
const CARDS_AT_ONCE = 8;
const RETRY_MILLISECONDS = 1500;
const MOST_CORNERS = 32; // of a lasso, which goes into the address
const ZOOM_STEP = 1.6;

const FRAME = `
  <canvas role="img" aria-label="The map. The Identity box selects images without a pointer."></canvas>
  <nav class="pm-block" aria-label="Map tools">
    <button class="pm-button" data-tool="lasso" aria-current="true">Lasso</button>
    <button class="pm-button" data-tool="move">Move</button>
    <button class="pm-button" data-zoom="${ZOOM_STEP}" aria-label="Zoom in">+</button>
    <button class="pm-button" data-zoom="${1 / ZOOM_STEP}" aria-label="Zoom out">−</button>
    <button class="pm-button" data-reset>Reset</button>
  </nav>
  <div class="pm-map-hover" hidden></div>`;

const frame = Object.assign(document.createElement("div"), { className: "pm-map", innerHTML: FRAME });
const canvas = frame.querySelector("canvas");
const hoverBox = frame.querySelector(".pm-map-hover");

let map; // what the server sent last, decoded
let positions; // as drawn now, which differs while the dots move to a new refresh
let view = { x: 0, y: 0, zoom: 1 };
let tool = "lasso";
let drag;
let hovered = -1;
let dots; // the last drawing, so that a hover or a lasso need not paint every dot again
let painting;
const cards = { about: "", html: new Map(), askedUntil: 0 };

function decode(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

const scale = () => (view.zoom * Math.min(canvas.clientWidth, canvas.clientHeight)) / (2 * map.extent);

function projection() {
  const [k, left, top] = [scale(), canvas.clientWidth / 2, canvas.clientHeight / 2];
  return [(i) => left + k * (positions[2 * i] - view.x), (i) => top - k * (positions[2 * i + 1] - view.y)];
}

function onMap([x, y]) {
  return [view.x + (x - canvas.clientWidth / 2) / scale(), view.y - (y - canvas.clientHeight / 2) / scale()];
}

function resolved(ink) {
  hoverBox.style.outlineColor = ink;
  return getComputedStyle(hoverBox).outlineColor;
}

function pen(surface) {
  const context = surface.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  return context;
}

function paintDots() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  dots = new OffscreenCanvas(canvas.width, canvas.height);
  const context = pen(dots);
  const [xOf, yOf] = projection();
  const { lines, selected, members, groups } = map;

  context.strokeStyle = resolved("var(--text)");
  context.globalAlpha = Math.min(0.6, Math.max(0.02, (12 * Math.sqrt(view.zoom)) / lines.length ** 0.55));
  for (let k = 0; k < lines.length; k += 2) {
    const [a, b] = [lines[k], lines[k + 1]];
    if (selected && !selected[a] && !selected[b]) continue;
    context.beginPath();
    context.moveTo(xOf(a), yOf(a));
    context.lineTo(xOf(b), yOf(b));
    context.stroke();
  }

  const usual = Math.min(5, Math.max(0.6, (0.22 * Math.min(width, height) * view.zoom ** 0.7) / Math.sqrt(map.count)));
  for (const chosen of selected ? [0, 1] : [null]) {
    context.globalAlpha = chosen === 0 ? 0.25 : 0.9;
    groups.forEach(({ ink, large }, group) => {
      const radius = large || chosen ? Math.max(2.5, usual * (large ? 1.7 : 1.2)) : usual;
      context.fillStyle = resolved(ink);
      for (const i of members[group]) {
        const [x, y] = [xOf(i), yOf(i)];
        if ((selected && selected[i] !== chosen) || !(x > -9 && x < width + 9 && y > -9 && y < height + 9)) continue;
        if (radius < 1.5) context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        else context.beginPath(), context.arc(x, y, radius, 0, 2 * Math.PI), context.fill();
      }
    });
  }
}

function paint({ all = true } = {}) {
  if (all) dots = null;
  painting ??= requestAnimationFrame(() => {
    painting = null;
    if (!canvas.clientWidth) return;
    if (!dots) paintDots();
    const context = pen(canvas);
    context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    context.drawImage(dots, 0, 0, canvas.clientWidth, canvas.clientHeight);
    Object.assign(context, { strokeStyle: resolved("var(--accent)"), lineWidth: 2 });
    context.beginPath();
    const [xOf, yOf] = projection();
    if (drag?.tool === "lasso") drag.path.forEach((point) => context.lineTo(...point)), context.closePath();
    else if (hovered >= 0) context.arc(xOf(hovered), yOf(hovered), 7, 0, 2 * Math.PI);
    context.stroke();
    frame.dataset.refresh = positions === map.positions ? map.refresh : "";
  });
}

function moveDots(from, target, start = performance.now()) {
  if (target !== map.positions) return; // a newer map has arrived
  const share = Math.min(1, (performance.now() - start) / MOVE_MILLISECONDS);
  positions = share < 1 ? target.map((to, i) => from[i] + (to - from[i]) * share * (2 - share)) : target;
  paint();
  if (share < 1) requestAnimationFrame(() => moveDots(from, target, start));
}

function zoomBy(factor, about = [canvas.clientWidth / 2, canvas.clientHeight / 2]) {
  const [x, y] = onMap(about);
  const zoom = Math.min(300, Math.max(1, view.zoom * factor));
  view = { x: x + ((view.x - x) * view.zoom) / zoom, y: y + ((view.y - y) * view.zoom) / zoom, zoom };
  paint();
}

function dotsNear([x, y]) {
  const [xOf, yOf] = projection();
  const near = [];
  for (let i = 0; i < map.count; i++) {
    const squared = (xOf(i) - x) ** 2 + (yOf(i) - y) ** 2;
    if (squared < REACH ** 2) near.push([squared, i]);
  }
  return near.sort(([a], [b]) => a - b).map(([, i]) => i);
}

function hover(point) {
  cards.near = point ? dotsNear(point) : [];
  hovered = cards.near[0] ?? -1;
  showCard();
  paint({ all: false });
}

function showCard() {
  hoverBox.hidden = !cards.html.has(hovered);
  if (hovered < 0) return;
  if (hoverBox.hidden) return askForCards();
  hoverBox.innerHTML = cards.html.get(hovered);
  const [xOf, yOf] = projection();
  const [x, y] = [xOf(hovered), yOf(hovered)];
  const left = Math.max(0, Math.min(x - hoverBox.offsetWidth / 2, canvas.clientWidth - hoverBox.offsetWidth));
  const top = y > hoverBox.offsetHeight + 16 ? y - hoverBox.offsetHeight - 16 : y + 16;
  Object.assign(hoverBox.style, { left: `${left}px`, top: `${top}px` });
  if (cards.clicked === hovered) openHovered();
}

// One request at a time, with the dots around the pointer, as it is likely to reach them next.
function askForCards() {
  if (Date.now() < cards.askedUntil) return;
  cards.askedUntil = Date.now() + RETRY_MILLISECONDS;
  const detail = cards.near.filter((image) => !cards.html.has(image)).slice(0, CARDS_AT_ONCE);
  dispatchEvent(new CustomEvent("pm-cards-wanted", { detail }));
  setTimeout(showCard, RETRY_MILLISECONDS + 10);
}

function openHovered() {
  cards.clicked = hoverBox.hidden ? hovered : null; // a tap comes before its card
  const changes = !hoverBox.hidden && hoverBox.querySelector("a").dataset.to;
  if (changes) hover(null), go(JSON.parse(changes));
}

// As a link does in clickable.js.
function go(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  }
  history.pushState({}, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

function select(path) {
  const corners = path.filter((_, i) => i % Math.ceil(path.length / MOST_CORNERS) === 0).flatMap(onMap);
  go({ lasso: [map.refresh, ...corners.map((value) => value.toFixed(4))].join("_"), name: "", page: "", pairs_page: "" });
}

const pointOf = (event) => [event.offsetX, event.offsetY];

canvas.onpointerdown = (event) => {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { tool: event.shiftKey ? "move" : tool, path: [pointOf(event)], far: false };
};
canvas.onpointermove = (event) => {
  if (!drag) return hover(pointOf(event));
  const [[x, y], [startX, startY], [lastX, lastY]] = [pointOf(event), drag.path[0], drag.path.at(-1)];
  if (!(drag.far ||= Math.hypot(x - startX, y - startY) > 4)) return;
  hover(null);
  drag.path.push([x, y]);
  if (drag.tool === "move") view = { ...view, x: view.x - (x - lastX) / scale(), y: view.y + (y - lastY) / scale() };
  paint({ all: drag.tool === "move" });
};
canvas.onpointerup = (event) => {
  const ended = drag;
  drag = null;
  if (ended && !ended.far) hover(pointOf(event)), openHovered();
  else if (ended?.tool === "lasso" && ended.path.length > 2) select(ended.path);
  paint({ all: false });
};
canvas.onpointercancel = () => (drag = null);
canvas.onpointerleave = (event) => event.pointerType === "mouse" && hover(null);
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page; a pinch counts as Ctrl
  event.preventDefault();
  zoomBy(2 ** (-Math.max(-40, Math.min(40, event.deltaY)) / 80), pointOf(event));
};
frame.querySelector("nav").onclick = ({ target, currentTarget }) => {
  if (target.dataset.zoom) zoomBy(Number(target.dataset.zoom));
  if ("reset" in target.dataset) (view = { x: 0, y: 0, zoom: 1 }), paint();
  tool = frame.dataset.tool = target.dataset.tool ?? tool;
  for (const button of currentTarget.children) button.ariaCurrent = button.dataset.tool === tool ? "true" : null;
};
addEventListener("pm-cards-sent", ({ detail }) => {
  if (cards.about !== detail.about) Object.assign(cards, { about: detail.about, html: new Map() });
  for (const [image, html] of Object.entries(detail.cards)) cards.html.set(Number(image), html);
  cards.askedUntil = 0;
  if (map) showCard();
});
new ResizeObserver(() => map && paint()).observe(canvas);
// page.js puts the theme there.
new MutationObserver(() => map && paint()).observe(document.body, { attributeFilter: ["style"] });

export default function ({ data, parentElement }) {
  if (frame.parentElement !== parentElement) parentElement.append(frame);
  const before = map?.run === data.run ? map : null;
  if (before && JSON.stringify(before.sent) === JSON.stringify(data)) return paint();
  const target = before?.sent.positions === data.positions ? before.positions : decode(data.positions, Float32Array);
  const members = data.groups.map(() => []);
  decode(data.groupOf, Uint8Array).forEach((group, image) => members[group].push(image));
  map = {
    ...data,
    sent: data,
    members,
    positions: target,
    count: target.length / 2,
    extent: 1.05 * target.reduce((most, value) => (Math.abs(value) > most ? Math.abs(value) : most), 1.5),
    lines: decode(data.lines, Int32Array),
    selected: data.selected === null ? null : decode(data.selected, Uint8Array),
  };
  if (!before) [view, hovered] = [{ x: 0, y: 0, zoom: 1 }, -1];
  const still = map.count > MOST_DOTS_ANIMATED || matchMedia("(prefers-reduced-motion)").matches;
  if (before && before.positions !== target && !still) return moveDots(positions, target);
  positions = target;
  paint();
}
