export default function ({ parentElement, data, setStateValue }) {
  const button = parentElement.querySelector("button");
  button.onclick = () => setStateValue("asked", (button.asked = Date.now()));
  if (!data.asked || data.asked !== button.asked) return;
  saveText(data.name, data.text, "text/csv");
  setStateValue("asked", (button.asked = null));
}
