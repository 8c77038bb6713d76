// Saves a file once, however often it is drawn, and says so.
const saved = new Set();

export default function ({ data, setTriggerValue }) {
  if (saved.has(data.id)) return;
  saved.add(data.id);
  const bytes = Uint8Array.from(atob(data.content), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: data.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  setTriggerValue("saved", true);
}
