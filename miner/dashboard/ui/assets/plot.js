// Draws a plotly figure. Each chart's element is kept and redrawn in place, which is what keeps the user's zoom.
const charts = new Map();
let library;

// In pixels: a square chart takes the window's height, less what the page has above it.
const [ABOVE_SQUARE, MIN_SQUARE_HEIGHT] = [305, 440];

const SHORTEST_DRAG = 8; // pixels, as plotly has it

const CONFIG = {
  displaylogo: false,
  showTips: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

async function load(source) {
  // The server would compress the whole file anew for each tab, which takes longer than sending it. A range goes as it is.
  const response = await fetch(source, { headers: { Range: "bytes=0-" } });
  const src = URL.createObjectURL(await response.blob());
  await new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })),
  );
  URL.revokeObjectURL(src);
}

// Figures name their colours as var(--name), so that they follow the theme as the rest of the page does.
function themed(figure, parent) {
  const probe = parent.appendChild(document.createElement("span"));
  const colours = {};
  const resolve = (name) => ((probe.style.color = name), getComputedStyle(probe).color);
  const resolved = figure.replace(/"(var\(--[a-z0-9-]+\))"/g, (_, name) => `"${(colours[name] ??= resolve(name))}"`);
  probe.remove();
  return resolved;
}

function sizeOf({ height, margin: { l, r, t, b } }, width) {
  if (height) return { width };
  const side = Math.min(width - l - r, Math.max(MIN_SQUARE_HEIGHT, innerHeight - ABOVE_SQUARE) - t - b);
  return { width: side + l + r, height: side + t + b };
}

function listen(chart) {
  // Not plotly's own click, which needs a hover that a redraw has not cleared since.
  chart.addEventListener("pointerdown", (down) => {
    const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
    const shares = [(down.clientX - area.left) / area.width, (area.bottom - down.clientY) / area.height];
    if (down.button || shares.some((share) => share < 0 || share > 1)) return;
    const along = ({ range: [from, to] }, share) => from + share * (to - from);
    const click = [along(chart.layout.xaxis, shares[0]), along(chart.layout.yaxis, shares[1])];
    const released = (up) => {
      const moved = Math.max(Math.abs(up.clientX - down.clientX), Math.abs(up.clientY - down.clientY));
      if (moved < SHORTEST_DRAG) chart.report({ click });
    };
    window.addEventListener("pointerup", released, { once: true, capture: true });
  });
  chart.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    chart.report({ zoom: [...chart.layout.xaxis.range, ...chart.layout.yaxis.range] });
  });
  chart.on("plotly_doubleclick", () => chart.report({ reset: true }));
}

function newChart(name) {
  const chart = Object.assign(document.createElement("div"), { className: "pm-plot" });
  chart.dataset.name = name;
  new ResizeObserver(() => {
    if (window.Plotly && chart.width !== chart.clientWidth) chart.draw();
  }).observe(chart);
  return charts.set(name, chart).get(name);
}

export default async function ({ data, parentElement, setTriggerValue }) {
  const chart = charts.get(data.name) ?? newChart(data.name);
  if (chart.parentElement !== parentElement) parentElement.append(chart);
  chart.report = (event) => setTriggerValue("event", event);
  chart.draw = async () => {
    if (!chart.isConnected || !chart.clientWidth) return;
    const figure = themed(data.figure, parentElement);
    if (chart.shown === figure && chart.width === chart.clientWidth) return;
    const isNew = !chart.shown;
    Object.assign(chart, { shown: figure, width: chart.clientWidth });
    const { data: sent, layout } = JSON.parse(figure);
    // Given the very same objects, plotly leaves the traces alone: a heatmap is not painted again for a new selection.
    const written = JSON.stringify(sent);
    const traces = written === chart.written ? chart.data : sent;
    chart.written = written;
    layout.font.family = getComputedStyle(chart).fontFamily;
    const config = data.reports ? { ...CONFIG, displayModeBar: false, doubleClick: false, doubleClickDelay: 250 } : CONFIG;
    await Plotly.react(chart, traces, { uirevision: data.run, ...layout, ...sizeOf(layout, chart.width) }, config);
    if (isNew && data.reports) listen(chart);
  };
  chart.ariaBusy = "true";
  try {
    await (library ??= load(data.library));
    await new Promise((resume) => setTimeout(resume)); // lets the browser paint between charts
    await chart.draw();
  } finally {
    chart.ariaBusy = "false"; // the page's redraws wait for it
  }
}
