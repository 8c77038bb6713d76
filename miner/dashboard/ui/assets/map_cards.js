// Carries the map's requests for hover cards to the server, and the cards back. See map.js.
export default function ({ data, setStateValue }) {
  const listening = new AbortController();
  addEventListener("pm-cards-wanted", ({ detail }) => setStateValue("wanted", detail), { signal: listening.signal });
  dispatchEvent(new CustomEvent("pm-cards-sent", { detail: data }));
  return () => listening.abort();
}
