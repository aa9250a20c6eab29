export default function ({ parentElement, data, setStateValue }) {
  const button = parentElement.querySelector("button");
  button.onclick = () => setStateValue("asked", (button.asked = Date.now()));
  if (!data.asked || data.asked !== button.asked) return;
  const href = URL.createObjectURL(new Blob([data.text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: data.name }).click();
  URL.revokeObjectURL(href);
  setStateValue("asked", (button.asked = null));
}
