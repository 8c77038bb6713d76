// An image that can be zoomed and dragged. The frame scrolls, so scroll bars and arrow keys move it too.
const STEP = 1.5;
const MOST = 16;

// Keeps the point of the image that is at (x, y) of the window where it is.
function zoomTo(block, wanted, x, y) {
  const frame = block.querySelector(".pm-zoom-frame");
  const image = frame.querySelector("img");
  const area = frame.getBoundingClientRect();
  [x, y] = [x ?? area.left + area.width / 2, y ?? area.top + area.height / 2];
  const before = image.getBoundingClientRect();
  block.zoom = Math.min(Math.max(wanted, 1), MOST);
  frame.style.setProperty("--zoom", block.zoom);
  block.querySelector("output").textContent = `Zoom ${block.zoom.toFixed(1)}×`;
  const after = image.getBoundingClientRect();
  frame.scrollLeft += after.left + ((x - before.left) / before.width) * after.width - x;
  frame.scrollTop += after.top + ((y - before.top) / before.height) * after.height - y;
}

function listen(block) {
  const frame = block.querySelector(".pm-zoom-frame");
  const steps = { in: STEP, out: 1 / STEP, fit: 0 };
  for (const button of block.querySelectorAll("button")) button.onclick = () => zoomTo(block, block.zoom * steps[button.value]);
  frame.onwheel = (event) => {
    event.preventDefault();
    zoomTo(block, block.zoom * STEP ** (-event.deltaY / 200), event.clientX, event.clientY);
  };
  frame.ondblclick = (event) => zoomTo(block, block.zoom * STEP ** 2, event.clientX, event.clientY);
  frame.ondragstart = () => false;
  frame.onpointermove = (event) => event.buttons === 1 && frame.scrollBy(-event.movementX, -event.movementY);
}

export default function ({ data, parentElement }) {
  const block = (parentElement.block ??= parentElement.appendChild(document.createElement("div")));
  if (block.shown === data.html) return;
  Object.assign(block, { className: "pm-block", innerHTML: data.html, shown: data.html });
  listen(block);
  zoomTo(block, 1);
}
