// The visible texts whose contrast with what lies behind them is under 4.5:1. Disabled controls are exempt, as in WCAG.
() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = () => {
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const paint = (fillStyle, globalAlpha = 1) => Object.assign(canvas, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
  const faint = [];
  for (const element of document.querySelectorAll(".stApp *, [role=dialog] *")) {
    const text = [...element.childNodes].find((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const exempt = ":disabled, [aria-disabled=true], [data-testid=stIconMaterial], .heatmap-label";
    if (!text || !element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) || element.closest(exempt)) continue;
    const styles = [];
    for (let outer = element; outer; outer = outer.parentElement) styles.unshift(getComputedStyle(outer));
    paint("white");
    for (const style of styles) paint(style.backgroundColor);
    const behind = luminance();
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    paint(element instanceof SVGElement ? styles.at(-1).fill : styles.at(-1).color, opacity);
    const ratio = (Math.max(behind, luminance()) + 0.05) / (Math.min(behind, luminance()) + 0.05);
    if (ratio < 4.5) faint.push(`${text.data.trim()}: ${ratio.toFixed(1)}`);
  }
  return faint;
}
