// Shows HTML that the server has escaped, and reports presses of its links.
export default function ({ data, parentElement, setTriggerValue }) {
  shareTheme();
  const block = (parentElement.block ??= parentElement.appendChild(document.createElement("div")));
  const links = () => [...block.querySelectorAll("[data-to]")];
  if (block.shown !== data.html) {
    const focused = links().indexOf(document.activeElement);
    block.innerHTML = block.shown = data.html;
    links()[focused]?.focus({ preventScroll: true });
  }
  block.onclick = (event) => {
    const link = event.target.closest("[data-to]");
    if (link) setTriggerValue("press", { to: JSON.parse(link.dataset.to), inDialog: !!link.closest("[role=dialog]") });
  };

  block.onKey ??= (event) => {
    const typing = event.target.closest("input, textarea, [role=slider], [role=radiogroup]");
    const covered = document.querySelector("[role=dialog]") !== block.closest("[role=dialog]");
    if (typing || covered || event.altKey || event.ctrlKey || event.metaKey) return;
    links().find((link) => link.dataset.key === event.key)?.click();
  };
  document.addEventListener("keydown", block.onKey);
  return () => document.removeEventListener("keydown", block.onKey);
}
