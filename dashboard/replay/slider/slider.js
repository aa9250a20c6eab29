export default function ({ parentElement, data, setTriggerValue }) {
  const slider = parentElement.querySelector("input");
  parentElement.querySelector("span").textContent = data.label;
  if (!slider.isHeld) slider.value = data.percent;
  slider.oninput = () => (slider.isHeld = true);
  slider.onchange = () => {
    slider.isHeld = false;
    setTriggerValue("jumped", slider.valueAsNumber);
  };
}
